"""Collinearity, gaps and influential rows, in wages (Blackburn and Neumark 1992) and a plant."""

import regress as rg
from regress import data_problems as dp

wages = rg.datasets.load("wage2")
formula = "lwage ~ educ + exper + I(exper**2) + age + IQ + meduc + feduc"
fit = rg.ols(formula, wages).fit("HC1")

# Experience has a high VIF, but only because its own square is in the model.
print(dp.collinearity(fit), end="\n\n")

# Parents' schooling is missing for nearly a quarter of the men, who differ from the rest.
print(dp.missingness(wages, ["lwage", "educ", "IQ", "meduc", "feduc"]), end="\n\n")
print(dp.compare_missing(formula, wages, seed=0, cov_type="HC1"), end="\n\n")

# No single man matters much, but the finding on IQ rests on a few dozen.
print(dp.influence(fit), end="\n\n")
print(dp.rows_to_overturn(fit, "IQ"), end="\n\n")

# Among 21 days at a chemical plant, one moves two coefficients by over a standard error.
plant = rg.ols("STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC", rg.datasets.load("stackloss")).fit()
days = dp.influence(plant)
print(days.flagged()[["cooks_distance", "term", "reason"]], end="\n\n")
print(days.refit_without(days.flagged().head(1)))
