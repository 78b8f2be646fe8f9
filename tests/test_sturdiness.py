"""Limits, threads, interruptions, and input that would quietly mean something else."""

import json
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.special  # noqa: F401
import threadpoolctl
from support import blank, close, is_regression_of, make_data, may_warn, mentions, refused

import regress as rg
from regress import data_problems as dp

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="caps and signals differ elsewhere")

# Runs each line of code that it is given, with 3 GB and a minute of processor time for them all.
CAPPED = """
import json, os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import numpy as np, pandas as pd, regress as rg

def wide(n, k):
    values = np.random.default_rng(0).normal(size=(n, k + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{i}" for i in range(k))])

def joined(k, sign="+"):
    return sign.join(f"x{i}" for i in range(k))

tall = wide(20_000, 40).assign(id=np.arange(20_000))
def ols(right, data=tall, **options):
    return rg.ols("y ~ " + right, data, **options).fit()

fit = ols("x0 + x1")
for line in json.load(sys.stdin):
    try:
        print(json.dumps(str(eval(line))[:500]), flush=True)
    except rg.RegressError as error:
        print(json.dumps(f"Refused: {error}"), flush=True)
"""
PAST_LIMITS = {
    "ols('x0 + ' * 50_000 + 'x1')": "200,000 characters",
    "ols('abs(' * 5000 + 'x0' + ')' * 5000)": "200 deep",
    "ols('I(' + 'x0+' * 500 + 'x1)')": "200 deep",
    "ols(joined(40, '*'))": "10 factors",
    "ols(f'({joined(40)})**9')": "10,000 terms",
    "ols('.', wide(3, 10_001))": "10,000 terms",
    "ols(joined(11, ':'))": "10 factors",
    "ols(joined(3000, '/'), wide(3, 3000))": "10 factors",
    "ols('C(id)')": "10,000 columns",
    "ols('poly(x0, 30):poly(x1, 30):poly(x2, 30)')": "10,000",
    "ols('poly(x0, 100_000)')": "at most 100",
    "ols('C(id % 3000, Poly)')": "degree 100",
    "ols('bs(x0, df=100_000)')": "1,000 columns",
    "ols('cr(x0, 100_000)')": "1,000 columns",
    "ols('I(x0 * ((((9**64)**64)**64)**64)**64)')": "Overflow",
    "ols('I(' + '1' * 150_000 + ')')": "Cannot read",
    "ols('I(\"' + r'\\\"' * 90_000)": "Cannot read",
    "fit.f_test('x0 = 0,' * 10_001)": "10,000 restrictions",
    "fit.f_test('x0 = ' * 10_001 + '0')": "10,000 restrictions",
    "fit.t_test('(' * 9000 + 'x0' + ')' * 9000)": "200 operations",
    "fit.t_test('1' * 150_000 + 'x')": "no coefficient",
    "fit.delta('x0' + ' ' * 200_000)": "200,000 characters",
    "fit.marginal_effects('x0', at={'x0': range(10**10)})": "10,000",
    "fit.wild_bootstrap('x0 = 0', reps=10**12)": "10,000,000",
    "fit.simulate(reps=10**9)": "1,000,000",
    "rg.data_problems.multiple_imputation('y ~ x0', tall, m=10**9)": "10,000",
}
WITHIN_LIMITS = {
    "len(ols('abs(' * 190 + 'x0' + ')' * 190).params)": "2",
    "len(ols(joined(1000), wide(1100, 1000)).bse)": "1001",
    "next(iter(ols('x0 + I(2 * x0) + C(id % 1000)').omitted))": "I(2 * x0)",
    "len(rg.ols('y ~' + joined(5000), wide(3, 5000)).formula) > 25_000": "True",
    "len(fit.t_test('x0 = 0,' * 5000).pvalue)": "5000",
}


@on_linux
def test_limits_under_a_cap_on_memory_and_time():
    lines = [*PAST_LIMITS, *WITHIN_LIMITS]
    command = [sys.executable, "-c", CAPPED]
    run = subprocess.run(
        command, input=json.dumps(lines), capture_output=True, text=True, check=False
    )
    answers = dict(zip(lines, map(json.loads, run.stdout.splitlines()), strict=False))
    assert run.returncode == 0, (lines[len(answers)], run.stderr)
    for line, words in PAST_LIMITS.items():
        mentions(answers[line], "Refused", words)
    assert {line: answers[line] for line in WITHIN_LIMITS} == WITHIN_LIMITS


