"""Multiple imputation: the pooling against mice, and the imputing against known truths."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from support import (
    blank,
    close,
    exact_ols,
    make_data,
    may_warn,
    mentions,
    reference,
    reference_data,
    refused,
    warned,
)

import regress as rg
from regress import data_problems as dp
from regress.data_problems.imputation import Imputed
from regress.inference.pooling import pool
from regress.numerics.matching import match

MICE = reference("missing")


@pytest.fixture
def gappy():
    frame = blank(make_data(120), "x", range(0, 120, 5))
    return blank(blank(frame, "g", range(1, 120, 9)), "y", [2, 33, 50])


def cube(values):
    return values**3


def impute(formula, data, m=3, **options):
    return dp.multiple_imputation(formula, data, m, seed=0, iterations=3, **options)


def from_mice(weights=None, **options):
    """Our pooling of fits to the data that mice completed."""
    draws = reference_data("missing").groupby("draw")
    fits = [rg.ols("y ~ g + x + z", own, weights=weights).fit(**options) for _, own in draws]
    return Imputed(fits, {}, 0, pool([fit._coefficients for fit in fits]), (), ())


def obeys_rubin(pooled, singles, names=slice(None), rtol=1e-9):
    """`singles` are someone else's (estimates, errors) for each completed data set."""
    estimates, errors = np.array(singles, dtype=float).transpose(1, 0, 2)
    between = (1 + 1 / len(singles)) * estimates.var(axis=0, ddof=1)
    assert between.all()
    close(pooled.params[names], estimates.mean(axis=0), rtol)
    close(pooled.bse[names], np.sqrt((errors**2).mean(axis=0) + between), rtol)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("classical", {}),
        ("weighted", {"weights": "w"}),
        ("HC1", {"cov_type": "HC1"}),
        ("normal", {"use_t": False}),
    ],
)
def test_pooling_agrees_with_mice(case, options):
    ours = from_mice(**options).tidy()
    for column in ("estimate", "std_error", "df", "fmi"):
        close(ours[column], MICE[case][column])


def test_contrasts_and_joint_tests_agree_with_mice():
    pooled = from_mice()
    total = pooled.t_test("x + z = 0")
    expected = [MICE["contrast"][key][3] for key in ("estimate", "std_error", "df")]
    close([total.values[0], total.errors[0], total.df[0]], expected)
    for test, values in (
        (pooled.f_test("g"), MICE["D1"]["g"]),
        (pooled.wald_test_terms()["g"], MICE["D1"]["g"]),
        (pooled.t_test("g").f_test(), MICE["D1"]["g"]),
        (pooled.f_test("g, x = 0, z = 0"), MICE["D1"]["slopes"]),
        (from_mice(use_t=False).f_test("g"), MICE["D1_normal"]),
    ):
        close([test.statistic, test.df_num, test.df_denom, test.pvalue], values)
    close(pooled.f_test("x = 0").pvalue, pooled.pvalues["x"])
    close(pooled.rsquared, MICE["rsquared"])


def test_joint_degrees_of_freedom_with_two_imputations(df):
    """Marchenko and Reiter (2009): (k + 1) / 2 times those of Barnard and Rubin."""
    fits = [rg.ols("y ~ x + z", data).fit() for data in (df, df.assign(y=df.y + df.x / 2))]
    names = ["x", "z"]
    within = np.mean([fit.cov_params().loc[names, names] for fit in fits], axis=0)
    between = np.cov([fit.params[names] for fit in fits], rowvar=False)
    increase = 1.5 * np.trace(np.linalg.solve(within, between)) / 2
    share = increase / (1 + increase)
    freedom = 1 / (share**2 + 1 / ((1 - share) * 57 * 58 / 60))
    close(pool([fit._coefficients for fit in fits]).f_test("x = 0, z = 0").df_denom, 1.5 * freedom)


