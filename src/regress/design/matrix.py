"""The sample's matrix in working columns, served a block at a time. It never exists whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regress.data.rows import Rows
from regress.design.sample import Sample
from regress.numerics import Floats
from regress.numerics.absorb import Absorber
from regress.numerics.basis import Basis
from regress.numerics.blocks import Block


@dataclass(frozen=True)
class Matrix:
    """Rows are unweighted. With absorbed effects they are deviations plus the overall mean.

    Adding the mean back leaves the constant an ordinary column, so that nothing downstream
    needs a second case.
    """

    sample: Sample
    basis: Basis
    effects: Sequence[Floats] = ()  # for each absorbed factor: working columns by levels

    @classmethod
    def shifted(cls, sample: Sample) -> "Matrix":
        if sample.head_start:
            return cls(sample, Basis.shifted(sample.head_start.shift))
        shift = sample.parts.first(sample.design.shift)
        assert shift is not None
        return cls(sample, Basis.shifted(shift))

    def blocks(self, rows: Rows) -> Iterator[tuple[slice, Block]]:
        """Each block is the caller's to overwrite."""
        design, basis = self.sample.design, self.basis
        for span in design.spans(rows):
            if basis.refined.size:
                block = basis.apply(design.block(rows, span))
            else:
                block = design.block(rows, span, basis.shift)
            for grouping, table in zip(self.sample.effects, self.effects, strict=False):
                codes = rows.codes(grouping, span)
                for column, effect in zip(block.dense.T[1:], table[1:], strict=True):
                    column -= effect.take(codes, mode="clip")  # which skips a check of bounds
            yield span, block

    def total(self, function: Callable[[Rows, slice, Block], Any]) -> Any:
        """One pass: the sum of a function over all blocks."""
        return self.sample.parts.reduce(
            lambda rows: sum(function(rows, span, block) for span, block in self.blocks(rows))
        )

    def gram(self) -> Floats:
        """Z'WZ."""
        if (
            self.sample.head_start
            and self.basis.shift is self.sample.head_start.shift
            and not self.basis.refined.size
        ):
            return self.sample.head_start.gram
        return self.total(lambda rows, span, block: block.gram(rows.root_weights(span)))

    def times(self, rows: Rows, matrix: Floats) -> Floats:
        """A partition's rows times a vector or a matrix."""
        product = np.empty((len(rows), *matrix.shape[1:]), order="F")
        for span, block in self.blocks(rows):
            product[span] = block @ matrix
        return product

    def absorb(self, absorber: Absorber) -> tuple["Matrix", Floats]:
        """The matrix with the effects removed, and Z'WZ as it was before."""
        sample, width = self.sample, self.sample.design.width

        def totals(rows: Rows) -> list[Floats]:
            gram = np.zeros((width, width))
            sums = [np.zeros((width, len(sample.groups[effect]))) for effect in sample.effects]
            for span, block in self.blocks(rows):
                varying = Block(block.dense[:, 1:], block.at[1:], width)
                for effect, table in zip(sample.effects, sums, strict=True):
                    varying.add_group_sums(table, rows.codes(effect, span), rows.weights_in(span))
                gram += block.gram(rows.root_weights(span))
            return [gram, *sums]

        gram, *sums = sample.parts.reduce(totals, add_each)
        tables = absorber.solve([table[1:] for table in sums])
        tables[0] = tables[0] - (gram[0, 1:] / gram[0, 0])[:, None]
        effects = [np.concatenate([np.zeros_like(table[:1]), table]) for table in tables]
        return replace(self, effects=effects), gram


def add_each(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Merge the results of a pass that are lists of sums."""
    return [a + b for a, b in zip(first, second, strict=True)]
