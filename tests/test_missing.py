"""`missingness`, and missing indicators on a frame and in a fit, against hand-made columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from support import blank, close, make_data, mentions, refused

import regress as rg
from regress import data_problems as dp


@pytest.fixture
def gappy():
    """x, z and g have gaps that partly overlap; so has y."""
    frame = blank(blank(make_data(150), "x", range(0, 150, 4)), "z", range(0, 150, 5))
    return blank(blank(frame, "g", range(1, 150, 7)), "y", [2, 4, 33])


def test_counts_and_patterns(gappy):
    report, holes = dp.missingness(gappy), gappy.isna()
    assert report.counts["missing"].to_dict() == holes.sum().to_dict()
    assert report.counts["only"].to_dict() == holes[holes.sum(axis=1) == 1].sum().to_dict()
    close(report.counts["share"], holes.mean())
    patterns = dict(zip(map(tuple, report.patterns.to_numpy()), report.patterns.index, strict=True))
    assert patterns == holes.value_counts().to_dict()
    assert report.patterns.index.is_monotonic_decreasing
    assert report.complete_rows == len(gappy.dropna())
    assert dp.missingness(gappy, ["y", "x"]).complete_rows == rg.ols("y ~ x", gappy).fit().nobs
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


def test_patterns_of_many_columns():
    frame = pd.DataFrame(np.where(np.random.default_rng(0).random((300, 90)) < 0.01, np.nan, 1))
    assert sorted(dp.missingness(frame).patterns.index) == sorted(frame.isna().value_counts())


def test_complete_rows_are_compared_by_welch(gappy):
    balance, is_complete = dp.missingness(gappy).balance, gappy.notna().all(axis=1)
    for name, values in {
        "x": gappy.x.dropna(),
        "b": gappy.b,
        "g[b]": gappy.g.dropna() == "b",
    }.items():
        first, second = values[is_complete].astype(float), values[~is_complete].astype(float)
        test = stats.ttest_ind(first, second, equal_var=False)
        spread = np.sqrt((first.var() + second.var()) / 2)
        difference = (first.mean() - second.mean()) / spread
        close(balance.loc[name], [first.mean(), second.mean(), difference, *test])


def test_report_finds_selection():
    data = make_data(400)
    report = dp.missingness(data.assign(x=data.x.mask(data.y > 2)), ["y", "x", "w"])
    assert report.differing == ["y"]
    mentions(report, "differ from the rest in y", f"x ({(data.y > 2).sum()} rows)")
    assert max(map(len, str(report).splitlines())) <= 80
    mentions(dp.missingness(data), "Nothing is missing")
    mentions(dp.missingness(data.assign(x=np.nan)), "No row is complete")


def test_report_honours_weights(gappy):
    times = np.arange(150) % 3
    weighted = dp.missingness(gappy, weights=times, weight_type="frequency")
    repeated = dp.missingness(gappy.loc[gappy.index.repeat(times)])
    close(weighted.balance, repeated.balance)
    close(weighted.counts, repeated.counts)
    report, is_lost = dp.missingness(gappy, weights="w"), gappy.isna().any(axis=1)
    close(report.weight_lost, np.average(is_lost, weights=gappy.w))
    kept, lost = (
        smf.wls("year ~ 1", own, weights=own.w).fit(cov_type="HC1")
        for _, own in gappy.groupby(is_lost)
    )
    t = (kept.params - lost.params) / np.hypot(kept.bse, lost.bse)
    close(report.balance.loc["year", "statistic"], t.item(), 1e-8)


def test_report_takes_any_column(gappy):
    data = gappy.assign(
        when=pd.date_range("2020", periods=150).where(gappy.index > 0),
        name=[f"person {i}" for i in range(150)],
        k=gappy.firm.astype("Int64").mask(gappy.index == 3),
        band=pd.cut(gappy.z, [0, 2, 5]),
        lists=[[1]] * 150,
        one=1,
    ).set_axis([0] * 150)
    report = dp.missingness(data)
    assert report.counts["missing"].to_dict() == data.isna().sum().to_dict()
    assert {"k", "band[(0, 2]]", "one"} <= set(report.balance.index)
    assert "one" not in report.differing
    with refused("no column 'xx'"):
        dp.missingness(data, ["xx"])
    with refused("no rows"):
        dp.missingness(data[:0])
    with refused("zero or more"):
        dp.missingness(gappy, weights=-gappy.w)


def test_impute_with_indicators(gappy):
    data = gappy.assign(twin=gappy.x * 2, k=gappy.firm.astype("Int64").mask(gappy.index == 3))
    data = data.set_axis(np.arange(150) // 2)
    before = data.copy()
    filled = dp.impute_with_indicators(data, ["x", "twin", "g", "k", "w"])
    assert list(filled) == [*data, "x_missing", "k_missing"]
    for name in ("x", "twin", "k"):
        close(filled[name], data[name].astype(float).fillna(data[name].mean()))
    close(filled.x_missing, data.x.isna())
    assert filled.g.tolist() == data.g.fillna("missing").tolist()
    assert list(filled.g.cat.categories) == ["a", "b", "c", "missing"]
    pd.testing.assert_frame_equal(filled[["y", "z", "w"]], data[["y", "z", "w"]])
    pd.testing.assert_frame_equal(data, before)
    assert dp.impute_with_indicators(data).notna().all(axis=None)
    seen = gappy.dropna(subset="x")
    weighted = dp.impute_with_indicators(gappy, "x", weights="w")
    close(weighted.x[0], np.average(seen.x, weights=seen.w))


def test_frame_and_fit_agree(gappy):
    data = gappy.dropna(subset="y")
    data = data.assign(b=data.b.astype("boolean").mask(data.index % 9 == 0))
    by_frame = rg.ols("y ~ g + b + x + z + x_missing + z_missing", dp.impute_with_indicators(data))
    by_fit = rg.ols("y ~ g + b + x + z", data, missing="indicator")
    pd.testing.assert_frame_equal(by_frame.fit().tidy(), by_fit.fit().tidy(), rtol=1e-9)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"x": np.nan}, "x is missing in every row"),
        ({"x_missing": 1.0}, "x_missing"),
        ({"g": ["missing", None, "a"] * 50}, "level 'missing'"),
        ({"x": [np.inf, np.nan, 1] * 50}, "infinite"),
        ({"x": ["1", None, "2.5"] * 50}, "looks like numbers"),
    ],
)
def test_indicator_refusals(gappy, columns, words):
    data = gappy.assign(**columns)
    with refused(words):
        dp.impute_with_indicators(data)
    with refused(words):
        rg.ols("y ~ .", data, missing="indicator").fit()


def by_hand(data, fill):
    """Filled columns and their indicators. `fill` gives the value for a column's gaps."""
    data = data.dropna(subset="y").assign(x2=data.x**2, lz=np.log(data.z), xz=data.x * data.z)
    filled = {name: data[name].fillna(fill(data[name])) for name in ("x", "z", "x2", "lz", "xz")}
    marks = {f"m{name}": data[name].isna() * 1.0 for name in ("x", "z", "xz")}
    return data.assign(**filled, **marks, g=data.g.fillna("missing"))


