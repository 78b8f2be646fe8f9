"""A factor's values: numbers or labels, checked, and ready to enter the design."""

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import (
    gaps,
    is_numeric,
    may_be_text,
    numbers_in,
    refuse_disguised_numbers,
    unbox,
)
from regress.data.frame import Frame
from regress.data.labels import Labels, find
from regress.design.factors import Factor
from regress.design.functions import C
from regress.design.interpreter import Interpreter
from regress.design.logic import is_column
from regress.design.operations import OPAQUE
from regress.design.scope import Scope
from regress.errors import RegressError, listing
from regress.numerics import Bools, Floats
from regress.numerics.blocks import spans


@dataclass(frozen=True)
class Kind:
    """How a factor enters the design, apart from which levels it has."""

    categorical: bool = False
    suffixes: tuple[str, ...] = ("",)  # one for each column of a numeric factor
    contrasts: Any = None
    spans_intercept: bool = True
    declared: bool = False  # the user called it categorical, so any labels will do


_NUMBER = Kind()
_LABELS = Kind(True, (), declared=True)
MISSING = "missing"  # the level that fills a categorical's gaps


@dataclass(slots=True)
class Variable:
    values: Floats | Labels
    kind: Kind
    missing: Bools | None = None
    invalid: Bools | None = None  # infinite, or without a value, like log(-1)


