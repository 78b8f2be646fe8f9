"""What is left of columns that their absorbed effects nearly cancel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regress.numerics import Floats, Ints
from regress.numerics.basis import Basis
from regress.numerics.blocks import Block
from regress.numerics.exact import exact_product, power_of_two


@dataclass(frozen=True)
class Remainders:
    """Some working columns' effects in two parts, so that subtracting them loses no digits."""

    columns: Ints
    coarse: Sequence[Floats]  # rounded to a grid, on which a row's effects add up exactly
    fine: Sequence[Floats]  # the effects of what those leave

    @classmethod
    def after(cls, effects: Sequence[Floats], columns: Ints) -> "Remainders":
        largest = np.sum([np.abs(table[columns]).max(axis=1) for table in effects], axis=0)
        anchor = 3 * power_of_two(largest)[:, None]
        coarse = [table[columns] + anchor - anchor for table in effects]
        return cls(columns, coarse, [np.zeros(table.shape) for table in coarse])

    def of(self, raw: Block, basis: Basis, codes: Sequence[Ints]) -> Floats:
        """The remainders in rows of the design that have these levels."""
        leading, rest = exact_product(raw, basis.matrix[:, self.columns])
        coarse, fine = (
            sum(table.take(own, axis=1).T for table, own in zip(part, codes, strict=True))
            for part in (self.coarse, self.fine)
        )
        return (leading - coarse) + rest - fine
