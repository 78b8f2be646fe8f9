"""The user's data, and the columns of it that a model holds on to."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from regress.data.columns import from_arrow, is_numeric
from regress.data.frame import Frame, Plain, Stored
from regress.data.parts import Parts
from regress.errors import RegressError, suggest

# Only with pandas 3's copy-on-write is a frame that we keep safe from the user's later edits.
COPY = int(pd.__version__.split(".")[0]) < 3


@dataclass(frozen=True)
class Source:
    """A pandas frame. A column is held from when a model first names it."""

    held: Frame
    data: Any = None  # for columns named later, as by `with_cov`; never pickled

    is_split: ClassVar[bool] = False  # whether the rows come in partitions

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.held,)

    @cached_property
    def _keys(self) -> dict[str, tuple[int, Any]]:
        """Each name's position and key in the data; the position is -1 if the name is repeated."""
        keys: dict[str, tuple[int, Any]] = {}
        for position, key in enumerate([] if self.data is None else self._header()):
            keys[str(key)] = -1 if str(key) in keys else position, key
        return keys

    def _header(self) -> list[Any]:
        return list(self.data.columns.to_numpy(object))

    @property
    def names(self) -> list[str]:
        """The columns, in their order."""
        return list(self._keys or self.held.stored)

    def __contains__(self, name: object) -> bool:
        return name in self._keys or name in self.held.stored or name in self.held.index.names

    def label(self, name: str) -> str:
        """What to call a column in output: a Series that was given directly goes by its name."""
        return str(self.held.columns[name].name)

    def check(self, name: str) -> None:
        if name in self._keys or name in self.held.index.names:
            return
        if self.data is None:
            raise RegressError(
                f"A pickled fit keeps only the columns that it uses, and {name!r} is not one. "
                "Pass the column itself, as a Series."
            )
        raise unknown_column(name, self.names)

    def select(self, names: Iterable[str]) -> Self:
        new = {name: self._read(name) for name in names if name not in self.held.stored}
        return self._holding(new) if new else self

    def attach(self, role: str, column: Any) -> tuple[Self, str]:
        """Hold a column given by name, as a Series or as an array, and tell its name here."""
        if isinstance(column, str):
            return self.select([column]), column
        series = self._align(role, column)
        series.name = series.name if isinstance(series.name, str) else role
        name = f"<{role} {len(self.held.stored)}>"
        return self._holding({name: series}), name

    def parts(self, names: Sequence[str]) -> Parts[Frame]:
        columns = self.select(names).held.stored
        return Parts(Frame({name: columns[name] for name in names}, self.held.index))

    def _holding(self, columns: Mapping[str, Stored]) -> Self:
        source = type(self)(Frame({**self.held.stored, **columns}, self.held.index), self.data)
        vars(source)["_keys"] = self._keys
        return source

    def _read(self, name: str) -> Stored:
        if name not in self._keys:
            self.check(name)
            return pd.Series(self.held.index.get_level_values(name), self.held.index, name=name)
        position, key = self._keys[name]
        if position < 0:
            raise RegressError(f"The data have several columns named {name!r}. Rename them.")
        # Not public, but ten times as quick as `data[key]`. Holding `data` keeps the view safe.
        values = self.data._get_column_array(position)
        if not is_numeric(values):
            return self.data[key]
        if not values.dtype.isnative:  # pandas can neither hash these nor take rows of them
            return self.data[key].astype(values.dtype.newbyteorder("="))
        values.flags.writeable = False
        return Plain(values, partial(self.data.__getitem__, key))

    def _align(self, role: str, column: Any) -> pd.Series:
        index = self.held.index
        if not isinstance(column, pd.Series):
            if np.ndim(column) != 1 or len(column) != len(index):
                raise RegressError(
                    f"{role} must be a column name, a Series, or an array with an entry for each "
                    f"of the data's {len(index):,} rows; this one has shape {np.shape(column)}."
                )
            if type(column).__module__.startswith(("pyarrow.", "polars.")):
                return from_arrow(column, getattr(column, "name", None) or None).set_axis(index)
            values = column if pd.api.types.is_array_like(column) else list(column)
            return pd.Series(values, copy=True).set_axis(index)
        if column.index.equals(index):
            return column.copy(deep=COPY)
        if column.index.is_unique and column.index.nlevels == index.nlevels:
            found = index.isin(column.index)
            # A shorter Series may leave out rows; unmatched labels on both sides are a slip.
            if found.all() or (found.any() and column.index.isin(index).all()):
                return column.reindex(index)
        raise RegressError(
            f"The index of {role} does not match the data's, so its rows cannot be aligned. "
            "Make it a column of the data, or pass .to_numpy() to match by position."
        )


def unknown_column(name: str, names: Iterable[str]) -> RegressError:
    names, advice = list(names), ""
    if any(name in re.split(r"[;,|\t]", other) for other in names):
        advice = " If they come from a text file, read it with the right sep=."
    elif sum(other.startswith("Unnamed: ") for other in names) > 1:
        advice = " If their file has lines above the header, read it with skiprows=."
    return RegressError(f"The data have no column {name!r}. {suggest(name, names)}{advice}")