# Each formula, the same by hand, and the slopes that must not depend on the fill.
CASES = [
    ("x", "x + mx", {"x": "x"}),
    ("x + z + g", "x + z + g + mx + mz", {"x": "x", "z": "z", "g[T.b]": "g[T.b]"}),
    ("x + I(x**2) + log(z)", "x + x2 + lz + mx + mz", {"I(x**2)": "x2", "log(z)": "lz"}),
    ("x * w", "x * w + mx * w", {"x": "x", "w": "w", "x:w": "x:w"}),
    ("x:w", "x:w + mx:w", {"x:w": "x:w"}),
    ("x * z", "(x + mx) * (z + mz)", {"x": "x", "z": "z", "x:z": "x:z"}),
    ("x * g", "(x + mx) * g", {"x": "x", "g[T.c]": "g[T.c]", "x:g[T.b]": "x:g[T.b]"}),
    ("x * z * w", "(x + mx) * (z + mz) * w", {"w": "w", "x:z:w": "x:z:w"}),
    ("I(x * z) + w", "xz + mxz + w", {"I(x * z)": "xz", "w": "w"}),
    ("0 + x + w", "0 + x + w + mx", {"x": "x", "w": "w"}),
    ("x + b | firm", "x + b + mx + C(firm)", {"x": "x", "b[T.True]": "b[T.True]"}),
]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("formula", "spelt", "slopes"), CASES)
def test_fit_is_that_of_hand_made_columns_whatever_the_fill(gappy, formula, spelt, slopes, weights):
    fit = rg.ols(f"y ~ {formula}", gappy, weights=weights, missing="indicator").fit("HC1")
    data = by_hand(gappy, lambda _: -7)
    theirs = smf.wls(f"y ~ {spelt}", data, weights=data.w if weights else 1.0).fit(cov_type="HC1")
    assert (fit.nobs, fit.df_resid, fit.omitted) == (147, theirs.df_resid, {})
    close(fit.params[list(slopes)], theirs.params[list(slopes.values())], 1e-8)
    close(fit.bse[list(slopes)], theirs.bse[list(slopes.values())], 1e-8)
    close(fit.predict(data.assign(**gappy)), theirs.fittedvalues, 1e-8)


