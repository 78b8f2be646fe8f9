"""The delta method: smooth functions of estimates, with the covariance of their linearisation."""

import ast
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from regress.errors import RegressError, listing
from regress.inference.estimates import Estimates
from regress.inference.expressions import Parsed
from regress.inference.names import Names
from regress.numerics import Floats
from regress.numerics.differences import richardson
from regress.numerics.dual import FUNCTIONS, Dual, slope_of, value_of

_FUNCTIONS = {**FUNCTIONS, "abs": np.absolute, "asinh": np.arcsinh}
_OPERATORS: dict[type[ast.AST], Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
# Named results, given a way to look up each estimate by its place.
Function: TypeAlias = Callable[[Callable[[int], Any]], dict[str, Any]]


def delta(estimates: Estimates, expression: Any) -> Estimates:
    """`expression` is text, a list or dict of texts, or a function of a Series of the estimates."""
    function = (_from_callable if callable(expression) else _from_text)(expression, estimates)
    size = len(estimates.names)
    with np.errstate(all="ignore"):
        results = function(estimates.values.__getitem__)  # a caller's own errors surface here
        names, values = list(results), np.array(list(results.values()), float)
        _require_finite(names, values, "value", estimates)
        try:
            duals = function(lambda j: Dual(estimates.values[j], np.eye(1, size, j)[0], []))
            jacobian = np.array([np.zeros(size) + slope_of(dual) for dual in duals.values()])
        except (TypeError, AttributeError, ValueError):  # as from math.exp, which wants a float
            gradient = _by_differences(function, estimates, len(names))
        else:
            _require_finite(names, jacobian, "derivative", estimates)
            gradient = estimates.combine(jacobian)[1]
    _require_finite(names, gradient, "accurate derivative", estimates)
    for name in np.array(names)[~gradient.any(axis=1)]:
        raise RegressError(
            f"{name} does not change with the estimates, so the delta method gives it no standard "
            "error. Use a smooth function of them."
        )
    return Estimates(names, values, gradient, estimates.variance, "Delta method", estimates.notes)


def _by_differences(function: Function, estimates: Estimates, size: int) -> Floats:
    """Along the gradient's own coordinates, in which no later product magnifies the error."""
    sigma = estimates.variance.sigma or 1

    def at(point: Floats) -> Any:
        try:
            return list(function(point.__getitem__).values())
        except (ValueError, ArithmeticError):  # the step left the function's domain
            return [np.nan] * size

    def moved(rows: Any, h: float) -> Floats:
        return np.array([at(estimates.values + h * way) for way in estimates.gradient.T]).T[rows]

    return richardson(moved, size, 4 * sigma)


def _require_finite(names: list[str], rows: Floats, what: str, estimates: Estimates) -> None:
    if not np.isfinite(rows).all():
        name = names[np.argwhere(~np.isfinite(rows))[0, 0]]
        omitted = np.array(estimates.names)[np.isnan(estimates.values)]
        hint = f", or uses {listing(omitted)}, omitted as collinear" if len(omitted) else ""
        raise RegressError(
            f"{name} has no finite {what} at the estimates. Check whether it divides by zero or "
            f"leaves a function's domain{hint}."
        )


def _from_callable(given: Callable[[pd.Series], Any], estimates: Estimates) -> Function:
    def function(entry: Callable[[int], Any]) -> dict[str, Any]:
        entries = np.fromiter(map(entry, range(len(estimates.names))), object)
        entries = entries if isinstance(entries[0], Dual) else entries.astype(float)
        try:
            result = given(pd.Series(entries, Names.of(estimates.names)))
        except KeyError as error:
            known = listing(estimates.names, 12)
            raise RegressError(f"There is no estimate {error}. Choose from {known}.") from error
        if isinstance(result, Mapping | pd.Series):
            items = {str(name): value for name, value in result.items()}
        elif isinstance(result, list | tuple) or np.ndim(value_of(result)):
            items = {f"f[{i}]": value for i, value in enumerate(result)}
        else:
            items = {"f": result}
        values = [np.asarray(value_of(value)) for value in items.values()]
        if not values or any(value.ndim or value.dtype.kind not in "fiu" for value in values):
            raise RegressError("The function must return a number, or a list or dict of numbers.")
        return items

    return function


def _from_text(given: Any, estimates: Estimates) -> Function:
    texts = list(given.values()) if isinstance(given, Mapping) else given
    texts = texts if isinstance(texts, list | tuple) else [texts]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise RegressError(
            "Give delta text such as 'x / z', a list or dict of texts, or a function."
        )
    parsed = Parsed(", ".join(texts), estimates.names, list(_FUNCTIONS))
    names = list(map(str, given) if isinstance(given, Mapping) else map(parsed.words, parsed.items))
    if len(names) != len(parsed.items):
        raise RegressError("Give one expression for each name in the dict.")

    def evaluate(node: ast.expr, entry: Callable[[int], Any]) -> Any:
        match node:
            case ast.Name():
                return entry(parsed.place(node))
            case ast.Constant(float() as number):
                return number
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](evaluate(operand, entry))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](evaluate(left, entry), evaluate(right, entry))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](evaluate(argument, entry))
        raise RegressError(
            f"Cannot read {parsed.words(node)[:200]!r} as a function of the estimates. Write it "
            "like 'x / z' or 'exp(x) - 1'; to test a value, call t_test on the result."
        )

    items = dict(zip(names, parsed.items, strict=True))
    return lambda entry: {name: evaluate(item, entry) for name, item in items.items()}
