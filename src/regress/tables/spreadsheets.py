"""CSV and Excel files, in which numbers keep their full value and text is never a formula."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regress.errors import require
from regress.tables.cells import Number, as_cell, visible
from regress.tables.grid import Grid
from regress.tables.measure import width

_FORMULA_MARKS = ("=", "+", "-", "@")


def render_csv(grid: Grid) -> str:
    """The header and body. Templates are left off, as a spreadsheet reads (0.5) as -0.5."""
    grid, text = grid.flat, io.StringIO()
    rows: list[Sequence[str | Number]] = [grid.names, *grid.cells]
    csv.writer(text, lineterminator="\n").writerows(map(_csv_field, row) for row in rows)
    return text.getvalue()


def write_csv(grid: Grid, path: Path) -> None:
    # Excel needs the byte-order mark to recognise UTF-8.
    path.write_text(render_csv(grid), encoding="utf-8-sig")


def _csv_field(cell: str | Number) -> str | float:
    if isinstance(cell, Number):
        return "" if math.isnan(cell.value) else cell.value
    text = visible(cell)
    return "'" + text if text.lstrip().startswith(_FORMULA_MARKS) else text


def write_excel(grid: Grid, path: Path) -> None:
    openpyxl = require("openpyxl", "excel")
    styles, book = openpyxl.styles, openpyxl.Workbook()
    sheet = book.active
    bold, sides = styles.Font(bold=True), [styles.Alignment(side) for side in grid.sides]
    rule = styles.Border(top=styles.Side("thin"))

    above: list[list[str | Number]] = [[grid.title]] if grid.title else []
    above += [[label, as_cell(value)] for label, value in grid.facts]
    below = [[""] * len(grid.columns), *([note] for note in grid.notes)]
    head, body = len(above), len(above) + len(grid.header)
    end = body + len(grid.cells)
    ruled = {head, body, end, *(body + position for position in grid.rules)}
    rows: list[Sequence[str | Number]] = [*above, *grid.header, *grid.cells, *below]
    for i, row in enumerate(rows):
        for j, content in enumerate(row):
            cell = sheet.cell(i + 1, j + 1)
            _fill(cell, content)
            if i in ruled:
                cell.border = rule
            if head <= i < body or (i == 0 and grid.title):
                cell.font = bold
            if head <= i < end:
                cell.alignment = sides[j]

    for j, texts in enumerate(zip(*grid.header, *grid.texts, strict=True)):
        labels = [label for label, _ in grid.fact_texts if j == 0]
        size = max(map(width, [*texts, *labels]))
        sheet.column_dimensions[openpyxl.utils.get_column_letter(j + 1)].width = min(size + 3, 80)
    book.save(path)


def _fill(cell: Any, content: str | Number) -> None:
    if isinstance(content, Number) and math.isfinite(content.value):
        cell.value, cell.number_format = content.value, _number_format(content)
    elif text := visible(content):
        cell.value = text
        cell.data_type = "s"
        cell.quotePrefix = text.startswith(_FORMULA_MARKS)  # still text after it is edited


def _number_format(number: Number) -> str:
    """An Excel format that shows the number as the other formats do."""
    bare = number.bare
    digits = re.search(r"\.\d+", bare)
    decimals = "." + "0" * (len(digits[0]) - 1) if digits else ""
    if bare[0] in "<>":
        code = "0.0E+00" if number.style == "p" else "0.0000%"
    else:
        code = f"0{decimals}E+00" if "e" in bare else f"#,##0{decimals}{'%' * ('%' in bare)}"
    if number.template == "{}":
        return code
    before, _, after = (
        "".join("\\" + character for character in part)
        for part in visible(number.template).partition("{}")
    )
    return f"{before}{code}{after};{before}-{code}{after}"
