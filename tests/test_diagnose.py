"""The report finds what was planted, and claims no more than it knows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from support import blank, may_warn, mentions, refused

import regress as rg
from regress import assumptions


@pytest.fixture
def data():
    """Sixty firms over five years that meet every assumption, in no order."""
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(300, 4)), columns=["x", "z", "u", "v"])
    frame["firm"], frame["year"] = np.divmod(np.arange(300), 5)
    frame["ar"] = np.linalg.cholesky(0.7 ** np.abs(frame.index.values - np.c_[:300])) @ frame.u
    return frame.assign(y=frame.x + frame.u, t=frame.index).sample(frac=1, random_state=0)


def test_clean_data(data):
    fit = rg.ols("y ~ x + z", data).fit()
    report = pickle.loads(pickle.dumps(fit.diagnose()))
    assert report.problems == []
    assert len(report.tidy()) == 9
    assert report["Exogeneity"].status == "untestable"
    assert report["no autocorrelation"].status == "not tested"
    assert report.tests == {name: getattr(assumptions, name)(fit) for name in report.tests}
    assert list(report.tests) == ["reset", "breusch_pagan", "white", "jarque_bera"]
    mentions(report, "cannot be tested from OLS residuals", "time=")
    assert max(map(len, str(report).splitlines())) <= 80
    with refused("homoskedasticity"):
        report["homoscedasticity"]
    with refused("alpha"):
        fit.diagnose(5)


@may_warn
@pytest.mark.parametrize(
    ("formula", "topic", "words"),
    [
        ("I(y + x**2) ~ x", "specification", ["RESET", "Bias", "I(x**2)"]),
        ("y ~ x + I(2 * x)", "linear independence", ["Rank 2 with 3", "I(2 * x)", "ridge"]),
        ("I(x * u) ~ x", "homoskedasticity", ["White", "no bias", "with_cov('HC3')", "fgls"]),
        ("ar ~ x", "no autocorrelation", ["Breusch-Godfrey", "with_cov('HAC')", "fgls('ar1')"]),
        ("y ~ x + twin", "multicollinearity", ["VIF", "no bias", "f_test"]),
        ("y ~ gappy", "missing observations", ["30 rows", "10.0%", "multiple_imputation"]),
        ("y ~ I(x + 30 * (t == 7))", "influential points", ["row 7", "refit_without"]),
    ],
)
def test_planted_problems(data, formula, topic, words):
    data = blank(data.assign(gappy=data.x, twin=data.x + data.z / 20), "gappy", range(30))
    report = rg.ols(formula, data, time="t").fit().diagnose()
    assert topic in report.problems
    mentions(" ".join(report.tidy().set_index("topic").loc[topic]), *words)


def test_knows_what_the_covariance_deals_with(data):
    fit = rg.ols("I(ar * (1 + x**2)) ~ x", data, time="year", unit="firm").fit()
    for options, expected in [
        ({}, ["problem", "problem"]),
        ({"cov_type": "HC1"}, ["handled", "problem"]),
        ({"cluster": "year"}, ["handled", "problem"]),
        ({"cov_type": "CR2", "cluster": data.firm // 2}, ["handled", "handled"]),
        ({"cov_type": "HAC"}, ["handled", "handled"]),
    ]:
        report = fit.with_cov(**options).diagnose()
        assert [report[t].status for t in ("homoskedasticity", "no autocorrelation")] == expected
    ordered_by_covariance = rg.ols("ar ~ x", data).fit("HAC", time="t").diagnose()
    assert ordered_by_covariance["no autocorrelation"].status == "handled"


def test_normality_matters_only_in_small_samples(data):
    for rows, status in [(40, "problem"), (300, "minor")]:
        assert rg.ols("exp(u) ~ x", data.head(rows)).fit().diagnose()["normality"].status == status


@pytest.mark.parametrize("effects", ["| firm", "+ C(firm)"])
def test_unit_effects_are_not_taken_for_autocorrelation(data, effects):
    def fit(formula):
        return rg.ols(f"{formula} {effects}", data, time="year", unit="firm").fit()

    assert assumptions.breusch_godfrey(fit("y ~ x")).statistic > 10
    assert fit("y ~ x").diagnose()["no autocorrelation"].status == "none found"
    assert fit("ar ~ x").diagnose()["no autocorrelation"].status == "problem"
    assert "exogeneity" in fit("y ~ lag(y)").diagnose().problems


def test_no_covariance_mends_a_lagged_response(data):
    data["ma"] = data.u + data.sort_values("t").u.shift()
    finding = rg.ols("ma ~ lag(ma)", data, time="t").fit("HAC").diagnose()["no autocorrelation"]
    assert finding.status == "problem"
    mentions(finding.consequence, "Bias")


@may_warn
def test_says_why_something_was_not_tested(data):
    data = blank(data.assign(d=data.z + data.v), "x", [0, 1])
    for fit, topic, words in [
        (rg.iv("y ~ x + [d ~ z]", data).fit(), "specification", "endogenous"),
        (rg.iv("y ~ [d ~ z + v]", data).fit(method="gmm"), "influential points", "GMM"),
        (rg.ols("y ~ 1", data).fit(), "homoskedasticity", "constant"),
        (rg.ols("I(2 * z) ~ z", data).fit(), "normality", "perfect"),
        (rg.ols("y ~ z", data.head(2)).fit(), "normality", "perfect"),
        (rg.ols("y ~ firm | firm", data).fit(), "no autocorrelation", "no order"),
        (rg.ols("y ~ x", data, time="year").fit(), "no autocorrelation", "unit="),
        (rg.ols("ar ~ x", data, time="t").fit().fgls("ar1"), "specification", "before fgls"),
    ]:
        finding = fit.diagnose()[topic]
        assert finding.status == "not tested"
        mentions(finding.evidence, words)
    mentions(rg.ols("y ~ x", data, missing="indicator").fit().diagnose(), "x in 2 rows")