LONG_WORK = """
import signal, sys, numpy as np, pandas as pd, regress as rg
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, lambda *_: print("working", flush=True))
data = pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 3)), columns=list("yxz"))
data = data.assign(z=data.z.mask(data.x > 1), firm=np.arange(50_000) // 10)
fit = rg.ols("y ~ x", data).fit(cluster="firm")
for line in sys.argv[1:]:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        eval(compile(line, "", "eval"))
    except KeyboardInterrupt:
        print("stopped", flush=True)
print(fit.nobs)
"""


@on_linux
def test_ctrl_c_stops_work_that_would_take_many_minutes():
    lines = [
        "fit.wild_bootstrap('x = 0', reps=10**7).pvalue",
        "fit.simulate(reps=10**6)",
        "rg.data_problems.multiple_imputation('y ~ x + z', data, m=10_000)",
    ]
    capped = "import resource; resource.setrlimit(resource.RLIMIT_CPU, (30, 30))" + LONG_WORK
    command = [sys.executable, "-c", capped, *lines]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in lines:
            assert process.stdout.readline() == "working\n", line
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "stopped\n", line
        assert process.stdout.read() == "50000\n"
    assert process.returncode == 0


def panel(seed):
    data = make_data(240, seed).assign(firm=np.arange(240) // 10, year=2009 + np.arange(240) % 10)
    return blank(data, "x", [3, 50, 51]).sample(frac=1, random_state=seed)


def tour(data, seed=1):
    """Numbers from each part of the package."""
    formula = "y ~ g + poly(z, 2) + log(abs(x)) + I(x > 5)"
    fit = rg.ols(formula, data, "z > 1.1", weights="w").fit(cluster="firm")
    plain = rg.ols("y ~ x + z", data, time="year", unit="firm").fit()
    lagged = rg.ols("y ~ lag(x) + center(z) | firm + year", data, time="year", unit="firm").fit()
    for report in (fit.summary(), plain.diagnose(), rg.table(fit, plain), dp.missingness(data)):
        str(report)
    results = [
        *(fit.with_cov(name, cluster="firm").bse for name in ("CR2", "CR3")),
        *(plain.with_cov(name).bse for name in ("HC3", "HAC", "DK")),
        fit.predict(data.dropna()),
        fit.marginal_effects("z").tidy().std_error,
        fit.wild_bootstrap("g[T.b] = 0", reps=199, seed=seed).pvalue,
        plain.simulate(reps=20, seed=seed).to_frame().select_dtypes("number"),
        plain.delta("x / z").tidy().std_error,
        plain.ridge().params,
        lagged.bse,
        rg.iv("y ~ g + [x ~ z + w]", data).fit().params,
        dp.influence(plain).cooks_distance,
        dp.multiple_imputation("y ~ x + z", data, m=3, seed=seed).params,
    ]
    return np.concatenate([np.ravel(result) for result in results])


def settings():
    state = np.random.get_state()  # noqa: NPY002
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    return list(warnings.filters), state[1].tolist(), state[2:], np.geterr(), pools


@may_warn
def test_threads_and_processes_give_the_same_numbers():
    frames = [panel(seed) for seed in range(2)] * 2
    expected, before = [tour(data) for data in frames[:2]] * 2, settings()
    with ThreadPoolExecutor(4) as pool:
        close(list(pool.map(tour, frames)), expected, rtol=1e-12)
    assert settings()[1:] == before[1:]
    models = [rg.ols("y ~ g + center(x) | firm", data, "z > 1.1") for data in frames]
    fits = joblib.Parallel(2)(joblib.delayed(model.fit)(cluster="firm") for model in models)
    for fit, model in zip(fits, models, strict=True):
        close(fit.bse, model.fit(cluster="firm").bse, rtol=1e-12)


def test_queries_in_threads_leave_the_warning_filters_alone(df):
    before, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            sizes = set(pool.map(lambda _: rg.ols("y ~ x", df, "z > 2").fit().nobs, range(60)))
    finally:
        sys.setswitchinterval(interval)
    assert (sizes, warnings.filters) == ({(df.z > 2).sum()}, before)


def test_threads_can_share_one_fit(df):
    def read(fit):
        return np.concatenate([fit.with_cov("HC3").bse, fit.predict(df), fit.resid, [fit.fvalue]])

    fit, twin = (rg.ols("y ~ g * center(x) + bs(z, df=4)", df).fit() for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        close(list(pool.map(read, [fit] * 16)), [read(twin)] * 16, rtol=1e-12)


@may_warn
def test_no_call_changes_the_frame_or_any_setting():
    data = panel(0)
    tour(data)  # so that the libraries which load on first use have done so
    before = settings()
    tour(data, seed=None)
    assert settings() == before
    pd.testing.assert_frame_equal(data, panel(0))


@may_warn
def test_names_levels_and_hypotheses_are_never_run(df, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "open('ran', 'w').close()"
    data = df[["y", "x"]].assign(**{code: df.z, f"{{{code}}}": df.w}, g=df.g.replace("b", code))
    fit = rg.ols("y ~ .", data, "x > 0").fit()
    close(fit.t_test(f"{code} = 0").tidy().estimate, [fit.params[code]])
    close(fit.delta(f"2 * g[T.{code}]").tidy().estimate, [2 * fit.params[f"g[T.{code}]"]])
    close(fit.marginal_effects(code).tidy().estimate, [fit.params[code]])
    close(rg.ols(f"y ~ I(-`{code}`)", data).fit().resid, rg.ols("y ~ z", df).fit().resid)
    for result in (fit.summary(), fit.diagnose(), dp.vif(fit), dp.compare_missing("y ~ .", data)):
        str(result)
    for escape in (f"x` + I({code}) + `z", f"x`.isna() * {code} + `z", "pd"):
        for frame in (df[["w", "x", "z"]], df[["x", "z", "w"]]):
            odd = frame.rename(columns={"w": escape})
            close(dp.vif(odd).vif, dp.vif(frame).vif)
            str(dp.missingness(odd)), dp.impute_with_indicators(odd)
    plain = rg.ols("y ~ x", df).fit()
    for method in (plain.t_test, plain.f_test, plain.delta, plain.marginal_effects):
        with refused():
            method(code)
    for role in ("weights", "time"):
        with refused("no column"):
            rg.ols("y ~ x", df, **{role: code}).fit()
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ("x / 2", "I(x / 2)"),
        ("(x + 1)**2", "I(x**2)"),
        ("(x + z + w)**2**2", "I(x**2)"),
        ("x:(z - 1)", "I(x - 1)"),
        ("(0 + x)", "outside any brackets"),
        ("x - z", "I(x - z)"),
        (". - frim", "frim"),
        ("I(b & firm % 2 == 0)", "Bracket"),
        ("I(year == '2010')", "numbers with text"),
        ("I(g in [1, 2])", "numbers with text"),
        ("I(x == np.nan)", "isna"),
        ("np.maximum(x, z, w)", "2 arguments"),
        ("I((z - 2).pow(0.5))", "undefined"),
        ("I((z - 2).apply(np.log))", "undefined"),
        ("scipy.special.logit(z / 3)", "undefined"),
        ("I(x.groupby(g).rolling(2).mean())", "index"),
        ("I(z * x.groupby(g).rolling(2).mean())", "index"),
        ("I(id == 1152921504606846977)", "too long"),
        ("I(x.groupby(id).transform('mean'))", "too long"),
        ("I(firm * 1e17 % 3)", "last digits"),
        ("`log(z)` + log(z):x", "Rename"),
        ("C(g, levels=['a', 'a', 'b', 'c'])", "once"),
        ("np.c_[g, g]", "float"),
    ],
)
def test_formulas_that_would_quietly_mean_something_else(df, right, words):
    with refused(words):
        rg.ols(f"y ~ {right}", df.assign(id=2**60 + df.firm, **{"log(z)": df.w})).fit()


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(share > 0.1)", lambda d: d.firm % 4 > 1),
        ("I(share in [0.1, 0.2])", lambda d: (d.firm % 4).isin([1, 2])),
        ("I(share.between(0.1, 0.3))", lambda d: d.firm % 4 > 0),
        ("I(day.dt.is_leap_year)", lambda d: d.day.dt.year % 4 == 0),
        ("I(day in ['2012-01-01'])", lambda d: d.year == 2012),
        ("I(word.str.islower())", lambda d: d.g != "a"),
        ("I(word.astype('category').cat.codes)", lambda d: d.g.map({"a": 0, "b": 1, "c": 2})),
        ("I(word.str.contains(r'\\bb'))", lambda d: d.g == "b"),
        ("np.c_[v > 5]", lambda d: d.x > 5),
        ("np.ma.masked_invalid(v)", lambda d: d.x),
        (
            "I(v + (v > 5).groupby(g).transform('mean'))",
            lambda d: d.x + (d.x > 5).groupby(d.g).transform("mean"),
        ),
        ("log(nº)", lambda d: np.log(d.z)),
        ("np.sqrt(np + pd.clip(2))", lambda d: np.sqrt(d.z + d.w.clip(2))),
    ],
)
def test_expressions_keep_their_meaning_and_their_gaps(df, term, values):
    data = df.assign(share=(df.firm % 4 / 10).astype("float32"), v=df.x, no=df.w, pd=df.w)
    data = data.assign(day=pd.to_datetime(df.year.astype(str)), word=df.g.replace("a", "A"))
    data = data.assign(np=df.z)
    data["nº"] = df.z
    for name in ("share", "v", "day", "word", "nº", "np"):
        data = blank(data, name, [0, 1, 2])
    is_regression_of(rg.ols(f"y ~ {term}", data).fit(), df.y[3:], values(data[3:]))


