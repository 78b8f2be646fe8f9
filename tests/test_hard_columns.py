"""Column types that other packages overflow, misread or crash on."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support import blank, close, is_regression_of, make_data, refused, same_fit, warned

import regress as rg


@pytest.mark.parametrize("dtype", ["int8", "uint8", "Int8", "int16", "float16", "float32"])
@pytest.mark.parametrize("terms", ["x + I(x**2)", "x:z", "log(x)", "I(x * z)", "I(x - z)", "I(-x)"])
def test_narrow_numbers_do_not_overflow(df, dtype, terms):
    wide = df.assign(x=df.firm + 9.0, z=df.year - 1995.0)
    fit = rg.ols(f"y ~ {terms}", wide.astype({"x": dtype, "z": dtype})).fit()
    same_fit(fit, rg.ols(f"y ~ {terms}", wide).fit())


@pytest.mark.parametrize(("dtype", "power"), [("int32", 3), ("int64", 6)])
def test_powers_of_years_do_not_overflow(df, dtype, power):
    fit = rg.ols(f"y ~ I(year**{power})", df.astype({"year": dtype})).fit()
    is_regression_of(fit, df.y, df.year.astype(float) ** power)


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64", "Int64"])
def test_integer_levels_keep_integer_labels(df, dtype):
    data = df.astype({"year": dtype})
    if dtype == "Int64":
        data = blank(data, "year", [0])
    fit = rg.ols("y ~ C(year) + I(x * year)", data).fit()
    assert list(fit.params.index[1:-1]) == [f"C(year)[T.{year}]" for year in range(2010, 2019)]


@pytest.mark.parametrize(
    ("column", "dtype"),
    [
        ("firm", "Int64"),
        ("firm", "int64[pyarrow]"),
        ("x", "Float64"),
        ("x", "double[pyarrow]"),
        ("y", "Float64"),
        ("b", "boolean"),
        ("b", "bool[pyarrow]"),
        ("g", "string[python]"),
        ("g", "string[pyarrow]"),
        ("g", "category"),
        ("g", "object"),
        ("g", "arrow string"),
        ("g", "arrow dictionary"),
    ],
)
def test_nullable_types(df, column, dtype):
    values = df[column].astype(object)
    values.iloc[[4, 9]] = pd.NA
    if "arrow" in dtype:
        pa = pytest.importorskip("pyarrow")
    if dtype.startswith("arrow"):
        array = pa.array(values, pa.string(), from_pandas=True)
        typed = array.dictionary_encode() if "dictionary" in dtype else array
        values = pd.arrays.ArrowExtensionArray(typed)
    else:
        values = values.astype(dtype)
    formula = "y ~ g + b + x + firm + I(x * firm)"
    fit = rg.ols(formula, df.assign(**{column: values})).fit()
    expected = rg.ols(formula, df.drop(index=[4, 9])).fit()
    assert list(fit.params.index) == list(expected.params.index)
    same_fit(fit, expected)


@pytest.mark.parametrize("dtype", ["bool", "boolean", "object"])
def test_a_boolean_response(df, dtype):
    is_regression_of(rg.ols("b ~ x", df.astype({"b": dtype})).fit(), df.b, df.x)


def test_a_comparison_as_the_response(df):
    is_regression_of(rg.ols("I(y > 2) ~ x", df).fit(), df.y > 2, df.x)


@pytest.mark.parametrize("b", ["b", "I(z > 2)"])
def test_booleans_are_categorical(df, b):
    on = df.b if b == "b" else df.z > 2
    fit = rg.ols(f"y ~ x:{b}", df).fit()
    assert list(fit.params.index) == ["Intercept", f"x:{b}[False]", f"x:{b}[True]"]
    is_regression_of(fit, df.y, df.x * ~on, df.x * on)

    fit = rg.ols(f"y ~ 0 + {b}", df).fit()
    assert list(fit.params.index) == [f"{b}[False]", f"{b}[True]"]
    close(fit.params, df.y.groupby(on).mean())

    assert list(rg.ols(f"y ~ x + {b}", df).fit().params.index) == ["Intercept", f"{b}[T.True]", "x"]


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("kind", [float, int, Decimal])
def test_numbers_in_an_object_column(df, column, kind):
    values = pd.Series([None, *map(kind, df[column][1:])], dtype=object)
    data = df.assign(**{column: values})
    is_regression_of(rg.ols("y ~ x", data).fit(), data.y[1:], data.x[1:])


NUMBERS_AS_TEXT = {
    "plain": (["12", "13", "14"], "12"),
    "padded": ([" 12", " 13", " 14"], "12"),
    "decimal comma": (["1,5", "2,5", "3,25"], "1,5"),
    "money": (["$1,200", "$1,350", "$900"], "$1,200"),
    "dot for missing": (["12", "13", "14", "15", "16", "."], "."),
}


@pytest.mark.parametrize(("values", "shown"), NUMBERS_AS_TEXT.values(), ids=NUMBERS_AS_TEXT)
def test_numbers_stored_as_text(df, values, shown):
    df["price"] = np.resize(values, len(df))
    with refused("price", shown, "C(price)"):
        rg.ols("y ~ price", df).fit()
    with refused("price", shown):
        rg.ols("price ~ x", df).fit()

    dummies = [df.price == level for level in sorted(values)[1:]]
    is_regression_of(rg.ols("y ~ C(price)", df).fit(), df.y, *dummies)
    is_regression_of(rg.ols("y ~ price", df.astype({"price": "category"})).fit(), df.y, *dummies)


@pytest.mark.parametrize(
    "relabel",
    [lambda firm: firm.astype(str), lambda firm: pd.to_datetime(firm, unit="D"), lambda f: f / 7],
    ids=["digits", "dates", "fractions"],
)
def test_clusters_and_explicit_categoricals_take_any_labels(df, relabel):
    df["label"] = relabel(df.firm)
    same_fit(rg.ols("y ~ x", df).fit(cluster="label"), rg.ols("y ~ x", df).fit(cluster="firm"))
    fit, expected = (rg.ols(f"y ~ C({name}) + x", df).fit() for name in ("label", "firm"))
    close(fit.fittedvalues, expected.fittedvalues)


@pytest.mark.parametrize("twin", ["north", "North ", " North"])
def test_labels_that_differ_only_in_case_or_spaces(df, twin):
    df["region"] = df.g.map({"a": "North", "b": twin, "c": "South"})
    with warned("region", "North", twin):
        fit = rg.ols("y ~ region", df).fit()
    close(fit.fittedvalues, df.y.groupby(df.g).transform("mean"))


@pytest.mark.parametrize("formula", ["y ~ hired", "y ~ x:hired", "hired ~ x"])
def test_a_date_is_not_a_number(df, formula):
    with refused("hired"):
        rg.ols(formula, df.assign(hired=pd.date_range("2020-01-01", periods=60))).fit()


@pytest.mark.parametrize("dtype", ["object", "category"])
def test_a_text_response(df, dtype):
    with refused("sector"):
        rg.ols("sector ~ x", df.assign(sector=df.g.astype(dtype))).fit()


def test_two_columns_of_one_name(df):
    data = df.rename(columns={"z": "hours", "w": "hours"})
    with refused("hours"):
        rg.ols("y ~ hours", data).fit()
    is_regression_of(rg.ols("y ~ x", data).fit(), df.y, df.x)


@pytest.mark.parametrize("term", ["g", "C(g)"])
@pytest.mark.parametrize("cause", ["filtered", "subset", "missing", "zero weight"])
def test_a_first_level_without_rows(df, term, cause):
    df["g"] = df.g.astype("category")
    keep = df.g != "a"
    data, options = {
        "filtered": (df[keep], {}),
        "subset": (df, {"subset": keep}),
        "missing": (df.assign(x=df.x.where(keep)), {}),
        "zero weight": (df, {"weights": keep * 1.0}),
    }[cause]
    fit = rg.ols(f"y ~ {term} + x", data, **options).fit()
    assert list(fit.params.index) == ["Intercept", f"{term}[T.c]", "x"]
    is_regression_of(fit, df.y[keep], df.g[keep] == "c", df.x[keep])


def test_too_many_levels():
    data = make_data(100_000).assign(id=np.arange(100_000) // 2)
    with refused("| id"):
        rg.ols("y ~ x + C(id)", data).fit()


def test_labels_that_differ_in_a_no_break_space(df):
    df["g"] = df.g.map({"a": "New York", "b": "New\xa0York", "c": "Ohio"})
    with warned("'New York'", "spacing"):
        rg.ols("y ~ g", df).fit()


def test_one_bad_cell_among_many_numbers_is_shown():
    text = [str(i / 8) for i in range(20_000)]
    text[12_345] = "about 3"
    with refused("'about 3'"):
        rg.ols("y ~ x", {"x": text, "y": np.arange(20_000) % 7}).fit()
