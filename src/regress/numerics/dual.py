"""Dual numbers: values that carry their derivative through numpy code (Wengert 1964)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import special

# The derivative of each function, from its argument x and its value y.
_UNARY: dict[Any, Callable[[Any, Any], Any]] = {
    np.positive: lambda x, y: 1,
    np.negative: lambda x, y: -1,
    np.square: lambda x, y: 2 * x,
    np.reciprocal: lambda x, y: -y * y,
    np.sqrt: lambda x, y: 0.5 / y,
    np.cbrt: lambda x, y: 1 / (3 * y * y),
    np.exp: lambda x, y: y,
    np.exp2: lambda x, y: y * np.log(2),
    np.expm1: lambda x, y: np.exp(x),
    np.log: lambda x, y: 1 / x,
    np.log2: lambda x, y: 1 / (x * np.log(2)),
    np.log10: lambda x, y: 1 / (x * np.log(10)),
    np.log1p: lambda x, y: 1 / (1 + x),
    np.sin: lambda x, y: np.cos(x),
    np.cos: lambda x, y: -np.sin(x),
    np.tan: lambda x, y: 1 + y * y,
    np.arcsin: lambda x, y: (1 - x * x) ** -0.5,
    np.arccos: lambda x, y: -((1 - x * x) ** -0.5),
    np.arctan: lambda x, y: 1 / (1 + x * x),
    np.sinh: lambda x, y: np.cosh(x),
    np.cosh: lambda x, y: np.sinh(x),
    np.tanh: lambda x, y: np.cosh(x) ** -2,
    np.arcsinh: lambda x, y: 1 / np.hypot(1, x),
    np.arctanh: lambda x, y: 1 / (1 - x * x),
    special.expit: lambda x, y: y * special.expit(-x),
    special.logit: lambda x, y: 1 / (x * (1 - x)),
    special.ndtr: lambda x, y: np.exp(-x * x / 2) / np.sqrt(2 * np.pi),
}
# The two partial derivatives, from the arguments a and b and the value y.
_BINARY: dict[Any, tuple[Callable[[Any, Any, Any], Any], ...]] = {
    np.add: (lambda a, b, y: 1, lambda a, b, y: 1),
    np.subtract: (lambda a, b, y: 1, lambda a, b, y: -1),
    np.multiply: (lambda a, b, y: b, lambda a, b, y: a),
    np.divide: (lambda a, b, y: 1 / b, lambda a, b, y: -y / b),
    np.power: (lambda a, b, y: chain(a ** (b - 1.0), b), lambda a, b, y: y * np.log(a)),
    np.remainder: (lambda a, b, y: 1, lambda a, b, y: -(a // b)),
}
_STEPS = {
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.floor, np.ceil, np.rint, np.trunc, np.sign, np.floor_divide, np.heaviside),
}
FUNCTIONS = {function.__name__: function for function in (*_UNARY, np.absolute)}


class Dual(NDArrayOperatorsMixin):
    """A `value` and its `slope`. Whatever would lose the slope raises a TypeError instead.

    At a kink the slope is that of an increase. `steps` collects the functions met that can jump.
    """

    __pandas_priority__ = 10_000  # so that `series * dual` comes here

    def __init__(self, value: Any, slope: Any, steps: list[Any]) -> None:
        self.value, self.slope, self.steps = value, slope, steps

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **keywords: Any) -> Any:
        if method != "__call__" or keywords:
            return NotImplemented
        values = [np.asarray(value_of(x), float) for x in args]
        y = ufunc(*values)
        if ufunc in _STEPS or ufunc is np.remainder:
            self.steps.append(ufunc)
        if ufunc in _STEPS or ufunc in (np.isnan, np.isfinite, np.isinf):
            return y
        if ufunc in (np.absolute, np.fabs):
            return np.maximum(self, -self)
        if ufunc in (np.maximum, np.minimum):
            (a, b), (da, db) = values, map(slope_of, args)
            slope = np.where(a == b, ufunc(da, db), np.where(y == a, da, db))
            return Dual(y, slope, self.steps)
        rules: Sequence[Any] = (_UNARY[ufunc],) if ufunc in _UNARY else _BINARY.get(ufunc, ())
        if not rules:
            return NotImplemented
        varying = [(rule, x) for rule, x in zip(rules, args, strict=True) if isinstance(x, Dual)]
        return Dual(y, sum(chain(rule(*values, y), x.slope) for rule, x in varying), self.steps)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        if function is np.clip:
            return Dual.clip(*args, **keywords)
        if function is np.where and not isinstance(args[0], Dual):
            value, slope = (np.where(args[0], *map(of, args[1:])) for of in (value_of, slope_of))
            return Dual(value, slope, self.steps)
        return NotImplemented

    def __array__(self, *args: Any, **keywords: Any) -> Any:
        raise TypeError("an array would lose the derivative")

    def __bool__(self) -> bool:
        raise TypeError("a truth value would lose the derivative")

    def __getattr__(self, name: str) -> Any:
        """numpy calls `.exp()` on each entry of an array of objects."""
        if name not in FUNCTIONS:
            raise AttributeError(name)
        return partial(FUNCTIONS[name], self)

    def clip(self, lower: Any = None, upper: Any = None) -> Any:
        raised = self if lower is None else np.maximum(self, lower)
        return raised if upper is None else np.minimum(raised, upper)

    def fillna(self, value: Any) -> Any:
        return np.where(np.isnan(self.value), value, self)


def value_of(number: Any) -> Any:
    return number.value if isinstance(number, Dual) else number


def slope_of(number: Any) -> Any:
    return number.slope if isinstance(number, Dual) else 0.0


def chain(outer: Any, inner: Any) -> Any:
    """The chain rule, in which what does not move has no slope, however steep the function."""
    product = outer * inner
    return product if np.isfinite(product).all() else np.where(inner == 0, 0.0, product)
