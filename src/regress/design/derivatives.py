"""The derivative of one factor with respect to a raw variable, and whether the factor jumps."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from regress.data.columns import as_float, gaps
from regress.data.frame import Frame
from regress.data.labels import Labels
from regress.design import logic
from regress.design.design import Design
from regress.design.factors import Factor
from regress.design.functions import FUNCTIONS
from regress.design.interpreter import Interpreter
from regress.design.scope import dotted
from regress.errors import RegressError, count
from regress.numerics import Floats, Ints
from regress.numerics.differences import jumps, richardson
from regress.numerics.dual import Dual, slope_of, value_of

_GAP_TESTS = ("isna", "isnull", "notna", "notnull", "isnan")


@dataclass(frozen=True)
class Derivative:
    design: Design
    factor: Factor
    variable: str
    reach: float = 1  # the variable's range, from which differences start

    @property
    def is_categorical(self) -> bool:
        return self.factor.label in self.design.levels

    def on(self, frame: Frame) -> Floats:
        """In the shape of the factor's values. It is zero where a gap in them was filled."""
        if self.factor.is_column:
            return np.ones(len(frame))
        values = self._values(frame)
        slopes = self._exact(frame, values, [])
        why = "is infinite or undefined"
        if slopes is None:
            slopes, why = self._by_differences(frame, values), "cannot be found accurately"
        failed = ~np.isfinite(slopes.reshape(len(frame), -1)).all(axis=1)
        if failed.any():
            if rows := int((failed & ~gaps(values)).sum()):
                raise RegressError(
                    f"The slope of {self.factor.label} in {self.variable} {why} in "
                    f"{count(rows, 'row')}. Choose other values with at=, or ask for a discrete "
                    "change, such as change=1."
                )
            slopes = np.nan_to_num(slopes)
        return np.where(gaps(values), 0, slopes.T).T if self.design.evaluator.fills else slopes

    def is_smooth(self, frame: Frame) -> bool:
        """Whether the factor is known to have an exact derivative and no steps."""
        if self.is_categorical:
            node = self.factor.node
            return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _GAP_TESTS
        steps: list[Any] = []
        return self._exact(frame, self._values(frame), steps) is not None and not steps

    def has_steps(self, frame: Frame, values: Floats) -> bool:
        """Between sorted `values` of the variable. The hinge (x > 6) * (x - 6) has none."""
        if self.is_categorical:
            return True
        steps: list[Any] = []
        self._exact(frame, self._values(frame), steps)
        # A search could miss a jump at a single value, or one that only rare rows have.
        is_alone = len(self.design.evaluator.scope.variables[self.factor.label]) == 1
        if np.equal in steps or (steps and not is_alone):
            return True
        return len(values) > 1 and self._jumps(frame, values[:-1], values[1:])

    def jumps_at(self, frame: Frame, value: float) -> bool:
        margin = np.full(len(frame), 1e-7 * self.reach)
        return self._jumps(frame, value - margin, value + margin)

    def _jumps(self, frame: Frame, low: Floats, high: Floats) -> bool:
        def along(points: Floats) -> Floats:
            rows = np.arange(len(points)) // (len(points) // len(low)) % len(frame)
            return self._values(self._moved(frame.take(rows), points))

        return bool(jumps(along, low, high).any())

    def _values(self, frame: Frame) -> Floats:
        values = self.design.evaluator.unfilled(self.factor, frame).values
        if self.is_categorical:
            labels = values if isinstance(values, Labels) else Labels.of(values)
            return labels.recode(self.design.levels[self.factor.label]).codes.astype(float)
        return as_float(values.decode() if isinstance(values, Labels) else values)

    def _moved(self, frame: Frame, points: Floats) -> Frame:
        return frame.assign({self.design.evaluator.scope.columns[self.variable]: points})

    def _exact(self, frame: Frame, values: Floats, steps: list[Any]) -> Floats | None:
        """None unless dual numbers pass through the factor and give the same values."""
        evaluator = self.design.evaluator
        memory = evaluator.memory.get(self.factor.label, {})
        interpreter = _Forward(frame, evaluator.scope, memory, variable=self.variable, steps=steps)
        try:
            result = interpreter.run(self.factor.node)
            found = as_float(value_of(result))
        except Exception:  # the caller's code may fail on a dual number in any way
            return None
        if found.shape != values.shape or not (
            (found == values).all() or np.allclose(found, values, 1e-12, 0, equal_nan=True)
        ):
            return None
        return np.broadcast_to(slope_of(result), values.shape)

    def _by_differences(self, frame: Frame, values: Floats) -> Floats:
        held = self.design.evaluator.scope.columns[self.variable]
        points = as_float(frame.values(held))
        slopes = np.full(values.shape, np.nan).reshape(len(frame), -1)

        def settle(chosen: Ints, step: float) -> Floats:
            def moved(rows: Ints, h: float) -> Floats:
                own = chosen[rows]
                try:
                    found = self._values(self._moved(frame.take(own), points[own] + h))
                except RegressError:  # the step left the function's domain
                    return np.full((len(own), slopes.shape[1]), np.nan)
                return found.reshape(len(own), -1)

            # Steps that are powers of two add to a value with little or no rounding.
            with np.errstate(all="ignore"):
                return richardson(moved, len(chosen), step)

        # Forwards, and then backwards for rows at a step or at the end of the domain.
        for sign in (1, -1):
            if len(left := np.flatnonzero(gaps(slopes) & ~gaps(values))):
                slopes[left] = settle(left, sign * 2.0 ** np.floor(np.log2(self.reach / 8)))
        return slopes.reshape(values.shape)


