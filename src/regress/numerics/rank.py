"""Which columns are dependent, and which are too nearly so for cross-products to be safe.

A sweep is one Cholesky factorisation. Repeating it on refined columns is Cholesky QR with
reorthogonalisation (Yamamoto, Nakatsukasa, Yanagisawa and Fukaya 2015).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from regress.numerics import EPS, Floats, Ints
from regress.numerics.moments import Moments

STORED = 4 * EPS  # the relative error of a float64 that was computed or printed with 15 digits


@dataclass(frozen=True)
class Rounding:
    """How large a remainder the errors in the stored data can leave of an exact dependency."""

    moments: Moments
    basis: Floats
    # For each float32 variable: the columns that hold it, and its error relative to its spread.
    coarse: Sequence[tuple[Ints, float]]
    absorbing: Floats  # the error that absorbing effects leaves in each working column

    def of(self, combination: Floats) -> float:
        """The bound for one combination of working columns."""
        raw = self.basis @ combination
        bound = STORED * np.abs(raw) @ self.moments.norms + np.abs(combination) @ self.absorbing
        for columns, error in self.coarse:
            # All the columns of one variable share its error, so a cubic in it is not at risk.
            part = raw[columns] @ self.moments.centred[np.ix_(columns, columns)] @ raw[columns]
            bound += error * np.sqrt(abs(part))
        return float(bound)

    def by_column(self) -> Floats:
        """Looser bounds that simply add up, for clearing most columns at once."""
        errors = STORED * self.moments.norms
        for columns, error in self.coarse:
            errors[columns] += error * self.moments.spreads[columns]
        return errors @ np.abs(self.basis) + self.absorbing


@dataclass(frozen=True)
class Sweep:
    """The verdict on some columns, each judged against those before it."""

    kept: Ints
    inverse: Floats  # R⁻¹, where R'R is the cross-product of the kept columns
    dependent: dict[int, Floats]  # the combination of working columns that vanishes
    unsafe: dict[int, Floats]  # the combination that should replace the column


def sweep(gram: Floats, order: Ints, rounding: Rounding, limit: float) -> Sweep:
    """Judge the columns in `order`. One is unsafe if it would magnify errors `limit` times."""
    lengths = np.sqrt(gram.diagonal()[order])
    lengths[lengths == 0] = 1
    unit = gram[order[:, None], order] / lengths / lengths[:, None]
    inverse = np.zeros_like(unit, order="F")

    # LAPACK clears the columns up to the first doubtful one.
    factor, failed_at = lapack.dpotrf(unit)
    size = failed_at - 1 if failed_at else len(order)
    if size:
        inverse[:size, :size] = lapack.dtrtri(factor[:size, :size])[0]
    clear = (inverse**2).sum(axis=0) <= limit
    clear &= (rounding.by_column()[order] / lengths) @ np.abs(inverse) < 1
    start = min(size, len(order) if clear.all() else int(clear.argmin()))
    inverse[:, start:] = 0

    dependent, unsafe = {}, {}
    for j in range(start, len(order)):
        projection = unit[j, :j] @ inverse[:j, :j]
        step = np.append(-(inverse[:j, :j] @ projection), 1)
        remainder, growth = max(unit[j, j] - projection @ projection, 0), step @ step
        combination = np.zeros(len(gram))
        combination[order[: j + 1]] = step / lengths[: j + 1] * lengths[j]
        doubt = 16 * EPS * growth * unit[j, j]
        if np.sqrt(remainder + doubt) * lengths[j] <= rounding.of(combination):
            dependent[int(order[j])] = combination
            continue
        if growth > limit * remainder:
            unsafe[int(order[j])] = combination
        if remainder > 64 * doubt:  # else it may yet prove dependent: let no column build on it
            inverse[: j + 1, j] = step / np.sqrt(remainder)
    inverse /= lengths[:, None]
    if start == len(order):
        return Sweep(order, inverse, dependent, unsafe)
    kept = np.flatnonzero(inverse.diagonal())
    return Sweep(order[kept], inverse[np.ix_(kept, kept)], dependent, unsafe)


def square_root(matrix: Floats, scale: float = 0) -> Floats:
    """L with LL' = `matrix`, less the directions that are rounding error beside it or `scale`."""
    tolerance = 1e-12 * max(matrix.diagonal().max(initial=0), scale)
    if not (matrix.diagonal() > tolerance).any():
        return matrix[:, :0]
    factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=tolerance, lower=True)
    root = np.empty((len(matrix), rank))
    root[pivots - 1] = np.tril(factor[:, :rank])
    return root