def test_joint_test_with_few_imputations_or_clusters(gappy):
    assert 0 < impute("y ~ x + g", gappy, m=2).f_test("g").df_denom < 116
    few = gappy.assign(region=gappy.firm % 5)
    assert 0 < impute("y ~ x + g", few, m=5, cluster="region").f_test("g").df_denom < 4


def simulate(make, formula, term, truth, samples):
    """Over samples: the bias of imputation, its coverage, and the same for listwise deletion."""
    rng, records = np.random.default_rng(0), []
    for _ in range(samples):
        data = make(rng)
        pooled = dp.multiple_imputation(formula, data, 5, rng)
        for fit in (pooled, rg.ols(formula, data).fit()):
            low, high = fit.conf_int().loc[term]
            records += [fit.params[term] - truth, low < truth < high]
    return np.reshape(records, (samples, 4)).mean(axis=0)


def population(rng, n, square=0, product=0):
    z = rng.normal(size=n)
    x = 0.5 * z + rng.normal(size=n)
    y = x + z + square * x**2 + product * x * z + rng.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, "z": z})


def test_imputation_removes_the_bias_of_deletion_and_covers():
    def make(rng):  # x goes missing where y is high
        data = population(rng, 2000)
        data["y"] += 2 * rng.normal(size=len(data))
        return data.assign(x=data.x.mask(rng.random(len(data)) < expit(0.6 * data.y - 1)))

    bias, coverage, listwise_bias, listwise_coverage = simulate(make, "y ~ x + z", "x", 1, 200)
    assert abs(bias) < 0.02
    assert 0.91 <= coverage <= 0.99
    assert listwise_bias < -0.15
    assert listwise_coverage < 0.25


@pytest.mark.parametrize(("kind", "term"), [("square", "I(x ** 2)"), ("product", "x:z")])
def test_squares_and_interactions_are_not_diluted(kind, term):
    def make(rng):
        return blank(population(rng, 3000, **{kind: 1}), "x", range(0, 3000, 3))

    # Imputing x from y and z alone would lose about 0.15.
    assert abs(simulate(make, f"y ~ x + z + {term}", term, 1, 3)[0]) < 0.04


@pytest.mark.parametrize(
    ("formula", "term", "shape"),
    [
        ("y ~ x + z + I(x**2)", "I(x ** 2)", np.round),
        ("y ~ xx + x + z", "xx", lambda x: x),
    ],
)
def test_a_square_is_covered_where_its_tails_have_no_donors(formula, term, shape):
    def make(rng):
        z = rng.normal(size=300)
        x = shape(0.5 * z + rng.normal(size=300))
        y = x + z + x**2 + rng.normal(size=300)
        x[rng.random(300) < expit(0.45 * y - 1.5)] = np.nan
        return pd.DataFrame({"y": y, "x": x, "xx": x**2, "z": z})

    # Copying the donors' values gives a bias of 0.15, and covers half the time.
    bias, coverage, *_ = simulate(make, formula, term, 1, 40)
    assert abs(bias) < 0.04
    assert coverage >= 0.85


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("y ~ x + z + I(x * z)", "y ~ x + z + x:z"),
        ("y ~ bs(x, df=4)", "y ~ bs(x, df=4, extrapolation='extend')"),
    ],
)
def test_spelling_does_not_change_the_imputations(formula, same):
    data = thinned(lambda u: 4 * u).assign(z=np.random.default_rng(1).normal(size=400))
    first, second = impute(formula, data), impute(same, data)
    close(*([own.x for own in pooled.completed] for pooled in (first, second)))
    close(first.params.to_numpy(), second.params.to_numpy())


@pytest.mark.parametrize("terms", ["x + I(x > 5)", "I(x - z)", "log(x / z)"])
def test_every_kind_of_term_reaches_a_tail_without_donors(terms):
    rng = np.random.default_rng(0)
    x, z = rng.normal(5, 1, 600), rng.uniform(1, 1.1, 600)
    y = x + rng.normal(0, 0.3, 600)
    data = pd.DataFrame({"y": y, "x": np.where(y > 6, np.nan, x), "z": z})
    imputed = np.mean([own.x[y > 7] for own in impute(f"y ~ {terms}", data, 10).completed])
    assert imputed > data.x.max()
    assert abs(imputed - x[y > 7].mean()) < 0.3


