"""Which columns are dependent, and which are too nearly so for cross-products to be safe.

A sweep is one Cholesky factorisation. Repeating it on refined columns is Cholesky QR with
reorthogonalisation (Yamamoto, Nakatsukasa, Yanagisawa and Fukaya 2015).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from regress.numerics import EPS, Floats, Ints
from regress.numerics.dense import cholesky, inverted
from regress.numerics.moments import Moments

_PANEL = 64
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
    unit = gram.take(order, 0).take(order, 1)
    unit /= lengths
    unit /= lengths[:, None]
    errors = rounding.by_column()[order] / lengths
    if limit and (upper := cholesky(unit)) is not None:
        inverse = inverted(upper)
        if _is_clear(inverse, errors, limit):
            return Sweep(order, inverse / lengths[:, None], {}, {})
    inverse = np.zeros(unit.shape)
    dependent: dict[int, Floats] = {}
    unsafe: dict[int, Floats] = {}
    for start in range(0, len(order), _PANEL):
        end = min(start + _PANEL, len(order))
        # The panel's columns less their projections on all earlier ones, and what is left of them.
        steps, left = np.eye(end, end - start, -start), unit[start:end, start:end]
        if start:
            projections = inverse[:start, :start].T @ unit[:start, start:end]
            steps[:start] = -(inverse[:start, :start] @ projections)
            left = left - projections.T @ projections
        if len(order) > _PANEL and (upper := cholesky(left)) is not None:
            whole = steps @ inverted(upper)
            if _is_clear(whole, errors[:end], limit):
                inverse[:end, start:end] = whole
                continue
        own = np.zeros_like(left)
        for i, j in enumerate(range(start, end)):
            projection = left[i] @ own
            mix = -(own @ projection)
            mix[i] = 1
            step, remainder = steps @ mix, max(left[i, i] - projection @ projection, 0)
            growth = step @ step
            doubt = 16 * EPS * growth * unit[j, j]
            combination = np.zeros(len(gram))
            combination[order[:end]] = step / lengths[:end] * lengths[j]
            most = np.sqrt(remainder + doubt)
            if most <= errors[:end] @ np.abs(step) and most * lengths[j] <= rounding.of(
                combination
            ):
                dependent[int(order[j])] = combination
                continue
            if growth > limit * remainder:
                # Exact products are dear, so leave out the columns that hardly help.
                slight = np.abs(step) * 10 * end < np.sqrt(limit * max(remainder, doubt))
                combination[order[:j][slight[:j]]] = 0
                unsafe[int(order[j])] = combination
            if remainder > 64 * doubt:  # else it may yet prove dependent: let nothing build on it
                own[:, i] = mix / np.sqrt(remainder)
        inverse[:end, start:end] = steps @ own
    inverse /= lengths[:, None]
    kept = inverse.diagonal().nonzero()[0]
    if len(kept) < len(order):
        order, inverse = order[kept], inverse[np.ix_(kept, kept)]
    return Sweep(order, inverse, dependent, unsafe)


def _is_clear(inverse: Floats, errors: Floats, limit: float) -> bool:
    """Whether these columns of R⁻¹ are all safe, and none is near to being dependent."""
    sizes = np.abs(inverse)
    return bool(((sizes * sizes).sum(axis=0) <= limit).all() and (errors @ sizes < 1).all())


def square_root(matrix: Floats, scale: float = 0) -> Floats:
    """L with LL' = `matrix`, less the directions that are rounding error beside it or `scale`."""
    largest = max(matrix.diagonal().max(initial=0), scale)
    upper = cholesky(matrix)
    if upper is not None and upper.diagonal().min(initial=np.inf) ** 2 > 1e-4 * largest:
        return upper.T
    if not (matrix.diagonal() > 1e-12 * largest).any():
        return matrix[:, :0]
    factor, pivots, rank, _ = lapack.dpstrf(matrix, tol=1e-12 * largest, lower=True)
    root = np.empty((len(matrix), rank))
    root[pivots - 1] = np.tril(factor[:, :rank])
    return root
