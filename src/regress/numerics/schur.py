"""The normal equations of several factors, with the largest eliminated exactly."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import accumulate, combinations, pairwise, product

import numpy as np
from scipy import sparse

from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.blocks import spans
from regress.numerics.iteration import (
    Operator,
    Table,
    conjugate_residuals,
    dots,
    in_threads,
    is_dense,
    times,
)
from regress.numerics.multigrid import DENSE_LEVELS, cholesky, jacobi, multigrid

_QUICK_STEPS = 100
_MAX_STEPS = 5000
_MAX_ENTRIES = 300_000_000
_THREADED_ENTRIES = 200_000


class Schur:
    """The system S = C - T'A⁻¹T in the levels of all factors but the first.

    A holds the first factor's total weights, T its table against the other levels, and C their
    table against each other. The norm that S defines is that of the within-transformed column.
    """

    def __init__(self, codes: Sequence[Ints], sizes: Sequence[int], weights: Floats | None) -> None:
        last = len(codes) - 1
        self._pairs = {
            (f, g): _cross_table(codes[f], codes[g], (sizes[f], sizes[g]), weights)
            for f, g in combinations(range(last + 1), 2)
        }
        self._pairs |= {(g, f): table.T for (f, g), table in self._pairs.items()}
        smallest = [self._pairs[f, last - (f == last)] for f in range(last + 1)]
        self.totals: list[Floats] = [table @ np.ones(table.shape[1]) for table in smallest]
        self.weights = np.concatenate(self.totals[1:])
        ends = pairwise(accumulate(sizes[1:], initial=0))
        self.spans = {f: slice(*own) for f, own in enumerate(ends, start=1)}
        self._blocks: dict[tuple[int, int], Table] = {}
        self._near_inverse: tuple[Operator, Operator] | None = None

        # Where all workers move, S is far larger than T, and is best left as a product.
        wide = [f for f in self.spans if not is_dense(self._pairs[0, f])]
        met = sum((np.diff(self._pairs[0, f].indptr) for f in wide), np.zeros(1))
        self._entries = min((met * met).sum(), len(self.weights) ** 2)
        self._unformed = wide if self._entries > max(DENSE_LEVELS**2, 5 * met.sum()) else []

    def __getstate__(self) -> dict[str, object]:
        """Leave out the factorisation, which SciPy cannot pickle."""
        return {**vars(self), "_near_inverse": None}

    def solve(self, sums: Sequence[Floats]) -> list[Floats]:
        """Find each factor's effects from the weighted group sums, a row for each column."""
        means = [own / total for own, total in zip(sums, self.totals, strict=True)]
        # No column is shorter than its projection on one factor.
        squares = reduce(np.maximum, map(dots, sums, means))
        norms = np.sqrt(squares + (squares == 0))
        right = np.empty((len(norms), len(self.weights)))
        for f, span in self.spans.items():
            own, total = sums[f] - times(self._pairs[f, 0], means[0]), self.totals[f]
            # Each part sums to zero but for rounding, which would cost steps.
            right[:, span] = own - total * (own.sum(axis=1, keepdims=True) / total.sum())
        effects = self._solve(right / norms) * norms
        means[0] -= self._means(effects, list(self.spans))
        return [means[0], *(effects[:, span] for span in self.spans.values())]

    def shares(self, f: int) -> Table:
        """Divide each row of a factor's part of T by its total."""
        table = self._pairs[0, f]
        if is_dense(table):
            return table / self.totals[0][:, None]
        return _refilled(table, table.data / np.repeat(self.totals[0], np.diff(table.indptr)))

    def dense(self) -> Floats:
        """Form S as a new dense array."""
        matrix = np.empty((len(self.weights), len(self.weights)))
        for (f, rows), (g, columns) in product(self.spans.items(), repeat=2):
            block = self._block(f, g)
            matrix[rows, columns] = block if is_dense(block) else block.toarray()
        return matrix

    def _solve(self, right: Floats) -> Floats:
        """Try the diagonal as a preconditioner, and build a better one if that is slow."""
        effects, can_form = None, self._entries <= _MAX_ENTRIES
        if self._near_inverse is None and len(self.weights) > DENSE_LEVELS:
            steps = _QUICK_STEPS if can_form else _MAX_STEPS
            solve = partial(
                conjugate_residuals, self._multiply, self._jacobi(), self.weights, steps
            )
            # Products with T take nearly all the time, and release the interpreter's lock.
            is_long = sum(self._pairs[0, f].nnz for f in self._unformed) > _THREADED_ENTRIES
            effects = in_threads(solve, right) if is_long else solve(right)
        if effects is None and can_form:
            self._near_inverse = self._near_inverse or self._factorise()
            effects = conjugate_residuals(*self._near_inverse, self.weights, _MAX_STEPS, right)
        if effects is None:
            raise RegressError(
                "The fixed effects did not converge: their levels are too weakly connected, or the "
                "weights too unequal. Absorb fewer or coarser factors, or trim extreme weights."
            )
        return effects

    def _factorise(self) -> tuple[Operator, Operator]:
        """S, and a near-inverse of it."""
        if len(self.weights) <= DENSE_LEVELS:
            matrix = self.dense()
            return partial(times, matrix), cholesky(matrix, self.weights)
        blocks = [[sparse.csr_array(self._block(f, g)) for g in self.spans] for f in self.spans]
        factor_of = np.repeat(list(self.spans), [len(total) for total in self.totals[1:]])
        whole = sparse.block_array(blocks, format="csr")
        return partial(times, whole), multigrid(whole, self.weights, factor_of)

    def _jacobi(self) -> Operator:
        parts = []
        for f in self.spans:
            table, total = self._pairs[0, f], self.totals[f]
            if f in self._unformed:
                diagonal = total - _refilled(table, table.data**2).T @ (1 / self.totals[0])
            else:
                diagonal = self._block(f, f).diagonal()
            # A factor's constant is in the null space, which leaves its trace to one level fewer.
            parts.append(diagonal * (diagonal > 1e-14 * total) * (len(total) / (len(total) - 1)))
        return jacobi(np.concatenate(parts), self.weights)

    def _block(self, f: int, g: int) -> Table:
        """Form the part of S for two factors."""
        if f > g:
            return self._block(g, f).T
        if (f, g) not in self._blocks:
            shares = self.shares(g)
            for h in range(1, g + 1) if is_dense(shares) else (f,):  # all at once, to divide once
                shared = self._pairs[h, 0] @ shares
                if not is_dense(shared) and len(self.weights) <= DENSE_LEVELS:
                    shared = shared.toarray()
                self._blocks[h, g] = _laplacian(shared) if h == g else self._pairs[h, g] - shared
        return self._blocks[f, g]

    def _means(self, effects: Floats, factors: Sequence[int]) -> Floats:
        """Average some factors' effects within each eliminated level."""
        sums = (times(self._pairs[0, f], effects[:, self.spans[f]]) for f in factors)
        return reduce(np.add, sums) / self.totals[0]

    def _multiply(self, effects: Floats) -> Floats:
        image, unformed = np.zeros(effects.shape), self._unformed
        if unformed:
            means = self._means(effects, unformed)
        for (f, rows), (g, columns) in product(self.spans.items(), repeat=2):
            own = effects[:, columns]
            if f not in unformed or g not in unformed:
                image[:, rows] += times(self._block(f, g), own)
            elif f != g:
                image[:, rows] += times(self._pairs[f, g], own)
            else:
                image[:, rows] += self.totals[f] * own - times(self._pairs[f, 0], means)
        return image


