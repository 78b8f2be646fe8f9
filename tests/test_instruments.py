"""Instrumental variables, against ivreg, linearmodels and the textbook's formulas."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats
from support import blank, close, may_warn, mentions, reference, reference_data, refused, warned

import regress as rg

DATA = reference_data("panel_iv").assign(noise=np.random.default_rng(0).normal(size=400))
ONE, TWO = "y ~ 1 + x + [d1 ~ z1 + z2 + z3]", "y ~ 1 + x + [d1 + d2 ~ z1 + z2 + z3]"
METHODS = ["2sls", "liml", "gmm"]
COVARIANCES = {
    "classical": {"cov_type": "nonrobust"},
    "HC1": {"cov_type": "HC1"},
    "HC3": {"cov_type": "HC3"},
    "cluster": {"cluster": "firm"},
    "two-way": {"cluster": ["state", "year"]},
    "CR2": {"cov_type": "CR2", "cluster": "firm"},
    "CR3": {"cov_type": "CR3", "cluster": "firm"},
    "HAC": {"cov_type": "HAC", "maxlags": 3},
}
every_covariance = pytest.mark.parametrize("options", COVARIANCES.values(), ids=COVARIANCES)


def partialled(*columns):
    controls = np.column_stack([np.ones(len(DATA)), DATA.x])
    values = DATA[list(columns)].to_numpy()
    return values - controls @ np.linalg.lstsq(controls, values, rcond=None)[0]


def test_card():
    regions = " + ".join(f"reg66{i}" for i in range(2, 10))
    formula = f"lwage ~ exper + expersq + black + smsa + south + smsa66 + {regions}"
    fit = rg.iv(f"{formula} + [educ ~ nearc4]", rg.datasets.load("card")).fit()
    close([fit.params["educ"], fit.bse["educ"]], [0.131504, 0.054964], 0, 5e-7)
    close(fit.first_stage.f_tests["educ"].statistic, 13.26, 0, 5e-3)
    found = fit.anderson_rubin().confidence_set
    mentions(fit.summary(), "educ: F(1, 2,994) = 13.26", "may be weak", f"educ: {found}")
    assert max(map(len, str(fit.summary()).splitlines())) <= 80


@pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "w")])
def test_agrees_with_ivreg(case, weights):
    expected, fit = reference("panel_iv")["ivreg"][case], rg.iv(TWO, DATA, weights=weights).fit()
    close(fit.params, expected["params"])
    close(fit.rsquared, expected["rsquared"])
    for cov_type, errors in expected["bse"].items():
        close(fit.with_cov(cov_type).bse, errors)
    for own, name in ((fit, "classical"), (fit.with_cov("HC1"), "robust")):
        close(
            [*own.first_stage.diagnostics.f, own.endogeneity_test().statistic], expected[name][:3]
        )
    if weights is None:  # ivreg centres weighted residuals without their weights
        close(fit.overidentification_test().statistic, expected["classical"][3])


@pytest.mark.parametrize("formula", [ONE, TWO, "y ~ 0 + x + [d1 ~ z1 + z2]", "y ~ 0 + [d1 ~ z1]"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("method", METHODS)
def test_agrees_with_linearmodels(method, weights, formula):
    peer = pytest.importorskip("linearmodels.iv")
    model = {"2sls": peer.IV2SLS, "liml": peer.IVLIML, "gmm": peer.IVGMM}[method]
    for name, kind, details in [
        ("classical", "unadjusted", {}),
        ("HC1", "robust", {}),
        ("cluster", "clustered", {"clusters": DATA.firm}),
        ("HAC", "kernel", {"bandwidth": 3}),
    ]:
        weighting = {"weight_type": kind, **details} if method == "gmm" else {}
        expected = model.from_formula(formula, DATA, weights=DATA.get(weights), **weighting)
        expected = expected.fit(cov_type=kind, debiased=True, **details)
        fit = rg.iv(formula, DATA, weights=weights).fit(method=method, **COVARIANCES[name])
        close(fit.params, expected.params)
        if (method, name) != ("gmm", "classical"):  # there, linearmodels centres the residuals
            close(fit.bse, expected.std_errors)
        if method == "liml":
            close(fit.kappa, expected.kappa)
        if method == "gmm" and name != "classical" and "z2" in formula:
            two_stage = rg.iv(formula, DATA, weights=weights).fit(**COVARIANCES[name])
            for own in (fit, fit.with_cov("nonrobust"), two_stage):
                close(own.overidentification_test().statistic, expected.j_stat.stat)


def test_gmm_is_robust_by_default_and_keeps_its_weight_matrix():
    model = rg.iv(TWO, DATA)
    fit = model.fit(method="gmm")
    assert (fit.cov_type, model.fit(method="gmm", cluster="firm").cov_type) == ("HC1", "cluster")
    close(fit.with_cov(cluster="firm").params, fit.params)


@may_warn
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_absorbed_effects_equal_dummies(method, cov_type):
    fit, full = (
        rg.iv(formula, DATA, weights="w").fit(cov_type, method=method)
        for formula in (f"{TWO} | firm + year", f"{TWO} + C(firm) + C(year)")
    )
    close(fit.params, full.params[-3:])
    if (method, cov_type) != ("gmm", "HC1"):  # with dummies, GMM also reweights the effects
        close(fit.bse, full.bse[-3:])
        close(fit.predict(DATA), full.fittedvalues, atol=1e-9)
    close(fit.first_stage.diagnostics, full.first_stage.diagnostics)
    close(fit.first_stage.kleibergen_paap, full.first_stage.kleibergen_paap)
    for test in ("anderson_rubin", "endogeneity_test"):
        close(getattr(fit, test)().pvalue, getattr(full, test)().pvalue, 1e-8)


def test_gmm_with_effects_is_gmm_on_the_deviations():
    within = DATA - DATA.groupby("firm").transform("mean")
    fit = rg.iv(f"{TWO} | firm", DATA).fit(method="gmm", cluster="firm", use_correction=False)
    expected = rg.iv(f"{TWO} - 1", within).fit(
        method="gmm", cluster=DATA.firm, use_correction=False
    )
    close([fit.params, fit.bse], [expected.params, expected.bse])


def statistics(fit):
    tests = (fit.anderson_rubin(), fit.overidentification_test(), fit.endogeneity_test())
    strength = fit.first_stage
    return [
        *(test.statistic for test in (*tests, strength.underidentification_test())),
        *np.ravel(tests[0].confidence_set.intervals),
        strength.effective_f,
        fit.params.iloc[-1],
        fit.bse.iloc[-1],
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["classical", "HC3", "cluster"])
def test_frequency_weights_repeat_rows(method, name):
    data, options = DATA.assign(n=np.ceil(DATA.w)), {"method": method, **COVARIANCES[name]}
    fit = rg.iv(ONE, data, weights="n", weight_type="frequency").fit(**options)
    repeated = rg.iv(ONE, data.loc[data.index.repeat(data.n)]).fit(**options)
    close(statistics(fit), statistics(repeated))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("effects", ["", "| state"])
def test_ill_conditioned_columns_change_nothing(method, effects):
    data = ((DATA * 1024).round() / 1024).assign(t=DATA.year + 2010, s=DATA.town + 2000)
    hard = (
        "I(y + 1e9) ~ t + I(t**2) + I(t**3) + [I(d1 + 1e9) ~ I(z1 * 1e-9) + s + I(s**2) + I(s**3)]"
    )
    easy = "y ~ poly(year, 3) + [d1 ~ z1 + poly(town, 3)]"
    fits = (rg.iv(f + effects, data).fit("HC1", method=method) for f in (hard, easy))
    close(*map(statistics, fits))


@every_covariance
@may_warn
def test_tests_are_those_of_the_auxiliary_regressions(options):
    data = blank(DATA, "y", [3, 5])
    fit, used = rg.iv(TWO, data, weights="w").fit(**options), data.dropna()

    def regression(formula, **columns):
        return rg.ols(formula, used.assign(**columns), weights="w").fit(**options)

    def same(test, expected):
        close([test.statistic, test.pvalue], [expected.statistic, expected.pvalue], 1e-8)

    right, zero = "x + z1 + z2 + z3", "z1 = z2 = z3 = 0"
    stages = {name: regression(f"{name} ~ {right}") for name in ("d1", "d2")}
    for name, stage in stages.items():
        close(fit.first_stage[name].tidy().iloc[:, 1:], stage.tidy().iloc[:, 1:], 1e-8)
    added = regression("y ~ x + d1 + d2 + v1 + v2", v1=stages["d1"].resid, v2=stages["d2"].resid)
    same(fit.first_stage.f_tests["d2"], stages["d2"].f_test(zero))
    same(fit.endogeneity_test(), added.f_test("v1 = v2 = 0"))
    reduced = regression(f"I(y - d1 + 0.4 * d2) ~ {right}").f_test(zero)
    if options is not COVARIANCES["two-way"]:  # which needs a repair here, and is tested below
        same(fit.anderson_rubin({"d2": -0.4, "d1": 1}), reduced)


def test_effective_f():
    fit, z = rg.iv(ONE, DATA).fit(cluster="firm"), partialled("z1", "z2", "z3")
    stage = rg.ols("d1 ~ x + z1 + z2 + z3", DATA).fit(cluster="firm")
    slopes, covariance = stage.params.to_numpy()[2:], stage.cov_params().to_numpy()[2:, 2:]
    close(fit.first_stage.effective_f, ((z @ slopes) ** 2).sum() / np.trace(covariance @ z.T @ z))
    shares = np.linalg.eigvals(covariance @ z.T @ z).real
    df = 21 * shares.sum() ** 2 / (shares @ shares + 20 * shares.sum() * shares.max())
    close(fit.first_stage.critical_value, stats.ncx2.ppf(0.95, df, 10 * df) / df, 1e-7)
    classical = fit.with_cov("nonrobust").first_stage
    close(classical.effective_f, classical.diagnostics.classical_f["d1"])
    assert "Anderson" not in str(rg.iv("y ~ x + [d1 ~ z1]", DATA).fit().summary())


def test_kleibergen_paap_by_the_papers_formulas():
    z, d, n = partialled("z1", "z2", "z3"), partialled("d1", "d2"), len(DATA)
    z, d = (own @ np.linalg.inv(linalg.sqrtm(own.T @ own)) for own in (z, d))
    left, values, right = np.linalg.svd(theta := z.T @ d)
    select = np.kron(right[1:], left[:, 1:].T)
    distance = select @ theta.ravel("F")

    def rk(errors):
        scores = (errors[:, :, None] * z[:, None, :]).reshape(n, -1) @ select.T
        return distance @ np.linalg.solve(scores.T @ scores, distance)

    strength = rg.iv(TWO, DATA).fit("HC1").first_stage
    close(strength.kleibergen_paap, rk(d - z @ theta) / 3 * (n - 5) / n)
    close(strength.underidentification_test().statistic, rk(d))
    close(strength.cragg_donald, values[-1] ** 2 / (1 - values[-1] ** 2) * (n - 5) / 3)
    assert np.isnan(strength.effective_f)


@pytest.mark.parametrize("name", [name for name in COVARIANCES if name != "two-way"])
@pytest.mark.parametrize("instruments", ["z1 + z2", "noise", "noise + z3"])
def test_the_confidence_set_is_what_the_test_accepts(name, instruments):
    options = COVARIANCES[name]
    fit = rg.iv(f"y ~ x + [d1 ~ {instruments}]", DATA).fit(**options)
    found = fit.anderson_rubin(alpha=0.1).confidence_set

    def pvalue(value):
        reduced = rg.ols(f"y ~ x + {instruments}", DATA.assign(y=DATA.y - value * DATA.d1))
        return reduced.fit(**options).f_test(instruments.replace("+", "=") + " = 0").pvalue

    for end in filter(np.isfinite, np.ravel(found.intervals)):
        assert (pvalue(end - 1e-8 * abs(end)) > 0.1) != (pvalue(end + 1e-8 * abs(end)) > 0.1)
    for value in [-1e6, -3, 0, 0.7, 1.1, 1.5, 4]:
        assert (value in found) == (pvalue(value) > 0.1)


@may_warn
@pytest.mark.parametrize("seed", [4, 25, 34])
def test_the_confidence_set_misses_no_piece_where_the_covariance_is_negative(seed):
    z1, z2, x, u, e = np.random.default_rng(seed).normal(size=(5, 60))
    a, b, d, y = np.arange(60) % 6, np.arange(60) // 10, z1 / 2 + u, u + e
    frame = pd.DataFrame({"y": y, "d": d, "x": x, "z1": z1, "z2": z2, "a": a, "b": b})
    fit = rg.iv("y ~ x + [d ~ z1 + z2]", frame).fit(cluster=["a", "b"])
    Z = np.column_stack([np.ones(60), x, z1, z2])
    pull, (first, second) = np.linalg.pinv(Z), (own == own[:, None] for own in (a, b))

    def pvalues(values):
        targets = y - np.c_[values] * d
        scores = (targets - targets @ (Z @ pull))[:, None] * pull[2:]
        either, both = (
            scores @ pairs @ scores.swapaxes(1, 2) * 6 / 5 * 59 / 56
            for pairs in (1.0 * (first | second), 1.0 * first + second)
        )
        cov = np.where(np.linalg.eigvalsh(either)[:, :1, None] > 0, either, both)
        slopes = (targets @ pull[2:].T)[..., None]
        return stats.f.sf((slopes * np.linalg.solve(cov, slopes)).sum(axis=(1, 2)) / 2, 2, 5)

    found = fit.anderson_rubin().confidence_set
    ends = np.array([*filter(np.isfinite, np.ravel(found.intervals))])
    assert len(found.intervals) > 2
    assert ((pvalues(ends - 1e-7) > 0.05) != (pvalues(ends + 1e-7) > 0.05)).all()
    grid = np.tan(np.linspace(-1.57, 1.57, 5000))
    assert [value in found for value in grid] == (pvalues(grid) > 0.05).tolist()
    middles = (ends[1:] + ends[:-1]) / 2
    tests = [fit.anderson_rubin(value) for value in middles]
    close([test.pvalue for test in tests], pvalues(middles), 1e-8)
    mentions(" ".join(map(str, tests)), "stands in")


def test_the_confidence_set_takes_every_shape():
    def shape(formula, **options):
        return rg.iv(formula, DATA).fit(**options).anderson_rubin().confidence_set

    assert shape("y ~ x + [d1 ~ z1]").is_bounded
    assert shape("y ~ [d1 ~ z1 + x]").is_empty
    assert shape("y ~ x + [d1 ~ noise]").intervals == ((-np.inf, np.inf),)
    (low, left), (right, high) = shape("y ~ x + [noise ~ z1]").intervals
    assert -np.inf == low < left < 0 < right < high == np.inf


def test_terms_may_share_a_variable_and_be_categorical():
    data = DATA.assign(b=DATA.d1 > 0, n=(DATA.d1 > 0) * 1.0)
    data = blank(data.assign(nx=data.n * data.x, zx=data.z1 * data.x), "y", [0])
    fit = rg.iv("y ~ x + [b + b:x ~ z1 + z1:x]", data).fit("HC1")
    expected = rg.iv("y ~ x + [n + nx ~ z1 + zx]", data).fit("HC1")
    close([fit.params, fit.bse], [expected.params, expected.bse])
    close(fit.first_stage["b[T.True]:x"].bse, expected.first_stage["nx"].bse)
    close(fit.predict(data[["x", "b"]])[1:], expected.fittedvalues)


def test_instruments_may_give_a_combination_of_regressors_exactly():
    card = rg.datasets.load("card")  # exper = age - educ - 6
    fit = rg.iv("lwage ~ [educ + exper ~ nearc4 + age]", card).fit()
    expected = rg.iv("lwage ~ age + [educ ~ nearc4]", card).fit().endogeneity_test()
    close(fit.endogeneity_test().pvalue, expected.pvalue)
    copied = rg.iv("y ~ [d1 ~ I(2 * d1)]", DATA).fit("HC1")
    close(copied.bse, rg.ols("y ~ d1", DATA).fit("HC1").bse)
    assert copied.first_stage.effective_f == np.inf
    with refused("exactly"):
        copied.endogeneity_test()


def test_redundant_columns_are_omitted_and_named():
    expected = rg.iv("y ~ x + [d1 ~ z1]", DATA).fit()
    model = rg.iv("y ~ x + I(2 * x) + [d1 + I(d1 - x) ~ z1 + I(3 * z1)]", DATA)
    with warned("I(2 * x) = 2", "I(3 * z1) = 3", "I(d1 - x) ="):
        fit = model.fit()
    close(fit.bse.dropna(), expected.bse)
    close(fit.anderson_rubin(1).statistic, expected.anderson_rubin(1).statistic)
    with refused("collinear"):
        model.fit(on_collinear="raise")


@may_warn
def test_dummy_instruments_may_overlap_the_effects():
    fit = rg.iv("y ~ [d1 ~ C(state):C(year)] | year", DATA).fit()
    full = rg.iv("y ~ C(year) + [d1 ~ C(state):C(year)]", DATA).fit()
    close([fit.params, fit.bse], [full.params[-1:], full.bse[-1:]])


def test_a_control_that_dummies_determine_is_the_one_omitted():
    with warned("treated"):
        fit = rg.iv("y ~ treated + C(state) + [d1 ~ z1]", DATA.assign(treated=DATA.state > 2)).fit()
    assert list(fit.omitted) == ["treated[T.True]"]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ [d1 + d2 ~ z1]", ["too few instruments: 1 for 2"]),
        ("y ~ [d1 + d2 ~ z1 + I(2 * z1)]", ["too few instruments", "I(2 * z1) = 2"]),
        ("y ~ x + [d1 ~ z1 + I(x + 1)]", ["instrument I(x + 1) adds nothing to the controls"]),
        ("y ~ [d1 ~ state] | firm", ["state is absorbed by the fixed effects"]),
        ("y ~ [d1 ~ z1 + C(state)] | firm", ["instrument C(state)", "absorbed"]),
        ("y ~ [state ~ z1] | firm", ["No endogenous regressor", "absorbed"]),
        ("y ~ [d1 ~ d1 + z1]", ["d1 is listed both as endogenous and as an instrument"]),
        ("y ~ d1 + [d1 ~ z1]", ["d1 is listed both as a control and as endogenous"]),
        ("y ~ [d1 ~ unrelated]", ["uncorrelated with d1"]),
        ("y ~ [d1 ~ C(row)]", ["first stage fits perfectly"]),
        ("y ~ d1", ["needs instruments"]),
    ],
)
def test_a_model_that_is_not_identified_is_refused(formula, words):
    data = DATA[:80].assign(row=range(80))
    data["unrelated"] = rg.ols("z1 ~ d1", data).fit().resid
    with refused(*words):
        rg.iv(formula, data).fit()


@may_warn
def test_statistics_without_meaning_are_refused():
    fit = rg.iv("y ~ [d1 + d2 ~ z1 + z2]", DATA).fit()
    with refused("exactly identified"):
        fit.overidentification_test()
    for value in ({"d1": 0}, [1, 2, 3], "d1", np.nan):
        with refused("a finite value for each of d1, d2"):
            fit.anderson_rubin(value)
    with refused("not an endogenous regressor"):
        fit.first_stage["z1"]
    with refused("needs instruments"):
        rg.ols("y ~ x", DATA).fit().anderson_rubin()
    with refused("method='3sls'"):
        rg.iv(ONE, DATA).fit(method="3sls")
    many = rg.iv("y ~ [d1 ~ z1 + C(year)]", DATA)
    with refused("too little rank"):
        many.fit(method="gmm", cluster="state")
    mentions(many.fit(cluster="state").summary(), "d1: not available")
    perfect = rg.iv("I(x - d1) ~ x + [d1 ~ z1 + z2]", DATA).fit(method="liml")
    close(perfect.params, [0, 1, -1], atol=1e-12)
    mentions(perfect.summary(), "perfect")
    with refused("perfect"):
        perfect.overidentification_test()


@pytest.mark.parametrize(
    ("method", "cov_type"), [("2sls", "nonrobust"), ("liml", "nonrobust"), ("gmm", "HC1")]
)
def test_overidentification_counts_absorbed_effects(method, cov_type):
    """With two rows to a level, absorbing is differencing, which halves the rows."""
    peer = pytest.importorskip("linearmodels.iv")
    fit = rg.iv(f"{ONE} | pair", DATA.assign(pair=np.arange(400) // 2)).fit(cov_type, method=method)
    model = {"2sls": peer.IV2SLS, "liml": peer.IVLIML, "gmm": peer.IVGMM}[method]
    found = model.from_formula(ONE.replace("1 + ", "0 + ", 1), DATA.diff()[1::2]).fit()
    test = fit.overidentification_test()
    if method == "liml":
        close(test.statistic, 200 * (1 - 1 / found.kappa))
    elif method == "gmm":
        close(test.statistic, found.j_stat.stat)
    else:
        close(test.statistic, found.sargan.stat)
    mentions(test, "absorbed effects")


@pytest.mark.parametrize(
    "options",
    [
        {"cov_type": "HAC", "maxlags": 1, "time": "t", "unit": "pair"},
        {"cov_type": "HAC", "maxlags": 30, "time": "t", "unit": "pair"},
        {"cov_type": "DK", "maxlags": 0, "time": "pair"},
        {"cov_type": "conley", "lat": "lat", "lon": "t0", "cutoff_km": 1},
    ],
)
def test_overidentification_counts_no_effect_twice(options):
    """Each of these pools a pair's rows, wholly or in part, and must agree with differencing."""
    peer, (pair, t) = pytest.importorskip("linearmodels.iv"), np.divmod(np.arange(400), 2)
    fit = rg.iv(f"{ONE} | pair", DATA.assign(pair=pair, t=t, lat=pair / 4, t0=0)).fit(**options)
    found = peer.IVGMM.from_formula(ONE.replace("1 + ", "0 + ", 1), DATA.diff()[1::2]).fit()
    close(fit.overidentification_test().statistic, found.j_stat.stat)