@pytest.mark.parametrize("terms", ["bs(x, df=4, upper_bound=4)", "x + log(z - x)"])
def test_imputed_values_stay_where_the_terms_have_a_value(terms):
    pooled = impute(f"y ~ {terms}", thinned(lambda u: 4 * u).assign(z=4.0))
    assert pooled.nobs == 400
    assert max(own.x.max() for own in pooled.completed) <= 4


def test_a_spline_is_covered_where_its_tails_have_no_donors():
    rng, slopes = np.random.default_rng(0), []
    for _ in range(20):
        data = population(rng, 400, square=1)
        data["x"] = data.x.mask(rng.random(400) < expit(0.7 * data.y - 1.5))
        pooled = dp.multiple_imputation("y ~ bs(x, df=4) + z", data, 5, rng)
        slopes.append(pooled.pool(lambda fit: fit.marginal_effects("x", at={"x": 1})).conf_int())
    low, high = np.vstack(slopes).T
    assert abs(np.mean(low + high) / 2 - 3) < 0.25  # within the observed values, 0.7 too steep
    assert np.mean((low < 3) & (high > 3)) >= 0.85


@pytest.mark.parametrize("gappy", ["x", "w"])
@pytest.mark.parametrize(
    ("term", "function"),
    [
        ("I(x / w)", np.divide),
        ("log(x / w)", lambda x, w: np.log(x / w)),
        ("I(log(x) * (w > 1))", lambda x, w: np.log(x) * (w > 1)),
    ],
)
def test_a_function_of_two_columns_is_not_diluted(term, function, gappy):
    def make(rng):
        x, w = rng.lognormal(0, 0.7, (2, 2000))
        data = pd.DataFrame({"y": function(x, w) + rng.normal(0, 0.5, 2000), "x": x, "w": w})
        return blank(data, gappy, range(0, 2000, 3))

    # Imputing from x, w and their product alone loses a fifth of the ratio's slope.
    assert abs(simulate(make, f"y ~ {term}", term, 1, 12)[0]) < 0.03


def test_values_beyond_the_donors_keep_the_column_s_kind():
    rng = np.random.default_rng(0)
    size = rng.gamma(2, 20, 400)
    data = pd.DataFrame({"y": size + rng.normal(0, 3, 400)})
    hidden = (size > 110) | (size < 6)
    for values, formula in [
        (pd.Series(size.clip(0, 127).round()).astype("Int8"), "y ~ x"),
        (pd.Series(size, dtype="float32"), "y ~ x + sqrt(x)"),
    ]:
        gappy = data.assign(x=values.mask(hidden))
        filled = dp.multiple_imputation(formula, gappy, 2, 0).completed[0].x
        assert filled.dtype == values.dtype
        assert 0 < filled.min() < 6
        assert abs(filled[size > 110].mean() - values[size > 110].mean()) < 5
    capped = pd.Series(size.clip(0, 50)).mask(size > 70)
    assert impute("y ~ x", data.assign(x=capped)).completed[0].x.max() == 50


def thinned(shape):
    """A column that is the more often missing the higher it is."""
    rng = np.random.default_rng(0)
    latent, noise = rng.normal(size=(2, 400))
    data = pd.DataFrame({"y": latent + noise / 2, "x": shape(expit(1.7 * latent))})
    return data.assign(x=data.x.mask(rng.random(400) < expit(1.5 * data.y - 1)))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + I(x**2)", "x ~ y"])