@dataclass(kw_only=True)
class _Forward(Interpreter):
    """Evaluates a factor with one variable as a dual number."""

    variable: str
    steps: list[Any] = field(default_factory=list)

    def visit(self, node: ast.expr) -> Any:
        value = super().visit(node)
        if dotted(node) != self.variable:
            return value
        return Dual(value, np.ones(len(value)), self.steps)

    def compare(self, op: ast.cmpop, left: Any, right: Any) -> Any:
        if isinstance(left, Dual) or isinstance(right, Dual):
            is_order = isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE)
            self.steps.append(np.less if is_order else np.equal)
        return super().compare(op, value_of(left), value_of(right))

    def call(self, node: ast.Call, function: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
        if function is np.where and any(isinstance(x, Dual) for x in args):
            value = super().call(node, function, [args[0], *map(value_of, args[1:])], keywords)
            return Dual(value, logic.where(args[0], *map(slope_of, args[1:])), self.steps)
        return super().call(node, function, args, keywords)

    def _transform(
        self, place: Any, function: Any, args: list[Any], keywords: dict[str, Any]
    ) -> Any:
        x, *rest = args
        if not isinstance(x, Dual):
            return super()._transform(place, function, args, keywords)
        value = as_float(super()._transform(place, function, [x.value, *rest], keywords))
        state = dict(self.memory[place])

        def transform(points: Floats) -> Floats:
            columns = function(points, *rest, **keywords, _state=state)
            return np.column_stack(list(columns.values()))

        if function is FUNCTIONS["poly"]:
            slope = _poly(x.value, state, value.shape[1])
        elif function is FUNCTIONS["bs"] and len(rest) < 3:
            slope = _basis_spline(x.value, state, keywords, value.shape[1], self.steps)
        elif function in (FUNCTIONS["cr"], FUNCTIONS["cc"]):
            slope = _cubic_spline(x.value, state, keywords, transform)
        elif function in (FUNCTIONS["center"], FUNCTIONS["scale"], FUNCTIONS["standardize"]):
            return Dual(value, x.slope / (1 if state["scale"] is None else state["scale"]), x.steps)
        else:
            raise TypeError("the transform has no known derivative")
        return Dual(value, (slope.T * x.slope).T, self.steps)


def _poly(x: Floats, state: dict[str, Any], degree: int) -> Floats:
    """The derivative of the three-term recurrence; a raw polynomial has no state."""
    if "alpha" not in state:
        return np.array([k * x ** (k - 1) for k in range(1, degree + 1)]).T
    norms, zeros = state["norms2"], np.zeros(len(x))
    values, slopes = [zeros, zeros + 1], [zeros, zeros]
    for k in range(degree):
        centred, ratio = x - state["alpha"][k], norms[k] / norms[k - 1] if k else 0
        slopes.append(values[-1] + centred * slopes[-1] - ratio * slopes[-2])
        values.append(centred * values[-1] - ratio * values[-2])
    return np.array([slope / np.sqrt(norms[k]) for k, slope in enumerate(slopes[2:], 1)]).T


def _basis_spline(
    x: Floats, state: dict[str, Any], options: dict[str, Any], width: int, steps: list[Any]
) -> Floats:
    knots, degree = state["knots"], options.get("degree", 3)
    inner = knots[degree + 1 : -degree - 1]
    if any(inner.count(knot) > degree for knot in inner):
        steps.append(np.floor)
    columns = np.eye(len(knots) - degree - 1)[:, -width:]
    slopes = scipy.interpolate.BSpline(knots, columns, degree)(x, 1)
    return _flat_outside(slopes, x, knots, options)


def _cubic_spline(
    x: Floats, state: dict[str, Any], options: dict[str, Any], transform: Callable[..., Floats]
) -> Floats:
    """Such a spline is fixed by its values at the knots. A natural one is straight beyond them."""
    knots, ends = np.array(state["knots"]), "periodic" if state["cyclic"] else "natural"
    values = transform(knots)
    if state["cyclic"]:
        values[-1] = values[0]
    spline = scipy.interpolate.CubicSpline(knots, values, bc_type=ends)
    slopes = spline(x if state["cyclic"] else np.clip(x, knots[0], knots[-1]), 1)
    return _flat_outside(slopes, x, knots, options)


def _flat_outside(slopes: Floats, x: Floats, knots: Any, options: dict[str, Any]) -> Floats:
    if options.get("extrapolation") in ("clip", "zero"):
        slopes[(x < knots[0]) | (x > knots[-1])] = 0
    return slopes
