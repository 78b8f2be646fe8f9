"""Cases in which one small term decides the answer: a threshold, a weight, a degree of freedom."""

import math
from fractions import Fraction

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support import close, exact_ols, is_regression_of, make_data, refused, same_fit, warned

import regress as rg
from regress import data_problems as dp
from regress.numerics.blocks import Block, Dummies
from regress.numerics.distributions import f_pvalue
from regress.numerics.exact import exact_product


@pytest.mark.parametrize("size", [1, 2**40])
def test_exact_products_of_terms_that_all_add_up(size):
    rng, rational = np.random.default_rng(0), np.frompyfunc(Fraction, 1, 1)
    dense, matrix = rng.uniform(0.9, 1, (8, 60)), rng.uniform(0.9, 1, (62, 2))
    slopes = Dummies(np.arange(8) % 2, np.array([60, 61]), rng.uniform(0.9, 1, 8) * size)
    block = Block(dense, np.arange(60), 62, (slopes,))
    leading, remainder = map(rational, exact_product(block, matrix))
    expected = rational(block.to_array()) @ rational(matrix)
    assert np.abs((leading + remainder) / expected - 1).max() < 1e-26


def test_weighted_coefficients_far_below_their_errors():
    rng = np.random.default_rng(0)
    x, w = rng.uniform(1, 20, 24), np.tile([1, 2, 4], 8)
    powers = x[:, None] ** np.arange(5)
    noise = exact_ols(rng.normal(size=24).repeat(w), *powers.repeat(w, axis=0).T[1:]).resid
    frame = pd.DataFrame(powers, columns=list("oabcd"))
    frame = frame.assign(y=powers.sum(axis=1) + 1e9 * noise[w.cumsum() - 1], w=w)
    repeated = frame.loc[frame.index.repeat(w)]
    expected = exact_ols(repeated.y, *(repeated[name] for name in "abcd"))
    close(rg.ols("y ~ a + b + c + d", frame, weights="w").fit().params, expected.params, 1e-13)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_float32_dependency_is_found_in_any_units(df, unit):
    df = df.assign(a=df.x * unit, c=df.z * unit, total=(df.x + df.z) * unit)
    with warned("total"):
        fit = rg.ols("y ~ a + c + total", df.astype({"total": "float32"})).fit()
    same_fit(fit, rg.ols("y ~ a + c", df).fit())


