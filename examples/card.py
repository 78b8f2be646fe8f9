"""The return to schooling, with nearness to a college as its instrument (Card 1995)."""

import regress as rg

card = rg.datasets.load("card")
regions = " + ".join(f"reg66{i}" for i in range(2, 10))
controls = f"exper + I(exper**2) + black + smsa + south + smsa66 + {regions}"

ols = rg.ols(f"lwage ~ {controls} + educ", card).fit("HC1")
print(ols.t_test("educ"), end="\n\n")

# Men who grew up near a four-year college stayed in school for longer, and earn more.
iv = rg.iv(f"lwage ~ {controls} + [educ ~ nearc4]", card).fit("HC1")
print(iv.first_stage["educ"].t_test("nearc4"), end="\n\n")
print(iv.summary(), end="\n\n")

# IV nearly doubles the return, but too imprecisely to reject least squares.
print(iv.endogeneity_test(), end="\n\n")

# A second instrument can be tested against the first. It is weaker, which LIML bears better.
both = rg.iv(f"lwage ~ {controls} + [educ ~ nearc4 + nearc2]", card).fit("HC1", method="liml")
print(both.t_test("educ"), both.first_stage, both.overidentification_test(), sep="\n\n", end="\n\n")
print(both.anderson_rubin())
