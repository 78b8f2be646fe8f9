"""Some columns of one partition."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from regress.data.columns import is_dictionary, numbers_in, unbox
from regress.data.labels import Labels
from regress.numerics import Floats, Ints

_UNKNOWN = "__UNKNOWN_CATEGORIES__"  # Dask's stand-in


class Plain(NamedTuple):
    """A column of numpy numbers. Its Series would cost more than a small fit's work on it."""

    values: Floats
    series: Callable[[], pd.Series]


Stored: TypeAlias = pd.Series | Plain


@dataclass(frozen=True)
class Frame:
    """Rows are handled by position; the index only labels output."""

    stored: Mapping[str, Stored]
    index: pd.Index
    derived: dict[Any, Any] = field(default_factory=dict)  # what several terms would each work out

    def __reduce__(self) -> tuple[Any, ...]:
        """A plain column's Series would bring all the data, or a second copy of its values."""
        stored = dict(self.stored)
        for name, own in self.stored.items():
            if isinstance(own, Plain):
                label = own.series().name
                series = partial(pd.Series, own.values, self.index, name=label, copy=False)
                stored[name] = Plain(own.values, series)
        return Frame, (stored, self.index)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def columns(self) -> Mapping[str, pd.Series]:
        return _Columns(self.stored)

    def values(self, name: str) -> Any:
        """A column as `unbox` gives it."""
        column = self.stored[name]
        return column.values if isinstance(column, Plain) else unbox(column)

    def numbers(self, name: str) -> Floats:
        """A column that must be numbers."""
        column = self.stored[name]
        if isinstance(column, Plain):
            return column.values
        return numbers_in(unbox(column), str(column.name))

    def labels(self, name: str) -> Labels:
        column = self.stored[name]
        return Labels.of(column.values if isinstance(column, Plain) else column)

    def dtype(self, name: str) -> Any:
        column = self.stored[name]
        return (column.values if isinstance(column, Plain) else column).dtype

    def categories(self, name: str) -> pd.CategoricalDtype | None:
        """Those that a column declares. On Dask, they may be unknown."""
        dtype = self.values(name).dtype if is_dictionary(self.dtype(name)) else self.dtype(name)
        if not isinstance(dtype, pd.CategoricalDtype):
            return None
        return None if dtype.categories[:1].tolist() in ([], [_UNKNOWN]) else dtype

    def take(self, rows: Ints) -> "Frame":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return Frame(columns, self.index.take(rows))

    def assign(self, columns: Mapping[str, Any]) -> "Frame":
        """With columns set to arrays or constants."""
        new = {name: pd.Series(values, self.index, copy=False) for name, values in columns.items()}
        return Frame({**self.stored, **new}, self.index)

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame({name: col.array for name, col in self.columns.items()}, self.index)


class _Columns(Mapping[str, pd.Series]):
    def __init__(self, stored: Mapping[str, Stored]) -> None:
        self._stored = stored

    def __getitem__(self, name: str) -> pd.Series:
        column = self._stored[name]
        return column.series() if isinstance(column, Plain) else column

    def __contains__(self, name: object) -> bool:
        return name in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)