def test_a_regressor_that_is_a_sum_of_weakly_linked_effects():
    rng = np.random.default_rng(0)
    worker = np.arange(3000).repeat(4)
    firm = (worker // 2 + rng.integers(0, 8, len(worker))) % 1500
    frame = make_data(len(worker)).assign(worker=worker, firm=firm)
    frame["both"] = rng.normal(size=3000)[worker] + rng.normal(size=1500)[firm]
    with warned("both is absorbed"):
        fit = rg.ols("y ~ x + both | worker + firm", frame).fit()
    same_fit(fit, rg.ols("y ~ x | worker + firm", frame).fit())


def test_a_prediction_must_keep_every_dependency_closely(df):
    df = df.assign(x2=2 * df.x, z2=2 * df.z)
    with warned("x2", "z2"):
        fit = rg.ols("y ~ x + z + x2 + z2", df).fit()
    new = df[:3].assign(x2=df.x2[:3] + np.array([0, 1, 1e-5]))
    with warned("NaN in 2 rows"):
        predicted = fit.predict(new)
    close(predicted[0], smf.ols("y ~ x + z", df).fit().fittedvalues[0])
    assert predicted[1:].isna().all()


def test_robust_errors_of_a_group_with_far_less_noise(df):
    df["y"] *= np.where(df.g == "a", 1e-4, 1)
    fit = rg.ols("y ~ 0 + g", df).fit(cov_type="HC0")
    close(fit.bse, df.groupby("g").y.sem(ddof=0))


def test_a_leverage_near_one_is_not_one(df):
    df.loc[0, "x"] = 10_000
    fit = rg.ols("y ~ x + z", df).fit(cov_type="HC3")
    close(fit.bse, exact_ols(df.y, df.x, df.z).bse["HC3"], 1e-8)


@pytest.mark.parametrize("cov_type", ["HC4", "HC5"])
def test_a_row_with_its_own_dummy_is_as_if_left_out(df, cov_type):
    df = df.assign(x=np.exp(df.x / 2), own=np.arange(len(df)) == 0)
    with warned("Leverage is 1"):
        fit = rg.ols("y ~ x + z + own", df).fit(cov_type=cov_type)
    expected = rg.ols("y ~ x + z", df[1:]).fit(cov_type=cov_type).bse
    close(fit.bse[expected.index], expected)


def test_a_small_negative_two_way_variance_becomes_the_larger_one_way():
    firm, year = np.divmod(np.arange(16), 4)
    quiet = 1e-4 * ((-1.0) ** (firm + year) + firm / 10 + year / 20)
    frame = pd.concat(
        [
            pd.DataFrame({"y": quiet, "g": "a", "firm": firm, "year": year}),
            pd.DataFrame({"y": firm + year, "g": "b", "firm": firm + 4, "year": year + 4}),
        ]
    )
    with warned("not positive semi-definite"):
        fit = rg.ols("y ~ 0 + g", frame).fit(cluster=["firm", "year"])
    by_firm = smf.ols("y ~ 0 + g", frame).fit(cov_type="cluster", cov_kwds={"groups": frame.firm})
    close(fit.bse.iloc[0], by_firm.bse.iloc[0], 1e-6)


@pytest.mark.parametrize(
    ("cov_type", "options"), [("cluster", {"df_correction": False}), ("hac-panel", {"maxlags": 2})]
)
def test_degrees_of_freedom_as_in_statsmodels(df, cov_type, options):
    keywords = {"groups": np.arange(60) // 10, **options}
    arguments = {"cov_type": cov_type, "cov_kwds": keywords, "use_t": True}
    ours = rg.ols("y ~ x + z", df).fit(**arguments, conventions="statsmodels")
    close(ours.conf_int(), smf.ols("y ~ x + z", df).fit(**arguments).conf_int())


def test_default_lags_of_a_long_series():
    frame = make_data(5000)
    lags = {"maxlags": 9, "use_correction": True}  # 4 (n / 100)^(2/9), of Newey and West (1994)
    expected = smf.ols("y ~ x", frame).fit(cov_type="HAC", cov_kwds=lags)
    close(rg.ols("y ~ x", frame).fit(cov_type="HAC").bse, expected.bse)


def test_jackknife_of_many_slopes_on_many_rows():
    frame = make_data(9000).assign(cell=np.arange(9000) // 3 % 40, state=np.arange(9000) % 3)
    fit = rg.ols("y ~ C(cell):x", frame).fit(cov_type="CR3", cluster="state")
    X = np.column_stack([np.ones(9000), pd.get_dummies(frame.cell).mul(frame.x, axis=0)])
    whole, *without = (
        np.linalg.lstsq(X[frame.state != state], frame.y[frame.state != state], rcond=None)[0]
        for state in (-1, 0, 1, 2)
    )
    close(fit.bse, np.sqrt(2 / 3 * ((without - whole) ** 2).sum(axis=0)))


def test_f_with_infinite_degrees_of_freedom():
    close(f_pvalue(2.5, 3, math.inf), stats.f.sf(2.5, 3, 1e9), 1e-6)


def test_contrasts_are_tested_together_against_their_own_nulls(df):
    null = "x = 0.4, z = -1"
    test = rg.ols("y ~ x + z", df).fit().t_test(null).f_test()
    close(test.statistic, smf.ols("y ~ x + z", df).fit().f_test(null).fvalue)


@pytest.mark.parametrize(
    ("unit", "matrix"), [(1, [[0, 1, 1], [0, 1, 1 + 2**-20]]), (1e-12, [[0, 1, 0], [0, 1, 1e-12]])]
)
def test_nearly_parallel_restrictions_both_count(df, unit, matrix):
    test = rg.ols("y ~ x + z", df.assign(z=df.z * unit)).fit().f_test(np.array(matrix))
    close([test.statistic, test.df_num], [smf.ols("y ~ x + z", df).fit().fvalue, 2], 1e-8)


def test_restrictions_that_barely_contradict_each_other(df):
    with refused("contradict"):
        rg.ols("y ~ x + z", df).fit().f_test("x = 0.5, x = 0.50001")


def test_the_sample_counts_among_random_bootstrap_draws(df):
    fit = rg.ols("y ~ x + z", df).fit()
    for null in ("x = 100", "x = 100, z = 100"):
        assert fit.wild_bootstrap(null, reps=99, seed=0).pvalue == 1 / 100


def test_scaling_without_centring_across_partitions(df):
    fit = rg.ols("y ~ scale(x, center=False)", dd.from_pandas(df, npartitions=3)).fit()
    is_regression_of(fit, df.y, df.x / np.sqrt(df.x @ df.x / 59))


def test_models_that_are_only_nearly_nested(df):
    smaller = rg.ols("y ~ I(x + w / 100)", df).fit()
    with refused("not nested"):
        rg.ols("y ~ x + z", df).fit().compare_f_test(smaller)


def test_each_repeat_of_a_row_has_its_own_spread_and_leverage(df):
    df["f"] = 1 + df.index % 3
    fit = rg.ols("y ~ x + z", df, weights="f", weight_type="frequency").fit()
    repeated = df.loc[df.index.repeat(df.f)]
    expected = smf.ols("y ~ x + z", repeated).fit()
    close(fit.get_prediction().se_obs, expected.get_prediction(df).se_obs)
    leverage = np.bincount(repeated.firm, expected.get_influence().hat_matrix_diag)
    close(dp.influence(fit, cluster="firm").leverage, leverage)


def test_leaving_out_a_row_with_its_own_dummy_leaves_the_variance(df):
    fit = rg.ols("y ~ x + own", df.assign(own=df.index == 0)).fit()
    close(fit.get_influence().sigma2_not_obsi[0], smf.ols("y ~ x", df[1:]).fit().scale)


def test_sargan_after_liml_is_n_r_squared_of_its_residuals(df):
    df["d"] = df.x + df.z + df.w
    fit = rg.iv("y ~ [d ~ x + z]", df).fit(method="liml")
    auxiliary = smf.ols("e ~ x + z", df.assign(e=fit.resid)).fit()
    close(fit.overidentification_test().statistic, 60 * auxiliary.rsquared)
