"""The triangular factor of a tall matrix, a piece at a time (Demmel and others 2012)."""

from collections.abc import Iterable

import numpy as np

from regress.numerics import Floats
from regress.numerics.dense import cholesky, inverted

_GROWTH = 1e4  # how far a cross-product may magnify rounding error


def triangle(pieces: Iterable[Floats]) -> Floats:
    """R of the pieces stacked; empty if there are none."""
    factor: Floats = np.empty((0, 0))
    for piece in pieces:
        factor = merge(factor, _factor(piece)) if len(piece) else factor
    return factor


def merge(first: Floats, second: Floats) -> Floats:
    if not (len(first) and len(second)):
        return first if len(first) else second
    return _householder(np.concatenate([first, second]))


def _factor(piece: Floats) -> Floats:
    """From the cross-product, which is several times quicker, wherever that is safe."""
    gram = piece.T @ piece
    if (upper := cholesky(gram)) is None:
        return _householder(piece)
    inflation = (inverted(upper / np.sqrt(gram.diagonal())) ** 2).sum(axis=0)
    return upper if inflation.max() < _GROWTH else _householder(piece)


def _householder(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))
