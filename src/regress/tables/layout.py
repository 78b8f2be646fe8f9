"""A table as every format places it: a column at a time, in text that is safe to show."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from regress.errors import RegressError
from regress.tables.cells import Cell, Number, as_cell, visible, width

if TYPE_CHECKING:
    from regress.tables.table import Table

PAGE = 80
_TAIL = re.compile(r"\d+(?:,\d{3})*(.*)")


class Column:
    """Its header lines and cells. Numbers align on the units digit in the first `aligning` rows."""

    def __init__(
        self, head: list[str], cells: Sequence[Cell], centred: bool, aligning: int
    ) -> None:
        self.head, self.cells, self._aligning = head, [*map(as_cell, cells)], aligning
        self._styles = {cell.style for cell in self.cells if isinstance(cell, Number)}
        self.is_numeric = bool(self._styles)
        self.side = "center" if centred else "right" if self.is_numeric else "left"

    @cached_property
    def texts(self) -> list[str]:
        return [*map(visible, self.cells)]

    @property
    def size(self) -> int:
        return max(map(width, self.head + self.texts), default=0)

    @cached_property
    def tails(self) -> list[str | None]:
        """What follows each units digit; None for text, and for counts among other numbers."""
        flush = "count" if len(self._styles) > 1 else None
        found = [
            isinstance(cell, Number) and cell.style != flush and _TAIL.search(text)
            for cell, text in zip(self.cells[: self._aligning], self.texts, strict=False)
        ]
        return [hit[1] if hit else None for hit in found] + [None] * (len(self.cells) - len(found))

    def aligned(self) -> list[str]:
        """The texts, padded to line up the decimal points. Centred numbers share one width."""
        longest = max(map(len, filter(None, self.tails)), default=0)
        pairs = list(zip(self.texts, self.tails, strict=True))
        size = 0
        if self.side == "center":
            whole = (len(text) - len(end) for text, end in pairs if end is not None)
            size = max(whole, default=0) + longest
        return [
            text if end is None else (text + " " * (longest - len(end))).rjust(size)
            for text, end in pairs
        ]

    def values(self) -> list[str | float]:
        """Unrounded, with NaN for a blank among numbers."""
        blank = math.nan if self.is_numeric else ""
        return [cell.value if isinstance(cell, Number) else cell or blank for cell in self.cells]


class Layout:
    """Rows are counted from the header's first line, and `edges` are those with a rule above."""

    def __init__(self, table: "Table") -> None:
        self.title, self.label = visible(table.title), table.label
        self.notes = [*map(visible, table.notes)]
        self.fact_cells = [(label, as_cell(value)) for label, value in table.facts]
        self.facts = [(visible(label), visible(value)) for label, value in self.fact_cells]

        size = len(table.columns)
        lines = [table.columns, _filled(table.subtitles, size)]
        self.names = [f"{a} {b}".strip() if b else a for a, b in zip(*lines, strict=True)]
        header = [line for line in lines if any(line)]
        rows = [_filled(row, size) for section in table.sections for row in section]
        self.edges = list(accumulate([0, len(header), *map(len, table.sections)]))
        # Beneath the estimates of models side by side, each cell is simply centred.
        aligning = len(table.sections[0]) if table.centred else len(rows)
        self.columns = [
            Column([visible(line[j]) for line in header], cells, table.centred and j > 0, aligning)
            for j, cells in enumerate(zip(*rows, strict=True) if rows else [()] * size)
        ]

    def split(self, rows: list[str]) -> list[list[str]]:
        """The header's rows, and then those of each section that has any."""
        head, *sections = (rows[start:end] for start, end in pairwise(self.edges))
        return [head, *filter(None, sections)]

    def fact_lines(self) -> list[list[tuple[str, str]]]:
        """The facts in order, two to a line where each fits in half a page."""
        room = PAGE // 2 - 4 - max((width(label) for label, _ in self.facts), default=0)
        lines: list[list[tuple[str, str]]] = []
        half_full = False
        for fact in self.facts:
            short = width(fact[1]) <= room
            if short and half_full:
                lines[-1].append(fact)
            else:
                lines.append([fact])
            half_full = short and not half_full
        return lines


def _filled(row: Sequence[Cell], size: int) -> Sequence[Cell]:
    if len(row) > size:
        raise RegressError(f"A row has {len(row)} cells, but the table has {size} columns.")
    return row if len(row) == size else [*row, *[""] * (size - len(row))]
