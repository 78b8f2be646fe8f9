"""What a column holds: numbers, truth values or labels, however pandas stores them."""

import numbers
import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from regress.errors import RegressError, listing, require, warn
from regress.numerics import Bools, Floats

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)? ?[%$€£¥)]?")
_GAP = re.compile(r"\.[a-z]?|-*|\?|n\.?/?a\.?|nan|null|none|missing|#.*", re.IGNORECASE)
_DATES = {"date", "datetime", "datetime64", "period", "timedelta", "timedelta64", "time"}


def unbox(series: pd.Series) -> Any:
    """A column's values: a numpy array of numbers (NaN for a gap) or booleans where they are such.

    Booleans with gaps, text, categories and dates stay pandas arrays. Nothing is copied needlessly.
    """
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return series.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return series.array
    if isinstance(dtype, pd.SparseDtype):
        return unbox(series.sparse.to_dense())
    if is_dictionary(dtype):
        array = series.array.__arrow_array__().unify_dictionaries().combine_chunks()
        codes = array.indices.cast("int64").fill_null(-1).to_numpy()  # polars' are unsigned
        values = pd.Categorical.from_codes(codes, array.dictionary.to_pandas(), array.type.ordered)
        return values if values.ordered else values.set_categories(values.categories.sort_values())
    kind = _kind_of_objects(series) if dtype.kind == "O" else dtype.kind
    if kind == "b":
        return series.astype("boolean").array if series.hasnans else series.to_numpy(bool)
    if kind in "iu" and dtype.kind != "O" and not series.hasnans:
        return series.to_numpy(dtype.numpy_dtype)
    if kind in "fiu":
        return series.to_numpy(dtype.numpy_dtype if dtype.kind == "f" else float, na_value=np.nan)
    return series.array


def _kind_of_objects(series: pd.Series) -> str:
    is_text = isinstance(series.dtype, pd.StringDtype)
    if is_text or not len(series) or isinstance(series.iloc[0], str):
        return "O"
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind.startswith("mixed") or kind == "unknown-array":
        is_number = all(isinstance(value, numbers.Real | Decimal) for value in series.dropna())
        return "f" if is_number else "O"
    kinds = {"boolean": "b", "integer": "i", "floating": "f", "decimal": "f", "empty": "f"}
    return kinds.get(kind, "O")


def from_arrow(column: Any, name: str | None = None) -> pd.Series:
    """An Arrow array or a polars Series, with its gaps and its memory."""
    pa = require("pyarrow", "polars")
    column = column.to_arrow() if hasattr(column, "to_arrow") else column
    if "string_view" in str(kind := column.type):  # which pandas cannot work with
        text = pa.large_string()
        is_coded = pa.types.is_dictionary(kind)
        column = column.cast(
            pa.dictionary(kind.index_type, text, kind.ordered) if is_coded else text
        )
    return pd.Series(pd.arrays.ArrowExtensionArray(column), name=name, copy=False)


def is_dictionary(dtype: Any) -> bool:
    """Arrow's categorical, which is also polars' Enum."""
    return isinstance(dtype, pd.ArrowDtype) and dtype.name.startswith("dictionary")


def may_be_text(values: Any) -> bool:
    return values.dtype.kind in "OU"  # Arrow's text is of the second kind


def is_numeric(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "fiu"


def is_boolean(values: Any) -> bool:
    return isinstance(values, pd.arrays.BooleanArray) or getattr(values, "dtype", None) == "bool"


def as_float(values: Any) -> Floats:
    """Numbers or booleans as float64, so that no later arithmetic overflows."""
    if isinstance(values, pd.arrays.BooleanArray):
        return values.to_numpy(float, na_value=np.nan)
    return np.asarray(values, dtype=float)


def gaps(values: Any) -> Bools:
    """The rows with a missing value."""
    missing: Any = np.asarray(pd.isna(values))
    return missing.any(axis=1) if missing.ndim == 2 else missing


def blanks(values: Any) -> Bools:
    """The rows with empty text, which is how Stata and many exports write a missing label."""
    if not may_be_text(values) or isinstance(values, pd.Categorical):
        return np.zeros(len(values), bool)
    return pd.Series(values, copy=False).eq("").to_numpy(bool, na_value=False)


def numbers_in(values: Any, name: str) -> Floats:
    """Values that must be numbers, such as a response or weights."""
    if is_numeric(values):
        return values
    if is_boolean(values):
        return as_float(values)
    levels = pd.Index(pd.Series(values).dropna().unique())
    if not len(levels):
        return np.full(len(values), np.nan)
    refuse_disguised_numbers(levels, name, as_labels=False)
    raise RegressError(
        f"{name} must be numbers, but holds values such as {listing(map(repr, levels[:3]))}. "
        "Convert it, or compare it with one value for a 0/1 variable."
    )


def refuse_disguised_numbers(levels: pd.Index, name: str, as_labels: bool = True) -> None:
    """Dates, and numbers stored as text, would get a dummy per value, which is rarely meant."""
    labels = f", or write C({name}) for a dummy per value" if as_labels else ""
    if levels.dtype.kind in "mMc" or levels.inferred_type in _DATES:
        raise RegressError(
            f"{name} holds dates, times or complex values, which have no one numeric scale. "
            f"Make a number of it, as in {name}.dt.year or days since a start{labels}."
        )
    texts = [str(level) for level in levels[:: max(1, len(levels) // 500)].tolist()]
    found = [text for text in texts if _NUMBER.fullmatch(text.strip())]
    if found and len(found) > sum(not _GAP.fullmatch(text.strip()) for text in texts) / 2:
        odd = [str(level) for level in levels[pd.to_numeric(levels, errors="coerce").isna()][:3]]
        raise RegressError(
            f"{name} is text that looks like numbers: "
            f"{listing(map(repr, list(dict.fromkeys(odd + found))[:5]))}. Convert it with "
            f"pd.to_numeric, or read it with thousands=, decimal= and na_values={labels}."
        )


def warn_of_lookalikes(levels: pd.Index, name: str) -> None:
    """Labels such as 'North' and 'north ' are usually one label, typed twice."""
    if not may_be_text(levels) or len(levels) > 10_000:  # so many are identifiers, not words
        return
    spellings = defaultdict(list)
    for level in levels.tolist():
        spellings[" ".join(str(level).split()).casefold()].append(repr(level))
    if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
        warn(
            f"{name} has levels that differ only in case or spacing: {listing(alike)}. "
            "They count as different; merge them with .str.strip().str.lower()."
        )
