"""Covariances for dependent errors, and the wild bootstrap."""

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job, R, optional

smf = optional("statsmodels.formula.api")
pyfixest = optional("pyfixest")
wildboottest = optional("wildboottest.wildboottest")

FORMULA = linear()


def clustered(rows: int) -> pd.DataFrame:
    return normal(rows).assign(firm=np.random.default_rng(1).integers(0, 60, rows))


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


def cr2(df):
    fit = rg.ols(FORMULA, df).fit("CR2", cluster="firm")
    return fit.bse, fit.conf_int()[1]


def bootstrap(df):
    """Only the statistic is compared, since the two packages draw different signs."""
    fit = rg.ols(FORMULA, df).fit(cluster="firm")
    return fit.wild_bootstrap("x1 = 0", reps=9999, seed=1).statistic


def peer_bootstrap(df):
    model = smf.ols(FORMULA, df)
    test = wildboottest.wildboottest(model, 9999, df["firm"], "x1", seed=1, show=False)
    return test["statistic"].item()


JOBS = [
    Job(
        "800k × 12, HAC with 24 lags",
        normal,
        800_000,
        errors("HAC", maxlags=24, conventions="statsmodels"),
        {"statsmodels": lambda df: smf.ols(FORMULA, df).fit("pinv", "HAC", {"maxlags": 24}).bse},
        target=10,
    ),
    Job(
        "2k × 12, HAC, quadratic-spectral with Andrews' bandwidth",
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
        "800k × 12, HAC within 20k units",
        panel,
        800_000,
        errors("HAC", time="time", unit="unit", maxlags=4, use_correction=False),
        {"fixest": fixest("NW(4) ~ unit + time + ssc(K.adj = FALSE, G.adj = FALSE)")},
        target=2,
    ),
    Job(
        "800k × 12, Driscoll-Kraay",
        panel,
        800_000,
        errors("DK", time="time"),
        {"fixest": fixest("DK ~ time")},
        target=2,
    ),
    Job(
        "100k × 12, Conley within 100 km",
        places,
        100_000,
        errors("conley", lat="lat", lon="lon", cutoff_km=100),
        # Its Earth has another radius, so it counts other pairs.
        {"fixest": fixest('conley(100, distance = "spherical") ~ lat + lon', "se(fit); NULL")},
        target=2,
    ),
    Job(
        "20k × 12, CR2 with 60 clusters",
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
        "200k × 12, CR3 with 60 clusters",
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
        "20k × 12, wild bootstrap, 60 clusters, 9,999 draws",
        clustered,
        20_000,
        bootstrap,
        {"wildboottest": peer_bootstrap},
        target=2,
    ),
]
