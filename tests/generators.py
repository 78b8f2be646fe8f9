"""Random frames and formulas, each with its meaning worked out row by row in plain Python.

In a row, None is a missing value, and NaN is the result of an invalid operation such as log(-1).
"""

import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

NAMES = ["x", "z", "C", "I", "log", "np", "inf", "class", "a b", "é", "nº", "2x", "a|b", "[q~", "Δ"]
LEVELS = ["a", "b c", "T.d", "e]", "it's", "=1+1", "<b>", "nan", "é", "x:z", "q, r"]
NUMBERS = ["float64", "float32", "Float64", "Float32", "object", "Sparse[float]", "decimal"]
WHOLE = ["int8", "int32", "uint8", "int64", "Int8", "Int64", "UInt16", "object", "float64"]
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
ORDER = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
UNARY = {
    "log({})": np.log,
    "sqrt({})": np.sqrt,
    "abs({})": abs,
    "np.floor({})": np.floor,
    "np.maximum({}, 1)": lambda v: np.maximum(v, 1),
    "({})**2": np.square,
    "(-{})": operator.neg,
    "({}).clip(0, 3)": lambda v: np.clip(v, 0, 3),
}


class Code(NamedTuple):
    text: str
    value: Callable  # of a row
    is_label: bool = False


class World:
    """A frame, and the same rows as dicts."""

    def __init__(self, rng):
        self.rng, self.n = rng, rng.choice([1, 2, 3, 5, 12, 20, 20, 20, 30, 30, 30, 30])
        *self.numbers, self.text, self.flag = rng.sample(NAMES, 5)
        self.levels = rng.sample(LEVELS, 3)
        self.values, columns = {}, {}
        for name in self.numbers:
            columns[name] = self._hold(name, *self._numbers())
        texts = ["object", "string", "category", pd.CategoricalDtype([*LEVELS[::-1], "unused"])]
        offset, scale = rng.choice([(0, 1), (0, 1), (1e9, 1), (0, 1e-12)])
        for name, draw, dtype in [
            (self.text, lambda: rng.choice(self.levels), rng.choice(texts)),
            (self.flag, lambda: rng.random() < 0.5, rng.choice(["bool", "boolean", "object"])),
            ("firm", lambda: rng.randrange(4), rng.choice([*WHOLE, "category"])),
            ("w", lambda: rng.choice([0, 1, 1, 1, 2, 2, 3, 7]), rng.choice(WHOLE)),
            ("y", lambda: offset + scale * rng.gauss(0, 1), "float64"),
        ]:
            columns[name] = self._hold(name, [draw() for _ in range(self.n)], dtype)
        shuffled = rng.sample(range(self.n), self.n)
        pairs = pd.MultiIndex.from_arrays([[i % 2 for i in shuffled], [i % 3 for i in shuffled]])
        index = rng.choice([range(self.n), shuffled, [i // 3 for i in shuffled], pairs])
        self.frame = pd.DataFrame(columns).set_axis(index)
        self.rows = [{k: v[i] for k, v in self.values.items()} for i in range(self.n)]

    def _numbers(self):
        rng, rows = self.rng, range(self.n)
        match rng.choice(["plain"] * 5 + ["whole"] * 3 + ["offset", "constant", "copy", "inf"]):
            case "whole":
                return [rng.randrange(1, 120) for _ in rows], rng.choice(WHOLE)
            case "offset":
                offset = rng.choice([2000, 10**6, 1_700_000_000])
                return [offset + rng.randrange(12) for _ in rows], rng.choice(["int32", "float64"])
            case "constant":
                return [rng.choice([0.0, 3.0])] * self.n, rng.choice(NUMBERS)
            case "copy" if self.values:
                return [2 * float(v or 0) for v in next(iter(self.values.values()))], "float64"
            case "inf":
                return [np.inf if rng.random() < 0.05 else rng.random() for _ in rows], "float64"
        return [rng.randrange(1, 400) / 64 for _ in rows], rng.choice(NUMBERS)

    def _hold(self, name, values, dtype):
        if str(dtype)[:3] not in ("int", "uin") and dtype != "bool" and self.rng.random() < 0.3:
            values = [None if self.rng.random() < 0.12 else v for v in values]
        self.values[name] = [np.float64(v) if type(v) in (int, float) else v for v in values]
        if dtype == "decimal":
            return pd.Series([v if v is None else Decimal(v) for v in values], dtype=object)
        if dtype == "Sparse[float]":
            return pd.Series(values, dtype=float).astype(dtype)
        return pd.Series(values, dtype=dtype)

    def column(self, name, is_label=False):
        is_plain = name.isidentifier() and name not in ("class", "np")
        text = self.rng.choice([name] * 4 * is_plain + [f"`{name}`", f"Q({name!r})"])
        return Code(text, operator.itemgetter(name), is_label)

    def number(self, depth):
        rng = self.rng
        kind = rng.randrange(8) if depth else 0
        if kind < 2:
            return self.column(rng.choice(self.numbers))
        a = self.number(depth - 1)
        if kind < 4:
            form, function = rng.choice(list(UNARY.items()))
            return lifted(form, function, a)
        b = rng.choice([self.number(depth - 1), constant(rng.choice([0, 2, 0.5, 100]))])
        if kind < 6:
            sign = rng.choice(list(ARITHMETIC))
            return lifted(f"({{}} {sign} {{}})", ARITHMETIC[sign], a, b)
        test = self.truth(depth - 1)
        if kind == 6:
            return lifted("({} * {})", operator.mul, test, a)

        def chosen(row):
            truth = test.value(row)
            return truth if is_unknown(truth) else (a if truth else b).value(row)

        return Code(f"np.where({test.text}, {a.text}, {b.text})", chosen)

    def truth(self, depth):
        rng = self.rng
        kind, level = rng.randrange(7 if depth else 4), rng.choice(self.levels)
        if kind == 0:
            return self.column(self.flag)
        if kind == 1:
            form = rng.choice(["({} == %r)", "({} in [%r])", "{}.isin([%r])", "{}.eq(%r)"])
            return lifted(form % level, lambda v: v == level, self.column(self.text))
        if kind == 2:
            a = self.column(rng.choice(self.numbers))
            return Code(f"{a.text}.notna()", lambda row: a.value(row) is not None)
        if kind < 5:
            sign = rng.choice(["<", ">="] * 3 + ["==", "!="])
            a, b = self.number(depth), constant(rng.choice([1, 2.5, 3, 50]))
            return lifted(f"({{}} {sign} {{}})", ORDER[sign], a, b)
        a, b = self.truth(depth - 1), self.truth(depth - 1)
        if kind == 5:
            return lifted(rng.choice(["(~{})", "(not {})"]), operator.not_, a)
        sign = rng.choice(["&", "and", "|", "or"])
        decisive = sign in ("|", "or")
        rest = lifted(f"({{}} {sign} {{}})", lambda *_: not decisive, a, b)
        return Code(
            rest.text,
            lambda row: decisive if decisive in (a.value(row), b.value(row)) else rest.value(row),
        )

    def factor(self):
        rng = self.rng
        match rng.randrange(9):
            case 0:
                return self.column(rng.choice([self.text, self.flag]), is_label=True)
            case 1:
                code = self.column(rng.choice([self.text, "firm"]))
                contrasts = rng.choice(["", "", ", Sum", ", Helmert", ", Diff"])
                return Code(f"C({code.text}{contrasts})", code.value, True)
            case 2:
                code = self.truth(2)
                return Code(f"{rng.choice('CI')}({code.text})", code.value, True)
            case 3 | 4 | 5:
                return self.number(0)
        code = self.number(3)
        return Code(f"I({code.text})", code.value)


def constant(number):
    return Code(repr(number), lambda _: np.float64(number))


def is_unknown(value):
    return value is None or value != value


def lifted(form, function, *codes):
    """A function that passes on missing values, and else invalid ones."""

    def value(row):
        values = [code.value(row) for code in codes]
        if any(v is None for v in values):
            return None
        with np.errstate(all="ignore"):
            return np.float64("nan") if any(map(is_unknown, values)) else function(*values)

    return Code(form.format(*(code.text for code in codes)), value)


class Span:
    """Weighted Gram-Schmidt in rational arithmetic. Rows of weight 0 are carried along."""

    def __init__(self, columns, weights):
        self.weights, self.basis = rational(weights), []
        self.estimable = np.ones(len(weights), bool)
        self.closest = 1.0  # the smallest share of a column that is its own, and not zero
        for column in map(rational, columns):
            rest = self.residual(column)
            if norm := self.dot(rest, rest):
                self.basis.append((rest, norm))
                self.closest = min(self.closest, float(norm / self.dot(column, column)) ** 0.5)
            else:
                self.estimable &= rest == 0

    def dot(self, a, b):
        return (self.weights * a * b).sum()

    def residual(self, column):
        for direction, norm in self.basis:
            column = column - direction * (self.dot(column, direction) / norm)
        return column


def rational(values):
    return np.array([Fraction(float(value)) for value in values], object)
