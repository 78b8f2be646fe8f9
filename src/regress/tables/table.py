"""The table, and the methods that every printable result gets from it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from regress.errors import RegressError
from regress.tables import latex, markup, office, text
from regress.tables.cells import Cell, as_cell
from regress.tables.layout import Layout

_ROWS_AT_EACH_END = 10
_RENDERERS: dict[str, Callable[[Layout], str]] = {
    ".txt": text.render,
    ".md": markup.markdown,
    ".tex": latex.render,
    ".html": markup.html_page,
}
_WRITERS = {".xlsx": office.write_excel, ".docx": office.write_word}


class Tabular:
    """A result that prints and exports as the table that its `as_table` returns."""

    def as_table(self) -> "Table":
        """The result as a table."""
        raise NotImplementedError

    def to_text(self) -> str:
        """Plain text, with every row."""
        return text.render(Layout(self.as_table()))

    def to_markdown(self) -> str:
        """Markdown, with a pipe table."""
        return markup.markdown(Layout(self.as_table()))

    def to_latex(self) -> str:
        """A LaTeX `table` environment, for a document that uses the booktabs package."""
        return latex.render(Layout(self.as_table()))

    def to_html(self) -> str:
        """An HTML fragment that takes its colours from the page around it."""
        return markup.html(Layout(self.as_table()))

    def to_csv(self) -> str:
        """The header and body as comma-separated text, with numbers unrounded."""
        return office.render_csv(Layout(self.as_table()._flat()))

    def to_frame(self) -> pd.DataFrame:
        """The body, indexed by its first column, with numbers unrounded."""
        layout = Layout(self.as_table()._flat())
        if not layout.columns:
            return pd.DataFrame()
        stub, *others = (column.values() for column in layout.columns)
        index = pd.Index(stub, name=layout.names[0] or None)
        return pd.DataFrame(dict(enumerate(others)), index).set_axis(layout.names[1:], axis=1)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .txt, .md, .tex, .html, .csv, .xlsx or .docx file, as the suffix says."""
        file = Path(path).expanduser()
        suffix = file.suffix.lower()
        if suffix in _RENDERERS:
            file.write_text(_RENDERERS[suffix](Layout(self.as_table())) + "\n", encoding="utf-8")
        elif suffix == ".csv":  # Excel needs the byte-order mark to recognise UTF-8
            file.write_text(self.to_csv(), encoding="utf-8-sig")
        elif suffix in _WRITERS:
            _WRITERS[suffix](Layout(self.as_table()), file)
        else:
            raise RegressError(
                f"The format of {file.name!r} is not known. "
                f"End the name with one of {', '.join([*_RENDERERS, '.csv', *_WRITERS])}."
            )

    # statsmodels' spellings
    as_text = to_text
    as_latex = to_latex
    as_html = to_html
    as_csv = to_csv

    def __str__(self) -> str:
        return self.as_table()._abridged().to_text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self.as_table()._abridged().to_html()


@dataclass(frozen=True, repr=False)
class Table(Tabular):
    """Cells, rules and notes.

    Attributes:
        columns: The header row. Its first entry heads the stub.
        sections: Groups of rows, with a rule between. A short row is filled with blanks.
        title: A line above the table.
        facts: Pairs of a label and a value, shown above the body.
        notes: Sentences beneath the body.
        subtitles: A second header row, such as the titles of models.
        max_rows: A longer section shows only its ends on a screen. Exports are always whole.
        records: The rows for a frame or a CSV file, if they differ from those shown.
        label: The key by which a LaTeX document refers to the table.
        centred: Whether columns are centred, as those of models are, or numbers end flush right.
    """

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

    def __post_init__(self) -> None:
        if self.label and not re.fullmatch(r"[\w:./-]+", self.label):
            raise RegressError(f"label={self.label!r} may hold only letters, digits and _ : . / -")

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        title: str = "",
        facts: Sequence[tuple[str, Cell]] = (),
        notes: Sequence[str] = (),
        styles: Mapping[str, str] | None = None,
        max_rows: int = max_rows,
    ) -> Self:
        """A frame as a table, with its index as the stub and a `Number` style for any column."""
        columns = [_label(key) for key in (tuple(frame.index.names), *frame.columns)]
        rows = _FrameRows(frame, styles or {})
        return cls(columns, [rows], title, facts, notes, max_rows=max_rows)

    @property
    def tables(self) -> list[Self]:
        """The facts and then the body, each alone, as a statsmodels summary has them."""
        return [
            type(self)((), [], self.title, self.facts),
            replace(self, title="", facts=(), notes=()),
        ]

    def as_table(self) -> Self:
        return self

    def _flat(self) -> Self:
        """For frames and CSV files, in which a row must make sense alone."""
        return self if self.records is None else replace(self, sections=[self.records])

    def _abridged(self) -> Self:
        """For a screen: without the middle of any section beyond `max_rows`."""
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


class _FrameRows(Sequence[Sequence[Cell]]):
    """A frame's rows, turned into cells only when read, so that a long table prints quickly."""

    def __init__(self, frame: pd.DataFrame, styles: Mapping[str, str]) -> None:
        self._frame, self._styles = frame.copy(), styles

    def __len__(self) -> int:
        return len(self._frame)

    def __iter__(self) -> Iterator[Sequence[Cell]]:
        styles = [self._styles.get(name) for name in self._frame.columns]
        for key, *values in self._frame.itertuples(name=None):
            yield [_label(key), *map(as_cell, values, styles)]

    def __getitem__(self, rows: int | slice) -> Any:
        if isinstance(rows, slice):
            return _FrameRows(self._frame.iloc[rows], self._styles)
        return next(iter(_FrameRows(self._frame.iloc[[rows]], self._styles)))


def _label(key: object) -> str:
    """An index entry as text, so that a year gains no thousands separator."""
    parts = key if isinstance(key, tuple) else (key,)
    return ", ".join(str(part) for part in parts if part is not None)
