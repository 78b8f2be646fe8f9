"""CR2 and CR3, against R, explicit dummies and refitting."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import close, close_cov, may_warn, mentions, reference, reference_data, refused, warned

import regress as rg
from regress.covariance import bias_reduced, hat
from regress.numerics import stacks

R = reference("covariances")
DATA = reference_data("covariances").sample(frac=1, random_state=0)
DATA["f"] = 1 + DATA["t"] % 3
SLOPES = ["x", "z"]
IV = "y ~ z + [x ~ v + u]"
weighings = pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "w")])
absorbing = pytest.mark.parametrize("effects", R["plain"]["cr2"])


def absorbed(formula, effects):
    return formula if effects == "none" else f"{formula} | {effects}"


def dummies(formula, effects):
    names = [] if effects == "none" else effects.split(" + ")
    return " + ".join([formula, *(f"C({name})" for name in names)])


def agrees_with_clubsandwich(fit, expected):
    close_cov(fit.cov_params().loc[SLOPES, SLOPES], expected["cov"])
    close(fit.t_test("x, z").df, expected["df"])
    close(fit.pvalues[SLOPES], expected["p"], 1e-8)
    test = fit.f_test("x, z")
    close([test.statistic, test.df_denom, test.pvalue], expected["htz"], 1e-8)


@may_warn
@weighings
@absorbing
@pytest.mark.parametrize("spelling", [absorbed, dummies])
def test_cr2_is_clubsandwich(case, weights, effects, spelling):
    fit = rg.ols(spelling("y ~ x + z", effects), DATA, weights=weights).fit("CR2", cluster="firm")
    agrees_with_clubsandwich(fit, R[case]["cr2"][effects])


@weighings
@pytest.mark.parametrize(
    ("key", "model", "formula"), [("estimatr", "ols", "y ~ x + z"), ("estimatr_iv", "iv", IV)]
)
def test_cr2_is_estimatr(case, weights, key, model, formula):
    fit = getattr(rg, model)(formula, DATA, weights=weights).fit(cov_type="CR2", cluster="firm")
    close(fit.bse, R[case][key]["se"])
    close(fit.t_test(np.eye(3)).df, R[case][key]["df"])


@weighings
def test_cr3_is_sandwich(case, weights):
    fit = rg.ols("y ~ x + z", DATA, weights=weights).fit("CR3", cluster="firm")
    close_cov(fit.cov_params(), R[case]["cr3"])
    assert fit.t_test("x").df == 10


@may_warn
@pytest.mark.parametrize(
    ("effects", "weights"),
    [("none", None), ("none", "w"), ("plant", "w"), ("year", None), ("firm + year", "w")],
)
@pytest.mark.parametrize("method", [None, "2sls", "liml"])
def test_cr3_is_refitting_without_each_cluster(effects, weights, method):
    def fit(formula, rows, **options):
        if method is None:
            return rg.ols(formula, rows, weights=weights).fit(**options)
        return rg.iv(formula, rows, weights=weights).fit(method=method, **options)

    formula = IV if method else "y ~ x + z"
    whole = fit(absorbed(formula, effects), DATA, cov_type="CR3", cluster="firm")
    refits = [fit(dummies(formula, effects), DATA[DATA.firm != g]) for g in set(DATA.firm)]
    changes = np.array([own.params[SLOPES] - whole.params[SLOPES] for own in refits])
    close_cov(whole.cov_params().loc[SLOPES, SLOPES], changes.T @ changes * 10 / 11)


@may_warn
@pytest.mark.parametrize("weights", [None, "w"])
def test_iv_cr2_with_effects_is_as_with_dummies(weights):
    fits = [
        rg.iv(spelling(IV, "firm + year"), DATA, weights=weights).fit(
            cov_type="CR2", cluster="firm"
        )
        for spelling in (absorbed, dummies)
    ]
    first, second = (fit.t_test("x, z") for fit in fits)
    close([first.sd, first.df], [second.sd, second.df])


@pytest.mark.parametrize("cov_type", ["CR2", "CR3"])
@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ 0 + x + z", "y ~ x + z | firm + year"])
def test_frequency_weights_repeat_rows(cov_type, formula):
    counted = rg.ols(formula, DATA, weights="f", weight_type="frequency")
    repeated = rg.ols(formula, DATA.loc[DATA.index.repeat(DATA.f)])
    first, second = (model.fit(cov_type, cluster="firm") for model in (counted, repeated))
    close([first.bse, first.pvalues], [second.bse, second.pvalues])
    close(first.f_pvalue, second.f_pvalue)


@pytest.mark.parametrize(
    ("ours", "other", "factor"), [("CR2", "HC2", 1), ("CR3", "HC3", 149 / 150)]
)
def test_clusters_of_one_row(ours, other, factor):
    fit = rg.ols("y ~ x + z", DATA).fit(ours, cluster="t")
    close_cov(fit.cov_params(), fit.with_cov(other).cov_params() * factor)


@weighings
def test_many_passes_give_what_one_does(case, weights, monkeypatch):
    monkeypatch.setattr(hat, "BUDGET", 500)
    monkeypatch.setattr(stacks, "_ENTRIES", 50)
    monkeypatch.setattr(bias_reduced, "_ENTRIES", 50)
    for effects in ("none", "plant + year"):
        fit = rg.ols(absorbed("y ~ x + z", effects), DATA, weights=weights).fit(
            "CR2", cluster="firm"
        )
        agrees_with_clubsandwich(pickle.loads(pickle.dumps(fit)), R[case]["cr2"][effects])


def test_freedom_survives_a_cluster_with_leverage_near_one():
    frame = DATA.assign(x=DATA.x.mask(DATA.t == 1, 1e5))
    fit = rg.ols("y ~ x", frame).fit("CR2", cluster="t")
    full = np.linalg.qr(fit.model.exog, mode="complete")[0][:, 2:]
    p = full.T * np.linalg.pinv(fit.model.exog)[1] / np.linalg.norm(full, axis=1)
    close(fit.t_test("x").df, [np.trace(p.T @ p) ** 2 / ((p.T @ p) ** 2).sum()], 1e-6)


@pytest.mark.parametrize("clusters", [40, 150])
def test_freedom_is_that_of_the_hat_matrix(clusters):
    groups = np.arange(150) % clusters
    fit = rg.ols("y ~ x + z", DATA).fit("CR2", cluster=groups)
    pull, same = np.linalg.pinv(fit.model.exog), groups == groups[:, None]
    rest = np.eye(150) - fit.model.exog @ pull
    values, vectors = np.linalg.eigh(rest * same)
    weights = pull[1:] @ (vectors / np.sqrt(values)) @ vectors.T
    weights = np.linalg.solve(np.linalg.cholesky(pull[1:] @ pull[1:].T), weights)
    p = (np.eye(clusters)[groups].T[:, None] * weights) @ rest
    blocks = np.einsum("gsi,hti->ghst", p, p)
    spread = (blocks * blocks.swapaxes(2, 3)).sum() + (blocks.trace(0, 2, 3) ** 2).sum()
    close(fit.f_test("x, z").df_denom, 6 / spread - 1)
    close(fit.t_test("x").df, [1 / (blocks[..., 0, 0] ** 2).sum()])


def test_a_large_cluster_needs_no_square_matrix():
    """With only a mean and equal clusters, both are the t test on the clusters' means."""
    y = np.random.default_rng(0).normal(size=(4, 100_000))
    model = rg.ols("y ~ 1", pd.DataFrame({"y": y.ravel(), "g": np.arange(4).repeat(100_000)}))
    for cov_type in ("CR2", "CR3"):
        test = model.fit(cov_type, cluster="g").t_test("Intercept")
        close([test.sd[0], test.df[0]], [y.mean(axis=1).std(ddof=1) / 2, 3])


