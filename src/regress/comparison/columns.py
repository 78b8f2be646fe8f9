"""Each kind of result as a column, for tables and plots of several models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regress.covariance.variance import Variance
from regress.data_problems.imputation import Imputed
from regress.design.sample import Sample
from regress.effects.margins import Margins
from regress.errors import RegressError, count
from regress.inference.estimates import Estimates
from regress.reporting.notes import about_covariance, about_fit
from regress.reporting.side_by_side import Column, listed
from regress.results import Results
from regress.results.ridge import RidgeResults
from regress.tables import Cell, Number

STATISTICS = {
    "nobs": "Observations",
    "rsquared": "R-squared",
    "rsquared_adj": "Adjusted R-squared",
    "rsquared_within": "Within R-squared",
    "first_stage_f": "First-stage F",
    "sigma": "Residual std. error",
    "fvalue": "F, all slopes",
    "df_resid": "Residual df",
    "llf": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}
_UNCENTRED = "Without a constant, R-squared is uncentred."


def columns_of(
    models: Sequence[Any], titles: Sequence[str] | None, stats: Sequence[str] = ()
) -> tuple[list[Column], list[str]]:
    """The columns, and their titles if any were given."""
    if len(models) == 1 and isinstance(models[0], Mapping):
        models, titles = list(models[0].values()), list(models[0]) if titles is None else titles
    elif len(models) == 1 and isinstance(models[0], list | tuple):
        models = models[0]
    if not models:
        raise RegressError("There are no models to show. Pass one or more fits.")
    given = [] if titles is None else one_each("titles", titles, len(models))
    return [_column(model, stats) for model in models], [str(title) for title in given]


def one_each(option: str, values: Any, size: int) -> list[Any]:
    if isinstance(values, Mapping | set):
        raise RegressError(f"{option} takes a list, in the order of the models.")
    values = listed(values)
    if len(values) != size:
        raise RegressError(
            f"{option} needs one entry for each model: {count(size, 'model')}, but "
            f"{len(values)} given. Use '' for a blank."
        )
    return values


def _column(model: Any, stats: Sequence[str]) -> Column:
    if isinstance(model, Estimates):
        return _of_estimates(model)
    if isinstance(model, Results):
        column = _of_fit(model, model._coefficients)
    elif isinstance(model, RidgeResults):
        column = _of_ridge(model)
    elif isinstance(model, Imputed):
        column = _of_fit(model.fits[0], model._coefficients)
        column = replace(column, facts={**column.facts, "Imputations": model.m})
    else:
        advice = "Call .fit() first." if hasattr(model, "fit") else "Give titles as titles=[...]."
        raise RegressError(
            f"A {type(model).__name__} is not a fit or a set of estimates from regress. {advice}"
        )
    found = {key: _statistic(model, key) for key in stats}
    return replace(column, statistics={k: cell for k, cell in found.items() if cell is not None})


def _of_estimates(estimates: Estimates) -> Column:
    notes = [f"{estimates.title}."] * bool(estimates.title)
    column = _described(estimates, None, [*notes, *estimates.notes, *estimates.variance.notes])
    return replace(column, response=estimates.response if isinstance(estimates, Margins) else "")


def _of_fit(results: Results, coefficients: Estimates) -> Column:
    fit = results._fit
    notes = [*about_fit(fit), *about_covariance(fit, coefficients)]
    if fit.design.formula.endogenous and results.first_stage.is_weak:
        notes.append("The instruments may be weak.")
    notes += [_UNCENTRED] * (fit.constant is None)
    return replace(_described(coefficients, fit.sample, notes), method=fit.method)


def _of_ridge(results: RidgeResults) -> Column:
    """With no distribution, its errors give no stars or intervals."""
    ridge, names = results._ridge, results.model.exog_names
    variance = Variance(root=np.ones((1, 1)), df=math.nan, label=ridge.variance.label)
    estimates = Estimates(names, ridge.coefficients, ridge.errors[:, None], variance)
    notes = ["Ridge is biased, so it has no tests or intervals.", *ridge.variance.notes]
    notes += [_UNCENTRED] * (not ridge.design.formula.intercept)
    column = _described(estimates, ridge.sample, notes)
    return replace(column, method="Ridge", facts={**column.facts, "Penalty": Number(results.alpha)})


def _described(estimates: Estimates, sample: Sample | None, notes: list[str]) -> Column:
    label = estimates.variance.label
    facts: dict[str, Cell] = {"Covariance": label.split()[0].rstrip(",")}
    if sample and sample.spec.weights:
        facts["Weights"] = sample.spec.source.label(sample.spec.weights)
    if not label.startswith(("classical", "HC")):  # the others have options to report
        notes = [f"Covariance: {label}.", *notes]
    column = Column.of(estimates, sample.design if sample else None)
    return replace(column, sample=sample, facts=facts, notes=notes)


def _statistic(model: Any, key: str) -> Cell | None:
    """None where this kind of result has no such thing."""
    if key == "first_stage_f":
        stage = getattr(model, "first_stage", None)
        value = stage.kleibergen_paap if stage else math.nan
    elif key == "sigma":
        value = getattr(model, "scale", math.nan) ** 0.5
    else:
        value = getattr(model, key, math.nan)
    if math.isnan(value):
        return None
    if key.startswith("rsquared"):
        return Number(value, "statistic", digits=3)
    return Number(
        value, {"nobs": "count", "df_resid": "count", "sigma": "estimate"}.get(key, "statistic")
    )
