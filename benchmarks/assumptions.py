"""Simulation, feasible GLS and the tests of the assumptions, each with the fit that it needs."""

from functools import partial

import numpy as np

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job, R, optional
from regress import assumptions

sm = optional("statsmodels.api")
smf = optional("statsmodels.formula.api")
diagnostic = optional("statsmodels.stats.diagnostic")
stattools = optional("statsmodels.stats.stattools")

REPS = 1000


def simulation(rows: int, regressors: int, cov_type: str, redraw: bool = False) -> Job:
    """Both tools take the same random numbers, so that every draw can be compared."""
    formula, true = linear(regressors), np.full(regressors + 1, 0.5)

    def draw(rng, n):
        return {f"x{j + 1}": rng.standard_normal(n) for j in range(regressors)}

    def with_regress(df):
        rng = np.random.default_rng(1)  # apart from the errors, whatever the size of a batch
        design = (lambda _, n: draw(rng, n)) if redraw else "fixed"
        fit = rg.ols(formula, df).fit()
        result = fit.simulate(cov_type, reps=REPS, params=true, sigma=1, regressors=design, seed=2)
        return result.draws, result.std_errors[cov_type]

    def with_statsmodels(df):
        df, params, errors = df.copy(), [], []
        designs, rng = np.random.default_rng(1), np.random.default_rng(2)
        mean = 0.5 + df.drop(columns="y").to_numpy() @ true[1:]
        for _ in range(REPS):
            if redraw:
                columns = draw(designs, len(df))
                df, mean = df.assign(**columns), 0.5 + 0.5 * sum(columns.values())
            df["y"] = mean + rng.standard_normal(len(df))
            fit = smf.ols(formula, df).fit(cov_type=cov_type)
            params.append(fit.params)
            errors.append(fit.bse)
        return np.array(params), np.array(errors)

    name = f"1,000 simulated fits, {rows:,} × {regressors}, {cov_type}" + ", new x" * redraw
    data = partial(normal, regressors=regressors)
    return Job(name, data, rows, with_regress, {"statsmodels": with_statsmodels}, target=100)


def check(name: str, ours, theirs, in_r: str | None = None, regressors: int = 12) -> Job:
    formula, peers = linear(regressors), {}
    if theirs:
        peers["statsmodels"] = lambda df: theirs(smf.ols(formula, df).fit())
    if in_r:
        peers["lmtest"] = R(f"f <- {formula}; {in_r}$statistic", "lmtest")
    return Job(
        f"200k × {regressors}, fit and {name}",
        partial(normal, regressors=regressors),
        200_000,
        lambda df: ours(rg.ols(formula, df).fit()).statistic,
        peers,
        target=2,
    )


def reweighted(df):
    first = smf.ols(linear(), df).fit()
    logs = sm.OLS(np.log(first.resid**2), first.model.exog).fit().fittedvalues
    return sm.WLS(df.y, first.model.exog, np.exp(-logs)).fit().params


def cochrane_orcutt(df):
    """It drops the first row, so its numbers are not quite those of Prais-Winsten."""
    sm.GLSAR.from_formula(linear(), df, rho=1).iterative_fit(50)


JOBS = [
    simulation(100, 1, "nonrobust"),
    simulation(100, 1, "HC1"),
    simulation(100, 1, "HC1", redraw=True),
    simulation(500, 4, "HC3"),
    check(
        "RESET",
        assumptions.reset,
        lambda fit: diagnostic.linear_reset(fit, use_f=True).statistic,
        "resettest(f, data = df)",
    ),
    check(
        "Breusch-Pagan",
        assumptions.breusch_pagan,
        lambda fit: diagnostic.het_breuschpagan(fit.resid, fit.model.exog)[0],
        "bptest(f, data = df)",
    ),
    check(
        "White",
        assumptions.white,
        lambda fit: diagnostic.het_white(fit.resid, fit.model.exog)[0],
        regressors=6,
    ),
    check(
        "Breusch-Godfrey",
        partial(assumptions.breusch_godfrey, lags=4),
        lambda fit: diagnostic.acorr_breusch_godfrey(fit, 4, result_object=True)[0],
        "bgtest(f, 4, data = df)",
    ),
    check(
        "Durbin-Watson",
        assumptions.durbin_watson,
        lambda fit: stattools.durbin_watson(fit.resid),
        "dwtest(f, data = df)",
    ),
    check(
        "Ljung-Box",
        assumptions.ljung_box,
        None,
        'Box.test(resid(lm(f, df)), 10, "Ljung-Box")',
    ),
    check("Jarque-Bera", assumptions.jarque_bera, lambda fit: stattools.jarque_bera(fit.resid)[0]),
    Job(
        "200k × 12, FGLS for heteroskedasticity",
        normal,
        200_000,
        lambda df: rg.ols(linear(), df).fit().fgls().params,
        {"statsmodels": reweighted},
        target=2,
    ),
    Job(
        "200k × 12, FGLS for AR(1) errors",
        normal,
        200_000,
        lambda df: rg.ols(linear(), df).fit().fgls("ar1").params,
        {"statsmodels": cochrane_orcutt},
        target=2,
    ),
]
