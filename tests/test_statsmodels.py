"""A statsmodels script gives the same labels, shapes and numbers when only its import changes."""

import numpy as np
import pandas as pd
import pytest
from support import blank, close, close_cov, make_data

import regress as rg

pytest.importorskip("patsy")
sm = pytest.importorskip("statsmodels.api")
smf = pytest.importorskip("statsmodels.formula.api")

# Each list spells one variable, so a formula that takes one entry from each has full rank.
SPELLINGS = [
    [
        "g",
        "C(g)",
        "C(g, Treatment(reference='b'))",
        'C(g, Treatment("c"))',
        "C(g, Treatment(1))",
        "C(g, Sum)",
        "C(g, Sum(omit='a'))",
        "C(g, Helmert)",
        "C(g, Diff)",
        "C(g, Poly)",
        "C(g, levels=['c', 'a', 'b'])",
    ],
    ["b", "C(b)", "I(year > 2013)", "C(year % 2)", "size"],
    [
        "x",
        "center(x)",
        "standardize(x)",
        "I(x**2)",
        "bs(x, df=4)",
        "bs(x, knots=[5], degree=1)",
        "cr(x, df=3, constraints='center')",
    ],
    ["z", "np.log(z)", "Q('z')", 'Q("hours worked")', "I(z/2+1)", "standardize(z, ddof=1)"],
]
SHAPES = [
    "{0} + {1} + {2} + {3}",
    "{0} * {1} + {2}",
    "{0} + {1}:{2}",
    "{0} + {1} + {0}:{2}",
    "{0} / {1} + {3}",
    "0 + {0} + {1} + {2}",
    "{0} * {1} - 1",
    "({0} + {1} + {2})**2",
]
COVARIANCES = ["nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"]


def generate(seed):
    rng = np.random.default_rng(seed)
    factors = [str(rng.choice(SPELLINGS[i])) for i in rng.permutation(4)]
    shape = SHAPES[seed % len(SHAPES)]
    return f"{rng.choice(['y', 'y', 'np.exp(y / 4)'])} ~ {shape.format(*factors)}"


FORMULAS = [
    *(f"y ~ {spelling}" for spellings in SPELLINGS for spelling in spellings),
    "y ~ 0 + x",
    "y ~ 0 + b",
    "y ~ 0 + cr(x, df=4)",
    "y ~ 0 + C(g, Sum) + x",
    "y ~ g:b",
    "y ~ x:g + z + x + g + z:b + x:z",
    "y ~ C(year) + C(firm % 3 / 2)",
    *map(generate, range(64)),
]


def make(seed):
    data = make_data(400, seed)
    rng = np.random.default_rng(seed + 1000)
    data["hours worked"] = data.z * 10
    data["firm"] = rng.integers(60, size=400)
    data["size"] = pd.Categorical(rng.choice(["small", "large"], 400), ["small", "large"])
    return blank(data, "y", [3, 77]).set_axis(rng.permutation(400) + 100)


def both(formula, data, cov_type="nonrobust", weighted=False, **options):
    if cov_type == "cluster":
        options.setdefault("cov_kwds", {"groups": data.firm[data.y.notna()]})
    ours, theirs = (
        api.wls(formula, data=data, weights=data.w) if weighted else api.ols(formula, data=data)
        for api in (rg, smf)
    )
    return (
        ours.fit(cov_type=cov_type, conventions="statsmodels", **options),
        theirs.fit(cov_type=cov_type, **options),
    )


def same(ours, theirs, atol=0.0):
    """Same container, labels, shape, gaps and values."""
    for kind in (pd.Series, pd.DataFrame, np.ndarray):
        assert isinstance(ours, kind) == isinstance(theirs, kind)
    if isinstance(theirs, pd.Series | pd.DataFrame):
        assert [list(axis) for axis in ours.axes] == [list(axis) for axis in theirs.axes]
    ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
    assert ours.shape == theirs.shape
    gaps = np.isnan(theirs)
    assert not gaps.all()
    assert (np.isnan(ours) == gaps).all()
    close(ours[~gaps], theirs[~gaps], 1e-8, atol)


