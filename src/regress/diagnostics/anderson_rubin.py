"""Anderson and Rubin's (1949) test, whose size does not depend on the instruments' strength."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy

from regress.covariance.autocorrelated import HAC
from regress.covariance.base import Covariance
from regress.covariance.repair import ROUNDING, Repairable
from regress.diagnostics.exogeneity import refuse_perfect
from regress.errors import RegressError, listing
from regress.estimation.instruments import InstrumentedFit
from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.inference.tests import ConfidenceSet, Test
from regress.numerics import Floats
from regress.numerics.distributions import t_critical
from regress.numerics.pencils import is_positive, singular_points, through
from regress.numerics.rank import square_root
from regress.tables import Table

_EMPTY = "Every value is rejected, which is evidence against the instruments' validity."
_STAND_IN = (
    "At this value the instruments' covariance is not positive semi-definite, so the one that "
    "leaves out the cross terms stands in."
)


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
    values = _hypothesis(value, list(fit.endogenous))
    if isinstance(covariance, HAC):  # one bandwidth for all the values, so that the set is exact
        covariance = covariance.settled(fit.scores)
    estimates = fit.reduced_form(fit.combination(1, -values), covariance)
    variance, notes = estimates.variance, []
    if isinstance(variance, Repairable):
        meat, stand_in = _meats(estimates)
        if np.linalg.eigvalsh(meat + ROUNDING * stand_in)[0] <= 0:
            meat, notes = stand_in, [_STAND_IN]
        root = estimates.gradient.T @ square_root(meat, variance.sigma**2)
        estimates = replace(estimates, variance=replace(variance, root=root))
    null = ", ".join(f"{name} = {own:g}" for name, own in zip(fit.endogenous, values, strict=True))
    size, found = len(estimates.names), None
    test = estimates.test_independent(np.eye(size), np.zeros(size), null, use_f=None)
    if len(values) == 1:
        scale, df = variance.joint(estimates.gradient, 1)
        if variance.use_t:
            critical = scipy.special.fdtri(size, df, 1 - alpha) / scale
        else:
            critical = scipy.special.chdtri(size, alpha)
        found = _inverted(fit, covariance, critical)
        notes += [_EMPTY] * found.is_empty
    test = replace(test, title="Anderson-Rubin test", notes=(*test.notes, *notes))
    return AndersonRubin(**vars(test), confidence_set=found, alpha=alpha)


def confidence_set(
    fit: InstrumentedFit, covariance: Covariance, alpha: float
) -> ConfidenceSet | None:
    return anderson_rubin(fit, covariance, 0, alpha).confidence_set


def _inverted(fit: InstrumentedFit, covariance: Covariance, critical: float) -> ConfidenceSet:
    """The values of the one endogenous coefficient whose Wald statistic is below `critical`.

    A value is a target e - td, for the residual e of least squares. Its coefficients b are linear
    in t, and their covariance V is quadratic. The test accepts where critical·V - bb' is positive
    definite, and so every end of the set is an eigenvalue (compare Dufour and Taamouti 2005).
    """
    residual, regressor = fit.projection.residual, fit.projection.endogenous[:, 0]
    residual = residual / np.sqrt(residual @ fit.conditioned.gram @ residual)
    targets = residual, residual - regressor, -regressor
    known = [fit.reduced_form(target, covariance) for target in targets]
    b, _, slope = (own.values[:, None] for own in known)
    squares = np.array([b * b.T, b * slope.T + slope * b.T, slope * slope.T])
    meats = [through(*own) for own in zip(*map(_meats, known), strict=True)]
    quadratics = [critical * meat - squares for meat in meats]
    quadratics += [meats[0] + ROUNDING * stand_in for stand_in in meats[1:]]
    ends = np.array(sorted({-np.inf, np.inf}.union(*map(singular_points, quadratics))))
    angles = np.arctan(ends)
    probes = np.tan((angles[1:] + angles[:-1]) / 2)
    inside, *others = (is_positive(quadratic, probes) for quadratic in quadratics)
    if others:
        under_stand_in, is_definite = others
        inside = np.where(is_definite, inside, under_stand_in)
    ends = ends[np.diff(np.concatenate([[False], inside, [False]]))]
    raw = fit.solution.basis.matrix[fit.solution.kept[-1]]
    values = np.sort((raw @ regressor * ends - raw @ residual) / residual[-1])
    return ConfidenceSet(tuple((low, high) for low, high in values.reshape(-1, 2).tolist()))


def _meats(estimates: Estimates) -> list[Floats]:
    """The instruments' covariance before any repair, and its stand-in if it can be negative."""
    variance, own = estimates.variance, slice(-len(estimates.names), None)
    if isinstance(variance, Repairable):
        return [variance.meat[own, own], variance.stand_in[own, own]]
    return [variance.root[own] @ variance.root[own].T]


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
