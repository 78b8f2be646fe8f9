"""Marginal effects, the delta method and ridge, each with its fit."""

import warnings

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import QUADRATICS, workers
from benchmarks.harness import Job, R, optional

linear_model = optional("sklearn.linear_model")
preprocessing = optional("sklearn.preprocessing")

FORMULA = f"y ~ {QUADRATICS}"
LM = f"fit <- lm({FORMULA.replace('**', '^')}, df)"
# RidgeCV needs a grid. Five values to a decade place alpha within 26%; regress refines it further.
ALPHAS = np.logspace(-3, 6, 46)


def effect_job(name, method, call, target, package="marginaleffects"):
    def with_regress(df):
        found = method(rg.ols(FORMULA, df).fit())
        return found.estimate, found.std_error

    columns = "Estimate, SE" if package == "car" else "estimate, std.error"
    peers = {package: R(f"{LM}; with({call}, c({columns}))", package)}
    # marginaleffects takes finite differences, which leave its errors a little off.
    tolerance = 1e-8 if package == "car" else 1e-2
    return Job(f"200k rows, {name}", workers, 200_000, with_regress, peers, target, tolerance)


def correlated(rows: int, columns: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    y = x @ rng.standard_normal(columns) / columns**0.5 + 3 * rng.standard_normal(rows)
    return pd.DataFrame(np.column_stack([y, x]), columns=["y", *(f"x{j}" for j in range(columns))])


def ridge_job(name, data, rows, rule):
    def with_regress(df):
        with warnings.catch_warnings(action="ignore", category=rg.RegressWarning):
            return rg.ols("y ~ .", df).fit(on_collinear="ridge").ridge(rule).params

    def with_scikit_learn(df):
        x = preprocessing.StandardScaler().fit_transform(df.drop(columns="y"))
        return linear_model.RidgeCV(ALPHAS).fit(x, df.y).coef_

    # The two choose different penalties, so their coefficients are not compared here.
    peers = {"scikit-learn": with_scikit_learn}
    return Job(
        f"{name}, ridge by {rule}",
        data,
        rows,
        with_regress,
        peers,
        2,
        None,
        is_one_size=rows < 10_000,
    )


JOBS = [
    effect_job(
        "an average marginal effect",
        lambda fit: fit.marginal_effects("education"),
        "avg_slopes(fit, variables = 'education')",
        50,
    ),
    effect_job(
        "an effect in each row",
        lambda fit: fit.row_effects("education"),
        "slopes(fit, variables = 'education')",
        2,
    ),
    effect_job(
        "average predictions at three values",
        lambda fit: fit.average_predictions({"education": [8, 12, 16]}),
        "avg_predictions(fit, variables = list(education = c(8, 12, 16)))",
        2,
    ),
    effect_job(
        "the delta method",
        lambda fit: fit.delta("-experience / (2 * I(experience**2))"),
        "deltaMethod(fit, '-b3 / (2 * b4)', parameterNames = paste0('b', 0:4))",
        2,
        "car",
    ),
    *(
        ridge_job(name, data, rows, rule)
        for name, data, rows in [
            ("200k × 30", lambda rows: correlated(rows, 30), 200_000),
            ("60k × 240", lambda rows: correlated(rows, 240), 60_000),
            ("500 × 2,000", lambda rows: correlated(rows, 4 * rows), 500),
            ("2,000 × 3,000", lambda rows: correlated(rows, 3 * rows // 2), 2_000),
        ]
        for rule in ("gcv", "loo")
    ),
]