@pytest.mark.parametrize(("seed", "formula"), list(enumerate(FORMULAS)))
def test_generated_models(seed, formula):
    data, cov_type = make(seed), COVARIANCES[seed % 6]
    ours, theirs = both(formula, data, cov_type, weighted=seed % 5 < 2)
    assert ours.model.exog_names == theirs.model.exog_names
    assert ours.model.endog_names == theirs.model.endog_names
    assert ours.model.formula == formula
    assert ours.cov_type == theirs.cov_type
    same(ours.model.exog, theirs.model.exog, 1e-12)
    same(ours.model.endog, theirs.model.endog)

    for name in [
        *("params", "bse", "tvalues", "pvalues", "nobs", "df_model", "df_resid", "rsquared"),
        *("rsquared_adj", "ssr", "ess", "scale", "mse_resid", "llf", "aic", "bic"),
    ]:
        same(getattr(ours, name), getattr(theirs, name))
    for name in ("resid", "fittedvalues"):
        same(getattr(ours, name), getattr(theirs, name), 1e-10)
    for name in ("HC0_se", "HC1_se", "HC2_se", "HC3_se"):
        close(getattr(ours, name), getattr(theirs, name), 1e-8)
    # statsmodels takes this from the eigenvalues of X'X, and so loses cond² · eps.
    cond = theirs.condition_number
    close(ours.condition_number, cond, max(1e-8, 1e-15 * cond**2))
    if not np.isnan(theirs.fvalue):  # it has no robust F where the constant is implicit
        same([ours.fvalue, ours.f_pvalue], [theirs.fvalue, theirs.f_pvalue])
    same(ours.conf_int(), theirs.conf_int())
    same(ours.conf_int(0.1), theirs.conf_int(0.1))
    assert list(ours.cov_params().columns) == list(theirs.cov_params().columns)
    close_cov(ours.cov_params(), theirs.cov_params(), 1e-8)
    same(ours.predict(data[:20]), theirs.predict(data[:20]), 1e-10)


@pytest.fixture(params=["nonrobust", "HC1", "cluster"])
def cov_type(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["ols", "wls"])
def weighted(request):
    return request.param


@pytest.fixture
def fits(cov_type, weighted):
    return both("y ~ C(g) + x + z + I(x**2)", make(0), cov_type, weighted)


RESTRICTIONS = [
    "x = 0",
    "x - z = 1",
    "C(g)[T.b] = C(g)[T.c], I(x ** 2) = 0",
    ["x = 0.5", "z = -1"],
    [0, 0, 0, 1, 1, 0],
    np.eye(6)[1:3],
    (np.eye(6)[3:5], np.array([0.5, -1])),
]


@pytest.mark.parametrize("restriction", RESTRICTIONS, ids=range(len(RESTRICTIONS)))
def test_restrictions(fits, restriction):
    ours, theirs = (fit.t_test(restriction) for fit in fits)
    for name in ("effect", "sd", "tvalue", "pvalue"):
        same(np.ravel(getattr(ours, name)), np.ravel(getattr(theirs, name)))
    close(ours.conf_int(alpha=0.1), theirs.conf_int(alpha=0.1), 1e-8)

    ours, theirs = (fit.f_test(restriction) for fit in fits)
    for name in ("fvalue", "statistic", "pvalue", "df_num", "df_denom"):
        same(float(getattr(ours, name)), float(getattr(theirs, name)))

    for options in ({}, {"use_f": True}, {"use_f": False}):
        ours, theirs = (fit.wald_test(restriction, scalar=True, **options) for fit in fits)
        same([ours.statistic, ours.pvalue], [theirs.statistic, theirs.pvalue])


def test_wald_test_terms(fits):
    same(*(fit.wald_test_terms(scalar=True).table for fit in fits))