@dataclass(frozen=True)
class Evaluator:
    """A formula's names, and what its factors learnt from the fit's data."""

    scope: Scope
    memory: MutableMapping[str, dict[Any, Any]]
    is_taught: bool = False  # its memory comes from other data, and must not change
    # Under missing="indicator": each factor's fill (None for a level), and what indicators mark.
    fills: Mapping[str, Floats | None] = field(default_factory=dict)
    indicators: Mapping[str, tuple[Factor, ...]] = field(default_factory=dict)

    def evaluate(
        self, factor: Factor, frame: Frame, *, learning: bool = False, subset: Bools | None = None
    ) -> Variable:
        if factor.label in self.indicators:
            marked = (
                self.unfilled(f, frame, learning, subset) for f in self.indicators[factor.label]
            )
            masks = [np.zeros(len(frame), bool) if v.missing is None else v.missing for v in marked]
            # Gaps that always came together in the fit say nothing of a row with only some.
            return of_numbers(np.where(np.equal(masks, masks[0]).all(axis=0), masks[0], np.nan))
        variable = self.unfilled(factor, frame, learning, subset)
        if factor.label not in self.fills or factor.categorical or variable.missing is None:
            return variable
        values, fill = variable.values, self.fills[factor.label]
        if fill is None:
            labels = values if isinstance(values, Labels) else Labels.of(values)
            return replace(variable, values=labels.filled(MISSING), missing=None)
        numbers = (
            numbers_in(values.decode(), factor.label) if isinstance(values, Labels) else values
        )
        filled = np.where(variable.missing, fill[:, None], numbers.T).T.reshape(numbers.shape)
        return Variable(
            filled, _NUMBER if isinstance(values, Labels) else variable.kind, None, variable.invalid
        )

    def unfilled(
        self, factor: Factor, frame: Frame, learning: bool = False, subset: Bools | None = None
    ) -> Variable:
        if factor.name is not None:
            held = self.scope.columns[factor.name]
            if factor.categorical:
                return of_labels(frame.labels(held), _LABELS)
            return _of_column(frame.values(held))
        memory = self.memory.setdefault(factor.label, {})
        interpreter = Interpreter(
            frame, self.scope, memory, learning and not self.is_taught, subset
        )
        variable = _variable(self._run(interpreter, factor), factor.label, len(frame))
        if not interpreter.invalid or variable.missing is None:
            return variable
        # A gap that closes once invalid results are mended was never missing data.
        interpreter.mend = True
        missing = _variable(self._run(interpreter, factor), factor.label, len(frame)).missing
        invalid = variable.missing if missing is None else variable.missing & ~missing
        invalid = invalid if variable.invalid is None else invalid | variable.invalid
        return Variable(variable.values, variable.kind, missing, invalid)

    def columns(self, factor: Factor, frame: Frame) -> Mapping[str, pd.Series]:
        """The raw columns that a factor reads."""
        names = self.scope.variables[factor.label]
        return {name: frame.columns[self.scope.columns[name]] for name in names}

    def looks_across_rows(self, factor: Factor, frame: Frame) -> bool:
        """Whether a row's value changes with the other rows, as under `x.rank()` or `x.shift()`."""
        if OPAQUE not in self.memory.get(factor.label, {}) or factor.label in self.scope.shifted:
            return False
        whole = _comparable(self.evaluate(factor, frame))
        present = np.flatnonzero(~gaps(whole))
        if not len(present):
            return False
        ranks = present[np.argsort(whole[present].reshape(len(present), -1)[:, 0])]
        halves = present[::-2], present[-2::-2]  # both, since a fill may change a single row
        for rows in filter(len, (*halves, ranks[:1], ranks[-1:], ranks[len(ranks) // 2 :][:3])):
            try:
                part = _comparable(self.evaluate(factor, frame.take(rows)))
            except RegressError:
                return True
            same = partial(np.allclose, rtol=1e-12, atol=0) if is_numeric(part) else np.array_equal
            if part.shape != whole[rows].shape or not same(part, whole[rows]):
                return True
        return False

    def _run(self, interpreter: Interpreter, factor: Factor) -> Any:
        try:
            value = interpreter.run(factor.node)
            return C(pd.Series(value)) if factor.categorical and not isinstance(value, C) else value
        except RegressError:
            raise
        except Exception as error:
            for name, column in self.columns(factor, interpreter.frame).items():
                if may_be_text(column) and not is_numeric(values := unbox(column)):
                    refuse_disguised_numbers(Labels.of(values).levels, name, as_labels=False)
            raise RegressError(
                f"Cannot evaluate {factor.label}: {type(error).__name__}: {error}"
            ) from error


def as_response(variable: Variable, name: str) -> Variable:
    if isinstance(variable.values, Labels):
        labels = variable.values
        levels = numbers_in(unbox(pd.Series(labels.levels)), f"The response {name}")
        numbers = np.append(levels, np.nan).take(labels.codes)
        return Variable(numbers, _NUMBER, variable.missing, variable.invalid)
    if variable.values.ndim > 1:
        raise RegressError(f"The response {name} has several columns. Fit one at a time.")
    return variable


def of_numbers(values: Floats, kind: Kind = _NUMBER, finite: Bools | None = None) -> Variable:
    if values.dtype.kind != "f":
        return Variable(values, kind)
    finite = np.isfinite(values) if finite is None else finite
    if np.count_nonzero(finite) == finite.size:
        return Variable(values, kind)
    flawed = np.asarray(~(finite.all(axis=1) if values.ndim == 2 else finite))
    rows = np.flatnonzero(flawed)
    infinite = rows[~gaps(values[rows])]
    if not len(infinite):
        return Variable(values, kind, flawed)
    invalid = np.zeros_like(flawed)
    invalid[infinite] = True
    return Variable(values, kind, flawed & ~invalid, invalid)


def interleaved(columns: Mapping[str, Floats]) -> dict[str, Variable]:
    """The columns that lie in a row-major array, checked together so that it is read only once."""
    arrays = {n: x for n, x in columns.items() if x.dtype.kind == "f" and not x.flags.contiguous}
    finite = {name: np.empty(len(values), bool) for name, values in arrays.items()}
    for span in spans(max(map(len, arrays.values()), default=0), len(arrays)):
        for name, values in arrays.items():
            np.isfinite(values[span], finite[name][span])
    return {name: of_numbers(values, finite=finite[name]) for name, values in arrays.items()}


def of_labels(labels: Labels, kind: Kind) -> Variable:
    missing = labels.codes < 0
    invalid = None
    if labels.levels.dtype.kind == "f" and np.isinf(levels := labels.levels.to_numpy(float)).any():
        invalid = np.isinf(levels)[labels.codes] & ~missing
    return Variable(labels, kind, missing if missing.any() else None, invalid)


def _variable(value: Any, name: str, size: int) -> Variable:
    if len(value.data) != size if isinstance(value, C) else not is_column(value, size):
        raise RegressError(
            f"{name} must give a value for each of the {size:,} rows. Use the data's own columns "
            "in it, by name."
        )
    if isinstance(value, C):
        labels = Labels.of(value.data)
        if value.levels is not None:
            levels = pd.Index(list(value.levels))
            present = labels.occurring()
            if len(strays := present[find(levels, present) < 0]):
                raise RegressError(f"{name} has values outside its levels: {listing(strays)}.")
            labels = Labels(labels.recode(levels).codes, levels, in_order=True)
        return of_labels(labels, Kind(True, (), value.contrasts, value.spans_intercept, True))
    if value.ndim == 2:
        names = getattr(value, "columns", range(value.shape[1]))
        kind = Kind(suffixes=tuple(f"[{column}]" for column in names))
        return of_numbers(np.asfortranarray(value, dtype=float), kind)
    return _of_column(value)


def _of_column(values: Any) -> Variable:
    if is_numeric(values):
        return of_numbers(values)
    labels = Labels.of(values)
    return of_labels(labels, Kind(True, (), declared=labels.in_order))


def _comparable(variable: Variable) -> Any:
    values = variable.values
    if isinstance(values, Labels):
        return np.array([*map(str, values.levels), None], object)[values.codes]
    return values
