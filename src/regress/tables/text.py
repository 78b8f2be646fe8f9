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
    rows = _aligned(grid)
    sizes = _column_sizes([*grid.header, *rows], grid.numeric)
    title = wrap(visible(grid.title), PAGE) if grid.title else []
    facts = list(_facts(grid))
    span = max([_span(sizes), *map(width, title + facts)])
    if sizes and any(grid.numeric[1:]):
        sizes[0] += span - _span(sizes)  # numbers end where the rules do

    blocks = [facts, [line for row in grid.header for line in _lines(row, sizes, grid.sides)], []]
    for position, row in enumerate(rows):
        if position in grid.rules:
            blocks.append([])
        blocks[-1] += _lines(row, sizes, grid.sides)
    body = f"\n{'-' * span}\n".join("\n".join(block) for block in blocks if block)
    notes = [line for note in grid.notes for line in wrap(visible(note), min(max(span, 60), PAGE))]
    return "\n".join([*title, *(["=" * span, body, "=" * span] if body else []), *notes])


def _aligned(grid: Grid) -> list[list[str]]:
    """Decimal points in line, but not in a column of such range that this overflows the page."""
    rows = [list(row) for row in grid.aligned]
    sizes = _natural_sizes([*grid.header, *rows])
    excess = _span(sizes) - PAGE
    if excess <= 0 or grid.centred:
        return rows
    flush = _natural_sizes([*grid.header, *grid.texts])
    savings = {j: a - b for j, (a, b) in enumerate(zip(sizes, flush, strict=True)) if a - b > 3}
    if sum(savings.values()) >= excess:
        for row, texts in zip(rows, grid.texts, strict=True):
            for j in savings:
                row[j] = texts[j]
    return rows


def _natural_sizes(rows: list[list[str]]) -> list[int]:
    return [max(map(width, column)) for column in zip(*rows, strict=True)]


def _span(sizes: list[int]) -> int:
    return sum(sizes) + len(_GAP) * (len(sizes) - 1)


def _column_sizes(rows: list[list[str]], numeric: list[bool]) -> list[int]:
    """Natural widths, with the widest text columns narrowed until the table fits the page."""
    sizes = _natural_sizes(rows)
    if _span(sizes) <= PAGE:
        return sizes
    floors = {
        j: max(
            _NARROWEST_PROSE if j else _NARROWEST_STUB,
            *(width(word) for text in column for word in text.split(" ")),
        )
        for j, column in enumerate(zip(*rows, strict=True))
        if not numeric[j]
    }
    while _span(sizes) > PAGE and (loose := [j for j in floors if sizes[j] > floors[j]]):
        sizes[max(loose, key=sizes.__getitem__)] -= 1
    return sizes


def _lines(row: list[str], sizes: list[int], sides: list[str]) -> Iterator[str]:
    for line in zip_longest(*map(wrap, row, sizes), fillvalue=""):
        yield _GAP.join(map(pad, line, sizes, sides)).rstrip()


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
