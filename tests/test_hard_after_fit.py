"""Predicting, pickling and printing."""

import os
import pickle
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from support import blank, close, make_data, mentions, refused, same_fit, warned

import regress as rg


@pytest.mark.parametrize("term", ["sector", "C(sector)", "x:sector", "C(sector, Sum)"])
@pytest.mark.parametrize("value", ["mining", 7.5])
def test_a_value_that_was_never_a_level(df, term, value):
    fit = rg.ols(f"y ~ {term}", df.assign(sector=df.g)).fit()
    with refused("sector"):
        fit.predict(pd.DataFrame({"sector": [value], "x": [1.0]}))


def test_text_or_nothing_where_a_number_was_fitted(df):
    fit = rg.ols("y ~ hours", df.assign(hours=df.x)).fit()
    with refused("hours"):
        fit.predict(pd.DataFrame({"hours": ["many", "few"]}))
    with refused("hours"):
        fit.predict(df)


@pytest.mark.parametrize("level", ["a", "c"])
@pytest.mark.parametrize("cause", ["subset", "missing"])
def test_a_level_that_lost_all_its_rows(df, level, cause):
    lost = df.g == level
    if cause == "subset":
        fit = rg.ols("y ~ g + x", df, subset=~lost).fit()
    else:
        fit = rg.ols("y ~ g + x", df.assign(y=df.y.mask(lost))).fit()
    with warned(level):
        predicted = fit.predict(df)
    assert predicted[lost].isna().all()
    close(predicted[~lost], fit.fittedvalues)


@pytest.mark.parametrize("column", ["x", "g", "z"])
def test_missing_values_in_new_data(df, column):
    fit = rg.ols("y ~ g + center(x) + I(z > 2)", df).fit()
    new = blank(df[:4], column, [1]).drop(columns="y").set_axis(["p", "q", "q", "r"])
    frame = fit.get_prediction(new).summary_frame()
    assert frame.iloc[1].isna().all()
    for predicted in (fit.predict(new), frame["mean"]):
        assert list(predicted.index) == ["p", "q", "q", "r"]
        assert np.isnan(predicted.iloc[1])
        close(predicted.iloc[[0, 2, 3]], fit.fittedvalues.iloc[[0, 2, 3]])


@pytest.mark.parametrize(
    "terms", ["g * x", "b:x", "C(year)", "scale(x)", "poly(x, 3)", "bs(x, df=5)", "C(g, Sum)"]
)
def test_one_new_row_is_coded_as_in_the_fit(df, terms):
    fit = rg.ols(f"y ~ {terms}", df).fit()
    close(fit.predict(df[7:8]), fit.fittedvalues.iloc[7:8])


def test_new_categories_in_another_order(df):
    fit = rg.ols("y ~ g", df).fit()
    close(fit.predict(df.assign(g=pd.Categorical(df.g, ["c", "q", "a", "b"]))), fit.fittedvalues)


@pytest.mark.parametrize(
    "term", ["I(x - x.mean())", "I(x - np.mean(x))", "I(x / x.std())", "I(x / np.max(x))"]
)
def test_a_statistic_of_a_column_is_not_recomputed_on_new_rows(df, term):
    fit = rg.ols(f"y ~ {term}", df).fit()
    try:
        predicted = fit.predict(df[:5])
    except rg.RegressError as error:
        mentions(error, "center(")
    else:
        close(predicted, fit.fittedvalues.iloc[:5])


def test_a_constant_of_the_caller_keeps_its_value(df):
    knots = [5.0]
    fit = rg.ols("y ~ np.maximum(x - knots[0], 0)", df).fit()
    expected = rg.ols("y ~ np.maximum(x - 5, 0)", df).fit().fittedvalues
    knots[0] = 0.0
    close(fit.predict(df), expected)


LOAD_AND_USE = """
import pickle, sys
fit, new = pickle.load(sys.stdin.buffer)
pickle.dump([fit.bse, fit.predict(new), fit.with_cov("HC3").bse, fit.resid], sys.stdout.buffer)
"""


