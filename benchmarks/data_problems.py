"""Collinearity and influence, from a frame to the measures."""

from functools import partial

import numpy as np

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job, R
from regress import data_problems as dp


def clustered(rows: int):
    return normal(rows).assign(firm=np.arange(rows) % 200)


def all_measures(df):
    found = dp.influence(rg.ols(linear(), df).fit())
    return found.dffits, found.covratio, found.cooks_distance, found.leverage, found.dfbetas


def largest_residual(df):
    test = dp.influence(rg.ols(linear(), df).fit()).outlier_test()
    return test.statistic, test.pvalue


EXOGENOUS = linear(11).removeprefix("y ~ ")


def instrumented(rows: int):
    df = normal(rows, 13)
    return df.assign(d=df.x12 + df.x13 + np.random.default_rng(1).standard_normal(rows))


JOBS = [
    Job(
        "200k × 30, fit and VIFs",
        partial(normal, regressors=30),
        200_000,
        lambda df: dp.vif(rg.ols(linear(30), df).fit())["vif"],
        {"car": R(f"vif(lm({linear(30)}, df))", "car")},
        target=8,
    ),
    Job(
        "300k × 12, fit and DFBETAS",
        normal,
        300_000,
        lambda df: dp.influence(rg.ols(linear(), df).fit()).dfbetas,
        {"R": R(f"dfbetas(lm({linear()}, df))")},
        target=6,
    ),
    Job(
        "300k × 12, fit and all influence measures",
        normal,
        300_000,
        all_measures,
        {"R": R(f"influence.measures(lm({linear()}, df))$infmat[, c(14:17, 1:13)]")},
        target=2,
    ),
    Job(
        "300k × 12, fit and outlier test",
        normal,
        300_000,
        largest_residual,
        {"car": R(f"outlierTest(lm({linear()}, df), Inf, 1)[c('rstudent', 'bonf.p')]", "car")},
        target=2,
    ),
    Job(
        "100k × 12, 2SLS and DFBETA",
        instrumented,
        100_000,
        lambda df: dp.influence(rg.iv(f"y ~ {EXOGENOUS} + [d ~ x12 + x13]", df).fit()).dfbeta,
        {
            "ivreg": R(
                f"dfbeta(ivreg(y ~ {EXOGENOUS} + d | {EXOGENOUS} + x12 + x13, data = df))", "ivreg"
            )
        },
        target=2,
    ),
    Job(
        "50k × 12, fit without each of 200 clusters",
        clustered,
        50_000,
        lambda df: dp.influence(rg.ols(linear(), df).fit(), cluster="firm").params,
        {
            "R": R(
                f"X <- model.matrix({linear()}, df); "
                "t(sapply(0:199, function(g) coef(.lm.fit(X[df$firm != g, ], df$y[df$firm != g]))))"
            )
        },
        target=2,
    ),
]
