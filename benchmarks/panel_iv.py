"""Absorbed effects and instrumental variables."""

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.core import normal
from benchmarks.harness import Job, R, optional

pyfixest = optional("pyfixest")
linearmodels = optional("linearmodels.iv")

YEARS = 10
CONTROLS = " + ".join(f"x{j + 1}" for j in range(11))
INSTRUMENTED = f"y ~ 1 + {CONTROLS} + [d ~ z1 + z2]"
FIXEST_INSTRUMENTED = f"y ~ {CONTROLS} | d ~ z1 + z2"
ABSORBED = "y ~ x1 + x2 | worker + firm + year"
TWO_WAY = "y ~ x1 + x2 | worker + year"


def endogenous(rows: int) -> pd.DataFrame:
    """Eleven controls, and a regressor d that has two instruments."""
    frame = normal(rows, 11)
    z1, z2, shock = np.random.default_rng(1).standard_normal((3, rows))
    d = z1 + z2 + frame.x1 + shock
    return frame.assign(y=frame.y + d + shock, d=d, z1=z1, z2=z2)


def panel(firm: np.ndarray) -> pd.DataFrame:
    """Wages, given each worker's (row's) firm in each year (column)."""
    rng = np.random.default_rng(1)
    worker, year = np.indices(firm.shape).reshape(2, -1)
    firm = firm.ravel()
    effects = sum(rng.standard_normal(key.max() + 1)[key] for key in (worker, firm, year))
    x1, x2, noise = rng.standard_normal((3, len(firm))) + [[0.5], [0.2], [1]] * effects
    keys = {"worker": worker, "firm": firm, "year": year}
    return pd.DataFrame({"y": x1 - x2 + noise, "x1": x1, "x2": x2, **keys})


