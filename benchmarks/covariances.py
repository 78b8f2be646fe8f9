"""Covariances for dependent errors, and the wild bootstrap."""

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job, R, optional

smf = optional("statsmodels.formula.api")
pyfixest = optional("pyfixest")
wildboottest = optional("wildboottest.wildboottest")

TITLE = "Covariances"
FORMULA = linear()


def clustered(rows: int) -> pd.DataFrame:
    return normal(rows).assign(firm=np.random.default_rng(1).integers(0, 60, rows))


def crossed(rows: int) -> pd.DataFrame:
    """Enough clusters each way that the covariance needs no repair, on which packages differ."""
    firm, day = np.random.default_rng(1).integers(0, [[2000], [500]], (2, rows))
    return normal(rows).assign(firm=firm, day=day)


def panel(rows: int) -> pd.DataFrame:
    """Units seen for 40 periods, in no order."""
    unit, time = np.divmod(np.random.default_rng(1).permutation(rows), 40)
    return normal(rows).assign(unit=unit, time=time)


def places(rows: int) -> pd.DataFrame:
    """Spread over an area like that of the contiguous United States."""
    rng = np.random.default_rng(1)
    return normal(rows).assign(lat=rng.uniform(25, 49, rows), lon=rng.uniform(-125, -67, rows))


def errors(cov_type: str, **options):
    return lambda df: rg.ols(FORMULA, df).fit(cov_type, **options).bse


def fixest(vcov: str, result: str = "se(fit)") -> R:
    return R(f"fit <- feols({FORMULA}, df, vcov = {vcov}); {result}", "fixest")


def sandwich(*others: str) -> R:
    covariances = ", ".join(["vcov(fit)", 'vcovHC(fit, "HC1")', *others])
    return R(f"fit <- lm({FORMULA}, df); sqrt(sapply(list({covariances}), diag))", "sandwich")


def cr2(df):
    fit = rg.ols(FORMULA, df).fit("CR2", cluster="firm")
    return fit.bse, fit.conf_int()[1]


def bootstrap(df):
    """Only the statistic is compared, since the two packages draw different signs."""
    fit = rg.ols(FORMULA, df).fit(cluster="firm")
    return fit.wild_bootstrap("x1 = 0", reps=9999, seed=1).statistic


def bootstrap_interval(df):
    test = rg.ols(FORMULA, df).fit(cluster="firm").wild_bootstrap("x1 = 0", reps=9999, seed=1)
    test.conf_int()
    return test.statistic


def with_cov(df):
    fit = rg.ols(FORMULA, df).fit()
    return fit.bse, fit.with_cov("HC1").bse


def peer_with_cov(df):
    fit = smf.ols(FORMULA, df).fit()
    return fit.bse, fit.get_robustcov_results("HC1").bse


def compare_cov(df):
    table = rg.ols(FORMULA, df).fit().compare_cov("nonrobust", "HC1", "cluster", cluster="firm")
    return np.array([[cell.value for cell in row[2:]] for row in table.sections[0]])


def peer_bootstrap(df):
    model = smf.ols(FORMULA, df)
    test = wildboottest.wildboottest(model, 9999, df["firm"], "x1", seed=1, show=False)
    return test["statistic"].item()


TITLE = "Covariances"
JOBS = [
    Job(
        "12 regressors, two-way clusters",
        crossed,
        800_000,
        errors("cluster", cluster=["firm", "day"]),
        {
            "fixest": fixest("~ firm + day"),
            "pyfixest": lambda df: pyfixest.feols(FORMULA, df, vcov={"CRV1": "firm + day"}).se(),
        },
        target=2,
    ),
    Job(
        "12 regressors, fit and with_cov",
        normal,
        800_000,
        with_cov,
        {
            "fixest": fixest('"iid"', 'c(se(fit), se(fit, "hetero"))'),
            "sandwich": sandwich(),
            "statsmodels": peer_with_cov,
        },
        target=2,
    ),
    Job(
        "12 regressors, fit and compare_cov of three",
        clustered,
        800_000,
        compare_cov,
        {
            "fixest": fixest('"iid"', 'c(se(fit), se(fit, "hetero"), se(fit, ~firm))'),
            "sandwich": sandwich("vcovCL(fit, df$firm)"),
        },
        target=2,
    ),
    Job(
        "12 regressors, HAC with 24 lags",
        normal,
        800_000,
        errors("HAC", maxlags=24, conventions="statsmodels"),
        {"statsmodels": lambda df: smf.ols(FORMULA, df).fit("pinv", "HAC", {"maxlags": 24}).bse},
        target=10,
    ),
    Job(
        "12 regressors, HAC, quadratic-spectral with Andrews' bandwidth",
        normal,
        2_000,
        errors("HAC", kernel="qs", bandwidth="auto"),
        {
            "sandwich": R(
                f"sqrt(diag(kernHAC(lm({FORMULA}, df), prewhite = 0, tol = 0)))", "sandwich"
            )
        },
        target=2,
    ),
    Job(
        "12 regressors, HAC within units of 40 periods",
        panel,
        800_000,
        errors("HAC", time="time", unit="unit", maxlags=4, use_correction=False),
        {"fixest": fixest("NW(4) ~ unit + time + ssc(K.adj = FALSE, G.adj = FALSE)")},
        target=2,
    ),
    Job(
        "12 regressors, Driscoll-Kraay",
        panel,
        800_000,
        errors("DK", time="time"),
        {"fixest": fixest("DK ~ time")},
        target=2,
    ),
    Job(
        "12 regressors, Conley within 100 km",
        places,
        100_000,
        errors("conley", lat="lat", lon="lon", cutoff_km=100),
        # Its Earth has another radius, so it counts other pairs.
        {"fixest": fixest('conley(100, distance = "spherical") ~ lat + lon', "se(fit); NULL")},
        target=2,
    ),
    Job(
        "12 regressors, CR2 with 60 clusters",
        clustered,
        20_000,
        cr2,
        {
            "estimatr": R(
                f"with(lm_robust({FORMULA}, df, clusters = firm), c(std.error, conf.high))",
                "estimatr",
            )
        },
        target=50,
    ),
    Job(
        "12 regressors, CR3 with 60 clusters",
        clustered,
        200_000,
        errors("CR3", cluster="firm"),
        {
            "pyfixest": lambda df: (
                pyfixest.feols(
                    FORMULA, df, vcov={"CRV3": "firm"}, ssc=pyfixest.ssc(k_adj=False, G_adj=False)
                ).se()
                * (59 / 60) ** 0.5
            )
        },
        target=2,
    ),
    Job(
        "12 regressors, wild bootstrap, 60 clusters, 9,999 draws",
        clustered,
        20_000,
        bootstrap,
        {"wildboottest": peer_bootstrap},
        target=2,
    ),
    Job(
        "12 regressors, wild bootstrap and its interval",
        clustered,
        20_000,
        bootstrap_interval,
        {"wildboottest (no interval)": peer_bootstrap},
        target=2,
    ),
]
