"""Coefficients as they are best kept: in working columns, from which any contrast is accurate."""

from dataclasses import dataclass

import numpy as np

from regress.numerics import Bools, Floats, Ints
from regress.numerics.basis import Basis
from regress.numerics.blocks import Block


@dataclass(frozen=True)
class Solution:
    """The fit of the last working column on the `kept` ones.

    Gradients are taken in *whitened* coordinates, in which the sandwich's bread is the identity.
    """

    basis: Basis
    kept: Ints
    gamma: Floats
    bread: Floats  # B, where BB' = (Z'WZ)⁻¹ in least squares
    dependencies: Floats  # a column for each omitted regressor: raw columns that sum to zero
    tolerance: float  # how nearly a row must obey them

    @property
    def residual(self) -> Floats:
        """The combination of working columns that is the residual."""
        combination = np.zeros(len(self.basis.shift))
        combination[self.kept], combination[-1] = -self.gamma, 1
        return combination

    @property
    def coefficients(self) -> Floats:
        """Of every raw column but the last; zero for those that are not kept."""
        return -(self.basis.matrix[:-1] @ self.residual) + 0.0

    def spread(self, combinations: Floats) -> Floats:
        """Spread a matrix with a row for each kept column over all the columns."""
        spread = np.zeros((len(self.basis.shift), combinations.shape[1]))
        spread[self.kept] = combinations
        return spread

    def contrast(self, block: Block) -> tuple[Floats, Floats]:
        """The value of each row times the coefficients, and its gradient. Overwrites `block`."""
        working = self.basis.apply(block)
        return -(working @ self.residual) + 0.0, working @ self.spread(self.bread)

    def estimable(self, block: Block) -> Bools:
        """Whether each row's value is the same whichever collinear column is omitted."""
        if not self.dependencies.size:
            return np.ones(len(block), bool)
        rows = block.to_array()
        size = np.abs(rows) @ np.abs(self.dependencies)
        return (np.abs(rows @ self.dependencies) <= self.tolerance * size).all(axis=1)
