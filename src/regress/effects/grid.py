"""Where effects are taken: the values that `at` sets, and the groups that `by` makes."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import as_float
from regress.data.rows import Grouping, Rows
from regress.design.sample import Sample
from regress.design.selection import Needs
from regress.effects.variables import RawVariable, ordered
from regress.errors import RegressError, listing
from regress.numerics import Floats, Ints

MAX_ESTIMATES = 10_000
_MEAN = ("mean", "means")


@dataclass(frozen=True)
class Groups:
    sample: Sample  # with the groups' codes in its rows
    grouping: Grouping
    labels: pd.DataFrame  # a row for each code, sorted by label

    @classmethod
    def of(cls, sample: Sample, by: Any) -> "Groups":
        source, names = sample.spec.source, []
        for column in [] if by is None else by if isinstance(by, list | tuple) else [by]:
            source, name = source.attach("by", column)
            names.append(name)
        if not (grouping := tuple(dict.fromkeys(names))):
            return cls(sample, (), pd.DataFrame(index=range(1)))
        try:
            sample = sample.with_columns(source, Needs((grouping,)))
        except RegressError as error:
            raise RegressError(
                f"by={listing(map(source.label, grouping))} needs a label in every row of the fit. "
                "Fill the gaps with a label of their own."
            ) from error
        labels = sample.groups[grouping].to_frame(index=False).set_axis(grouping, axis=1)
        refuse_too_many(len(labels))
        ranks = [
            ordered(pd.Index(own.unique()), source.held.columns[name]).get_indexer(own)
            for name, own in labels.items()
        ]
        labels = labels.rename(columns=source.label).iloc[np.lexsort(ranks[::-1])]
        return cls(sample, grouping, labels)

    def __len__(self) -> int:
        return len(self.labels)

    def codes(self, rows: Rows) -> Ints:
        return rows.codes(self.grouping) if self.grouping else np.zeros(len(rows), np.intp)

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
    """Each point sets variables to a value, or to an array with each group's mean."""

    groups: Groups
    points: Sequence[Mapping[RawVariable, Any]]
    at_means: bool = False

    @classmethod
    def of(cls, sample: Sample, known: Mapping[str, RawVariable], at: Any, by: Any) -> "Grid":
        at_means = isinstance(at, str) and at.casefold() in _MEAN
        if at_means:
            shifted = sample.spec.scope.shifted
            at = {
                name: "mean"
                for name, variable in known.items()
                if variable.is_numeric and not {f.label for f in variable.factors} <= shifted
            }
        if at is not None and not isinstance(at, Mapping | pd.DataFrame):
            raise RegressError(
                f"at={at!r} is not known. Give a dict such as {{'x': [1, 2]}}, a frame with a row "
                "for each point, or 'means'."
            )
        at = {} if at is None else at
        variables = [RawVariable.named(name, known) for name in at]
        for variable in variables:
            variable.require_changeable()
        groups = Groups.of(sample, by)
        if isinstance(at, pd.DataFrame) and variables:
            refuse_too_many(len(at) * len(groups))
            points = list(zip(*(at[v.name].tolist() for v in variables), strict=True))
        else:
            axes = [at[v.name] for v in variables]
            axes = [own if pd.api.types.is_list_like(own) else [own] for own in axes]
            axes = [own if hasattr(own, "__len__") else list(own) for own in axes]
            refuse_too_many(math.prod(map(len, axes)) * len(groups))
            points = list(itertools.product(*axes))
        if not points:
            raise RegressError("at= has no values in it. Give at least one for each variable.")

        def is_mean(variable: RawVariable, value: Any) -> bool:
            return isinstance(value, str) and value in _MEAN and variable.is_numeric

        wanted = [v for j, v in enumerate(variables) if any(is_mean(v, p[j]) for p in points)]
        means = dict(zip(wanted, groups.means(wanted), strict=True)) if wanted else {}
        settings = [
            {
                v: means[v] if is_mean(v, value) else v.checked(value)
                for v, value in zip(variables, point, strict=True)
            }
            for point in points
        ]
        return cls(groups, settings, at_means)

    @property
    def variables(self) -> list[RawVariable]:
        return list(self.points[0])

    def settings(self, rows: Rows) -> Iterator[dict[RawVariable, Any]]:
        codes = self.groups.codes(rows)
        for point in self.points:
            yield {v: value[codes] if np.ndim(value) else value for v, value in point.items()}

    def cells(self) -> pd.DataFrame:
        """A row for each point and group, indexed by its place among the averages."""
        labels, size = self.groups.labels, len(self.groups)
        order = labels.index.to_numpy()
        columns = {
            v.name: [
                value
                for point in self.points
                for value in (point[v][order] if np.ndim(point[v]) else [point[v]] * size)
            ]
            for v in self.variables
        }
        for name, own in labels.items():
            columns[f"{name} (group)" if name in columns else name] = own.tolist() * len(
                self.points
            )
        return pd.DataFrame(columns, (np.arange(len(self.points))[:, None] * size + order).ravel())

    @property
    def averaged(self) -> list[str]:
        """The variables that stand at their means throughout."""
        return [v.name for v in self.variables if all(np.ndim(p[v]) for p in self.points)]


def refuse_too_many(estimates: int) -> None:
    if estimates > MAX_ESTIMATES:
        raise RegressError(
            f"That makes {estimates:,} estimates, and the limit is {MAX_ESTIMATES:,}. Ask for "
            "fewer values, levels or groups, or use row_effects for an effect in each row."
        )
