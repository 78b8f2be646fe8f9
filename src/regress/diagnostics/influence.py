"""What leaving out each row would change, in closed form (Belsley, Kuh and Welsch 1980)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regress.covariance.classical import Classical
from regress.covariance.heteroskedastic import PERFECT
from regress.covariance.variance import NEGLIGIBLE
from regress.data.rows import Rows
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.instruments import InstrumentedFit
from regress.estimation.ordering import Ordering
from regress.inference.names import Names
from regress.numerics import EPS, Floats
from regress.numerics.blocks import Block


@dataclass(frozen=True)
class Deletion:
    """A fit from which rows are left out one at a time."""

    fit: Fit

    def __post_init__(self) -> None:
        check_deletable(self.fit)
        if self.fit.method in ("LIML", "GMM"):
            raise RegressError(
                f"Leaving a row out of {self.fit.method} has no closed form. Use method='2sls', "
                "or rows_to_overturn, which refits."
            )

    @cached_property
    def names(self) -> Names:
        return Names.of(self.fit.design.names[j] for j in self.fit.design.reported)

    @cached_property
    def gradient(self) -> Floats:
        """Of each coefficient; NaN for one that is omitted."""
        coefficients = self.fit.coefficients(Classical(name="nonrobust").variance(self.fit.scores))
        return np.where(np.isnan(coefficients.values)[:, None], np.nan, coefficients.gradient)

    def blocks(self, rows: Rows) -> Iterator["Cases"]:
        kind = InstrumentedCases if isinstance(self.fit, InstrumentedFit) else Cases
        return (
            kind(self, rows, span, block) for span, block in self.fit.scores.matrix.blocks(rows)
        )

    def per_row(
        self, measure: Callable[["Cases"], Floats], columns: Sequence[str] | None = None
    ) -> Any:
        """A measure under the user's index."""

        def values(rows: Rows) -> Floats:
            table = np.empty(len(rows) if columns is None else (len(rows), len(columns)), order="F")
            with np.errstate(divide="ignore", invalid="ignore"):
                for cases in self.blocks(rows):
                    table[cases.span] = measure(cases)
            return table

        return self.fit.sample.per_row(values, columns)


@dataclass
class Cases:
    """The measures for one block, each computed when first read.

    A weighted row is scaled by the root of its weight, as in R. Under frequency weights, one of
    its repeats is left out. Where leverage is 1, what needs a residual is NaN.
    """

    deletion: Deletion
    rows: Rows
    span: slice
    block: Block

    def __post_init__(self) -> None:
        self.scores = self.deletion.fit.scores
        weights = None if self.scores.sample.repeats_rows else self.rows.weights_in(self.span)
        self.root_weight: Floats | float = 1.0 if weights is None else np.sqrt(weights)

    @cached_property
    def residual(self) -> Floats:
        return (self.block @ self.scores.residual) * self.root_weight

    @cached_property
    def leverage(self) -> Floats:
        leverage = self.scores.leverage(self.rows, self.span, self.block)
        leverage[leverage > PERFECT] = 1
        return leverage

    @cached_property
    def spare(self) -> Floats:
        """1 - h."""
        return np.where(self.leverage < 1, 1 - self.leverage, np.nan)

    @cached_property
    def shrinkage(self) -> Floats:
        """The determinant of X'WX without the row, over that with it."""
        return self.spare

    @cached_property
    def press(self) -> Floats:
        """The error in predicting the row from the others."""
        return self.residual / self.spare

    @cached_property
    def explained(self) -> Floats:
        """By how much the sum of squared residuals falls without the row."""
        return self.residual * self.press

    @cached_property
    def sigma(self) -> Floats:
        """s without the row; zero if the other rows fit perfectly, but for rounding."""
        left = self.scores.ssr - np.where(self.leverage < 1, self.explained, 0)
        left[left < 64 * EPS * self.scores.ssr] = 0
        return np.sqrt(left / (self.scores.df_resid - (self.leverage < 1)))

    @property
    def standardized(self) -> Floats:
        return self.residual / np.sqrt(self.scores.scale * self.spare)

    @cached_property
    def studentized(self) -> Floats:
        return self.residual / (self.sigma * np.sqrt(self.spare))

    @cached_property
    def shift(self) -> Floats:
        """The change in the row's own fitted value, over its standard error if σ were 1."""
        return self.press * np.sqrt(self.leverage)

    @property
    def dffits(self) -> Floats:
        return self.shift / self.sigma

    @property
    def cooks_distance(self) -> Floats:
        return self.shift**2 / (self.scores.scale * self.scores.parameters)

    @property
    def covratio(self) -> Floats:
        return (self.sigma**2 / self.scores.scale) ** self.scores.parameters / self.shrinkage

    @property
    def dfbeta(self) -> Floats:
        """Each coefficient less what it is without the row."""
        return self._changes(self.deletion.gradient, 1.0)

    @property
    def dfbetas(self) -> Floats:
        gradient = self.deletion.gradient
        return self._changes(gradient / np.linalg.norm(gradient, axis=1)[:, None], self.sigma)

    def _changes(self, gradient: Floats, unit: Floats | float) -> Floats:
        changes = self._moves(gradient, self.root_weight / unit)
        if (alone := np.flatnonzero(self.leverage == 1)).size:
            # Such a row moves no coefficient, but takes away those that rest on it.
            pulls = (self.block @ self.scores.whitener)[alone] @ gradient.T
            pulls *= np.broadcast_to(self.root_weight, len(changes))[alone, None]
            is_free = np.abs(pulls) <= NEGLIGIBLE * np.linalg.norm(gradient, axis=1)
            changes[alone] = np.where(is_free, 0, np.nan)
        return changes

    def _moves(self, gradient: Floats, factor: Floats | float) -> Floats:
        moves = self.block @ (self.scores.whitener @ gradient.T)
        moves *= (self.press * factor)[:, None]
        return moves


