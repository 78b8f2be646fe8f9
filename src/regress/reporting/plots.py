"""The plots of a fit."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from regress.data.rows import Rows
from regress.diagnostics.flags import flag, thresholds
from regress.diagnostics.influence import Deletion
from regress.drawing import Axes, Figure, charts, points
from regress.drawing.canvas import GREY, describe, guide, panels
from regress.effects import marginal, predictions
from regress.effects.variables import RawVariable
from regress.errors import RegressError, choose, count, listing
from regress.estimation.fit import Fit
from regress.inference.estimates import Estimates
from regress.numerics import Floats
from regress.reporting.side_by_side import Catalogue, Column, Selection, relabel
from regress.tables import Number

MAX_PANELS = 12
_STEPS = 40  # along a curve


def side_by_side(
    columns: Sequence[Column],
    titles: Sequence[str],
    keep: Selection,
    drop: Selection,
    labels: Mapping[str, str] | None,
    alpha: float,
    ax: Axes | None,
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


@dataclass(frozen=True, repr=False, eq=False)
class Plots:
    """`fit.plot`: call it with the name of a plot, or call the method of that name.

    Each draws on `ax`, or on a new figure, and returns the axes; one with several panels takes an
    array of axes and returns the figure. They need matplotlib, from the `plot` extra.
    """

    _fit: Fit
    _coefficients: Estimates

    def __call__(self, kind: str = "diagnostics", *arguments: Any, **options: Any) -> Any:
        kinds = [name for name in vars(Plots) if not name.startswith("_")]
        return getattr(self, choose("kind", kind, kinds))(*arguments, **options)

    def coefficients(
        self,
        keep: Selection = None,
        drop: Selection = None,
        labels: Mapping[str, str] | None = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """The slopes with their intervals. The arguments are those of `rg.table`."""
        column = Column.of(self._coefficients, self._fit.design)
        return side_by_side([column], (), keep, drop, labels, alpha, ax)

    def effects(
        self,
        variable: str | None = None,
        over: str | None = None,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """Average marginal effects, with a band where they are drawn along a variable.

        Args:
            variable: Whose effect to draw; by default, that of each.
            over: The variable along the horizontal axis; by default `variable`, if numeric.
            at: Values for variables. Several values for another variable give a curve each.
            by: A curve for each group.
            alpha: Intervals have the level 1 - alpha.
            ax: The axes to draw on.
        """
        if over is None and variable is not None and self._variable(variable).is_numeric:
            over = variable
        grid, variance = at if over is None else self._grid(over, at), self._coefficients.variance
        found = marginal.marginal_effects(self._fit, variance, variable, grid, by, "slope", None)
        return found.plot(alpha, ax)

    def predictions(
        self,
        variable: str,
        at: Mapping[str, Any] | None = None,
        by: Any = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """The average prediction over a variable's range. The arguments are those of `effects`."""
        grid, variance = self._grid(variable, at), self._coefficients.variance
        return marginal.average_predictions(self._fit, variance, grid, by).plot(alpha, ax)

    def diagnostics(self, ax: Any = None) -> Figure:
        """`residuals`, `qq`, `scale` and, where the fit has it, `leverage`."""
        draws: list[Callable[..., Axes]] = [self.residuals, self.qq, self.scale]
        _ = self._standardized  # any refusal comes before a figure is opened
        with suppress(RegressError):
            _ = self._influence
            draws.append(self.leverage)
        grid = panels(ax, len(draws))
        for draw, own in zip(draws, grid, strict=True):
            draw(ax=own)
        return cast(Figure, grid[0].figure)

    def residuals(self, ax: Axes | None = None) -> Axes:
        """Residuals against fitted values. A bend in their binned means suggests a missing term."""
        name = "Residual" if self._root_weights is None else "Weighted residual"
        ax = self._against_fitted(ax, self._residuals, "Residuals against fitted values", name)
        guide(ax.axhline, 0)
        return ax

    def qq(self, ax: Axes | None = None) -> Axes:
        """The quantiles of the standardised residuals against the normal's."""
        (values, name), (ax,) = self._standardized, panels(ax, 1)
        points.quantiles(ax, values, self._repeats)
        return describe(ax, "Normal Q–Q", "Normal quantile", name)

    def scale(self, ax: Axes | None = None) -> Axes:
        """The size of the residuals against fitted values. A slope suggests heteroskedasticity."""
        values, name = self._standardized
        return self._against_fitted(ax, np.sqrt(np.abs(values)), "Scale and location", f"√|{name}|")

    def leverage(self, top: int = 5, ax: Axes | None = None) -> Axes:
        """Studentised residuals against leverage, with the `top` flagged rows named."""
        (x, y), flags = self._influence, flag(Deletion(self._fit), thresholds(self._fit), top)
        (ax,) = panels(ax, 1)
        points.cloud(ax, x, y, self._repeats)
        guide(ax.axhline, 0)
        worst = flags.worst[np.isfinite(flags.worst["studentized"])]
        points.mark(
            ax, worst["leverage"].to_numpy(), worst["studentized"].to_numpy(), [*worst.index]
        )
        title = f"{count(flags.counts['any'], 'row')} flagged"
        title += f", the worst {len(worst)} named" * (0 < len(worst) < flags.counts["any"])
        notes = []
        if not self._fit.design.formula.endogenous:
            self._cook_contour(ax)
            notes.append("dotted: Cook's 4/n")
        if not np.isfinite(y).all():
            notes.append(f"not shown: row {listing(self._rows.index[~np.isfinite(y)], 3)}")
        name = f"Leverage ({'; '.join(notes)})" if notes else "Leverage"
        return describe(ax, title, name, "Studentised residual")

    def added_variable(self, terms: Selection = None, ax: Any = None) -> Any:
        """The response against a regressor, each net of the others. The slope is the coefficient.

        There is a panel for each coefficient of `terms`; by default, for each slope.
        """
        fit, estimates = self._fit, self._coefficients
        if fit.method in ("LIML", "GMM"):
            raise RegressError(
                f"A coefficient of {fit.method} is not the slope through a plot of rows. "
                "Use method='2sls'."
            )
        column = Column.of(estimates, fit.design)
        names = Catalogue([column]).choose(terms, None)
        places = [
            list(estimates.names).index(n) for n in names if terms is not None or n != "Intercept"
        ]
        places = [j for j in places if not np.isnan(estimates.values[j])]
        if not 0 < len(places) <= MAX_PANELS:
            raise RegressError(
                f"Added-variable plots take 1 to {MAX_PANELS} estimated coefficients, and here "
                f"there are {len(places):,}. Name those that you want."
            )
        # A column net of the others is its row of (X'X)⁻¹X', rescaled (Frisch and Waugh 1933).
        gradient = estimates.gradient[places].T
        net = fit.scores.whitener @ (gradient / (gradient**2).sum(axis=0))
        *columns, residuals = fit.scores.matrix.times(self._rows, np.c_[net, fit.scores.residual]).T
        grid = panels(ax, len(places))
        for j, x, own in zip(places, columns, grid, strict=True):
            slope, ends = estimates.values[j], np.array([x.min(), x.max()])
            points.cloud(own, x, residuals + slope * x, self._repeats)
            own.plot(ends, slope * ends, color="C1", linewidth=1.6)
            title = f"Slope {Number(slope)} (std. error {Number(estimates.errors[j])})"
            how = ", instrumented" if fit.design.reported[j] in fit.design.endogenous else ""
            describe(
                own, title, f"{estimates.names[j]}{how} | others", f"{column.response} | others"
            )
        return grid[0] if len(grid) == 1 else grid[0].figure

    def _variable(self, name: str) -> RawVariable:
        return RawVariable.named(name, RawVariable.all(self._fit.sample))

    def _grid(self, name: str, at: Mapping[str, Any] | None) -> dict[str, Any]:
        """The variable's own values if they are few, and otherwise even steps between its ends."""
        if not isinstance(at, Mapping | None):
            raise RegressError("A plot takes at= as a dict, such as {'x': 'mean', 'z': [0, 1]}.")
        variable = self._variable(name)
        values = variable.support if variable.is_numeric else variable.levels
        if variable.is_numeric and len(values) > _STEPS:
            values = np.linspace(values[0], values[-1], _STEPS)
        return {name: values.tolist(), **(at or {})}

    @cached_property
    def _rows(self) -> Rows:
        return self._fit.sample.parts.local("A plot of the rows")

    @property
    def _repeats(self) -> Floats | None:
        return self._rows.weights if self._fit.sample.repeats_rows else None

    @cached_property
    def _root_weights(self) -> Floats | None:
        return None if self._fit.sample.repeats_rows else self._rows.root_weights(slice(None))

    @cached_property
    def _fitted(self) -> Floats:
        return predictions.fitted_values(self._fit, self._rows)

    @cached_property
    def _residuals(self) -> Floats:
        """Scaled by the root of their weight, as in R."""
        residuals = self._fit.scores.matrix.times(self._rows, self._fit.scores.residual)
        return residuals if self._root_weights is None else residuals * self._root_weights

    @cached_property
    def _standardized(self) -> tuple[Floats, str]:
        """With their name. Without a leverage that gives their variance, they share one scale."""
        fit, _ = self._fit, self._rows
        if fit.is_perfect or fit.scores.df_resid < 2:
            raise RegressError("The fit is perfect, or nearly, so it has no residuals to plot.")
        if not fit.design.formula.endogenous:
            with suppress(RegressError):
                values = Deletion(fit).per_row(lambda cases: cases.standardized)
                return values.to_numpy(), "Standardised residual"
        return self._residuals / np.sqrt(fit.scores.ssr / fit.scores.nobs), "Scaled residual"

    @cached_property
    def _influence(self) -> Floats:
        """Leverage and studentised residuals, as two rows."""
        _, deletion = self._rows, Deletion(self._fit)
        return deletion.per_row(lambda c: np.c_[c.leverage, c.studentized], ["x", "y"]).to_numpy().T

    def _against_fitted(self, ax: Axes | None, values: Floats, title: str, name: str) -> Axes:
        (ax,) = panels(ax, 1)
        points.cloud(ax, self._fitted, values, self._repeats)
        points.trend(ax, self._fitted, values, self._repeats)
        return describe(ax, title, f"Fitted {self._fit.design.formula.response.label}", name)

    def _cook_contour(self, ax: Axes) -> None:
        """Where Cook's distance is 4/n in least squares. It leaves the limits as they are."""
        scores, (left, right) = self._fit.scores, ax.get_xlim()
        ax.set(xlim=(left, right), ylim=ax.get_ylim())
        h = np.linspace(max(left, right / 1000), min(right, 1), 200)
        squares = 4 / scores.nobs * scores.parameters * (1 - h) / h  # of standardised residuals
        squares[squares >= scores.df_resid] = np.nan
        t = np.sqrt(squares * (scores.df_resid - 1) / (scores.df_resid - squares))
        ax.plot(h, t, h, -t, color=GREY, linewidth=0.8, linestyle=":")
