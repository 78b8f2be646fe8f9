"""What leaving out each row would change, in closed form (Belsley, Kuh and Welsch 1980)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from regress.covariance.heteroskedastic import PERFECT
from regress.covariance.variance import NEGLIGIBLE
from regress.data.parts import Parts
from regress.data.rows import Rows
from regress.diagnostics.refitting import without
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.instruments import InstrumentedFit, refit
from regress.estimation.ordering import Ordering
from regress.inference.names import Names
from regress.numerics import EPS, Floats
from regress.numerics.blocks import Block
from regress.numerics.dense import lengths

_CANCELLED = 1e-6  # of the sum of squared residuals: a smaller remainder is found by a refit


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
    def cases(self) -> Parts["Cases"]:
        """In memory, all the measures share one pass."""
        kind = InstrumentedCases if isinstance(self.fit, InstrumentedFit) else Cases
        return self.fit.sample.parts.map(partial(kind, self.fit))

    @property
    def names(self) -> Names:
        design = self.fit.design
        return Names.of([design.names[j] for j in design.reported.tolist()])

    def per_row(
        self, measure: Callable[["Cases"], Floats], labels: Sequence[str] | str | None = None
    ) -> Any:
        """A measure under the user's index. `labels` are a frame's columns, or a Series' name."""

        def labelled(cases: Cases) -> Any:
            values, index = measure(cases), cases.rows.index
            if values.ndim > 1:
                return pd.DataFrame(values, index, labels, copy=False)
            return pd.Series(values.copy(), index, name=labels, copy=False)

        return self.cases.concat(labelled)


