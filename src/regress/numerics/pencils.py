"""Symmetric matrices that are quadratic in a number, A + Bt + Ct², held as a stack of the three."""

import numpy as np
from scipy.linalg import lapack

from regress.numerics import Bools, Floats


def through(at_zero: Floats, at_one: Floats, leading: Floats) -> Floats:
    return np.array([at_zero, at_one - at_zero - leading, leading])


def is_positive(quadratic: Floats, t: Floats) -> Bools:
    """Whether it is positive definite at each t."""
    (a, b, c), t = quadratic, t[:, None, None]
    return np.linalg.eigvalsh(a + (b + c * t) * t)[:, 0] > 0


def singular_points(quadratic: Floats) -> Floats:
    """Every real t at which it is singular, scaled as in Fan, Lin and Van Dooren (2004)."""
    first, _, last = np.abs(quadratic).max(axis=(1, 2))
    size, unit = quadratic.shape[1], np.sqrt(first / last) if first and last else 1
    left, right = np.eye(2 * size, k=size), np.eye(2 * size)
    a, b, c = quadratic / (first or 1)
    left[size:, :size], left[size:, size:], right[size:, size:] = -a, -b * unit, c * unit**2
    real, imaginary, divisors, *_, failed = lapack.dggev(left, right, False, False)
    if failed:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    # Rounding can push a double root off the real line.
    is_real = (np.abs(imaginary) <= 1e-6 * np.abs(real)) & (divisors != 0)
    return real[is_real] / divisors[is_real] * unit
