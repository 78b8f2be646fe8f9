"""The table, and the methods that every printable result gets from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Self

import pandas as pd

from regress.errors import RegressError
from regress.tables import frames, html, latex, markdown, spreadsheets, text, word
from regress.tables.cells import Cell
from regress.tables.grid import Grid

_RENDERERS: dict[str, Callable[[Grid], str]] = {
    ".txt": text.render,
    ".md": markdown.render,
    ".tex": latex.render,
    ".html": html.page,
}
_WRITERS: dict[str, Callable[[Grid, Path], None]] = {
    ".csv": spreadsheets.write_csv,
    ".xlsx": spreadsheets.write_excel,
    ".docx": word.write,
}


class Tabular:
    """A result that prints and exports as the table that its `as_table` returns."""

    def as_table(self) -> "Table":
        """The result as a table."""
        raise NotImplementedError

    def to_text(self) -> str:
        """Plain text, with every row."""
        return text.render(self.as_table())

    def to_markdown(self) -> str:
        """Markdown, with a pipe table."""
        return markdown.render(self.as_table())

    def to_latex(self) -> str:
        """A LaTeX `table` environment, for a document that uses the booktabs package."""
        return latex.render(self.as_table())

    def to_html(self) -> str:
        """An HTML fragment that takes its colours from the page around it."""
        return html.render(self.as_table())

    def to_csv(self) -> str:
        """The header and body as comma-separated text, with numbers unrounded."""
        return spreadsheets.render_csv(self.as_table())

    def to_frame(self) -> pd.DataFrame:
        """The body, indexed by its first column, with numbers unrounded."""
        return frames.to_frame(self.as_table().flat)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .txt, .md, .tex, .html, .csv, .xlsx or .docx file, as the suffix says."""
        file = Path(path).expanduser()
        suffix = file.suffix.lower()
        if suffix in _RENDERERS:
            file.write_text(_RENDERERS[suffix](self.as_table()) + "\n", encoding="utf-8")
        elif suffix in _WRITERS:
            _WRITERS[suffix](self.as_table(), file)
        else:
            raise RegressError(
                f"The format of {file.name!r} is not known. "
                f"End the name with one of {', '.join([*_RENDERERS, *_WRITERS])}."
            )

    # statsmodels' spellings
    as_text = to_text
    as_latex = to_latex
    as_html = to_html
    as_csv = to_csv

    def __str__(self) -> str:
        return text.render(self.as_table().abridged())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return html.render(self.as_table().abridged())


class Table(Grid, Tabular):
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

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        title: str = "",
        facts: Sequence[tuple[str, Cell]] = (),
        notes: Sequence[str] = (),
        styles: Mapping[str, str] | None = None,
        max_rows: int = Grid.max_rows,
    ) -> Self:
        """A frame as a table, with its index as the stub and a `Number` style for any column."""
        columns = [frames.label(key) for key in (tuple(frame.index.names), *frame.columns)]
        rows = frames.FrameRows(frame, styles or {})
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
