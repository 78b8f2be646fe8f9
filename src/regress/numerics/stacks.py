"""Many groups of rows at once, so that small matrix problems need no loop over the groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from regress.numerics import Floats, Ints

_ENTRIES = 2**19  # in one stack
_TILE = 8000


@dataclass(frozen=True)
class Grouped:
    """Rows that matter only through their cross-product within each group.

    So a group with more rows than columns can give way to its triangular factor.
    """

    codes: Ints
    rows: Floats

    @classmethod
    def gather(cls, pieces: Iterable["Grouped"], width: int) -> "Grouped":
        """Join the pieces, shortening the groups whenever the rows have piled up."""
        held, room = [cls(np.arange(0), np.empty((0, width)))], 8 * _ENTRIES
        for piece in pieces:
            held.append(piece)
            room -= piece.rows.size
            if room < 0:
                held = [_joined(held).shortened()]
                room = max(8 * _ENTRIES, held[0].rows.size)
        return _joined(held).shortened()

    def __add__(self, other: "Grouped") -> "Grouped":
        return _joined([self, other]).shortened()

    def shortened(self) -> "Grouped":
        width = self.rows.shape[1]
        is_long = (np.bincount(self.codes) > width)[self.codes]
        if not is_long.any():
            return self
        pieces = [Grouped(self.codes[~is_long], self.rows[~is_long])]
        for codes, stack in self.stacks(width + 1):
            pieces.append(Grouped(codes.repeat(width), _triangles(stack).reshape(-1, width)))
        return _joined(pieces)

    def stacks(self, least: int = 1) -> Iterator[tuple[Ints, Floats]]:
        """Groups of about one size, with their rows as (group, row, column), padded with zeros."""
        sizes = np.bincount(self.codes)
        # numpy sorts short integers by radix, several times faster.
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(sizes))), kind="stable")
        starts, groups = np.cumsum(sizes) - sizes, np.flatnonzero(sizes >= least)
        classes = (4 * np.log2(sizes[groups])).astype(int)
        # On so few rows, padding them all alike costs less than another stack would.
        if len(groups) * sizes.max(initial=0) ** 2 < _ENTRIES // 16:
            classes[:] = 0
        for size_class in np.unique(classes):
            alike = groups[classes == size_class]
            depth = np.arange(sizes[alike].max())
            step = max(_ENTRIES // (len(depth) * self.rows.shape[1]), 1)
            for codes in np.split(alike, range(step, len(alike), step)):
                places = order.take(starts[codes, None] + depth, mode="clip")
                stack = self.rows.take(places, axis=0)
                stack[depth >= sizes[codes, None]] = 0
                yield codes, stack


def _joined(pieces: list[Grouped]) -> Grouped:
    codes = np.concatenate([piece.codes for piece in pieces])
    rows = np.empty((len(codes), pieces[0].rows.shape[1]))
    return Grouped(codes, np.concatenate([piece.rows for piece in pieces], out=rows))


def _triangles(stack: Floats) -> Floats:
    """QR's factors. Narrow matrices go in tiles, too small for BLAS to waste threads on."""
    groups, depth, width = stack.shape
    if depth * width <= _TILE or 4 * width**2 > _TILE:
        return np.asarray(np.linalg.qr(stack, mode="r"))
    tile = _TILE // width
    tiles = np.pad(stack, [(0, 0), (0, -depth % tile), (0, 0)]).reshape(-1, tile, width)
    return _triangles(_triangles(tiles).reshape(groups, -1, width))


def transposed(stack: Floats) -> Floats:
    return stack.swapaxes(-1, -2)
