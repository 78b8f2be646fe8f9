"""The single tests of the assumptions, against lmtest, statsmodels and brute force."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats
from statsmodels.stats.diagnostic import acorr_ljungbox, het_breuschpagan
from statsmodels.stats.stattools import jarque_bera
from support import blank, close, make_data, may_warn, mentions, reference, reference_data, refused

import regress as rg
from regress import assumptions as check

UNORDERED = [check.reset, check.breusch_pagan, check.white, check.jarque_bera]
SERIAL = [check.breusch_godfrey, check.ljung_box, check.durbin_watson]


def numbers(test):
    return [test.statistic, test.pvalue, *(df for df in (test.df_num, test.df_denom) if df)]


def chow(fit):
    return check.chow(fit, "z > 2.5")


def agree(first, second, tests, rtol=1e-8):
    for test in tests:
        close(numbers(test(first)), numbers(test(second)), rtol, atol=1e-13)


def panel(units=8, periods=14, seed=0):
    """Shuffled, with gaps."""
    frame = make_data(units * periods, seed)
    frame["firm"], frame["t"] = np.divmod(np.arange(len(frame)), periods)
    return frame.sample(frac=0.85, random_state=seed)


def lagged(frame, values, lag):
    known = pd.Series(np.asarray(values), pd.MultiIndex.from_frame(frame[["firm", "t"]]))
    return known.reindex(list(zip(frame.firm, frame.t - lag, strict=True))).to_numpy()


@pytest.mark.parametrize("case", reference("assumptions")["cases"], ids=lambda c: c["formula"])
def test_agrees_with_lmtest_on_shuffled_rows(case):
    data = reference_data("assumptions").head(case["rows"]).sample(frac=1, random_state=0)
    fit = rg.ols(case["formula"], data, time="t").fit("HC3")
    ours = {
        "reset": check.reset(fit),
        "reset_2": check.reset(fit, 2),
        "breusch_pagan": check.breusch_pagan(fit),
        "breusch_pagan_z": check.breusch_pagan(fit, "log(z)"),
        "white": check.white(fit),
        "breusch_godfrey": check.breusch_godfrey(fit),
        "breusch_godfrey_4": check.breusch_godfrey(fit, 4),
        "durbin_watson": check.durbin_watson(fit),
        "durbin_watson_less": check.durbin_watson(fit, "less"),
        "durbin_watson_both": check.durbin_watson(fit, "two-sided"),
        "chow": check.chow(fit, "t > 25"),
    }
    for name, test in ours.items():
        close(numbers(test), case[name], 1e-8)
    resid = sm.OLS.from_formula(case["formula"], data.sort_values("t")).fit().resid
    close(numbers(check.ljung_box(fit))[:2], acorr_ljungbox(resid).iloc[-1], 1e-8)
    test = check.jarque_bera(fit)
    *expected, skewness, kurtosis = jarque_bera(resid)
    close(numbers(test)[:2], expected, 1e-8)
    close([test.skewness, test.kurtosis], [skewness, kurtosis], 1e-8)
    mentions(test, f"Skewness {skewness:.2f} and kurtosis {kurtosis:.2f}")


def test_calendar_years_and_offsets_change_nothing():
    df = make_data(200).assign(t=np.arange(200))
    cubic = "y ~ x + year + I(year**2) + I(year**3)"
    far = rg.ols(cubic, df.assign(x=df.x + 1.7e9, y=df.y + 1e9), time="t").fit()
    near = rg.ols(cubic, df.assign(year=df.year - 2014), time="t").fit()
    agree(far, near, [*UNORDERED, *SERIAL, chow])
    assert check.white(far).df_num == 11  # year to the sixth, x times year to the third, and x²


def test_frequency_weights_repeat_rows(df):
    df["f"] = np.ceil(df.w)
    for formula in ("y ~ x + g", "y ~ x + z | firm"):
        weighted = rg.ols(formula, df, weights="f", weight_type="frequency").fit()
        repeated = rg.ols(formula, df.loc[df.index.repeat(df.f)]).fit()
        agree(weighted, repeated, [*UNORDERED, chow, lambda fit: check.white(fit, "log(z)")])
    with refused("Frequency weights"):
        check.ljung_box(weighted)


def test_analytic_weights_test_the_transformed_model(df):
    fit = rg.ols("y ~ x + z", df, weights="w").fit()
    root = np.sqrt(df.w)
    scaled = df.assign(y=df.y * root, x=df.x * root, z=df.z * root, root=root)
    transformed = rg.ols("y ~ 0 + root + x + z", scaled).fit()
    agree(fit, transformed, [*SERIAL, check.jarque_bera, lambda f: check.chow(f, df.b)])
    close(check.breusch_pagan(fit).statistic, het_breuschpagan(fit.resid * root, fit.model.exog)[0])
    powers = df.assign(f=fit.fittedvalues)
    wider = sm.WLS.from_formula("y ~ x + z + I(f**2) + I(f**3)", powers, weights=df.w).fit()
    close(check.reset(fit).statistic, wider.f_test(np.eye(5)[3:]).fvalue, 1e-8)


@pytest.mark.parametrize("effects", ["", " | firm"])
def test_sampling_weights_get_the_robust_score_test(df, effects):
    """The classical F would reject a true null several times too often."""
    fit = rg.ols(f"y ~ x + z{effects}", df, weights="w", weight_type="sampling").fit()
    X = sm.OLS.from_formula("y ~ x + z" + " + C(firm)" * bool(effects), df).exog
    e = sm.WLS(df.y, X, df.w).fit().resid.to_numpy()

    def scores(*columns):
        net = [sm.WLS(column, X, df.w).fit().resid * df.w * e for column in columns]
        sums = pd.concat(net, axis=1).groupby(df.firm if effects else df.index).sum()
        return sm.OLS(np.ones(len(sums)), sums).fit()

    fitted = df[["x", "z"]] @ fit.params[["x", "z"]]
    for test, own in [
        (check.reset(fit), scores(fitted**2, fitted**3)),
        (check.chow(fit, "b"), scores(df.b * 1.0, df.b * df.x, df.b * df.z)),
    ]:
        added = len(own.params)
        free = (own.nobs if effects else fit.df_resid) - added
        close(test.statistic, (own.nobs / own.ssr - 1) * free / added, 1e-8)
    close(check.breusch_godfrey(fit).statistic, scores(pd.Series(np.r_[0, e[:-1]])).ess)
    assert np.isnan(check.durbin_watson(fit).pvalue)


def test_durbin_watson_moments_across_blocks():
    """Against the traces with A as a sparse matrix, on more rows than one block holds."""
    df = panel(units=40, periods=1000)
    fit = rg.ols("y ~ x + t", df, time="t", unit="firm").fit()
    earlier, rows = lagged(df, np.arange(len(df)), 1), sparse.eye_array(len(df), format="csr")
    has, Q, free = np.isfinite(earlier), np.linalg.qr(fit.model.exog)[0], fit.df_resid
    D = rows[np.flatnonzero(has)] - rows[earlier[has].astype(int)]
    A = D.T @ D
    inner = Q.T @ (A @ Q)
    mean = (A.trace() - inner.trace()) / free
    square = (A @ A).trace() - 2 * np.sum((A @ Q) ** 2) + np.sum(inner**2)
    test = check.durbin_watson(fit)
    spread = np.sqrt(2 * (square / free - mean**2) / (free + 2))
    close(test.pvalue, stats.norm.cdf(test.statistic, mean, spread))


@pytest.mark.parametrize(("weights", "periods"), [(None, 10), ("w", 20)])
def test_absorbed_effects_are_dummies(weights, periods):
    df, options = panel(periods=periods), {"weights": weights, "time": "t", "unit": "firm"}
    absorbed = rg.ols("y ~ x + z | firm + g", df, **options).fit()
    dummies = rg.ols("y ~ x + z + C(firm) + g", df, **options).fit()
    agree(absorbed, dummies, [check.reset, check.wooldridge, check.durbin_watson])
    for test in (check.breusch_godfrey, check.ljung_box):
        close(test(absorbed).statistic, test(dummies).statistic)
        assert np.isnan([test(absorbed).pvalue, test(dummies).pvalue]).all()
    broken = rg.ols("y ~ (x + z) * b + C(firm) + g", df, **options).fit()
    close(numbers(check.chow(absorbed, "b"))[:3], broken.compare_f_test(dummies))
    mentions(check.breusch_godfrey(dummies), "wooldridge")


def test_short_groups_do_not_pass_for_heteroskedasticity():
    """With one variance for all errors, plain n R² is over 100 here, where x goes with the size."""
    rng, sizes = np.random.default_rng(0), np.tile([2, 10], 1500)
    firm, size = np.arange(3000).repeat(sizes), sizes.repeat(sizes)
    df = pd.DataFrame({"firm": firm, "x": size + rng.normal(size=len(firm))})
    fit = rg.ols("y ~ x | firm", df.assign(y=rng.normal(size=len(firm)))).fit()
    X, left = sm.add_constant(df.x), 1 - 1 / size
    assert het_breuschpagan(fit.resid, X)[0] > 100
    test = check.breusch_pagan(fit)
    close(test.statistic, left.sum() * sm.WLS(fit.resid**2 / left, X, left).fit().rsquared)
    assert min(test.pvalue, check.white(fit).pvalue, check.jarque_bera(fit).pvalue) > 0.05


def grouped(rng, size, groups):
    """Forty units in twenty periods, with independent errors and weights that go with x."""
    t, firm = np.divmod(np.arange(800), 40)
    g = {"sector:year": np.arange(800), "firm:spell": 20 * firm + t, "any": rng.permutation(800)}
    x, e, noise = rng.normal(size=(3, 800))
    columns = {"g": g[groups] // size, "x": x, "y": x + e, "w": np.exp(x / 2 + noise * 0.7)}
    return pd.DataFrame({"t": t, "firm": firm, **columns})


@pytest.mark.parametrize(
    ("size", "groups", "weights"), [(2, "sector:year", None), (5, "any", "w"), (2, "any", "w")]
)
def test_short_groups_leave_each_test_its_size(size, groups, weights):
    """Uncorrected, several of these reject 15 to 30% of the time."""
    rng, tests, rejected = np.random.default_rng(0), [*UNORDERED, *SERIAL[:2]], []
    options = {"weights": weights, "weight_type": "sampling"} if weights else {}
    for _ in range(150):
        fit = rg.ols(
            "y ~ x | g", grouped(rng, size, groups), time="t", unit="firm", **options
        ).fit()
        rejected.append([not test(fit).pvalue > 0.05 for test in tests])
    assert np.mean(rejected, axis=0).max() < 0.1


def test_ljung_box_has_the_exact_variance_where_groups_persist():
    df = grouped(np.random.default_rng(0), 4, "sector:year")
    fit = rg.ols("y ~ x | g", df, time="t", unit="firm").fit()
    e, M = fit.resid.to_numpy(), np.eye(800) - np.equal.outer(df.g.values, df.g.values) / 4
    terms = [
        (e @ L @ e / (e @ e) * M.trace() / 800) ** 2 / np.sum(L @ M * (M @ L))
        for L in (np.eye(800, k=40), np.eye(800, k=80))
    ]
    close(check.ljung_box(fit, 2).statistic, 800 * 802 * sum(terms))


def test_effects_for_stretches_of_time_do_not_pass_for_autocorrelation():
    df = grouped(np.random.default_rng(0), 4, "firm:spell")
    series = rg.ols("y ~ x | g", df.assign(t=20 * df.firm + df.t), time="t").fit()
    for test in (check.breusch_godfrey(series), check.ljung_box(series)):
        assert np.isnan(test.pvalue)
        mentions(test, "near in time")
    mentions(series.diagnose(), "near in time")
    fit = rg.ols("y ~ x | g", df, time="t", unit="firm").fit()
    now = fit.resid.groupby(df.g).diff()
    before = now.groupby(df.g).shift().dropna()
    slope = sm.OLS(now[before.index], before).fit(
        "pinv", "cluster", {"groups": df.firm[before.index]}
    )
    close(check.wooldridge(fit).statistic, slope.f_test(([[1]], [-0.5])).fvalue)


def test_wooldridge_refuses_units_that_mirror_each_other():
    fit = rg.ols("y ~ x | t", panel(units=2), time="t", unit="firm").fit()
    with refused("more units"):
        check.wooldridge(fit)


@may_warn
def test_omitted_columns_and_dropped_rows_do_not_count(df):
    df = blank(df.assign(t=np.arange(60)), "x", [3, 30])
    fit = rg.ols("y ~ x + I(2 * x) + z", df, time="t").fit()
    clean = rg.ols("y ~ x + z", df.dropna(), time="t").fit()
    agree(fit, clean, [*UNORDERED, *SERIAL, chow, lambda f: check.breusch_pagan(f, "w")])
    rank = check.rank(fit)
    assert (rank.columns, rank.rank, list(rank.omitted)) == (4, 3, ["I(2 * x)"])
    X = clean.model.exog
    close(rank.condition_index, np.linalg.cond(X / np.linalg.norm(X, axis=0)))
    mentions(rank, "Omitted", "I(2 * x)")


@pytest.mark.parametrize("kind", ["analytic", "sampling"])
@pytest.mark.parametrize("effects", ["", " | firm + g"])
def test_partitions_and_the_scale_of_weights_change_nothing(df, effects, kind):
    dd = pytest.importorskip("dask.dataframe")
    df = df.sort_values("firm", ignore_index=True)  # so that the subset empties a partition
    split = dd.from_pandas(df.assign(w=df.w * 1e14), npartitions=4)
    options = {"subset": "firm > 2", "weights": "w", "weight_type": kind}
    agree(*(rg.ols(f"y ~ x + z{effects}", own, **options).fit() for own in (split, df)), UNORDERED)


def test_lags_follow_the_calendar_within_units():
    df = panel()
    dated = df.assign(t=pd.period_range("2001-11", periods=14, freq="M").to_timestamp()[df.t])
    fit = rg.ols("y ~ x", dated, time="t", unit="firm").fit()
    e, n = fit.resid.to_numpy(), len(df)
    first, second = lagged(df, e, 1), lagged(df, e, 2)
    close(check.durbin_watson(fit).statistic, np.nansum((e - first) ** 2) / (e @ e))
    auxiliary = sm.OLS(e, np.nan_to_num(np.c_[fit.model.exog, first, second])).fit()
    close(check.breusch_godfrey(fit, 2).statistic, n * auxiliary.rsquared)
    terms = [
        (np.nansum(e * own) / (e @ e)) ** 2 / np.isfinite(own).sum() for own in (first, second)
    ]
    close(check.ljung_box(fit, 2).statistic, n * (n + 2) * sum(terms))
    runs = np.isfinite(first + second)
    changes = sm.OLS((e - first)[runs], (first - second)[runs]).fit(
        cov_type="cluster", cov_kwds={"groups": df.firm[runs]}, use_t=True
    )
    test = changes.f_test("x1 = -0.5")
    close(numbers(check.wooldridge(fit))[:2], [test.fvalue, test.pvalue])


def test_durbin_watson_p_value_allows_for_gaps():
    df = panel(periods=10)
    fit = rg.ols("y ~ x", df, time="t", unit="firm").fit()
    X, earlier = fit.model.exog, lagged(df, np.arange(len(df)), 1)
    errors = np.random.default_rng(0).normal(size=(len(df), 20_000))
    e = errors - X @ np.linalg.lstsq(X, errors, rcond=None)[0]
    has = np.isfinite(earlier)
    draws = ((e[has] - e[earlier[has].astype(int)]) ** 2).sum(axis=0) / (e**2).sum(axis=0)
    test = check.durbin_watson(fit)
    close(test.pvalue, (draws < test.statistic).mean(), rtol=0, atol=0.01)


def test_chow_takes_many_groups_and_short_ones(df):
    fit = rg.ols("y ~ x + z", df).fit()
    close(
        numbers(check.chow(fit, "g"))[:3], rg.ols("y ~ g * (x + z)", df).fit().compare_f_test(fit)
    )
    early = rg.ols("y ~ x + z", df.head(58)).fit()
    forecast = check.chow(fit, np.arange(60) >= 58)
    close([forecast.statistic, forecast.df_num], [(fit.ssr - early.ssr) / 2 / early.scale, 2])


def test_instruments_explain_the_variance_of_2sls(df):
    fit = rg.iv("y ~ z + [x ~ w + b]", df).fit()
    exogenous = np.c_[np.ones(60), df[["z", "w", "b"]].astype(float)]
    close(numbers(check.breusch_pagan(fit))[:2], het_breuschpagan(fit.resid, exogenous)[:2])
    for test in (check.reset, chow, check.breusch_godfrey):
        with refused("endogenous"):
            test(fit)
    assert np.isnan(check.durbin_watson(fit).pvalue)


def test_notes_say_how_rows_were_ordered(df):
    fit = rg.ols("y ~ x", df).fit()
    mentions(pickle.loads(pickle.dumps(check.ljung_box(fit))), "consecutive")
    dynamic = rg.ols("y ~ lag(y)", df, time=np.arange(60)).fit()
    mentions(check.durbin_watson(dynamic), "lagged response", "breusch_godfrey")
    ratio = rg.ols("I(y / z) ~ lag(y / z)", df, time=np.arange(60)).fit()
    mentions(check.ljung_box(ratio), "lagged response")


@may_warn
@pytest.mark.parametrize(
    ("formula", "options", "call", "words"),
    [
        ("y ~ g", {}, check.reset, "nothing to add"),
        ("y ~ 1", {}, check.reset, "nothing to add"),
        ("y ~ 1", {}, check.white, "Only a constant"),
        ("I(2 * x) ~ x", {}, check.jarque_bera, "perfect"),
        ("y ~ x + z", {"subset": np.arange(60) < 5}, check.white, "too few rows"),
        ("y ~ x + z", {"subset": np.arange(60) < 5}, check.reset, "too few rows"),
        ("y ~ x", {"time": "year"}, check.durbin_watson, "repeated"),
        ("y ~ x", {"time": np.r_[np.nan, 1:60]}, check.ljung_box, "missing"),
        ("y ~ x", {"unit": np.arange(60)}, check.breusch_godfrey, "period before"),
        ("y ~ x", {}, check.wooldridge, "two or more units"),
        ("y ~ x", {}, lambda fit: check.reset(fit, 1), "power=1"),
        ("y ~ x", {}, lambda fit: check.ljung_box(fit, 60), "lags=60"),
        ("y ~ x", {}, lambda fit: check.breusch_godfrey(fit, -1), "lags=-1"),
        ("y ~ x", {}, lambda fit: check.chow(fit, "x > 100"), "1 group"),
        ("y ~ x", {}, lambda fit: check.chow(fit, "gap > 0"), "gap is missing"),
        ("y ~ x", {}, lambda fit: check.chow(fit, "yaer"), "year"),
        ("y ~ x * b", {}, lambda fit: check.chow(fit, "b"), "own coefficients"),
        ("y ~ x", {}, lambda fit: check.white(fit, "gap"), "gap is missing"),
        ("y ~ x", {}, lambda fit: check.white(fit.resid), ".fit()"),
    ],
)
def test_refusals(df, formula, options, call, words):
    fit = rg.ols(formula, df.assign(gap=df.z.mask(df.b)), **options).fit()
    with refused(words):
        call(fit)
