"""Ill-conditioned, dependent and degenerate problems."""

import re

import numpy as np
import pandas as pd
import pytest
from support import (
    close,
    exact_ols,
    fit_and_notes,
    is_regression_of,
    make_data,
    may_warn,
    mentions,
    refused,
    same_fit,
    warned,
)

import regress as rg

each_covariance = pytest.mark.parametrize(
    "options", [{}, {"cov_type": "HC1"}, {"cov_type": "HC3"}, {"cluster": "firm"}], ids=str
)


def same_predictions(fit, new, expected, expected_new):
    frame = fit.get_prediction(new).summary_frame()
    close(frame, expected.get_prediction(expected_new).summary_frame(), atol=1e-9)


@each_covariance
@pytest.mark.parametrize("dtype", ["int64", "float64", "float32"])
def test_a_cubic_in_calendar_years(df, options, dtype):
    formula = "y ~ t + I(t**2) + I(t**3)"
    years = 2009 + np.arange(60) % 12
    raw, centred = df.assign(t=years.astype(dtype)), df.assign(t=years - 2015)
    fit, expected = (rg.ols(formula, data).fit(**options) for data in (raw, centred))
    close(fit.params, exact_ols(df.y, years, years**2, years**3).params)
    close(fit.bse.iloc[-1], expected.bse.iloc[-1])
    close([fit.rsquared, fit.fvalue], [expected.rsquared, expected.fvalue])
    curvature = "I(t**2) = 0, I(t**3) = 0"
    close(fit.f_test(curvature).statistic, expected.f_test(curvature).statistic)
    slope = fit.t_test(f"t + {2 * 2015} * I(t**2) + {3 * 2015**2} * I(t**3) = 0")
    close(slope.estimate, [expected.params["t"]], 1e-8)
    close(slope.std_error, [expected.bse["t"]], 1e-8)
    same_predictions(fit, raw, expected, centred)


@each_covariance
@pytest.mark.parametrize(("scale", "shift"), [(1, 1.7e9), (1e15, 0), (1e-9, 0)])
def test_extreme_units(df, options, scale, shift):
    moved = df.assign(x=df.x * scale + shift)
    fit, expected = (rg.ols("y ~ x + z", data).fit(**options) for data in (moved, df))
    close(fit.params.iloc[1:] * [scale, 1], expected.params.iloc[1:])
    close(fit.bse.iloc[1:] * [scale, 1], expected.bse.iloc[1:])
    close(fit.f_test("x = z = 0").statistic, expected.fvalue)
    same_predictions(fit, moved, expected, df)


def test_a_column_that_leaves_1e_10_stays(df):
    df["twin"] = df.x + 1e-10 * df.z
    fit, exact = rg.ols("y ~ x + twin", df).fit(), exact_ols(df.y, df.x, df.twin)
    assert not fit.omitted
    close(fit.params, exact.params)
    close(fit.bse, exact.bse["nonrobust"])


@each_covariance
@pytest.mark.parametrize(
    ("terms", "kept", "gone", "words"),
    [
        ("x + x2 + z", "x + z", "x2", "2 * x"),
        ("x2 + x + z", "x2 + z", "x", "0.5 * x2"),
        ("x + z + total", "x + z", "total", "x + z"),
        ("seven + x", "x", "seven", ""),
        ("zero + x", "x", "zero", ""),
    ],
)
def test_the_later_dependent_column_is_omitted(df, options, terms, kept, gone, words):
    data = df.assign(x2=2 * df.x, total=df.x + df.z, seven=0.7, zero=0.0)
    with warned(gone, words):
        fit = rg.ols(f"y ~ {terms}", data).fit(**options)
    assert list(fit.omitted) == [gone]
    assert np.isnan([fit.params[gone], fit.bse[gone], fit.pvalues[gone]]).all()
    mentions(fit.omitted[gone], words)
    mentions(fit.summary(), "omitted")
    expected = rg.ols(f"y ~ {kept}", data).fit(**options)
    same_fit(fit, expected)
    close([fit.df_model, fit.fvalue, fit.aic], [expected.df_model, expected.fvalue, expected.aic])
    with refused(gone, words):
        rg.ols(f"y ~ {terms}", data).fit(on_collinear="raise", **options)


