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
from regress.estimation.ordering import Ordering, carried
from regress.estimation.skedastic import Skedastic, need_residuals, pearson
from regress.numerics import Floats
from regress.numerics.blocks import spans
from regress.numerics.triangle import triangle
from regress.tables import Cell, Number

_MAX_STEPS = 1000
_ZERO = 1e-12  # a residual this small beside the others is rounding error


@dataclass(frozen=True)
class Autoregressive(Fit):
    """Its `scores` are of the transformed rows, and `conditioned` of the rows as they were."""

    rho: float
    transformed_tss: float
    log_determinant: float  # of the errors' correlation matrix

    @property
    def tss(self) -> float:
        return self.transformed_tss

    @property
    def log_jacobian(self) -> float:
        return -self.log_determinant / 2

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
    whitener, given = skedastic.whitener[:, 1:], rows.weights_or_ones
    repeats, prior = (given, 1.0) if fit.sample.repeats_rows else (1.0, given)
    logs = np.log(squares / squares.mean()) * repeats
    slopes = whitener @ sum(logs[span] @ (own @ whitener) for span, own in skedastic.blocks(rows))
    weights = prior * np.exp(-np.concatenate([own @ slopes for _, own in skedastic.blocks(rows)]))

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
    if rho is not None and not (isinstance(rho, Real) and abs(float(rho)) < 1):
        raise RegressError(f"rho={rho!r} must lie strictly between -1 and 1.")
    ordering, rows = Ordering.of(fit.sample, "fgls"), fit.sample.parts.local("fgls")
    roots = np.sqrt(rows.weights_or_ones)[ordering.order]
    working = fit.scores.matrix.times(rows, np.eye(fit.design.width)).T[:, ordering.order]
    working *= roots
    # Whitened regressors and the residual stay well conditioned, whatever the design.
    whitening = np.column_stack([fit.scores.whitener, fit.scores.residual]).T
    if rho is None:
        rho = _autocorrelation(whitening @ working, ordering, iterate)
    carry = carried(rho, ordering.gaps)
    spreads = np.sqrt(1 - carry**2)

    def transform(columns: Floats) -> Floats:
        for column in columns:
            column[1:] -= carry[1:] * column[:-1]
            column /= spreads
        return columns

    transform(working)
    factor = triangle((whitening @ working[:, span]).T for span in spans(*working.T.shape))
    bread = fit.solution.bread @ np.linalg.inv(factor[:-1, :-1])
    gamma = fit.solution.gamma + bread @ factor[:-1, -1]
    solution = replace(fit.solution, gamma=gamma, bread=bread)
    working /= roots
    scores = replace(
        fit.scores,
        matrix=Held(fit.sample, fit.solution.basis, columns=ordering.restored(working).T),
        residual=solution.residual,
        whitener=solution.spread(bread),
        ssr=float(factor[-1, -1] ** 2),
    )
    null = [rows.values(fit.design.formula.response.label).astype(float)]
    if fit.constant is not None:
        null = [np.ones(len(rows)), null[0] - fit.conditioned.moments.means[-1]]
    tss = float(triangle([transform(np.array(null)[:, ordering.order] * roots).T])[-1, -1] ** 2)
    parts = {field.name: getattr(fit, field.name) for field in fields(Fit)}
    parts |= {"method": "Prais-Winsten", "solution": solution, "scores": scores}
    determinant = 2 * float(np.log(spreads).sum())
    return Autoregressive(**parts, rho=float(rho), transformed_tss=tss, log_determinant=determinant)


def _autocorrelation(columns: Floats, ordering: Ordering, iterate: bool) -> float:
    """The residuals' slope on their lag. The last of `columns` is the least-squares residual.

    Adjacent rows enter each step only through their cross-products, which are formed once.
    """
    now, before = columns[:, 1:], columns[:, :-1]
    if not (adjacent := ordering.adjacent("fgls")).all():
        now, before = now.compress(adjacent, axis=1), before.compress(adjacent, axis=1)
    own, cross, lagged = now @ now.T, now @ before.T, before @ before.T
    apart = np.flatnonzero(ordering.gaps > 1)
    now, before, gaps = columns[:, apart], columns[:, apart - 1], ordering.gaps[apart]
    residual, last = np.eye(len(columns))[-1], np.inf
    for _ in range(_MAX_STEPS):
        rho = float(residual @ cross @ residual / (residual @ lagged @ residual))
        if not abs(rho) < 1:
            raise RegressError(
                f"rho is estimated at {rho:.3f}, so the errors are not stationary. Fit the model "
                "in differences, with diff()."
            )
        if not iterate or abs(rho - last) < 1e-12:
            return rho
        carry = carried(rho, gaps)
        rest = (now - carry * before) / np.sqrt(1 - carry**2)
        gram = (own - rho * (cross + cross.T) + rho**2 * lagged) / (1 - rho**2) + rest @ rest.T
        residual[:-1], last = -np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]), rho
    raise RegressError("The estimate of rho does not settle. Use iterate=False.")


def _check(fit: Fit) -> None:
    need_least_squares(fit, "Feasible GLS", "For efficiency, use fit(method='gmm').")
    need_residuals(fit, "feasible GLS")
