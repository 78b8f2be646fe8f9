"""The cross-product of what absorbed effects leave, in as few passes as are measured to be safe."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regress.design.matrix import Matrix
from regress.numerics import EPS, Floats
from regress.numerics.absorb import Absorber
from regress.numerics.basis import Basis
from regress.numerics.dense import cholesky, inverted
from regress.numerics.iteration import RESIDUAL

_SOLVED = 1e-10  # the most that the solver leaves of a column that several factors span
_FEW_ROWS = 5000  # a pass over these costs less than judging whether it is needed


def within(
    matrix: Matrix, absorber: Absorber, limit: float
) -> tuple[Matrix, Floats, Floats, Floats]:
    """The matrix less its effects, its Z'WZ and each column's error; and Z'WZ as it was before.

    Rounding errors may be magnified up to `limit` times in the cross-product.
    """
    matrix, before, sums = matrix.absorb(absorber)
    rows, means = matrix.sample.ledger.used, before[0] / before[0, 0]
    if not matrix.basis.refined.size:  # what is left of a column may be far less than its mean
        shift = matrix.basis.shift.copy()
        shift[1:] += means[1:]
        means -= shift - matrix.basis.shift
        matrix = replace(matrix, basis=Basis.shifted(shift))

    # The squared size of all that is subtracted in a column, and the rows in a running sum.
    squares, terms = before.diagonal().copy(), 16.0
    for f, total in absorber.totals.items():
        squares += np.einsum("ij,ij,j->i", matrix.effects[f], matrix.effects[f], total)
        shares = total / before[0, 0]
        terms = max(terms, rows * np.einsum("i,i", shares, shares) / matrix.lanes(len(total)))
    tolerance = _SOLVED if len(absorber.totals) > 1 else min(_SOLVED, terms * EPS)
    errors = tolerance * np.sqrt(before.diagonal())

    if rows > _FEW_ROWS:
        gram = _from_sums(before, sums, matrix.effects, means)
        # A sum of equal terms loses about an eighth of a unit in the last place to each.
        if _growth(gram, squares) * (RESIDUAL / EPS + terms / 8) <= limit:
            return matrix, gram, errors, before
    gram = matrix.gram()
    left = gram.diagonal() - gram[0] * (gram[0] / gram[0, 0])
    cancelled = np.flatnonzero((left > errors**2) & (left * limit < squares))
    if cancelled.size:
        matrix = matrix.absorb_again(absorber, cancelled)
        gram = matrix.gram()
    return matrix, gram, errors, before


def _from_sums(
    before: Floats, sums: Sequence[Floats], effects: Sequence[Floats], means: Floats
) -> Floats:
    """Z'WZ less Z'WDa, about new `means`."""
    left = before - sum(own @ table.T for own, table in zip(sums, effects, strict=True))
    left = (left + left.T) / 2 - np.outer(before[0], before[0] / before[0, 0])
    gram: Floats = left + np.outer(before[0, 0] * means, means)
    return gram


def _growth(gram: Floats, squares: Floats) -> float:
    """How far solving with `gram` magnifies errors that are in proportion to `squares`."""
    upper = cholesky(gram)
    return np.inf if upper is None else float((squares @ inverted(upper) ** 2).max())