def well_connected(rows: int) -> pd.DataFrame:
    """Each year, every worker is at a firm drawn at random."""
    return panel(np.random.default_rng(0).integers(0, rows // 230, (rows // YEARS, YEARS)))


def poorly_connected(rows: int) -> pd.DataFrame:
    """Each year, 8% of workers move, to one of the ten nearest firms."""
    rng, shape, firms = np.random.default_rng(0), (rows // YEARS, YEARS), rows // 230
    moves = (rng.random(shape) < 0.08) * rng.integers(1, 6, shape) * rng.choice([-1, 1], shape)
    return panel((rng.integers(0, firms, (shape[0], 1)) + moves.cumsum(axis=1)) % firms)


def numbers(fit: rg.Results) -> tuple[pd.Series, pd.Series]:
    return fit.params, fit.bse


def absorbed(df):
    return numbers(rg.ols(ABSORBED, df).fit("HC1"))


def absorbed_peers(compared: bool) -> dict[str, object]:
    """On poorly connected data the peers stop early, so only their times count."""

    def with_pyfixest(**options):
        def run(df):
            demeaner = {"demeaner": pyfixest.LsmrDemeaner(**options)} if options else {}
            fit = pyfixest.feols(ABSORBED, df, vcov="hetero", **demeaner)
            return (fit.coef(), fit.se()) if compared else None

        return run

    fit = f'fit <- feols({ABSORBED}, df, vcov = "hetero"); numbers <- c(coef(fit), se(fit))'
    peers = {
        "fixest": R(fit if compared else f"{fit}; NULL", "fixest"),
        "pyfixest (LSMR)": with_pyfixest(fixef_maxiter=100_000),
    }
    return peers | {"pyfixest": with_pyfixest()} if compared else peers


def instrumented(method: str):
    return lambda df: numbers(rg.iv(INSTRUMENTED, df).fit("HC1", method=method))


def with_linearmodels(estimator: str):
    def run(df):
        fit = getattr(linearmodels, estimator).from_formula(INSTRUMENTED, df)
        fit = fit.fit(cov_type="robust", debiased=True)
        return fit.params, fit.std_errors

    return run


def with_pyfixest(df):
    fit = pyfixest.feols(FIXEST_INSTRUMENTED, df, vcov="hetero")
    order = ["Intercept", *CONTROLS.split(" + "), "d"]
    return fit.coef()[order], fit.se()[order]


def with_first_stage(df):
    fit = rg.iv(INSTRUMENTED, df).fit("HC1")
    _ = fit.first_stage.f_tests["d"].statistic  # the peers find it in every fit
    return numbers(fit)


def diagnostics(df):
    fit = rg.iv(INSTRUMENTED, df).fit()
    tests = fit.first_stage.f_tests["d"], fit.endogeneity_test(), fit.overidentification_test()
    return [test.statistic for test in tests]


def effects(df):
    return rg.ols(ABSORBED, df).fit().fixed_effects()["year"].to_numpy()[1:]


TWO_STAGE = f'fit <- feols({FIXEST_INSTRUMENTED}, df, vcov = "hetero"); i <- c(1, 3:13, 2)'
TESTS = f'fitstat(feols({FIXEST_INSTRUMENTED}, df), c("ivf1", "wh", "sargan"))'
EFFECTS = f"year <- fixef(feols({ABSORBED}, df))$year; year[-1] - year[1]"

TWO_STAGE_PEERS = {
    "fixest": R(f"{TWO_STAGE}; c(coef(fit)[i], se(fit)[i])", "fixest"),
    "pyfixest": with_pyfixest,
    "linearmodels": with_linearmodels("IV2SLS"),
}

TITLE = "Fixed effects and instruments"
JOBS = [
    Job(
        "12 regressors, 2SLS, HC1",
        endogenous,
        1_000_000,
        instrumented("2sls"),
        TWO_STAGE_PEERS,
        target=8,
        memory=0.5,
    ),
    Job(
        "12 regressors, 2SLS and its first-stage F, HC1",
        endogenous,
        1_000_000,
        with_first_stage,
        TWO_STAGE_PEERS,
        target=8,
    ),
    *(
        Job(
            f"12 regressors, {method}, HC1",
            endogenous,
            300_000,
            instrumented(method),
            {"linearmodels": with_linearmodels(f"IV{method}")},
            target=2,
        )
        for method in ("LIML", "GMM")
    ),
    Job(
        "12 regressors, 2SLS with first-stage F, Wu-Hausman and Sargan",
        endogenous,
        1_000_000,
        diagnostics,
        {"fixest": R(f"sapply({TESTS}, \\(test) test$stat)", "fixest")},
        target=2,
        tolerance=1e-5,  # fixest takes Sargan's tiny R² as 1 less a ratio
    ),
    Job(
        "Three factors, well connected",
        well_connected,
        1_000_000,
        absorbed,
        absorbed_peers(compared=True),
        target=2,
        memory=1.5,
    ),
    Job(
        "Three factors, poorly connected",
        poorly_connected,
        1_000_000,
        absorbed,
        absorbed_peers(compared=False),
        target=20,
        memory=1.5,
    ),
    Job(
        "Three factors, and their estimated effects",
        well_connected,
        1_000_000,
        effects,
        {"fixest": R(EFFECTS, "fixest")},
        target=2,
        tolerance=1e-4,  # fixest recovers the effects to 1e-5
    ),
    Job(
        "Three factors, fit and predict",
        well_connected,
        1_000_000,
        lambda df: (
            rg.ols(ABSORBED, df).fit().predict(df) + 100
        ),  # away from zero, where no digit agrees
        {"fixest": R(f"predict(feols({ABSORBED}, df), df) + 100", "fixest")},
        target=2,
        tolerance=1e-6,
    ),
    Job(
        "Unit and year effects, clustered",
        well_connected,
        1_000_000,
        lambda df: numbers(rg.ols(TWO_WAY, df).fit(cluster="worker")),
        {"fixest": R(f"fit <- feols({TWO_WAY}, df, ~worker); c(coef(fit), se(fit))", "fixest")},
        target=2,
    ),
    # Time should be ten times that of the jobs above, and memory the same share of the input.
    *(
        Job(f"{name}, tenfold", data, 10_000_000, run, memory=memory, is_one_size=True)
        for name, data, run, memory in [
            ("12 regressors, 2SLS, HC1", endogenous, instrumented("2sls"), 0.5),
            ("Three factors, well connected", well_connected, absorbed, 1.5),
            ("Three factors, poorly connected", poorly_connected, absorbed, 1.5),
        ]
    ),
]
