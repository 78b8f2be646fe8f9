"""Influence, against R, statsmodels and refits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import (
    blank,
    close,
    make_data,
    may_warn,
    mentions,
    reference,
    reference_data,
    refused,
    same_fit,
)

import regress as rg
from regress import data_problems as dp

SERIES = ("leverage", "studentized", "cooks_distance", "dffits", "covratio")
both_ways = pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "w")])


def fitted(formula, data, weights=None, **options):
    return (rg.iv if "[" in formula else rg.ols)(formula, data, weights=weights).fit(**options)


def measures(found, terms=slice(None)):
    return np.column_stack([*(getattr(found, n) for n in SERIES), found.dfbetas.loc[:, terms]])


@pytest.fixture
def df():
    df = make_data()
    return df.assign(d=df.x + df.z + np.random.default_rng(1).normal(size=len(df)) + df.y / 4)


@both_ways
def test_agrees_with_r(case, weights):
    data, r = reference_data("influence"), reference("influence")[case]
    found = dp.influence(fitted("y ~ g + x + v", data, weights, cov_type="HC1"))
    ours = [found.dfbetas, found.dffits, found.covratio, found.cooks_distance, found.leverage]
    close(np.column_stack(ours), r["measures"])
    close(found.studentized, r["studentized"])
    close([found.outlier_test().pvalue, found.bonferroni.min()], [min(r["bonferroni"], 1)] * 2)
    found = dp.influence(fitted("y ~ g + v + [x ~ z1 + z2]", data, weights))
    ours = [found.leverage, found.studentized, found.cooks_distance, found.dffits, found.dfbeta]
    close(np.column_stack(ours), r["iv"])


def test_statsmodels_names(df):
    smf = pytest.importorskip("statsmodels.formula.api")
    ours, theirs = (ols("y ~ g + x + z", df).fit().get_influence() for ols in (rg.ols, smf.ols))
    for name in (name for name in vars(type(ours)) if name[0] != "_" and name in dir(theirs)):
        left, right = getattr(ours, name), getattr(theirs, name)
        if name == "summary_frame":
            pd.testing.assert_frame_equal(left(), right(), rtol=1e-8)
        else:
            for pair in zip(left, right, strict=True) if type(left) is tuple else [(left, right)]:
                close(*pair, rtol=1e-8)


@pytest.mark.parametrize("formula", ["y ~ 0 + x + z", "y ~ b + [d ~ x + z]", "y ~ 0 + [d ~ x + z]"])
def test_agrees_with_refits(df, formula):
    fit = fitted(formula, df, "w")
    found = dp.influence(fit)
    for row in (0, 17, 59):
        after = fitted(formula, df.drop(row), "w")
        change = fit.params - after.params
        close(found.dfbeta.loc[row], change, 1e-8)
        close(found.dfbetas.loc[row], change / fit.bse * (fit.scale / after.scale) ** 0.5, 1e-8)
        ratio = np.linalg.det(after.cov_params()) / np.linalg.det(fit.cov_params())
        close(found.covratio[row], ratio)


@pytest.mark.parametrize(
    ("right", "terms"), [("x + z", ["x", "z"]), ("w + [d ~ x + z]", ["w", "d"])]
)
def test_absorbed_effects_count_as_their_dummies(df, right, terms):
    absorbed = dp.influence(fitted(f"y ~ {right} | firm + g", df, "w"))
    explicit = dp.influence(fitted(f"y ~ C(firm) + g + {right}", df, "w"))
    close(measures(absorbed), measures(explicit, terms), 1e-8)


@pytest.mark.parametrize("formula", ["y ~ x + z | firm", "y ~ [d ~ x + z]"])
def test_frequency_weights_leave_out_one_repeat(df, formula):
    df["n"] = np.ceil(df.w)
    model = rg.iv if "[" in formula else rg.ols
    weighted = dp.influence(model(formula, df, weights="n", weight_type="frequency").fit())
    repeated = dp.influence(model(formula, df.loc[df.index.repeat(df.n)]).fit())
    close(measures(weighted).repeat(df.n.astype(int), axis=0), measures(repeated), 1e-8)
    close(weighted.outlier_test().pvalue, repeated.outlier_test().pvalue)


def test_a_cubic_in_years_is_exact_in_every_block():
    df = make_data(25_000)
    raw = dp.influence(fitted("y ~ x + year + I(year**2) + I(year**3)", df))
    centred = dp.influence(fitted("y ~ x + t + I(t**2) + I(t**3)", df.assign(t=df.year - 2013)))
    close(measures(raw, ["x", "I(year**3)"]), measures(centred, ["x", "I(t**3)"]), atol=1e-11)
    assert raw.flagged(20).index.equals(centred.cooks_distance.nlargest(20).index)


@may_warn
def test_an_omitted_column_changes_nothing(df):
    found = dp.influence(fitted("y ~ x + z + I(2 * x)", df))
    plain = dp.influence(fitted("y ~ x + z", df))
    close(measures(found, ["Intercept", "x", "z"]), measures(plain))
    assert found.dfbetas["I(2 * x)"].isna().all()
    assert found.flagged().index.equals(plain.flagged().index)


@may_warn
@pytest.mark.parametrize("right", ["x", "[d ~ x + z]"])
def test_leverage_one(df, right):
    found = dp.influence(fitted(f"y ~ only + {right}", df.assign(only=1.0 * (df.index == 5)), "w"))
    rest = dp.influence(fitted(f"y ~ {right}", df.drop(5), "w"))
    assert found.leverage[5] == 1
    assert np.isnan([getattr(found, name)[5] for name in SERIES[1:]]).all()
    assert found.dfbetas.loc[5].fillna(-1).tolist() == [0, -1, 0]
    close(found.studentized.drop(5), rest.studentized)
    assert (found.flagged().index[0], found.flagged().reason.iloc[0]) == (5, "leverage 1")
    mentions(found.refit_without(5), "cannot identify only")


def test_one_row_off_an_exact_line_is_infinitely_far(df):
    found = dp.influence(fitted("y ~ x", df.assign(y=df.x - 3 * (df.index == 4))))
    assert (found.studentized[4], found.outlier_test().pvalue) == (-np.inf, 0)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x | g"])
@pytest.mark.parametrize("code", [99_999, 1e10])
def test_a_gross_error_is_measured_against_the_other_rows(df, formula, code):
    df.loc[4, "y"] = code
    found = dp.influence(fitted(formula, df))
    marked = fitted(formula.replace("~", "~ mark +"), df.assign(mark=1.0 * (df.index == 4)))
    close(found.studentized[4], marked.tvalues["mark"])


@may_warn
def test_refusals(df):
    with refused("perfect"):
        dp.influence(fitted("y ~ x", df.assign(y=2 * df.x)))
    with refused("two more rows"):
        dp.influence(fitted("y ~ x", df[:3]))
    with refused("LIML", "2sls"):
        dp.influence(fitted("y ~ [d ~ x + z]", df, method="liml"))
    with refused("fitted model"):
        dp.influence(df)
    found = dp.influence(fitted("y ~ x", blank(df, "x", [2])))
    for rows, words in [([2, 99], "2, 99"), (found.leverage, ".index"), ([True] * 7, "60 rows")]:
        with refused(words):
            found.refit_without(rows)
    with refused("no rows"):
        found.refit_without(found.leverage > 0)
    with refused("another fit"):
        found.refit_without(dp.influence(fitted("y ~ x", df[::-1])).flagged())
    with refused("top=-1"):
        found.flagged(-1)
    with pytest.raises(TypeError, match="cooks_distance"):
        found.flagged(cook_distance=1)


def test_flags_follow_the_thresholds(df):
    found, n, k = dp.influence(fitted("y ~ x + z", df.assign(y=df.y + 9 * (df.index == 7)))), 60, 3
    past = pd.DataFrame(
        {
            "leverage": found.leverage > 2 * k / n,
            "outlier": found.bonferroni < 0.05,
            "Cook": found.cooks_distance > 4 / n,
            "DFFITS": found.dffits.abs() > 2 * (k / n) ** 0.5,
            "DFBETAS": found.dfbetas.abs().max(axis=1) > 2 / n**0.5,
            "COVRATIO": (found.covratio - 1).abs() > 3 * k / n,
        }
    )
    order = found.cooks_distance[past.any(axis=1)].sort_values(ascending=False).index
    flagged = pickle.loads(pickle.dumps(found)).flagged()
    assert flagged.reason.to_dict() == {i: ", ".join(past.columns[past.loc[i]]) for i in order}
    assert flagged.index.equals(order)
    assert flagged.term.tolist() == found.dfbetas.abs().idxmax(axis=1)[order].tolist()
    off = dict.fromkeys(found.thresholds)
    assert found.flagged(**off | {"studentized": 4}).index.tolist() == [7]
    assert found.flagged(**off).empty
    mentions(found, "row 7", f"{len(order)} of 60 rows")


@pytest.mark.parametrize("index", [["a", "b"] * 30, pd.MultiIndex.from_arrays([[1, 2] * 30] * 2)])
def test_a_repeated_index(df, index):
    df = blank(df.assign(y=df.y + 20 * (df.index == 7)), "x", [1]).set_axis(index)
    found, is_bad = dp.influence(fitted("y ~ x", df)), np.arange(60) == 7
    assert found.leverage.index.equals(df.dropna().index)
    worst = found.flagged().head(1)
    assert (worst.index[0], worst.position.iloc[0]) == (df.index[7], 7)
    masks = (found.studentized > 5, is_bad, np.delete(is_bad, 1), pd.Series(is_bad, df.index))
    for rows in (worst, *masks):
        same_fit(found.refit_without(rows).after, fitted("y ~ x", df[~is_bad]))
    with refused("index repeats"):
        found.refit_without(worst.index)


@pytest.mark.parametrize("formula", ["y ~ g + x", "y ~ x | firm + g", "y ~ [d ~ x + z] | firm"])
def test_refit_without(df, formula):
    rows = [*df.index[df.firm == 0], *df.index[df.firm == 1][1:]]
    result = dp.influence(fitted(formula, df, "w", cluster="firm")).refit_without(rows)
    after = fitted(formula, df.drop(rows), "w", cluster="firm")
    same_fit(pickle.loads(pickle.dumps(result)).after, after)
    same_fit(result.after.with_cov(cluster="year"), after.with_cov(cluster="year"))
    same_fit(result.after.model.fit(cluster="firm"), after)
    close(result.to_frame()[["After", "SE after"]].T, [after.params, after.bse])


@may_warn
def test_a_refit_keeps_the_meaning_of_each_coefficient(df):
    found = dp.influence(fit := fitted("y ~ g + poly(x, 2)", df))
    close(found.refit_without(3).after.params, fit.params - found.dfbeta.loc[3])
    table = found.refit_without(df.g == "a").to_frame()
    assert table["After"].isna().tolist() == [True, True, True, False, False]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ g + x", {}),
        ("y ~ x + z | firm + g", {}),
        ("y ~ w + [d ~ x + z] | g", {}),
        ("y ~ [d ~ x + z]", {"method": "liml"}),
    ],
)
def test_clusters_agree_with_refits(df, formula, options):
    df["firm"] = "f" + df.firm.astype(str)
    fit = fitted(formula, df, "w", **options)
    found = pickle.loads(pickle.dumps(dp.influence(fit, cluster="firm")))
    assert found.leverage.index.tolist() == sorted(set(df.firm))
    for firm in ("f0", "f7"):
        after = fitted(formula, df[df.firm != firm], "w", **options)
        close(found.params.loc[firm], after.params)
        close(found.dfbetas.loc[firm], (change := fit.params - after.params) / fit.bse, 1e-8)
        close(
            found.cooks_distance[firm],
            change @ np.linalg.solve(fit.cov_params(), change) / len(change),
            1e-8,
        )
        same_fit(found.refit_without(firm).after, after)
    if not options:
        close(found.leverage, dp.influence(fit).leverage.groupby(df.firm).sum())


def test_clusters_are_flagged(df):
    df = df.assign(y=df.y + 3 * df.x * (df.firm == 4), treated=1.0 * (df.firm == 9))
    found = dp.influence(fitted("y ~ x + treated", df), cluster=df.firm)
    assert found.flagged().index[:2].tolist() == [9, 4]
    assert found.dfbeta.loc[9].isna().tolist() == [False, False, True]
    mentions(found, "of 12 clusters")
    with refused("no cluster 40"):
        found.refit_without([40])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z", {}),
        ("y ~ x + z", {"cov_type": "HC3"}),
        ("y ~ x + z | firm", {"cluster": "firm"}),
        ("y ~ z + [x ~ d + I(d**2)]", {"method": "gmm"}),
    ],
)
@pytest.mark.parametrize("effect", [0.03, 0.15])
def test_overturning_is_real(formula, options, effect):
    df, rng = make_data(400, seed=2), np.random.default_rng(3)
    df = df.assign(y=effect * df.x + rng.normal(size=400) * 2, d=df.x + rng.normal(size=400))
    df = blank(df, "z", [0]).set_axis(np.arange(400) // 2)
    fit = fitted(formula, df, "w", **options)
    found = dp.rows_to_overturn(fit, "x")
    for own, verdict in (
        (found.sign, lambda fit: fit.params["x"] > 0),
        (found.significance, lambda fit: fit.pvalues["x"] < 0.05),
    ):
        after = fitted(formula, df[~np.isin(np.arange(400), own.positions)], "w", **options)
        assert verdict(after) != verdict(fit)
        assert own.rows.equals(df.index[own.positions])
        same_fit(own.after, after)
    assert len(found.rows) == min(len(found.sign.rows), len(found.significance.rows))


def test_overturning_finds_the_planted_rows(df):
    df["y"] = -0.1 * df.x + df.z / 10
    df.loc[[3, 30], ["x", "y"]] = [[12, 9], [13, 8]]
    found = pickle.loads(pickle.dumps(dp.rows_to_overturn(fitted("y ~ x", df), "x")))
    assert found.sign.rows.tolist() == [3, 30]
    mentions(found, "Changes sign without: 3, 30")


def test_overturning_nothing(df):
    fit = fitted("y ~ g + x", df.assign(y=df.y + 5 * df.x))
    found = dp.rows_to_overturn(fit, "x")
    assert (found.found, found.sign, len(found.rows)) == (False, None, 0)
    mentions(found, "no set of up to 6 rows was found")
    assert dp.rows_to_overturn(fit, "x = 5.5").found
    with refused("several coefficients"):
        dp.rows_to_overturn(fit, "g")
    with refused("max_share"):
        dp.rows_to_overturn(fit, "x", max_share=5)


def test_losing_a_coefficient_does_not_overturn_it(df):
    treated = 1.0 * (df.index < 3)
    fit = fitted("y ~ treated", df.assign(treated=treated, y=df.y + 50 * treated))
    assert not dp.rows_to_overturn(fit, "treated").found


def test_on_dask(df):
    dd = pytest.importorskip("dask.dataframe")
    df = blank(df, "x", range(10))
    whole, split = (
        fitted("y ~ x + z | g", data) for data in (df, dd.from_pandas(df, npartitions=6))
    )
    ours, theirs = dp.influence(split), dp.influence(whole)
    assert isinstance(ours.leverage, dd.Series)
    close(ours.dfbetas.compute(), theirs.dfbetas)
    pd.testing.assert_frame_equal(ours.flagged(3), theirs.flagged(3).drop(columns="position"))
    assert str(ours) == str(theirs)
    close(*(dp.influence(fit, cluster="firm").dfbeta for fit in (split, whole)))
    close(dp.vif(split), dp.vif(whole))
    close(dp.vif(dd.from_pandas(df[["z", "w"]], npartitions=2)), dp.vif(df[["z", "w"]]))
    with refused("refit_without", "Dask"):
        ours.refit_without([12])
    with refused("rows_to_overturn", "Dask"):
        dp.rows_to_overturn(split, "x")


def test_after_feasible_gls(df):
    fit = fitted("y ~ x + z", df)
    weighted = fit.fgls()
    ours, plain = (
        dp.influence(f) for f in (weighted, fitted("y ~ x + z", df, weighted.model.weights))
    )
    close(measures(ours), measures(plain))
    same_fit(ours.refit_without(3).after, plain.refit_without(3).after)
    with refused("Prais-Winsten"):
        dp.influence(fit.fgls("ar1"))
