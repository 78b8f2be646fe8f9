"""A run of rows of the design matrix, small enough to stay in cache."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from regress.numerics import Floats, Ints


def spans(size: int, width: int, groups: int = 0) -> Iterator[slice]:
    """Runs of a megabyte or a few, but long enough for BLAS to reach its full speed.

    Tables of many `groups` fall out of cache between runs, so then the runs are longer.
    """
    # Long runs save calls, but beside small data the allocator fetches their pages anew each time.
    long = min(max(size // 32, 8000), 24_000)
    step = max(120_000 // max(width, 4), min(500_000 // max(width, 1), long), 2000)
    if groups * width > 500_000:
        step = max(step, min(2 * groups, 3_000_000 // width))
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def tiled(small: Floats, long: Floats) -> Floats:
    """`small @ long`, in pieces too slight for BLAS to share among threads.

    Threads gain nothing on so thin a product, and stall for milliseconds when a core is busy.
    """
    step = 250_000 // max(small.size, 1)
    if not 128 <= step < long.shape[1]:
        return small @ long
    product = np.empty((*small.shape[:-1], long.shape[1]))
    for start in range(0, long.shape[1], step):
        np.matmul(small, long[:, start : start + step], product[..., start : start + step])
    return product


@dataclass(frozen=True)
class Dummies:
    """Columns of which each row fills at most one: a categorical, perhaps times a number."""

    codes: Ints
    columns: Ints  # where each code's entry goes; one past the block's last column for nowhere
    values: Floats | None = None  # ones, if not given

    def scaled(self, factor: Floats | None) -> Floats | None:
        if factor is None or self.values is None:
            return self.values if factor is None else factor
        return self.values * factor


@dataclass(frozen=True)
class Block:
    """A matrix whose dummies stay codes, so that their products are group sums."""

    dense: Floats  # column-major
    at: Ints  # the place of each dense column, in order; any that has no place is zero
    width: int
    dummies: tuple[Dummies, ...] = ()

    @classmethod
    def of(cls, array: Floats) -> "Block":
        return cls(array, np.arange(array.shape[1]), array.shape[1])

    @property
    def _is_plain(self) -> bool:
        return len(self.at) == self.width and not self.dummies

    def __len__(self) -> int:
        return len(self.dense)

    def __matmul__(self, matrix: Floats) -> Floats:
        """The product with a vector or a matrix, column-major."""
        product = tiled(matrix[self.at].T, self.dense.T)
        if self.dummies:
            padded = np.concatenate([matrix, np.zeros_like(matrix[:1])])
            for part in self.dummies:
                entries = padded[part.columns].T.take(part.codes, axis=-1)
                product += entries if part.values is None else entries * part.values
        return product.T

    def take(self, rows: Ints) -> "Block":
        dummies = tuple(
            Dummies(
                part.codes[rows], part.columns, None if part.values is None else part.values[rows]
            )
            for part in self.dummies
        )
        return Block(self.dense.T[:, rows].T, self.at, self.width, dummies)

    def to_array(self) -> Floats:
        if self._is_plain:
            return self.dense
        array = np.zeros((len(self), self.width + 1), order="F")
        array[:, self.at] = self.dense
        for part in self.dummies:
            entries = 1 if part.values is None else part.values
            array[np.arange(len(self)), part.columns[part.codes]] += entries
        return array[:, :-1]

    def with_columns(self, columns: Ints, values: Floats) -> "Block":
        """The block with some columns overwritten. It takes over this block's memory."""
        if self._is_plain:
            self.dense.T[columns] = values.T
            return self
        at, places = np.union1d(self.at, columns), np.arange(self.width + 1)
        dense = np.empty((len(at), len(self)))
        dense[at.searchsorted(self.at)] = self.dense.T
        dense[at.searchsorted(columns)] = values.T
        places[columns] = self.width
        dummies = tuple(replace(part, columns=places[part.columns]) for part in self.dummies)
        return Block(dense.T, at, self.width, dummies)

    def gram(self, factor: Floats | None = None) -> Floats:
        """The cross-product of the rows, each times its `factor`. It overwrites the block."""
        dense = self.dense
        if factor is not None:
            dense *= factor[:, None]
        if not self.dummies:
            return dense.T @ dense
        # Entries off the diagonal are filled on one side, and then mirrored.
        gram = np.zeros((self.width + 1, self.width + 1))
        gram[np.ix_(self.at, self.at)] = dense.T @ dense / 2
        for i, part in enumerate(self.dummies):
            size, values = len(part.columns), part.scaled(factor)
            for place, column in zip(self.at, dense.T, strict=True):
                products = column if values is None else column * values
                gram[place, part.columns] = np.bincount(part.codes, products, size)
            squares = np.bincount(part.codes, None if values is None else values**2, size)
            gram[part.columns, part.columns] = squares / 2
            for other in self.dummies[:i]:
                pairs, shape = other.codes * size + part.codes, (len(other.columns), size)
                products = replace(part, values=values).scaled(other.scaled(factor))
                table = np.bincount(pairs, products, shape[0] * size)
                gram[np.ix_(other.columns, part.columns)] = table.reshape(shape)
        return (gram + gram.T)[:-1, :-1]

    def add_group_sums(self, sums: Floats, groups: Ints, factor: Floats | None = None) -> None:
        """Add each row, times its `factor`, to its group's column of `sums` (width + 1 by groups).

        Unlike `bincount`, this takes no time in proportion to the number of groups.
        """
        for place, column in zip(self.at, self.dense.T, strict=True):
            np.add.at(sums[place], groups, column if factor is None else column * factor)
        for part in self.dummies:
            values = part.scaled(factor)
            cells = (part.columns * sums.shape[1]).take(part.codes) + groups
            np.add.at(sums.reshape(-1), cells, 1.0 if values is None else values)
