"""Absorbed effects, against explicit dummies and fixest."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu
from support import close, exact_ols, may_warn, mentions, reference, reference_data, refused, warned

import regress as rg

PANEL = reference_data("panel_iv")
CROWDED = PANEL[PANEL.groupby("worker").y.transform("size") > 1]
SLOPES = ["x", "d1"]


def dummies(effects):
    return " + ".join(":".join(f"C({f})" for f in term.split(":")) for term in effects.split(" + "))


@pytest.mark.parametrize("case", reference("panel_iv")["absorbed"], ids=lambda c: c["effects"])
def test_agrees_with_fixest(case):
    model, d1 = (rg.iv, "[d1 ~ z1 + z2]") if case["instrumented"] else (rg.ols, "d1")
    weights = "w" if case["weighted"] else None
    fit = model(f"y ~ x + {d1} | {case['effects']}", PANEL, weights=weights).fit()
    assert fit.nobs == case["nobs"]
    close(fit.params, case["params"], 1e-8)
    for name, errors in case["bse"].items():
        close(
            (fit.with_cov(cluster=name) if name in PANEL else fit.with_cov(name)).bse, errors, 1e-8
        )
    close(fit.with_cov(cluster="town").pvalues, case["pvalues"], 1e-7)
    if not case["instrumented"]:  # there, fixest measures the second stage
        close([fit.rsquared, fit.rsquared_adj, fit.rsquared_within], case["r2"], 1e-8)


@may_warn
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "effects",
    ["worker", "firm + year", "worker + firm + year", "state + firm", "state:year + firm"],
)
def test_equals_explicit_dummies(effects, weights):
    fit = rg.ols(f"y ~ x + d1 | {effects}", CROWDED, weights=weights).fit()
    full = rg.ols(f"y ~ x + d1 + {dummies(effects)}", CROWDED, weights=weights).fit()
    assert list(fit.params.index) == SLOPES
    assert fit.df_resid == full.df_resid
    close(fit.params, full.params[SLOPES])
    for cov_type in ["nonrobust", "HC0", "HC1", "HC2", "HC3", "HC4", "HC5"]:
        close(fit.with_cov(cov_type).bse, full.with_cov(cov_type).bse[SLOPES], 1e-8)
    for name in ["rsquared", "rsquared_adj", "ssr", "ess", "llf", "aic", "bic"]:
        close(getattr(fit, name), getattr(full, name))
    close(fit.fvalue, full.f_test("x = 0, d1 = 0").statistic)
    close(fit.resid, full.resid, atol=1e-9)
    new = CROWDED.assign(x=CROWDED.z1)
    close(fit.predict(new), full.predict(new), atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC3"}, {"cluster": "town"}])
def test_frequency_weights_repeat_rows(options):
    data = PANEL.assign(n=np.ceil(PANEL.w / 2))
    formula = "y ~ x + d1 | worker + year"
    fit = rg.ols(formula, data, weights="n", weight_type="frequency").fit(**options)
    repeated = rg.ols(formula, data.loc[data.index.repeat(data.n)]).fit(**options)
    assert (fit.nobs, fit.df_resid) == (repeated.nobs, repeated.df_resid)
    close([fit.params, fit.bse], [repeated.params, repeated.bse])


KEYS = {
    "text": lambda key: "f" + key.astype(str),
    "numeric text": lambda key: key.astype(str),
    "float": lambda key: key / 10,
    "huge": lambda key: 2**62 - key * 10**15,
    "unsigned": lambda key: key.astype("uint8"),
    "nullable": lambda key: key.astype("Int64"),
    "date": lambda key: pd.Timestamp("2020") + pd.to_timedelta(key, "D"),
    "period": lambda key: key.map(lambda k: pd.Period("2000Q1") + k),
    "unused categories": lambda key: pd.Categorical(key, range(40, -1, -1)),
    "mixed": lambda key: key.map(lambda k: k if k % 2 else f"f{k}"),
}


@pytest.mark.parametrize("recode", KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("effects", ["firm + year", "firm:late"])
def test_any_key_type(recode, effects):
    plain = PANEL.assign(late=PANEL.year > 4)
    data = plain.assign(firm=recode(plain.firm))
    fit, expected = (rg.ols(f"y ~ x | {effects}", own).fit() for own in (data, plain))
    close([fit.params, fit.bse], [expected.params, expected.bse])
    close(fit.predict(data.iloc[:9]), expected.fittedvalues[:9])
    assert list(map(len, fit.fixed_effects().values())) == [
        len(plain.groupby(term.split(":"))) for term in effects.split(" + ")
    ]


def test_singletons_go_until_none_is_left():
    # Worker 101 is alone; without that row so is firm 50, and then worker 102.
    extra = PANEL.iloc[:3].assign(worker=[101, 102, 102], firm=[50, 50, 1])
    formula = "y ~ x | worker + firm"
    fit = rg.ols(formula, pd.concat([CROWDED, extra])).fit()
    assert fit.sample.dropped == {"in singleton groups": 3}
    mentions(fit.summary(), "3 in singleton groups", f"worker ({CROWDED.worker.nunique()})")
    close(fit.bse, rg.ols(formula, CROWDED).fit().bse)
    with warned("101", "NaN"):
        assert fit.predict(extra.iloc[:1]).isna().all()
    with refused("singleton"):
        rg.ols("y ~ x | row", PANEL.assign(row=PANEL.index)).fit()


def test_a_missing_key_drops_its_row():
    data = PANEL.assign(firm=PANEL.firm.mask(PANEL.index < 4))
    fit = rg.ols("y ~ x | firm:state + year", data).fit()
    assert fit.sample.dropped == {"missing firm": 4}
    close(fit.params, rg.ols("y ~ x | firm + year", PANEL[4:]).fit().params)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("term", ["town", "I(town / 7 + year * 1e6)", "I(town > 8)", "I(x * 0)"])
def test_an_absorbed_regressor_is_omitted_and_named(term, weights):
    expected = rg.ols("y ~ x | worker + year", PANEL, weights=weights).fit()
    with warned("absorbed by the fixed effects"):
        fit = rg.ols(f"y ~ {term} + x | worker + year", PANEL, weights=weights).fit()
    assert len(fit.omitted) == 1
    close([fit.params["x"], fit.bse["x"]], [expected.params["x"], expected.bse["x"]])


@may_warn
def test_changing_an_absorbed_regressor_has_no_prediction():
    fit = rg.ols("y ~ x + town | worker", CROWDED).fit()
    close(fit.predict(CROWDED), fit.fittedvalues)
    with warned("NaN"):
        assert fit.predict(CROWDED.assign(town=CROWDED.town + 1)).isna().all()


def test_effects_alone():
    fit = rg.ols("y ~ 1 | firm", PANEL).fit("HC1")
    assert fit.params.empty
    assert fit.tidy().empty
    close(fit.fixed_effects()["firm"], PANEL.groupby("firm").y.mean())
    close(fit.rsquared, rg.ols("y ~ C(firm)", PANEL).fit().rsquared)
    close(fit.rsquared_within, 0, atol=1e-12)
    mentions(fit.summary(), "firm (25)")


def test_a_response_that_the_effects_absorb_is_a_perfect_fit():
    with warned("perfect"):
        fit = rg.ols("y ~ x | worker + year", PANEL.assign(y=PANEL.town / 7 + PANEL.year)).fit()
    close(fit.params, [0], atol=1e-9)
    assert np.isnan(fit.rsquared_within)  # a share of nothing
    mentions(fit.summary(), "perfect")


@pytest.mark.parametrize("effects", ["state", "state + half"])
def test_a_cubic_in_calendar_years_stays_exact(effects):
    data = PANEL[:60].assign(t=PANEL.year + 2010.0, half=PANEL.worker % 2)
    fit = rg.ols(f"y ~ t + I(t**2) + I(t**3) | {effects}", data).fit("HC3")
    columns = pd.get_dummies(data[effects.split(" + ")].astype(str), drop_first=True)
    exact = exact_ols(data.y, data.t, data.t**2, data.t**3, *columns.to_numpy().T)
    close([fit.params, fit.bse], [exact.params[1:4], exact.bse["HC3"][1:4]], 1e-9)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", ["worker", "worker + firm + year"])
@pytest.mark.parametrize("formula", ["y ~ far + d1", "far ~ y + d1", "y ~ I(far + d1) + d1"])
def test_a_column_that_the_effects_nearly_span_loses_no_digits(formula, effects, weights):
    near = CROWDED.assign(far=(CROWDED.x * 1024).round() / 1024, d1=CROWDED.d1.round())
    spanned = sum(near[key] ** 2 % 17 for key in effects.split(" + "))
    data = near.assign(far=near.far + 98765431 * spanned + 1e9)
    fit, expected = (
        rg.ols(f"{formula} | {effects}", own, weights=weights).fit("HC3") for own in (data, near)
    )
    close([fit.params, fit.bse], [expected.params, expected.bse], 1e-12)
    close(fit.rsquared_within, expected.rsquared_within, 1e-12)
    close(fit.resid, expected.resid, 0, 1e-12)
    close(fit.predict(data), fit.fittedvalues, 1e-13, 1e-12)


@pytest.mark.parametrize("between", [0, 1, 30, 1e9])
@pytest.mark.parametrize("effects", ["state", "state + year"])
def test_long_groups_of_equal_values_keep_their_digits(effects, between):
    """In a balanced panel, what the effects leave is known from means."""
    state, year, _ = np.indices((4, 2, 25_000)).reshape(3, -1)
    x = (state % 2 * year + (np.arange(len(year)) % 7 == 0)) * 1.0
    y = (1024 * (x + np.random.default_rng(0).normal(size=len(x)))).round() / 1024
    data = pd.DataFrame({"x": x, "y": y, "state": state, "year": year})
    fit = rg.ols(f"y ~ x | {effects}", data.assign(x=x + between * state**2)).fit("HC0")
    left = data[["x", "y"]]
    for key in effects.split(" + "):
        left = left - left.groupby(data[key]).transform("mean")
    squares = (left.x**2).sum()
    slope = (left.x * left.y).sum() / squares
    resid = left.y - slope * left.x
    close([fit.params, fit.bse], [[slope], [(left.x**2 * resid**2).sum() ** 0.5 / squares]], 1e-12)
    close(fit.resid, resid, 0, 1e-11)


def test_a_chain_whose_effects_far_exceed_their_column():
    """The effects fit each of a mover's two cells, however unequal the weights."""
    rng = np.random.default_rng(8)
    worker, step, _ = np.indices((3000, 2, 2)).reshape(3, -1)
    x, y = rng.normal(size=(2, len(worker)))
    data = pd.DataFrame({"x": x + step, "y": y, "worker": worker, "firm": worker + step})
    data = data.assign(w=10 ** rng.uniform(0, 8, 3000)[worker], step=step)
    with warned("absorbed by the fixed effects"):
        fit = rg.ols("y ~ x + step | worker + firm", data, weights="w").fit()
    expected = rg.ols("y ~ x | worker:firm", data, weights="w").fit()
    close(fit.params["x"], expected.params["x"], 1e-12)
    assert data.w @ (fit.resid - expected.resid) ** 2 < 1e-18 * fit.ssr


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_a_column_too_extreme_to_square_is_named(scale):
    with refused("x is too large or too small"):
        rg.ols("y ~ x | worker + firm", PANEL.assign(x=PANEL.x * scale)).fit()