def test_a_function_that_forgets_the_index_is_not_matched_by_label(df):
    def squared(x):
        return pd.Series(x.to_numpy() ** 2)

    is_regression_of(rg.ols("y ~ squared(x)", df[5:]).fit(), df.y[5:], df.x[5:] ** 2)
    with refused("index"):
        rg.ols("y ~ squared(x)", df.sample(frac=1, random_state=0)).fit()


@pytest.mark.parametrize("term", ["df.x", "I(x + listed)"])
def test_the_callers_own_rows_do_not_stand_in_for_new_ones(df, term):
    listed = df.z.tolist()  # noqa: F841
    fit = rg.ols(f"y ~ {term}", df).fit()
    with refused(term):
        fit.predict(df[::-1])


def test_a_dot_leaves_out_dotted_names_too(df):
    data = df[["z", "x", "w"]].set_axis(["a.z", "a.x", "a.w"], axis=1)
    is_regression_of(rg.ols("log(a.z) ~ . - a.w", data).fit(), np.log(df.z), df.x)


def test_a_spline_that_extrapolates_keeps_the_subsets_rows(df):
    formula = "y ~ bs(x, df=4, lower_bound=3, upper_bound=7, extrapolation='extend')"
    close(rg.ols(formula, df, "z > 2").fit().resid, rg.ols(formula, df[df.z > 2]).fit().resid)


