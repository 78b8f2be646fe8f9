"""The delta method: smooth functions of estimates, with the covariance of their linearisation."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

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
_FORMS = "Give delta text such as 'x / z', a list or dict of texts, or a function of the estimates."


def delta(estimates: Estimates, expression: Any) -> Estimates:
    """`expression` is text, a list or dict of texts, or a function of a Series of the estimates."""
    function = expression if callable(expression) else _from_text(expression, estimates)
    with np.errstate(all="ignore"):
        # A caller's own errors surface here, on plain numbers.
        results = _named(_call(function, estimates, estimates.values))
        names, values = list(results), np.array(list(results.values()), float)
        _require_finite(names, values, "value", estimates)
        try:
            jacobian = _jacobian(function, estimates)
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


def _call(function: Callable[..., Any], estimates: Estimates, entries: Any) -> Any:
    try:
        return function(pd.Series(entries, Names.of(estimates.names), copy=True))
    except KeyError as error:
        known = listing(estimates.names, 12)
        raise RegressError(f"There is no estimate {error}. Choose from {known}.") from error


def _named(result: Any) -> dict[str, Any]:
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


def _jacobian(function: Callable[..., Any], estimates: Estimates) -> Floats:
    size = len(estimates.names)
    duals = np.empty(size, object)
    for j, value in enumerate(estimates.values):
        duals[j] = Dual(value, np.eye(1, size, j)[0], [])
    results = _named(_call(function, estimates, duals))
    return np.array([np.broadcast_to(slope_of(result), size) for result in results.values()])


def _by_differences(function: Callable[..., Any], estimates: Estimates, size: int) -> Floats:
    """Along the gradient's own coordinates, in which no later product magnifies the error."""
    sigma = estimates.variance.sigma or 1

    def at(point: Floats) -> Any:
        try:
            return list(_named(_call(function, estimates, point)).values())
        except (ValueError, ArithmeticError):  # the step left the function's domain
            return [np.nan] * size

    def moved(rows: Any, h: float) -> Floats:
        return np.array([at(estimates.values + h * way) for way in estimates.gradient.T]).T[rows]

    return richardson(moved, size, 4 * sigma)


def _require_finite(names: list[str], rows: Floats, what: str, estimates: Estimates) -> None:
    for name in np.array(names)[~np.isfinite(rows.reshape(len(names), -1)).all(axis=1)]:
        omitted = np.array(estimates.names)[np.isnan(estimates.values)]
        hint = f", or uses {listing(omitted)}, omitted as collinear" if len(omitted) else ""
        raise RegressError(
            f"{name} has no finite {what} at the estimates. Check whether it divides by zero or "
            f"leaves a function's domain{hint}."
        )


def _from_text(given: Any, estimates: Estimates) -> Callable[[pd.Series], Any]:
    texts = list(given.values()) if isinstance(given, Mapping) else given
    texts = texts if isinstance(texts, list | tuple) else [texts]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise RegressError(_FORMS)
    parsed = Parsed(", ".join(texts), estimates.names, list(_FUNCTIONS))
    names = list(given) if isinstance(given, Mapping) else list(map(parsed.words, parsed.items))
    if len(names) != len(parsed.items):
        raise RegressError("Give one expression for each name in the dict.")

    def evaluate(node: ast.expr, entries: Any) -> Any:
        match node:
            case ast.Name():
                return entries[parsed.place(node)]
            case ast.Constant(float() as number):
                return number
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](evaluate(operand, entries))
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](evaluate(left, entries), evaluate(right, entries))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](evaluate(argument, entries))
        raise RegressError(
            f"Cannot read {parsed.words(node)[:200]!r} as a function of the estimates. Write it "
            "like 'x / z' or 'exp(x) - 1'; to test a value, call t_test on the result."
        )

    return lambda entries: {
        name: evaluate(item, entries.to_numpy())
        for name, item in zip(names, parsed.items, strict=True)
    }
