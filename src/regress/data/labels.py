"""Labels of any type as integer codes."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import blanks, is_boolean, unbox
from regress.errors import RegressError
from regress.numerics import Bools, Ints

# An index builds its table on first use, and a second thread can find it half built.
_LOOKUP = threading.Lock()
_FEW = 500  # texts, which Python then handles more quickly than pandas or Arrow


@dataclass(frozen=True)
class Labels:
    """A code for each row, -1 where missing, into `levels`. Some levels may have no rows."""

    codes: Ints
    levels: pd.Index
    in_order: bool = False  # whether the data declared the levels' order, as a Categorical does

    @classmethod
    def of(cls, values: Any) -> "Labels":
        if isinstance(values, pd.Series):
            # Integers with gaps would turn into floats, which changes or even merges labels.
            whole = values.dtype.kind in "iu" or values.dtype == object
            values = values.array if whole and _has_gaps_or_objects(values) else unbox(values)
        if isinstance(values, pd.Categorical):
            return cls(values.codes.astype(np.intp), values.categories, in_order=True)
        if is_boolean(values):
            truth = values if values.dtype == bool else values.to_numpy(np.intp, na_value=-1)
            return cls(truth.astype(np.intp), pd.Index([False, True]), in_order=True)
        if isinstance(values, np.ndarray) and values.dtype.kind == "i" and len(values):
            low, high = int(values.min()), int(values.max())
            if high - low <= 2 * len(values):  # a table is far quicker than hashing
                codes = np.subtract(values, low, dtype=np.intp) if low else values
                return cls(codes.astype(np.intp, copy=False), pd.RangeIndex(low, high + 1))
        if isinstance(values, np.ndarray) and values.dtype.char in "eg":
            values = values.astype(object)  # pandas has no index of half or long floats
        try:
            codes, levels = pd.factorize(np.asarray(values) if _is_objects(values) else values)
        except TypeError as error:
            raise RegressError(f"Labels must be text, numbers or dates: {error}.") from error
        if len(levels) <= _FEW and _is_text(texts := np.asarray(levels)):
            labels, is_blank = cls(codes, pd.Index(texts, object)), texts == ""
        else:
            labels = cls(codes, pd.Index(np.asarray(levels) if _is_objects(levels) else levels))
            is_blank = blanks(labels.levels.array)
        return labels.recode(labels.levels[~is_blank]) if is_blank.any() else labels

    @classmethod
    def crossing(cls, parts: Sequence["Labels"]) -> "Labels":
        """A level for each combination that occurs. No part may have gaps."""
        if len(parts) == 1:
            return parts[0]
        cells = parts[0]
        for part in parts[1:]:
            cells = cls.of(cells.codes * len(part.levels) + part.codes).compact()
        example = examples(cells.codes, len(cells.levels))
        levels = pd.MultiIndex(
            [part.levels for part in parts],
            [part.codes[example] for part in parts],
            verify_integrity=False,
        )
        return cls(cells.codes, levels)

    def take(self, rows: Ints | Bools | None) -> "Labels":
        return self if rows is None else Labels(self.codes[rows], self.levels, self.in_order)

    def filled(self, level: str) -> "Labels":
        """With a last level in place of the gaps."""
        if level in self.levels.tolist():
            raise RegressError(
                f"A variable with gaps already has a level {level!r}. Fill its gaps with that "
                "level, or rename it."
            )
        codes = np.where(self.codes < 0, len(self.levels), self.codes)
        return Labels(codes, pd.Index([*self.levels.tolist(), level], dtype=object), self.in_order)

    def decode(self) -> Any:
        """The values themselves, as numbers or booleans where they are such."""
        return unbox(pd.Series(np.append(self.levels.to_numpy(object), [None])[self.codes]))

    def occurring(self) -> pd.Index:
        """The levels that have rows."""
        present = self._present()
        return self.levels if present.all() else self.levels[present]

    def compact(self) -> "Labels":
        """Without the levels that have no rows."""
        present = self._present()
        if present.all():
            return self
        codes = np.append(np.cumsum(present) - 1, -1).take(self.codes)
        return Labels(codes, self.levels[present], self.in_order)

    def recode(self, levels: pd.Index) -> "Labels":
        """In terms of other levels. A label that is not among them becomes missing."""
        if levels is self.levels or levels.equals(self.levels):
            return Labels(self.codes, levels, self.in_order)
        places = find(levels, self.levels)
        return Labels(np.append(places, -1).take(self.codes), levels, self.in_order)

    def _present(self) -> Bools:
        present = np.zeros(len(self.levels) + 1, bool)
        glance = 30 * len(present)  # enough, unless some level is rare or the rows are sorted
        present[self.codes[:glance]] = True
        if not present[:-1].all():
            present[self.codes[glance:]] = True
        return present[:-1]


def examples(codes: Ints, size: int) -> Ints:
    """A row for each of `size` codes. The entry of a code that does not occur means nothing."""
    rows = np.empty(size, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def find(levels: pd.Index, labels: pd.Index) -> Ints:
    """The place of each label among `levels`, or -1. As in Python, True is 1 and False is 0."""
    are_few_texts = len(labels) + len(levels) <= 2 * _FEW and levels.inferred_type == "string"
    if are_few_texts or (levels.dtype.kind == "b") != (labels.dtype.kind == "b"):
        places = {level: place for place, level in enumerate(levels.tolist())}
        return np.array([places.get(label, -1) for label in labels.tolist()], np.intp)
    with _LOOKUP:
        return levels.get_indexer(labels)


def in_order(levels: pd.Index) -> pd.Index:
    """Sorted, and as text if the labels are of mixed types."""
    if levels.dtype != object or not levels.inferred_type.startswith(("mixed", "string")):
        return levels.sort_values()
    texts = list(map(str, levels.tolist()))
    return levels[np.array(sorted(range(len(texts)), key=texts.__getitem__), np.intp)]


def _is_text(values: Any) -> bool:
    return bool(pd.api.types.infer_dtype(values) == "string")


def _is_objects(values: Any) -> bool:
    return isinstance(values, pd.arrays.NumpyExtensionArray)


def _has_gaps_or_objects(series: pd.Series) -> bool:
    return series.dtype == object or (not isinstance(series.dtype, np.dtype) and series.hasnans)