def _cross_table(row: Ints, column: Ints, shape: tuple[int, int], weights: Floats | None) -> Table:
    """Total the weights for each pair of levels."""
    if shape[0] * shape[1] <= 4 * len(row) + 50_000:
        table = np.zeros(shape)
        for span in spans(len(row), 1):
            cells = row[span] * shape[1] + column[span]
            np.add.at(table.reshape(-1), cells, 1.0 if weights is None else weights[span])
        return table
    data = np.ones(len(row)) if weights is None else weights.copy()
    indices, changes = column.astype(np.int32), row[1:] != row[:-1]
    if np.count_nonzero(changes) + 1 == shape[0] and (row[1:] >= row[:-1]).all():  # sorted
        starts = np.concatenate([[0], changes.nonzero()[0] + 1, [len(row)]], dtype=np.int32)
        merged = sparse.csr_array((data, indices, starts), shape)
    else:
        pairs = sparse.coo_array((data, (row.astype(np.int32), indices)), shape)
        pairs.has_canonical_format = True
        merged = pairs.tocsr()
    # Merging repeated pairs takes a sort, which pays only if there are many.
    if np.count_nonzero(merged.indices[1:] == merged.indices[:-1]) > len(row) / 50:
        merged.sum_duplicates()
    return merged


def _refilled(table: sparse.csr_array, data: Floats) -> sparse.csr_array:
    return sparse.csr_array((data, table.indices, table.indptr), table.shape)


def _laplacian(links: Table) -> Table:
    """Rows sum to zero, which gives the diagonal without cancelling the weight of non-movers."""
    diagonal = np.diag if is_dense(links) else sparse.diags_array
    links = links - diagonal(links.diagonal())
    return diagonal(links.sum(axis=1)) - links
