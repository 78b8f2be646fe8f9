"""Inference that holds up under weak instruments."""

import numpy as np

import regress as rg
from benchmarks.core import normal
from benchmarks.harness import Job, R, optional

smf = optional("statsmodels.formula.api")
ivmodels = optional("ivmodels.tests")
wildboottest = optional("wildboottest.wildboottest")

TITLE = "Weak instruments"
CONTROLS = [f"x{j + 1}" for j in range(11)]
BASE = f"y ~ {' + '.join(CONTROLS)}"


def data(rows: int):
    """d has two instruments and no effect."""
    frame, rng = normal(rows, 11), np.random.default_rng(1)
    z1, z2, shock = rng.standard_normal((3, rows))
    columns = {"d": z1 + z2 + shock, "z1": z1, "z2": z2, "firm": rng.integers(0, 60, rows)}
    return frame.assign(y=frame.y + shock, **columns)


def anderson_rubin(df, cov_type="nonrobust"):
    """The confidence set comes with the test, and is timed though only ivmodels has one too."""
    return rg.iv(f"{BASE} + [d ~ z1 + z2]", df).fit(cov_type).anderson_rubin().statistic


def with_ivmodels(df):
    z, d, y, controls = (df[names].to_numpy() for names in (["z1", "z2"], ["d"], "y", CONTROLS))
    ivmodels.inverse_anderson_rubin_test(z, d, y, C=controls, critical_values="f")
    return ivmodels.anderson_rubin_test(z, d, y, np.zeros(1), C=controls, critical_values="f")[0]


def bootstrap(df):
    fit = rg.iv(f"{BASE} + [d ~ z1]", df).fit(cluster="firm")
    test = fit.wild_bootstrap("d = 0", reps=9999, seed=1)
    test.conf_int()
    return test.statistic


def peer_bootstrap(df):
    """With one instrument, it is the test of that instrument in the reduced form. No interval."""
    model = smf.ols(f"{BASE} + z1", df)
    test = wildboottest.wildboottest(model, 9999, df["firm"], "z1", seed=1, show=False)
    return test["statistic"].item() ** 2


REDUCED = f"{BASE} + z1 + z2"
WALD = f'wald(feols({REDUCED}, df, vcov = "hetero"), "z", print = FALSE)$stat'
TITLE = "Weak instruments"
JOBS = [
    Job(
        "12 regressors, 2SLS and the Anderson-Rubin set",
        data,
        300_000,
        anderson_rubin,
        {
            "ivmodels": with_ivmodels,
            "R (no set)": R(f"anova(lm({BASE}, df), lm({REDUCED}, df))$F[2]"),
        },
        target=2,
    ),
    Job(
        "12 regressors, 2SLS and the Anderson-Rubin set, HC1",
        data,
        300_000,
        lambda df: anderson_rubin(df, "HC1"),
        {"fixest (no set)": R(WALD, "fixest")},
        target=2,
    ),
    Job(
        "12 regressors, 2SLS, wild bootstrap and its interval, 60 clusters",
        data,
        20_000,
        bootstrap,
        {"wildboottest (no interval)": peer_bootstrap},
        target=2,
    ),
]
