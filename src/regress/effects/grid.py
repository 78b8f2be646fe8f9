"""Where effects are taken: the values that `at` sets, and the groups that `by` makes."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import as_float
from regress.data.labels import find
from regress.data.rows import Grouping, Rows
from regress.design.new_data import categories
from regress.design.sample import Sample
from regress.design.selection import Needs
from regress.effects.variables import RawVariable, assigned, ordered, taken
from regress.errors import RegressError, listing
from regress.numerics import Floats, Ints

MAX_ESTIMATES = 10_000
_BATCH = 20_000  # rows evaluated at once; on fewer, pandas would take most of the time
_MEAN = ("mean", "means")


@dataclass(frozen=True)
class Groups:
    """Sorted by label. Without `by`, all rows make one group."""

    sample: Sample  # with the grouping in its rows
    grouping: Grouping
    places: Ints  # of each of its codes
    labels: Sequence[tuple[str, list[Any]]] = ()  # each column's name, and its value in each group

    @classmethod
    def of(cls, sample: Sample, by: Any) -> "Groups":
        source, names = sample.spec.source, []
        for column in [] if by is None else by if isinstance(by, list | tuple) else [by]:
            source, name = source.attach("by", column)
            names.append(name)
        if not (grouping := tuple(dict.fromkeys(names))):
            return cls(sample, (), np.zeros(1, np.intp))
        try:
            sample = sample.with_columns(source, Needs((grouping,)))
        except RegressError as error:
            raise RegressError(
                f"by={listing(map(source.label, grouping))} needs a label in every row of the fit. "
                "Fill the gaps with a label of their own."
            ) from error
        refuse_too_many(len(levels := sample.groups[grouping]))
        columns = {name: levels.get_level_values(j) for j, name in enumerate(grouping)}
        ranks = [
            find(ordered(own.unique(), categories(sample, name)), own)
            for name, own in columns.items()
        ]
        order = np.lexsort(ranks[::-1])
        labels = [(source.label(name), own[order].tolist()) for name, own in columns.items()]
        return cls(sample, grouping, np.argsort(order), labels)

    def __len__(self) -> int:
        return len(self.places)

    def codes(self, rows: Rows) -> Ints:
        if not self.grouping:
            return np.zeros(len(rows), np.intp)
        return self.places.take(rows.codes(self.grouping))

    def means(self, variables: Sequence[RawVariable]) -> Floats:
        """Weighted, of each variable (rows) in each group (columns), wherever it has a value."""

        def totals(rows: Rows) -> Floats:
            codes, sums = self.codes(rows), np.zeros((2, len(variables), len(self)))
            weights = rows.weights_or_ones
            for j, values in enumerate(as_float(v.column(rows)) for v in variables):
                present = np.isfinite(values)
                sums[0, j] = np.bincount(codes, np.where(present, values * weights, 0), len(self))
                sums[1, j] = np.bincount(codes, present * weights, len(self))
            return sums

        with np.errstate(invalid="ignore"):
            return np.divide(*self.sample.parts.reduce(totals))


@dataclass(frozen=True)
class Grid:
    """A cell for each point in each group, with the groups varying fastest."""

    groups: Groups
    points: int
    values: Mapping[RawVariable, list[Any]]  # in each cell
    averaged: Sequence[str] = ()  # the variables that stand at their means throughout
    at_means: bool = False

    @classmethod
    def of(cls, sample: Sample, known: Mapping[str, RawVariable], at: Any, by: Any) -> "Grid":
        if at_means := isinstance(at, str) and at.casefold() in _MEAN:
            shifted = sample.spec.scope.shifted
            at = {
                name: "mean"
                for name, variable in known.items()
                if variable.is_numeric and not {f.label for f in variable.factors} <= shifted
            }
        if not isinstance(at, Mapping | pd.DataFrame | None):
            raise RegressError(
                f"at={at!r} is not known. Give a dict such as {{'x': [1, 2]}}, a frame with a row "
                "for each point, or 'means'."
            )
        variables = [RawVariable.named(name, known) for name in ([] if at is None else at)]
        for variable in variables:
            variable.require_changeable()
        groups = Groups.of(sample, by)
        points = _points(at, [v.name for v in variables], len(groups))
        given = dict(zip(variables, zip(*points, strict=True), strict=True))
        is_mean = {
            v: [isinstance(x, str) and x in _MEAN and v.is_numeric for x in own]
            for v, own in given.items()
        }
        wanted = [v for v in variables if any(is_mean[v])]
        means = dict(zip(wanted, groups.means(wanted).tolist(), strict=True)) if wanted else {}
        values: dict[RawVariable, list[Any]] = {v: [] for v in variables}
        for v, cells in values.items():
            for value, stands_for_mean in zip(given[v], is_mean[v], strict=True):
                cells += means[v] if stands_for_mean else [v.checked(value)] * len(groups)
        averaged = [v.name for v in wanted if all(is_mean[v])]
        return cls(groups, len(points), values, averaged, at_means)

    def __len__(self) -> int:
        return self.points * len(self.groups)

    def copies(self, rows: Rows) -> Iterator[tuple[Rows, Ints, slice]]:
        """The rows set to each point, some points at a time, with their codes among those cells."""
        if not len(rows):
            return
        size, groups, step = len(self.groups), self.groups.codes(rows), _BATCH // len(rows) + 1
        for start in range(0, self.points, step):
            points = min(step, self.points - start)
            own = rows if points == 1 else taken(rows, np.tile(np.arange(len(rows)), points))
            codes = np.add.outer(np.arange(points) * size, groups).ravel()
            cells = slice(start * size, (start + points) * size)
            yield assigned(own, {v: x[cells] for v, x in self.values.items()}, codes), codes, cells

    def columns(self) -> dict[str, list[Any]]:
        """The `at` values and `by` labels of each cell."""
        columns = {variable.name: own for variable, own in self.values.items()}
        for name, own in self.groups.labels:
            columns[f"{name} (group)" if name in columns else name] = own * self.points
        return columns


def _points(at: Any, names: Sequence[str], groups: int) -> list[tuple[Any, ...]]:
    """A frame's rows, or all combinations of a dict's values."""
    axes = [at[name] if pd.api.types.is_list_like(at[name]) else [at[name]] for name in names]
    axes = [own if hasattr(own, "__len__") else list(own) for own in axes]
    is_frame = isinstance(at, pd.DataFrame) and names
    refuse_too_many(groups * (size := len(at) if is_frame else math.prod(map(len, axes))))
    if not size:
        raise RegressError("at= has no values in it. Give at least one for each variable.")
    return list(zip(*axes, strict=True) if is_frame else itertools.product(*axes))


def refuse_too_many(estimates: int) -> None:
    if estimates > MAX_ESTIMATES:
        raise RegressError(
            f"That makes {estimates:,} estimates, and the limit is {MAX_ESTIMATES:,}. Ask for "
            "fewer values, levels or groups, or use row_effects for an effect in each row."
        )