@pytest.mark.parametrize(
    ("shape", "is_possible"),
    [
        (lambda u: u, lambda x: x.between(0, 1)),
        (lambda u: 2 * u - 1, lambda x: x.between(-1, 1)),
        (lambda u: 100 * u, lambda x: x.between(0, 100)),
        (lambda u: np.ceil(12 * u), lambda x: x.isin(range(1, 13))),
        (lambda u: 5 * np.round(40 * u), lambda x: x % 5 == 0),
        (lambda u: np.round(40 * u).astype("float32") / 4, lambda x: x % 0.25 == 0),
        (lambda u: np.minimum(500 * u, 445), lambda x: x <= 445),
    ],
)
def test_imputed_values_are_possible(formula, shape, is_possible):
    for data in dp.multiple_imputation(formula, thinned(shape), 3, 0, iterations=2).completed:
        assert is_possible(data.x).all()


def test_summary_says_how_far_imputed_values_went():
    data = thinned(lambda u: 4 * u)
    pooled = impute("y ~ x", data)
    highest = max(own.x.max() for own in pooled.completed)
    assert f"to {highest:.3f} (observed: " in pooled.summary().notes[-1]
    assert f"to {data.x.max():.3f})" in pooled.summary().notes[-1]
    assert "beyond" not in str(impute("y ~ x", thinned(np.round)))


def test_a_true_or_false_response_is_computed_from_its_column(gappy):
    pooled = impute("I(y > 2) ~ x + I(x**2)", gappy)
    fits = [smf.ols("I(1 * (y > 2)) ~ x + I(x**2)", data).fit() for data in pooled.completed]
    obeys_rubin(pooled, [(fit.params, fit.bse) for fit in fits])


def test_categorical_keeps_every_level_s_effect():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        data = population(rng, 3000)
        utility = np.c_[0 * data.z, data.z, -data.z, data.x] + rng.gumbel(size=(3000, 4))
        data["y"] += np.array([0, 1, -1, 0.5])[utility.argmax(axis=1)]
        data["g"] = np.array(list("abcd"))[utility.argmax(axis=1)]
        pooled = impute("y ~ g + x + z", blank(data, "g", range(0, 3000, 3)))
        errors.append(pooled.params - rg.ols("y ~ g + x + z", data).fit().params)
    assert (abs(np.mean(errors, axis=0)) < 0.05).all()


def test_absorbed_effects_inform_the_imputation():
    rng, firm = np.random.default_rng(0), np.arange(4000) // 8
    data, effect = population(rng, 4000), rng.normal(0, 2, (2, 500))[:, firm]
    data = data.assign(firm=firm, x=data.x + effect[0], y=data.y + 2 * effect.sum(axis=0))
    pooled = dp.multiple_imputation("y ~ x + z | firm", blank(data, "x", range(0, 4000, 3)), 5, 0)
    assert (abs(pooled.params - 1) < 2.5 * pooled.bse).all()


def test_auxiliary_column_recovers_information(gappy):
    proxy = blank(gappy.assign(proxy=make_data(120).x + gappy.w / 10), "proxy", [0, 7])
    plain, helped = (impute("y ~ x + z", proxy, 20, auxiliary=a) for a in ((), ["proxy", "g"]))
    assert helped.fmi["x"] < plain.fmi["x"] / 2
    assert list(helped.completed[0]) == ["y", "x", "z", "proxy", "g"]
    assert helped.completed[0].notna().all(axis=None)


@pytest.mark.parametrize("dimensions", [1, 3])
def test_donors_are_the_nearest_and_ties_all_have_a_chance(dimensions):
    rng = np.random.default_rng(0)
    offered, wanted = rng.normal(size=(dimensions, 60)), rng.normal(0, 2, (dimensions, 500))
    distances = np.linalg.norm(offered[:, None] - wanted[:, :, None], axis=0)
    ranks = distances.argsort().argsort()[
        np.arange(500), match(offered, wanted, 5, np.ones(60), rng)
    ]
    assert set(ranks) == set(range(5))
    tied = np.tile(np.arange(60.0) % 2, (dimensions, 1))
    chosen = match(tied, np.ones((dimensions, 500)), 5, np.ones(60), rng)
    assert set(chosen) == set(range(1, 60, 2))


