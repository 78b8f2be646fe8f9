"""Evaluate one factor's expression on a frame.

Walking the syntax tree, where `eval` would do, lets us keep integers from overflowing, keep gaps
through comparisons, tell `log(-1)` from a gap, and remember `x.mean()` for predictions.
"""

import ast
import operator
from collections.abc import Callable, MutableMapping, Sized
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import identity

from regress.data.calendar import Timeline
from regress.data.columns import as_float, gaps, is_boolean, is_numeric
from regress.data.source import Frame
from regress.design import boxing, logic
from regress.design.functions import FUNCTIONS, C, diff, hashed, lag, lead
from regress.design.scope import Scope, dotted, in_library
from regress.design.transforms import plain, transform
from regress.errors import count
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
# pandas keeps quiet where these have no valid result.
_QUIET = {"pow", "rpow", "div", "rdiv", "divide", "truediv", "floordiv", "mod", "add", "sub", "mul"}
_ACCESSORS = ("str", "dt", "cat")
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
            value = self.visit(node)
        boxing.refuse_unplaced([value], len(self.frame))
        if self._is_column(value) and value.ndim == 2:
            return value.astype(float) if isinstance(value, pd.DataFrame) else as_float(value)
        return value

    def visit(self, node: ast.expr) -> Any:
        if (name := dotted(node)) in self.scope.columns:
            values = self.frame.values(held := self.scope.columns[str(name)])
            is_float = self.frame.dtype(held).kind == "f"
            is_safe = is_float or (is_numeric(values) and not boxing.has_lost_digits(values))
            return as_float(values) if is_safe else boxing.operand(self.column(str(name)))
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                value = self.scope.lookup(name)
                if self.learning and _length(value) == len(self.frame):
                    self.memory[OPAQUE] = True  # as in `df.x`, which new data would not replace
                return value
            case ast.Attribute(ast.Name(library), name) if in_library(dotted(node)):
                return getattr(self.scope.lookup(library), name)
            case ast.Slice(start, stop, step):
                return slice(*(part and self.visit(part) for part in (start, stop, step)))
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
                nodes = [left, *rights]
                sides = self._as_stored([self.visit(side) for side in nodes], nodes)
                links = map(self.compare, ops, sides, sides[1:])
                return reduce(lambda a, b: self.operate(ast.And(), a, b), links)
        return self._remembered(node)

    def column(self, name: str) -> pd.Series:
        return self.frame.columns[self.scope.columns[name]]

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

    def call(self, node: ast.Call, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        if function is identity:
            return identity(*args, **keywords)
        if function in (lag, lead, diff):
            values, periods = function(*args, **keywords)
            return self._shifted(values, periods, difference=function is diff)
        if function is np.where and len(args) == 3:
            self._refuse_unplaced(args)
            return self._unboxed(logic.where(*args))
        if getattr(function, "__is_stateful_transform__", False):
            return self._transform(place_of(node), function, args, keywords)
        name = getattr(function, "__name__", "")
        if isinstance(function, np.ufunc):
            self._refuse_unplaced(args)
            if len(args) > function.nin or keywords.keys() & {"out", "where"}:
                raise TypeError(f"{name} takes {count(function.nin, 'argument')}, and no more")
            if name not in logic.FORGETFUL:
                numbers = [as_float(x) if is_boolean(x) else x for x in args]
                return self.apply(function, numbers, keywords, not hasattr(np, name))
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
        reads_column = (dotted(part) in self.scope.columns for part in ast.walk(node))
        if self.learning and is_summary and not self._is_column(value) and any(reads_column):
            self.memory["value", place] = value
        return value

    def _compound(self, node: ast.expr) -> Any:
        match node:
            case ast.Call(callee, args, named) if not any(
                isinstance(a, ast.Starred) for a in args
            ) and all(k.arg for k in named):
                keywords = {str(k.arg): self.visit(k.value) for k in named}
                if isinstance(callee, ast.Attribute) and not in_library(dotted(callee)):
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
            case ast.Subscript(owner, key):
                whole, part = self.visit(owner), self.visit(key)
                is_matrix = isinstance(whole, pd.DataFrame) and isinstance(part, tuple)
                return self._foreign(
                    "", operator.getitem, [whole.iloc if is_matrix else whole, part], {}
                )
            case ast.Attribute(ast.Attribute(owner, "dt" | "cat" as accessor), name):
                values = self.visit(owner)
                value = self._unboxed(getattr(getattr(self._boxed(values), accessor), name))
                return logic.blank(value, gaps(values)) if self._is_column(value) else value
            case ast.Attribute(owner, name):
                return self._unboxed(getattr(self._boxed(self.visit(owner)), name))
        used = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
        namespace = {**FUNCTIONS, **{name: self.scope.lookup(name) for name in self.scope.objects}}
        namespace |= {
            n: self._boxed(self.visit(ast.Name(n))) for n in used if n in self.scope.columns
        }
        code = compile(ast.Expression(node), "<formula>", "eval")
        return self._foreign("", lambda: eval(code, namespace), [], {})

    def _method(
        self, node: ast.Call, callee: ast.Attribute, args: list[Any], keywords: dict[str, Any]
    ) -> Any:
        path, target = [callee.attr], callee.value
        if isinstance(target, ast.Attribute) and target.attr in _ACCESSORS:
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

        if callee.attr in logic.FORGETFUL:
            args = self._as_stored(args, [target])
        result = self._foreign(callee.attr, method, [owner, *args], keywords)
        is_test = len(path) > 1 and is_boolean(result) and "na" not in keywords  # g.str.isdigit()
        return logic.blank(result, logic.unknown([owner, *args], len(owner))) if is_test else result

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

    def _as_labels(self, node: ast.expr) -> pd.Series:
        """Integers stay integers where they are labels: `C(year)`, `C(year // 10)`."""
        if (name := dotted(node)) in self.scope.columns:
            return self.column(str(name))
        value = self.visit(node)
        boxing.refuse_unplaced([value], len(self.frame))
        if not self._is_column(value) and _length(value) != len(self.frame):
            raise TypeError("labels must be one column, with a value for each row")
        values = pd.Series(value, self.frame.index)
        names = [
            n.id for n in ast.walk(node) if isinstance(n, ast.Name) and n.id in self.scope.columns
        ]
        is_whole = values.dtype.kind == "f" and (values.fillna(0) % 1 == 0).all()
        from_floats = any(self.column(name).dtype.kind == "f" for name in names)
        return values.astype("Int64") if is_whole and not from_floats else values

    def _as_stored(self, values: list[Any], nodes: list[ast.expr]) -> list[Any]:
        """Constants beside a float32 column are rounded as it was, so that 0.1 equals 0.1."""
        for name in map(dotted, nodes):
            if name in self.scope.columns:
                dtype = self.frame.dtype(self.scope.columns[str(name)])
                if dtype.kind == "f" and (size := getattr(dtype, "itemsize", 8)) < 8:
                    return logic.rounded(values, np.dtype(f"f{size}"))
        return values

    def _refuse_unplaced(self, operands: Any) -> None:
        if any(map(self._is_column, operands)):
            boxing.refuse_unplaced(operands, len(self.frame))

    def _boxed(self, value: Any) -> Any:
        return boxing.boxed(value, self.frame.index)

    def _unboxed(self, value: Any) -> Any:
        return boxing.unboxed(plain(value), self.frame.index)

    def _is_column(self, value: Any) -> bool:
        return logic.is_column(value, len(self.frame))

    def _note_invalid(self, *_: Any) -> None:
        self.invalid += 1


def place_of(node: ast.expr) -> tuple[int, int | None]:
    return node.col_offset, node.end_col_offset


def _length(value: Any) -> int | None:
    is_scalar = isinstance(value, str | type) or getattr(value, "ndim", None) == 0
    return len(value) if isinstance(value, Sized) and not is_scalar else None
