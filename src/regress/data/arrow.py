"""polars frames, lazy or not, and Arrow tables. Only the columns that a model names are read."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import narwhals.stable.v1 as nw
import pandas as pd

from regress.data.columns import from_arrow
from regress.data.frame import Frame, Plain, Stored
from regress.data.source import Source
from regress.errors import RegressError, require


@dataclass(frozen=True)
class ArrowSource(Source):
    """Arrow columns cannot be edited in place, so their memory is shared."""

    @classmethod
    def open(cls, data: Any) -> "ArrowSource | None":
        frame = nw.from_native(data, pass_through=True)
        if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
            return None
        require("pyarrow", "polars")
        size = (
            frame.select(nw.len()).collect().item()
            if isinstance(frame, nw.LazyFrame)
            else len(frame)
        )
        return cls(
            Frame({}, pd.RangeIndex(size)),
            frame if isinstance(frame, nw.LazyFrame) else frame.clone(),
        )

    def _header(self) -> list[Any]:
        return list(self.data.collect_schema().names())

    def select(self, names: Iterable[str]) -> Self:
        new = [name for name in dict.fromkeys(names) if name not in self.held.columns]
        for name in new:
            self.check(name)
        if not new:
            return self
        is_lazy = isinstance(self.data, nw.LazyFrame)
        # A query may give its rows in another order each time that it runs.
        again = [name for name in self.held.columns if name in self._keys and is_lazy]
        frame = self.data.select(*new, *again)
        table = (frame.collect() if is_lazy else frame).to_arrow()
        columns = zip(table.column_names, table.columns, strict=True)
        read = Frame({name: _stored(column, name) for name, column in columns}, self.held.index)
        if len(table) != len(self.held) or not all(
            read.columns[n].equals(self.held.columns[n]) for n in again
        ):
            raise RegressError("This lazy frame gives different rows each time. Collect it first.")
        return self._holding(read.stored)


def _stored(column: Any, name: str) -> Stored:
    kind = str(column.type)
    if kind in ("double", "float") or (kind.startswith(("int", "uint")) and not column.null_count):
        values = column.to_numpy()
        return Plain(values, partial(pd.Series, values, name=name, copy=False))
    return from_arrow(column, name)