@pytest.mark.parametrize("cov_type", ["CR2", "CR3"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_cubic_in_calendar_years(cov_type, weights):
    far, near = (
        rg.ols("y ~ x + year + I(year**2) + I(year**3)", frame, weights=weights)
        .fit(cov_type, cluster="firm")
        .t_test("x, I(year**3)")
        for frame in (DATA.assign(year=DATA.year + 2010), DATA)
    )
    close([far.sd, far.df], [near.sd, near.df])


def test_what_rests_on_one_cluster():
    model = rg.ols("y ~ x + I(firm == 12)", DATA)
    with warned("No standard error", "firm == 12", "cluster"):
        errors = model.fit("CR3", cluster="firm").bse
    assert errors.isna().tolist() == [False, True, False]
    with warned("single cluster", "too small"):
        model.fit("CR2", cluster="firm")


@pytest.mark.parametrize("cluster", ["firm", ["year", "firm"]])
@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("y ~ x + I(firm == 12)", "firm == 12"),
        ("y ~ x + I(firm != 12)", "firm != 12"),
        ("y ~ x + C(arm)", "C(arm)[T.9]"),
        ("y ~ x + C(arm, Treatment(9))", "[T.0]"),
        ("y ~ x + C(np.maximum(arm, 3), Treatment(9))", "[T.3"),
        ("y ~ x + treated | firm + f", "treated"),
        ("y ~ [x ~ v + u] + treated", "treated"),
    ],
)
def test_plain_clusters_name_a_dummy_for_one_of_them(formula, name, cluster):
    model, alone = rg.iv if "[" in formula else rg.ols, DATA.firm == 12
    data = DATA.assign(treated=alone * (DATA.t % 2), arm=(DATA.firm % 5).mask(alone, 9))
    with warned("single cluster", name, "too small"):
        mentions(model(formula, data).fit(cluster=cluster).summary(), "single cluster")


