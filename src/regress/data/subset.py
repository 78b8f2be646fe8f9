"""`subset=` as a query string."""

import copy
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import is_boolean, unbox
from regress.data.frame import Frame
from regress.data.source import Source
from regress.errors import RegressError
from regress.numerics import Bools

# pandas sets warning filters during a query, and overlapping threads would leave them set.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Subset:
    """A pandas query over `columns`, or else the one boolean column that it names."""

    columns: tuple[str, ...]
    query: str | None = None
    variables: Mapping[str, Any] | None = None  # those that the query marks with @

    @classmethod
    def of(cls, subset: Any, source: Source, caller: Mapping[str, Any]) -> tuple[Source, "Subset"]:
        if not isinstance(subset, str) or subset in source:
            source, name = source.attach("subset", subset)
            return source, cls((name,))
        words = [word.strip("`") for word in re.findall(r"`[^`]*`|\w+", subset)]
        columns = tuple(word for word in dict.fromkeys(words) if word in source)
        variables = {
            name: kept(caller[name]) for name in re.findall(r"@(\w+)", subset) if name in caller
        }
        return source.select(columns), cls(columns, subset, variables)

    def mask(self, frame: Frame) -> Bools:
        """The rows in the subset. A query chooses those that `DataFrame.query` does."""
        if self.query is None:
            chosen = frame.columns[self.columns[0]]
        else:
            columns = Frame(
                {name: _widened(frame.columns[name]) for name in self.columns}, frame.index
            )
            try:
                with _ONE_AT_A_TIME:
                    chosen = columns.to_pandas().eval(
                        self.query,
                        engine="python",
                        local_dict=dict(self.variables or {}),
                        global_dict={},
                    )
            except Exception as error:
                raise RegressError(
                    f"Cannot evaluate subset={self.query!r}: {error}. It should be a pandas query "
                    "on the data's columns, with @ before a variable of your own."
                ) from error
            if isinstance(chosen, pd.Series):  # an @Series brings its own order of rows
                source, name = Source(Frame({}, frame.index)).attach("subset", chosen)
                chosen = source.held.columns[name]
        values = unbox(chosen) if isinstance(chosen, pd.Series) else None
        if values is None or (len(values) and not is_boolean(values)):
            raise RegressError(
                "subset must be true or false for each row, as `data.x > 0` and 'x > 0' are. "
                "To choose rows by label, pass data.index.isin(labels)."
            )
        return values if isinstance(values, np.ndarray) else values.to_numpy(bool, na_value=False)


def _widened(column: pd.Series) -> pd.Series:
    """Short integers would wrap round in a query such as 'age * age > 400'."""
    if column.dtype.kind not in "iu" or getattr(column.dtype, "itemsize", 8) == 8:
        return column
    return column.astype("int64" if isinstance(column.dtype, np.dtype) else "Int64")


def kept(value: Any) -> Any:
    """Safe from the caller's later edits."""
    is_mutable = isinstance(value, list | dict | set | np.ndarray | pd.Series | pd.DataFrame)
    return copy.copy(value) if is_mutable else value
