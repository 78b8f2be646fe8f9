"""Linear restrictions Rβ = r, from text or from a matrix."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from regress.errors import RegressError, listing
from regress.inference.expressions import Parsed, refuse_too_many
from regress.inference.names import Names
from regress.numerics import Floats


@dataclass(frozen=True)
class Restrictions:
    matrix: Floats
    values: Floats
    labels: Sequence[str]  # of the left-hand sides

    @classmethod
    def of(
        cls, given: Any, names: Sequence[str], terms: Mapping[str, Sequence[int]]
    ) -> "Restrictions":
        """`terms` has the coefficients of each term, whose name restricts them all."""
        if isinstance(given, Mapping):
            given = [f"{name} = {value}" for name, value in given.items()]
        if isinstance(given, list | tuple) and given and all(isinstance(x, str) for x in given):
            given = ", ".join(given)
        table = (
            _from_text(given, names, terms)
            if isinstance(given, str)
            else _from_matrix(given, names)
        )
        if not len(table) or not np.isfinite(table).all() or not table[:, :-1].any(axis=1).all():
            raise RegressError("Each restriction needs a coefficient in it, and finite numbers.")
        return cls.from_rows(table[:, :-1], names, table[:, -1])

    @classmethod
    def from_rows(
        cls, matrix: Floats, names: Sequence[str], values: Floats | None = None
    ) -> "Restrictions":
        labels = [in_words(row, names) for row in matrix]
        return cls(matrix, np.zeros(len(matrix)) if values is None else values, labels)

    def __str__(self) -> str:
        pairs = zip(self.labels, self.values, strict=True)
        return listing((f"{label} = {value + 0:.10g}" for label, value in pairs), 12)


def in_words(weights: Floats, names: Sequence[str], digits: int = 6) -> str:
    """'x - 2 * z'. An empty name stands for the number 1."""
    words = ""
    for j in np.flatnonzero(weights).tolist():
        size = f"{abs(weights[j]):.{digits}g}"
        product = (
            names[j] if size == "1" and names[j] else f"{size} * {names[j]}".removesuffix(" * ")
        )
        words += f" {'-' if weights[j] < 0 else '+'} {product}"
    return words[3:] if words.startswith(" +") else "-" + words[3:] if words else "0"


def _from_matrix(given: Any, names: Sequence[str]) -> Floats:
    try:
        is_pair = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) > 0
        matrix, values = given if is_pair else (given, 0)
        matrix = np.atleast_2d(np.array(_in_order(matrix, names), dtype=float))
        values = np.broadcast_to(np.array(values, dtype=float).ravel(), len(matrix))
    except (TypeError, ValueError) as error:
        raise RegressError(
            "Give restrictions as text, as a matrix R, or as (R, r) with an r for each row."
        ) from error
    if matrix.shape[1:] != (len(names),):
        raise RegressError(
            f"R has shape {matrix.shape}, but needs {len(names)} columns: {listing(names, 12)}."
        )
    refuse_too_many(len(matrix))
    return np.column_stack([matrix, values])


def _in_order(matrix: Any, names: Sequence[str]) -> Any:
    """Weights that are labelled with the coefficients' names go by those, not by position."""
    if isinstance(matrix, pd.Series | pd.DataFrame) and len(matrix.axes[-1]) == len(names):
        places = Names.of(names).get_indexer(matrix.axes[-1])
        if sorted(places) == list(range(len(names))):
            return matrix.to_numpy()[..., np.argsort(places)]
    return matrix


def _from_text(text: str, names: Sequence[str], terms: Mapping[str, Sequence[int]]) -> Floats:
    known = set(names)
    groups = {term: places for term, places in terms.items() if term not in known}
    parsed, size = Parsed(text, [*names, *groups]), len(names)
    rows: list[Floats] = []
    for item in parsed.items:
        sides = (
            [item.left, *item.comparators]
            if isinstance(item, ast.Compare)
            else [item, ast.Constant(0.0)]
        )
        refuse_too_many(len(rows) + len(sides) - 1)
        with np.errstate(all="ignore"):
            forms = [_linear(side, parsed) for side in sides]
            # In `x = z = 0`, each side is compared with the last, which is how it is read.
            pairs = (
                [(form, forms[-1]) for form in forms[:-1]]
                if not forms[-1][:-1].any()
                else pairwise(forms)
            )
            differences = [left - right for left, right in pairs]
        for form in differences:
            own, whole = form[:size], np.flatnonzero(form[size:-1])
            if len(whole) + own.any() > 1:
                raise RegressError(
                    f"{parsed.names[size + whole[0]]} stands for several coefficients, so it can "
                    "only be set equal to a number. Name single coefficients instead."
                )
            if len(whole):
                places, weight = groups[parsed.names[size + whole[0]]], form[size + whole[0]]
                refuse_too_many(len(rows) + len(places))
                rows += [np.append((np.arange(size) == j) * weight, -form[-1]) for j in places]
            else:
                rows.append(np.append(own, -form[-1]))
    return np.array(rows)


def _linear(node: ast.expr, parsed: Parsed) -> Floats:
    """A weight for each name, and then a constant."""
    form: Floats = np.zeros(len(parsed.names) + 1)
    match node:
        case ast.Name():
            form[parsed.place(node)] = 1
        case ast.Constant(float() as number):
            form[-1] = number
        case ast.UnaryOp(op, operand):
            form = _linear(operand, parsed) * (-1 if isinstance(op, ast.USub) else 1)
        case ast.BinOp(left, op, right):
            a, b = _linear(left, parsed), _linear(right, parsed)
            match op, bool(a[:-1].any()), bool(b[:-1].any()):
                case ast.Add(), _, _:
                    form = a + b
                case ast.Sub(), _, _:
                    form = a - b
                case ast.Mult(), False, _:
                    form = a[-1] * b
                case ast.Mult(), _, False:
                    form = a * b[-1]
                case ast.Div(), _, False:
                    form = a / b[-1]
                case ast.Pow(), False, False:
                    form[-1] = a[-1] ** b[-1]
                case _:
                    raise RegressError(
                        f"{parsed.words(node)} is not linear in the coefficients. Use delta()."
                    )
        case _:
            raise parsed.unreadable()
    return form
