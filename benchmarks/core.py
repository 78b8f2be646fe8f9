"""Least squares, from a frame to coefficients and standard errors."""

from functools import partial

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.harness import Job, R, Tool, optional

smf = optional("statsmodels.formula.api")
pyfixest = optional("pyfixest")


def normal(rows: int, regressors: int = 12) -> pd.DataFrame:
    """x1, x2, ... and a response y with heteroskedastic errors."""
    rng = np.random.default_rng(0)
    x = {f"x{j + 1}": rng.standard_normal(rows) for j in range(regressors)}
    noise = rng.standard_normal(rows) * (1 + np.abs(x["x1"]))
    return pd.DataFrame({"y": 1 + sum(x.values()) + noise, **x})


def linear(regressors: int = 12) -> str:
    """The formula that goes with `normal`."""
    return "y ~ " + " + ".join(f"x{j + 1}" for j in range(regressors))


def workers(rows: int) -> pd.DataFrame:
    """Log wages, with 50 states and 92 occupations: 140 dummies in all."""
    rng = np.random.default_rng(0)
    education, experience = rng.integers(6, 21, rows), rng.integers(0, 45, rows)
    state, occupation = rng.integers(0, 50, rows), rng.integers(0, 92, rows)
    mean = 0.05 * education + 0.002 * education**2 + 0.04 * experience - 0.0007 * experience**2
    return pd.DataFrame(
        {
            "y": 1 + mean + 0.05 * (state + occupation) + 0.5 * rng.standard_normal(rows),
            "education": education,
            "experience": experience,
            "state": pd.Categorical(state),
            "occupation": pd.Categorical(occupation),
            "firm": rng.integers(0, 500, rows),
        }
    )


QUADRATICS = "education + I(education**2) + experience + I(experience**2)"


def tools(
    formula: str, cov_type: str, cluster: str | None = None, weights: str | None = None
) -> dict[str, object]:
    """The same fit in regress and in each peer, as arguments of a `Job`."""

    def with_regress(df):
        fit = rg.ols(formula, df, weights=weights).fit(cov_type=cov_type, cluster=cluster)
        return fit.params, fit.bse

    def with_statsmodels(df):
        options = {"groups": df[cluster]} if cluster else None
        model = smf.wls(formula, df, weights=df[weights]) if weights else smf.ols(formula, df)
        fit = model.fit(cov_type=cov_type, cov_kwds=options)
        return fit.params, fit.bse

    def with_pyfixest(df):
        # Unless told not to, pyfixest multiplies HC3 by n/(n-k).
        plain = cov_type == "HC3"
        ssc = pyfixest.ssc(k_adj=not plain, G_adj=not plain)
        fit = pyfixest.feols(
            formula, df, vcov={"CRV1": cluster} if cluster else cov_type, ssc=ssc, weights=weights
        )
        return fit.coef(), fit.se()

    vcov = f"~{cluster}" if cluster else f'"{cov_type.lower()}"'
    arguments = f"vcov = {vcov}" + (f", weights = ~{weights}" if weights else "")
    fixest = f"fit <- feols({formula.replace('**', '^')}, df, {arguments}); c(coef(fit), se(fit))"
    peers: dict[str, Tool] = {
        "statsmodels": with_statsmodels,
        "pyfixest": with_pyfixest,
        "fixest": R(fixest, "fixest"),
    }
    return {"regress": with_regress, "peers": peers}


TITLE = "Least squares"
JOBS = [
    Job("Two quadratics, HC1", workers, 700, **tools(f"y ~ {QUADRATICS}", "HC1"), target=5),
    Job("12 regressors, HC1", normal, 2_000_000, **tools(linear(), "HC1"), target=8, memory=0.5),
    Job(
        "240 regressors, HC1",
        partial(normal, regressors=240),
        60_000,
        **tools(linear(240), "HC1"),
        target=4,
    ),
    Job(
        "Quadratics and 140 dummies, clustered",
        workers,
        400_000,
        **tools(f"y ~ state + occupation + {QUADRATICS}", "cluster", "firm"),
        target=8,
        most_rows=1_000_000,
    ),
    Job("12 regressors, HC3", normal, 800_000, **tools(linear(), "HC3"), target=8),
]
