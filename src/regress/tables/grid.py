"""The content of a table, and the layout that every format shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

from regress.errors import RegressError
from regress.tables.cells import Cell, Number, as_cell, tail, visible
from regress.tables.measure import PAGE, width

_ROWS_AT_EACH_END = 10


@dataclass(frozen=True, repr=False)
class Grid:
    """The fields of a `Table`, which is where they are described."""

    columns: Sequence[str]
    sections: Sequence[Sequence[Sequence[Cell]]]
    title: str = ""
    facts: Sequence[tuple[str, Cell]] = ()
    notes: Sequence[str] = ()
    subtitles: Sequence[str] = ()
    max_rows: int = 300
    records: Sequence[Sequence[Cell]] | None = None
    label: str = ""
    centred: bool = False

    @cached_property
    def header(self) -> list[list[str]]:
        """No, one or two lines of column titles."""
        lines = [[visible(name) for name in line] for line in (self.columns, self.subtitles)]
        return [self._filled(line) for line in lines if any(line)]

    @cached_property
    def names(self) -> list[str]:
        """The header as one line, for formats that have no second."""
        lines = zip(self.columns, self._filled(list(self.subtitles)), strict=True)
        return [f"{name} {subtitle}".strip() if subtitle else name for name, subtitle in lines]

    @cached_property
    def cells(self) -> list[list[str | Number]]:
        """The rows of all sections, each of full length."""
        rows = (row for section in self.sections for row in section)
        return [[*map(as_cell, row), *self._blanks(len(row))] for row in rows]

    @property
    def flat(self) -> Self:
        """The table for frames and CSV files, in which a row must make sense alone."""
        if self.records is None:
            return self
        return replace(self, sections=[self.records], records=None)

    @cached_property
    def texts(self) -> list[list[str]]:
        return [[visible(cell) for cell in row] for row in self.cells]

    @cached_property
    def rules(self) -> set[int]:
        """The rows that have a rule above them."""
        return set(accumulate(map(len, self.sections))) - {0, len(self.cells)}

    @cached_property
    def numeric(self) -> list[bool]:
        """Whether each column holds a number, and so aligns right."""
        columns = range(len(self.columns))
        return [any(isinstance(row[j], Number) for row in self.cells) for j in columns]

    @cached_property
    def sides(self) -> list[str]:
        """Each column's alignment: "left", "right" or "center"."""
        if self.centred:
            return ["left"] + ["center"] * (len(self.columns) - 1)
        return ["right" if numeric else "left" for numeric in self.numeric]

    @cached_property
    def tails(self) -> list[list[str | None]]:
        """What follows the units digit in each cell that aligns on it.

        Counts among other numbers, and the later sections of a centred table, are placed as text.
        """
        mixed = [
            any(isinstance(cell, Number) and cell.style != "count" for cell in column)
            for column in zip(*self.cells, strict=True)
        ]

        def end(cell: str | Number, text: str, mixed: bool) -> str | None:
            flush = isinstance(cell, str) or (mixed and cell.style == "count")
            return None if flush else tail(text)

        tails = [list(map(end, *row, mixed)) for row in zip(self.cells, self.texts, strict=True)]
        for row in tails[len(self.sections[0]) :] if self.centred else ():
            row[:] = [None] * len(row)
        return tails

    @cached_property
    def padding(self) -> list[list[int]]:
        """The spaces after each right-aligned cell that line up the decimal points."""
        longest = [max(len(end or "") for end in ends) for ends in zip(*self.tails, strict=True)]
        return [
            [0 if end is None else most - len(end) for end, most in zip(row, longest, strict=True)]
            for row in self.tails
        ]

    @cached_property
    def aligned(self) -> list[list[str]]:
        """The texts with their padding. Centred numbers also need the same width."""
        rows = [
            [text + " " * spaces for text, spaces in zip(*row, strict=True)]
            for row in zip(self.texts, self.padding, strict=True)
        ]
        for j in range(len(self.columns)) if self.centred else ():
            own = [row for row, ends in zip(rows, self.tails, strict=True) if ends[j] is not None]
            size = max((len(row[j]) for row in own), default=0)
            for row in own:
                row[j] = row[j].rjust(size)
        return rows

    @cached_property
    def fact_texts(self) -> list[tuple[str, str]]:
        return [(visible(label), visible(as_cell(value))) for label, value in self.facts]

    @cached_property
    def fact_lines(self) -> list[list[tuple[str, str]]]:
        """The facts in order, two to a line where each fits in half a page."""
        room = PAGE // 2 - 4 - max((width(label) for label, _ in self.fact_texts), default=0)
        lines: list[list[tuple[str, str]]] = []
        half_full = False
        for fact in self.fact_texts:
            short = width(fact[1]) <= room
            if short and half_full:
                lines[-1].append(fact)
            else:
                lines.append([fact])
            half_full = short and not half_full
        return lines

    def abridged(self) -> Self:
        """The table for a screen: without the middle of any section beyond `max_rows`."""
        keep = _ROWS_AT_EACH_END
        limit = max(self.max_rows, 2 * keep + 1)
        hidden = sum(len(rows) - 2 * keep for rows in self.sections if len(rows) > limit)
        if not hidden:
            return self
        gap = ["..."] * len(self.columns)
        sections = [
            [*rows[:keep], gap, *rows[-keep:]] if len(rows) > limit else rows
            for rows in self.sections
        ]
        note = f"{hidden:,} rows are not shown; to_frame() and to_text() have them all."
        return replace(self, sections=sections, notes=[*self.notes, note])

    def _blanks(self, given: int) -> list[str]:
        if given > len(self.columns):
            raise RegressError(
                f"A row has {given} cells, but the table has {len(self.columns)} columns."
            )
        return [""] * (len(self.columns) - given)

    def _filled(self, line: list[str]) -> list[str]:
        return line + self._blanks(len(line))
