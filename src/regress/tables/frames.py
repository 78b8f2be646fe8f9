"""Tables from and to pandas frames."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from regress.tables.cells import Cell, Number, as_cell
from regress.tables.grid import Grid


class FrameRows(Sequence[Sequence[Cell]]):
    """A frame's rows, turned into cells only when read, so that a long table prints quickly."""

    def __init__(self, frame: pd.DataFrame, styles: Mapping[str, str]) -> None:
        self._frame = frame.copy()
        self._styles = [styles.get(name) for name in frame.columns]

    def __len__(self) -> int:
        return len(self._frame)

    def __iter__(self) -> Iterator[Sequence[Cell]]:
        return self._rows(self._frame)

    def __getitem__(self, rows: int | slice) -> Any:
        if isinstance(rows, slice):
            return list(self._rows(self._frame.iloc[rows]))
        return next(self._rows(self._frame.iloc[[rows]]))

    def _rows(self, frame: pd.DataFrame) -> Iterator[Sequence[Cell]]:
        for key, *values in frame.itertuples(name=None):
            values = [math.nan if value is pd.NA else value for value in values]
            yield [label(key), *map(as_cell, values, self._styles)]


def label(key: object) -> str:
    """An index entry as text, so that a year gains no thousands separator."""
    parts = key if isinstance(key, tuple) else (key,)
    return ", ".join(str(part) for part in parts if part is not None)


def to_frame(grid: Grid) -> pd.DataFrame:
    def value(cell: str | Number, numeric: bool) -> str | float:
        if isinstance(cell, Number):
            return cell.value
        return math.nan if numeric and not cell else cell

    if not grid.columns:
        return pd.DataFrame()
    rows = [list(map(value, row, grid.numeric)) for row in grid.cells]
    stub = pd.Index([row[0] for row in rows], name=grid.names[0] or None)
    return pd.DataFrame([row[1:] for row in rows], index=stub, columns=grid.names[1:])
