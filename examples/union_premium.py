"""How much of the union wage premium is down to who joins? (Vella and Verbeek 1998)"""

import regress as rg

men = rg.datasets.load("wagepan")

# Members against others with the same schooling, race and experience.
pooled = rg.ols(
    "lwage ~ union + married + educ + black + hisp + exper + I(exper**2) | year", men
).fit(cluster="nr")
print(pooled.t_test("union"), end="\n\n")

# Each man against himself, which more than halves the premium. The effects absorb schooling and
# race, and also experience, which rises by one a year for everyone.
within = rg.ols("lwage ~ union + married + I(exper**2) | nr + year", men).fit(cluster="nr")
print(within.summary(), end="\n\n")

# Only men who join or leave a union tell us about the premium.
changed = men.groupby("nr").union.nunique() > 1
print(f"{changed.sum()} of {len(changed)} men change their status.\n")
print(within.fixed_effects())
