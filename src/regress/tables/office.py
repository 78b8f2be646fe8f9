"""CSV, Excel and Word. In a spreadsheet, numbers keep their full value and text is no formula."""

import csv
import io
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from regress.errors import require
from regress.tables.cells import Number, visible, width
from regress.tables.layout import Layout

_FORMULA_MARKS = ("=", "+", "-", "@")
_DIGIT_POINTS = 5.5  # the width of a digit in Word's default font


def render_csv(layout: Layout) -> str:
    """The header and body. Templates are left off, as a spreadsheet reads (0.5) as -0.5."""
    text, body = io.StringIO(), zip(*(column.cells for column in layout.columns), strict=True)
    csv.writer(text, lineterminator="\n").writerows(
        map(_csv_field, r) for r in (layout.names, *body)
    )
    return text.getvalue()


def _csv_field(cell: str | Number) -> str | float:
    if isinstance(cell, Number):
        return "" if math.isnan(cell.value) else cell.value
    text = visible(cell)
    return "'" + text if text.lstrip().startswith(_FORMULA_MARKS) else text


def write_excel(layout: Layout, path: Path) -> None:
    openpyxl = require("openpyxl", "excel")
    styles, book = openpyxl.styles, openpyxl.Workbook()
    sheet, bold, rule = book.active, styles.Font(bold=True), styles.Border(top=styles.Side("thin"))
    above = [(layout.title,)] * bool(layout.title) + layout.fact_cells
    for i, row in enumerate(above, 1):
        for j, content in enumerate(row, 1):
            _fill(sheet.cell(i, j), content)
    if layout.title:
        sheet.cell(1, 1).font = bold
    for j, column in enumerate(layout.columns, 1):
        side = styles.Alignment(column.side)
        for i, content in enumerate([*column.head, *column.cells, ""]):
            cell = sheet.cell(len(above) + 1 + i, j)
            _fill(cell, content)
            cell.alignment = side
            if i in layout.edges:
                cell.border = rule
            if i < len(column.head):
                cell.font = bold
        size = max([column.size, *(width(label) for label, _ in layout.facts if j == 1)])
        sheet.column_dimensions[cell.column_letter].width = min(size + 3, 80)
    for i, note in enumerate(layout.notes, len(above) + layout.edges[-1] + 2):
        _fill(sheet.cell(i, 1), note)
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
    bare = str(replace(number, template="{}"))
    digits = re.search(r"\.\d+", bare)
    decimals = "." + "0" * (len(digits[0]) - 1) if digits else ""
    if bare[0] in "<>":
        code = "0.0E+00" if number.style == "p" else "0.0000%"
    elif number.style == "whole":
        code = f"0{decimals}"
    else:
        code = f"0{decimals}E+00" if "e" in bare else f"#,##0{decimals}{'%' * ('%' in bare)}"
    if number.template == "{}":
        return code
    before, _, after = (
        "".join("\\" + character for character in part)
        for part in visible(number.template).partition("{}")
    )
    return f"{before}{code}{after};{before}-{code}{after}"


def write_word(layout: Layout, path: Path) -> None:
    """Ruled as booktabs would rule it."""
    docx = require("docx", "word")
    document, points = docx.Document(), docx.shared.Pt
    document.styles["Normal"].paragraph_format.space_after = points(2)
    if layout.title:
        document.add_paragraph().add_run(layout.title).bold = True
    for label, value in layout.facts:
        document.add_paragraph(f"{label}: {value}")
    table = document.add_table(layout.edges[-1], len(layout.columns))
    for column, target in zip(layout.columns, table.columns, strict=True):
        for i, (cell, text) in enumerate(
            zip(target.cells, column.head + column.aligned(), strict=True)
        ):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(text.strip()).bold = i < len(column.head)
            paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH[column.side.upper()]
            if column.side == "right":
                spaces = len(text) - len(text.rstrip())
                paragraph.paragraph_format.right_indent = points(_DIGIT_POINTS * spaces)
            # python-docx has no interface for borders, so they are written as XML.
            edges = ["top"] * (i in layout.edges) + ["bottom"] * (i + 1 == layout.edges[-1])
            if lines := "".join(f'<w:{edge} w:val="single" w:sz="6"/>' for edge in edges):
                xml = f"<w:tcBorders {docx.oxml.ns.nsdecls('w')}>{lines}</w:tcBorders>"
                cell._tc.get_or_add_tcPr().append(docx.oxml.parse_xml(xml))
    for note in layout.notes:
        document.add_paragraph().add_run(note).font.size = points(9)
    document.save(str(path))
