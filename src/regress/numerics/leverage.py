"""The share of each row's leverage that is due to two or more absorbed factors."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from regress.errors import RegressError
from regress.numerics import EPS, Floats, Ints
from regress.numerics.schur import Schur

MAX_LEVELS = 20_000  # The inverse then takes 3.2 GB.
_BATCH = 1 << 20
_WAY_OUT = "HC1 and clustered errors do not need leverage."
TOO_UNEQUAL = (
    "Rounding would spoil the leverage of the absorbed effects: the weights are too unequal for "
    f"levels so weakly connected. Trim the most extreme weights. {_WAY_OUT}"
)


class Leverage:
    """d'(D'WD)⁺d = 1/a + (e - p)'S⁻(e - p), by the inverse of a partitioned matrix.

    Here a is the weight of the row's level of the eliminated factor, p holds that level's shares
    in the other levels, and e marks the row's own other levels.
    """

    def __init__(self, schur: Schur) -> None:
        if len(schur.weights) > MAX_LEVELS:
            raise RegressError(
                f"Exact leverage is limited to {MAX_LEVELS:,} absorbed levels outside the largest "
                f"factor, and this model has {len(schur.weights):,}. Absorb fewer or coarser "
                f"factors. {_WAY_OUT}"
            )
        self._inverse, order = _generalised_inverse(schur.dense(), schur.weights)
        self.rank = len(schur.totals[0]) + np.count_nonzero(self._inverse.diagonal())
        position = np.argsort(order)
        self._positions = [position[span] for span in schur.spans.values()]
        parts = [sparse.csr_array(schur.shares(f)) for f in schur.spans]
        self._shares = shares = sparse.csr_array(sparse.hstack(parts))[:, order]
        # Where levels meet a good part of the others, one product beats gathering its terms.
        is_full = shares.shape[0] * shares.shape[1] <= 10 * shares.nnz
        self._product = shares.toarray() @ self._inverse if is_full else None
        level = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
        terms = shares.data * self._mixed(level, shares.indices)
        self._base = 1 / schur.totals[0] + np.bincount(level, terms)

    def __call__(self, codes: Sequence[Ints]) -> Floats:
        """Evaluate at rows with these levels, the eliminated factor's first."""
        own = [position[code] for position, code in zip(self._positions, codes[1:], strict=True)]
        leverage: Floats = self._base[codes[0]]
        for j in own:
            leverage += sum(self._inverse[j, k] for k in own) - 2 * self._mixed(codes[0], j)
        if any((EPS * self._inverse[j, j] > 1e-7 * leverage).any() for j in own):
            raise RegressError(TOO_UNEQUAL)
        return leverage

    def _mixed(self, level: Ints, other: Ints) -> Floats:
        """Compute p'S⁻e for pairs of an eliminated level and another."""
        if self._product is not None:
            return self._product[level, other]
        mixed = np.empty(len(level))
        step = max(_BATCH * self._shares.shape[0] // self._shares.nnz, 1)
        for start in range(0, len(level), step):
            batch = slice(start, start + step)
            rows = self._shares[level[batch]]
            terms = self._inverse[np.repeat(other[batch], np.diff(rows.indptr)), rows.indices]
            mixed[batch] = np.add.reduceat(rows.data * terms, rows.indptr[:-1])
        return mixed


def _generalised_inverse(matrix: Floats, totals: Floats) -> tuple[Floats, Ints]:
    """Invert in place by pivoted Cholesky; the result's rows and columns are in the order given."""
    scale = totals**-0.5
    matrix *= scale
    matrix *= scale[:, None]
    factor, pivots, rank, _ = lapack.dpstrf(matrix.T, tol=1e-11, overwrite_a=True)
    order = pivots.astype(np.intp) - 1
    redundant = np.arange(rank, len(totals))
    factor[:, rank:] = 0
    factor[redundant, redundant] = 1
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
    inverse[redundant, redundant] = 0
    for j in range(len(totals)):
        inverse[:j, j] = inverse[j, :j]
    inverse *= scale[order]
    inverse *= scale[order, None]
    return inverse, order
