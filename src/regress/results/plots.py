"""Plots."""

from typing import Any

from regress.errors import choose
from regress.reporting import plots
from regress.reporting.side_by_side import Column
from regress.results.core import Core

KINDS = ("diagnostics", "residuals", "qq", "scale", "leverage", "added_variable", "coefficients")


class Plots(Core):
    def plot(self, kind: str = "diagnostics", *arguments: Any, **options: Any) -> Any:
        """Draw with matplotlib, and return the axes or, for several panels, the figure.

        Args:
            kind: "diagnostics" (the next four together), "residuals", "qq", "scale", "leverage",
                "added_variable" or "coefficients".
            *arguments: Those of the function of that name in `regress.plots`.
            **options: Likewise, such as `ax=`.
        """
        kind, column = choose("kind", kind, KINDS), Column.of(self._coefficients, self._fit.design)
        if kind == "coefficients":
            return plots.coefficients([column], *arguments, **options)
        if kind == "added_variable":
            arguments = (column, *arguments)
        return getattr(plots.RowPlots(self._fit), kind)(*arguments, **options)
