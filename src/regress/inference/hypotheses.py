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
    names: Sequence[str]

    @classmethod
    def of(
        cls, given: Any, names: Sequence[str], terms: Mapping[str, Sequence[int]]
    ) -> "Restrictions":
        """`terms` has the coefficients of each term, whose name restricts them all."""
        if isinstance(given, Mapping):
            given = [f"{name} = {value}" for name, value in given.items()]
        if isinstance(given, list | tuple) and given and all(isinstance(x, str) for x in given):
            given = ", ".join(given)
        is_text = isinstance(given, str)
        table = _from_text(given, names, terms) if is_text else _from_matrix(given, names)
        matrix = table[:, :-1]
        if not (len(table) and np.isfinite(table).all() and matrix.any(axis=1).all()):
            raise RegressError("Each restriction needs a coefficient in it, and finite numbers.")
        return cls(matrix, table[:, -1], names)

    @property
    def labels(self) -> list[str]:
        """The left-hand sides."""
        return [in_words(row, self.names) for row in self.matrix]

    def __str__(self) -> str:
        pairs = zip(self.labels, self.values, strict=True)
        return listing((f"{label} = {value + 0:.10g}" for label, value in pairs), 12)


def in_words(weights: Floats, names: Sequence[str], digits: int = 6) -> str:
    """'x - 2 * z'. An empty name stands for the number 1."""
    words = ""
    for j in np.flatnonzero(weights).tolist():
        size = f"{abs(weights[j]):.{digits}g}"
        product = " * ".join(filter(None, ["" if size == "1" else size, names[j]])) or "1"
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
    parsed = Parsed(text, [*names, *(term for term in terms if term not in known)])
    rows, size = list[Floats](), len(names)
    for form in (form for item in parsed.items for form in _differences(item, parsed)):
        row, wholes = form[: size + 1].copy(), form[size:-1].nonzero()[0].tolist()
        row[-1] = -form[-1]
        if not wholes:
            refuse_too_many(len(rows) + 1)
            rows.append(row)
            continue
        term, weight = parsed.names[size + wholes[0]], form[size + wholes[0]]
        if len(wholes) > 1 or row[:-1].any():
            raise RegressError(
                f"{term} stands for several coefficients, so it can only be set equal to a number. "
                "Name single coefficients instead."
            )
        refuse_too_many(len(rows) + len(terms[term]))
        rows += [np.where(np.arange(size + 1) == j, weight, row) for j in terms[term]]
    return np.array(rows)


def _differences(item: ast.expr, parsed: Parsed) -> list[Floats]:
    """What an equation, or a chain of them, sets to zero."""
    with np.errstate(all="ignore"):
        if not isinstance(item, ast.Compare):
            return [_linear(item, parsed)]
        refuse_too_many(len(item.comparators))
        *forms, last = (_linear(side, parsed) for side in (item.left, *item.comparators))
        if len(forms) > 1 and last[:-1].any():
            return [left - right for left, right in pairwise([*forms, last])]
        return [form - last for form in forms]  # which is how `x = z = 0` is read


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
            match op, np.count_nonzero(a[:-1]), np.count_nonzero(b[:-1]):
                case ast.Add(), _, _:
                    form = a + b
                case ast.Sub(), _, _:
                    form = a - b
                case ast.Mult(), 0, _:
                    form = a[-1] * b
                case ast.Mult(), _, 0:
                    form = a * b[-1]
                case ast.Div(), _, 0:
                    form = a / b[-1]
                case ast.Pow(), 0, 0:
                    form[-1] = a[-1] ** b[-1]
                case _:
                    raise RegressError(
                        f"{parsed.words(node)} is not linear in the coefficients. Use delta()."
                    )
        case _:
            raise parsed.unreadable()
    return form