@pytest.mark.parametrize("n", [60, 30_000])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_shares_that_sum_to_one(dtype, n):
    data = make_data(n)
    data[["s1", "s2", "s3"]] = np.random.default_rng(0).dirichlet([2, 3, 4], n).astype(dtype)
    with warned("s3"):
        fit = rg.ols("y ~ s1 + s2 + s3", data).fit()
    assert list(fit.omitted) == ["s3"]
    mentions(fit.omitted["s3"], "s1", "s2")
    same_fit(fit, rg.ols("y ~ s1 + s2", data).fit())


def nan_or_refused(compute):
    try:
        return bool(np.isnan(np.asarray(compute(), dtype=float)).all())
    except rg.RegressError:
        return True


@may_warn
def test_what_is_not_estimable(df):
    df["x2"] = 2 * df.x
    fit, expected = rg.ols("y ~ x + x2", df).fit(), rg.ols("y ~ x", df).fit()
    close(fit.predict(df), expected.fittedvalues)
    assert nan_or_refused(lambda: fit.predict(df.assign(x2=df.x2 + 1)))
    assert nan_or_refused(lambda: fit.t_test("x2 = 0").pvalue)
    assert nan_or_refused(lambda: fit.t_test("x - x2 = 0").pvalue)
    assert nan_or_refused(lambda: fit.f_test("x2 = 1").pvalue)


@pytest.mark.parametrize("terms", ["treated + C(state) + x", "C(state) + x + treated"])
@pytest.mark.parametrize("dtype", [int, float, bool, str, "category"])
def test_a_treatment_that_is_constant_within_state(df, terms, dtype):
    data = df.assign(state=df.firm, treated=(df.firm >= 6).astype(dtype))
    if dtype is str:
        data["treated"] = np.where(df.firm >= 6, "yes", "no")
    with warned("treated"):
        fit = rg.ols(f"y ~ {terms}", data).fit()
    assert [name.partition("[")[0] for name in fit.omitted] == ["treated"]
    same_fit(fit, rg.ols("y ~ C(state) + x", data).fit())


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC3"])
def test_as_many_rows_as_coefficients(df, cov_type):
    data = df[:3]
    with warned():
        fit = rg.ols("y ~ x + z", data).fit(cov_type=cov_type)
    close(fit.params, np.linalg.solve(np.column_stack([np.ones(3), data.x, data.z]), data.y))
    assert np.isnan([*fit.bse, *fit.pvalues, *fit.conf_int()[0], fit.fvalue]).all()
    mentions(fit.summary(), "Intercept")


def test_fewer_rows_than_coefficients(df):
    with refused("on_collinear", "ridge"):
        rg.ols("y ~ x + z + w", df[:3]).fit()


@pytest.mark.parametrize("value", [0.0, 0.1, 1e12])
@pytest.mark.parametrize("terms", ["x", "0 + C(g) + x"])
def test_a_constant_response(df, value, terms):
    with refused("earnings"):
        rg.ols(f"earnings ~ {terms}", df.assign(earnings=value)).fit()


def test_a_constant_response_through_the_origin(df):
    is_regression_of(rg.ols("y ~ 0 + x", df.assign(y=2.0)).fit(), [2] * 60, df.x, intercept=False)


def test_a_response_that_barely_varies(df):
    df["y"] = 1e12 + 0.05 * df.y
    fit, expected = rg.ols("y ~ x", df).fit(), rg.ols("y ~ x", df.assign(y=df.y - 1e12)).fit()
    close([fit.params["x"], fit.rsquared], [expected.params["x"], expected.rsquared])
    close(fit.bse, expected.bse)


def test_r_squared_without_a_constant_is_uncentred(df):
    fit = rg.ols("y ~ 0 + x", df).fit()
    close(fit.rsquared, (df.x @ df.y) ** 2 / (df.x @ df.x) / (df.y @ df.y))
    assert "uncent" in str(fit.summary()).lower()