def test_the_effects_add_up_under_the_stated_normalisation():
    data = CROWDED.assign(firm="f" + CROWDED.firm.astype(str))
    fit = rg.ols("y ~ x | firm + year", data, weights="w").fit()
    full = rg.ols("y ~ 0 + C(firm) + C(year) + x", data, weights="w").fit().params
    effects = pickle.loads(pickle.dumps(fit)).fixed_effects()
    close(effects["firm"], [full[f"C(firm)[{firm}]"] for firm in sorted(set(data.firm))])
    close(effects["year"], [0, *(full[f"C(year)[T.{year}]"] for year in range(2, 9))])
    mentions(effects, "firm include the constant", "zero at its first level")
    crossed = rg.ols("y ~ x | worker + state:year", data).fit()
    worker, cell = crossed.fixed_effects().values()
    total = (
        worker[data.worker].to_numpy()
        + cell[list(zip(data.state, data.year, strict=True))].to_numpy()
    )
    close(total + crossed.params["x"] * data.x, crossed.fittedvalues, atol=1e-9)
    with refused("absorbs no effects"):
        rg.ols("y ~ x", data).fit().fixed_effects()


def test_separate_components_cost_a_parameter_less_and_cannot_be_mixed():
    other = CROWDED.assign(worker=CROWDED.worker + 100, firm=CROWDED.firm + 100, y=CROWDED.z1)
    data = pd.concat([CROWDED, other], ignore_index=True)
    fit = rg.ols("y ~ x | worker + firm", data).fit()
    columns = pd.get_dummies(data[["worker", "firm"]].astype(str)).to_numpy(float)
    assert fit.df_resid == len(data) - 1 - np.linalg.matrix_rank(columns)
    close(fit.fixed_effects()["firm"][[1, 101]], [0, 0])
    with warned("NaN in 1 row"):
        assert fit.predict(data[:2].assign(firm=[1, 101])).isna().tolist() == [False, True]
    with refused("firm has no level 999"):
        fit.predict(data[:1].assign(firm=999))