def test_fill_is_the_weighted_mean_of_the_rows_used(gappy):
    model = rg.ols("y ~ x + I(x**2)", gappy, "firm > 1", weights="w", missing="indicator")
    data = gappy.query("firm > 1").dropna(subset="y")
    data = by_hand(data, lambda own: np.average(own.dropna(), weights=data.w[own.notna()]))
    fit, theirs = model.fit(), smf.wls("y ~ x + x2 + mx", data, weights=data.w).fit()
    close([fit.params, fit.bse], [theirs.params, theirs.bse])
    assert list(fit.params.index) == ["Intercept", "x", "I(x ** 2)", "x_missing"]
    new = pd.DataFrame({"x": [np.nan, 1000]})
    rows = [theirs.model.exog[data.mx == 1][0], [1, 1000, 1e6, 0]]
    close(pickle.loads(pickle.dumps(fit)).predict(new), rows @ theirs.params)
    close(fit.predict(new[:1]), rows[:1] @ theirs.params)


def test_identical_indicators_merge(gappy):
    data = gappy.assign(twin=gappy.w.mask(gappy.x.isna()), h=gappy.b.map(str).mask(gappy.x.isna()))
    fit = rg.ols("y ~ x * twin", data, missing="indicator").fit()
    assert list(fit.params.index) == ["Intercept", "x", "twin", "x:twin", "x_missing"]
    seen = rg.ols("y ~ x * twin", data).fit()
    close(fit.params[1:4], seen.params[1:])
    with_level = rg.ols("y ~ x + h", data, missing="indicator").fit()
    assert list(with_level.params.index) == ["Intercept", "h[T.True]", "h[T.missing]", "x"]


def test_response_is_never_filled_and_the_summary_counts(gappy):
    fit = rg.ols("y ~ x + g + w", gappy, missing="indicator").fit()
    counts = gappy.dropna(subset="y")[["x", "g"]].isna().sum().to_dict()
    assert (fit.filled, fit.sample.dropped) == (counts, {"missing y": 3})
    mentions(fit.summary(), "Filled", *map(str, counts.values()))
    assert np.isnan(fit.predict({"x": 1, "g": "a", "w": np.nan})).all()  # no indicator was fitted


def test_instruments_use_the_indicators_as_controls(gappy):
    data = gappy.assign(d=gappy.w + np.random.default_rng(1).normal(size=150))
    fit = rg.iv("y ~ x + [d ~ w]", data, missing="indicator").fit()
    data = by_hand(data, pd.Series.mean)
    regressors, instruments = (sm.add_constant(data[["x", "mx", last]]) for last in "dw")
    expected = np.linalg.solve(instruments.T @ regressors, instruments.T @ data.y)
    close(fit.params[["Intercept", "x", "x_missing", "d"]], expected)


def test_gaps_that_a_level_marks_must_come_together_in_new_data(df):
    data = blank(blank(df, "x", range(8)), "g", range(8))
    fit = rg.ols("y ~ x + g", data, missing="indicator").fit()
    new = pd.DataFrame({"x": [np.nan, np.nan, 1.0], "g": [None, "a", None]})
    predicted = fit.predict(new)
    close(predicted[0], df.y[:8].mean())
    assert predicted[1:].isna().all()


def test_missingness_compares_arrow_text():
    frame = make_data(200)[["x", "g", "y"]]
    frame["x"] = frame.x.mask((frame.g == "a") & (frame.index < 150))
    same = pytest.importorskip("polars").from_pandas(frame)
    assert str(dp.missingness(same)) == str(dp.missingness(frame))
