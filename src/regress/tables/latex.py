"""LaTeX that needs only the booktabs package."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from regress.tables.cells import visible
from regress.tables.grid import Grid
from regress.tables.measure import width

_PROSE = 40  # a text column longer than this wraps

# pdfLaTeX stops at Greek letters and mathematical signs unless they are commands.
_MATHEMATICS = zip(
    "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≤≥≠≈∞√‖",
    """alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
    upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega
    leq geq neq approx infty surd Vert""".split(),  # noqa: SIM905
    strict=True,
)
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"$\\{name}$" for character, name in _MATHEMATICS}
    | {
        "\\": r"\textbackslash{}",
        "~": r"$\sim$",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "⁻": "$^-$",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")
_MINUS = re.compile(r"(?<![^\s(\[])-(?=\d)")


def _escape(text: str) -> str:
    return _MINUS.sub("$-$", _LIGATURE.sub(r"\1{}", visible(text).translate(_ESCAPES)))


def render(grid: Grid) -> str:
    lines = [r"\begin{table}[htbp]", r"\centering"]
    if grid.title:
        lines.append(rf"\caption{{{_escape(grid.title)}}}")
    if grid.label:
        lines += [r"\caption{}"] * (not grid.title) + [rf"\label{{{grid.label}}}"]
    if grid.facts:
        lines += [r"\smallskip", r"\begin{tabular}{llll}", *_facts(grid), r"\end{tabular}\par"]
    has_body = bool(grid.header or grid.cells)
    if has_body:
        # The box is there to be measured, so that the notes are as wide as the table.
        lines += [r"\sbox0{%", *_tabular(grid), r"}\medskip\makebox[\linewidth]{\usebox0}\par"]
    if grid.notes:
        size = r"\wd0" if has_body else r"\linewidth"
        lines += [
            rf"\smallskip\makebox[\linewidth]{{\begin{{minipage}}{{{size}}}\footnotesize\raggedright"
        ]
        lines += [*(_escape(note) + r"\par" for note in grid.notes), r"\end{minipage}}"]
    return "\n".join([*lines, r"\end{table}"])


def _row(cells: list[str]) -> str:
    line = " & ".join(cells) + r" \\"
    # The end of the row above would take either character as its option.
    return "{}" + line if line.lstrip().startswith(("[", "*")) else line


def _facts(grid: Grid) -> list[str]:
    rows = []
    for line in grid.fact_lines:
        cells = [_escape(text) for fact in line for text in fact]
        if len(line) == 1:
            column = r"p{0.65\linewidth}" if width(line[0][1]) > _PROSE else "l"
            cells[1] = rf"\multicolumn{{3}}{{{column}}}{{{cells[1]}}}"
        rows.append(_row(cells))
    return rows


def _tabular(grid: Grid) -> list[str]:
    lines = [rf"\begin{{tabular}}{{{_column_types(grid)}}}", r"\toprule"]
    if grid.header:
        lines += [*(_row([_escape(name) for name in line]) for line in grid.header), r"\midrule"]
    columns = zip(zip(*grid.texts, strict=True), zip(*grid.tails, strict=True), strict=True)
    rows = zip(*(_column(texts, tails, grid.centred) for texts, tails in columns), strict=True)
    for position, cells in enumerate(rows):
        if position in grid.rules:
            lines.append(r"\midrule")
        lines.append(_row(list(cells)))
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _column_types(grid: Grid) -> str:
    """Prose columns share the part of the line that the others leave."""
    sizes = [max(map(width, column)) for column in zip(*grid.header, *grid.texts, strict=True)]
    prose = [size > _PROSE and not right for size, right in zip(sizes, grid.numeric, strict=True)]
    taken = sum(3 + size * (not wraps) for size, wraps in zip(sizes, prose, strict=True))
    share = max((1 - taken / 75) / max(sum(prose), 1), 0.25)  # a line holds about 75 characters
    return "".join(
        rf"p{{{share:.2f}\linewidth}}" if wraps else side[0]
        for wraps, side in zip(prose, grid.sides, strict=True)
    )


def _column(texts: Sequence[str], tails: Sequence[str | None], centred: bool) -> list[str]:
    """Phantoms give every number the same width after its units digit and, if centred, before."""
    heads = [
        text.removesuffix(tail) if centred and tail is not None else None
        for text, tail in zip(texts, tails, strict=True)
    ]
    before, after = _phantoms(heads), _phantoms(tails)
    cells = zip(heads, texts, tails, strict=True)
    return [before[head] + _escape(text) + after[tail] for head, text, tail in cells]


def _phantoms(parts: Sequence[str | None]) -> dict[str | None, str]:
    """What each part lacks of the widest. All digits are alike in width."""
    shapes: dict[str | None, Counter[str]] = {
        part: Counter(re.sub(r"\d", "0", part).replace("-", "−" if "e" not in part else "-"))
        for part in dict.fromkeys(parts)
        if part is not None
    }
    widest: Counter[str] = reduce(or_, shapes.values(), Counter())
    lacking = {part: "".join((widest - shape).elements()) for part, shape in shapes.items()}
    phantoms = {p: own and rf"\phantom{{{own.translate(_ESCAPES)}}}" for p, own in lacking.items()}
    return {None: "", **phantoms}
