"""Approximate inverses of a singular system in the levels of some factors."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dtrsv

from regress.numerics import Floats, Ints
from regress.numerics.iteration import Operator, times
from regress.numerics.levels import join

DENSE_LEVELS = 500
# Adding this share of each level's weight makes the system definite without knowing its null
# space. Only the preconditioner is shifted, so the solution is not.
_SHIFT = 1e-10
_FLOPS_PER_ENTRY = 1000  # Past this, a factorisation costs more than the multigrid's iterations.


def jacobi(diagonal: Floats, totals: Floats) -> Operator:
    """Divide by the diagonal, leaving at zero the levels that the system says nothing about."""
    return partial(np.multiply, (diagonal > 0) / (diagonal + _SHIFT * totals))


def cholesky(matrix: Floats, totals: Floats) -> Operator:
    """Factorise a small system."""
    # SciPy's LAPACK has its own threads, which stall for milliseconds behind NumPy's.
    upper = np.linalg.cholesky(matrix + np.diag(_SHIFT * totals)).T
    return lambda residuals: np.array([dtrsv(upper, dtrsv(upper, r, trans=1)) for r in residuals])


def multigrid(matrix: sparse.csr_array, totals: Floats, factor_of: Ints) -> Operator:
    """Factorise the system if that is cheap; if not, merge levels until it is.

    The result is then a V-cycle of plain aggregation (Braess 1995) with the l1 smoother of Baker,
    Falgout, Kolev and Yang (2011).
    """
    if len(totals) <= DENSE_LEVELS:
        return cholesky(matrix.toarray(), totals)
    order, flops = _elimination_order(matrix)
    if flops <= _FLOPS_PER_ENTRY * matrix.nnz:
        return _sparse_factor(matrix, totals, order)

    merge = _merge_neighbours(matrix, factor_of)
    coarse_factor_of = factor_of[merge.indices[merge.indptr[:-1]]]
    coarse = multigrid(merge @ matrix @ merge.T, merge @ totals, coarse_factor_of)
    root = np.sqrt(totals)
    smooth = jacobi(0.6 * root * (abs(matrix) @ (1 / root)), totals)

    def cycle(residuals: Floats) -> Floats:
        step = smooth(residuals)
        step += times(merge.T, coarse(times(merge, residuals - times(matrix, step))))
        return step + smooth(residuals - times(matrix, step))

    return cycle


def _elimination_order(matrix: sparse.csr_array) -> tuple[Ints, float]:
    """Order the levels in a narrow band, and bound the cost of factorising in that order."""
    size = matrix.shape[0]
    # Levels that meet most others, as years do, would widen the band, so they come last.
    is_hub = np.diff(matrix.indptr) > 10 * np.sqrt(size)
    order = np.flatnonzero(~is_hub)
    if len(order):
        order = order[sparse.csgraph.reverse_cuthill_mckee(matrix[order][:, order], True)]
    order = np.concatenate([order, np.flatnonzero(is_hub)])
    position = np.argsort(order)
    enters = position.copy()
    np.minimum.at(enters, matrix.indices, np.repeat(position, np.diff(matrix.indptr)))
    front = np.cumsum(np.bincount(enters, minlength=size) - 1.0)
    return order, float(front @ front)


def _sparse_factor(matrix: sparse.csr_array, totals: Floats, order: Ints) -> Operator:
    shifted = (matrix + sparse.diags_array(_SHIFT * totals))[order][:, order]
    factor = sparse.linalg.splu(
        shifted.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    position = np.argsort(order)
    return lambda residuals: factor.solve(residuals.take(order, axis=1).T).T.take(position, axis=1)


def _merge_neighbours(matrix: sparse.csr_array, factor_of: Ints) -> sparse.csr_array:
    """Build the matrix that adds each level to its strongest neighbour in the same factor."""
    levels = np.arange(len(factor_of))
    row, column = np.repeat(levels, np.diff(matrix.indptr)), matrix.indices
    # Jitter breaks ties, which would merge a whole chain of equal links into one level.
    strength = -matrix.data * np.random.default_rng(0).uniform(1, 1.5, matrix.nnz)
    strength[(row == column) | (factor_of[row] != factor_of[column])] = 0
    strongest = np.zeros(len(levels))
    np.maximum.at(strongest, row, strength)
    chosen = (strength == strongest[row]) & (strength > 0)
    first = join(levels, row[chosen], column[chosen])
    # Levels with no neighbour share one group for each factor, so that the system always shrinks.
    group = np.unique(np.where(strongest > 0, first, -1 - factor_of), return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(levels)), (group, levels)))
