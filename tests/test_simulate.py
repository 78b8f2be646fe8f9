"""Simulation: the batched numbers against real refits, and the errors against their definitions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import blank, close, make_data, may_warn, mentions, refused

import regress as rg

COVARIANCES = [
    *({"cov_type": name} for name in ("nonrobust", "HC0", "HC1", "HC2", "HC3", "HC4", "HC5")),
    *({"cov_type": name, "cluster": "firm"} for name in ("cluster", "CR2", "CR3")),
    {"cluster": ["firm", "year"]},
    {"cov_type": "HC1", "conventions": "statsmodels"},
    {"cov_type": "HAC", "maxlags": 3},
    {"cov_type": "HAC", "kernel": "qs", "bandwidth": "auto"},
    {"cov_type": "DK"},
    {"cov_type": "conley", "lat": "w", "lon": "lon", "cutoff_km": 60},
]


def redrawn(rng, n):
    v = rng.normal(size=n)
    return {"v": v, "x": 5 + 2 * v + rng.normal(size=n)}


@may_warn
@pytest.mark.parametrize("regressors", ["fixed", redrawn])
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("y ~ g + x + I(x**2) + I(2 * x) + log(z)", None),
        ("y ~ 0 + x + z", "w"),
        ("y ~ x + z | firm + g", "w"),
        ("y ~ z + [x ~ v + b] | g", None),
    ],
)
def test_each_draw_is_a_real_fit(formula, weights, regressors):
    df = make_data(84)
    df = df.assign(t=df.groupby("firm").cumcount(), v=df.x + df.w, lon=df.z)
    df, samples = blank(df, "y", [5]), []

    def model(data):
        kind = rg.iv if "[" in formula else rg.ols
        return kind(formula, data, weights=weights, time="t", unit="firm")

    def errors(rng, data):
        samples.append(data.assign(u=rng.standard_t(5, len(data)) * data.z))
        return samples[-1].u

    fit = model(df).fit()
    true = fit.params.dropna() / 4
    result = fit.simulate(
        *COVARIANCES, reps=4, params=true, errors=errors, regressors=regressors, alpha=0.4, seed=0
    )
    refits = []
    for data in samples:
        data["y"] = data.u + model(data).exog[:, fit.params.notna()] @ true
        refits.append(model(data).fit())
    close(result.draws, [own.params.dropna() for own in refits], 1e-8)
    close(result.scales, [own.scale for own in refits])
    for name, options in zip(result.std_errors, COVARIANCES, strict=True):
        tables = [own.with_cov(**options).tidy(0.4).dropna(subset="estimate") for own in refits]
        close(result.std_errors[name], [own.std_error for own in tables], 1e-8)
        covered = [own.conf_low.le(true.values) & own.conf_high.ge(true.values) for own in tables]
        close(result.coverage[name], np.mean(covered, axis=0))
        close(result.rejection[name], np.mean([own.p_value < 0.4 for own in tables], axis=0))


def test_many_batches_on_calendar_years_with_repeated_rows(df):
    df["f"] = np.ceil(df.w)
    cubic = "y ~ year + I(year**2) + I(year**3)"
    weighted = rg.ols(cubic, df, weights="f", weight_type="frequency").fit()
    repeated = df.loc[df.index.repeat(df.f)].assign(year=lambda d: d.year - 2014)
    errors = np.random.default_rng(1).normal(size=(40, len(repeated)))
    stream = iter(errors)
    result = weighted.simulate(
        "HC3", reps=40, params=[0] * 4, errors=lambda rng, data: next(stream)
    )
    refits = [rg.ols(cubic, repeated.assign(y=own)).fit("HC3") for own in errors]
    close(result.draws.iloc[:, -1], [own.params.iloc[-1] for own in refits])
    close(result.std_errors["HC3"].iloc[:, -1], [own.bse.iloc[-1] for own in refits])


@pytest.mark.parametrize(
    "errors", ["normal", "heavy-tailed", "heteroskedastic", "autocorrelated", "clustered"]
)
def test_errors_have_the_stated_covariance(errors):
    df = make_data(48)
    df = df.assign(t=df.groupby("firm").cumcount() ** 2 // 2 + df.groupby("firm").cumcount())
    df = df.assign(x=df.x + df.firm)
    weights = "w" if errors == "normal" else None
    fit = rg.ols("y ~ x", df, weights=weights, time="t", unit="firm").fit()
    t, same = df.t.to_numpy(), df.firm.to_numpy() == df[["firm"]].to_numpy()
    options, omega = {
        "normal": ({}, np.diag(1 / df.w)),
        "heavy-tailed": ({"df": 6}, np.eye(48)),
        "heteroskedastic": ({}, np.diag((df.x - df.x.mean()) ** 2 / df.x.var(ddof=0))),
        "autocorrelated": ({"rho": 0.8}, same * 0.8 ** np.abs(t - t[:, None])),
        "clustered": ({"rho": 0.3, "cluster": "firm"}, 0.3 * same + 0.7 * np.eye(48)),
    }[errors]
    result = fit.simulate("nonrobust", reps=20_000, errors=errors, sigma=2, seed=0, **options)
    X, w = fit.model.exog, fit.model.weights
    bread = np.linalg.inv(X.T * w @ X)
    pull = bread @ X.T * w
    close(result.spread, 2 * np.sqrt(np.diag(pull @ omega @ pull.T)), 0.015)
    close(result.theoretical_se, 2 * np.sqrt(np.diag(bread)))
    assert (result.bias.abs() < 3 * result.spread / 20_000**0.5).all()


def test_result_is_seeded_tidy_and_pickles(df):
    fit, state, before = rg.ols("y ~ x + I(x**2)", df).fit(), np.random.get_state()[1], df.copy()  # noqa: NPY002
    options = {"reps": 3000, "params": {"I(x**2)": 0}, "regressors": "resample", "seed": 3}
    result = pickle.loads(pickle.dumps(fit.simulate(**options)))
    pd.testing.assert_frame_equal(result.tidy(), fit.simulate(**options).tidy())
    close(result.params, [*fit.params.iloc[:2], 0])
    close(result.rejection["nonrobust"]["I(x**2)"], 0.05, rtol=0, atol=0.01)
    close(result.spread, result.theoretical_se, 0.05)
    assert result.tidy().cov_type.tolist() == ["nonrobust"] * 3 + ["HC1"] * 3
    assert max(map(len, str(result).splitlines())) <= 80
    mentions(result, "3,000", "resample")
    assert df.equals(before)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@may_warn
def test_no_coverage_where_there_is_no_standard_error(df):
    result = rg.ols("y ~ x + one", df.assign(one=np.eye(60)[0])).fit().simulate("HC3", reps=20)
    assert result.coverage["HC3"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reps": 10**9}, "1,000,000"),
        ({"reps": 2.5}, "whole number"),
        ({"alpha": 5}, "alpha"),
        ({"seed": "a"}, "seed"),
        ({"sigma": -1}, "sigma"),
        ({"rho": 0.5}, "do not take rho"),
        ({"errors": "cauchy"}, "heavy-tailed"),
        ({"errors": "clustered"}, "cluster="),
        ({"errors": "autocorrelated", "rho": 1}, "between"),
        ({"errors": lambda rng, data: [1, 2]}, "60 rows"),
        ({"errors": lambda rng, data: np.zeros(60)}, "no residuals"),
        ({"errors": lambda rng, data: data.x}, "no residuals"),
        ({"params": {"xx": 1}}, "Did you mean 'x'"),
        ({"params": [1]}, "2 numbers"),
        ({"regressors": lambda rng, n: {"xx": np.ones(n)}}, "columns: x"),
        ({"regressors": lambda rng, n: {"x": np.ones(3)}}, "60 values"),
        ({"regressors": lambda rng, n: {"x": np.ones(n)}}, "collinear"),
        ({"maxlags": 2}, "maxlags"),
    ],
)
def test_refusals(df, options, words):
    with refused(words):
        rg.ols("y ~ x", df).fit().simulate(**{"reps": 5, **options})


def test_refuses_what_fixed_regressors_and_weights_would_flatter(df):
    with refused("lag(y)", "bias"):
        rg.ols("y ~ lag(y)", df, time=np.arange(60)).fit().simulate()
    with refused("FGLS is not"):
        rg.ols("y ~ x", df).fit().fgls().simulate()
    mentions(rg.iv("y ~ [x ~ z]", df).fit().simulate(reps=2), "unrelated to the endogenous")
