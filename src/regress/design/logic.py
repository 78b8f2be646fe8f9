"""Comparisons and conditions under which a missing value stays missing, as in R."""

import ast
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import as_float, blanks, gaps, is_boolean, is_numeric, unbox
from regress.numerics import Bools

_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda x, values: pd.Series(x).isin(values),
    ast.NotIn: lambda x, values: ~pd.Series(x).isin(values),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}

# Functions and methods that turn a gap into an ordinary value without being asked to.
FORGETFUL = frozenset(
    "eq ne lt le gt ge between isin equal not_equal less less_equal greater "  # noqa: SIM905
    "greater_equal isclose digitize astype logical_and logical_or logical_not logical_xor in1d "
    "searchsorted signbit".split()
)
# Those whose business is gaps, that pass over them, or that only move values about.
MINDFUL = frozenset(
    "isna isnull notna notnull fillna ffill bfill shift sum mean any all median "  # noqa: SIM905
    "std var min max count quantile nunique dropna groupby rolling expanding ewm".split()
)
_SORTS = {
    "string": "text",
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "boolean"], "numbers"),
    "date": "dates",
}


def is_column(value: Any, size: int) -> bool:
    is_array = isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray | pd.DataFrame)
    return is_array and value.shape[:1] == (size,) and value.ndim <= 2


def compare(op: ast.cmpop, left: Any, right: Any, size: int) -> Any:
    is_member = isinstance(op, ast.In | ast.NotIn)
    if any(side is None or (isinstance(side, float) and np.isnan(side)) for side in (left, right)):
        raise TypeError("a comparison with a missing value is missing. Use x.isna()")
    if len(sorts := {_sort(left), _sort(right)} - {None}) > 1:
        raise TypeError(f"it compares {' with '.join(sorted(map(str, sorts)))}. Convert one side")
    missing = unknown([left, list(right) if is_member else right], size)
    if is_member and isinstance(left, pd.arrays.DatetimeArray):  # pandas reads text only for ==
        right = pd.array(list(right), left.dtype)
    has_rows = is_column(left, size) or (is_column(right, size) and not is_member)
    left, right = (
        pd.Series(side) if isinstance(side, pd.api.extensions.ExtensionArray) else side
        for side in (left, right)
    )
    result = _COMPARISONS[type(op)](left, right)
    return blank(result, missing) if has_rows else result


def unknown(operands: list[Any], size: int) -> Bools:
    """The rows in which an operand is missing, or is empty text that no other operand asks for."""
    columns = [x for x in operands if is_column(x, size)]
    missing = [gaps(column) for column in columns]
    constants = (item for x in operands for item in (x if isinstance(x, list | tuple) else [x]))
    if not any(isinstance(item, str) and not item for item in constants):
        missing += [blanks(column) for column in columns if column.ndim == 1]
    return reduce(operator.or_, missing, np.zeros(size, bool))


def rounded(value: Any, dtype: np.dtype[Any]) -> Any:
    """Python's floats, also in lists, to the precision of `dtype`."""
    if isinstance(value, list | tuple | set):
        return [rounded(item, dtype) for item in value]
    return float(dtype.type(value)) if type(value) is float else value


def _sort(value: Any) -> str | None:
    """Text, numbers or dates, where all the values that are present are of one of those sorts."""
    if isinstance(value, pd.Categorical):
        value = value.categories
    if not getattr(value, "ndim", 0):
        value = np.fromiter(value if pd.api.types.is_list_like(value) else [value], object)
    if value.ndim > 1 or (gaps(value[:100]).all() and gaps(value).all()):
        return None
    is_wrapped = isinstance(value, pd.arrays.NumpyExtensionArray) and value.dtype != "string"
    return _SORTS.get(pd.api.types.infer_dtype(np.asarray(value) if is_wrapped else value))


def blank(values: Any, rows: Bools) -> Any:
    """The values with some rows missing."""
    values = unbox(values) if isinstance(values, pd.Series) else values
    if not rows.any():
        return values
    if is_boolean(values) and values.ndim == 1:
        return pd.arrays.BooleanArray(decided(values), rows | gaps(values))
    if is_numeric(values) or is_boolean(values):
        return np.where(rows, np.nan, values.T).T
    return (
        values.mask(np.broadcast_to(rows, values.T.shape).T)
        if values.ndim == 2
        else pd.Series(values).mask(rows).array
    )


def decided(value: Any) -> Any:
    """With False for each missing truth value, for functions that cannot take one."""
    if type(value) in (list, tuple):
        return type(value)(map(decided, value))
    is_masked = isinstance(value, pd.arrays.BooleanArray)
    return value.to_numpy(bool, na_value=False) if is_masked else value


def undecided(value: Any) -> Iterator[Bools]:
    """The rows in which a truth value, or any in a list of them, is missing."""
    if type(value) in (list, tuple):
        for item in value:
            yield from undecided(item)
    elif isinstance(value, pd.arrays.BooleanArray):
        yield value.isna()


def where(condition: Any, then: Any, otherwise: Any) -> Any:
    """`np.where`, in which only the chosen branch can bring a gap."""
    branches = [
        as_float(b) if isinstance(b, pd.arrays.BooleanArray) else b for b in (then, otherwise)
    ]
    if any(isinstance(branch, str) for branch in branches):  # or numpy would spell NaN as "nan"
        branches = [np.asarray(branch, dtype=object) for branch in branches]
    return blank(np.where(decided(condition), *branches), gaps(condition))


def connect(function: Callable[..., Any], *operands: Any) -> Any:
    """And, or and not, in three-valued logic. A 0/1 number counts as a truth value."""
    try:
        truths = [x if is_boolean(x) else pd.array(np.asarray(x), "boolean") for x in operands]
    except (TypeError, ValueError) as error:
        raise TypeError(
            "& | ~ need truth values; bracket comparisons: (x > 0) & (z < 1)"
        ) from error
    result = function(*truths)
    return as_float(result) if any(map(is_numeric, operands)) else unbox(pd.Series(result))
