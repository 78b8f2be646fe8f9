"""Which rows a fit uses, and how other inputs line up with them."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from support import blank, close, is_regression_of, mentions, refused, same_fit

import regress as rg


def dropped_for(fit, column):
    return sum(count for reason, count in fit.sample.dropped.items() if column in reason)


def test_the_ledger_adds_up(df):
    data = blank(blank(df, "y", [0, 20, 21]), "x", [21, 30, 31, 32])
    data = data.rename(columns={"y": "earnings", "x": "hours"})
    fit = rg.ols("earnings ~ hours", data, subset=np.arange(60) >= 10).fit()
    assert (fit.sample.total, fit.sample.used, fit.nobs) == (60, 45, 45)
    assert sum(fit.sample.dropped.values()) == 15
    assert dropped_for(fit, "subset") == 10
    mentions(list(fit.sample.dropped), "earnings", "hours")
    mentions(fit.summary(), "subset", "missing")


def test_missing_raise(df):
    with refused("hours"):
        rg.ols("y ~ hours", blank(df.assign(hours=df.x), "hours", [3]), missing="raise").fit()
    is_regression_of(rg.ols("y ~ x", blank(df, "z", [3]), missing="raise").fit(), df.y, df.x)


@pytest.mark.parametrize("form", ["query", "series", "shuffled series", "array"])
def test_subset(df, form):
    keep = (df.z > 2) & (df.g != "a")
    subset = {
        "query": "z > 2 and g != 'a'",
        "series": keep,
        "shuffled series": keep.sample(frac=1, random_state=0),
        "array": keep.to_numpy(),
    }[form]
    is_regression_of(rg.ols("y ~ x", df, subset).fit(), df.y[keep], df.x[keep])


def test_an_expression_sees_its_whole_column(df):
    keep = ~df.index.isin([0, 10, 20])
    fit = rg.ols("y ~ I(x.shift(1))", blank(df, "y", [10]), subset=df.index != 20).fit()
    is_regression_of(fit, df.y[keep], df.x.shift(1)[keep])


@pytest.mark.parametrize(
    "term", ["center(x)", "scale(x)", "standardize(x)", "poly(x, 2)", "bs(x, df=5)"]
)
def test_stateful_transforms_learn_from_the_subset(df, term):
    fit = rg.ols(f"y ~ {term}", df, subset="x > 4").fit()
    same_fit(fit, rg.ols(f"y ~ {term}", df[df.x > 4]).fit())


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(60) // 3),
        pd.Index(["same"] * 60, name="who"),
        pd.MultiIndex.from_arrays([np.arange(60) // 6, np.arange(60) % 2], names=["i", "t"]),
        pd.date_range("2020-01-01", periods=60)[::-1],
    ],
    ids=["repeats", "constant", "multi", "dates"],
)
def test_rows_go_by_position_and_keep_their_index(df, index):
    data = blank(df, "x", [4]).set_axis(index)
    kept = data[np.arange(60) != 4]
    fit = rg.ols("y ~ x", data, weights=data.w * 0 + 1).fit()
    is_regression_of(fit, kept.y, kept.x)
    pd.testing.assert_index_equal(fit.resid.index, kept.index)
    pd.testing.assert_index_equal(fit.fittedvalues.index, kept.index)
    close(fit.resid.to_numpy() + fit.fittedvalues.to_numpy(), kept.y, atol=1e-12)


@pytest.mark.parametrize(
    "term", ["center(x)", "scale(x)", "standardize(x)", "poly(x, 2)", "bs(x, df=4)"]
)
def test_one_missing_value_in_a_stateful_transform(df, term):
    fit = rg.ols(f"y ~ {term}", blank(df, "x", [4])).fit()
    same_fit(fit, rg.ols(f"y ~ {term}", df.drop(index=4)).fit())


@pytest.mark.parametrize(
    ("term", "column", "values"),
    [
        ("I(x > 6)", "x", lambda d: d.x > 6),
        ("I(~(x > 6))", "x", lambda d: d.x <= 6),
        ("I(g == 'a')", "g", lambda d: d.g == "a"),
        ("I(g != 'a')", "g", lambda d: d.g != "a"),
        ("C(x > 6)", "x", lambda d: d.x > 6),
        ("np.where(x > 6, 2, 5)", "x", lambda d: np.where(d.x > 6, 2, 5)),
        ("I((x > 6) * z)", "x", lambda d: (d.x > 6) * d.z),
        ("I(1 * (g == 'a') + z)", "g", lambda d: (d.g == "a") + d.z),
        ("I((x > 4) & (z > 0))", "x", lambda d: d.x > 4),
    ],
)
def test_a_comparison_with_a_missing_value_is_missing(df, term, column, values):
    fit = rg.ols(f"y ~ {term}", blank(df, column, [4, 9])).fit()
    kept = df.drop(index=[4, 9])
    is_regression_of(fit, kept.y, values(kept))


def test_expressions_that_handle_missing_values_keep_their_rows(df):
    data = blank(df, "x", [4, 9, 11])
    fit = rg.ols("y ~ I(x.isna()) + I(x.fillna(0))", data).fit()
    is_regression_of(fit, df.y, data.x.isna(), data.x.fillna(0))
    fit = rg.ols("y ~ np.where(x.isna(), z, x)", data).fit()
    is_regression_of(fit, df.y, data.x.fillna(df.z))


@pytest.mark.parametrize(
    ("term", "value"),
    [("log(z)", 0), ("log(z)", -1), ("sqrt(z)", -1), ("I(1 / z)", 0), ("z", np.inf)],
)
@pytest.mark.parametrize("template", ["y ~ {}", "{} ~ y"])
def test_values_that_are_not_finite(df, template, term, value):
    formula, bad = template.format(term), df.index < 7
    df.loc[bad, "z"] = value
    with refused(term, "7"):
        rg.ols(formula, df).fit()
    expected = rg.ols(formula, df[~bad]).fit()
    same_fit(rg.ols(formula, df, subset=~bad).fit(), expected)
    same_fit(rg.ols(formula, df.assign(y=df.y.mask(bad))).fit(), expected)


@pytest.mark.parametrize("dtype", [float, str])
def test_a_missing_cluster(df, dtype):
    data = blank(df.astype({"firm": dtype}), "firm", [4, 9])
    fit = rg.ols("y ~ x", data).fit(cluster="firm")
    same_fit(fit, rg.ols("y ~ x", df.drop(index=[4, 9])).fit(cluster="firm"))
    assert dropped_for(fit, "firm") == 2
    plain = rg.ols("y ~ x", data).fit()
    with refused("firm"):
        plain.with_cov(cluster="firm")


@pytest.mark.parametrize("weight_type", ["analytic", "frequency", "sampling"])
@pytest.mark.parametrize("value", [np.nan, 0])
def test_missing_and_zero_weights(df, value, weight_type):
    df["people"] = np.where(df.index < 20, value, df.firm + 1)
    fit, expected = (
        rg.ols("y ~ x", data, weights="people", weight_type=weight_type).fit()
        for data in (df, df[20:])
    )
    same_fit(fit, expected)
    assert (fit.sample.used, dropped_for(fit, "people")) == (40, 20)


@pytest.mark.parametrize("value", [-1, np.inf])
def test_impossible_weights(df, value):
    with refused("people"):
        rg.ols("y ~ x", df.assign(people=df.w.mask(df.index == 3, value)), weights="people").fit()


def test_a_full_length_cluster_vector_after_rows_were_dropped(df):
    model = rg.ols("y ~ x", blank(df, "x", [4]), subset=df.index != 9)
    expected = rg.ols("y ~ x", df.drop(index=[4, 9])).fit(cluster="firm")
    for groups in (df.firm, df.firm.to_numpy()):
        same_fit(model.fit(cluster=groups), expected)
        same_fit(model.fit("cluster", {"groups": groups}), expected)
        same_fit(model.fit().with_cov(cluster=groups), expected)


def test_a_series_is_aligned_on_its_index(df):
    other = df.sample(frac=1, random_state=0)
    expected = rg.ols("y ~ x", df, weights="w").fit(cluster="firm")
    model = rg.ols("y ~ x", df, weights=other.w)
    same_fit(model.fit(cluster=other.firm), expected)
    same_fit(model.fit().with_cov(cluster=other.firm), expected)


def test_a_vector_of_the_wrong_length(df):
    with refused("59", "60"):
        rg.ols("y ~ x", df, weights=np.ones(59)).fit()


@pytest.mark.parametrize("edit", ["cells", "sort", "column", "drop"])
def test_editing_the_frame_after_the_fit(df, edit):
    original = df.copy()
    fit, expected = (rg.ols("y ~ g + x", data, weights="w").fit() for data in (df, original))
    if edit == "cells":
        df.loc[:30, ["y", "x", "w"]] = 1.0
        df.loc[:30, "g"] = "c"
        df.loc[:30, "firm"] = 0
    elif edit == "sort":
        df.sort_values("x", inplace=True)
    elif edit == "column":
        df["x"] *= 2
    else:
        df.drop(index=range(10), inplace=True)
    pd.testing.assert_series_equal(fit.resid, expected.resid)
    close(fit.model.exog, expected.model.exog, 0)
    same_fit(fit.with_cov("HC3"), expected.with_cov("HC3"))
    with suppress(rg.RegressError):  # the model does not use this column, so it need not be kept
        same_fit(fit.with_cov(cluster="firm"), expected.with_cov(cluster="firm"))


def test_editing_a_weight_array_after_the_fit(df):
    weights = df.w.to_numpy(copy=True)
    fit = rg.ols("y ~ x", df, weights=weights).fit()
    weights[:30] = 9
    same_fit(fit.with_cov("HC3"), rg.ols("y ~ x", df, weights="w").fit("HC3"))


def test_a_fit_leaves_the_frame_alone(df):
    data = blank(df, "x", [4])
    rg.ols("y ~ g + center(x)", data, weights="w").fit(cluster="firm").summary()
    pd.testing.assert_frame_equal(data, blank(df, "x", [4]))


def test_no_rows_left(df):
    with refused("subset"):
        rg.ols("y ~ x", df, subset="x > 100").fit()
    for nothing in (np.nan, None):
        with refused("hours"):
            rg.ols("y ~ x + hours", df.assign(hours=nothing)).fit()
    with refused("hours", "tenure"):
        halves = df.assign(hours=df.x.where(df.b), tenure=df.z.mask(df.b))
        rg.ols("y ~ hours + tenure", halves).fit()
    with refused("rows"):
        rg.ols("y ~ x", df[:0]).fit()


@pytest.mark.parametrize("lost", [[], [9]], ids=["other size", "same size"])
def test_a_nested_test_on_different_samples(df, lost):
    large = rg.ols("y ~ x + z", blank(df, "z", [4])).fit()
    small = rg.ols("y ~ x", blank(df, "x", lost)).fit()
    with refused("rows"):
        large.compare_f_test(small)
    with refused("rows"):
        rg.anova_lm(small, large)


@pytest.mark.parametrize("other", ["y ~ w", "I(2 * y) ~ x"])
def test_a_nested_test_on_models_that_are_not_nested(df, other):
    large, small = rg.ols("y ~ x + z", df).fit(), rg.ols(other, df).fit()
    with refused():
        large.compare_f_test(small)
