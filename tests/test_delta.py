"""The delta method against car, and turning points against the t tests that they invert."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats
from support import close, close_cov, may_warn, mentions, reference, refused

import regress as rg


@pytest.fixture(scope="module")
def mincer():
    formula = "log(earnings) ~ education + experience + I(experience**2) + female"
    return rg.ols(formula, rg.datasets.load("earnings")).fit("HC1")


def test_text_matches_car(mincer):
    expected = reference("effects")["delta"]
    found = mincer.delta([case["text"] for case in expected])
    close(found.estimate, [case["estimate"] for case in expected])
    close(found.std_error, [case["error"] for case in expected])
    peak = mincer.turning_point("experience")
    close([peak.estimate, peak.std_error], [expected[0]["estimate"], expected[0]["error"]])


@pytest.mark.parametrize("exp", [np.exp, math.exp])
def test_a_function_matches_its_jacobian(mincer, exp):
    found = mincer.delta(lambda b: {"gap": exp(b["female"]), "ratio": b["education"] / b["female"]})
    b = mincer.params
    jacobian = np.zeros((2, 5))
    jacobian[:, [1, 4]] = [0, np.exp(b.female)], [1 / b.female, -b.education / b.female**2]
    close_cov(found.cov_params(), jacobian @ mincer.cov_params().to_numpy() @ jacobian.T, 1e-7)
    close(found.t_test("gap = 1").effect, [np.exp(b.female)])


def test_a_function_may_use_the_whole_series(mincer):
    found = mincer.delta(lambda b: np.exp(b[["education", "female"]]) - 1)
    named = mincer.delta({"education": "exp(education) - 1", "female": "expm1(female)"})
    assert found.names == named.names
    close(found.cov_params(), named.cov_params())


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("xx / z", "no coefficient"),
        ("__import__('os')", "no coefficient"),
        ("x / z = 1", "t_test"),
        ("log(-abs(x))", "no finite value"),
        ("x / (z - z)", "no finite value"),
        ("x / u", "omitted as collinear"),
        ("2 + 2", "does not change"),
        (lambda b: b["xx"], "no estimate 'xx'"),
        (lambda b: "x", "must return a number"),
        (3, "Give delta text"),
    ],
)
@may_warn
def test_bad_expressions_are_refused(df, expression, words):
    fit = rg.ols("y ~ x + z + u", df.assign(u=2 * df.x)).fit()
    with refused(words):
        fit.delta(expression)


@pytest.mark.parametrize(
    ("slope", "curvature", "pieces"),
    [(0, 0.3, 1), (1, 0, 2), (-0.5, 0, 1)],
    ids=["ends", "rays", "all"],
)
@pytest.mark.parametrize("cov_type", ["cluster", "CR2"])
def test_fieller_inverts_the_t_test(df, slope, curvature, pieces, cov_type):
    df["y"] += slope * df.x + curvature * (df.x - 6) ** 2
    fit = rg.ols("y ~ x + I(x**2) + z + g", df).fit(cov_type, cluster="firm")
    found = fit.turning_point("x", alpha=0.01).fieller
    assert (len(found.intervals), found.is_bounded) == (pieces, bool(curvature))

    def pvalue(x):
        return fit.t_test(f"x + {2 * x!r} * I(x**2) = 0").pvalue

    for end in filter(math.isfinite, np.ravel(found.intervals).tolist()):
        close(pvalue(end), 0.01, 1e-8)
    for x in np.linspace(-60, 60, 41).tolist():
        assert (x in found) == (pvalue(x) > 0.01)


def test_lind_mehlum_takes_the_weaker_end(mincer, df):
    peak = mincer.turning_point("experience")
    ends = mincer.t_test([[0, 0, 1, 2 * x, 0] for x in (1, 51)]).tvalue
    close(peak.u_test.pvalue, stats.t.sf(min(ends[0], -ends[1]), mincer.df_resid))
    assert (peak.kind, peak.inside) == ("peak", True)
    mentions(pickle.loads(pickle.dumps(peak)), "Peak", "inside the data", "Fieller")
    trough = rg.ols("y ~ poly(x, 2)", df.assign(y=df.y + (df.x + 9) ** 2)).fit().turning_point("x")
    assert (trough.kind, trough.inside) == ("trough", False)
    assert trough.u_test.pvalue > 0.99


def test_turning_points_follow_the_variable(df):
    df["t"] = df.year - 2014
    raw, centred = (
        rg.ols(f"y ~ {t} + I({t}**2)", df).fit().turning_point(t) for t in ("year", "t")
    )
    close(raw.conf_int() - 2014, centred.conf_int())
    seconds = rg.ols("y ~ s + I((s - 1.7e9)**2)", df.assign(s=df.t + 1.7e9)).fit()
    close(seconds.turning_point("s").std_error, centred.std_error)
    for terms, at, text in [
        ("log(z) + I(log(z)**2)", None, "exp(-log(z) / (2 * I(log(z)**2)))"),
        ("z * x + I(z**2)", {"x": 3}, "-(z + 3 * z:x) / (2 * I(z**2))"),
        ("z * x + I(z**2)", None, f"-(z + {df.x.mean()} * z:x) / (2 * I(z**2))"),
    ]:
        fit = rg.ols(f"y ~ {terms}", df).fit("HC1")
        close(fit.turning_point("z", at).conf_int(), fit.delta(text).conf_int()[0])


@pytest.mark.parametrize("terms", ["z", "log(z)", "poly(z, 3)", "I(z**2) + np.maximum(z, 3)"])
def test_only_a_quadratic_has_a_turning_point(df, terms):
    with refused("not quadratic in z"):
        rg.ols(f"y ~ {terms}", df).fit().turning_point("z")
