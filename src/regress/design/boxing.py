"""Columns on their way to code that is not ours, as Series, and back again, as arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import as_float, is_numeric, unbox
from regress.data.frame import Frame
from regress.design.logic import is_column


def operand(frame: Frame, name: str) -> Any:
    """A column's values, with numbers as float64, in which arithmetic does not wrap round."""
    values = frame.values(name)
    if not is_numeric(values):
        return values
    numbers = as_float(values)
    is_rounded = frame.dtype(name).kind != "f" and has_lost_digits(numbers)
    if is_rounded and (column := frame.columns[name]).nunique() > pd.Series(numbers).nunique():
        raise TypeError(
            f"{column.name} has whole numbers too long for float64 to tell apart. Compute this "
            "as a column, or convert them to text or to float"
        )
    return numbers


def has_lost_digits(values: Any) -> bool:
    """Whether numbers reach past 2⁵³, where float64 starts to skip whole numbers."""
    if not is_numeric(values):
        return False
    ends = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    return any(2.0**53 <= abs(end) < np.inf for end in ends)


def boxed(value: Any, index: pd.Index) -> Any:
    """A copy, which the caller's function is free to overwrite."""
    if is_column(value, len(index)) and value.ndim == 1:
        return pd.Series(value, index, copy=True)
    return value


def unboxed(value: Any, index: pd.Index) -> Any:
    """An array in the rows' order. A Series whose rows cannot be placed stays a Series."""
    if isinstance(value, np.ma.MaskedArray):
        value = np.where(np.ma.getmaskarray(value), np.nan, value.data)
    if isinstance(value, np.ndarray) and value.shape == (len(index),):
        value = pd.Series(value, index) if value.dtype.kind in "OUSMm" else value
    if isinstance(value, pd.Series | pd.DataFrame) and len(value) == len(index):
        own = value.index
        is_placed = own.equals(index)
        if not is_placed:
            by_label = index.is_unique and own.nlevels == index.nlevels and index.isin(own).all()
            # pd.Series(array) counts from 0. On shuffled rows, those might be labels too.
            is_placed = by_label != own.equals(pd.RangeIndex(len(own)))
            value = value.reindex(index) if is_placed and by_label else value
        value = unbox(value) if is_placed and value.ndim == 1 else value
    return as_float(value) if is_numeric(value) and is_column(value, len(index)) else value


def refuse_unplaced(values: Iterable[Any], size: int) -> None:
    """numpy would match such a Series with the rows by position, whatever its index says."""
    if any(isinstance(value, pd.Series) and len(value) == size for value in values):
        raise TypeError(
            "it makes a Series whose index does not line up with the data's. Keep the data's "
            "index, or use .to_numpy() to match by position"
        )
