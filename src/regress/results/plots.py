"""Plots."""

from __future__ import annotations

from regress import reporting
from regress.results.core import Core


class Plots(Core):
    @property
    def plot(self) -> reporting.plots.Plots:
        """`plot()` draws four diagnostics, and `plot("qq")` or `plot.qq()` a plot by its name.

        The names are "coefficients", "effects", "predictions", "diagnostics", "residuals", "qq",
        "scale", "leverage" and "added_variable".
        """
        return reporting.plots.Plots(self._fit, self._coefficients)
