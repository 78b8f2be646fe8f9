"""Solve a singular system for several right-hand sides at once, each of which is a row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from regress.numerics import Bools, Floats

Table = Any  # A dense array or a sparse one, whichever is quicker.
Operator = Callable[[Floats], Floats]

# A residual r hides an error of up to r / sqrt(λ), for the smallest eigenvalue λ. Estimates of λ
# miss a single weak link, so the residual is taken down to the rounding error of the sums.
RESIDUAL = 1e-14
_NULL = 1e-15  # An eigenvalue below this is rounding error.


def is_dense(table: Table) -> bool:
    return isinstance(table, np.ndarray)


def dots(left: Floats, right: Floats) -> Floats:
    """Of each row with its fellow, as a column."""
    return np.asarray(np.einsum("ij,ij->i", left, right))[:, None]


def times(table: Table, vectors: Floats) -> Floats:
    """The table times each row of `vectors`."""
    product: Floats
    if is_dense(table):
        product = vectors @ table.T
    elif len(vectors) == 1:
        product = (table @ vectors[0])[None]
    elif len(vectors) < 5:  # SciPy's loop over a few vectors is slower than a pass for each
        product = np.array([table @ vector for vector in vectors])
    else:
        product = (table @ vectors.T).T
    return product


def conjugate_residuals(
    multiply: Operator, precondition: Operator, weights: Floats, steps: int, right: Floats
) -> Floats | None:
    """Solve by the method of Stiefel (1955), or give up once `steps` look too few.

    Rounding leaves a little of the right-hand side in the null space. Conjugate gradients diverge
    on it; this method leaves it in the residual, and stops when nothing else remains.
    """
    solution, direction, image = np.zeros((3, *right.shape))
    residual = precondition(right)
    energies: list[Floats] = []
    for step in range(steps):
        size = dots(residual * weights, residual)
        if (is_solved := size <= RESIDUAL**2).all():
            return solution
        pushed = multiply(residual)
        energies.append(energy := dots(residual, pushed))
        if (is_solved := is_solved | (energy <= _NULL * size)).all():
            return solution
        is_on_course = energy <= energies[0] * RESIDUAL ** (2 * step / steps)
        if step >= steps / 10 and not (is_on_course | is_solved).all():
            break
        # A row that is solved takes steps of no length from then on.
        carry = _ratios(energy, energies[-2], ~is_solved) if step else 0
        direction = residual + carry * direction
        image = pushed + carry * image
        change = precondition(image)
        length = _ratios(energy, dots(image, change), ~is_solved)
        solution = solution + length * direction
        residual = residual - length * change
    return None


def _ratios(above: Floats, below: Floats, wanted: Bools) -> Floats:
    return np.divide(above, below, out=np.zeros(above.shape), where=wanted)


def in_threads(solve: Callable[[Floats], Floats | None], right: Floats) -> Floats | None:
    """Share the right-hand sides among a few threads."""
    shares = np.array_split(right, min(len(right), 4))
    with ThreadPoolExecutor(len(shares)) as pool:
        solved = [own for own in pool.map(solve, shares) if own is not None]
    return np.concatenate(solved) if len(solved) == len(shares) else None
