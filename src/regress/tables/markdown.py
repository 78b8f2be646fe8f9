"""Markdown, with a pipe table. It has no rules between sections."""

import html
import re

from regress.tables.cells import visible
from regress.tables.grid import Grid

# Markup anywhere, and what would begin a list, a heading or a rule.
_MARKUP = re.compile(r"[\\`*_\[\]|~$]|^#|^[-+](?![\w.])")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def _escape(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", visible(text).strip())
    return html.escape(_LIST_NUMBER.sub(r"\1\\\2", text), quote=False)


def render(grid: Grid) -> str:
    from tabulate import tabulate  # slow to import, and only this format needs it

    body = tabulate(
        [[_escape(text) for text in row] for row in grid.texts],
        [_escape(name) for name in grid.names],
        tablefmt="pipe",
        disable_numparse=True,
        colalign=grid.sides if grid.cells else None,
    )
    title = f"**{_escape(grid.title)}**" if grid.title else ""
    facts = "\n".join(f"- {_escape(label)}: {_escape(value)}" for label, value in grid.fact_texts)
    return "\n\n".join(filter(None, [title, facts, body, *map(_escape, grid.notes)]))
