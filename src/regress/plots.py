"""Plots, drawn with matplotlib (the `plot` extra).

Each function draws on `ax`, or on a new figure, and returns the axes; one with several panels takes
an array of axes and returns the figure.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd

from regress.comparison.columns import columns_of
from regress.data_problems import missing
from regress.data_problems.patterns import Missingness
from regress.diagnostics.simulation import Simulation
from regress.drawing import Axes, Figure
from regress.errors import RegressError
from regress.inference.estimates import Estimates
from regress.reporting import plots
from regress.reporting.side_by_side import Selection
from regress.results import Results
from regress.results.ridge import RidgeResults

__all__ = [
    "added_variable",
    "coefficients",
    "diagnostics",
    "effects",
    "leverage",
    "missingness",
    "predictions",
    "qq",
    "residuals",
    "ridge_path",
    "scale",
    "simulation",
]

T = TypeVar("T")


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
    columns, given = columns_of(models, titles)
    return plots.coefficients(columns, keep, drop, labels, alpha, ax, given)


def effects(
    result: Results | Estimates,
    variable: str | None = None,
    over: str | None = None,
    at: Mapping[str, Any] | None = None,
    by: Any = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Average marginal effects, with a band where they are drawn along a variable.

    Args:
        result: A fit, or effects that `marginal_effects` has already found.
        variable: Whose effect to draw; by default, that of each.
        over: The variable along the horizontal axis; by default `variable` itself, if numeric.
        at: Values for variables. Several values for another variable give a curve each.
        by: A curve for each group.
        alpha: Intervals have the level 1 - alpha.
        ax: The axes to draw on.
    """
    if not isinstance(result, Estimates):
        return _fit(result).plot("effects", variable, over, at, by, alpha, ax)
    if any(option is not None for option in (variable, over, at, by)):
        raise RegressError("These effects are already computed. Pass the fit to choose others.")
    return result.plot(alpha, ax)


def predictions(
    fit: Results,
    variable: str,
    at: Mapping[str, Any] | None = None,
    by: Any = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """The average prediction over a variable's range, with its band. Arguments are `effects`'."""
    return _fit(fit).plot("predictions", variable, at, by, alpha, ax)


def diagnostics(fit: Results, ax: Any = None) -> Figure:
    """`residuals`, `qq`, `scale` and `leverage` together."""
    return _fit(fit).plot("diagnostics", ax=ax)


def residuals(fit: Results, ax: Axes | None = None) -> Axes:
    """Residuals against fitted values. A bend in their binned means suggests a missing term."""
    return _fit(fit).plot("residuals", ax=ax)


def qq(fit: Results, ax: Axes | None = None) -> Axes:
    """The quantiles of the standardised residuals against the normal's."""
    return _fit(fit).plot("qq", ax=ax)


def scale(fit: Results, ax: Axes | None = None) -> Axes:
    """The size of the residuals against fitted values. A slope suggests heteroskedasticity."""
    return _fit(fit).plot("scale", ax=ax)


def leverage(fit: Results, top: int = 5, ax: Axes | None = None) -> Axes:
    """Studentised residuals against leverage, with the `top` flagged rows named by their index."""
    return _fit(fit).plot("leverage", top=top, ax=ax)


def added_variable(fit: Results, terms: Selection = None, ax: Any = None) -> Any:
    """The response against a regressor, each net of the others. The slope is the coefficient.

    There is a panel for each coefficient of `terms`; by default, for each slope.
    """
    return _fit(fit).plot("added_variable", terms, ax=ax)


def ridge_path(fit: Results | RidgeResults, ax: Axes | None = None) -> Axes:
    """Standardised coefficients as the penalty grows, with the chosen penalty marked."""
    return (fit if isinstance(fit, RidgeResults) else _fit(fit).ridge()).plot(ax)


def missingness(data: pd.DataFrame | Missingness, ax: Axes | None = None) -> Axes:
    """The commonest patterns of gaps, in a frame or in `data_problems.missingness` of one."""
    return (data if isinstance(data, Missingness) else missing.missingness(data)).plot(ax=ax)


def simulation(result: Simulation, term: str | None = None, ax: Axes | None = None) -> Axes:
    """A histogram of one coefficient's draws (by default, the first slope's) over its theory."""
    return _expect(result, Simulation, "fit.simulate()").plot(term, ax=ax)


def _fit(fit: Any) -> Results:
    return _expect(fit, Results, "rg.ols(...).fit()")


def _expect(result: Any, kind: type[T], source: str) -> T:
    if not isinstance(result, kind):
        raise RegressError(
            f"This plot takes the result of {source}, not a {type(result).__name__}."
        )
    return result
