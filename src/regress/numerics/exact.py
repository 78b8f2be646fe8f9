"""Matrix products in nearly twice the working precision, from plain float64 BLAS.

Both sides are cut into slices so short that their products, and the sums of those, are exact:
Ozaki, Ogita, Oishi and Rump (2012), "Error-free transformations of matrix multiplication".
"""

from dataclasses import replace

import numpy as np

from regress.numerics import Floats
from regress.numerics.blocks import Block


def power_of_two(size: Floats) -> Floats:
    """A power of two above each size. Scaling by it rounds nothing."""
    return np.ldexp(1.0, np.frexp(size)[1])


def exact_product(block: Block, matrix: Floats) -> tuple[Floats, Floats]:
    """`block @ matrix` as a leading part, which has no rounding error, and a small remainder."""
    used = np.count_nonzero(matrix[block.at], axis=1) > 0
    if not used.all():
        block = replace(block, dense=block.dense.T[used].T, at=block.at[used])
    bits = (52 - (len(block.at) + len(block.dummies)).bit_length()) // 2
    sizes = np.ones(block.width + 1)
    sizes[block.at] = power_of_two(np.abs(block.dense).max(axis=0, initial=0))
    dummies = []
    for part in block.dummies:
        if part.values is None:
            dummies.append([part])
        else:
            sizes[part.columns] = size = power_of_two(np.abs(part.values).max(initial=0))
            dummies.append([replace(part, values=cut) for cut in _cut(part.values, size, bits)])
    x1, x2, x3 = (
        replace(block, dense=cut, dummies=tuple(cuts[i] for cuts in dummies if i < len(cuts)))
        for i, cut in enumerate(_cut(block.dense, sizes[block.at], bits))
    )
    sizes = sizes[:-1, None]
    m1, m2, m3 = _cut(matrix, power_of_two(np.abs(matrix * sizes).max(axis=0)) / sizes, bits)
    first, second = x1 @ m1, x1 @ m2 + x2 @ m1
    leading = first + second
    # Both are multiples of one unit, so this recovers what their sum lost (Dekker 1971).
    return leading, (first - leading) + second + (x1 @ m3 + x2 @ (m2 + m3) + x3 @ matrix)


def _cut(values: Floats, size: Floats, bits: int) -> tuple[Floats, Floats, Floats]:
    """Two slices of `bits` bits, counted down from `size`, and the rest."""
    anchor = size * (1.5 * 2.0 ** (52 - bits))
    first = values + anchor
    first -= anchor
    rest = values - first
    anchor = anchor * 2.0**-bits
    second = rest + anchor
    second -= anchor
    rest -= second
    return first, second, rest
