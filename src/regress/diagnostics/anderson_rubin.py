"""Anderson and Rubin's (1949) test, whose size does not depend on the instruments' strength."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import scipy

from regress.covariance.base import Covariance
from regress.diagnostics.exogeneity import refuse_perfect
from regress.errors import RegressError, listing
from regress.estimation.instruments import InstrumentedFit
from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.inference.tests import ConfidenceSet, Test
from regress.numerics import Floats
from regress.numerics.distributions import t_critical
from regress.tables import Table

GRID = np.linspace(-np.pi / 2, np.pi / 2, 65)  # searched where the set has no closed form


@dataclass(frozen=True, repr=False)
class AndersonRubin(Test):
    """The test, with the values that it does not reject if there is one endogenous regressor."""

    confidence_set: ConfidenceSet | None = field(default=None, kw_only=True)
    alpha: float = field(default=0.05, kw_only=True)

    def as_table(self) -> Table:
        table = super().as_table()
        if self.confidence_set is None:
            return table
        fact = (f"{100 * (1 - self.alpha):g}% confidence set", str(self.confidence_set))
        return replace(table, facts=[*table.facts, fact])


def anderson_rubin(
    fit: InstrumentedFit, covariance: Covariance, value: Any, alpha: float
) -> AndersonRubin:
    t_critical(alpha, 1)  # refuses a bad alpha
    refuse_perfect(fit)
    names, columns = list(fit.endogenous), list(fit.endogenous.values())
    values = _hypothesis(value, names)
    raw = np.eye(fit.design.width)[-1]
    raw[columns] = -values
    test = _reduced_form(fit, covariance, fit.working(raw)).wald_test()
    null = ", ".join(f"{name} = {own:g}" for name, own in zip(names, values, strict=True))
    found = confidence_set(fit, covariance, alpha) if len(columns) == 1 else None
    test = replace(test, title="Anderson-Rubin test", null=null)
    if found is not None and found.is_empty:
        why = "Every value is rejected, which is evidence against the instruments' validity."
        test = replace(test, notes=(*test.notes, why))
    return AndersonRubin(**vars(test), confidence_set=found, alpha=alpha)


def confidence_set(fit: InstrumentedFit, covariance: Covariance, alpha: float) -> ConfidenceSet:
    """The values of the one endogenous coefficient that the test does not reject.

    A value is an angle between the residual of least squares and the regressor, so that infinity
    is a point like any other. The covariance is quadratic in the angle's sine and cosine, and so
    every end of the set is an eigenvalue (compare Dufour and Taamouti 2005).
    """
    refuse_perfect(fit)
    residual, regressor = fit.projection.residual, fit.projection.endogenous[:, 0]
    plane = np.array([residual / np.sqrt(residual @ fit.conditioned.gram @ residual), -regressor])

    def measured(angle: float) -> Estimates:
        return _reduced_form(fit, covariance, np.array([np.cos(angle), np.sin(angle)]) @ plane)

    known = [measured(angle) for angle in (0, np.pi / 4, np.pi / 2, -1)]
    critical, size = _critical_wald(known[0], alpha), len(known[0].names)

    def margin(estimates: Estimates) -> Floats:
        """Positive definite exactly where the test does not reject."""
        root = estimates.variance.root[-size:]
        return critical * root @ root.T - np.outer(estimates.values, estimates.values)

    quadratic = _Quadratic.through(*map(margin, known[:3]))
    ends = np.sort(np.append(quadratic.singular_angles(), [-np.pi / 2, np.pi / 2]))
    probes = np.append((ends[1:] + ends[:-1]) / 2, ends[[0, -1]])
    if _is_quadratic([own.variance.root @ own.variance.root.T for own in known]):
        angles = _positive_runs(quadratic, probes)
    else:
        angles = _positive_runs(lambda angle: margin(measured(angle)), np.append(probes, GRID))
    along, across = plane @ fit.solution.basis.matrix[fit.solution.kept[-1]]
    tangents = np.where(np.abs(angles) < np.pi / 2, np.tan(angles), np.copysign(np.inf, angles))
    values = np.sort(-(along + across * tangents) / plane[0, -1])
    return ConfidenceSet(tuple((low, high) for low, high in values.reshape(-1, 2).tolist()))


@dataclass(frozen=True)
class _Quadratic:
    """A cos² + B cos sin + C sin², for symmetric matrices."""

    a: Floats
    b: Floats
    c: Floats

    @classmethod
    def through(cls, at_0: Floats, at_45: Floats, at_90: Floats) -> "_Quadratic":
        return cls(at_0, 2 * at_45 - at_0 - at_90, at_90)

    def __call__(self, angle: float) -> Floats:
        cos, sin = math.cos(angle), math.sin(angle)
        return self.a * cos**2 + self.b * cos * sin + self.c * sin**2

    def singular_angles(self) -> Floats:
        """All of them, among others: rounding can make a real root complex, so none is left out."""
        zero, unit = np.zeros_like(self.a), np.eye(len(self.a)) * np.abs([self.a, self.c]).max()
        roots = scipy.linalg.eigvals(
            np.block([[zero, unit], [-self.a, -self.b]]), np.block([[unit, zero], [zero, self.c]])
        )
        return np.arctan(roots[np.isfinite(roots)].real)


def _is_quadratic(meats: list[Floats]) -> bool:
    """Not if a bandwidth follows the residuals, or if the meat needs a repair at some angle."""
    quadratic, rounding = _Quadratic.through(*meats[:3]), 1e-9 * np.abs(meats).max()
    return np.abs(quadratic(-1) - meats[3]).max() <= rounding and all(
        np.linalg.eigvalsh(quadratic(angle))[0] > -rounding for angle in GRID[::4]
    )


def _positive_runs(matrix: Callable[[float], Floats], probes: Floats) -> Floats:
    """The ends of the runs of angles in which a matrix is positive definite."""

    def function(angle: float) -> float:
        return float(np.linalg.eigvalsh(matrix(angle))[0])

    probes = np.unique(probes)
    inside = {probe: function(probe) > 0 for probe in probes}
    ends = [
        scipy.optimize.brentq(function, low, high, xtol=1e-15)
        for low, high in pairwise(probes)
        if inside[low] != inside[high]
    ]
    return np.array(ends + [probe for probe in probes[[0, -1]] if inside[probe]])


def _critical_wald(estimates: Estimates, alpha: float) -> float:
    size = len(estimates.names)
    test = estimates.wald_test()  # refuses a covariance of too little rank
    if test.df_denom is None:
        return float(scipy.special.chdtri(size, alpha))
    scale, df = estimates.variance.joint(estimates.gradient, 1)
    return float(scipy.special.fdtri(size, df, 1 - alpha) / scale)


def _reduced_form(fit: InstrumentedFit, covariance: Covariance, target: Floats) -> Estimates:
    return fit.auxiliary(target, fit.projection.controls, fit.projection.excluded, covariance)


def _hypothesis(value: Any, names: list[str]) -> Floats:
    try:
        if isinstance(value, Mapping | pd.Series):
            given = pd.Series(dict(value))
            places = Names.of(given.index).get_indexer(names)
            is_complete = len(given) == len(names) and min(places) >= 0
            value = given.to_numpy()[places] if is_complete else np.nan
        values = np.broadcast_to(np.asarray(value, float), len(names))
    except (TypeError, ValueError, AttributeError):
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        raise RegressError(
            f"The Anderson-Rubin test needs a finite value for each of {listing(names)} and for "
            "nothing else. Give one number, a list or a dict."
        )
    return values
