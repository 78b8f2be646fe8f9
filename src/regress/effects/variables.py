"""The raw variables behind the regressors, and rows with some of them changed."""

import ast
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import as_float, gaps, is_dictionary, is_numeric
from regress.data.frame import Frame
from regress.data.labels import Labels, find, in_order
from regress.data.rows import Rows
from regress.design import new_data
from regress.design.coding import Product
from regress.design.contrasts import code
from regress.design.factors import Factor
from regress.design.operations import OPAQUE
from regress.design.sample import Sample
from regress.design.scope import dotted
from regress.design.variables import MISSING
from regress.errors import RegressError, listing, suggest
from regress.numerics import Floats, Ints


class NoEffectError(RegressError):
    """The variable has no effect of the kind that was asked for."""


@dataclass(frozen=True, eq=False)
class RawVariable:
    sample: Sample
    name: str
    factors: Sequence[Factor]  # those of the regressors that read it

    @classmethod
    def all(cls, sample: Sample) -> dict[str, "RawVariable"]:
        formula, reads = sample.design.formula, sample.design.evaluator.scope.variables
        factors: dict[str, list[Factor]] = {}
        terms = formula.exogenous + formula.endogenous
        for factor in dict.fromkeys(factor for term in terms for factor in term.factors):
            for name in reads[factor.label]:
                factors.setdefault(name, []).append(factor)
        return {name: cls(sample, name, own) for name, own in factors.items()}

    @classmethod
    def named(cls, name: Any, known: Mapping[str, "RawVariable"]) -> "RawVariable":
        if not isinstance(name, str) or name not in known:
            raise RegressError(
                f"No regressor is made from a column {name!r}. "
                + (suggest(name, known) if known else "The model has only an intercept.")
            )
        return known[name]

    @property
    def held(self) -> str:
        return self.sample.spec.scope.columns[self.name]

    @cached_property
    def products(self) -> list[Product]:
        design, labels = self.sample.design, {factor.label for factor in self.factors}
        end = design.regressors[-1]
        return [p for p in design.products if p.start <= end and not labels.isdisjoint(p.suffixes)]

    @cached_property
    def companions(self) -> set[str]:
        """The variables on which its columns depend, itself among them."""
        reads = self.sample.design.evaluator.scope.variables
        return {name for p in self.products for label in p.suffixes for name in reads[label]}

    @cached_property
    def is_opaque(self) -> bool:
        """Whether its columns may depend on more than its companions, as on `df.post`."""
        memory = self.sample.design.evaluator.memory
        return any(OPAQUE in memory.get(label, ()) for p in self.products for label in p.suffixes)

    @cached_property
    def example(self) -> Rows:
        """A few rows in which it has a value."""

        def first(rows: Rows) -> Rows | None:
            present = np.flatnonzero(~gaps(self.column(rows)))
            chosen = present[:: len(present) // 32 + 1]
            return taken(narrowed(rows, [self]), chosen) if len(chosen) else None

        rows = self.sample.parts.first(first)
        if rows is None:
            raise NoEffectError(f"{self.name} is missing in every row used.")
        return rows

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, and enters as such."""
        if self._direct is not None:
            return False
        return self._dtype.kind in "fiu" or is_numeric(self.column(self.example))

    @property
    def is_dated(self) -> bool:
        """Whether terms are computed from its dates or durations, as in `day.dt.month`."""
        return self._direct is None and self.levels.dtype.kind in "mM"

    @cached_property
    def levels(self) -> pd.Index:
        """Its labels among the rows used, the baseline first."""
        design = self.sample.design
        if self._direct is None:
            levels = self.sample.parts.reduce(
                lambda rows: Labels.of(self.column(rows)).occurring(),
                lambda a, b: a.append(b).unique(),
            )
            return ordered(levels, self._categories)
        levels = design.levels[self._direct]
        columns = code(design.kinds[self._direct].contrasts, levels.tolist(), True).columns
        if columns is not None:
            levels = levels[np.argsort(columns)]
        return levels.drop(MISSING) if self._direct in design.evaluator.fills else levels

    @cached_property
    def support(self) -> Floats:
        """A few hundred of its values in order, the least and the greatest among them."""

        def thinned(*parts: Floats) -> Floats:
            values = np.unique(np.concatenate(parts))
            return np.append(values[:-1][:: len(values) // 256 + 1], values[-1:])

        def of(rows: Rows) -> Floats:
            values = as_float(self.column(rows))
            values = values[np.isfinite(values)]
            ends = np.array([values.min(), values.max()] if len(values) else [])
            return thinned(values[:: len(values) // 4096 + 1], ends)

        return self.sample.parts.reduce(of, thinned)

    def column(self, rows: Rows) -> Any:
        values = rows.frame.values(self.held)
        return values if rows.positions is None else values[rows.positions]

    def checked(self, value: Any) -> Any:
        """A value to which the user would set it."""
        if self.is_numeric:
            is_huge = isinstance(value, int) and abs(value) > 1e300  # too much for float()
            if (
                not isinstance(value, int | float | np.number)
                or is_huge
                or not math.isfinite(value)
            ):
                raise RegressError(f"{self.name} takes finite numbers, not {value!r}.")
            return value if math.fabs(value) < 2**63 else float(value)
        place = find(self.levels, pd.Index([value]))[0] if pd.api.types.is_scalar(value) else -1
        if place < 0:
            raise RegressError(
                f"{self.name} has no level {value!r} among the rows used. "
                f"Its levels are {listing(map(repr, self.levels[:1000].tolist()), 12)}."
            )
        return self.levels[place]

    def as_column(self, values: Any) -> Any:
        """Checked values as an array, with labels of the column's own type."""
        if self.is_numeric:
            return np.asarray(values)
        array, places = self._stored_levels
        return array.take([places[value] for value in values])

    def require_changeable(self) -> None:
        scope = self.sample.spec.scope
        for factor in (factor for factor in self.factors if factor.label in scope.shifted):
            raise NoEffectError(
                f"{self.name} enters {factor.label}, so its effect depends on how long a change "
                "lasts. Combine the coefficients with t_test or delta, or make that term a column."
            )
        try:
            new_data.refuse_cross_row(self.sample, list(self.factors))
        except RegressError as error:
            raise NoEffectError(str(error)) from error

    @property
    def is_absorbed(self) -> bool:
        reads = self.sample.spec.scope.variables
        return any(self.name in reads[f.label] for f in self.sample.design.formula.absorbed)

    @property
    def _dtype(self) -> Any:
        return self.sample.spec.source.held.dtype(self.held)

    @cached_property
    def _categories(self) -> pd.CategoricalDtype | None:
        return new_data.categories(self.sample, self.held)

    @cached_property
    def _stored_levels(self) -> tuple[Any, dict[Any, int]]:
        levels, dtype = self.levels.tolist(), self._dtype
        if dtype == "category" or is_dictionary(dtype):
            dtype = self._categories or "category"
        return pd.Series(levels, dtype=dtype).array, {x: i for i, x in enumerate(levels)}

    @cached_property
    def _direct(self) -> str | None:
        """The categorical factor whose levels are its own values: `g` or `C(g)`."""
        for factor in self.factors:
            node = factor.node
            if isinstance(node, ast.Call) and dotted(node.func) == "C" and node.args:
                node = node.args[0]
            if dotted(node) == self.name and factor.label in self.sample.design.levels:
                return factor.label
        return None


def ordered(levels: pd.Index, dtype: pd.CategoricalDtype | None) -> pd.Index:
    """As their column's type declares them, or else sorted."""
    if dtype is not None and levels.isin(dtype.categories).all():
        return dtype.categories[dtype.categories.isin(levels)]
    return in_order(levels)


def narrowed(rows: Rows, variables: Sequence[RawVariable]) -> Rows:
    """With only those raw columns that a change in these variables needs."""
    stored = {}
    for variable in variables:
        scope = variable.sample.design.evaluator.scope
        for name in (name for f in variable.factors for name in scope.variables[f.label]):
            stored[scope.columns[name]] = rows.frame.stored[scope.columns[name]]
    return replace(rows, frame=Frame(stored, rows.frame.index))


def taken(rows: Rows, chosen: Ints | None = None) -> Rows:
    """Some of the rows, with no others left in their frame."""
    if chosen is None and rows.positions is None:
        return rows
    chosen = np.arange(len(rows)) if chosen is None else chosen
    positions = chosen if rows.positions is None else rows.positions[chosen]
    return replace(
        rows,
        frame=rows.frame.take(positions),
        positions=None,
        numbers={name: values[positions] for name, values in rows.numbers.items()},
        labels={name: labels.take(chosen) for name, labels in rows.labels.items()},
        weights=None if rows.weights is None else rows.weights[chosen],
    )


def assigned(rows: Rows, settings: Mapping[RawVariable, Any], codes: Ints | None = None) -> Rows:
    """Rows that were `taken`, with each variable set to its first value, or to those at `codes`."""
    if not settings:
        return rows
    codes = np.zeros(len(rows), np.intp) if codes is None else codes
    columns = {v.held: v.as_column(values).take(codes) for v, values in settings.items()}
    factors = list(dict.fromkeys(factor for variable in settings for factor in variable.factors))
    new = new_data.encode(next(iter(settings)).sample, rows.frame.assign(columns), factors)
    if len(new) < len(rows):
        raise RegressError(
            f"With the new {listing(v.name for v in settings)}, the model has no value: "
            f"{new.ledger.reasons}. Stay within the data."
        )
    labels: dict[Any, Labels] = {
        f.label: new.labels[f.label] for f in factors if f.label in new.labels
    }
    numbers = {f.label: new.numbers[f.label] for f in factors if f.label not in labels}
    return replace(
        rows, frame=new.frame, numbers={**rows.numbers, **numbers}, labels={**rows.labels, **labels}
    )
