"""Comparisons and conditions under which a missing value stays missing, as in R."""

import ast
import operator
from collections.abc import Callable, Iterator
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
    "eq ne lt le gt ge between isin equal not_equal less less_equal greater greater_equal isclose "
    "contains startswith endswith match fullmatch digitize astype logical_and logical_or "
    "logical_not logical_xor is_month_end is_month_start".split()
)
# Those whose business is gaps, or that only move values about.
MINDFUL = frozenset("isna isnull notna notnull fillna ffill bfill shift sum mean any all".split())


def is_column(value: Any, size: int) -> bool:
    is_array = isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray | pd.DataFrame)
    return is_array and value.shape[:1] == (size,)


def compare(op: ast.cmpop, left: Any, right: Any, size: int) -> Any:
    sides = [left] if isinstance(op, ast.In | ast.NotIn) else [left, right]
    columns = [side for side in sides if is_column(side, size)]
    missing = [gaps(column) for column in columns]
    if not any(isinstance(side, str) and not side for side in sides):
        missing += [blanks(column) for column in columns if column.ndim == 1]
    left, right = (
        pd.Series(side) if isinstance(side, pd.api.extensions.ExtensionArray) else side
        for side in (left, right)
    )
    result = _COMPARISONS[type(op)](left, right)
    return blank(result, np.logical_or.reduce(missing)) if missing else result


def blank(values: Any, rows: Bools) -> Any:
    """The values with some rows missing."""
    values = unbox(values) if isinstance(values, pd.Series) else values
    if not rows.any():
        return values
    if is_boolean(values):
        return pd.arrays.BooleanArray(decided(values), rows | gaps(values))
    if is_numeric(values):
        return np.where(rows, np.nan, values.T).T
    return (
        values.mask(np.broadcast_to(rows, values.T.shape).T)
        if values.ndim == 2
        else pd.Series(values).mask(rows).array
    )


def decided(value: Any) -> Any:
    """With False for each missing truth value, for functions that cannot take one."""
    if isinstance(value, list):
        return [decided(item) for item in value]
    is_masked = isinstance(value, pd.arrays.BooleanArray)
    return value.to_numpy(bool, na_value=False) if is_masked else value


def undecided(value: Any) -> Iterator[Bools]:
    """The rows in which a truth value, or any in a list of them, is missing."""
    if isinstance(value, list):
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
