"""What one more year of education is worth, and when earnings peak with experience."""

import regress as rg

df = rg.datasets.load("earnings")
formula = "log(earnings) ~ education + I(education**2) + experience + I(experience**2) + C(female)"
fit = rg.ols(formula, df).fit(cov_type="HC1")

# No coefficient is the return to a year, because each variable enters twice.
print(fit.marginal_effects(), end="\n\n")

returns = fit.marginal_effects("education", at={"education": [8, 12, 16]})
print(returns, end="\n\n")
print(returns.f_test("education[16] = education[8]"), end="\n\n")

print(fit.average_predictions(at={"education": [12, 16]}, by="female"), end="\n\n")
print(fit.turning_point("experience"), end="\n\n")
print(fit.delta({"gender gap, %": "100 * (exp(C(female)[T.1]) - 1)"}))
