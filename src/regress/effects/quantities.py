"""What can be averaged over rows: a prediction, a slope or a discrete change."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from regress.data.columns import as_float
from regress.data.rows import Rows
from regress.design.coding import Product
from regress.design.derivatives import Derivative
from regress.design.design import Design
from regress.design.scope import dotted
from regress.effects.variables import NoEffectError, RawVariable, assigned
from regress.errors import RegressError, listing
from regress.numerics import Floats
from regress.numerics.blocks import Block

# Rows of the design, or of a derivative or difference of it, served a span at a time.
Piece: TypeAlias = Callable[[slice], Block]
_LOGARITHMS = {"log": 1.0, "log2": np.log(2), "log10": np.log(10)}


@dataclass(frozen=True, eq=False)
class Quantity(ABC):
    """In each row, a combination of the coefficients."""

    design: Design
    name: str
    variable: RawVariable | None

    @abstractmethod
    def piece(self, rows: Rows) -> Piece: ...

    def is_fixed_by(self, names: set[str]) -> bool:
        """Whether it is the same in all rows that agree in these variables."""
        variable = self.variable
        return variable is not None and variable.companions <= names and not variable.is_opaque

    @property
    def base(self) -> "Level":
        """The prediction from which it starts."""
        return Level(self.design, self.name, self.variable)

    def relative(self, own: Floats, base: Floats) -> tuple[Floats, Floats, Floats]:
        """It as a change in the log of the prediction, and that change's partial derivatives."""
        return own / base, 1 / base, -own / base**2


@dataclass(frozen=True, eq=False)
class Level(Quantity):
    settings: Mapping[RawVariable, Any] | None = None

    def piece(self, rows: Rows) -> Piece:
        rows = assigned(rows, self.settings or {})

        def piece(span: slice) -> Block:
            block = self.design.block(rows, span)
            block.dense[:, -1] = 0  # the response
            return block

        return piece

    def is_fixed_by(self, names: set[str]) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Slope(Quantity):
    variable: RawVariable
    derivatives: Sequence[Derivative]
    steps: Sequence[Derivative]
    in_logs: bool  # per unit of the variable's logarithm

    @classmethod
    def of(cls, variable: RawVariable, in_logs: bool = False) -> "Slope":
        design, derivatives, steps = variable.sample.design, [], []
        for factor in variable.factors:
            if factor.label in design.evaluator.indicators:
                continue
            derivative = Derivative(design, factor, variable.name)
            if not factor.is_column and not derivative.is_smooth(variable.example.frame):
                derivative = replace(derivative, reach=float(np.ptp(variable.support)) or 1)
                steps += [derivative] * derivative.has_steps(
                    variable.example.frame, variable.support
                )
            derivatives += [derivative] * (not derivative.is_categorical)
        return cls(design, variable.name, variable, derivatives, steps, in_logs)

    def piece(self, rows: Rows) -> Piece:
        """The product rule: each factor in turn gives way to its derivative."""
        terms = []
        for derivative in self.derivatives:
            label, slopes = derivative.factor.label, derivative.on(rows.frame)
            if self.in_logs:
                slopes = (slopes.T * as_float(self.variable.column(rows))).T
            own = replace(rows, numbers={**rows.numbers, label: slopes})
            terms += [(1, p, own) for p in self.variable.products if label in p.suffixes]
        return _signed_sum(self.design, terms)

    def refuse_step_at(self, value: float) -> None:
        for step in self.steps:
            if step.jumps_at(self.variable.example.frame, value):
                raise RegressError(
                    f"{step.factor.label} has a step at {self.name} = {value:g}, where there is no "
                    f"slope. {self.way_out}"
                )

    @property
    def about_steps(self) -> str:
        steps = listing(step.factor.label for step in self.steps)
        return f"{self.name} enters through a step in {steps}"

    @property
    def way_out(self) -> str:
        return "Ask for a discrete change, such as change=1 or change=(low, high)."


@dataclass(frozen=True, eq=False)
class Change(Quantity):
    """From `start` to `end` or, without a start, from each row's own value up by `end`."""

    variable: RawVariable
    start: Any
    end: Any

    @classmethod
    def of(cls, variable: RawVariable, change: Any) -> list["Change"]:
        """`change` is a pair or a step. Without one, each level is compared with the baseline."""
        design, name = variable.sample.design, variable.name
        if change is None:
            if variable.is_dated:
                raise NoEffectError(f"{name} holds dates. Compare two with change=(from, to).")
            baseline, *others = variable.levels
            pairs = [(baseline, level) for level in others]
        elif isinstance(change, tuple | list) and len(change) == 2:
            pairs = [(variable.checked(change[0]), variable.checked(change[1]))]
        elif variable.is_numeric and np.isscalar(change):
            return [cls(design, f"{name}({variable.checked(change):+g})", variable, None, change)]
        else:
            raise RegressError(
                f"change={change!r} does not suit {name}. Give a pair (from, to) or, for a numeric "
                "variable, one step."
            )
        if not pairs:
            raise NoEffectError(f"{name} has only one level in the sample, so it has no contrasts.")
        return [cls(design, f"{name}({text(b)} vs {text(a)})", variable, a, b) for a, b in pairs]

    def piece(self, rows: Rows) -> Piece:
        variable = self.variable
        if self.start is None:
            ends = as_float(variable.column(rows)) + self.end
            before, after = rows, assigned(rows, {variable: ends}, np.arange(len(rows)))
        else:
            before, after = (assigned(rows, {variable: [x]}) for x in (self.start, self.end))
        sides = ((1, after), (-1, before))
        return _signed_sum(
            self.design, [(s, p, own) for p in variable.products for s, own in sides]
        )

    def is_fixed_by(self, names: set[str]) -> bool:
        return super().is_fixed_by(names if self.start is None else names | {self.variable.name})

    @property
    def base(self) -> Level:
        settings = {} if self.start is None else {self.variable: [self.start]}
        return Level(self.design, self.name, self.variable, settings)

    def relative(self, own: Floats, base: Floats) -> tuple[Floats, Floats, Floats]:
        return np.log1p(own / base), 1 / (base + own), -own / (base * (base + own))


def _signed_sum(design: Design, terms: Sequence[tuple[int, Product, Rows]]) -> Piece:
    """The sum of some products' columns, each on its own rows, with a sign. The rest are zero."""
    dense = [term for term in terms if not term[1].is_sparse()]
    at = np.array(sorted({0, *(p.start + j for _, p, _ in dense for j in range(p.width))}))

    def piece(span: slice) -> Block:
        columns = np.zeros((len(at), span.stop - span.start))
        for sign, product, rows in dense:
            own = columns[np.searchsorted(at, product.start) :][: product.width]
            (np.add if sign > 0 else np.subtract)(own, product.dense(rows, span).T, own)
        dummies = tuple(
            replace(product, scale=sign * product.scale).dummies(rows, span, design.width)
            for sign, product, rows in terms
            if product.is_sparse()
        )
        return Block(columns.T, at, design.width, dummies)

    return piece


def logged_response(design: Design) -> tuple[str, float] | None:
    """For a response such as `log(y)`: y, and the factor that makes it a natural logarithm."""
    match design.formula.response.node:
        case ast.Call(function, [argument], []):
            name = str(dotted(function)).removeprefix("np.").removeprefix("numpy.")
            own = design.evaluator.scope.objects.get(name)
            if name in _LOGARITHMS and own in (None, getattr(np, name)):
                return ast.unparse(argument), _LOGARITHMS[name]
    return None


def text(value: Any, digits: int = 10) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float | np.floating) else str(value)