@pytest.mark.filterwarnings("error")
def test_a_dummy_for_two_clusters_is_found_across_partitions():
    data = DATA.sort_values("firm", ignore_index=True)
    data["rare"] = data.index.isin([1, len(data) - 2])
    split = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    close(*(rg.ols("y ~ x + rare", own).fit(cluster="firm").bse for own in (split, data)))
    with warned("single cluster"):
        rg.ols("y ~ x + I(firm == 12)", split).fit(cluster="firm")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cov_type", ["CR2", "CR3"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_absorbed_clusters_need_no_warning(cov_type, weights):
    fit = rg.ols("y ~ x + z | firm + year", DATA, weights=weights).fit(cov_type, cluster="firm")
    mentions(fit.summary(), cov_type, "firm (11 clusters)")


@pytest.mark.parametrize("cov_type", ["CR2", "CR3"])
def test_refusals(cov_type, monkeypatch):
    model = rg.ols("y ~ x | year", DATA)
    with refused("needs cluster="):
        model.fit(cov_type)
    with refused("only one cluster"):
        model.fit(cov_type, cluster=np.ones(150))
    with refused("one cluster variable"):
        model.fit(cov_type, cluster=["firm", "year"])
    with refused("GMM", "2sls"):
        rg.iv(IV, DATA).fit(method="gmm", cov_type=cov_type, cluster="firm")
    monkeypatch.setattr(hat, "MAX_LEVELS", 8)
    with refused("cut across clusters", "cov_type='cluster'"):
        model.fit(cov_type, cluster="firm")


def test_four_covariances_fit_on_a_page():
    fit = rg.ols("y ~ x + z", DATA).fit()
    table = fit.compare_cov("nonrobust", "cluster", "CR2", "CR3", cluster="firm")
    assert max(map(len, str(table).splitlines())) <= 80
    ratios = np.sqrt(np.diag(R["plain"]["cr3"])) / fit.bse
    close(table.to_frame()["CR3 ratio"], ratios)
    mentions(table, "Ratio to nonrobust", *(f"{ratio:.2f}" for ratio in ratios))


def test_htz_with_too_little_freedom():
    fit = rg.ols("y ~ x + z + u + v + C(year)", DATA).fit("CR2", cluster="firm")
    with refused("degrees of freedom", "fewer"):
        fit.f_test("x, z, u, C(year)")
    mentions(fit.summary(), "not available", "Satterthwaite")


@may_warn
@pytest.mark.parametrize("seed", range(5))
def test_htz_where_every_row_is_fitted_exactly(seed):
    data = pd.DataFrame(np.random.default_rng(seed).normal(size=(6, 6)), columns=list("yabcde"))
    model = rg.ols("y ~ a + b + c + d + e", data, weights=[2] * 6, weight_type="frequency")
    assert np.isnan(model.fit("CR2", cluster=np.arange(6)).fvalue)


def test_clusters_span_dask_partitions():
    split = pytest.importorskip("dask.dataframe").from_pandas(DATA.reset_index(), npartitions=3)
    fit = rg.ols("y ~ x + z | plant + year", split, weights="w").fit("CR2", cluster="firm")
    agrees_with_clubsandwich(fit, R["weighted"]["cr2"]["plant + year"])
    close_cov(rg.ols("y ~ x + z", split).fit("CR3", cluster="firm").cov_params(), R["plain"]["cr3"])
