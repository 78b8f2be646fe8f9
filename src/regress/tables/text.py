"""Plain text, for a console or an email."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from regress.tables.cells import width
from regress.tables.layout import PAGE, Column, Layout

_NARROWEST_PROSE = 16
_NARROWEST_STUB = 40  # a term's label is hard to read once it is broken


def render(layout: Layout) -> str:
    texts, sizes, gap = _fit_page(layout.columns)
    title = _wrap(layout.title, PAGE) if layout.title else []
    facts = list(_facts(layout.fact_lines()))
    own = sum(sizes) + gap * (len(sizes) - 1)
    span = max([own, *map(width, title + facts)])
    if any(column.is_numeric for column in layout.columns[1:]):
        sizes[0] += span - own  # numbers end where the rules do

    rows = _rows(texts, sizes, [column.side for column in layout.columns], " " * gap)
    blocks = ["\n".join(block) for block in (facts, *layout.split(rows)) if block]
    body = ["=" * span, f"\n{'-' * span}\n".join(blocks), "=" * span] if blocks else []
    notes = [line for note in layout.notes for line in _wrap(note, min(max(span, 60), PAGE))]
    return "\n".join([*title, *body, *notes])


def _fit_page(columns: Sequence[Column]) -> tuple[list[list[str]], list[int], int]:
    """Each column's texts and width, and the gap between, giving up no more than the page asks.

    First prose wraps; then the gaps close, or numbers of wide range are no longer aligned.
    """
    texts = [column.head + column.aligned() for column in columns]
    sizes = [max(map(width, own), default=0) for own in texts]
    excess = sum(sizes) + 2 * (len(sizes) - 1) - PAGE
    if excess <= 0:
        return texts, sizes, 2
    floors = {
        j: max(
            [_NARROWEST_PROSE if j else _NARROWEST_STUB, *map(width, " ".join(texts[j]).split(" "))]
        )
        for j, column in enumerate(columns)
        if not column.is_numeric
    }
    while excess > 0 and (loose := [j for j in floors if sizes[j] > floors[j]]):
        sizes[max(loose, key=sizes.__getitem__)] -= 1
        excess -= 1
    flush = {j: own for j, own in enumerate(columns) if own.side == "right" and sizes[j] > own.size}
    if len(sizes) <= excess < len(sizes) + sum(sizes[j] - own.size for j, own in flush.items()):
        for j, own in flush.items():
            excess -= sizes[j] - own.size
            texts[j], sizes[j] = own.head + own.texts, own.size
    return texts, sizes, 1 if 0 < excess < len(sizes) else 2


def _rows(texts: list[list[str]], sizes: list[int], sides: list[str], gap: str) -> list[str]:
    """A row in which some text wraps takes several lines."""
    rows = [gap.join(row) for row in zip(*map(_pad, texts, sizes, sides), strict=True)]
    span = sum(sizes) + len(gap) * (len(sizes) - 1)
    for i, row in enumerate(rows):
        if width(row) > span:
            cells = (_wrap(own[i], size) for own, size in zip(texts, sizes, strict=True))
            lines = zip_longest(*cells, fillvalue="")
            rows[i] = "\n".join(_rows([*map(list, zip(*lines, strict=True))], sizes, sides, gap))
    return [row.rstrip() for row in rows]


def _facts(lines: list[list[tuple[str, str]]]) -> Iterator[str]:
    pairs = [line for line in lines if len(line) == 2]
    indent = max((width(line[0][0]) for line in lines), default=0) + 2
    left = max((width(first[1]) for first, _ in pairs), default=0) + 4
    right = max((width(second[0]) for _, second in pairs), default=0) + 2
    for (label, value), *others in lines:
        for name, other in others:
            value += " " * (left - width(value)) + name + " " * (right - width(name)) + other
        first, *rest = _wrap(value, max(PAGE - indent, _NARROWEST_PROSE))
        yield (label + " " * (indent - width(label)) + first).rstrip()
        yield from (" " * indent + line for line in rest)


def _pad(texts: list[str], size: int, side: str) -> list[str]:
    if side == "center":
        texts = [" " * ((size - width(text)) // 2) + text for text in texts]
    if side == "right":
        return [" " * (size - width(text)) + text for text in texts]
    return [text + " " * (size - width(text)) for text in texts]


def _wrap(text: str, size: int) -> list[str]:
    """Break at spaces only, so that no name or number is split."""
    if width(text) <= size:
        return [text]
    first, *words = text.split(" ")
    lines = [first]
    for word in words:
        if width(lines[-1]) + 1 + width(word) <= size:
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines
