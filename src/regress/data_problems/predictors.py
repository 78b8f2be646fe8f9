"""The imputation model: all that the formula relates, so that imputing erases none of it."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd

from regress.data.columns import gaps, is_numeric, refuse_disguised_numbers, unbox
from regress.data.labels import Labels
from regress.data.source import Frame
from regress.design.factors import Factor
from regress.design.sample import Sample
from regress.errors import RegressError, count, listing
from regress.numerics import Floats
from regress.numerics.chained import Chain

MAX_PREDICTORS = 2_000
MAX_CELLS = 500_000_000


class Predictors:
    """A variable is a column, and its features are the forms that it takes in the formula."""

    def __init__(
        self, sample: Sample, frame: Frame, wanted: Sequence[str], auxiliary: Sequence[str]
    ) -> None:
        """`sample` has stand-ins in the gaps of the `wanted` columns; `frame` has the gaps."""
        self._sample, self._rows = sample, sample.parts.local("multiple_imputation")
        self._features: dict[str, dict[str, Floats | Labels]] = {}
        spec, rows, formula = sample.spec, self._rows, sample.spec.formula
        self._used = slice(None) if rows.positions is None else rows.positions
        auxiliary = [name for name in auxiliary if name not in spec.scope.columns.values()]
        holes = {name: gaps(frame.columns[name])[self._used] for name in (*wanted, *auxiliary)}
        self._gaps = {name: own for name, own in holes.items() if own.any()}
        variables = {factor: self._add_factor(factor) for factor in formula.factors}
        for name in auxiliary:
            self._add_column(name, frame.columns[name], is_checked=False)
        if rows.weights is not None and not sample.repeats_rows:
            self._features["<weights>"] = {"": rows.weights, "log": np.log(rows.weights)}

        crossed = []
        response = variables[formula.response]
        for term in formula.exogenous + formula.endogenous + formula.instruments:
            own = {name for factor in term.factors for name in variables[factor]}
            # If x changes z's effect on y, then z changes what y says of x (Tilling et al. 2016).
            crossed += [own, *(own - {x} | {y} for x in own & self._gaps.keys() for y in response)]
        self._crossed = list(dict.fromkeys(tuple(sorted(own)) for own in crossed if len(own) > 1))

        self._groups = []
        # With few groups, the group means of all the features would give a row's own value away.
        few = 4 * self._width() + 10
        for grouping in sample.groups:
            labels = rows.labels[grouping]
            if len(grouping) > 1 and grouping not in sample.effects:
                continue  # the intersection of two cluster variables
            if len(labels.levels) > few:
                self._groups.append(labels.codes)
            else:
                name = ":".join(map(self._label, grouping))
                self._features[f"<{name}>"] = {name: labels}
        self.imputed = {name: v for v, name in enumerate(self._features) if name in self._gaps}
        self._times = np.asarray(rows.weights) if sample.repeats_rows else np.ones(len(rows))
        self.filled = {self._label(n): int(self._times @ self._gaps[n]) for n in self.imputed}
        lacking = np.any([holes[name] for name in wanted], axis=0)
        self.complete = int((self._times * ~lacking).sum())

    def chain(self) -> Chain:
        width, size = self._width() * (1 + len(self._groups)), self._times.sum()
        if width > MAX_PREDICTORS or width * size > MAX_CELLS:
            raise RegressError(
                f"Imputing would take {width:,} predictors in {size:,.0f} rows; the limits are "
                f"{MAX_PREDICTORS:,} predictors and {MAX_CELLS:,} cells. Absorb large "
                "categoricals, as in 'y ~ x | firm', or use fewer auxiliary columns."
            )
        rows = np.repeat(np.arange(len(self._rows)), self._times.astype(np.intp))
        names, whole = list(self._features), np.zeros(len(self._rows), bool)
        holes = [self._gaps.get(name, whole)[rows] for name in names]
        for name, v in self.imputed.items():
            observed, needed = int(np.count_nonzero(~holes[v])), width - self._size(name) + 2
            if observed < needed:
                raise RegressError(
                    f"{self._label(name)} is observed in {count(observed, 'row')} of those used, "
                    f"but imputing it takes {needed:,}. Remove it, or use fewer predictors."
                )
        features = [
            np.vstack([_rows_of(own) for own in parts.values()]).take(rows, axis=1)
            for parts in self._features.values()
        ]
        crossed = [tuple(map(names.index, own)) for own in self._crossed]
        return Chain(features, holes, crossed, [codes[rows] for codes in self._groups])

    @property
    def notes(self) -> list[str]:
        """Where a column is never observed, nothing says what its values are like."""
        notes = []
        for name, missing in self._gaps.items():
            for other, parts in self._features.items():
                for label, own in parts.items():
                    if other in self._gaps or not isinstance(own, Labels):
                        continue
                    unseen = own.levels[np.setdiff1d(own.codes[missing], own.codes[~missing])]
                    if len(unseen):
                        notes.append(
                            f"{self._label(name)} is never observed where {label} is "
                            f"{listing(unseen)}, so its values there are guesses that the "
                            "standard errors do not allow for. Consider leaving those rows out."
                        )
        return notes

    def _add_factor(self, factor: Factor) -> list[str]:
        """Add a factor's features, and tell which variables it depends on."""
        scope, rows, label = self._sample.spec.scope, self._rows, factor.label
        names = [scope.columns[name] for name in scope.variables[label]]
        if len(names) > 1 and not self._gaps.keys().isdisjoint(names):
            for name in names:
                self._add_column(name, rows.frame.columns[name], is_checked=True)
            return names
        name = names[0] if len(names) == 1 else label
        feature = rows.labels[label] if label in rows.labels else rows.values(label)
        self._features.setdefault(name, {})[label] = feature
        return [name]

    def _add_column(self, name: str, column: pd.Series, is_checked: bool) -> None:
        if column.dtype.kind in "mM":
            column = (column - column.min()) / pd.Timedelta(days=1)
        values, features = unbox(column), self._features.setdefault(name, {})
        if not is_numeric(values):
            features[name] = labels = Labels.of(values).take(self._rows.positions).compact()
            if not (is_checked or labels.in_order):
                refuse_disguised_numbers(labels.levels, name, as_labels=False)
        elif np.isinf(values[self._used]).any():
            raise RegressError(
                f"{name} has infinite values, which cannot help to impute. Mend them."
            )
        else:
            features[name] = np.nan_to_num(values[self._used])

    def _label(self, name: str) -> str:
        source = self._sample.spec.source
        return source.label(name) if name in source.held.columns else name

    def _size(self, name: str) -> int:
        return sum(
            max(len(own.levels) - 1, 0) if isinstance(own, Labels) else prod(own.shape[1:])
            for own in self._features[name].values()
        )

    def _width(self) -> int:
        terms = [*((name,) for name in self._features), *self._crossed]
        return sum(prod(map(self._size, term)) for term in terms)


def _rows_of(feature: Floats | Labels) -> Floats:
    """A row for each of its columns or dummies."""
    if isinstance(feature, Labels):
        return (feature.codes == np.arange(1, len(feature.levels))[:, None]).astype(float)
    return feature.reshape(len(feature), -1).T.astype(float)
