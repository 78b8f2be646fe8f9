"""What must be known of all the rows before the design can be laid out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.data.labels import in_order
from regress.data.ledger import Ledger
from regress.data.rows import Grouping
from regress.design.selection import Selection
from regress.design.variables import Kind
from regress.errors import RegressError
from regress.numerics import Floats


@dataclass(frozen=True)
class Precision:
    """Of a column stored in fewer than 64 bits. Small whole numbers are exact even so."""

    eps: float
    sums: Floats  # of powers 0, 1 and 2, over a sample

    @classmethod
    def of(cls, values: Floats) -> "Precision":
        sample = values[:: len(values) // 4096 + 1].astype(float)
        sample = sample[np.isfinite(sample)]
        eps = float(np.finfo(values.dtype).eps)
        is_exact = all(
            not ((part != np.rint(part)) & (part == part)).any() and not (abs(part) > 2 / eps).any()
            for part in (sample, values)
        )
        return cls(0 if is_exact else eps, np.array([len(sample), sample.sum(), sample @ sample]))

    def __add__(self, other: "Precision") -> "Precision":
        return Precision(max(self.eps, other.eps), self.sums + other.sums)

    @property
    def error(self) -> float:
        """The rounding error of a value, relative to the column's spread."""
        size, total, squares = self.sums
        spread = squares - total**2 / max(size, 1)
        return self.eps * (np.sqrt(squares / spread) if spread > 1e-15 * squares else 1)


@dataclass(frozen=True)
class Census:
    ledger: Ledger
    faults: Mapping[str, int]
    kinds: Mapping[str, Kind]
    levels: Mapping[str | Grouping, pd.Index]  # among the rows used
    declared: Mapping[str | Grouping, pd.Index]  # the order of the levels, where the data give one
    seen: Mapping[str | Grouping, pd.Index]  # among all rows
    precision: Mapping[str, Precision]  # by raw column
    response_values: frozenset[float]  # a few, and more than one if it varies

    @classmethod
    def of(cls, selection: Selection, response: str) -> "Census":
        rows = selection.rows
        levels = {
            name: labels.occurring() if isinstance(name, str) else labels.levels
            for name, labels in rows.labels.items()
        }
        seen = {
            name: levels[name] if rows.positions is None else labels.occurring()
            for name, labels in selection.seen.items()
        }
        declared = {name: own.levels for name, own in selection.seen.items() if own.in_order}
        precision = {
            name: Precision.of(rows.frame.values(name))
            for name in rows.frame.stored
            if (dtype := rows.frame.dtype(name)).kind == "f" and getattr(dtype, "itemsize", 8) < 8
        }
        values = frozenset(rows.values(response, slice(32)).tolist())
        if len(values) == 1:
            values = frozenset((rows.values(response).min(), rows.values(response).max()))
        return cls(
            rows.ledger, rows.faults, selection.kinds, levels, declared, seen, precision, values
        )

    def __add__(self, other: "Census") -> "Census":
        for name, kind in self.kinds.items():
            if (
                kind.categorical != other.kinds[name].categorical
                and self.ledger.used * other.ledger.used
            ):
                raise RegressError(
                    f"{name} is numbers in some partitions and labels in others. Give it one type."
                )
        # Partitions that each found their own categories declare no order.
        declared = united(self.declared, other.declared)
        for key in self.declared.keys() & other.declared.keys():
            if not self.declared[key].equals(other.declared[key]):
                declared[key] = in_order(declared[key])
        return Census(
            self.ledger + other.ledger,
            Counter(self.faults) + Counter(other.faults),
            self.kinds if self.ledger.used else other.kinds,
            united(self.levels, other.levels),
            declared,
            united(self.seen, other.seen),
            {
                **other.precision,
                **{n: p + other.precision.get(n, p) for n, p in self.precision.items()},
            },
            frozenset(sorted(self.response_values | other.response_values)[:2]),
        )


def united(first: Mapping[Any, pd.Index], second: Mapping[Any, pd.Index]) -> dict[Any, pd.Index]:
    both = {
        name: own.append(second[name]).unique() for name, own in first.items() if name in second
    }
    return {**first, **second, **both}
