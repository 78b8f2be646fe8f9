"""Arithmetic and calls on columns, which keep gaps and notice results that are not valid."""

import ast
import operator
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import identity

from regress.data.calendar import Timeline
from regress.data.columns import as_float, gaps, is_boolean, is_numeric
from regress.data.frame import Frame
from regress.design import boxing, logic
from regress.design.functions import diff, lag, lead
from regress.design.scope import Scope
from regress.design.transforms import plain, transform
from regress.errors import count
from regress.numerics import Bools


def _power(base: Any, exponent: Any) -> Any:
    """On AVX-512, `**` may miss the last digit of a whole number, and a polynomial magnifies it."""
    is_high = is_numeric(base) and isinstance(exponent, int | float) and exponent > 2
    return np.float_power(base, exponent) if is_high else base**exponent


_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.MatMult: operator.matmul,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LOGICAL: dict[type[ast.AST], Callable[..., Any]] = {
    ast.BitAnd: operator.and_,
    ast.And: operator.and_,
    ast.BitOr: operator.or_,
    ast.Or: operator.or_,
    ast.Invert: operator.invert,
    ast.Not: operator.invert,
}
# pandas keeps quiet where these have no valid result.
_QUIET = {"pow", "rpow", "div", "rdiv", "divide", "truediv", "floordiv", "mod", "add", "sub", "mul"}
CLOCK = "clock"  # in a memory: the length of a period, which new data must keep
CONSTANT = "constant"  # in a memory's key: what a part that reads no column came to
OPAQUE = "opaque"  # in a memory: the factor runs code that might look across rows


@dataclass
class Operations:
    """Columns are arrays here, and become Series only for code that is not ours."""

    frame: Frame
    scope: Scope
    # What this factor learnt from the fit's data, by place in the expression.
    memory: MutableMapping[Any, Any]
    learning: bool = False
    subset: Bools | None = None  # the rows that transforms learn from
    mend: bool = False  # replace invalid results by 1, to find out which rows they reach
    invalid: int = field(default=0, init=False)  # how many operations had no valid result

    def compare(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        self._refuse_unplaced([left] if isinstance(op, ast.In | ast.NotIn) else [left, right])
        return logic.compare(op, left, right, len(self.frame))

    def operate(self, op: ast.AST, *operands: Any) -> Any:
        self._refuse_unplaced(operands)
        both_true = isinstance(op, ast.Mult) and all(map(is_boolean, operands))
        if type(op) in _LOGICAL and not both_true:
            return logic.connect(_LOGICAL[type(op)], *operands)
        if both_true:
            missing = gaps(operands[0]) | gaps(operands[1])
            return logic.blank(np.logical_and(*map(logic.decided, operands)), missing)
        if isinstance(op, ast.Pow) and all(isinstance(x, int) for x in operands):
            float(operands[0]) ** operands[1]  # overflows, where integers would grow without end
        if isinstance(op, ast.Mod) and boxing.has_lost_digits(operands[0]):
            raise TypeError("float64 has lost the last digits. Compute this as a column")
        if type(op) not in _ARITHMETIC:
            raise TypeError("<< and >> have no meaning for numbers")
        numbers = [as_float(x) if is_boolean(x) else x for x in operands]
        if any(isinstance(x, pd.api.extensions.ExtensionArray) for x in numbers):
            numbers = [self._boxed(x) for x in numbers]
        return self.apply(_ARITHMETIC[type(op)], numbers, {})

    def apply(
        self, function: Any, args: list[Any], keywords: dict[str, Any], is_quiet: bool = False
    ) -> Any:
        """A function `is_quiet` if it gives NaN outside its domain without telling numpy."""
        before = self.invalid
        result = self._unboxed(function(*args, **keywords))
        if (is_quiet or (self.mend and self.invalid > before)) and self._is_column(result):
            given = [gaps(x) for x in map(self._unboxed, args) if self._is_column(x)]
            failed = gaps(result) & ~np.logical_or.reduce([np.zeros(len(result), bool), *given])
            self.invalid += bool(failed.any())
            if self.mend:
                result = result.copy()
                result[failed] = 1
        return result

    def call(self, place: Any, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        """`place` is the call's key in the memory."""
        if function is identity:
            return identity(*args, **keywords)
        if function in (lag, lead, diff):
            values, periods = function(*args, **keywords)
            return self._shifted(values, periods, difference=function is diff)
        if function is np.where and len(args) == 3:
            self._refuse_unplaced(args)
            return self._unboxed(logic.where(*args))
        if getattr(function, "__is_stateful_transform__", False):
            return self._transform(place, function, args, keywords)
        name = getattr(function, "__name__", "")
        if isinstance(function, np.ufunc):
            self._refuse_unplaced(args)
            if len(args) > function.nin or keywords.keys() & {"out", "where"}:
                raise TypeError(f"{name} takes {count(function.nin, 'argument')}, and no more")
            if name not in logic.FORGETFUL:
                numbers = [as_float(x) if is_boolean(x) else x for x in args]
                return self.apply(function, numbers, keywords, not hasattr(np, name))
        return self._foreign(name, function, args, keywords)

    def _foreign(self, name: str, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        missing = []
        if name in logic.FORGETFUL:
            missing = [logic.unknown(args, len(self.frame))]
        if name not in logic.MINDFUL:
            missing += logic.undecided([*args, *keywords.values()])
            args, keywords = logic.decided(args), {k: logic.decided(v) for k, v in keywords.items()}
        boxed = {key: self._boxed(value) for key, value in keywords.items()}
        is_quiet = name in _QUIET or any(isinstance(x, np.ufunc) for x in args)  # x.apply(log)
        result = self.apply(function, [self._boxed(x) for x in args], boxed, is_quiet)
        if not self._is_column(result):
            return result
        if self.learning:
            self.memory[OPAQUE] = True
        return logic.blank(result, np.logical_or.reduce(missing)) if missing else result

    def _transform(
        self, place: Any, function: Any, args: list[Any], keywords: dict[str, Any]
    ) -> Any:
        is_new = self.learning and place not in self.memory
        state = self.memory.setdefault(place, {}) if is_new else self.memory[place]
        result = transform(function, args, keywords, state, self.subset, is_new)
        return result if isinstance(result, pd.DataFrame) else self._unboxed(result)

    def _shifted(self, values: Any, periods: int, difference: bool) -> Any:
        if not self._is_column(values) or values.ndim > 1 or periods != int(periods):
            raise TypeError("it takes one column, and a whole number of periods")
        key = (
            self.scope.time,
            self.scope.unit,
            self.memory.get(CLOCK) if not self.learning else None,
        )
        if key not in self.frame.derived:
            self.frame.derived[key] = Timeline.of(self.frame, *key[:2], clock=key[2])
        timeline = self.frame.derived[key]
        self.memory[CLOCK] = timeline.clock
        take = pd.api.extensions.take if isinstance(values, np.ndarray) else type(values).take
        earlier = take(values, timeline.earlier(int(periods)), allow_fill=True)
        earlier = self._unboxed(pd.Series(earlier, self.frame.index, copy=False))
        return self.operate(ast.Sub(), values, earlier) if difference else earlier

    def _refuse_unplaced(self, operands: Any) -> None:
        if any(map(self._is_column, operands)):
            boxing.refuse_unplaced(operands, len(self.frame))

    def _boxed(self, value: Any) -> Any:
        return boxing.boxed(value, self.frame.index)

    def _unboxed(self, value: Any) -> Any:
        return boxing.unboxed(plain(value), self.frame.index)

    def _is_column(self, value: Any) -> bool:
        return logic.is_column(value, len(self.frame))
