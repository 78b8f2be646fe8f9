"""The absorbed effects themselves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regress.data.labels import find, in_order
from regress.errors import RegressError, suggest
from regress.estimation.fit import Fit
from regress.numerics import Floats, Ints
from regress.tables import Table, Tabular


@dataclass(frozen=True, repr=False, eq=False)
class FixedEffects(Tabular, Mapping[str, pd.Series]):
    """For each absorbed factor, a Series of its effects by level. It prints as their summary."""

    _effects: dict[str, pd.Series]

    @classmethod
    def of(cls, fit: Fit) -> "FixedEffects":
        scores, sample = fit.scores, fit.sample
        if not scores.absorber:
            raise RegressError("The model absorbs no effects. Name them as in 'y ~ x | firm'.")
        levels = {effect: sample.groups[effect] for effect in sample.effects}
        # Sorted, so that which level is the first does not depend on the order of the rows.
        orders = [
            np.arange(len(own)) if effect in sample.census.declared else _order(own)
            for effect, own in levels.items()
        ]
        values: list[Floats] = [scores.residual @ table for table in scores.matrix.effects]
        values[0] += fit.solution.coefficients[0]
        values = scores.absorber.normalise(values, orders)
        effects = {}
        for (effect, own), value, order in zip(levels.items(), values, orders, strict=True):
            index = own.take(order)
            index.names = effect
            effects[":".join(effect)] = pd.Series(value[order], index, name="effect", copy=False)
        return cls(effects)

    @property
    def normalisation(self) -> str:
        """In words: the data identify only the sum of a row's effects."""
        first, *others = self
        text = f"The effects of {first} include the constant."
        if others:
            text += (
                f" Each other factor is zero at its first level, in each set of levels that {first}"
                " connects. Compare effects only within such a set."
            )
        if len(others) > 1:
            text += " If the other factors overlap, as age and year do, only their sum has meaning."
        return text

    def __getitem__(self, factor: str) -> pd.Series:
        if factor not in self._effects:
            raise KeyError(f"{factor} is not absorbed. {suggest(factor, self)}")
        return self._effects[factor].copy()

    def __iter__(self) -> Iterator[str]:
        return iter(self._effects)

    def __len__(self) -> int:
        return len(self._effects)

    def as_table(self) -> Table:
        rows = [
            (name, len(own), own.mean(), own.std(), own.min(), own.max())
            for name, own in self._effects.items()
        ]
        columns = ("", "Levels", "Mean", "Std. dev.", "Min", "Max")
        return Table(columns, [rows], "Fixed effects", notes=[self.normalisation])


def _order(levels: pd.Index) -> Ints:
    if levels.dtype.kind in "iuf":
        return levels.to_numpy().argsort(kind="stable")
    keys = [levels.get_level_values(i) for i in reversed(range(levels.nlevels))]
    return np.lexsort([find(in_order(key.unique()), key) for key in keys])
