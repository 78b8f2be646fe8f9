"""The sample's matrix in working columns, served a block at a time. It never exists whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regress.data.rows import Rows
from regress.design.sample import Sample
from regress.numerics import Floats, Ints
from regress.numerics.absorb import Absorber
from regress.numerics.basis import Basis
from regress.numerics.blocks import Block
from regress.numerics.remainders import Remainders


@dataclass(frozen=True)
class Matrix:
    """Rows are unweighted. With absorbed effects they are deviations plus the overall mean.

    Adding the mean back leaves the constant an ordinary column, so that nothing downstream
    needs a second case.
    """

    sample: Sample
    basis: Basis
    effects: Sequence[Floats] = ()  # for each absorbed factor: working columns by levels
    remainders: Remainders | None = None

    @classmethod
    def shifted(cls, sample: Sample) -> "Matrix":
        if sample.head_start:
            return cls(sample, Basis.shifted(sample.head_start.shift))
        shift = sample.parts.first(sample.design.shift)
        assert shift is not None
        return cls(sample, Basis.shifted(shift))

    def blocks(self, rows: Rows) -> Iterator[tuple[slice, Block]]:
        """Each block is the caller's to overwrite."""
        design, effects = self.sample.design, self.sample.effects if self.effects else ()
        for span in design.spans(rows):
            codes = [rows.codes(effect, span) for effect in effects]
            if self.basis.refined.size or self.remainders:
                yield span, self.working(design.block(rows, span), codes)
            else:
                yield span, self._less_effects(design.block(rows, span, self.basis.shift), codes)

    def working(self, raw: Block, codes: Sequence[Ints]) -> Block:
        """Any rows of the design, with these levels of the effects. It overwrites `raw`."""
        if not (self.remainders and codes):
            return self._less_effects(self.basis.apply(raw), codes)
        exact = self.remainders.of(raw, self.basis, codes)
        block = self._less_effects(self.basis.apply(raw), codes)
        return block.with_columns(self.remainders.columns, exact)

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

    def absorb(self, absorber: Absorber) -> tuple["Matrix", Floats, list[Floats]]:
        """The matrix with the effects removed; and Z'WZ and the group sums as they were before."""
        gram, sums, solved = self._solve(absorber, slice(1, None))
        effects = [np.concatenate([np.zeros((1, own.shape[1])), own]) for own in solved]
        return replace(self, effects=effects), gram, sums

    def absorb_again(self, absorber: Absorber, columns: Ints) -> "Matrix":
        """Remove the effects from some columns exactly, and then absorb what that leaves."""
        first = Remainders.after(self.effects, columns)
        fine = replace(self, remainders=first)._solve(absorber, columns)[2]
        effects = [table.copy() for table in self.effects]
        for table, coarse, own in zip(effects, first.coarse, fine, strict=True):
            table[columns] = coarse + own
        return replace(self, effects=effects, remainders=replace(first, fine=fine))

    def lanes(self, levels: int) -> int:
        """Among how many running sums a level's rows are dealt: in one, rounding would build up."""
        return max(min(self.sample.ledger.used // 256, 8192) // levels, 1)

    def _solve(
        self, absorber: Absorber, columns: Ints | slice
    ) -> tuple[Floats, list[Floats], list[Floats]]:
        """Z'WZ, the group sums, and the effects of some columns less their means."""
        gram, *sums = self.sample.parts.reduce(self._group_sums, add_each)
        first, *others = absorber.solve([own[columns] for own in sums])
        return gram, sums, [first - gram[columns, :1] / gram[0, 0], *others]

    def _group_sums(self, rows: Rows) -> list[Floats]:
        """Z'WZ, and each factor's weighted sums by level of all columns but the constant."""
        effects, width = self.sample.effects, self.sample.design.width
        sizes = [len(self.sample.groups[effect]) for effect in effects]
        gram = np.zeros((width, width))
        sums = [np.zeros((width, self.lanes(size), size)) for size in sizes]
        for span, block in self.blocks(rows):
            varying = Block(block.dense[:, 1:], block.at[1:], width)
            for effect, table in zip(effects, sums, strict=True):
                places = _dealt(rows.codes(effect, span), *table.shape[1:])
                varying.add_group_sums(table.reshape(width, -1), places, rows.weights_in(span))
            gram += block.gram(rows.root_weights(span))
        return [gram, *(table.sum(axis=1) for table in sums)]

    def _less_effects(self, block: Block, codes: Sequence[Ints]) -> Block:
        for table, own in zip(self.effects, codes, strict=False):
            for column, effect in zip(block.dense.T[1:], table[1:], strict=True):
                column -= effect.take(own, mode="clip")  # which skips a check of bounds
        return block


def _dealt(codes: Ints, lanes: int, levels: int) -> Ints:
    """Places in a table of lanes by levels. The golden ratio keeps step with no cycle in data."""
    if lanes == 1:
        return codes
    turns = np.arange(len(codes), dtype=np.uint16) * 40503  # in 65,536ths, which wrap around
    places: Ints = codes + turns // (65536 // lanes + 1) * levels
    return places


def add_each(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """Merge the results of a pass that are lists of sums."""
    return [a + b for a, b in zip(first, second, strict=True)]
