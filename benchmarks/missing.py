"""Missing observations: multiple imputation and the table of patterns, against mice."""

from functools import partial

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job, R, optional
from regress import data_problems as dp

smf = optional("statsmodels.formula.api")
impute = optional("sklearn.impute")

DRAWS = {"m": 20, "seed": 1, "iterations": 5, "progress": False}


def gappy(rows: int, regressors: int = 8, categorical: bool = False) -> pd.DataFrame:
    """x1 to x4 each lack about 15% of their values, more often where y is high."""
    frame, rng = normal(rows, regressors), np.random.default_rng(1)
    if categorical:
        frame["x1"] = pd.cut(frame["x1"], [-np.inf, -0.7, 0, 0.7, np.inf], labels=list("abcd"))
    chance = 0.3 * frame["y"].rank(pct=True)
    for name in ("x1", "x2", "x3", "x4"):
        frame[name] = frame[name].mask(rng.random(rows) < chance)
    return frame


def mice(formula: str) -> str:
    """Both tools match predicted means for every column, in 20 imputations of 5 rounds.

    Their draws differ, so the numbers are not compared here; the tests compare the pooling.
    """
    return (
        'imputed <- mice(df, m = 20, method = "pmm", maxit = 5, seed = 1, printFlag = FALSE);'
        f"summary(pool(with(imputed, lm({formula})))); NULL"
    )


def imputation(name: str, data, rows: int, formula: str, is_one_size: bool = False) -> Job:
    def with_regress(df):
        pooled = dp.multiple_imputation(formula, df, **DRAWS)
        return pooled.params, pooled.bse

    peers = {"mice": R(mice(formula), "mice")}
    return Job(name, data, rows, with_regress, peers, 5, None, is_one_size=is_one_size)


def wages(rows: int) -> pd.DataFrame:
    columns = ["lwage", "educ", "exper", "IQ", "brthord", "meduc", "feduc"]
    return rg.datasets.load("wage2")[columns].head(rows)


def indicators(df):
    fit = rg.ols(linear(8), df, missing="indicator").fit()
    return fit.params, fit.bse


def indicators_by_hand(df):
    marks = df[["x1", "x2", "x3", "x4"]].isna().astype(float).add_suffix("_missing")
    fit = smf.ols(" + ".join([linear(8), *marks]), df.fillna(df.mean()).join(marks)).fit()
    return fit.params, fit.bse


THREE_WAYS_IN_R = f"""summary(lm({linear(8)}, df))
filled <- df
for (x in paste0("x", 1:4)) {{
  filled[[paste0(x, "_missing")]] <- gap <- is.na(df[[x]])
  filled[[x]][gap] <- mean(df[[x]], na.rm = TRUE)
}}
summary(lm(y ~ ., filled))
{mice(linear(8))}"""

TITLE = "Missing observations"
JOBS = [
    imputation(
        "wage2, multiple imputation",
        wages,
        935,
        "lwage ~ educ + exper + IQ + brthord + meduc + feduc",
        is_one_size=True,
    ),
    imputation("8 regressors, multiple imputation", gappy, 5_000, linear(8)),
    imputation(
        "8 regressors and a square, multiple imputation", gappy, 5_000, f"{linear(8)} + I(x1**2)"
    ),
    imputation(
        "8 regressors with a categorical, multiple imputation",
        partial(gappy, categorical=True),
        5_000,
        linear(8),
    ),
    Job(
        "8 regressors, patterns of gaps",
        gappy,
        500_000,
        lambda df: dp.missingness(df).patterns.index.to_numpy(),
        {
            "mice": R(
                "rows <- rownames(md.pattern(df, plot = FALSE));"
                "sort(as.numeric(head(rows, -1)), decreasing = TRUE)",
                "mice",
            )
        },
        target=2,
    ),
    Job(
        "8 regressors, missing indicators",
        gappy,
        500_000,
        indicators,
        {"statsmodels": indicators_by_hand},
        target=2,
    ),
    Job(
        "8 regressors, a frame filled with indicators",
        gappy,
        500_000,
        dp.impute_with_indicators,
        {"scikit-learn": lambda df: impute.SimpleImputer(add_indicator=True).fit_transform(df)},
        target=2,
    ),
    Job(
        "8 regressors, three treatments of gaps",
        gappy,
        5_000,
        lambda df: dp.compare_missing(linear(8), df, **DRAWS).to_frame(),
        {"mice": R(THREE_WAYS_IN_R, "mice")},
        target=2,
        tolerance=None,
    ),
]
