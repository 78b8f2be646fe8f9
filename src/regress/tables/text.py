"""Plain text, for a console or an email."""

from collections.abc import Iterator
from itertools import zip_longest

from regress.tables.cells import visible
from regress.tables.grid import Grid
from regress.tables.measure import PAGE, pad, width, wrap

_GAP = "  "
_NARROWEST_PROSE = 16
_NARROWEST_STUB = 40  # a term's label is hard to read once it is broken


def render(grid: Grid) -> str:
    rows = [
        [text + " " * spaces for text, spaces in zip(*row, strict=True)]
        for row in zip(grid.texts, grid.padding, strict=True)
    ]
    sizes = _column_sizes([*grid.header, *rows], grid.numeric)
    title = wrap(visible(grid.title), PAGE) if grid.title else []
    facts = list(_facts(grid))
    span = max([_span(sizes), *map(width, title + facts)])
    if sizes and any(grid.numeric[1:]):
        sizes[0] += span - _span(sizes)  # numbers end where the rules do

    blocks = [facts, [line for row in grid.header for line in _lines(row, sizes, grid.numeric)], []]
    for position, row in enumerate(rows):
        if position in grid.rules:
            blocks.append([])
        blocks[-1] += _lines(row, sizes, grid.numeric)
    body = f"\n{'-' * span}\n".join("\n".join(block) for block in blocks if block)
    notes = [line for note in grid.notes for line in wrap(visible(note), min(max(span, 60), PAGE))]
    return "\n".join([*title, *(["=" * span, body, "=" * span] if body else []), *notes])


def _span(sizes: list[int]) -> int:
    return sum(sizes) + len(_GAP) * (len(sizes) - 1)


def _column_sizes(rows: list[list[str]], numeric: list[bool]) -> list[int]:
    """Natural widths, with the widest text columns narrowed until the table fits the page."""
    columns = list(zip(*rows, strict=True))
    sizes = [max(map(width, column)) for column in columns]
    if _span(sizes) <= PAGE:
        return sizes
    floors = {
        j: max(
            _NARROWEST_PROSE if j else _NARROWEST_STUB,
            *(width(word) for text in column for word in text.split(" ")),
        )
        for j, column in enumerate(columns)
        if not numeric[j]
    }
    while _span(sizes) > PAGE and (loose := [j for j in floors if sizes[j] > floors[j]]):
        sizes[max(loose, key=sizes.__getitem__)] -= 1
    return sizes


def _lines(row: list[str], sizes: list[int], numeric: list[bool]) -> Iterator[str]:
    for line in zip_longest(*map(wrap, row, sizes), fillvalue=""):
        yield _GAP.join(map(pad, line, sizes, numeric)).rstrip()


def _facts(grid: Grid) -> Iterator[str]:
    pairs = [line for line in grid.fact_lines if len(line) == 2]
    indent = max((width(line[0][0]) for line in grid.fact_lines), default=0) + len(_GAP)
    left_value = max((width(left[1]) for left, _ in pairs), default=0) + 2 * len(_GAP)
    right_label = max((width(right[0]) for _, right in pairs), default=0) + len(_GAP)
    for (label, value), *others in grid.fact_lines:
        for second_label, second_value in others:
            value = pad(value, left_value) + pad(second_label, right_label) + second_value
        for number, line in enumerate(wrap(value, max(PAGE - indent, _NARROWEST_PROSE))):
            yield (pad("" if number else label, indent) + line).rstrip()
