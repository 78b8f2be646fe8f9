"""`center`, `poly` and splines, which learn from the finite rows of the subset."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues

from regress.data.columns import as_float, gaps, is_boolean, is_numeric
from regress.design.contrasts import MAX_POWER
from regress.design.functions import C
from regress.design.logic import is_column
from regress.numerics import Bools

MAX_BASIS = 1_000  # columns of one spline


def transform(
    function: Callable[..., Any],
    args: list[Any],
    keywords: dict[str, Any],
    state: dict[str, Any],
    subset: Bools | None,
    learning: bool,
) -> Any:
    """The transform of the first argument, which keeps its gaps. `learning` fills `state`."""
    values, *rest = args
    _refuse_too_wide(function, rest, keywords)
    values = as_float(values) if is_boolean(values) else values
    usable: Any = np.isfinite(values) if is_numeric(values) else ~gaps(values)
    usable = usable.all(axis=1) if usable.ndim == 2 else usable

    def on(rows: Bools, state: dict[str, Any]) -> Any:
        given = [x[rows] if is_column(x, len(rows)) and not rows.all() else x for x in args[1:]]
        own = values if rows.all() else values[rows]
        return plain(function(own, *given, **keywords, _state=state))

    chosen = usable if subset is None else usable & subset
    if learning:
        result: Any = on(chosen, state) if chosen.any() else np.empty(0)
    if not learning or (subset is not None and chosen.any()):
        # Other rows matter to a lag, but a spline may not be defined beyond its outer knots.
        chosen = chosen | (usable & _within_bounds(values, state))
        result = on(chosen, dict(state))
    if chosen.all():
        return result
    spread = np.full((len(chosen), *result.shape[1:]), np.nan)
    spread[chosen] = result
    if is_numeric(values) and values.ndim == 1:
        spread[np.isinf(values)] = np.inf
    is_frame = isinstance(result, pd.DataFrame)
    return pd.DataFrame(spread, columns=result.columns) if is_frame else spread


def plain(value: Any) -> Any:
    """formulaic's wrapped columns as an array or frame. Splines count from 0, as in statsmodels."""
    if not isinstance(value, FactorValues):
        return value
    inner, metadata = value.__wrapped__, value.__formulaic_metadata__
    if isinstance(inner, dict):
        numbered = all(isinstance(key, int) for key in inner)
        return pd.DataFrame(dict(enumerate(inner.values())) if numbered else inner)
    if metadata.kind.value == "categorical":
        return C(pd.Series(inner), spans_intercept=metadata.spans_intercept)
    return pd.DataFrame(inner, columns=metadata.column_names) if metadata.column_names else inner


def _within_bounds(values: Any, state: dict[str, Any]) -> Any:
    if "lower_bound" not in state:
        return True
    return (values >= state["lower_bound"]) & (values <= state["upper_bound"])


def _refuse_too_wide(function: Any, rest: list[Any], keywords: dict[str, Any]) -> None:
    given = inspect.signature(function).bind_partial(None, *rest).arguments | keywords
    if (given.get("degree") or 0) > MAX_POWER:
        raise ValueError(f"the degree may be at most {MAX_POWER}")
    if max(given.get("df") or 0, np.size(given.get("knots", 0))) > MAX_BASIS:
        raise ValueError(f"a spline may have at most {MAX_BASIS:,} columns")
