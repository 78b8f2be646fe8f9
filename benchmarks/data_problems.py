"""Collinearity and influence, from a frame to the measures."""

from functools import partial

import numpy as np

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job, R, optional
from regress import data_problems as dp

smf = optional("statsmodels.formula.api")
outliers = optional("statsmodels.stats.outliers_influence")


def clustered(rows: int):
    return normal(rows).assign(firm=np.arange(rows) % 200)


def all_measures(df):
    found = dp.influence(rg.ols(linear(), df).fit())
    return found.dffits, found.covratio, found.cooks_distance, found.leverage, found.dfbetas


def largest_residual(df):
    test = dp.influence(rg.ols(linear(), df).fit()).outlier_test()
    return test.statistic, test.pvalue


def vifs_by_statsmodels(df):
    design = df.assign(y=1.0).to_numpy()
    return [outliers.variance_inflation_factor(design, j) for j in range(1, df.shape[1])]


def diagnosed(df):
    found = dp.collinearity(rg.ols(linear(), df).fit())
    return found.vif["vif"], found.proportions.index


def refitted(df):
    found = dp.influence(rg.ols(linear(), df).fit()).refit_without([0, 1, 2])
    return found.before.params, found.after.params


def internal_measures(ols, df):
    """statsmodels refits for each row to find the others, which would take it hours."""
    found = ols(linear(), df).fit().get_influence()
    return found.hat_matrix_diag, found.cooks_distance[0]


def fragile(rows: int):
    """The slope of x1 is about five standard errors from zero."""
    df = normal(rows)
    return df.assign(y=df.y - df.x1 * (1 - 10 / rows**0.5))


# No packaged peer is installable, so R does the same search: half the rows that seem needed by
# DFBETA, a refit, and so on, until the estimate is below the mark.
OVERTURN_IN_R = f"""sapply(c(0, 1.96), function(mark) {{
  rest <- df
  repeat {{
    fit <- lm({linear()}, rest); own <- coef(summary(fit))["x1", ]
    gap <- own[1] - mark * own[2]
    if (gap < 0 || nrow(rest) < 0.9 * nrow(df)) break
    moves <- dfbeta(fit)[, "x1"]; best <- order(-moves)[seq_len(sum(moves > 0))]
    rest <- rest[-best[seq_len(sum(cumsum(moves[best]) < gap) %/% 2 + 1)], ]
  }}
  nrow(df) - nrow(rest)
}})"""

EXOGENOUS = linear(11).removeprefix("y ~ ")


def instrumented(rows: int):
    df = normal(rows, 13)
    return df.assign(d=df.x12 + df.x13 + np.random.default_rng(1).standard_normal(rows))


TITLE = "Collinearity and influence"
JOBS = [
    Job(
        "30 regressors, fit and VIFs",
        partial(normal, regressors=30),
        200_000,
        lambda df: dp.vif(rg.ols(linear(30), df).fit())["vif"],
        {"car": R(f"vif(lm({linear(30)}, df))", "car")},
        target=8,
    ),
    Job(
        "12 regressors, fit and DFBETAS",
        normal,
        300_000,
        lambda df: dp.influence(rg.ols(linear(), df).fit()).dfbetas,
        {"R": R(f"dfbetas(lm({linear()}, df))")},
        target=6,
        is_centred=True,
    ),
    Job(
        "12 regressors, fit and all influence measures",
        normal,
        300_000,
        all_measures,
        {"R": R(f"influence.measures(lm({linear()}, df))$infmat[, c(14:17, 1:13)]")},
        target=2,
        is_centred=True,
    ),
    Job(
        "12 regressors, fit and outlier test",
        normal,
        300_000,
        largest_residual,
        {"car": R(f"outlierTest(lm({linear()}, df), Inf, 1)[c('rstudent', 'bonf.p')]", "car")},
        target=2,
    ),
    Job(
        "12 regressors, 2SLS and DFBETA",
        instrumented,
        100_000,
        lambda df: dp.influence(rg.iv(f"y ~ {EXOGENOUS} + [d ~ x12 + x13]", df).fit()).dfbeta,
        {
            "ivreg": R(
                f"dfbeta(ivreg(y ~ {EXOGENOUS} + d | {EXOGENOUS} + x12 + x13, data = df))", "ivreg"
            )
        },
        target=2,
        is_centred=True,
    ),
    Job(
        "12 regressors, fit without each of 200 clusters",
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
    Job(
        "12 regressors, VIFs of a frame",
        normal,
        200_000,
        lambda df: dp.vif(df.iloc[:, 1:])["vif"],
        {"statsmodels": vifs_by_statsmodels, "car": R(f"vif(lm({linear()}, df))", "car")},
        target=2,
    ),
    Job(
        "12 regressors, fit, VIFs and condition indices",
        normal,
        200_000,
        diagnosed,
        {
            "car": R(
                f"fit <- lm({linear()}, df); r <- qr.R(fit$qr); "
                "d <- svd(sweep(r, 2, sqrt(colSums(r^2)), '/'))$d; c(vif(fit), d[1] / d)",
                "car",
            )
        },
        target=2,
    ),
    Job(
        "12 regressors, fit and get_influence",
        normal,
        300_000,
        partial(internal_measures, rg.ols),
        {
            "statsmodels": lambda df: internal_measures(smf.ols, df),
            "R": R(f"fit <- lm({linear()}, df); c(hatvalues(fit), cooks.distance(fit))"),
        },
        target=2,
        is_centred=True,
    ),
    Job(
        "12 regressors, fit and refit without three rows",
        normal,
        300_000,
        refitted,
        {"R": R(f"fit <- lm({linear()}, df); c(coef(fit), coef(update(fit, subset = -(1:3))))")},
        target=2,
    ),
    Job(
        "12 regressors, fit and rows that overturn a slope",
        fragile,
        50_000,
        lambda df: dp.rows_to_overturn(rg.ols(linear(), df).fit(), "x1").rows,
        {"R": R(OVERTURN_IN_R)},
        target=2,
        tolerance=None,
    ),
]
