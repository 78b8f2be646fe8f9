"""Variance inflation and near-dependencies, against car, definitions and exact arithmetic."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import (
    blank,
    close,
    exact_ols,
    may_warn,
    mentions,
    reference,
    reference_data,
    refused,
    warned,
)

import regress as rg
from regress import data_problems as dp


def vifs(formula, data, **options):
    return dp.vif(rg.ols(formula, data, **options).fit())


def report(formula, data):
    return dp.collinearity(rg.ols(formula, data).fit())


def noise(df, size):
    return np.random.default_rng(1).normal(0, size, len(df))


@pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "w")])
def test_agrees_with_car(case, weights):
    data, car = reference_data("influence"), reference("influence")[case]
    close(vifs("y ~ g + x + v", data, weights=weights), car["vif"])
    close(vifs("y ~ g + x + g:x + poly(v, 2)", data, weights=weights)["vif"], car["vif_curved"])
    close(vifs("y ~ 0 + x + v + z1", data, weights=weights)["vif"], car["vif_origin"])
    model = rg.iv("y ~ g + v + [x ~ z1 + z2]", data, weights=weights)
    for method in ("2sls", "liml", "gmm"):
        close(dp.vif(model.fit(method=method))["vif"], car["vif_iv"])
    frame = data[["x", "g", "v", *filter(None, [weights])]]
    close(dp.vif(frame, weights=weights), np.array(car["vif"])[[1, 0, 2]])


def test_df_is_a_whole_number_of_columns(df):
    counts = vifs("y ~ g + x", df)["df"]
    assert counts.dtype == np.int64
    assert counts.to_dict() == {"g": df.g.nunique() - 1, "x": 1}


def test_an_implicit_constant_is_recognised(df):
    close(vifs("y ~ 0 + g + x + z", df), vifs("y ~ g + x + z", df))


def test_frequency_weights_repeat_rows(df):
    df["n"] = np.ceil(df.w)
    repeated = vifs("y ~ g + x + z", df.loc[df.index.repeat(df.n)])
    close(vifs("y ~ g + x + z", df, weights="n", weight_type="frequency"), repeated)


@pytest.mark.parametrize("rows", [60, 600])
def test_absorbed_effects_count_as_their_dummies(df, rows):
    df = df.sample(rows, replace=True, random_state=0)
    table = vifs("y ~ g + x + z | firm + year", df, weights="w")
    explicit = vifs("y ~ g + x + z + C(firm) + C(year)", df, weights="w")
    close(table["vif"], explicit["vif"][["g", "x", "z"]])
    within = df[["x", "z"]] - df.groupby("firm")[["x", "z"]].transform("mean")
    close(vifs("y ~ x + z | firm", df)["vif_within"], np.diag(np.linalg.inv(within.corr())))


def test_a_cubic_in_years_is_exact(df):
    year = df.year.to_numpy(float)
    columns = [year, year**2, year**3, df.x + 1.7e9]
    expected = []
    for j, column in enumerate(columns):
        left = exact_ols(column, *columns[:j], *columns[j + 1 :]).resid
        expected.append(np.var(column - column[0]) * len(df) / (left @ left))
    formula = "y ~ year + I(year**2) + I(year**3) + I(x + 1.7e9)"
    close(vifs(formula, df)["vif"], expected)
    assert not report(formula, df).harmful


@may_warn
def test_exact_dependencies_are_infinite_and_spare_the_rest(df):
    df = df.assign(total=df.x + df.z, one=1.0, size=df.firm * 2.0)
    table = vifs("y ~ x + z + total + one + w", df)["vif"]
    assert list(table[:4]) == [np.inf] * 4
    close(table["w"], vifs("y ~ x + z + w", df)["vif"]["w"])
    close(dp.vif(df[["one", "x", "z"]])["vif"], [np.inf, *[1 / (1 - df.x.corr(df.z) ** 2)] * 2])
    assert vifs("y ~ x + size | firm", df)["vif"]["size"] == np.inf
    found = report("y ~ x + z + total", df)
    assert found.harmful
    mentions(found, "Exact: total = x + z")


def test_one_regressor_or_none(df):
    close(vifs("y ~ x", df)["vif"], [1])
    close(dp.vif(df[["x"]])["vif"], [1])
    assert vifs("y ~ 1", df).empty
    for formula in ("y ~ x", "y ~ 1", "y ~ 0 + x", "y ~ x | firm", "y ~ 1 | firm"):
        mentions(report(formula, df), "none found")


def test_frames(df):
    odd = df[["x", "z", "w"]].set_axis(["a b", 7, "class"], axis=1)
    close(dp.vif(odd)["vif"], np.diag(np.linalg.inv(odd.corr())))
    gaps = blank(df[["x", "z"]], "x", [3])
    with warned("1 missing x"):
        close(dp.vif(gaps), dp.vif(gaps.dropna()))
    with refused("missing z"):
        dp.vif(df[["x"]].assign(z=np.nan))
    with refused("no columns"):
        dp.vif(df[[]])
    with refused("fitted model"):
        dp.vif(rg.ols("y ~ x", df))
    with refused("own weights"):
        dp.vif(rg.ols("y ~ x", df).fit(), weights="w")


def test_belsley_follows_the_definition(df):
    fit = rg.ols("y ~ g + x + I(x**2) + z", df, weights="w").fit()
    X = fit.model.exog * np.sqrt(df.w.to_numpy())[:, None]
    _, values, vectors = np.linalg.svd(X / np.linalg.norm(X, axis=0))
    parts = (vectors / values[:, None]) ** 2
    found = dp.collinearity(fit)
    close(found.condition_indices, values[0] / values)
    close(found.proportions, parts / parts.sum(axis=0), atol=1e-12)
    assert list(found.proportions) == list(fit.params.index)


@pytest.mark.parametrize(
    "formula",
    [
        "x + I(x**2) + z",
        "x + square + z",
        "x * z",
        "x + z + I(x * z)",
        "x + z + product",
        "g * x",
        "year + x",
    ],
)
def test_harmless_dependencies(df, formula):
    df = df.assign(x=df.x + 10).eval("square = x**2 / 100").eval("product = x * z")
    found = report(f"y ~ {formula}", df)
    assert found.dependencies
    assert not found.harmful
    assert found.drop is None


@pytest.mark.parametrize("curve", ["x", "(I(x - 6) + I((x - 6)**2))"])
def test_many_interactions_on_the_edge_of_a_high_vif_are_harmless(curve):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 20, 4000), "x": rng.uniform(6, 21, 4000)})
    found = report(f"y ~ C(g) * {curve}", data.assign(y=rng.normal(size=4000)))
    assert len(found.dependencies) > 10
    assert not found.harmful


def test_a_function_of_two_variables_is_a_new_one(df):
    assert report("y ~ x + I(x + z / 10)", df).harmful


@pytest.mark.parametrize("centre", [0, 5])
def test_a_product_does_not_hide_a_harmful_dependency(df, centre):
    df["x"] -= centre
    found = report("y ~ x * twin + z", df.assign(twin=df.x + noise(df, 0.1)))
    assert [set(own.names) for own in found.dependencies if not own.harmless] == [{"x", "twin"}]


@pytest.mark.parametrize("rest", ["", "| year"])
def test_a_harmful_dependency_and_its_remedy(df, rest):
    df = blank(df.assign(total=df.x + 2 * df.z + noise(df, 0.01)), "total", [0])
    fit = rg.ols(f"y ~ x + z + total + w {rest}", df).fit(cluster="firm")
    found = pickle.loads(pickle.dumps(dp.collinearity(fit)))
    assert set(found.dependencies[0].names) == {"total", "x", "z"}
    assert found.masked
    assert found.drop == fit.pvalues[["x", "z", "total"]].idxmax()
    smaller = f"y ~ x + z + total + w - {found.drop} {rest}"
    after = rg.ols(smaller, df.dropna()).fit(cluster="firm")
    table = found.without.to_frame().drop(found.drop)
    close(table[["After", "SE after"]], pd.concat([after.params, after.bse], axis=1))
    mentions(found, "Harmful: total ≈", "2 * z", "ridge", "significant together")


def test_the_remedy_keeps_the_instruments(df):
    df = df.assign(twin=df.z + noise(df, 0.05), d=df.x + df.y / 4)
    found = dp.collinearity(rg.iv("y ~ z + twin + [d ~ x + w]", df).fit())
    (other,) = {"z", "twin"} - {found.drop}
    after = rg.iv(f"y ~ {other} + [d ~ x + w]", df).fit()
    close(found.without.to_frame()["After"].dropna(), after.params)
