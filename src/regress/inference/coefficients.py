"""A fit's coefficients: estimates whose contrasts go through the working basis."""

from dataclasses import dataclass

import numpy as np

from regress.errors import RegressError, listing
from regress.inference.estimates import Estimates
from regress.inference.hypotheses import in_words
from regress.numerics import Floats, Ints
from regress.numerics.blocks import Block
from regress.numerics.solution import Solution


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Coefficients(Estimates):
    solution: Solution
    columns: Ints  # of the design

    def combine(self, matrix: Floats) -> tuple[Floats, Floats]:
        rows = np.zeros((len(matrix), len(self.solution.basis.shift)))
        rows[:, self.columns] = matrix
        block = Block.of(rows)
        # A statement about reported coefficients alone is about the model as it was fitted.
        omitted = np.isnan(self.values)
        for row in matrix[matrix[:, omitted].any(axis=1) & ~self.solution.estimable(block)]:
            names = [self.names[j] for j in np.flatnonzero(omitted & (row != 0)).tolist()]
            raise RegressError(
                f"{in_words(row, self.names)} is not estimable, because {listing(names)} was "
                "omitted as collinear. Test the other coefficients, or change the formula."
            )
        return self.solution.contrast(block)

    def directions(self, matrix: Floats) -> Floats:
        rows = matrix[:, ~np.isnan(self.values)]
        self.combine(matrix[~rows.any(axis=1)])
        # Columns on very different scales must not hide one another.
        return rows / np.maximum(np.abs(rows).max(axis=0), np.finfo(float).tiny)