@pytest.mark.filterwarnings("ignore:F test for comparison is likely invalid")
def test_compare_f_test(fits, cov_type, weighted):
    smaller = both("y ~ x", make(0), cov_type, weighted)
    ours, theirs = (fit.compare_f_test(small) for fit, small in zip(fits, smaller, strict=True))
    assert isinstance(ours, tuple)
    same(ours, theirs)


def test_predictions(fits):
    new = make(1)[:8].reset_index(drop=True)
    ours, theirs = (fit.get_prediction(new) for fit in fits)
    same(ours.summary_frame(alpha=0.1), theirs.summary_frame(alpha=0.1))
    for name in ("predicted_mean", "se_mean", "se_obs"):
        close(getattr(ours, name), getattr(theirs, name), 1e-8)
    for obs in (False, True):
        close(ours.conf_int(obs=obs), theirs.conf_int(obs=obs), 1e-8)

    typed = {"g": ["a", "c"], "x": [1, 2], "z": [3, 4]}
    same(fits[0].predict(typed), fits[1].predict(pd.DataFrame(typed)))
    close(*(fit.predict() for fit in fits), 1e-8)
    close(*(fit.get_prediction().summary_frame() for fit in fits), 1e-8)


@pytest.mark.parametrize("use_t", [None, True, False])
@pytest.mark.parametrize("kind", ["HC1", "one-way", "uncorrected", "two-way"])
def test_covariance_keywords(kind, use_t, weighted):
    data = make(3).dropna()
    cov_type = "HC1" if kind == "HC1" else "cluster"
    keywords = {
        "HC1": {},
        "one-way": {"groups": data.firm},
        "uncorrected": {"groups": data.firm, "use_correction": False},
        "two-way": {"groups": data[["firm", "year"]].to_numpy()},
    }[kind]
    direct = both("y ~ x + z", data, cov_type, weighted, cov_kwds=keywords, use_t=use_t)
    assert np.linalg.eigvalsh(direct[1].cov_params()).min() > 0
    later = [
        fit.get_robustcov_results(cov_type, use_t=use_t, **keywords)
        for fit in both("y ~ x + z", data, weighted=weighted)
    ]
    for ours, theirs in (direct, later):
        for name in ("bse", "pvalues", "fvalue", "f_pvalue"):
            close(getattr(ours, name), getattr(theirs, name), 1e-8)
        close(ours.conf_int(), theirs.conf_int(), 1e-8)


def test_a_script_without_conventions_has_the_same_classical_numbers():
    data = make(3)
    ours, theirs = (
        api.ols(formula="y ~ g * center(x)", data=data, subset=data.z > 2, missing="drop").fit()
        for api in (rg, smf)
    )
    for name in ("params", "bse", "pvalues", "fittedvalues", "rsquared", "fvalue", "aic"):
        same(getattr(ours, name), getattr(theirs, name))


@pytest.mark.parametrize("typ", [1, 2, 3])
@pytest.mark.parametrize(
    "formula", ["y ~ x + g + z", "y ~ C(g, Sum) * C(b, Sum)", "y ~ g * x + b", "y ~ g * b * z"]
)
def test_anova_of_one_fit(formula, typ):
    ours, theirs = both(formula, make(4))
    same(rg.anova_lm(ours, typ=typ), sm.stats.anova_lm(theirs, typ=typ))


@pytest.mark.parametrize("typ", [2, 3])
def test_robust_anova(typ):
    ours, theirs = both("y ~ g + b + x", make(4))
    options = {"typ": typ, "robust": "hc3"}
    same(rg.anova_lm(ours, **options), sm.stats.anova_lm(theirs, **options))


@pytest.mark.parametrize("count", [2, 3])
def test_anova_of_nested_fits(count, weighted):
    formulas = ["y ~ x", "y ~ x + g", "y ~ x * g + z"][:count]
    ours, theirs = zip(*(both(f, make(5), weighted=weighted) for f in formulas), strict=True)
    same(rg.anova_lm(*ours), sm.stats.anova_lm(*theirs))
