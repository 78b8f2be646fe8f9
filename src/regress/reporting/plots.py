"""Plots of a fit's rows. Residuals are scaled by the root of their weight, as in R."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regress.covariance.variance import Variance
from regress.data.rows import Rows
from regress.diagnostics.flags import flag, thresholds
from regress.diagnostics.influence import Deletion
from regress.drawing import Axes, Figure, charts, points
from regress.drawing.canvas import GREY, axes, describe, guide, panels
from regress.effects import marginal, predictions
from regress.effects.variables import RawVariable
from regress.errors import RegressError, count, listing
from regress.estimation.fit import Fit
from regress.numerics import Floats
from regress.reporting.side_by_side import Catalogue, Column, Selection, relabel
from regress.tables import Number

MAX_PANELS = 12
_STEPS = 40  # along a curve


def coefficients(
    columns: Sequence[Column],
    keep: Selection = None,
    drop: Selection = None,
    labels: Mapping[str, str] | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
    titles: Sequence[str] = (),
) -> Axes:
    """The intercept's scale would hide the rest, so it is shown only if asked for or alone."""
    names = Catalogue(columns).choose(keep, drop)
    names = [name for name in names if keep is not None or name != "Intercept"] or names
    series = []
    for i, column in enumerate(columns):
        table = np.column_stack([column.estimates.values, column.estimates.conf_int(alpha)])
        rows = dict(zip(column.estimates.names, table, strict=True))
        chosen = np.array([rows.get(name, [np.nan] * 3) for name in names])
        series.append((titles[i] if titles else f"({i + 1})", chosen))
    ax = charts.intervals(ax, relabel(names, labels), series)
    return describe(ax, x=charts.interval_name(alpha))


