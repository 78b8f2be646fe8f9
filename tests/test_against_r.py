"""Agreement to 1e-8 with lm, sandwich, fixest and car. The values come from reference/core.R."""

import pandas as pd
import pytest
from support import close, close_cov, reference, reference_data, squash

import regress as rg

R = reference("core")
DATA = reference_data("core")
TOL = 1e-8

each_case = pytest.mark.parametrize("case", R["cases"].values(), ids=R["cases"])
each_covariance = pytest.mark.parametrize(
    ("case", "name"),
    [
        pytest.param(case, name, id=f"{label}-{name}")
        for label, case in R["cases"].items()
        for name in case["covariances"]
    ],
)


def fit_case(case, name="nonrobust", formula="formula"):
    model = rg.ols(case[formula], DATA, weights="w" if case["weighted"] else None)
    if name.startswith("firm"):
        return model.fit(cluster=name.split("+") if "+" in name else name)
    return model.fit(cov_type=name)


@each_case
def test_lm(case):
    fit = fit_case(case)
    assert [squash(name) for name in fit.params.index] == case["names"]
    for name, expected in case["values"].items():
        close(getattr(fit, name), expected, TOL)
    close(fit.resid.iloc[:6], case["resid_head"], TOL)


@each_covariance
def test_coefficient_table(case, name):
    fit, expected = fit_case(case, name), case["covariances"][name]
    close_cov(fit.cov_params(), expected["cov"], TOL)
    for column in ("bse", "tvalues", "pvalues"):
        close(getattr(fit, column), expected[column], TOL)
    close(fit.conf_int(alpha=0.1), expected["conf_int_90"], TOL)


@each_covariance
def test_linear_hypothesis(case, name):
    fit, expected = fit_case(case, name), case["covariances"][name]
    test, joint, overall = fit.f_test(case["hypotheses"]), expected["joint"], expected["overall"]
    close([test.statistic, test.pvalue], [joint["statistic"], joint["pvalue"]], TOL)
    assert (test.df_num, test.df_denom) == (joint["df_num"], expected["df"])
    close([fit.fvalue, fit.f_pvalue], [overall["statistic"], overall["pvalue"]], TOL)


@each_case
def test_nested_anova(case):
    close(fit_case(case).compare_f_test(fit_case(case, formula="restricted")), case["nested"], TOL)


@pytest.mark.parametrize("name", ["HC1", "firm"])
@pytest.mark.parametrize("label", ["quadratic", "quadratic-weighted"])
def test_nested_test_uses_the_covariance_of_the_fit(label, name):
    case = R["cases"][label]
    fit = fit_case(case, name)
    wald = fit.f_test("I(x**2) = 0, log(z) = 0")
    nested = fit.compare_f_test(fit_case(case, name, "restricted"))
    close(nested, [wald.statistic, wald.pvalue, 2], TOL)


@each_case
def test_sequential_anova(case):
    table, expected = rg.anova_lm(fit_case(case)), case["anova"]
    close(table["df"], expected["df"], 0)
    close(table["sum_sq"], expected["sum_sq"], TOL)
    close(table["F"].iloc[:-1], expected["F"], TOL)


@each_case
def test_prediction_intervals(case):
    frame = fit_case(case).get_prediction(pd.DataFrame(R["new"])).summary_frame()
    close(frame[["mean", "mean_ci_lower", "mean_ci_upper"]], case["confidence"], TOL)
    close(frame[["mean", "obs_ci_lower", "obs_ci_upper"]], case["prediction"], TOL)


def test_tidy():
    case = R["cases"]["quadratic"]
    tidy, expected = fit_case(case, "firm").tidy(alpha=0.1), case["covariances"]["firm"]
    columns = ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert list(tidy.columns) == columns
    assert [squash(term) for term in tidy["term"]] == case["names"]
    close(tidy["estimate"], case["values"]["params"], TOL)
    close(tidy[columns[2:5]].T, [expected[key] for key in ("bse", "tvalues", "pvalues")], TOL)
    close(tidy[columns[5:]], expected["conf_int_90"], TOL)


def test_compare_cov():
    case, names = R["cases"]["linear"], ["nonrobust", "HC1", "HC3"]
    comparison = fit_case(case).compare_cov(*names)
    for name in names:
        close(comparison.to_frame()[name], case["covariances"][name]["bse"], TOL)
    assert "HC3" in str(comparison)