class InstrumentedCases(Cases):
    """2SLS, after Phillips (1977). Leverage is the second stage's.

    Without a row, X'PX loses xx' and gains rr'/c, where r is the row's first-stage residual and c
    is 1 less its first-stage leverage. So the coefficients move by `press`·x + `twist`·r.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        fit = self.deletion.fit
        assert isinstance(fit, InstrumentedFit)
        gram, spare = fit.conditioned.gram, fit.projection.spare
        self.actual = fit.solution.spread(fit.solution.bread)
        self.unexplained = self.actual - self.scores.whitener
        x, r, z = (self._scaled(part) for part in (self.actual, self.unexplained, spare))
        xr, rr = np.einsum("ij,ij->i", x, r), np.einsum("ij,ij->i", r, r)
        xx = self.leverage + 2 * xr - rr
        c = self.spare - np.einsum("ij,ij->i", z, z)
        c[c < 1 - PERFECT] = 1  # the instruments fit the row exactly, so r is zero
        e = self.residual
        u = e - z @ (self.scores.residual @ gram @ spare)  # what the instruments leave of it
        determinant = (1 - xx) * (c + rr) + xr**2
        determinant[np.abs(determinant) < (1 - PERFECT) * c] = np.nan
        self.shrinkage = determinant / c
        self.press = (e * (c + rr) - u * xr) / determinant
        self.twist = -(u * (1 - xx) + e * xr) / determinant
        self.shift = (self.press * xx + self.twist * xr) / np.sqrt(xx)
        move = x * self.press[:, None] + r * self.twist[:, None]
        self.explained = self.press**2 - (
            self.press**2 * xx
            + self.twist * (2 * self.press * xr + self.twist * rr)
            + np.einsum("ij,ij->i", move @ (self.unexplained.T @ gram @ self.unexplained), move)
            + move @ (2 * self.scores.residual @ gram @ self.unexplained)
        )

    def _scaled(self, combinations: Floats) -> Floats:
        return ((self.block @ combinations).T * self.root_weight).T

    def _moves(self, gradient: Floats, factor: Floats | float) -> Floats:
        parts = (self.actual, self.press), (self.unexplained, self.twist)
        first, second = ((self.block @ (m @ gradient.T)) * (f * factor)[:, None] for m, f in parts)
        return first + second


def check_deletable(fit: Fit, cluster: str | None = None) -> None:
    """Whether rows, or else the clusters of this variable, can be left out one at a time."""
    if fit.method == "Prais-Winsten" and not (cluster and _holds_whole_series(fit, cluster)):
        raise RegressError(
            "Prais-Winsten mixes each row with the one before, so none can be left out on its own. "
            "Use the fit by least squares, or influence(fit, cluster=...) with whole units."
        )
    if fit.scores.df_resid < 2:
        raise RegressError(
            "Influence needs at least two more rows than coefficients. Use fewer regressors."
        )
    if fit.is_perfect:
        raise RegressError(
            "The fit is perfect, so no row moves it and its residuals are only rounding. "
            "Check whether the response is among the regressors."
        )


def _holds_whole_series(fit: Fit, cluster: str) -> bool:
    ordering = Ordering.of(fit.sample, "influence")
    codes = fit.sample.parts.local("influence").codes((cluster,))[ordering.order]
    return bool(np.isinf(ordering.gaps[1:][np.diff(codes) != 0]).all())