@dataclass(frozen=True)
class Curves:
    """Effects and predictions over the range of a variable."""

    fit: Fit
    variance: Variance

    def effects(
        self,
        variable: str | None = None,
        over: str | None = None,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        if over is None and variable is not None and self._variable(variable).is_numeric:
            over = variable
        grid = at if over is None else self._grid(over, at)
        found = marginal.marginal_effects(
            self.fit, self.variance, variable, grid, by, "slope", None
        )
        return found.plot(alpha, ax)

    def predictions(
        self,
        variable: str,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        found = marginal.average_predictions(self.fit, self.variance, self._grid(variable, at), by)
        return found.plot(alpha, ax)

    def _variable(self, name: str) -> RawVariable:
        return RawVariable.named(name, RawVariable.all(self.fit.sample))

    def _grid(self, name: str, at: Mapping[str, Any] | None) -> dict[str, Any]:
        """The variable's own values if they are few, and otherwise even steps between its ends."""
        if not isinstance(at, Mapping | None):
            raise RegressError("A plot takes at= as a dict, such as {'x': 'mean', 'z': [0, 1]}.")
        variable = self._variable(name)
        values = variable.support if variable.is_numeric else variable.levels
        if variable.is_numeric and len(values) > _STEPS:
            values = np.linspace(values[0], values[-1], _STEPS)
        return {name: values.tolist(), **(at or {})}


@dataclass(frozen=True)
class RowPlots:
    fit: Fit

    def diagnostics(self, ax: Any = None) -> Figure:
        draws: list[Callable[..., Axes]] = [self.residuals, self.qq, self.scale]
        draws += [self.leverage] * (self.fit.method not in ("LIML", "GMM", "Prais-Winsten"))
        _ = self._standardized  # any refusal comes before a figure is opened
        grid = panels(ax, len(draws))
        for draw, own in zip(draws, grid, strict=True):
            draw(ax=own)
        return _figure(grid[0])

    def residuals(self, ax: Axes | None = None) -> Axes:
        ax = self._against_fitted(ax, self._residuals)
        guide(ax.axhline, 0)
        weighted = self._rows.weights is not None and self._repeats is None
        name = "Weighted residual" if weighted else "Residual"
        return describe(ax, "Residuals against fitted values", self._fitted_name, name)

    def qq(self, ax: Axes | None = None) -> Axes:
        values, ax = self._standardized, axes(ax)
        points.quantiles(ax, values, self._repeats)
        return describe(ax, "Normal Q–Q", "Normal quantile", "Standardised residual")

    def scale(self, ax: Axes | None = None) -> Axes:
        ax = self._against_fitted(ax, np.sqrt(np.abs(self._standardized)))
        return describe(ax, "Scale and location", self._fitted_name, "√|standardised residual|")

    def leverage(self, top: int = 5, ax: Axes | None = None) -> Axes:
        rows, deletion = self._rows, Deletion(self.fit)
        flags = flag(deletion, thresholds(self.fit), top)
        x, y = deletion.per_row(lambda c: np.c_[c.leverage, c.studentized], ["x", "y"]).to_numpy().T
        ax = axes(ax)
        points.cloud(ax, x, y, self._repeats)
        guide(ax.axhline, 0)
        worst = flags.worst[np.isfinite(flags.worst["studentized"])]
        notes = []
        if not self.fit.design.formula.endogenous:
            self._cook_contour(ax)
            notes.append("dotted: Cook's distance 4/n")
        across, up = worst[["leverage", "studentized"]].to_numpy().T
        points.mark(ax, across, up, list(worst.index))
        title = f"Influence: {count(flags.counts['any'], 'row')} flagged"
        title += f", the worst {len(worst)} named" * (0 < len(worst) < flags.counts["any"])
        if len(hidden := rows.index[~np.isfinite(y)]):
            notes.append(f"not shown: row {listing(hidden, 3)}")
        name = f"Leverage ({'; '.join(notes)})" if notes else "Leverage"
        return describe(ax, title, name, "Studentised residual")

    def added_variable(self, column: Column, terms: Selection = None, ax: Any = None) -> Any:
        """The response against a regressor, each net of the others (Frisch and Waugh 1933)."""
        if self.fit.method in ("LIML", "GMM"):
            raise RegressError(
                f"A coefficient of {self.fit.method} is not the slope through a plot of rows. "
                "Use method='2sls'."
            )
        names, estimates = Catalogue([column]).choose(terms, None), column.estimates
        places = [list(estimates.names).index(n) for n in names if terms or n != "Intercept"]
        places = [j for j in places if not np.isnan(estimates.values[j])]
        if not 0 < len(places) <= MAX_PANELS:
            raise RegressError(
                f"Added-variable plots take 1 to {MAX_PANELS} estimated coefficients, and here "
                f"there are {len(places):,}. Name those that you want."
            )
        scores, rows = self.fit.scores, self._rows
        residuals, grid = scores.matrix.times(rows, scores.residual), panels(ax, len(places))
        for j, own in zip(places, grid, strict=True):
            gradient, slope, name = estimates.gradient[j], estimates.values[j], estimates.names[j]
            x = scores.matrix.times(rows, scores.whitener @ gradient / (gradient @ gradient))
            points.cloud(own, x, residuals + slope * x, self._repeats)
            ends = np.array([x.min(), x.max()])
            own.plot(ends, slope * ends, color="C1", linewidth=1.6)
            title = f"Slope {Number(slope)} (std. error {Number(estimates.errors[j])})"
            name += ", instrumented" * bool(
                self.fit.design.reported[j] in self.fit.design.endogenous
            )
            describe(own, title, f"{name} | others", f"{column.response} | others")
        return grid[0] if len(grid) == 1 else _figure(grid[0])

    @cached_property
    def _rows(self) -> Rows:
        return self.fit.sample.parts.local("A plot of the rows")

    @property
    def _repeats(self) -> Floats | None:
        return self._rows.weights if self.fit.sample.repeats_rows else None

    @cached_property
    def _fitted(self) -> Floats:
        return predictions.fitted_values(self.fit, self._rows)

    @property
    def _fitted_name(self) -> str:
        return f"Fitted {self.fit.design.formula.response.label}"

    @cached_property
    def _residuals(self) -> Floats:
        scores, weights = self.fit.scores, self._rows.weights
        residuals = scores.matrix.times(self._rows, scores.residual)
        if weights is None or self.fit.sample.repeats_rows:
            return residuals
        return residuals * np.sqrt(weights)

    @cached_property
    def _standardized(self) -> Floats:
        """Over s√(1 - h); or over their own spread, where h is costly or is not their variance."""
        fit, residuals = self.fit, self._residuals
        if fit.is_perfect or fit.scores.df_resid < 2:
            raise RegressError("The fit is perfect, or nearly, so it has no residuals to plot.")
        is_plain = not fit.design.formula.endogenous and fit.method != "Prais-Winsten"
        if not is_plain or len(fit.sample.effects) > 1:
            return residuals / np.sqrt(fit.scores.ssr / fit.scores.nobs)
        return Deletion(fit).per_row(lambda cases: cases.standardized).to_numpy()

    def _against_fitted(self, ax: Axes | None, values: Floats) -> Axes:
        ax = axes(ax)
        points.cloud(ax, self._fitted, values, self._repeats)
        points.trend(ax, self._fitted, values, self._repeats)
        return ax

    def _cook_contour(self, ax: Axes) -> None:
        """Where Cook's distance is 4/n in least squares. It leaves the limits as they are."""
        scores, (left, right) = self.fit.scores, ax.get_xlim()
        ax.set(xlim=(left, right), ylim=ax.get_ylim())
        h = np.linspace(max(left, right / 1000), min(right, 1), 200)
        squares = 4 / scores.nobs * scores.parameters * (1 - h) / h  # of standardised residuals
        squares[squares >= scores.df_resid] = np.nan
        t = np.sqrt(squares * (scores.df_resid - 1) / (scores.df_resid - squares))
        ax.plot(h, t, h, -t, color=GREY, linewidth=0.8, linestyle=":")


def _figure(ax: Axes) -> Any:
    return ax.figure
