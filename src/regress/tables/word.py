"""Word documents, ruled as booktabs would rule them."""

from pathlib import Path
from typing import Any

from regress.errors import require
from regress.tables.cells import visible
from regress.tables.grid import Grid

_DIGIT_POINTS = 5.5  # the width of a digit in the default font


def write(grid: Grid, path: Path) -> None:
    docx = require("docx", "word")
    document = docx.Document()
    document.styles["Normal"].paragraph_format.space_after = docx.shared.Pt(2)
    if grid.title:
        document.add_paragraph().add_run(visible(grid.title)).bold = True
    for label, value in grid.fact_texts:
        document.add_paragraph(f"{label}: {value}")

    table = document.add_table(0, len(grid.columns))
    head = len(grid.header)
    rows = [*grid.header, *grid.texts]
    padding = [[0] * len(grid.columns)] * head + grid.padding
    ruled = {0, head, *(head + position for position in grid.rules)}
    for i, texts in enumerate(rows):
        edges = ["top"] * (i in ruled) + ["bottom"] * (i == len(rows) - 1)
        for j, cell in enumerate(table.add_row().cells):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(texts[j]).bold = i < head
            paragraph.alignment = docx.enum.text.WD_ALIGN_PARAGRAPH[grid.sides[j].upper()]
            if grid.sides[j] == "right":
                indent = docx.shared.Pt(_DIGIT_POINTS * padding[i][j])
                paragraph.paragraph_format.right_indent = indent
            if edges:
                _rule(docx.oxml, cell, edges)

    for note in grid.notes:
        document.add_paragraph().add_run(visible(note)).font.size = docx.shared.Pt(9)
    document.save(str(path))


def _rule(oxml: Any, cell: Any, edges: list[str]) -> None:
    """python-docx has no interface for borders, so they are written as XML."""
    lines = "".join(f'<w:{edge} w:val="single" w:sz="6"/>' for edge in edges)
    borders = oxml.parse_xml(f"<w:tcBorders {oxml.ns.nsdecls('w')}>{lines}</w:tcBorders>")
    cell._tc.get_or_add_tcPr().append(borders)
