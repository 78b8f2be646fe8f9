"""Hourly earnings as a quadratic in education, for 526 US workers in 1976."""

import regress as rg

df = rg.datasets.load("earnings")
fit = rg.ols("earnings ~ education + I(education**2)", df).fit(cov_type="HC1")
print(fit.summary(), end="\n\n")

# The coefficients are the same under every covariance; only their errors change.
print(fit.compare_cov("nonrobust", "HC1", "HC3"), end="\n\n")
print(fit.f_test("education = 0, I(education**2) = 0"), end="\n\n")

# The square is positive, so the curve is convex: these data show no diminishing returns.
slopes = fit.marginal_effects("education", at={"education": [8, 12, 16]})
print(slopes, end="\n\n")

trough = fit.turning_point("education").estimate
print(
    f"A further year goes with ${slopes.estimate.iloc[0]:.2f} more an hour at 8 years of "
    f"education, and\n${slopes.estimate.iloc[-1]:.2f} more at 16. The curve falls until "
    f"{trough:.1f} years, but only {(df.education < trough).sum()} of {len(df)} workers\n"
    "lie there. These are associations: ability and experience are not held fixed."
)
