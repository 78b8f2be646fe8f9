"""The change of columns that makes a design well conditioned."""

from dataclasses import dataclass

import numpy as np

from regress.numerics import Floats, Ints
from regress.numerics.blocks import Block
from regress.numerics.exact import exact_product, power_of_two


@dataclass(frozen=True)
class Basis:
    """Working columns Z = XT, where column 0 of X is the constant.

    Each column of Z is its column of X less a combination of earlier ones. For most that is only
    a `shift` to near the mean. The `refined` ones cancel heavily, and are formed exactly.
    """

    matrix: Floats  # T
    shift: Floats
    refined: Ints

    @classmethod
    def shifted(cls, shift: Floats) -> "Basis":
        matrix = np.eye(len(shift))
        matrix[0] -= shift
        return cls(matrix, shift, np.arange(0))

    def refine(self, combinations: dict[int, Floats]) -> "Basis":
        """Replace some working columns by combinations of the present ones."""
        columns = list(combinations)
        matrix = self.matrix.copy()
        matrix[:, columns] = self.matrix @ np.array(list(combinations.values())).T
        return Basis(matrix, self.shift, np.union1d(self.refined, columns))

    def apply(self, block: Block) -> Block:
        """Rows of X, or contrasts of its coefficients, in working columns. Overwrites `block`."""
        exact = None
        if self.refined.size:
            exact = np.add(*exact_product(block, self.matrix[:, self.refined]))
        dense, shift = block.dense, self.shift[block.at]
        dense -= shift if (dense[:, 0] == 1).all() else np.multiply.outer(shift, dense[:, 0]).T
        return block if exact is None else block.with_columns(self.refined, exact)

    def exact_products(self, rows: Floats, weights: Floats | None) -> Floats:
        """Z'Wz for the last working column z, right even where nearly all of each sum cancels."""
        leading, remainder = exact_product(Block.of(rows), self.matrix)
        weights = np.ones(len(rows)) if weights is None else weights
        last, last_remainder = leading[:, -1] * weights, remainder[:, -1] * weights
        sizes = power_of_two(np.abs(leading).max(axis=0))
        products = np.add(*exact_product(Block.of((leading / sizes).T), last[:, None]))[:, 0]
        return products * sizes + (last @ remainder + last_remainder @ (leading + remainder))
