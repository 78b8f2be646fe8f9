"""LaTeX that needs only the booktabs package."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from regress.tables.cells import width
from regress.tables.layout import Column, Layout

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
    return _MINUS.sub("$-$", _LIGATURE.sub(r"\1{}", text.translate(_ESCAPES)))


def render(layout: Layout) -> str:
    lines = [r"\begin{table}[htbp]", r"\centering"]
    if layout.title:
        lines.append(rf"\caption{{{_escape(layout.title)}}}")
    if layout.label:
        lines += [r"\caption{}"] * (not layout.title) + [rf"\label{{{layout.label}}}"]
    if layout.facts:
        lines += [r"\smallskip", r"\begin{tabular}{llll}", *_facts(layout), r"\end{tabular}\par"]
    if layout.columns:
        # The box is there to be measured, so that the notes are as wide as the table.
        lines += [r"\sbox0{%", *_tabular(layout), r"}\medskip\makebox[\linewidth]{\usebox0}\par"]
    if layout.notes:
        size = r"\wd0" if layout.columns else r"\linewidth"
        lines += [
            rf"\smallskip\makebox[\linewidth]{{\begin{{minipage}}{{{size}}}\footnotesize\raggedright"
        ]
        lines += [*(_escape(note) + r"\par" for note in layout.notes), r"\end{minipage}}"]
    return "\n".join([*lines, r"\end{table}"])


def _row(cells: Sequence[str]) -> str:
    line = " & ".join(cells) + r" \\"
    # The end of the row above would take either character as its option.
    return "{}" + line if line.lstrip().startswith(("[", "*")) else line


def _facts(layout: Layout) -> list[str]:
    rows = []
    for line in layout.fact_lines():
        cells = [_escape(text) for fact in line for text in fact]
        if len(line) == 1:
            column = r"p{0.65\linewidth}" if width(line[0][1]) > _PROSE else "l"
            cells[1] = rf"\multicolumn{{3}}{{{column}}}{{{cells[1]}}}"
        rows.append(_row(cells))
    return rows


def _tabular(layout: Layout) -> list[str]:
    lines = [rf"\begin{{tabular}}{{{_column_types(layout.columns)}}}", r"\toprule"]
    rows = [_row(cells) for cells in zip(*map(_cells, layout.columns), strict=True)]
    body = "\n\\midrule\n".join("\n".join(part) for part in layout.split(rows) if part)
    return [*lines, body, r"\bottomrule", r"\end{tabular}%"]


def _column_types(columns: Sequence[Column]) -> str:
    """Prose columns share the part of the line that the others leave."""
    prose = [column for column in columns if column.size > _PROSE and not column.is_numeric]
    taken = sum(3 + column.size * (column not in prose) for column in columns)
    share = max((1 - taken / 75) / max(len(prose), 1), 0.25)  # a line holds about 75 characters
    return "".join(
        rf"p{{{share:.2f}\linewidth}}" if own in prose else own.side[0] for own in columns
    )


def _cells(column: Column) -> list[str]:
    """Phantoms give every number the same width after its units digit and, if centred, before."""
    heads = [
        text.removesuffix(tail) if column.side == "center" and tail is not None else None
        for text, tail in zip(column.texts, column.tails, strict=True)
    ]
    before, after = _phantoms(heads), _phantoms(column.tails)
    cells = zip(heads, column.texts, column.tails, strict=True)
    body = [before[head] + _escape(text) + after[tail] for head, text, tail in cells]
    return [*map(_escape, column.head), *body]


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
