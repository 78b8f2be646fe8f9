"""polars, Arrow, and frames read from files as people save them."""

import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import blank, close, make_data, refused, same_fit, warned

import regress as rg

FORMULA = "y ~ x + log(z) + g + C(b) + C(year) + I(g == 'a'):w"


@pytest.fixture
def data():
    frame = blank(blank(make_data(200), "x", [3, 9]), "g", [5])
    return frame.assign(year=blank(frame, "year", [11]).year.astype("Int64"))


KINDS = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy().filter(pl.col("w") > 0),
    "categorical": lambda frame: pl.from_pandas(frame).with_columns(
        pl.col("g").cast(pl.Categorical)
    ),
    "enum": lambda frame: pl.from_pandas(frame).with_columns(
        pl.col("g").cast(pl.Enum(list("abc")))
    ),
    "decimal": lambda frame: pl.from_pandas(frame).with_columns(
        pl.col("z").cast(pl.Decimal(20, 10))
    ),
    "arrow": pa.Table.from_pandas,
    "chunks": lambda frame: pa.concat_tables(
        pa.Table.from_pandas(frame).slice(i, 50) for i in range(0, 200, 50)
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_other_frames_give_the_pandas_fit(data, kind):
    other = KINDS[kind](data)
    fit, expected = (
        rg.ols(FORMULA, d, "firm != 3", weights="w").fit(cluster="firm") for d in (other, data)
    )
    assert list(fit.params.index) == list(expected.params.index)
    assert fit.sample == expected.sample
    same_fit(fit, expected)
    close(fit.predict(other).dropna(), expected.predict(data).dropna())
    same_fit(pickle.loads(pickle.dumps(fit)).with_cov("HC1"), expected.with_cov("HC1"))


def test_a_lazy_frame_computes_only_the_models_columns(data):
    lazy = pl.from_pandas(data).lazy().with_columns(broken=pl.col("g").cast(pl.Int64, strict=True))
    same_fit(rg.ols("y ~ x", lazy).fit(cluster="firm"), rg.ols("y ~ x", data).fit(cluster="firm"))


def test_polars_series_serve_as_columns(data):
    frame = pl.from_pandas(data)
    fit = rg.ols("y ~ x", frame, frame["z"] > 2, weights=frame["w"]).fit(cluster=frame["g"])
    same_fit(fit, rg.ols("y ~ x", data, data.z > 2, weights="w").fit(cluster="g"))


def test_an_unknown_column_or_kind_of_data(data):
    with refused("'year'"):
        rg.ols("y ~ yaer", pl.from_pandas(data))
    with refused("pandas", "ndarray"):
        rg.ols("y ~ x", np.ones((3, 2)))


def saved(frame, write, read):
    write(frame, buffer := io.BytesIO())
    buffer.seek(0)
    return read(buffer)


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (pd.DataFrame.to_csv, pd.read_csv),
        (pd.DataFrame.to_csv, lambda file: pd.read_csv(file, dtype_backend="pyarrow")),
        (pd.DataFrame.to_csv, lambda file: pd.read_csv(file, dtype_backend="numpy_nullable")),
        (pd.DataFrame.to_excel, pd.read_excel),
        (pd.DataFrame.to_parquet, pd.read_parquet),
        (lambda frame, file: frame.astype({"g": "category"}).to_stata(file), pd.read_stata),
    ],
)
def test_files_give_the_clean_result(data, write, read):
    same_fit(rg.ols(FORMULA, saved(data, write, read)).fit(), rg.ols(FORMULA, data).fit())


def test_statas_empty_strings_are_missing(data):
    frame = saved(data, pd.DataFrame.to_stata, pd.read_stata)
    same_fit(rg.ols(FORMULA, frame).fit(), rg.ols(FORMULA, data).fit())
    same_fit(rg.ols("y ~ x", frame).fit(cluster="g"), rg.ols("y ~ x", data).fit(cluster="g"))


@pytest.mark.parametrize(
    ("options", "words"),
    [({"sep": ";"}, "sep="), ({"decimal": ","}, "decimal="), ({"na_rep": "."}, "na_values=")],
)
def test_a_misread_file_is_named_as_such(data, options, words):
    frame = saved(data, lambda frame, file: frame.to_csv(file, index=False, **options), pd.read_csv)
    with refused(words):
        rg.ols(FORMULA, frame).fit()


def test_a_title_above_the_header(data):
    frame = pd.read_csv(io.StringIO("Survey of firms,,,,,,,\n" + data.to_csv(index=False)))
    with refused("skiprows="):
        rg.ols(FORMULA, frame)


def test_labels_typed_twice_among_clusters_or_effects(data):
    data["g"] = data.g.mask((data.g == "a") & data.b, "A ")
    with warned("'A '"):
        rg.ols("y ~ x | g", data).fit()
    with warned("'A '"):
        rg.ols("y ~ x", data).fit(cluster="g")


GRADES = ["low", "mid", "high"]


