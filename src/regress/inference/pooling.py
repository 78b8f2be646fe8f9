"""Rubin's (1987) rules: one set of estimates from those of several completed data sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from regress.covariance.variance import Variance
from regress.errors import RegressError, listing
from regress.inference.estimates import Estimates
from regress.numerics import Floats


@dataclass(frozen=True, kw_only=True)
class PooledVariance(Variance):
    """A gradient here is each imputation's own, side by side, and then the m deviations.

    All of that is linear in the contrast, so every contrast has its own degrees of freedom. The
    deviations are in units of `unit`, which puts them on the scale of the rest.
    """

    singles: Sequence[Variance]
    ends: Sequence[int]  # of each one's part of a gradient
    unit: float

    def stack(self, singles: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """The pooled values and gradient, from each imputation's."""
        values = np.column_stack([values for values, _ in singles])
        steps = values - values[:, :1]  # exactly zero where the imputations agree
        shift = steps.mean(axis=1)
        deviations = np.nan_to_num(steps - shift[:, None]) / self.unit
        return values[:, 0] + shift, np.hstack([*(own for _, own in singles), deviations])

    def roots(self, gradient: Floats) -> Floats:
        return np.hstack([self._within(gradient), self._between(gradient)])

    def dof(self, gradient: Floats) -> Floats:
        complete = np.mean([own.dof(part) for own, part in self._parts(gradient)], axis=0)
        return self._barnard_rubin(self._share(gradient), complete)

    def missing_information(self, gradient: Floats) -> Floats:
        """The fraction of the information on each contrast that the gaps cost."""
        share = self._share(gradient)
        return share + (1 - share) * 2 / (self.dof(gradient) + 3)

    def joint_roots(self, gradient: Floats) -> Floats:
        """D1 takes all the contrasts to lose the same share (Li, Raghunathan and Rubin 1991)."""
        return self._within(gradient) * np.sqrt(1 + self._increase(gradient))

    def joint(self, gradient: Floats, wald: float) -> tuple[float, float]:
        k, r = len(gradient), self._increase(gradient)
        if k == 1:
            return wald, float(self.dof(gradient)[0])
        singles = [own.joint(part, 1) for own, part in self._parts(gradient)]
        factor, complete = np.mean(singles, axis=0)
        complete = complete if self.singles[0].use_t else np.inf
        t, limit = k * (len(self.singles) - 1), _observed(complete)
        a = r * t / max(t - 2, 1)
        c1, c2 = limit - 2 * (1 + a), limit - 4 * (1 + a)
        if t <= 4 or c2 <= 0:  # too few for Reiter's series (Marchenko and Reiter 2009)
            df = min((k + 1) / 2 * self._barnard_rubin(np.float64(r / (1 + r)), complete), limit)
        else:  # Reiter (2007), arranged to hold at infinite degrees of freedom
            ratio = 1 + 2 * (1 + a) / c2  # c1 / c2
            series = ratio / (1 + a) ** 2 + (8 * ratio + 4) / (1 + a) / c2
            series += 4 / (c1 * c2) + (16 * ratio + 8) / c2**2
            with np.errstate(divide="ignore"):
                df = 4 + 1 / (1 / c2 + a**2 / (t - 4) * series)
        return float(wald * factor), float(df)

    @property
    def distribution(self) -> str:
        return "t with Barnard–Rubin degrees of freedom"

    def _parts(self, gradient: Floats) -> Iterator[tuple[Variance, Floats]]:
        return zip(self.singles, np.split(gradient, self.ends, axis=1), strict=False)

    def _within(self, gradient: Floats) -> Floats:
        """A root of the mean covariance."""
        roots = [own.roots(part) for own, part in self._parts(gradient)]
        return np.hstack(roots) / np.sqrt(len(roots))

    def _between(self, gradient: Floats) -> Floats:
        """A root of (1 + 1/m) B."""
        m = len(self.singles)
        return gradient[:, -m:] * (self.unit * np.sqrt((1 + 1 / m) / (m - 1)))

    def _share(self, gradient: Floats) -> Floats:
        """Of each contrast's variance, that which lies between imputations."""
        between = (self._between(gradient) ** 2).sum(axis=1)
        with np.errstate(invalid="ignore"):
            return between / (between + (self._within(gradient) ** 2).sum(axis=1))

    def _increase(self, gradient: Floats) -> float:
        """The mean relative increase in variance: (1 + 1/m) tr(B U⁻¹) / k."""
        within = self._within(gradient)
        if not np.isfinite(within).all():
            return np.nan
        return float(((np.linalg.pinv(within) @ self._between(gradient)) ** 2).sum()) / len(within)

    def _barnard_rubin(self, share: Any, complete: Any) -> Floats:
        """Barnard and Rubin (1999)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            observed = (1 - share) * _observed(complete)
            return 1 / (share**2 / (len(self.singles) - 1) + 1 / observed)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Pooled(Estimates):
    """Contrasts are taken in each imputation and then pooled, so they are as accurate as there."""

    variance: PooledVariance
    singles: Sequence[Estimates]

    @property
    def missing_information(self) -> Floats:
        fractions = self.variance.missing_information(self.gradient)
        return np.where(np.isnan(self.values), np.nan, fractions)

    def combine(self, matrix: Floats) -> tuple[Floats, Floats]:
        return self.variance.stack([own.combine(matrix) for own in self.singles])

    def directions(self, matrix: Floats) -> Floats:
        return self.singles[0].directions(matrix)


def pool(singles: Sequence[Estimates]) -> Pooled:
    """Pool the same estimates from two or more completed data sets."""
    first = singles[0]
    present = [set(compress(own.names, ~np.isnan(own.values))) for own in singles]
    unsteady = set.union(*present) - set.intersection(*present)
    if unsteady or any(list(own.names) != list(first.names) for own in singles):
        raise RegressError(
            f"Only some imputations can estimate {listing(sorted(unsteady) or first.names)}, so "
            "the estimates cannot be pooled. Merge rare levels, or drop that term; for effects, "
            "choose the points with at=."
        )
    sigma = first.variance.sigma
    variance = PooledVariance(
        root=np.empty((0, 0)),
        df=first.variance.df,
        label=first.variance.label,
        sigma=sigma,
        notes=first.variance.notes,
        singles=[own.variance for own in singles],
        ends=np.cumsum([own.gradient.shape[1] for own in singles]).tolist(),
        unit=sigma if sigma > 0 else 1,
    )
    values, gradient = variance.stack([(own.values, own.gradient) for own in singles])
    notes = [*first.notes, f"Pooled over {len(singles):,} imputations."]
    return Pooled(
        first.names,
        values,
        gradient,
        variance=variance,
        title=first.title,
        notes=notes,
        null=first.null,
        terms=first.terms,
        singles=singles,
    )


def _observed(complete: Any) -> Any:
    """The degrees of freedom that remain when nothing is missing: ν (ν + 1) / (ν + 3)."""
    return complete * (1 - 2 / (complete + 3))