def test_results_round_trip_in_a_new_process(df):
    formula = "y ~ C(g, Sum) + bs(x, df=4) + np.log(z) + center(year)"
    fit = rg.ols(formula, blank(df, "y", [4]), weights="w").fit(cluster="firm")
    done = subprocess.run(
        [sys.executable, "-c", LOAD_AND_USE],
        input=pickle.dumps((fit, df[:5])),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
    expected = [fit.bse, fit.predict(df[:5]), fit.with_cov("HC3").bse, fit.resid]
    for actual, values in zip(pickle.loads(done.stdout), expected, strict=True):
        assert list(actual.index) == list(values.index)
        close(actual, values)


def test_a_pickle_holds_only_the_columns_in_use():
    data = make_data(2000)[["y", "x"]]
    wide = data.assign(note="confidential", **{f"extra{i}": data.x + i for i in range(50)})
    fit = rg.ols("y ~ x", wide).fit()
    stored = pickle.dumps(fit)
    assert b"confidential" not in stored
    assert len(stored) < len(pickle.dumps(rg.ols("y ~ x", data).fit())) + 2000
    same_fit(pickle.loads(stored), fit)


@pytest.mark.parametrize("size", [3e-6, 3e-13, 3.0, 3e9])
def test_a_summary_shows_significant_digits(df, size):
    df["hours"] = df.x * 0.5 / size
    fit = rg.ols("y ~ hours + z", df).fit(cov_type="HC1")
    lines = str(fit.summary()).splitlines()
    row = next(line for line in lines if re.match(r"\W*hours\W+\d", line))
    shown = re.findall(r"\d[\d,]*\.?\d*(?:e[-+]?\d+)?", row)[:2]
    # Three significant digits are within half a percent.
    close([float(s.replace(",", "")) for s in shown], [fit.params["hours"], fit.bse["hours"]], 5e-3)
    assert max(map(len, lines)) <= 80


def test_outputs_have_an_index_of_their_own(df):
    fit = rg.ols("y ~ x", df).fit()
    rg.data_problems.influence(fit).leverage.index.name = "row"
    assert fit.resid.index.name == df.index.name


@pytest.mark.parametrize("post", ["data.post", "data['post']", "C(data.post)", "other.post"])
def test_an_effect_is_averaged_over_values_from_outside_the_data(post):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"b": rng.random(400) < 0.5, "post": np.repeat([0.0, 1], 200)})
    data["y"] = 5 * data.b * data.post + rng.normal(size=400)
    other = SimpleNamespace(post=data.post.to_numpy())
    cells = data.groupby([other.post, "b"]).y.mean().unstack()
    effect = rg.ols(f"y ~ b * {post}", data).fit().marginal_effects("b")
    close(effect.values, [(cells[True] - cells[False]).mean()])


@pytest.mark.parametrize("term", ["I(x * k[1])", "I(x / k.std())", "x.clip(k[0], k[2])"])
def test_constants_do_not_pass_for_a_column_of_as_many_new_rows(df, term):
    k = np.array([1.5, 2.5, 6.5])
    fit, rows = rg.ols(f"y ~ {term}", df).fit(), np.argsort(k[[1, 0, 2]])
    close(fit.predict(df.iloc[rows]), fit.fittedvalues.iloc[rows])


def test_codes_of_categories_found_in_the_rows_are_refused_on_new_rows(df):
    fit = rg.ols("y ~ C(g.astype('category').cat.codes)", df).fit()
    with refused("other rows"):
        fit.predict({"g": ["c"]})


@pytest.mark.parametrize("row", [10, 11])
def test_a_fill_of_one_row_from_the_others_is_refused_on_new_rows(df, row):
    def fill(values):
        return values.fillna(values.mean())

    data = df.assign(x=df.x.mask(df.index == row))
    with refused("other rows"):
        rg.ols("y ~ fill(x)", data).fit().predict(data.iloc[8:14])
