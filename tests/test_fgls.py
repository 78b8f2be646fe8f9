"""Feasible GLS, against statsmodels' WLS and GLS with the covariance written out."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from support import blank, close, make_data, may_warn, mentions, refused, same_fit

import regress as rg
from regress import assumptions


def series(seed=0):
    """Four firms with AR(1) errors, shuffled and with gaps."""
    df = make_data(120, seed)
    df["firm"], df["t"] = np.divmod(np.arange(120), 30)
    errors = np.linalg.cholesky(correlations(df, 0.6)) @ np.random.default_rng(seed + 1).normal(
        size=120
    )
    df["y"] = np.round((1 + df.x - df.z + errors) * 1024) / 1024
    return df.sample(frac=0.85, random_state=seed)


def correlations(df, rho):
    t, firm = df.t.to_numpy(), df.firm.to_numpy()
    return rho ** np.abs(t - t[:, None]) * (firm == firm[:, None])


def slope_on_lag(df, resid):
    pairs = df.assign(e=resid).merge(df.assign(before=resid, t=df.t + 1), on=["firm", "t"])
    return pairs.e @ pairs.before / (pairs.before @ pairs.before)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("variables", [None, "np.log(z)"])
@pytest.mark.parametrize("effects", ["", " | firm"])
def test_modelled_heteroskedasticity(df, weights, variables, effects):
    df = blank(df, "x", [4])
    fit = rg.ols(f"y ~ x + z{effects}", df, weights=weights).fit("HC1").fgls(variables=variables)
    df, formula = df.dropna(), "y ~ x + z" + " + C(firm)" * bool(effects)
    prior = df.w if weights else 1.0
    logs = np.log(sm.WLS.from_formula(formula, df, weights=prior).fit().wresid ** 2)
    fitted = (
        sm.OLS.from_formula(f"e ~ {variables or 'x + z'}", df.assign(e=logs)).fit().fittedvalues
    )
    expected = sm.WLS.from_formula(formula, df, weights=prior / np.exp(fitted)).fit(cov_type="HC1")
    close(fit.params, expected.params[fit.params.index])
    close(fit.bse, expected.bse[fit.params.index])
    close(fit.resid, expected.resid)
    assert isinstance(fit, rg.Results)
    mentions(fit, "FGLS", "1 missing x")


def test_frequency_weights_repeat_rows(df):
    df["f"] = np.ceil(df.w)
    weighted = rg.ols("y ~ x + z", df, weights="f", weight_type="frequency").fit().fgls()
    repeated = rg.ols("y ~ x + z", df.loc[df.index.repeat(df.f)]).fit().fgls()
    same_fit(weighted, repeated)
    same_fit(weighted.with_cov(cluster="firm"), repeated.with_cov(cluster="firm"))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", ["y ~ g + x + z", "y ~ 0 + x + z"])
def test_prais_winsten_is_gls(formula, weights):
    df = series()
    first = rg.ols(formula, df, weights=weights, time="t", unit="firm").fit()
    fit = pickle.loads(pickle.dumps(first.fgls("ar1")))
    root = np.sqrt(df.w.to_numpy()) if weights else np.ones(len(df))
    close(fit.rho, slope_on_lag(df, fit.resid * root))
    close(first.fgls("ar1", iterate=False).rho, slope_on_lag(df, first.resid * root))
    sigma = correlations(df, fit.rho) / np.outer(root, root)
    expected = sm.GLS(df.y, first.model.exog, sigma=sigma).fit()
    for name in ("params", "bse", "resid", "fittedvalues", "scale", "rsquared", "llf", "fvalue"):
        close(getattr(fit, name), getattr(expected, name))
    close(fit.predict(df), expected.fittedvalues)
    robust = expected.get_robustcov_results("cluster", groups=df.firm)
    close(fit.with_cov(cluster=df.firm).bse, robust.bse)
    close(fit.with_cov(cluster=df.firm).resid, expected.resid)
    mentions(fit, "Prais-Winsten", "rho")


def test_prais_winsten_removes_the_autocorrelation_and_is_exact_in_years():
    df, cubic = series(), "y ~ x + z + t + I(t**2) + I(t**3)"
    near, far = (
        rg.ols(cubic, own, time="t", unit="firm").fit() for own in (df, df.assign(t=df.t + 1990))
    )
    assert assumptions.breusch_godfrey(far).pvalue < 0.01
    near, far = near.fgls("ar1"), far.fgls("ar1")
    assert assumptions.breusch_godfrey(far).pvalue > 0.1
    close(
        [far.rho, far.params.iloc[-1], far.bse.iloc[-1]],
        [near.rho, near.params.iloc[-1], near.bse.iloc[-1]],
    )
    same_fit(rg.ols("y ~ x", df).fit().fgls("ar1", rho=0), rg.ols("y ~ x", df).fit())


@may_warn
@pytest.mark.parametrize(
    ("formula", "call", "words"),
    [
        ("y ~ x | firm", lambda fit: fit.fgls("ar1"), "C(...)"),
        ("y ~ x", lambda fit: fit.fgls("ar1", rho=1), "between -1 and 1"),
        ("y ~ x", lambda fit: fit.fgls("ar2"), "ar1"),
        ("y ~ x", lambda fit: fit.fgls(rho=0.5), "'ar1'"),
        ("y ~ x", lambda fit: fit.rho, "fgls"),
        ("y ~ x", lambda fit: fit.fgls("ar1").fgls(), "before fgls"),
        ("y ~ x", lambda fit: fit.fgls("ar1").simulate(), "Prais-Winsten"),
        ("y ~ x + I(t == 7)", lambda fit: fit.fgls(), "zero in row 7"),
        ("I(1.3**t) ~ 1", lambda fit: fit.fgls("ar1"), "diff()"),
        ("I(2 * x) ~ x", lambda fit: fit.fgls(), "perfect"),
    ],
)
def test_refusals(df, formula, call, words):
    fit = rg.ols(formula, df.assign(t=np.arange(60.0))).fit()
    with refused(words):
        call(fit)
