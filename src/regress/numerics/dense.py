"""Small pieces of linear algebra, without the overhead that numpy adds to each call."""

import numpy as np
from scipy.linalg import lapack

from regress.numerics import Floats

# scipy has its own BLAS. On larger matrices its threads wake, and get in the way of numpy's.
_ONE_THREAD = 64


def lengths(rows: Floats) -> Floats:
    """Of each row."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def cholesky(gram: Floats) -> Floats | None:
    """The upper triangle R with R'R = `gram`; None unless that is positive definite."""
    if len(gram) <= _ONE_THREAD:
        upper, failed = lapack.dpotrf(gram)
        return None if failed else upper
    try:
        return np.linalg.cholesky(gram).T
    except np.linalg.LinAlgError:
        return None


def inverted(upper: Floats) -> Floats:
    """The inverse of a regular upper triangle, by halves."""
    if len(upper) <= _ONE_THREAD:
        return lapack.dtrtri(upper)[0] if len(upper) else upper
    half, inverse = len(upper) // 2, np.zeros_like(upper)
    inverse[:half, :half] = first = inverted(upper[:half, :half])
    inverse[half:, half:] = second = inverted(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ second
    return inverse
