"""Means and centred cross-products of the raw columns."""

from dataclasses import dataclass

import numpy as np

from regress.numerics import Floats


@dataclass(frozen=True)
class Moments:
    """Weighted moments, each entry accurate on its own. Too coarse to solve with."""

    weight: float
    means: Floats
    centred: Floats

    @classmethod
    def of(cls, gram: Floats, shift: Floats) -> "Moments":
        """From the cross-product of shifted columns, of which the first is the constant."""
        offsets = gram[0] / gram[0, 0]
        return cls(gram[0, 0], offsets + shift, gram - np.outer(gram[0], offsets))

    @property
    def uncentred(self) -> Floats:
        return self.centred + self.weight * np.outer(self.means, self.means)

    @property
    def spreads(self) -> Floats:
        """The length of each centred column."""
        return np.sqrt(np.maximum(self.centred.diagonal(), 0))

    @property
    def norms(self) -> Floats:
        return np.hypot(self.spreads, np.sqrt(self.weight) * self.means)