def graded(kind):
    frame = make_data(90).assign(grade=pd.Categorical(GRADES * 30, GRADES, ordered=True))
    enum = pl.Series("grade", GRADES * 30, pl.Enum(GRADES))
    table = pa.Table.from_pandas(frame)
    return {
        "pandas": frame,
        "polars": pl.from_pandas(frame).with_columns(enum),
        "arrow": table,
        "dask": dd.from_pandas(frame, 2).assign(grade=lambda d: d.grade.cat.as_unknown()),
        "backed": table.to_pandas(types_mapper=pd.ArrowDtype),
    }[kind]


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "backed", "dask"])
def test_a_declared_order_holds_after_the_fit(kind):
    if kind == "polars" and not graded(kind)["grade"].to_arrow().type.ordered:
        pytest.skip("older polars does not export an Enum's order")
    fit = rg.ols("y ~ x + I(grade > 'low')", graded(kind)).fit()
    frame = graded("pandas")
    columns = np.column_stack([np.ones(90), frame.grade != "low", frame.x])
    low, step, _ = np.linalg.lstsq(columns, frame.y, rcond=None)[0]
    effects = fit.marginal_effects("grade").tidy()
    assert list(effects.term) == ["grade(mid vs low)", "grade(high vs low)"]
    close(effects.estimate, [step, step])
    assert list(fit.marginal_effects("x", by="grade").tidy().grade) == GRADES
    for grades in (GRADES, pd.Categorical(GRADES, ordered=True)):
        close(fit.predict({"x": [0, 0, 0], "grade": grades}), [low, low + step, low + step])
    with refused("grade has no level 'top'"):
        fit.predict({"x": 0, "grade": "top"})


def test_new_rows_keep_the_codes_of_the_fitted_categories():
    frame = graded("pandas").assign(grade=lambda d: d.grade.cat.as_unordered())
    fit = rg.ols("y ~ grade.cat.codes", frame).fit()
    line = np.polyfit(frame.grade.cat.codes, frame.y, 1)
    close(fit.predict({"grade": pd.Categorical(GRADES)}), np.polyval(line, [0, 1, 2]))
    other = rg.ols("y ~ I(grade == 'low')", frame).fit()
    close(other.predict({"grade": "top"}), [frame.y[frame.grade != "low"].mean()])


@pytest.mark.parametrize("firms", [5, 600])
def test_empty_arrow_text_is_missing(firms):
    frame = make_data(1200).assign(name=["", *(f"f{i}" for i in range(1, firms))] * (1200 // firms))
    for formula in ("y ~ x | name", "y ~ x + I(name == 'f1')"):
        expected = rg.ols(formula, frame[frame.name != ""]).fit()
        same_fit(rg.ols(formula, pl.from_pandas(frame)).fit(), expected)


@pytest.mark.parametrize("dtype", ["float16", "longdouble", ">f8", ">i4"])
def test_rare_numbers_serve_as_labels(dtype):
    frame = make_data()
    rare = frame.assign(firm=frame.firm.to_numpy().astype(dtype))
    for formula in ("y ~ x | firm", "y ~ C(firm)"):
        fit, expected = (rg.ols(formula, own).fit() for own in (rare, frame))
        same_fit(fit, expected)
        close(fit.predict(rare), expected.fittedvalues)
        close(fit.marginal_effects().values, expected.marginal_effects().values)


def test_a_pickle_holds_each_column_once():
    frame = make_data(20_000)
    fit = rg.ols("y ~ x", frame).fit()
    saved = pickle.dumps(fit)
    assert len(saved) < 1.2 * frame[["y", "x"]].to_numpy().nbytes
    close(pickle.loads(saved).marginal_effects().values, np.polyfit(frame.x, frame.y, 1)[:1])


@pytest.mark.skipif(pd.__version__ >= "3", reason="pandas now guards the names itself")
def test_names_edited_in_place_do_not_reach_the_model():
    frame = make_data()
    model = rg.ols("y ~ I(x.abs())", frame)
    frame.columns.values[:] = frame.columns.values[::-1].copy()
    same_fit(model.fit(), rg.ols("y ~ I(x.abs())", make_data()).fit())


@pytest.mark.parametrize(
    "column", [pl.from_pandas, pa.array, lambda own: pa.chunked_array([pa.array(own)])]
)
def test_an_arrow_column_given_directly_keeps_its_gaps(data, column):
    data = data.assign(id=data.year + 2**60, w=data.w.mask(data.index == 20))
    given = rg.ols("y ~ x", data, weights=column(data.w), subset=column(data.z > 1))
    named = rg.ols("y ~ x", data, weights="w", subset=data.z > 1)
    for name in ("g", "id"):
        same_fit(given.fit(cluster=column(data[name])), named.fit(cluster=name))


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 18, reason="Arrow cannot yet cast views")
def test_string_views(data):
    table = pa.Table.from_pandas(data)
    table = table.drop_columns("g").append_column(
        "g", pa.array(table["g"].to_pylist(), "string_view")
    )
    same_fit(rg.ols(FORMULA, table).fit(), rg.ols(FORMULA, data).fit())
