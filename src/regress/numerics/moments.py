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
    spreads: Floats  # the length of each centred column
    norms: Floats  # and of each as it is

    @classmethod
    def of(cls, gram: Floats, shift: Floats) -> "Moments":
        """From the cross-product of shifted columns, of which the first is the constant."""
        weight, offsets = gram[0, 0], gram[0] / gram[0, 0]
        means, centred = offsets + shift, gram - gram[0, :, None] * offsets
        spreads = np.sqrt(np.maximum(centred.diagonal(), 0))
        return cls(weight, means, centred, spreads, np.hypot(spreads, weight**0.5 * means))

    @property
    def uncentred(self) -> Floats:
        return self.centred + self.weight * np.outer(self.means, self.means)