class Cases:
    """The measures for the rows of one partition.

    A weighted row is scaled by the root of its weight, as in R. Under frequency weights, one of
    its repeats is left out. Where leverage is 1, what needs a residual is NaN.
    """

    def __init__(self, fit: Fit, rows: Rows) -> None:
        self.fit, self.scores, self.rows = fit, fit.scores, rows
        weights = None if fit.sample.repeats_rows else rows.weights
        self.root_weight = np.ones(len(rows)) if weights is None else np.sqrt(weights)
        self.residual, self.leverage = np.empty((2, len(rows)))
        self._only: list[tuple[slice, Block]] = []  # a single block is kept for later passes
        for span, block in self.scores.matrix.blocks(rows):
            np.multiply(block @ self.scores.residual, self.root_weight[span], self.residual[span])
            self.leverage[span] = self.scores.leverage(rows, span, block)
            self._only = [(span, block)] * (len(block) == len(rows))
        (self.alone,) = (self.leverage > PERFECT).nonzero()
        self.leverage[self.alone] = 1
        self.spare = 1 - self.leverage
        self.spare[self.alone] = np.nan
        self.shrinkage = self.spare  # the determinant of X'WX without the row, over that with it
        self.press = self.residual / self.spare  # the error in predicting the row from the others

    @property
    def explained(self) -> Floats:
        """By how much the sum of squared residuals falls without the row."""
        return self.residual * self.press

    @cached_property
    def shift(self) -> Floats:
        """The change in the row's own fitted value, over its standard error if σ were 1."""
        return self.press * np.sqrt(self.leverage)

    @cached_property
    def scale(self) -> Floats:
        """s² without the row; zero if the other rows fit perfectly, but for rounding."""
        left = self.scores.ssr - self.explained
        for row in (left < _CANCELLED * self.scores.ssr).nonzero()[0].tolist():
            left[row] = self._ssr_without(row, left[row])
        left /= self.scores.df_resid - 1
        left[self.alone] = self.scores.scale
        return left

    @cached_property
    def precision(self) -> Floats:
        """1 over s without the row."""
        with np.errstate(divide="ignore"):
            return 1 / np.sqrt(self.scale)

    @property
    def standardized(self) -> Floats:
        return self.residual / np.sqrt(self.scores.scale * self.spare)

    @cached_property
    def studentized(self) -> Floats:
        return self.residual * self.precision / np.sqrt(self.spare)

    @property
    def dffits(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.shift * self.precision

    @property
    def cooks_distance(self) -> Floats:
        return self.shift**2 / (self.scores.scale * self.scores.parameters)

    @property
    def covratio(self) -> Floats:
        return (self.scale / self.scores.scale) ** self.scores.parameters / self.shrinkage

    @property
    def dfbeta(self) -> Floats:
        """Each coefficient less what it is without the row."""
        return self._gathered(self.changes(is_scaled=False))

    @property
    def dfbetas(self) -> Floats:
        return self._gathered(self.changes(is_scaled=True))

    def changes(self, is_scaled: bool) -> Iterator[tuple[slice, Floats]]:
        """DFBETA, or if scaled DFBETAS, a block at a time."""
        solution, reported = self.fit.solution, self.fit.design.reported
        gradient = solution.basis.matrix[reported] @ solution.spread(solution.bread)
        if self.fit.dependencies:
            gradient[~np.isin(reported, solution.kept)] = np.nan
        errors = lengths(gradient)
        directions = gradient.T / errors if is_scaled else gradient.T
        for span, block in self._only or self.scores.matrix.blocks(self.rows):
            factors = self.root_weight[span] * (self.precision[span] if is_scaled else 1)
            with np.errstate(invalid="ignore"):
                moves = self._moves(span, block, directions, factors)
            if self.alone.size:
                # Such a row moves no coefficient, but takes away those that rest on it.
                alone = np.flatnonzero(self.leverage[span] == 1)
                pulls = block.take(alone) @ (self.scores.whitener @ gradient.T)
                pulls *= self.root_weight[span][alone, None]
                moves[alone] = np.where(np.abs(pulls) <= NEGLIGIBLE * errors, 0, np.nan)
            yield span, moves

    def _ssr_without(self, row: int, roughly: float) -> float:
        """A gross error, such as a code for a gap, leaves too few digits in the closed form."""
        if not self.fit.sample.spec.source.is_split:
            with suppress(RegressError):  # as when the other rows have a constant response
                rest = refit(self.fit, without(self.fit.sample, np.arange(len(self.rows)) == row))
                return 0 if rest.is_perfect else rest.scores.ssr
        return roughly if roughly > 64 * EPS * self.scores.ssr else 0

    def _moves(self, span: slice, block: Block, directions: Floats, factors: Floats) -> Floats:
        moves = block @ (self.scores.whitener @ directions)
        moves *= (self.press[span] * factors)[:, None]
        return moves

    def _gathered(self, blocks: Iterator[tuple[slice, Floats]]) -> Floats:
        table = np.empty((len(self.rows), len(self.fit.design.reported)), order="F")
        for span, values in blocks:
            table[span] = values
        return table


class InstrumentedCases(Cases):
    """2SLS, after Phillips (1977). Leverage is the second stage's.

    Without a row, X'PX loses xx' and gains rr'/c, where r is the row's first-stage residual and c
    is 1 less its first-stage leverage. So the coefficients move by `press`·x + `twist`·r.
    """

    fit: InstrumentedFit

    def __init__(self, fit: Fit, rows: Rows) -> None:
        super().__init__(fit, rows)
        self.actual = fit.solution.spread(fit.solution.bread)
        self.unexplained = self.actual - self.scores.whitener
        table = np.empty((5, len(rows)))
        with np.errstate(divide="ignore", invalid="ignore"):
            for span, block in self._only or self.scores.matrix.blocks(rows):
                table[:, span] = self._measure(span, block)
        self.shrinkage, self.press, self.twist, self.shift, self._explained = table

    @property
    def explained(self) -> Floats:
        return self._explained

    def _measure(self, span: slice, block: Block) -> tuple[Floats, ...]:
        gram, spare = self.fit.conditioned.gram, self.fit.projection.spare
        parts, products = (self.actual, self.unexplained, spare), self.scores.residual @ gram
        x, r, z = ((block @ part) * self.root_weight[span, None] for part in parts)
        xr, rr = np.einsum("ij,ij->i", x, r), np.einsum("ij,ij->i", r, r)
        xx = self.leverage[span] + 2 * xr - rr
        c = self.spare[span] - np.einsum("ij,ij->i", z, z)
        c[c < 1 - PERFECT] = 1  # the instruments fit the row exactly, so r is zero
        e = self.residual[span]
        u = e - z @ (products @ spare)  # what the instruments leave of it
        determinant = (1 - xx) * (c + rr) + xr**2
        determinant[np.abs(determinant) < (1 - PERFECT) * c] = np.nan
        press = (e * (c + rr) - u * xr) / determinant
        twist = -(u * (1 - xx) + e * xr) / determinant
        move = x * press[:, None] + r * twist[:, None]
        explained = press**2 - (
            press**2 * xx
            + twist * (2 * press * xr + twist * rr)
            + np.einsum("ij,ij->i", move @ (self.unexplained.T @ gram @ self.unexplained), move)
            + move @ (2 * products @ self.unexplained)
        )
        return determinant / c, press, twist, (press * xx + twist * xr) / np.sqrt(xx), explained

    def _moves(self, span: slice, block: Block, directions: Floats, factors: Floats) -> Floats:
        first = (block @ (self.actual @ directions)) * (self.press[span] * factors)[:, None]
        return (
            first
            + (block @ (self.unexplained @ directions)) * (self.twist[span] * factors)[:, None]
        )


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
    codes = fit.sample.parts.local("influence").codes((cluster,))
    return Ordering.of(fit.sample, "influence").keeps_units_whole(codes)
