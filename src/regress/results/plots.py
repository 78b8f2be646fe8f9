"""Plots."""

from __future__ import annotations

from functools import partial
from typing import Any

from regress import reporting
from regress.errors import choose
from regress.results.core import Core


class Plots(Core):
    def plot(self, kind: str = "diagnostics", *arguments: Any, **options: Any) -> Any:
        """Draw with matplotlib, and return the axes or, for several panels, the figure.

        Args:
            kind: "diagnostics" (the next four together), "residuals", "qq", "scale", "leverage",
                "added_variable", "coefficients", "effects" or "predictions".
            *arguments: Those of the function of that name in `regress.plots`.
            **options: Likewise, such as `ax=`.
        """
        column, rows = (
            reporting.side_by_side.Column.of(self._coefficients, self._fit.design),
            reporting.plots.RowPlots(self._fit),
        )
        curves = reporting.plots.Curves(self._fit, self._coefficients.variance)
        kinds: dict[str, Any] = {
            "diagnostics": rows.diagnostics,
            "residuals": rows.residuals,
            "qq": rows.qq,
            "scale": rows.scale,
            "leverage": rows.leverage,
            "added_variable": partial(rows.added_variable, column),
            "coefficients": partial(reporting.plots.coefficients, [column]),
            "effects": curves.effects,
            "predictions": curves.predictions,
        }
        return kinds[choose("kind", kind, kinds)](*arguments, **options)