@pytest.mark.parametrize("weights", [None, "w"])
def test_single_fits_are_statsmodels_on_the_completed_data(gappy, weights):
    formula = "y ~ x * g + cube(z) + np.log(x + 5)"
    pooled = impute(formula, gappy, weights=weights, cluster=gappy.firm.to_numpy())
    options = {"cov_type": "cluster", "cov_kwds": {"groups": gappy.firm}}
    singles = []
    for data in pooled.completed:
        fit = smf.wls(formula, data, weights=gappy.w if weights else 1.0).fit(**options)
        singles.append((fit.params, fit.bse))
    obeys_rubin(pooled, singles)
    assert (pooled.df < 11).all()


def test_absorbed_effects_and_instruments(gappy):
    pooled = impute("y ~ x + z | firm", blank(gappy, "firm", [7]))
    assert pooled.sample.dropped == {"missing firm": 1}
    fits = [smf.ols("y ~ x + z + C(firm)", data).fit() for data in pooled.completed]
    obeys_rubin(pooled, [(fit.params[["x", "z"]], fit.bse[["x", "z"]]) for fit in fits])
    noise = np.random.default_rng(1).normal(size=(2, 120))
    data = blank(gappy.assign(p=make_data(120).x + noise[0], q=noise[1]), "p", [3, 4, 8])
    for method in ("2sls", "liml", "gmm"):
        pooled = impute("y ~ z + [x ~ p + q]", data, method=method)
        fits = [rg.iv("y ~ z + [x ~ p + q]", own).fit(method=method) for own in pooled.completed]
        obeys_rubin(pooled, [(fit.params, fit.bse) for fit in fits])


def test_frequency_weights_are_repeated_rows(gappy):
    data = gappy.assign(times=np.arange(120) % 4)
    weighted = impute("y ~ x + z", data, weights="times", weight_type="frequency", cluster="firm")
    repeated = impute("y ~ x + z", data.loc[data.index.repeat(data.times)], cluster="firm")
    close(weighted.tidy().iloc[:, 1:], repeated.tidy().iloc[:, 1:])
    assert (weighted.nobs, weighted.filled) == (180, repeated.filled)
    assert weighted.complete_rows == repeated.complete_rows


def test_cubic_in_calendar_years_stays_exact(gappy):
    data = blank(gappy, "year", range(3, 120, 7))
    pooled = impute("y ~ year + I(year**2) + I(year**3)", data)
    fits = [exact_ols(d.y, d.year, d.year**2, d.year**3) for d in pooled.completed]
    obeys_rubin(pooled, [(fit.params, fit.bse["nonrobust"]) for fit in fits])
    centred = [
        rg.ols("y ~ t + I(t**2) + I(t**3)", d.assign(t=d.year - 2014)).fit()._coefficients
        for d in pooled.completed
    ]
    slope = pooled.t_test([0, 1, 2 * 2014, 3 * 2014**2])
    close([slope.values[0], slope.errors[0], slope.df[0]], [
        pool(centred).values[1], pool(centred).errors[1], pool(centred).df[1]
    ])  # fmt: skip
    ours, theirs = pooled.f_test(np.eye(4)[1:]), pool(centred).f_test(np.eye(4)[1:])
    close([ours.statistic, ours.df_denom], [theirs.statistic, theirs.df_denom])


@pytest.mark.parametrize("term", ["center(x)", "I(x - x.mean())"])
def test_transforms_mean_the_same_in_every_imputation(gappy, term):
    pooled, mean = impute(f"y ~ {term}", gappy), gappy.x.mean()
    fits = [smf.ols("y ~ x", data.assign(x=data.x - mean)).fit() for data in pooled.completed]
    obeys_rubin(pooled, [(fit.params, fit.bse) for fit in fits])
    first, second, _ = impute("y ~ bs(x, df=5)", gappy).fits
    close(first.model.exog[gappy.x.notna()], second.model.exog[gappy.x.notna()])


