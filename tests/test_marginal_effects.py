"""Marginal effects against calculus, and against predictions on changed data."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import (
    blank,
    close,
    close_cov,
    make_data,
    may_warn,
    mentions,
    reference,
    refused,
    warned,
)

import regress as rg


def agrees(effects, fit, rows, rtol=1e-9):
    """The estimates are these combinations of the coefficients."""
    rows = np.atleast_2d(rows)
    close(effects.estimate, rows @ fit.params.to_numpy(), rtol)
    close(effects.std_error, np.sqrt(np.diag(rows @ fit.cov_params().to_numpy() @ rows.T)), rtol)


def same(actual, expected, rtol=1e-9):
    close(actual.estimate, expected.estimate, rtol)
    close(actual.std_error, expected.std_error, rtol)


def box_cox(x, power):
    return (x**power - 1) / power


def opaque(x):
    return np.log(np.asarray(x))


def stairs(x):
    return x.map(math.floor)


def rough(x):
    return np.log(x.to_numpy("float32"))


def test_the_return_to_education():
    df = rg.datasets.load("earnings")
    fit = rg.ols("earnings ~ education + I(education**2)", df).fit("HC1")
    agrees(fit.marginal_effects(), fit, [0, 1, 2 * df.education.mean()])
    effects = fit.marginal_effects("education", at={"education": [8, 12, 16]})
    rows = np.array([[0, 1, 16], [0, 1, 24], [0, 1, 32]])
    agrees(effects, fit, rows)
    close_cov(effects.cov_params(), rows @ fit.cov_params().to_numpy() @ rows.T)
    square = fit.tvalues["I(education**2)"]
    close(effects.t_test("education[16] = education[8]").tvalue, [square])
    close(effects.differences().f_test().statistic, square**2)
    same(
        effects.delta("education[16] / education[8]"),
        fit.delta(lambda b: b @ rows[2] / (b @ rows[0])),
    )
    assert effects.tidy().education.tolist() == effects.grid.education.tolist() == [8, 12, 16]
    assert max(map(len, str(effects).splitlines())) <= 80
    assert str(pickle.loads(pickle.dumps(effects))) == str(effects)


@pytest.mark.parametrize(
    ("term", "slope"),
    [
        ("log(z)", lambda d: 1 / d.z),
        ("I(z**x / (1 + z))", lambda d: d.z**d.x * (d.x / d.z / (1 + d.z) - (1 + d.z) ** -2)),
        ("sqrt(z):log(z)", lambda d: (np.log(d.z) / 2 + 1) / np.sqrt(d.z)),
        ("exp(center(z))", lambda d: np.exp(d.z - d.z.mean())),
        ("I((z - z.mean())**3)", lambda d: 3 * (d.z - d.z.mean()) ** 2),
        ("scale(log(z))", lambda d: 1 / d.z / np.log(d.z).std()),
        ("abs(z - 2)", lambda d: np.sign(d.z - 2)),
        ("np.maximum(z - 2, 0)", lambda d: d.z > 2),
        ("I((z > 2) * (z - 2))", lambda d: d.z > 2),
        ("np.where(z > 2, z**2, 4)", lambda d: 2 * d.z * (d.z > 2)),
        ("I(z.clip(upper=3))", lambda d: d.z < 3),
        ("I(b * z)", lambda d: d.b),
        ("box_cox(z, 0.3)", lambda d: d.z**-0.7),
        ("opaque(z)", lambda d: 1 / d.z),
        ("special.gammaln(z)", lambda d: special.digamma(d.z)),
        ("np.interp(z, [0, 2, 5], [0, 4, 1])", lambda d: np.where(d.z < 2, 2, -1)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_slopes_follow_calculus(df, term, slope):
    fit = rg.ols(f"y ~ {term}", df).fit("HC3")
    agrees(fit.marginal_effects("z"), fit, [0, np.mean(slope(df))], 1e-7)
    rows = fit.row_effects("z")
    close(rows.estimate, fit.params.iloc[1] * slope(df), 1e-7, 1e-12)
    close(rows.std_error, fit.bse.iloc[1] * np.abs(1.0 * slope(df)), 1e-7, 1e-12)


@pytest.mark.parametrize(
    "term",
    [
        "poly(z, 3)",
        "poly(z, 3, raw=True)",
        "bs(z, df=6)",
        "bs(log(z), knots=[0.8], degree=2):C(g)",
        "cr(z, df=4, constraints='center')",
        "cc(z, df=4, constraints='center')",
        "z:C(firm) + I(z**2):C(firm) + x",
    ],
)
def test_bases_follow_their_predictions(df, term):
    fit, h = rg.ols(f"y ~ {term}", df).fit(), 1e-5
    for z in (1.3, 2.5, 3.7):
        rise = fit.predict(df.assign(z=z + h)) - fit.predict(df.assign(z=z - h))
        close(fit.marginal_effects("z", {"z": z}).estimate, [rise.mean() / (2 * h)], 1e-7)


def test_a_spline_has_a_slope_at_its_ends(df):
    cubic, spline = (rg.ols(f"y ~ {term}", df).fit() for term in ("poly(z, 3)", "bs(z, df=3)"))
    close(spline.row_effects("z"), cubic.row_effects("z"))


@pytest.mark.parametrize("n", [60, 3000])
def test_calendar_years_match_the_centred_fit(n):
    df = make_data(n).assign(t=lambda d: d.year - 2014)
    raw, centred = (
        rg.ols(f"y ~ x * {t} + I({t}**2) + I({t}**3)", df).fit("HC1") for t in ("year", "t")
    )
    same(raw.marginal_effects(), centred.marginal_effects())
    same(raw.marginal_effects("year", change=1), centred.marginal_effects("t", change=1))
    same(raw.average_predictions({"year": 2016}, "g"), centred.average_predictions({"t": 2}, "g"))
    close(raw.row_effects("year"), centred.row_effects("t"), 1e-8)


@pytest.mark.parametrize("term", ["log(x)", "opaque(x)"])
def test_a_logarithm_over_six_decades(df, term):
    df["x"] = np.geomspace(1, 1e6, len(df))
    fit = rg.ols(f"y ~ {term}", df).fit()
    close(fit.row_effects("x").estimate, fit.params.iloc[1] / df.x, 1e-7)


def test_contrasts_and_changes_match_marginaleffects():
    df = rg.datasets.load("earnings").assign(kids=lambda d: d.dependents.clip(upper=2))
    fit = rg.wls("earnings ~ C(kids) * education + tenure", df, "experience").fit("HC3")
    effects = fit.marginal_effects(["education", "kids"], by="female", change=1)
    expected = reference("effects")["contrasts"]
    close(effects.estimate, expected["estimate"])
    close(effects.std_error, expected["error"], 1e-6)  # the peer takes finite differences


def test_contrasts_follow_the_baseline(df):
    fit = rg.ols("y ~ C(g, Treatment('b')) + b + C(year) + I(g == 'a'):x", df).fit(
        on_collinear="drop"
    )
    effects = fit.marginal_effects(["g", "b", "year"]).estimate

    def mean(**values):
        return fit.predict(df.assign(**values)).mean()

    close(effects["g(a vs b)"], mean(g="a") - mean(g="b"))
    close(effects["b(True vs False)"], fit.params["b[T.True]"])
    close(effects["year(2012 vs 2009)"], fit.params["C(year)[T.2012]"])
    close(fit.marginal_effects("g", change=("c", "a")).estimate, [mean(g="a") - mean(g="c")])


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_grids_groups_and_means_use_the_weights(df, dtype):
    df = blank(df, "y", [3, 8]).astype({"g": dtype}).set_axis(np.arange(60) // 2)
    fit = rg.wls("y ~ g * x + I(x**2):z", df, "w").fit(cluster="firm")
    used = df.dropna()

    def mean(values, rows=used):
        return np.average(values, weights=rows.w)

    effects = fit.marginal_effects("x", {"x": [2, 6], "g": ["c", "a"]}, by="b")
    rows = [
        [0, 0, 0, 1, 0, g == "c", 2 * x * mean(own.z, own)]
        for x in (2, 6)
        for g in "ca"
        for _, own in used.groupby("b")
    ]
    agrees(effects, fit, rows)
    assert effects.names[1] == "x[2, c, True]"
    assert effects.df_denom == 11
    row = [0, 0, 0, 1, mean(used.g == "b"), mean(used.g == "c"), 2 * mean(used.x) * mean(used.z)]
    agrees(fit.marginal_effects("x", "means"), fit, row)
    points = pd.DataFrame({"x": [1.0, 2], "z": [3, 4], "g": ["a", "b"]})
    expected = fit.get_prediction(points).summary_frame()
    close(fit.average_predictions(points).conf_int(), expected[["mean_ci_lower", "mean_ci_upper"]])
    expected = [mean(fit.predict(own.assign(z=2)), own) for _, own in used.groupby("year")]
    close(fit.average_predictions({"z": 2}, df.year).estimate, expected)
    assert fit.row_effects("x").index.equals(used.index)


def test_a_grid_may_be_longer_than_a_batch():
    df, points = make_data(3000), np.linspace(0, 9, 15)
    fit = rg.ols("y ~ x * z + I(x**2)", df).fit("HC1")
    assert fit.params.index.tolist() == ["Intercept", "x", "z", "x:z", "I(x ** 2)"]
    rows = [[0, 1, 0, z, 2 * x] for x in points for z in df.groupby("g").z.mean()]
    agrees(fit.marginal_effects("x", {"x": points}, by="g"), fit, rows)
    assert len(set(fit.marginal_effects("x", {"x": [1e9 + 0.1, 1e9 + 0.2]}).names)) == 2


def test_frequency_weights_repeat_rows(df):
    df["n"] = np.arange(60) % 3 + 1
    weighted = rg.ols("y ~ x * g + I(x**2)", df, weights="n", weight_type="frequency").fit("HC1")
    repeated = rg.ols("y ~ x * g + I(x**2)", df.loc[df.index.repeat(df.n)]).fit("HC1")
    for at in (None, "means"):
        same(weighted.marginal_effects(at=at, by="b"), repeated.marginal_effects(at=at, by="b"))


def test_elasticities_are_the_delta_method_on_their_definitions(df):
    df["y"] += 20
    fit = rg.ols("y ~ b + x + I(x**2)", df).fit("HC1")

    def level(p, x, b):
        return p.iloc[0] + p.iloc[1] * b + p.iloc[2] * x + p.iloc[3] * x**2

    def slope(p, x):
        return p.iloc[2] + 2 * p.iloc[3] * x

    definitions = {
        ("x", "elasticity"): lambda p, x, b: x * slope(p, x) / level(p, x, b),
        ("x", "semi-elasticity"): lambda p, x, b: slope(p, x) / level(p, x, b),
        ("x", "dyex"): lambda p, x, b: x * slope(p, x),
        ("b", "eydx"): lambda p, x, b: np.log(level(p, x, 1) / level(p, x, 0)),
    }
    for (name, kind), f in definitions.items():
        each = fit.delta(lambda p, f=f: [f(p, x, b) for x, b in zip(df.x, df.b, strict=True)])
        same(fit.row_effects(name, kind=kind), each)
        same(fit.marginal_effects(name, kind=kind), each.t_test(np.full(60, 1 / 60)))
        at_means = fit.delta(lambda p, f=f: f(p, df.x.mean(), df.b.mean()))
        same(fit.marginal_effects(name, "means", kind=kind), at_means)


def test_a_logged_response_states_its_scale(df):
    fit = rg.ols("log(w) ~ log(z) + x | firm", df).fit()
    mentions(fit.marginal_effects(), "on the scale of log(w), not of w")
    elasticity = fit.marginal_effects("z", kind="elasticity")
    agrees(elasticity, fit, [1, 0])
    mentions(elasticity, "elasticities of w")
    same(
        rg.ols("log10(w) ~ log(z) + x | firm", df).fit().marginal_effects("z", kind="eyex"),
        elasticity,
    )


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_absorbed_effects_match_dummies(df, cov_type):
    absorbed, dummies = (
        rg.wls(f"y ~ x * g + I(x**2) {effects}", df, "w").fit(cov_type)
        for effects in ("| firm + year", "+ C(firm) + C(year)")
    )
    same(absorbed.marginal_effects(by="b"), dummies.marginal_effects(["x", "g"], by="b"))
    same(absorbed.average_predictions({"x": [1, 4]}), dummies.average_predictions({"x": [1, 4]}))
    with refused("whole sample"):
        absorbed.average_predictions(by="b")
    with refused("log(y)"):
        absorbed.marginal_effects(kind="elasticity")
    with refused("also defines absorbed effects"):
        rg.ols("y ~ x:year | year", df).fit().marginal_effects("year")


def test_instruments_and_no_intercept(df):
    df["u"] = df.x + df.w
    fit = rg.iv("y ~ z + [x + I(x**2) ~ u + I(u**2) + w]", df).fit("HC1")
    agrees(fit.marginal_effects(), fit, [[0, 1, 0, 0], [0, 0, 1, 2 * df.x.mean()]])
    fit = rg.ols("y ~ 0 + x + x:z", df).fit()
    agrees(fit.marginal_effects("z"), fit, [0, df.x.mean()])
    agrees(fit.average_predictions({"x": 2}), fit, [2, 2 * df.z.mean()])


@may_warn
def test_filled_rows_are_left_out_of_their_variable_s_average(df):
    df = blank(blank(blank(df, "x", range(9)), "g", range(5, 15)), "z", range(20, 29))
    fit = rg.ols("y ~ g + x + I(x**2) + I(x * z)", df, missing="indicator").fit()
    b, effects, seen = fit.params, fit.marginal_effects(), df[df.x.notna()]
    slopes = b["x"] + 2 * b["I(x**2)"] * seen.x + b["I(x*z)"] * seen.z.fillna(0)
    close(effects.estimate["x"], slopes.mean())
    close(effects.estimate["g(c vs a)"], b["g[T.c]"])
    mentions(effects, "9 rows for x")
    assert fit.row_effects("x").estimate.isna().equals(df.x.isna())


@pytest.mark.parametrize(
    "step", ["I(x > 6)", "I(1 * (x > 6))", "np.floor(x)", "stairs(x)", "C(x // 6)"]
)
def test_a_step_is_never_silent(df, step):
    fit = rg.ols(f"y ~ z + {step}", df).fit()
    for method in (fit.marginal_effects, fit.row_effects):
        with refused("step", "change="):
            method("x")
    with warned("No effect is shown for x"):
        assert fit.marginal_effects().names == ["z"]
    jump = fit.predict(df.assign(x=7.0)) - fit.predict(df.assign(x=5.0))
    close(fit.marginal_effects("x", change=(5, 7)).estimate, [jump.mean()])
    fit = rg.ols(f"y ~ x + {step}", df).fit()
    with warned("leaves out any jump"):
        close(fit.marginal_effects("x", {"x": 2.5}).estimate, [fit.params["x"]])
    with refused("step at x = 6"):
        fit.marginal_effects("x", {"x": [2.5, 6]})


@may_warn
def test_what_is_not_estimable_is_refused(df):
    fit = rg.ols("y ~ x + z + u", df.assign(u=2 * df.x)).fit()
    for call in (fit.marginal_effects, fit.row_effects):
        with refused("not estimable", "u = 2 * x"):
            call("x")
    with refused("not estimable"):
        fit.average_predictions({"x": 1})
    with warned("No effect is shown for u"):
        same(fit.marginal_effects(), rg.ols("y ~ x + z", df).fit().marginal_effects("z"))
    fit = rg.ols("y ~ g * b", df[(df.g != "c") | df.b]).fit()
    with refused("g(c vs a) is not estimable"):
        fit.marginal_effects("g")
    means = df[df.b].groupby("g").y.mean()
    close(fit.marginal_effects("g", {"b": True}).estimate, means.iloc[1:] - means["a"])


@pytest.mark.parametrize(
    ("terms", "arguments", "words"),
    [
        ("x", {"variables": "xx"}, "Did you mean 'x'"),
        ("x", {"at": {"z": 1}}, "No regressor is made from a column 'z'"),
        ("x + log(z)", {"at": {"z": [1, 0]}}, "log(z) is infinite or undefined"),
        ("bs(z, df=4)", {"at": {"z": 9}}, "bounds"),
        ("sqrt(z)", {"at": {"z": 0}}, "slope of sqrt(z) in z is infinite"),
        ("rough(z)", {}, "cannot be found accurately"),
        ("x + g", {"at": {"g": "d"}}, "g has no level 'd'"),
        ("x + I(g == 'a')", {"at": {"g": "d"}}, "g has no level 'd'"),
        ("x", {"at": {"x": np.nan}}, "finite numbers"),
        ("x", {"at": {"x": []}}, "no values"),
        ("x", {"at": {"x": [1, 1]}}, "twice"),
        ("x", {"at": "median"}, "'means'"),
        ("x + z", {"at": {"x": range(10**6), "z": range(10**6)}}, "limit is 10,000"),
        ("x", {"by": "gg"}, "Did you mean 'g'"),
        ("x", {"by": pd.Series([None] + [1] * 59)}, "needs a label in every row"),
        ("x", {"kind": "slop"}, "not known"),
        ("g", {"variables": "g", "kind": "elasticity"}, "no elasticity"),
        ("g", {"variables": "g", "change": 1}, "Give a pair"),
        ("x.rank()", {}, "depends on the other rows"),
        ("x + lag(x)", {}, "how long a change lasts"),
        ("day.dt.month", {}, "holds dates"),
        ("1", {}, "no variable"),
    ],
)
def test_bad_requests_are_refused(df, terms, arguments, words):
    df["day"] = pd.date_range("2020-01-01", periods=60)
    fit = rg.ols(f"y ~ {terms}", df, time=np.arange(60)).fit()
    with refused(words):
        fit.marginal_effects(**arguments)


def test_dask_gives_the_same(df):
    dd = pytest.importorskip("dask.dataframe")
    df = blank(df, "z", [0, 1]).assign(y=df.y + 20).sort_values("g", ignore_index=True)
    whole, split = (
        rg.wls("y ~ g * x + I(x**2) + log(z)", data, "w").fit("HC1")
        for data in (df, dd.from_pandas(df, npartitions=4))
    )
    for options in ({"by": ["b", "g"]}, {"at": "means", "kind": "eydx"}, {"at": {"x": [1, 2]}}):
        same(split.marginal_effects(**options), whole.marginal_effects(**options))
    close(split.row_effects("x").compute(), whole.row_effects("x"))
    close(split.turning_point("x").conf_int(), whole.turning_point("x").conf_int())
    close(split.ridge("loo").params, whole.ridge("loo").params, 1e-7)
