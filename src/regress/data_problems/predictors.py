"""The imputation model: all that the formula relates, so that imputing erases none of it."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import prod

import numpy as np
import pandas as pd

from regress.data.columns import as_float, gaps, is_numeric, refuse_disguised_numbers, unbox
from regress.data.frame import Frame
from regress.data.labels import Labels
from regress.data_problems.quantities import Quantity, link_powers, rows_of
from regress.data_problems.sections import Recipe, has_values, recipe, sections
from regress.design.factors import Factor
from regress.design.sample import Sample
from regress.diagnostics.refitting import positions
from regress.errors import RegressError, count, listing
from regress.numerics import Floats
from regress.numerics.chained import Chain, Variable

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
        self._recipes: dict[str, Recipe] = {}
        self._joint: dict[Factor, list[str]] = {}  # factors of several columns, some with gaps
        spec, rows, formula = sample.spec, self._rows, sample.spec.formula
        self._used = slice(None) if rows.positions is None else rows.positions
        auxiliary = [name for name in auxiliary if name not in spec.scope.columns.values()]
        holes = {name: gaps(frame.columns[name])[self._used] for name in (*wanted, *auxiliary)}
        self._gaps = {name: own for name, own in holes.items() if own.any()}
        variables = {factor: self._add_factor(factor) for factor in formula.factors}
        for name in auxiliary:
            self._add_column(name, frame.columns[name], is_checked=False)
        if rows.weights is not None:
            self._features["<weights>"] = {"": rows.weights, "log": np.log(rows.weights)}

        self._quantities = {
            name: Quantity(name, as_float(values[self._used]), frame.dtype(name))
            for name in self._gaps
            if _has_numbers(self._features[name])
            if is_numeric(values := frame.values(name))
        }
        crossed, response = [], variables[formula.response]
        roots = link_powers({n: own for n, own in self._quantities.items() if n not in response})
        for name, root in roots.items():
            self._features[root] |= self._features.pop(name)
        for term in formula.exogenous + formula.endogenous + formula.instruments:
            own = {roots.get(name, name) for factor in term.factors for name in variables[factor]}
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
        order = list(self._features)
        self.imputed = {name: order.index(roots.get(name, name)) for name in self._gaps}
        self.filled = {self._label(n): int(self._gaps[n].sum()) for n in self.imputed}
        self.complete = len(rows) - int(np.any([holes[name] for name in wanted], axis=0).sum())
        self.spares: dict[str, pd.Series] = {}

    def chain(self) -> Chain:
        width, size = self._width() * (1 + len(self._groups)), len(self._rows)
        if width > MAX_PREDICTORS or width * size > MAX_CELLS:
            raise RegressError(
                f"Imputing would take {width:,} predictors in {size:,} rows; the limits are "
                f"{MAX_PREDICTORS:,} predictors and {MAX_CELLS:,} cells. Absorb large "
                "categoricals, as in 'y ~ x | firm', or use fewer auxiliary columns."
            )
        for name in filter(self._features.__contains__, self._gaps):
            observed, needed = int(np.sum(~self._gaps[name])), width - self._size(name) + 2
            if observed < needed:
                raise RegressError(
                    f"{self._label(name)} is observed in {count(observed, 'row')} of those used, "
                    f"but imputing it takes {needed:,}. Remove it, or use fewer predictors."
                )
        crossed = [tuple(map(list(self._features).index, own)) for own in self._crossed]
        return Chain(list(map(self._variable, self._features)), crossed, self._groups)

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

    def _variable(self, name: str) -> Variable:
        parts = self._features[name]
        if name in self._quantities:
            may_reach = partial(self._may_reach, name)
            variable, spares = self._quantities[name].variable(parts, self._recipes, may_reach)
            self.spares |= spares
            return variable
        features = np.vstack([rows_of(own) for own in parts.values()])
        missing = self._gaps.get(name, np.zeros(len(self._rows), bool))
        return Variable(features, missing, is_ordered=len(features) == 1 and _has_numbers(parts))

    def _may_reach(self, name: str, ends: Frame) -> bool:
        """Whether the gaps of a column may take values as far out as these."""
        frame, evaluator = self._rows.frame, self._sample.design.evaluator
        at = positions(self._rows)[self._gaps[name]]
        joint = (own for own, names in self._joint.items() if {*names} & {*ends.columns})
        return all(has_values(evaluator, factor, frame, at, ends) for factor in joint)

    def _add_factor(self, factor: Factor) -> list[str]:
        """Add a factor's features, and tell which variables it depends on."""
        evaluator, rows, label = self._sample.design.evaluator, self._rows, factor.label
        names = [evaluator.scope.columns[name] for name in evaluator.scope.variables[label]]
        if len(names) > 1 and not self._gaps.keys().isdisjoint(names):
            self._joint[factor] = names
            for name, values, along in sections(evaluator, factor, names, rows):
                self._features.setdefault(name, {})[f"{label} along {name}"] = values
                self._recipes[f"{label} along {name}"] = along
            for name in names:
                self._add_column(name, rows.frame.columns[name], is_checked=True)
            return names
        name = names[0] if len(names) == 1 else label
        feature = rows.labels[label] if label in rows.labels else rows.values(label)
        self._features.setdefault(name, {})[label] = feature
        self._recipes[label] = recipe(evaluator, factor, {})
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
            self._recipes[name] = lambda frame: frame.values(name)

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


def _has_numbers(features: Mapping[str, Floats | Labels]) -> bool:
    return not all(isinstance(own, Labels) for own in features.values())