def chain(rng):
    """1,000 firms, each tied to the next by one worker."""
    firm = np.repeat(np.arange(1000), 12)
    worker = np.arange(len(firm)) // 3
    firm[11:-1:12] += 1
    return worker, firm


def few_movers(rng):
    worker = np.repeat(np.arange(6000), 4)
    return worker, worker // 10 + (rng.random(len(worker)) < 0.03) * rng.integers(
        -2, 3, len(worker)
    )


def clumps_on_a_chain(rng):
    """Well-mixed markets, which are dense to factorise, in a line that is slow to converge."""
    worker = np.repeat(np.arange(12000), 3)
    firm = worker // 600 * 150 + rng.integers(0, 150, len(worker))
    firm[1799:-1:1800] += 150
    return worker, firm


@pytest.mark.parametrize("graph", [chain, few_movers, clumps_on_a_chain])
def test_poorly_connected_data(graph):
    rng = np.random.default_rng(0)
    worker, firm = graph(rng)
    x = firm / 50 + rng.normal(size=len(firm))
    y = x + np.sqrt(firm + 2) + rng.normal(size=len(firm))
    data = pd.DataFrame({"y": y, "x": x, "worker": worker, "firm": firm})
    fit = rg.ols("y ~ x | worker + firm", data).fit()
    data = data.loc[fit.resid.index]
    workers, firms = (
        sparse.csc_array((np.ones(len(data)), (np.arange(len(data)), pd.factorize(data[key])[0])))
        for key in ("worker", "firm")
    )
    groups, labels = sparse.csgraph.connected_components(firms.T @ workers @ workers.T @ firms)
    free = np.setdiff1d(np.arange(len(labels)), np.unique(labels, return_index=True)[1])
    columns = sparse.hstack([workers, firms[:, free]], format="csc")
    solver, within = (
        splu((columns.T @ columns).tocsc(), "MMD_AT_PLUS_A"),
        data[["x", "y"]].to_numpy(),
    )
    for _ in range(2):
        within = within - columns @ solver.solve(columns.T @ within)
    slope = within[:, 0] @ within[:, 1] / (within[:, 0] @ within[:, 0])
    close(fit.params, [slope], 1e-10)
    close(fit.resid, within @ [-slope, 1], atol=1e-7)
    assert fit.df_resid == len(data) - 1 - workers.shape[1] - firms.shape[1] + groups
