"""The rows of one partition that a fit uses, with every variable evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from regress.data.frame import Frame
from regress.data.labels import Labels
from regress.data.ledger import Ledger
from regress.numerics import Bools, Floats, Ints

# Columns whose combinations label groups of rows: a cluster variable, or an absorbed effect.
Grouping: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Rows:
    """`frame` and `numbers` have all the partition's rows, to spare a copy; the rest only ours."""

    frame: Frame
    positions: Ints | None  # None for all
    ledger: Ledger
    numbers: Mapping[str, Floats]
    labels: Mapping[str | Grouping, Labels]
    weights: Floats | None = None
    faults: Mapping[str, int] = field(default_factory=dict)  # rows that make the fit an error

    def __len__(self) -> int:
        return len(self.frame.index if self.positions is None else self.positions)

    @property
    def index(self) -> pd.Index:
        index = self.frame.index  # as a view, or naming one output's index would name them all
        return index.view() if self.positions is None else index[self.positions]

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def values(self, name: str, span: slice = slice(None)) -> Floats:
        """A numeric variable, in the type in which it is stored."""
        column = self.numbers[name]
        if self.positions is None:
            return column[span]
        return column[self.positions[span]]

    def codes(self, name: str | Grouping, span: slice = slice(None)) -> Ints:
        return self.labels[name].codes[span]

    def weights_in(self, span: slice) -> Floats | None:
        return None if self.weights is None else self.weights[span]

    def root_weights(self, span: slice) -> Floats | None:
        return None if self.weights is None else np.sqrt(self.weights[span])

    def drop(self, rows: Bools, reason: str) -> "Rows":
        if not rows.any():
            return self
        keep = np.flatnonzero(~rows)
        return replace(
            self,
            positions=keep if self.positions is None else self.positions[keep],
            ledger=self.ledger + Ledger(0, {reason: len(rows) - len(keep)}),
            labels={name: labels.take(keep) for name, labels in self.labels.items()},
            weights=None if self.weights is None else self.weights[keep],
        )

    def recode(self, levels: Mapping[str | Grouping, pd.Index]) -> "Rows":
        """In the codes that all partitions share."""
        recoded = {
            name: self.labels[name].recode(common)
            for name, common in levels.items()
            if name in self.labels
        }
        return replace(self, labels={**self.labels, **recoded}) if recoded else self
