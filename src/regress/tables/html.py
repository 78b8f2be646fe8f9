"""HTML. Styles are inline, to survive an email, and set no colour, to suit any theme."""

from html import escape

from regress.tables.cells import visible
from regress.tables.grid import Grid

_TABLE = "border-collapse:collapse;margin:0"
_CELL = "padding:0.15em 0.6em;vertical-align:top"
_LEFT = f"{_CELL};text-align:left"
# Even spacing is what lets trailing spaces line up the decimal points.
_NUMBER = "white-space:pre;font-family:ui-monospace,Menlo,Consolas,monospace"
_THIN, _THICK = "1px solid currentColor", "2px solid currentColor"


def render(grid: Grid) -> str:
    # Without these classes, a notebook reads the text between two dollar signs as mathematics.
    parts = ['<div class="tex2jax_ignore mathjax_ignore" style="display:table;margin:0.5em 0">']
    if grid.title:
        parts.append(_tag("div", f"{_LEFT};font-weight:bold", visible(grid.title)))
    if grid.facts:
        parts += [f'<table style="{_TABLE};margin-bottom:0.4em">', *_facts(grid), "</table>"]
    if grid.header or grid.cells:
        frame = f"{_TABLE};width:100%;border-top:{_THICK};border-bottom:{_THICK}"
        parts += [f'<table style="{frame}">', *_head(grid), *_body(grid), "</table>"]
    # Zero width and a full minimum width make a note wrap to the table and not stretch it.
    note = f"{_LEFT};font-size:0.9em;box-sizing:border-box;width:0;min-width:max(100%,20em)"
    parts += [_tag("div", note, visible(text)) for text in grid.notes]
    return "\n".join([*parts, "</div>"])


def page(grid: Grid) -> str:
    """A whole document, which follows the reader's light or dark theme."""
    return (
        '<!DOCTYPE html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{escape(visible(grid.title or 'Table'))}</title>\n</head>\n"
        f'<body style="font-family:system-ui,sans-serif">\n{render(grid)}\n</body>\n</html>'
    )


def _tag(name: str, style: str, text: str, attributes: str = "") -> str:
    return f'<{name}{attributes} style="{style}">{escape(text, quote=False)}</{name}>'


def _facts(grid: Grid) -> list[str]:
    rows = []
    for line in grid.fact_lines:
        span = ' colspan="3"' if len(line) == 1 else ""
        cells = (
            _tag("th", f"{_LEFT};font-weight:normal;opacity:0.75", label)
            + _tag("td", f"{_LEFT};max-width:36em", value, span)
            for label, value in line
        )
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return rows


def _head(grid: Grid) -> list[str]:
    styles = [f"{_CELL};text-align:{side}" for side in grid.sides]
    rows = [
        "".join(_tag("th", style, name) for style, name in zip(styles, line, strict=True))
        for line in grid.header
    ]
    return [f'<thead style="border-bottom:{_THIN}">', *map("<tr>{}</tr>".format, rows), "</thead>"]


def _body(grid: Grid) -> list[str]:
    styles = [
        f"{_CELL};text-align:{side};{_NUMBER if numeric else 'max-width:36em'}"
        for side, numeric in zip(grid.sides, grid.numeric, strict=True)
    ]
    lines = ["<tbody>"]
    for position, texts in enumerate(grid.aligned):
        if position in grid.rules:
            lines += ["</tbody>", f'<tbody style="border-top:{_THIN}">']
        row = "".join(_tag("td", *cell) for cell in zip(styles, texts, strict=True))
        lines.append(f"<tr>{row}</tr>")
    return [*lines, "</tbody>"]
