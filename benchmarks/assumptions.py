"""Simulation, feasible GLS and the tests of the assumptions, each with the fit that it needs."""

from functools import partial

import numpy as np

import regress as rg
from benchmarks.core import linear, normal
from benchmarks.harness import Job, R, optional
from regress import assumptions

sm = optional("statsmodels.api")
smf = optional("statsmodels.formula.api")
outliers = optional("statsmodels.stats.outliers_influence")
diagnostic = optional("statsmodels.stats.diagnostic")
stattools = optional("statsmodels.stats.stattools")


def draws(df) -> int:
    """A thousand, or fewer of samples so large that a peer would take minutes."""
    return min(1000, 50_000_000 // len(df))


def simulation(
    rows: int, regressors: int, cov_type: str, redraw: bool = False, arrays: bool = False
) -> Job:
    """Both tools take the same random numbers, so that every draw can be compared."""
    formula, true = linear(regressors), np.full(regressors + 1, 0.5)

    def draw(rng, n):
        return {f"x{j + 1}": rng.standard_normal(n) for j in range(regressors)}

    def with_regress(df):
        rng = np.random.default_rng(1)  # apart from the errors, whatever the size of a batch
        design = (lambda _, n: draw(rng, n)) if redraw else "fixed"
        fit = rg.ols(formula, df).fit()
        options = {"reps": draws(df), "params": true, "sigma": 1, "regressors": design}
        result = fit.simulate(cov_type, seed=2, **options)
        return result.draws, result.std_errors[cov_type]

    def with_statsmodels(df):
        params, errors = [], []
        designs, rng = np.random.default_rng(1), np.random.default_rng(2)
        x = sm.add_constant(df.drop(columns="y").to_numpy())
        mean = x @ true
        for _ in range(draws(df)):
            if redraw:
                columns = draw(designs, len(df))
                df, mean = df.assign(**columns), 0.5 + 0.5 * sum(columns.values())
            y = mean + rng.standard_normal(len(df))
            model = sm.OLS(y, x) if arrays else smf.ols(formula, df.assign(y=y))
            fit = model.fit(cov_type=cov_type)
            params.append(fit.params)
            errors.append(fit.bse)
        return np.array(params), np.array(errors)

    name = f"simulated fits, {regressors + 1} coefficients, {cov_type}" + ", new x" * redraw
    data = partial(normal, regressors=regressors)
    peers = {f"statsmodels ({'arrays' if arrays else 'formulas'})": with_statsmodels}
    return Job(name, data, rows, with_regress, peers, target=2 if arrays else 100)


def job(name: str, ours, peers, regressors: int = 12, data=normal, **model) -> Job:
    """`ours` takes the fit. In R's code, `f` is the formula."""
    formula = linear(regressors)
    in_r = {
        peer: R(f"f <- {formula}; {tool.code}", tool.packages)
        for peer, tool in peers.items()
        if isinstance(tool, R)
    }
    return Job(
        f"{regressors} regressors, {name}",
        partial(data, regressors=regressors),
        200_000,
        lambda df: ours(rg.ols(formula, df, **model).fit()),
        peers | in_r,
        target=2,
    )


def check(name: str, ours, theirs, in_r: str, package="lmtest", regressors=12, **options) -> Job:
    peers = {package: R(in_r, package)}
    if theirs:
        peers["statsmodels"] = lambda df: theirs(smf.ols(linear(regressors), df).fit())
    return job(f"fit and {name}", lambda fit: ours(fit).statistic, peers, regressors, **options)


def panel(rows: int, regressors: int):
    """Ten periods for each firm; `t` and `late` treat the rows as one series."""
    t = np.arange(rows)
    return normal(rows, regressors).assign(t=t, late=t >= rows // 2, firm=t // 10, year=t % 10)


def white_in_r(fit: str) -> str:
    """On six regressors."""
    x = [f"x{j + 1}" for j in range(6)]
    squares = " + ".join(f"I({name}^2)" for name in x)
    return f"bptest({fit}, ~ ({' + '.join(x)})^2 + {squares}, data = df)$statistic"


def diagnosed(fit):
    return [test.statistic for test in fit.diagnose().tests.values()]


def battery(df):
    """What `diagnose` does, but for DFBETAS, which statsmodels finds by refitting n times.

    Only R's numbers are compared: statsmodels takes a tiny R² as 1 less a ratio, and loses digits.
    """
    fit = smf.ols(linear(6), df.sort_values("t")).fit()
    resid, exog = fit.resid, fit.model.exog
    _ = fit.condition_number, fit.get_influence().cooks_distance
    _ = [outliers.variance_inflation_factor(exog, j) for j in range(1, exog.shape[1])]
    correlations = sm.tsa.acf(resid, nlags=10)[1:]  # acorr_ljungbox takes n² steps
    _ = [
        diagnostic.linear_reset(fit, use_f=True).statistic,
        diagnostic.het_breuschpagan(resid, exog)[0],
        diagnostic.het_white(resid, exog)[0],
        diagnostic.acorr_breusch_godfrey(fit, 1, result_object=True)[0],
        sm.tsa.q_stat(correlations, len(df))[0][-1],
        stattools.durbin_watson(resid),
        stattools.jarque_bera(resid)[0],
    ]


BATTERY = f"""m <- lm(f, df[order(df$t), ], x = TRUE, y = TRUE); e <- resid(m)
    list(kappa(m), vif(m), max(cooks.distance(m)), max(abs(dfbetas(m))), outlierTest(m))
    c(resettest(m)$statistic, bptest(m)$statistic, {white_in_r("m")}, bgtest(m)$statistic,
      Box.test(e, 10, "Ljung-Box")$statistic, dwtest(m)$statistic, jarque.bera.test(e)$statistic)"""

REWEIGHTED = """m <- lm(f, df, x = TRUE); logs <- lm.fit(m$x, log(resid(m)^2))$fitted.values
    df$w <- exp(-logs); coef(lm(f, df, weights = w))"""


def reweighted(df):
    first = smf.ols(linear(), df).fit()
    logs = sm.OLS(np.log(first.resid**2), first.model.exog).fit().fittedvalues
    return sm.WLS(df.y, first.model.exog, np.exp(-logs)).fit().params


def cochrane_orcutt(df):
    """It drops the first row, so its numbers are not quite those of Prais-Winsten."""
    sm.GLSAR.from_formula(linear(), df, rho=1).iterative_fit(50)


TITLE = "Assumptions and simulation"
JOBS = [
    simulation(100, 1, "nonrobust"),
    simulation(100, 1, "HC1"),
    simulation(100, 1, "HC1", arrays=True),
    simulation(100, 1, "HC1", redraw=True),
    simulation(500, 4, "HC3"),
    check(
        "RESET",
        assumptions.reset,
        lambda fit: diagnostic.linear_reset(fit, use_f=True).statistic,
        "resettest(f, data = df)$statistic",
    ),
    check(
        "Breusch-Pagan",
        assumptions.breusch_pagan,
        lambda fit: diagnostic.het_breuschpagan(fit.resid, fit.model.exog)[0],
        "bptest(f, data = df)$statistic",
    ),
    check(
        "White",
        assumptions.white,
        lambda fit: diagnostic.het_white(fit.resid, fit.model.exog)[0],
        white_in_r("f"),
        regressors=6,
    ),
    check(
        "Breusch-Godfrey",
        partial(assumptions.breusch_godfrey, lags=4),
        lambda fit: diagnostic.acorr_breusch_godfrey(fit, 4, result_object=True)[0],
        "bgtest(f, 4, data = df)$statistic",
    ),
    check(
        "Durbin-Watson",
        assumptions.durbin_watson,
        lambda fit: stattools.durbin_watson(fit.resid),
        "dwtest(f, data = df)$statistic",
    ),
    check(
        "Ljung-Box",
        assumptions.ljung_box,
        None,
        'Box.test(resid(lm(f, df)), 10, "Ljung-Box")$statistic',
        "stats",
    ),
    check(
        "Jarque-Bera",
        assumptions.jarque_bera,
        lambda fit: stattools.jarque_bera(fit.resid)[0],
        "jarque.bera.test(resid(lm(f, df)))$statistic",
        "tseries",
    ),
    check(
        "Chow",
        partial(assumptions.chow, split="late"),
        None,
        "rss <- \\(rows) deviance(lm(f, df[rows, ])); apart <- rss(df$late) + rss(!df$late)\n"
        "(rss(TRUE) / apart - 1) * (nrow(df) - 26) / 13",
        "stats",
        data=panel,
    ),
    check(
        "Wooldridge's test",
        assumptions.wooldridge,
        None,
        # plm takes its residuals from a fit in differences, so its statistic is not quite ours.
        'pwfdtest(f, df, index = c("firm", "year"), h0 = "fe"); NULL',
        "plm",
        data=panel,
        time="year",
        unit="firm",
    ),
    job(
        "fit and condition index",
        lambda fit: assumptions.rank(fit).condition_index,
        {"R": R("r <- qr.R(lm(f, df)$qr); kappa(t(t(r) / sqrt(colSums(r^2))), exact = TRUE)")},
    ),
    job(
        "fit and diagnose",
        diagnosed,
        {"statsmodels": battery, "lmtest and car": R(BATTERY, "lmtest car tseries")},
        regressors=6,
        data=panel,
        time="t",
    ),
    job(
        "FGLS for heteroskedasticity",
        lambda fit: fit.fgls().params,
        {"statsmodels": reweighted, "R": R(REWEIGHTED)},
    ),
    job(
        "FGLS for AR(1) errors",
        lambda fit: fit.fgls("ar1").params,
        {"statsmodels": cochrane_orcutt},
    ),
]
