"""The triangular factor of a tall matrix, a piece at a time (Demmel and others 2012)."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from regress.numerics import Floats


def triangle(pieces: Iterable[Floats]) -> Floats:
    """R of the pieces stacked; empty if there are none."""
    factor = np.empty((0, 0))
    for piece in filter(len, pieces):
        stack = np.concatenate([factor.T, piece.T], axis=1).T if len(factor) else piece
        size = min(stack.shape)
        factor = np.triu(lapack.dgeqrt(min(size, 32), stack)[0][:size])
    return factor


def merge(first: Floats, second: Floats) -> Floats:
    return triangle([first, second])