def test_a_query_keeps_the_values_that_it_was_given(df):
    wanted = ["a", "b"]
    model = rg.ols("y ~ x", df, "g in @wanted")
    wanted.pop()
    assert model.fit().nobs == 40


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (lambda i: 20001 + i // 4 * 10 + i % 4, "dates written as numbers"),
        (lambda i: 2000.1 + i // 4 + i % 4 / 10, "dates written as numbers"),
        (lambda i: 2000.01 + i // 12 + i % 12 / 100, "dates written as numbers"),
        (lambda i: 200001 + i // 52 * 100 + i % 52, "dates written as numbers"),
        (lambda i: np.where(i == 5, np.inf, i), "infinite"),
    ],
)
def test_times_that_would_misplace_rows(df, times, words):
    with refused(words):
        rg.ols("y ~ lag(x)", df, time=times(np.arange(60))).fit()


def test_times_that_differ_by_rounding_are_the_same(df):
    times, units = np.r_[np.arange(30) / 10, np.arange(30) * 0.1], np.arange(60) // 30
    earlier = df.x.groupby(units).shift().dropna()
    fit = rg.ols("y ~ lag(x)", df, time=times, unit=units).fit()
    is_regression_of(fit, df.y[earlier.index], earlier)


def test_hypotheses_that_could_be_read_in_two_ways(df):
    fit = rg.ols("y ~ x + z + `x-z`", df.assign(**{"x-z": df.w})).fit()
    b = fit.params
    close(fit.t_test("x - z, x-z, `x - z`").tidy().estimate, [b["x"] - b["z"], b["x-z"], b["x-z"]])
    weights = pd.Series({"x": 1, "z": 2, "x-z": 0, "Intercept": 0})
    for labelled in (weights, weights.to_frame().T):
        close(fit.t_test(labelled).tidy().estimate, [b["x"] + 2 * b["z"]])
    with refused("finite"):
        fit.t_test("x = 1e999")
