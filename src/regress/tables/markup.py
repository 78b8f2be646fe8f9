"""Markdown and HTML."""

import re
from html import escape

from regress.tables.cells import visible
from regress.tables.layout import Layout

# Markdown's markup anywhere, and what would begin a list, a heading or a rule.
_MARKUP = re.compile(r"[\\`*_\[\]|~$]|^#|^[-+](?![\w.])")
_LIST_NUMBER = re.compile(r"^(\d+)([.)](?: |$))")

# Styles are inline, to survive an email, and set no colour, to suit any theme.
_TABLE = "border-collapse:collapse;margin:0"
_CELL = "padding:0.15em 0.6em;vertical-align:top"
_LEFT = f"{_CELL};text-align:left"
# Even spacing is what lets trailing spaces line up the decimal points.
_NUMBER = "white-space:pre;font-family:ui-monospace,Menlo,Consolas,monospace"
_THIN, _THICK = "1px solid currentColor", "2px solid currentColor"


def markdown(layout: Layout) -> str:
    """With a pipe table, which has no rules between sections."""
    from tabulate import tabulate  # slow to import, and only this format needs it

    rows = [*zip(*(map(_literal, column.texts) for column in layout.columns), strict=True)]
    names, sides = [*map(_literal, layout.names)], [column.side for column in layout.columns]
    body = tabulate(rows, names, "pipe", disable_numparse=True, colalign=sides if rows else None)
    title = layout.title and f"**{_literal(layout.title)}**"
    facts = "\n".join(f"- {_literal(label)}: {_literal(value)}" for label, value in layout.facts)
    return "\n\n".join(filter(None, [title, facts, body, *map(_literal, layout.notes)]))


def _literal(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", visible(text).strip())
    return escape(_LIST_NUMBER.sub(r"\1\\\2", text), quote=False)


def html(layout: Layout) -> str:
    # Without these classes, a notebook reads the text between two dollar signs as mathematics.
    parts = ['<div class="tex2jax_ignore mathjax_ignore" style="display:table;margin:0.5em 0">']
    if layout.title:
        parts.append(_tag("div", f"{_LEFT};font-weight:bold", layout.title))
    if layout.facts:
        parts += [f'<table style="{_TABLE};margin-bottom:0.4em">', *_facts(layout), "</table>"]
    if layout.columns:
        frame = f"{_TABLE};width:100%;border-top:{_THICK};border-bottom:{_THICK}"
        parts += [f'<table style="{frame}">', *_body(layout), "</table>"]
    # Zero width and a full minimum width make a note wrap to the table and not stretch it.
    note = f"{_LEFT};font-size:0.9em;box-sizing:border-box;width:0;min-width:max(100%,20em)"
    parts += [_tag("div", note, text) for text in layout.notes]
    return "\n".join([*parts, "</div>"])


def html_page(layout: Layout) -> str:
    """A whole document, which follows the reader's light or dark theme."""
    return (
        '<!DOCTYPE html>\n<html>\n<head>\n<meta charset="utf-8">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{escape(layout.title or 'Table')}</title>\n</head>\n"
        f'<body style="font-family:system-ui,sans-serif">\n{html(layout)}\n</body>\n</html>'
    )


def _tag(name: str, style: str, text: str, attributes: str = "") -> str:
    return f'<{name}{attributes} style="{style}">{escape(text, quote=False)}</{name}>'


def _facts(layout: Layout) -> list[str]:
    rows = []
    for line in layout.fact_lines():
        span = ' colspan="3"' if len(line) == 1 else ""
        cells = (
            _tag("th", f"{_LEFT};font-weight:normal;opacity:0.75", label)
            + _tag("td", f"{_LEFT};max-width:36em", value, span)
            for label, value in line
        )
        rows.append(f"<tr>{''.join(cells)}</tr>")
    return rows


def _body(layout: Layout) -> list[str]:
    columns = []
    for column in layout.columns:
        style = f"{_CELL};text-align:{column.side}"
        own = f"{style};{_NUMBER if column.is_numeric else 'max-width:36em'}"
        head = [_tag("th", style, name) for name in column.head]
        columns.append(head + [_tag("td", own, text) for text in column.aligned()])
    rows = [f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True)]
    head, *sections = layout.split(rows)
    lines = [f'<thead style="border-bottom:{_THIN}">', *head, "</thead>"]
    for i, section in enumerate(sections):
        lines += [f'<tbody style="border-top:{_THIN}">' if i else "<tbody>", *section, "</tbody>"]
    return lines
