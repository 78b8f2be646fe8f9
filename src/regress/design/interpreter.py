"""Evaluate one factor's expression on a frame.

Walking the syntax tree, where `eval` would do, lets us keep integers from overflowing, keep gaps
through comparisons, tell `log(-1)` from a gap, and remember `x.mean()` for predictions.
"""

import ast
import operator
from collections.abc import Sized
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import as_float, gaps, is_boolean, is_numeric
from regress.design import boxing, logic
from regress.design.functions import FUNCTIONS, C, hashed
from regress.design.operations import CONSTANT, OPAQUE, Operations
from regress.design.scope import dotted, in_library

_ACCESSORS = ("str", "dt", "cat")


class Interpreter(Operations):
    def run(self, node: ast.expr) -> Any:
        with np.errstate(all="ignore", invalid="call", call=self._note_invalid):
            value = self.visit(node)
        boxing.refuse_unplaced([value], len(self.frame))
        if self._is_column(value) and value.ndim == 2:
            return value.astype(float) if isinstance(value, pd.DataFrame) else as_float(value)
        return value

    def visit(self, node: ast.expr) -> Any:
        if (name := dotted(node)) in self.scope.columns:
            return boxing.operand(self.frame, self.scope.columns[str(name)])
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

    def _remembered(self, node: ast.expr) -> Any:
        """A summary such as `x.mean()` keeps the value that it had in the fit.

        So does `knots[1]`, lest `knots` pass for a column of as many new rows.
        """
        place = place_of(node)
        for key in () if self.learning else (("value", place), (CONSTANT, place)):
            if key in self.memory:
                return self.memory[key]
        value = self._compound(node)
        if not self.learning:
            return value
        is_summary = isinstance(
            value, np.ndarray | np.generic | pd.Series | pd.Timestamp | float | int | str
        )
        if self._is_column(value) and isinstance(node, ast.Attribute):
            self.memory[OPAQUE] = True  # as in `panel.x`, or `g.astype("category").cat.codes`
        elif is_summary and not self._is_column(value):
            reads_column = any(dotted(part) in self.scope.columns for part in ast.walk(node))
            self.memory["value" if reads_column else CONSTANT, place] = value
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
                return self.call(place_of(node), function, [self.visit(a) for a in args], keywords)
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
            return self.call(place_of(node), reduce(getattr, path, owner), args, keywords)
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

    def _note_invalid(self, *_: Any) -> None:
        self.invalid += 1


def place_of(node: ast.expr) -> tuple[int, int | None]:
    return node.col_offset, node.end_col_offset


def _length(value: Any) -> int | None:
    is_scalar = isinstance(value, str | type) or getattr(value, "ndim", None) == 0
    return len(value) if isinstance(value, Sized) and not is_scalar else None