def test_other_estimates_pool(gappy):
    pooled = impute("y ~ x + I(x**2)", gappy)
    effect = pooled.pool(lambda fit: fit.marginal_effects("x", at={"x": 4}))
    slope = pooled.t_test("x + 8 * I(x**2) = 0")
    close([effect.values, effect.errors, effect.df], [slope.values, slope.errors, slope.df], 1e-7)
    with refused("marginal_effects"):
        pooled.pool(lambda fit: fit.params)


def test_completed_data_keep_observed_values_types_and_index(gappy):
    data = gappy.assign(
        g=gappy.g.astype("category"),
        b=gappy.b.astype("boolean").mask(gappy.index % 11 == 0),
        k=gappy.firm.astype("Int64").mask(gappy.index % 13 == 0),
    ).set_axis(np.arange(120) // 2)
    before, state = data.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    pooled = impute("y ~ x + g + b + C(k)", data)
    for completed in pooled.completed:
        original = data[completed.columns]
        pd.testing.assert_frame_equal(completed.mask(original.isna().to_numpy()), original)
        assert completed.notna().all(axis=None)
        assert all(completed[name].isin(original[name].dropna()).all() for name in "gbk")
    assert pooled.filled == {name: data[name].isna().sum() for name in ("y", "x", "g", "b", "k")}
    pd.testing.assert_frame_equal(data, before)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    again = pickle.loads(pickle.dumps(pooled))
    assert str(again) == str(impute("y ~ x + g + b + C(k)", data))
    assert not again.params.equals(dp.multiple_imputation(again.model.formula, data, 3, 1).params)


def test_subset_is_fixed_before_imputing_and_lends_no_donors(gappy):
    pooled = impute("y ~ x + z", gappy, subset="z > 2 and not x > 6")
    inside = gappy.query("z > 2 and not x > 6")
    close(pooled.tidy().iloc[:, 1:], impute("y ~ x + z", inside).tidy().iloc[:, 1:])


def test_clusters_and_weights_are_never_imputed(gappy):
    data = blank(blank(gappy, "firm", [1, 3]), "w", [4])
    pooled = impute("y ~ x + firm + w", data, cluster="firm", weights="w")
    assert pooled.sample.dropped == {"missing firm": 2, "missing w": 1}


def test_columns_with_the_same_gaps_keep_their_tie(gappy):
    completed = impute("y ~ x + square", gappy.assign(square=gappy.x**2)).completed[0]
    close(completed.square, completed.x**2, atol=1e-10)
    years = blank(gappy, "year", np.flatnonzero(gappy.y > gappy.y.quantile(0.8))).year
    data = gappy.assign(year=years, square=years**2)
    completed = impute("y ~ square + year", data).completed[0]
    assert (completed.square == completed.year.round() ** 2).all()
    completed = impute("y ~ x + rate", gappy.assign(rate=np.exp(gappy.x / 3))).completed[0]
    close(completed.rate, np.exp(completed.x / 3))
    dummies = {name: (1.0 * (gappy.g == name)).mask(gappy.g.isna()) for name in "ac"}
    completed = impute("y ~ x + a + c", gappy.assign(**dummies)).completed[0]
    assert not (completed.a * completed.c).any()


def test_without_gaps_it_is_the_ordinary_fit(df):
    pooled, fit = impute("y ~ x + g", df), rg.ols("y ~ x + g", df).fit()
    close([pooled.params, pooled.bse], [fit.params, fit.bse])
    close(pooled.f_test("g").statistic, fit.f_test("g").statistic)
    mentions(pooled, "Nothing was missing")


def test_mean_alone_and_constant_column(gappy):
    assert abs(impute("y ~ 1", gappy).params["Intercept"] - gappy.y.mean()) < 0.1
    with warned("collinear", "one"):
        pooled = impute("y ~ x + one", blank(gappy.assign(one=1.0), "one", [5, 6]))
    assert pooled.tidy().set_index("term").isna().all(axis=1).tolist() == [False, False, True]
    mentions(pooled, "one omitted")


def test_collinearity_that_imputing_would_hide_is_named(gappy):
    with warned("collinear", "twice = 2 * x"):
        impute("y ~ x + twice", gappy.assign(twice=2 * make_data(120).x))
    with warned("collinear", "size"):
        impute("y ~ z + size | firm", blank(gappy.assign(size=gappy.firm**2), "size", [0, 9, 17]))


def test_level_with_no_observed_value_is_named(gappy):
    with warned("x is never observed where C(firm) is 3"):
        pooled = impute("y ~ x + C(firm)", gappy.assign(x=gappy.x.mask(gappy.firm == 3)))
    mentions(pooled, "never observed")


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + empty", {}, "empty has no usable value"),
        ("y ~ x", {"auxiliary": "empty"}, "empty is observed in 0 rows"),
        ("y ~ x + z + rare", {}, "rare is observed in 2 rows"),
        ("y ~ x", {"auxiliary": "zz"}, "no column 'zz'"),
        ("y ~ x", {"auxiliary": "huge"}, "huge has infinite values"),
        ("y ~ lag(x)", {"time": "t"}, "lag(x) depends on other rows"),
        ("y ~ x.rank()", {}, "x.rank() depends on other rows"),
        ("y ~ x + log(z - 2)", {}, "infinite or undefined"),
        ("y ~ x", {"m": 1}, "whole number from 2"),
        ("y ~ x", {"m": 10**6}, "10,000"),
        ("y ~ x", {"donors": 2.5}, "donors=2.5"),
        ("y ~ x", {"seed": -1}, "seed"),
        ("y ~ x", {"covtype": "HC1"}, "cov_type"),
        ("y ~ x", {"on_collinear": "ridge"}, "ridge"),
        ("y ~ x", {"weights": "many", "weight_type": "frequency"}, "at most 20,000,000"),
    ],
)
def test_refusals(gappy, formula, options, words):
    data = gappy.assign(
        empty=np.nan, rare=gappy.w.where(gappy.index < 2), huge=np.inf, t=gappy.index, many=10**9
    )
    with refused(words):
        dp.multiple_imputation(formula, data, **options)


