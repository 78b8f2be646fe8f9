"""`center`, `poly` and splines, which learn from the finite rows of the subset."""

import inspect
from collections.abc import Callable, Mapping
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
_OPEN = "has_open_ends"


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
    named = inspect.signature(function).bind_partial(None, *rest).arguments | keywords
    named = {name: value for name, value in named.items() if value is not None}
    _refuse_too_wide(named)
    values = as_float(values) if is_boolean(values) else values
    usable: Any = np.isfinite(values) if is_numeric(values) else ~gaps(values)
    usable = usable.all(axis=1) if usable.ndim == 2 else usable
    if _OPEN in state and "extrapolation" not in named:
        keywords, usable = keywords | {"extrapolation": "extend"}, usable & _within(values, named)

    def on(rows: Bools, state: dict[str, Any]) -> Any:
        given = [x[rows] if is_column(x, len(rows)) and not rows.all() else x for x in args[1:]]
        own = values if rows.all() else values[rows]
        return plain(function(own, *given, **keywords, _state=state))

    chosen = usable if subset is None else usable & subset
    if learning:
        result: Any = on(chosen, state) if chosen.any() else np.empty(0)
    if not learning or (subset is not None and chosen.any()):
        # Other rows matter to a lag, but a spline may not be defined beyond its outer knots.
        chosen = chosen | (usable & _within(values, state))
        result = on(chosen, dict(state))
    if chosen.all():
        return result
    spread = np.full((len(chosen), *result.shape[1:]), np.nan)
    spread[chosen] = result
    if is_numeric(values) and values.ndim == 1:
        spread[np.isinf(values)] = np.inf
    is_frame = isinstance(result, pd.DataFrame)
    return pd.DataFrame(spread, columns=result.columns) if is_frame else spread


def open_ends(memory: Mapping[str, dict[Any, Any]]) -> None:
    """Have each B-spline continue its end pieces, as far as any bounds that the formula gives."""
    for state in (state for own in memory.values() for state in own.values()):
        if isinstance(state, dict) and "knots" in state and "cyclic" not in state:
            state[_OPEN] = True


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


def _within(values: Any, bounds: dict[str, Any]) -> Any:
    low, high = bounds.get("lower_bound"), bounds.get("upper_bound")
    return (low is None or values >= low) & (high is None or values <= high)


def _refuse_too_wide(given: dict[str, Any]) -> None:
    if given.get("degree", 0) > MAX_POWER:
        raise ValueError(f"the degree may be at most {MAX_POWER}")
    if max(given.get("df", 0), np.size(given.get("knots", 0))) > MAX_BASIS:
        raise ValueError(f"a spline may have at most {MAX_BASIS:,} columns")
