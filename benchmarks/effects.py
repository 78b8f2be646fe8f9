"""Marginal effects, the delta method and ridge, each with its fit."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import QUADRATICS, smf, workers
from benchmarks.harness import Job, R, optional

linear_model = optional("sklearn.linear_model")
preprocessing = optional("sklearn.preprocessing")

FORMULA = f"y ~ {QUADRATICS}"
CONTRAST = "education + 24 * I(education ** 2)"
# RidgeCV needs a grid. Five values to a decade place alpha within 26%; regress refines it further.
ALPHAS = np.logspace(-3, 6, 46)


def regions(rows: int) -> pd.DataFrame:
    return workers(rows).assign(region=lambda df: pd.Categorical(df.firm % 4))


def job(name, method, peers, formula=FORMULA, target=2, tolerance=1e-8):
    def with_regress(df):
        found = method(rg.ols(formula, df).fit())
        return found.estimate, found.std_error

    return Job(name, regions, 200_000, with_regress, peers, target, tolerance)


def effect_job(name, method, call, formula=FORMULA, step=1, **options):
    """marginaleffects takes differences, whose rounding error its default steps make up to 1%.

    Steps of 1 cost the same and are exact here: a central one in a quadratic, and a forward one
    in the coefficients of what is linear in them. Only a ratio needs a smaller `step`.
    """
    call = f"{call[:-1]}, numderiv = list('fdforward', eps = {step}))"
    code = f"fit <- lm({formula.replace('**', '^')}, df); with({call}, c(estimate, std.error))"
    return job(name, method, {"marginaleffects": R(code, "marginaleffects")}, formula, **options)


def car(expression: str) -> dict[str, R]:
    call = f"deltaMethod(fit, '{expression}', parameterNames = paste0('b', 0:4))"
    code = f"fit <- lm({FORMULA.replace('**', '^')}, df); with({call}, c(Estimate, SE))"
    return {"car": R(code, "car")}


def contrast_in_statsmodels(df):
    found = smf.ols(FORMULA, df).fit().t_test(CONTRAST)
    return found.effect, found.sd


def correlated(rows: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    y = x @ rng.standard_normal(columns) / columns**0.5 + 3 * rng.standard_normal(rows)
    return pd.DataFrame(np.column_stack([y, x]), columns=["y", *(f"x{j}" for j in range(columns))])


def ridge_job(rows, columns, alpha):
    is_rule = isinstance(alpha, str)

    def with_regress(df):
        with warnings.catch_warnings(action="ignore", category=rg.RegressWarning):
            return rg.ols("y ~ .", df).fit(on_collinear="ridge").ridge(alpha).params.to_numpy()[1:]

    def with_scikit_learn(df):
        scaler = preprocessing.StandardScaler()
        model = linear_model.RidgeCV(ALPHAS) if is_rule else linear_model.Ridge(alpha)
        return model.fit(scaler.fit_transform(df.drop(columns="y")), df.y).coef_ / scaler.scale_

    return Job(
        f"{columns:,} regressors, ridge {f'by {alpha}' if is_rule else 'with a given alpha'}",
        partial(correlated, columns=columns),
        rows,
        with_regress,
        {"scikit-learn": with_scikit_learn},
        target=2,
        tolerance=None if is_rule else 1e-8,  # a grid leads to another penalty
        is_one_size=rows < columns,
    )


TITLE = "Effects and ridge"
JOBS = [
    effect_job(
        "An average marginal effect",
        lambda fit: fit.marginal_effects("education"),
        "avg_slopes(fit, variables = 'education', eps = 1)",
        target=50,
    ),
    effect_job(
        "An average marginal effect in four groups",
        lambda fit: fit.marginal_effects("education", by="region"),
        "avg_slopes(fit, variables = 'education', by = 'region', eps = 1)",
    ),
    effect_job(
        "An effect in each row",
        lambda fit: fit.row_effects("education"),
        "slopes(fit, variables = 'education', eps = 1)",
    ),
    effect_job(
        "An average elasticity",
        lambda fit: fit.marginal_effects("education", kind="elasticity"),
        "avg_slopes(fit, variables = 'education', slope = 'eyex', eps = 1)",
        step=1e-9,
        tolerance=1e-5,
    ),
    effect_job(
        "Average contrasts of four levels",
        lambda fit: fit.marginal_effects("region"),
        "avg_comparisons(fit, variables = 'region')",
        f"{FORMULA} + region * experience",
    ),
    effect_job(
        "Average predictions at three values",
        lambda fit: fit.average_predictions({"education": [8, 12, 16]}),
        "avg_predictions(fit, variables = list(education = c(8, 12, 16)))",
    ),
    job(
        "A t test of a linear combination",
        lambda fit: fit.t_test(CONTRAST),
        {**car("b1 + 24 * b2"), "statsmodels": contrast_in_statsmodels},
    ),
    job(
        "The delta method",
        lambda fit: fit.delta("-experience / (2 * I(experience**2))"),
        car("-b3 / (2 * b4)"),
    ),
    job("A turning point", lambda fit: fit.turning_point("experience"), car("-b3 / (2 * b4)")),
    *(ridge_job(200_000, 30, alpha) for alpha in (10, "gcv", "loo")),
    *(ridge_job(60_000, 240, alpha) for alpha in (10, "gcv", "loo")),
    *(ridge_job(500, 2_000, alpha) for alpha in (10, "gcv", "loo")),
    *(ridge_job(2_000, 3_000, alpha) for alpha in (10, "gcv", "loo")),
]
