"""Plots of several models. Those of one result are drawn by its own `plot`."""

from collections.abc import Mapping, Sequence
from typing import Any

from regress.comparison.columns import columns_of
from regress.drawing import Axes
from regress.reporting import plots
from regress.reporting.side_by_side import Selection

__all__ = ["coefficients"]


def coefficients(
    *models: Any,
    titles: Sequence[str] | None = None,
    keep: Selection = None,
    drop: Selection = None,
    labels: Mapping[str, str] | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Estimates with their intervals, for one model or several. The arguments are `table`'s.

    The intercept is left out unless `keep` names it.
    """
    return plots.side_by_side(*columns_of(models, titles), keep, drop, labels, alpha, ax)
