"""Feasible GLS: estimate the errors' covariance from the residuals, and fit again under it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from regress.errors import RegressError, listing
from regress.estimation.fit import Fit
from regress.estimation.held import Held, in_frame, written_out
from regress.estimation.least_squares import least_squares
from regress.estimation.ordering import Ordering
from regress.estimation.skedastic import Skedastic, need_residuals, pearson
from regress.numerics import Floats
from regress.numerics.triangle import triangle
from regress.tables import Cell, Number

_MAX_STEPS = 1000
_ZERO = 1e-12  # a residual this small beside the others is rounding error


@dataclass(frozen=True)
class Autoregressive(Fit):
    """Its `scores` are of the transformed rows, and `conditioned` of the rows as they were."""

    rho: float
    transformed_tss: float
    innovations: Floats  # the share of each error's variance that the one before does not explain

    @property
    def tss(self) -> float:
        return self.transformed_tss

    @property
    def log_jacobian(self) -> float:
        return -float(np.log(self.innovations).sum()) / 2

    @property
    def facts(self) -> list[tuple[str, Cell]]:
        return [("AR(1) rho", Number(self.rho))]


def need_least_squares(fit: Fit, purpose: str, instead: str) -> None:
    """`instead` is the way out for a fit with instruments."""
    if fit.design.endogenous.size:
        raise RegressError(f"{purpose} is not valid with endogenous regressors. {instead}")
    if isinstance(fit, Autoregressive):
        raise RegressError(f"{purpose} needs untransformed rows. Run it on the fit before fgls().")


def reweighted(fit: Fit, variables: str | None, caller: Mapping[str, Any]) -> Fit:
    """Weights from the regression of log e² on some variables (Harvey 1976)."""
    _check(fit)
    rows = fit.sample.parts.local("fgls")
    squares = pearson(fit, rows) ** 2
    if (zero := squares < _ZERO**2 * squares.mean()).any():
        raise RegressError(
            f"The residual is zero in row {listing(rows.index[zero])}, so its log cannot be "
            "modelled. Leave out such rows with subset=, or keep this fit with cov_type='HC1'."
        )
    skedastic = Skedastic.of(fit, variables, caller)
    # Without the constant, the weights have a geometric mean of 1, and s² keeps its scale.
    slopes = skedastic.matrix.times(skedastic.rows(rows), skedastic.whitener[:, 1:])
    given = 1.0 if rows.weights is None else rows.weights
    repeats, prior = (given, 1.0) if fit.sample.repeats_rows else (1.0, given)
    weights = prior * np.exp(-slopes @ (np.log(squares / squares.mean()) * repeats @ slopes))

    sample, column = written_out(fit.sample, "fgls"), in_frame(rows, weights, np.nan)
    source, name = sample.spec.source.attach("estimated", column)
    parts = sample.parts.map(
        lambda r: replace(r, weights=column if r.positions is None else column[r.positions])
    )
    spec = replace(sample.spec, source=source, weights=name)
    return replace(least_squares(replace(sample, spec=spec, parts=parts)), method="FGLS")


def prais_winsten(fit: Fit, rho: float | None, iterate: bool) -> Autoregressive:
    """GLS under AR(1) errors (Prais and Winsten 1954), across gaps too (Baltagi and Wu 1999).

    The transformed errors have the variance of the errors themselves, not of their innovations.
    """
    _check(fit)
    if fit.sample.effects:
        raise RegressError(
            "Quasi-differenced effects cannot be absorbed. Enter them as C(...), or keep this "
            "fit and cluster by unit."
        )
    ordering, rows = Ordering.of(fit.sample, "fgls"), fit.sample.parts.local("fgls")
    scores, order = fit.scores, ordering.order
    roots = np.ones((len(rows), 1)) if rows.weights is None else np.sqrt(rows.weights)[:, None]
    # Whitened regressors and the residual stay well conditioned, whatever the design.
    columns = scores.matrix.times(rows, np.c_[scores.whitener, scores.residual]) * roots

    def transformed(values: Floats, rho: float) -> Floats:
        carry, result = ordering.carry(rho)[:, None], np.empty_like(values)
        result[order] = (values[order] - carry * values[np.roll(order, 1)]) / np.sqrt(1 - carry**2)
        return result

    def solve(rho: float) -> tuple[Floats, Floats, float]:
        """The change of whitener, the step from least squares, and the sum of squares."""
        factor = triangle([transformed(columns, rho)])
        inverse = np.linalg.inv(factor[:-1, :-1])
        return inverse, inverse @ factor[:-1, -1], float(factor[-1, -1] ** 2)

    if rho is None:
        later, earlier = ordering.neighbours("fgls")
        residuals, last = columns[:, -1], np.inf
        for _ in range(_MAX_STEPS):
            rho = float(residuals[later] @ residuals[earlier] / (residuals[earlier] ** 2).sum())
            if not abs(rho) < 1:
                raise RegressError(
                    f"rho is estimated at {rho:.3f}, so the errors are not stationary. Fit the "
                    "model in differences, with diff()."
                )
            if not iterate or abs(rho - last) < 1e-12:
                break
            residuals, last = columns @ np.append(-solve(rho)[1], 1), rho
        else:
            raise RegressError("The estimate of rho does not settle. Use iterate=False.")
    elif not (isinstance(rho, Real) and abs(rho) < 1):
        raise RegressError(f"rho={rho!r} must lie strictly between -1 and 1.")

    inverse, step, ssr = solve(rho)
    bread = fit.solution.bread
    solution = replace(fit.solution, gamma=fit.solution.gamma + bread @ step, bread=bread @ inverse)
    working = transformed(scores.matrix.times(rows, np.eye(fit.design.width)) * roots, rho) / roots
    matrix = Held(fit.sample, scores.matrix.basis, columns=working)
    scores = replace(
        scores,
        matrix=matrix,
        residual=solution.residual,
        whitener=solution.spread(solution.bread),
        ssr=ssr,
    )
    response = rows.values(fit.design.formula.response.label).astype(float)
    centre = 0 if fit.constant is None else fit.conditioned.moments.means[-1]
    null = transformed(np.c_[np.ones(len(rows)), response - centre] * roots, rho)
    tss = triangle([null[:, fit.constant is None :]])[-1, -1] ** 2
    parts = {field.name: getattr(fit, field.name) for field in fields(Fit)}
    parts |= {"method": "Prais-Winsten", "solution": solution, "scores": scores}
    return Autoregressive(
        **parts, rho=rho, transformed_tss=float(tss), innovations=1 - ordering.carry(rho) ** 2
    )


def _check(fit: Fit) -> None:
    need_least_squares(fit, "Feasible GLS", "For efficiency, use fit(method='gmm').")
    need_residuals(fit, "feasible GLS")