@each_covariance
@pytest.mark.parametrize(
    ("implicit", "explicit"), [("C(g) + x", "C(g) + x"), ("two + x", "x"), ("z + rest", "z")]
)
def test_an_implicit_constant_is_recognised(df, options, implicit, explicit):
    data = df.assign(two=2.0, rest=5 - df.z)
    fit = rg.ols(f"y ~ 0 + {implicit}", data).fit(**options)
    expected = rg.ols(f"y ~ {explicit}", data).fit(**options)
    for name in ("rsquared", "rsquared_adj", "df_model", "fvalue", "f_pvalue"):
        close(getattr(fit, name), getattr(expected, name))
    assert "uncent" not in str(fit.summary()).lower()


@pytest.mark.parametrize("cov_type", ["HC2", "HC3"])
def test_a_row_with_leverage_one(df, cov_type):
    data = df.assign(only=(df.index == 17) * 1.0).rename(index={17: "Alaska"})
    fit, notes = fit_and_notes(rg.ols("y ~ x + only", data), cov_type=cov_type)
    expected = rg.ols("y ~ x", df.drop(index=17)).fit(cov_type=cov_type)
    close(fit.params.iloc[:2], expected.params)
    close(fit.bse.iloc[:2], expected.bse)
    assert np.isnan(fit.bse["only"])
    mentions(notes, "Alaska")


def test_one_cluster(df):
    with refused("cluster"):
        rg.ols("y ~ x", df.assign(firm=1)).fit(cluster="firm")


@may_warn
def test_more_restrictions_than_the_clusters_can_test(df):
    fit = rg.ols("y ~ x + z + w", df).fit(cluster="g")
    with refused("cluster"):
        fit.f_test("x = z = w = 0")
    assert np.isnan([fit.fvalue, fit.f_pvalue]).all()
    mentions(fit.summary(), "not available")
    close(fit.f_test("x = 0").statistic, fit.tvalues["x"] ** 2)


def test_two_clusters_with_treatment_equal_to_cluster(df):
    df["treated"] = df.b * 1.0
    fit, notes = fit_and_notes(rg.ols("y ~ treated", df), cluster="b")
    close(fit.params["treated"], df.y[df.b].mean() - df.y[~df.b].mean())
    assert np.isnan([fit.bse["treated"], fit.pvalues["treated"]]).all()
    _, usual = fit_and_notes(rg.ols("y ~ x", df), cluster="b")
    assert notes.lower().count("cluster") > usual.lower().count("cluster")


def two_way_variances(data):
    X = np.column_stack([np.ones(len(data)), data.x, data.z])
    pull = np.linalg.pinv(X).T
    scores = pd.DataFrame(pull * (data.y.to_numpy() - X @ (pull.T @ data.y.to_numpy()))[:, None])
    ways = [data.g, data.year % 4]
    first, second, both = ((scores.groupby(by).sum() ** 2).sum() for by in (*ways, ways))
    return first + second - both, np.minimum(first, second)


@pytest.mark.parametrize("seed", [4, 7, 8, 9])
def test_a_two_way_covariance_that_is_not_positive_semi_definite(seed):
    data = make_data(seed=seed).assign(period=lambda d: d.year % 4)
    raw, smaller_one_way = two_way_variances(data)
    assert raw.min() < 0
    fit, _ = fit_and_notes(rg.ols("y ~ x + z", data), cluster=["g", "period"])
    assert re.search("semi-?definite|repair", str(fit.summary()))
    assert (fit.bse.to_numpy() > 0.1 * np.sqrt(smaller_one_way)).all()
    assert np.linalg.eigvalsh(fit.cov_params() / np.outer(fit.bse, fit.bse)).min() > -1e-12
    moved = data.assign(x=data.x * 1e6, z=data.z + 1000)
    other, _ = fit_and_notes(rg.ols("y ~ x + z", moved), cluster=["g", "period"])
    close(other.bse.iloc[1:] * [1e6, 1], fit.bse.iloc[1:])


def test_powers_of_whole_numbers_are_exact():
    x = np.arange(-1000, 1000)
    fit = rg.ols("y ~ 0 + I(x**3) + I(x**5)", pd.DataFrame({"y": x % 7, "x": x})).fit()
    assert (fit.model.exog == x[:, None] ** [3, 5]).all()
