"""Evaluate one factor's expression on a frame.

Walking the syntax tree, where `eval` would do, lets us keep integers from overflowing, keep gaps
through comparisons, tell `log(-1)` from a gap, and remember `x.mean()` for predictions.
"""

import ast
import operator
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import identity

from regress.data.calendar import Timeline
from regress.data.columns import as_float, gaps, is_boolean, is_numeric, unbox
from regress.data.source import Frame
from regress.design import logic
from regress.design.functions import FUNCTIONS, C, diff, hashed, lag, lead
from regress.design.scope import Scope, dotted
from regress.numerics import Bools

_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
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
CLOCK = "clock"  # in a memory: the length of a period, which new data must keep
OPAQUE = "opaque"  # in a memory: the factor runs code that might look across rows


@dataclass
class Interpreter:
    """Columns are arrays here, and become Series only for code that is not ours."""

    frame: Frame
    scope: Scope
    # What this factor learnt from the fit's data, by place in the expression.
    memory: MutableMapping[Any, Any]
    learning: bool = False
    subset: Bools | None = None  # the rows that transforms learn from
    mend: bool = False  # replace invalid results by 1, to find out which rows they reach
    invalid: int = field(default=0, init=False)  # how many operations had no valid result

    def run(self, node: ast.expr) -> Any:
        with np.errstate(all="ignore", invalid="call", call=self._note_invalid):
            return self.visit(node)

    def visit(self, node: ast.expr) -> Any:
        if (name := dotted(node)) in self.scope.columns:
            values = unbox(self.column(str(name)))
            return as_float(values) if is_numeric(values) else values
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.scope.lookup(name)
            case ast.List(items) | ast.Tuple(items):
                values = [self.visit(item) for item in items]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.BinOp(left, op, right):
                return self.operate(op, self.visit(left), self.visit(right))
            case ast.UnaryOp(op, operand):
                return self.operate(op, self.visit(operand))
            case ast.BoolOp(op, operands):
                return reduce(lambda a, b: self.operate(op, a, b), map(self.visit, operands))
            case ast.Compare(left, ops, rights):
                sides = [self.visit(side) for side in (left, *rights)]
                links = map(self.compare, ops, sides, sides[1:])
                return reduce(lambda a, b: self.operate(ast.And(), a, b), links)
        return self._remembered(node)

    def column(self, name: str) -> pd.Series:
        return self.frame.columns[self.scope.columns[name]]

    def compare(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        return logic.compare(op, left, right, len(self.frame))

    def operate(self, op: ast.AST, *operands: Any) -> Any:
        both_true = isinstance(op, ast.Mult) and all(map(is_boolean, operands))
        if type(op) in _LOGICAL and not both_true:
            return logic.connect(_LOGICAL[type(op)], *operands)
        if both_true:
            missing = gaps(operands[0]) | gaps(operands[1])
            return logic.blank(np.logical_and(*map(logic.decided, operands)), missing)
        if (
            isinstance(op, ast.Pow)
            and all(isinstance(x, int) for x in operands)
            and operands[1] > 64
        ):
            operands = (float(operands[0]), operands[1])  # Python's integers would grow without end
        numbers = [as_float(x) if is_boolean(x) else x for x in operands]
        if any(isinstance(x, pd.api.extensions.ExtensionArray) for x in numbers):
            numbers = [self._boxed(x) for x in numbers]
        return self.apply(_ARITHMETIC[type(op)], *numbers)

    def apply(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        before = self.invalid
        result = self._unboxed(function(*args, **keywords))
        if self.mend and self.invalid > before and self._is_column(result):
            given = [gaps(x) for x in map(self._unboxed, args) if self._is_column(x)]
            result = result.copy()
            result[gaps(result) & ~np.logical_or.reduce([np.zeros(len(result), bool), *given])] = 1
        return result

    def call(self, node: ast.Call, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        if function is identity:
            return identity(*args, **keywords)
        if function in (lag, lead, diff):
            return self._shifted(*function(*args, **keywords), difference=function is diff)
        if function is np.where and len(args) == 3:
            return self._unboxed(logic.where(*args))
        if getattr(function, "__is_stateful_transform__", False):
            return self._transform(place_of(node), function, args, keywords)
        name = getattr(function, "__name__", "")
        if isinstance(function, np.ufunc) and name not in logic.FORGETFUL:
            return self.apply(
                function, *(as_float(x) if is_boolean(x) else x for x in args), **keywords
            )
        return self._foreign(name, function, args, keywords)

    def _remembered(self, node: ast.expr) -> Any:
        """A summary such as `x.mean()` keeps the value that it had in the fit."""
        place = place_of(node)
        if not self.learning and ("value", place) in self.memory:
            return self.memory["value", place]
        value = self._compound(node)
        is_summary = isinstance(
            value, np.ndarray | np.generic | pd.Series | pd.Timestamp | float | int | str
        )
        if self.learning and is_summary and not self._is_column(value):
            if any(dotted(part) in self.scope.columns for part in ast.walk(node)):
                self.memory["value", place] = value
        return value

    def _compound(self, node: ast.expr) -> Any:
        match node:
            case ast.Call(callee, args, named) if not any(
                isinstance(a, ast.Starred) for a in args
            ) and all(k.arg for k in named):
                keywords = {str(k.arg): self.visit(k.value) for k in named}
                if isinstance(callee, ast.Attribute):
                    return self._method(node, callee, [self.visit(a) for a in args], keywords)
                function = (
                    self.scope.lookup(callee.id)
                    if isinstance(callee, ast.Name)
                    else self.visit(callee)
                )
                if function in (C, hashed):
                    return function(
                        self._as_labels(args[0]), *map(self.visit, args[1:]), **keywords
                    )
                return self.call(node, function, [self.visit(a) for a in args], keywords)
            case ast.Attribute(owner, name):
                return self._unboxed(getattr(self._boxed(self.visit(owner)), name))
        used = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
        namespace = {**FUNCTIONS, **{name: self.scope.lookup(name) for name in self.scope.objects}}
        namespace |= {
            n: self._boxed(self.visit(ast.Name(n))) for n in used if n in self.scope.columns
        }
        code = compile(ast.Expression(node), "<formula>", "eval")
        return self._foreign("", lambda: eval(code, namespace), [], {})  # noqa: S307

    def _method(
        self, node: ast.Call, callee: ast.Attribute, args: list[Any], keywords: dict[str, Any]
    ) -> Any:
        path, target = [callee.attr], callee.value
        if isinstance(target, ast.Attribute) and target.attr in ("str", "dt", "cat"):
            path, target = [target.attr, *path], target.value
        to_labels = callee.attr == "astype" and any(
            a in (str, "str", "string", "category") for a in args
        )
        owner = self._as_labels(target) if to_labels else self.visit(target)
        if not (to_labels or self._is_column(owner)):
            return self.call(node, reduce(getattr, path, owner), args, keywords)
        if callee.attr == "astype" and is_numeric(owner) and gaps(owner).any():
            owner, missing = np.nan_to_num(owner, posinf=np.inf, neginf=-np.inf), gaps(owner)
            return logic.blank(self._boxed(owner).astype(*args, **keywords), missing)
        if isinstance(owner, pd.Series):
            return logic.blank(owner.astype(*args, **keywords), gaps(owner))

        def method(owner: Any, *args: Any, **keywords: Any) -> Any:
            return reduce(getattr, path, owner)(*args, **keywords)

        return self._foreign(callee.attr, method, [owner, *args], keywords)

    def _foreign(self, name: str, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        missing = []
        if name in logic.FORGETFUL:
            missing = [gaps(x) for x in args if self._is_column(x)]
        if name not in logic.MINDFUL:
            missing += logic.undecided([*args, *keywords.values()])
            args, keywords = logic.decided(args), {k: logic.decided(v) for k, v in keywords.items()}
        boxed = {key: self._boxed(value) for key, value in keywords.items()}
        result = self.apply(function, *map(self._boxed, args), **boxed)
        if not self._is_column(result):
            return result
        if self.learning:
            self.memory[OPAQUE] = True
        return logic.blank(result, np.logical_or.reduce(missing)) if missing else result

    def _transform(
        self, place: Any, function: Any, args: list[Any], keywords: dict[str, Any]
    ) -> Any:
        """`center`, `poly`, splines: they learn from the finite rows of the subset."""
        values, *rest = args
        values = as_float(values) if is_boolean(values) else values
        usable = np.isfinite(values) if is_numeric(values) else ~gaps(values)
        usable = usable.all(axis=1) if usable.ndim == 2 else usable

        def on(rows: Bools, state: dict[str, Any]) -> Any:
            given = [
                x[rows] if self._is_column(x) and not rows.all() else x for x in (values, *rest)
            ]
            return function(*given, **keywords, _state=state)

        if self.learning and place not in self.memory:
            self.memory[place] = {}
            chosen = usable if self.subset is None else usable & self.subset
            result = on(chosen, self.memory[place]) if chosen.any() else np.empty(0)
            if self.subset is not None and chosen.any():
                # Other rows matter to a lag, but a spline is not defined beyond its outer knots.
                inside = usable & _within_bounds(values, self.memory[place])
                chosen, result = inside, on(inside, self.memory[place])
        else:
            chosen = (
                usable
                if self.subset is None
                else usable & _within_bounds(values, self.memory[place])
            )
            result = on(chosen, dict(self.memory[place]))
        result = _plain(result)
        if chosen.all():
            return self._unboxed(result)
        spread = np.full((len(chosen), *result.shape[1:]), np.nan)
        spread[chosen] = result
        if is_numeric(values) and values.ndim == 1:
            spread[np.isinf(values)] = np.inf
        return (
            pd.DataFrame(spread, columns=result.columns)
            if isinstance(result, pd.DataFrame)
            else spread
        )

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
        earlier = pd.api.extensions.take(values, timeline.earlier(int(periods)), allow_fill=True)
        earlier = self._unboxed(pd.Series(earlier, self.frame.index, copy=False))
        return self.operate(ast.Sub(), values, earlier) if difference else earlier

    def _as_labels(self, node: ast.expr) -> pd.Series:
        """Integers stay integers where they are labels: `C(year)`, `C(year // 10)`."""
        if (name := dotted(node)) in self.scope.columns:
            return self.column(str(name))
        values = pd.Series(self.visit(node), self.frame.index)
        names = [
            n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n.id in self.scope.columns
        ]
        is_whole = values.dtype.kind == "f" and (values.fillna(0) % 1 == 0).all()
        from_floats = any(self.column(name).dtype.kind == "f" for name in names)
        return values.astype("Int64") if is_whole and not from_floats else values

    def _boxed(self, value: Any) -> Any:
        """A copy, which the caller's function is free to overwrite."""
        if self._is_column(value) and value.ndim == 1:
            return pd.Series(value, self.frame.index, copy=True)
        return value

    def _unboxed(self, value: Any) -> Any:
        value = _plain(value)
        if (
            isinstance(value, np.ndarray)
            and value.shape == (len(self.frame),)
            and value.dtype.kind in "OUSMm"
        ):
            value = pd.Series(value, self.frame.index)
        if isinstance(value, pd.Series) and len(value) == len(self.frame):
            index = self.frame.index
            if not value.index.equals(index) and index.is_unique and value.index.isin(index).all():
                value = value.reindex(index)
            value = unbox(value)
        return as_float(value) if is_numeric(value) and self._is_column(value) else value

    def _is_column(self, value: Any) -> bool:
        return logic.is_column(value, len(self.frame))

    def _note_invalid(self, *_: Any) -> None:
        self.invalid += 1


def place_of(node: ast.expr) -> tuple[int, int | None]:
    return node.col_offset, node.end_col_offset


def _within_bounds(values: Any, state: dict[str, Any]) -> Any:
    if "lower_bound" not in state:
        return True
    return (values >= state["lower_bound"]) & (values <= state["upper_bound"])


def _plain(value: Any) -> Any:
    """formulaic's wrapped columns as an array or a frame. Splines count from 0, as in statsmodels."""
    if not isinstance(value, FactorValues):
        return value
    plain, metadata = value.__wrapped__, value.__formulaic_metadata__
    if isinstance(plain, dict):
        numbered = all(isinstance(key, int) for key in plain)
        return pd.DataFrame(dict(enumerate(plain.values())) if numbered else plain)
    if metadata.kind.value == "categorical":
        return C(pd.Series(plain), spans_intercept=metadata.spans_intercept)
    return pd.DataFrame(plain, columns=metadata.column_names) if metadata.column_names else plain