def test_summary(gappy):
    text = str(impute("y ~ x + I(x**2) + g", gappy, cov_type="HC1"))
    complete = len(gappy.dropna())
    mentions(text, "Observations 120", f"Complete rows {complete}", "x (24)", "FMI", "HC1")
    assert max(map(len, text.splitlines())) <= 80


def test_compare_missing(gappy):
    def half(values):
        return values / 2

    formula, options = "y ~ half(x) + g", {"cov_type": "HC3", "weights": "w"}
    compared = dp.compare_missing(formula, gappy, m=3, seed=0, iterations=3, **options)
    fits = {
        "Listwise": rg.ols(formula, gappy, weights="w").fit("HC3"),
        "Indicators": rg.ols(formula, gappy, weights="w", missing="indicator").fit("HC3"),
        "Imputation": dp.multiple_imputation(formula, gappy, 3, 0, iterations=3, **options),
    }
    for title, fit in fits.items():
        shown = compared.to_frame()[title][["half(x)", "half(x) (se)", "Observations"]]
        close(shown, [fit.params["half(x)"], fit.bse["half(x)"], fit.nobs])
    mentions(compared, "x_missing", "g[T.missing]", "biased")


@may_warn
def test_compare_missing_without_complete_rows(df):
    compared = dp.compare_missing("y ~ x + z", blank(blank(df, "x", range(30)), "z", range(30, 60)))
    assert compared.listwise is None
    mentions(compared, "No rows are left")