@pytest.mark.parametrize("method", METHODS)
def test_on_dask(method):
    parts = pytest.importorskip("dask.dataframe").from_pandas(DATA, npartitions=3)
    fit, expected = (
        rg.iv(f"{ONE} | year", data).fit(method=method, cluster="firm") for data in (parts, DATA)
    )
    assert str(fit.summary()) == str(expected.summary())
    close(fit.first_stage["d1"].bse, expected.first_stage["d1"].bse)
    close(fit.fixed_effects()["year"], expected.fixed_effects()["year"])


def test_an_automatic_bandwidth_serves_every_test():
    fit = rg.iv(ONE, DATA).fit("HAC", maxlags="auto")
    width = optimize.brentq(
        lambda width: fit.with_cov("HAC", bandwidth=width).bse["d1"] - fit.bse["d1"], 1, 20
    )
    mentions(fit.summary(), f"Andrews bandwidth {width:.4g}")
    for value in np.ravel(fit.anderson_rubin().confidence_set.intervals):
        reduced = rg.ols("y ~ x + z1 + z2 + z3", DATA.assign(y=DATA.y - value * DATA.d1))
        close(reduced.fit("HAC", bandwidth=width).f_test("z1 = z2 = z3 = 0").pvalue, 0.05, 1e-8)
    assert np.isfinite(statistics(fit)).all()


def test_results_pickle():
    fit = rg.iv(f"{ONE} | year", DATA).fit(method="gmm")
    expected = statistics(fit)
    close(statistics(pickle.loads(pickle.dumps(fit))), expected, 0)
    assert isinstance(pickle.loads(pickle.dumps(fit.first_stage["d1"])).params, pd.Series)


def test_the_test_of_endogeneity_needs_a_row_to_spare():
    with refused("too few rows"):
        rg.iv("y ~ x + [d1 ~ z1]", DATA.head(4)).fit().endogeneity_test()
