"""Each kind of result as a column, for tables and plots of several models."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from regress.data_problems.imputation import Imputed
from regress.errors import RegressError
from regress.inference.estimates import Estimates
from regress.reporting.notes import about_covariance, about_fit
from regress.reporting.side_by_side import Column, one_each
from regress.results import Results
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


def _column(model: Any, stats: Sequence[str]) -> Column:
    if isinstance(model, Estimates):
        return _of_estimates(model)
    if isinstance(model, Results):
        column = _of_fit(model, model._coefficients)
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
    variance = estimates.variance
    notes = [f"Covariance: {variance.label}.", *variance.notes, *estimates.notes]
    return replace(Column.of(estimates), notes=notes)


def _of_fit(results: Results, coefficients: Estimates) -> Column:
    fit, label = results._fit, coefficients.variance.label
    design, spec = fit.design, fit.sample.spec
    name = "classical" if results.cov_type == "nonrobust" else results.cov_type
    facts: dict[str, Cell] = {"Covariance": name}
    if spec.weights:
        facts["Weights"] = spec.source.label(spec.weights)
    notes = [] if name.startswith(("classical", "HC")) else [f"Covariance: {label}."]
    notes += [*about_fit(fit), *about_covariance(fit, coefficients)]
    notes += ["Without a constant, R-squared is uncentred."] * (fit.constant is None)
    if design.formula.endogenous and results.first_stage.is_weak:
        notes.append("The instruments may be weak.")
    return replace(Column.of(coefficients, design), method=fit.method, facts=facts, notes=notes)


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
