"""Effects or predictions over a grid, as estimates that can be tested in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from regress.covariance.variance import Variance
from regress.drawing import Axes, charts
from regress.effects.grid import Grid
from regress.effects.quantities import text
from regress.errors import RegressError
from regress.inference.delta import delta
from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.numerics import Floats
from regress.tables import Table


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Margins(Estimates):
    """Named as in `education[16]`, where the brackets hold the values that vary over the grid.

    Attributes:
        variables: What each estimate is of: a variable, a contrast, or "prediction".
        axes: The columns of `grid` that tell the estimates apart.
        response: The scale on which the estimates are.
    """

    variables: Sequence[str]
    axes: Sequence[str]
    response: str
    _cells: Mapping[str, list[Any]]

    @classmethod
    def of(
        cls,
        variables: Sequence[str],
        grid: Grid,
        values: Floats,
        gradient: Floats,
        variance: Variance,
        **details: Any,
    ) -> "Margins":
        """`values` has a row for each variable, and a column for each cell of the grid."""
        cells, size = grid.columns(), len(grid)
        axes = [n for n, own in cells.items() if len(set(own)) > 1 and n not in grid.averaged]
        for digits in (10, 17):
            points = zip(*([text(x, digits) for x in cells[name]] for name in axes), strict=True)
            suffixes = [f"[{', '.join(point)}]" for point in points] or [""]
            if len(set(suffixes)) == size:
                break
        else:
            raise RegressError("at= has the same point twice. Give each once.")
        return cls(
            [variable + suffix for variable in variables for suffix in suffixes],
            values.ravel(),
            gradient.reshape(values.size, -1),
            variance,
            terms={v: range(i * size, (i + 1) * size) for i, v in enumerate(variables)},
            variables=[variable for variable in variables for _ in suffixes],
            axes=axes,
            _cells={name: own * len(variables) for name, own in cells.items()},
            **details,
        )

    @property
    def grid(self) -> pd.DataFrame:
        """The `at` values and `by` groups of each estimate."""
        return pd.DataFrame(self._cells, Names.of(self.names))

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each estimate, with its `variable` and its place on the grid last."""
        frame = super().tidy(alpha).assign(variable=self.variables)
        return frame.assign(**{n + "_grid" * (n in frame): own for n, own in self._cells.items()})

    def differences(self) -> Estimates:
        """Each estimate less its variable's first. The result's `f_test()` tests them all."""
        pairs = [(j, own[0]) for own in self.terms.values() for j in own[1:]]
        if not pairs:
            raise RegressError("There is nothing to compare. Give several values in at=, or by=.")
        later, first = np.array(pairs).T
        return Estimates(
            [f"{self.names[a]} - {self.names[b]}" for a, b in pairs],
            self.values[later] - self.values[first],
            self.gradient[later] - self.gradient[first],
            self.variance,
            f"{self.title}: differences",
            self.notes,
        )

    def delta(self, expression: Any) -> Estimates:
        """Smooth functions of these estimates, written as for `Results.delta`."""
        return delta(self, expression)

    def plot(self, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """Draw curves with bands along a numeric grid, and otherwise intervals."""
        return charts.margins(ax, self.tidy(alpha), self.grid[list(self.axes)], self.title, alpha)

    def as_table(self, alpha: float = 0.05) -> Table:
        table = super().as_table(alpha)
        fixed = [f"{n} = {text(x[0], 6)}" for n, x in self._cells.items() if len(set(x)) == 1]
        stub = f"[{', '.join(self.axes)}]" if self.axes else ""
        facts = [*table.facts, *[("At", ", ".join(fixed))] * bool(fixed)]
        return replace(table, columns=(stub, *table.columns[1:]), facts=facts)
