"""The design's rank and conditioning."""

from collections.abc import Mapping
from dataclasses import dataclass

from regress.diagnostics.collinearity import Regressors
from regress.estimation.fit import Fit
from regress.tables import Cell, Table, Tabular


@dataclass(frozen=True, repr=False)
class Rank(Tabular):
    """Whether the regressors are linearly independent, and by what margin.

    Attributes:
        columns: The coefficients that the formula asks for, absorbed effects aside.
        omitted: Each one that the data cannot determine, with its dependency in words.
        condition_index: The condition number of the other columns, each scaled to length 1.
    """

    columns: int
    omitted: Mapping[str, str]
    condition_index: float

    @classmethod
    def of(cls, fit: Fit) -> "Rank":
        names = [fit.design.names[j] for j in fit.design.reported]
        omitted = {name: fit.omitted[name] for name in names if name in fit.omitted}
        index = Regressors.of(fit).condition_index if len(names) > len(omitted) else 1.0
        return cls(len(names), omitted, index)

    @property
    def rank(self) -> int:
        return self.columns - len(self.omitted)

    def as_table(self) -> Table:
        rows: list[tuple[str, Cell]] = [
            ("Columns", self.columns),
            ("Rank", self.rank),
            ("Condition index", self.condition_index),
        ]
        notes = [f"Omitted: {why}." for why in self.omitted.values()]
        return Table(("", ""), [rows], "Rank and conditioning", notes=notes)
