"""What must not change a fit, on one block of rows and on many; and exact answers."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import close, close_cov, exact_ols, make_data, may_warn, same_fit

import regress as rg

COVARIANCES = {
    "nonrobust": {"cov_type": "nonrobust"},
    **{f"HC{i}": {"cov_type": f"HC{i}"} for i in range(6)},
    "one-way": {"cluster": "firm"},
    "two-way": {"cluster": ["firm", "year"]},
}
DESIGNS = {
    "small": (60, "y ~ g + x + z"),
    "tall": (30_000, "y ~ g + x + z"),
    "levels": (30_000, "y ~ C(cell) + x + z"),
    "slopes": (30_000, "y ~ C(cell) * x + z"),
}

each_design = pytest.mark.parametrize("design", DESIGNS)
each_covariance = pytest.mark.parametrize(
    "options",
    # A two-way covariance may need its repair, which must keep the same properties.
    [
        pytest.param(options, id=name, marks=[may_warn] if name == "two-way" else [])
        for name, options in COVARIANCES.items()
    ],
)


@cache
def rows(n):
    rng = np.random.default_rng(n)
    data = make_data(n, seed=1).assign(cell=rng.integers(40, size=n), f=rng.integers(1, 4, n))
    if n > 1000:  # more clusters than coefficients, so that the overall F exists
        data = data.assign(firm=rng.integers(900, size=n), year=rng.integers(700, size=n))
    return data


def load(design):
    n, formula = DESIGNS[design]
    return formula, rows(n)


def same_inference(actual, expected):
    assert list(actual.params.index) == list(expected.params.index)
    close(actual.params / expected.bse, expected.tvalues, atol=1e-9)
    close_cov(actual.cov_params(), expected.cov_params())
    close(actual.conf_int().diff(axis=1)[1], expected.conf_int().diff(axis=1)[1])
    for name in ("nobs", "df_resid", "rsquared", "rsquared_adj", "fvalue", "ssr", "llf", "bic"):
        close(getattr(actual, name), getattr(expected, name))


@each_design
@each_covariance
def test_rescaling(design, options):
    formula, data = load(design)
    base = rg.ols(formula, data).fit(**options)
    scaled = data.assign(y=data.y * 1e5, x=data.x * 1e-7, z=data.z * 3e11)
    fit = rg.ols(formula, scaled).fit(**options)
    units = [1e12 if n.endswith("x") else 1e5 / 3e11 if n == "z" else 1e5 for n in fit.bse.index]
    close(fit.bse, base.bse * units)
    close(fit.tvalues, base.tvalues, atol=1e-9)
    close([fit.rsquared, fit.fvalue], [base.rsquared, base.fvalue])


@each_design
@each_covariance
def test_shifting(design, options):
    formula, data = load(design)
    base = rg.ols(formula, data).fit(**options)
    shifted = data.assign(y=data.y + 1e9, x=data.x + 1e6, z=data.z - 1.7e9)
    fit = rg.ols(formula, shifted).fit(**options)
    slopes = [name for name in base.params.index if name.endswith(("x", "z"))]
    close(fit.bse[slopes], base.bse[slopes])
    close(fit.tvalues[slopes], base.tvalues[slopes], atol=1e-9)
    close(fit.resid, base.resid, atol=1e-9)
    close([fit.rsquared, fit.fvalue], [base.rsquared, base.fvalue])


@each_design
@each_covariance
@pytest.mark.parametrize("weights", [None, "w"])
def test_shuffling(design, options, weights):
    formula, data = load(design)
    base = rg.ols(formula, data, weights=weights).fit(**options)
    fit = rg.ols(formula, data.sample(frac=1, random_state=2), weights=weights).fit(**options)
    same_inference(fit, base)
    close(fit.resid.sort_index(), base.resid, atol=1e-10)


@each_design
def test_sorting_so_that_early_rows_are_untypical(design):
    formula, data = load(design)
    fit = rg.ols(formula, data.sort_values(["cell", "g", "x"])).fit(cov_type="HC3")
    same_inference(fit, rg.ols(formula, data).fit(cov_type="HC3"))


@each_design
@each_covariance
def test_frequency_weights_repeat_rows(design, options):
    formula, data = load(design)
    fit = rg.ols(formula, data, weights="f", weight_type="frequency").fit(**options)
    assert fit.nobs == data.f.sum()
    same_inference(fit, rg.ols(formula, data.loc[data.index.repeat(data.f)]).fit(**options))


@each_design
def test_sampling_weights_default_to_hc1(design):
    formula, data = load(design)
    fit = rg.ols(formula, data, weights="w", weight_type="sampling").fit()
    assert fit.cov_type == "HC1"
    same_fit(fit, rg.wls(formula, data, weights="w").fit(cov_type="HC1"))


@each_covariance
def test_the_unit_of_analytic_weights_does_not_matter(options):
    formula, data = load("small")
    fit = rg.ols(formula, data, weights=data.w * 1e9).fit(**options)
    same_fit(fit, rg.ols(formula, data, weights="w").fit(**options))


@each_design
@each_covariance
def test_with_cov_equals_a_refit(design, options):
    formula, data = load(design)
    model = rg.ols(formula, data, weights="w")
    first = model.fit(cov_type="HC1")
    before = first.bse.copy()
    same_inference(first.with_cov(**options), model.fit(**options))
    close(first.bse, before, 0)


@pytest.mark.parametrize("design", ["levels", "slopes"])
@each_covariance
def test_a_categorical_equals_its_dummies(design, options):
    formula, data = load(design)
    dummies = {f"d{i}": (data.cell == i) * 1.0 for i in range(1, 40)}
    slopes = {f"{name}x": d * data.x for name, d in dummies.items() if design == "slopes"}
    spelt_out = "y ~ " + " + ".join([*dummies, "x", *slopes, "z"])
    wide = pd.concat([data, pd.DataFrame(dummies | slopes)], axis=1)
    expected = rg.ols(spelt_out, wide, weights="w").fit(**options)
    fit = rg.ols(formula, data, weights="w").fit(**options)
    close(fit.tvalues, expected.tvalues, atol=1e-9)
    close_cov(fit.cov_params(), expected.cov_params())


ILL_CONDITIONED = {
    "cubic in years": lambda d: [d.year**p for p in (1, 2, 3)],
    "quartic in years": lambda d: [d.year**p for p in (1, 2, 3, 4)],
    "degree 8": lambda d: [d.z**p for p in range(1, 9)],
    "timestamps": lambda d: [d.x + 1.7e9, d.z + 1e12],
    "near twins": lambda d: [d.x, d.x + 1e-9 * d.z],
    "near sum": lambda d: [d.x, d.z, d.x + d.z + 1e-8 * d.w],
    "mixed units": lambda d: [d.x * 1e15, d.z * 1e-12, d.x * d.z + 1e7],
    "dummy times timestamp": lambda d: [d.b * 1.0, d.x + 1.7e9, d.b * (d.x + 1.7e9)],
}


@pytest.mark.parametrize("name", ILL_CONDITIONED)
def test_ill_conditioned_designs_against_exact_arithmetic(df, name):
    columns = {f"c{i}": c.astype(float) for i, c in enumerate(ILL_CONDITIONED[name](df))}
    exact = exact_ols(df.y, *columns.values())
    formula, data = "y ~ " + " + ".join(columns), df.assign(**columns)
    for cov_type, bse in exact.bse.items():
        fit = rg.ols(formula, data).fit(cov_type=cov_type)
        close(fit.params, exact.params, 1e-11)
        close(fit.bse, bse, 1e-10)
        close(fit.resid, exact.resid, atol=1e-10)

    # Five hundred copies of each row leave the coefficients, and divide HC0's variance by 500.
    tall = pd.concat([data] * 500).sample(frac=1, random_state=0)
    fit = rg.ols(formula, tall).fit(cov_type="HC0")
    close(fit.params, exact.params, 1e-11)
    close(fit.bse, exact.bse["HC0"] / np.sqrt(500), 1e-10)
