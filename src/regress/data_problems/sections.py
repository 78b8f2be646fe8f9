"""Factors of several columns, such as I(x / z), seen along one column with the others held."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from regress.data.columns import is_numeric
from regress.data.frame import Frame
from regress.data.labels import Labels
from regress.data.rows import Rows
from regress.design.factors import Factor
from regress.design.variables import Evaluator
from regress.diagnostics.refitting import positions
from regress.errors import RegressError
from regress.numerics import Floats, Ints

# A feature's values, given those of its column.
Recipe: TypeAlias = Callable[[Frame], Floats | Labels]


def recipe(evaluator: Evaluator, factor: Factor, held: Mapping[str, Any]) -> Recipe:
    """The factor, with some columns `held` at the value in an array of one."""

    def evaluated(frame: Frame) -> Floats | Labels:
        constants = {name: own.repeat(len(frame)) for name, own in held.items()}
        return evaluator.evaluate(factor, frame.assign(constants)).values

    return evaluated


def sections(
    evaluator: Evaluator, factor: Factor, names: Sequence[str], rows: Rows
) -> Iterator[tuple[str, Floats, Recipe]]:
    """Each column in which the factor is curved, with its values and recipe along that column.

    A sum or product of g(x) and h(z) has g and h as its sections, at any row where it is not 0.
    """
    if factor.label in rows.labels or (values := rows.values(factor.label)).ndim > 1:
        return
    used = positions(rows)
    order = np.argsort(np.abs(values), kind="stable")
    anchor = used[order[[(len(rows) + np.sum(values == 0) - 1) // 2]]]
    for name in names:
        held = {own: rows.frame.columns[own].array.take(anchor) for own in names if own != name}
        along, column = recipe(evaluator, factor, held), rows.frame.values(name)
        with suppress(RegressError):
            found: Any = along(rows.frame)
            if is_numeric(column) and is_numeric(found) and _is_curved(column[used], found[used]):
                yield name, found[used], along


def has_values(evaluator: Evaluator, factor: Factor, frame: Frame, at: Ints, ends: Frame) -> bool:
    """Whether a factor such as log(x - z) has a value in these rows, at each of x's `ends`."""
    tried = {name: own.array.repeat(len(at)) for name, own in ends.columns.items()}
    trial = evaluator.evaluate(factor, frame.take(np.tile(at, len(ends))).assign(tried))
    return trial.missing is None and trial.invalid is None


def _is_curved(x: Floats, y: Floats) -> bool:
    varies = np.isfinite(y).all() and x.min() < x.max() and y.min() < y.max()
    return bool(varies and abs(np.corrcoef(x, y)[0, 1]) < 1 - 1e-10)
