"""The normal equations of several factors, with the largest eliminated exactly."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.multigrid import DENSE_LEVELS, Operator, cholesky, jacobi, multigrid

Table = Any  # A dense array or a sparse one, whichever is quicker.

# A residual r hides an error of up to r / sqrt(λ), for the smallest eigenvalue λ. Estimates of λ
# miss a single weak link, so the residual is taken down to the rounding error of the sums.
_RESIDUAL = 1e-14
_NULL = 1e-15  # An eigenvalue below this is rounding error.
_QUICK_STEPS = 100
_MAX_STEPS = 5000
_MAX_ENTRIES = 300_000_000


class Schur:
    """The system S = C - T'A⁻¹T in the levels of all factors but the first.

    A holds the first factor's total weights, T its table against the other levels, and C their
    table against each other. The norm that S defines is that of the within-transformed column.
    """

    def __init__(
        self, codes: Sequence[Ints], totals: Sequence[Floats], weights: Floats | None
    ) -> None:
        def table(f: int, g: int) -> Table:
            return _cross_table(codes[f], codes[g], (len(totals[f]), len(totals[g])), weights)

        others = range(len(codes) - 1)
        sizes = [len(total) for total in totals[1:]]
        self.eliminated = totals[0]
        self.totals = np.concatenate(totals[1:])
        self.spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]))]
        self.tables = [table(0, f + 1) for f in others]
        self.shares = [_divide_rows(table, self.eliminated) for table in self.tables]
        self._factor_of = np.repeat(others, sizes)
        self._crossed = {(f, g): table(f + 1, g + 1) for f in others for g in others if f < g}
        self._blocks: dict[tuple[int, int], Table] = {}
        self._preconditioner: Operator | None = None

    def __getstate__(self) -> dict[str, object]:
        """Leave out the factorisation, which SciPy cannot pickle."""
        return {**vars(self), "_preconditioner": None}

    def solve(self, sums: Sequence[Floats]) -> list[Floats]:
        """Find the effects from group sums, a row for each level, of columns with norms over 1."""
        right = np.concatenate(sums[1:])
        right -= np.concatenate([share.T @ sums[0] for share in self.shares])
        solution = self._solve_reduced(right)
        effects = [solution[span] for span in self.spans]
        first = sums[0] / self.eliminated[:, None]
        for share, effect in zip(self.shares, effects, strict=True):
            first -= share @ effect
        return [first, *effects]

    def dense(self) -> Floats:
        """Form S as a new dense array."""
        matrix = np.empty((len(self.totals), len(self.totals)))
        for f, g in combinations_with_replacement(range(len(self.spans)), 2):
            block = self._block(f, g)
            matrix[self.spans[f], self.spans[g]] = block.toarray() if _is_sparse(block) else block
            if f != g:
                matrix[self.spans[g], self.spans[f]] = matrix[self.spans[f], self.spans[g]].T
        return matrix

    def _solve_reduced(self, right: Floats) -> Floats:
        if self._preconditioner is None and len(self.totals) > DENSE_LEVELS:
            steps = _QUICK_STEPS if self._entries() <= _MAX_ENTRIES else _MAX_STEPS
            solution = _iterate(self._multiply, self._jacobi, right, self.totals, steps)
            if solution is not None:
                return solution
            if steps == _MAX_STEPS:
                raise _not_converged()
        if self._preconditioner is None:
            self._preconditioner = (
                multigrid(self._matrix, self.totals, self._factor_of)
                if _is_sparse(self._matrix)
                else cholesky(self._matrix, self.totals)
            )
        solution = _iterate(self._matrix.dot, self._preconditioner, right, self.totals, _MAX_STEPS)
        if solution is None:
            raise _not_converged()
        return solution

    def _block(self, f: int, g: int) -> Table:
        """Form the part of S for two factors."""
        if f > g:
            return self._block(g, f).T
        if (f, g) not in self._blocks:
            shared = self.tables[f].T @ self.shares[g]
            self._blocks[f, g] = _laplacian(shared) if f == g else self._crossed[f, g] - shared
        return self._blocks[f, g]

    @cached_property
    def _matrix(self) -> Table:
        if len(self.totals) <= DENSE_LEVELS:
            return self.dense()
        factors = range(len(self.spans))
        blocks = [[sparse.csr_array(self._block(f, g)) for g in factors] for f in factors]
        return sparse.block_array(blocks, format="csr")

    def _entries(self) -> float:
        """Bound the number of entries that the sparse tables give S."""
        met = sum(np.diff(table.indptr) * 1.0 for table in self.tables if _is_sparse(table))
        return float(min(np.sum(met * met), len(self.totals) ** 2))

    def _multiply(self, vectors: Floats) -> Floats:
        """Multiply by S, without forming the blocks of two sparse tables, which can be huge."""
        parts = [vectors[span] for span in self.spans]
        wide = [f for f, table in enumerate(self.tables) if _is_sparse(table)]
        product = np.zeros_like(vectors)
        if wide:
            means = self.shares[wide[0]] @ parts[wide[0]]
            for f in wide[1:]:
                means += self.shares[f] @ parts[f]
        for f, span in enumerate(self.spans):
            if f in wide:
                product[span] = self.totals[span, None] * parts[f] - self.tables[f].T @ means
            for g, part in enumerate(parts):
                if f not in wide or g not in wide:
                    product[span] += self._block(f, g) @ part
                elif f != g:
                    product[span] += (
                        self._crossed[f, g] if f < g else self._crossed[g, f].T
                    ) @ part
        return product

    @cached_property
    def _jacobi(self) -> Operator:
        explained = [(t * s).sum(axis=0) for t, s in zip(self.tables, self.shares, strict=True)]
        diagonal = self.totals - np.concatenate(explained)
        return jacobi(np.where(diagonal > 1e-13 * self.totals, diagonal, 0), self.totals)


def _iterate(
    multiply: Operator, precondition: Operator, right: Floats, totals: Floats, steps: int
) -> Floats | None:
    """Solve by conjugate residuals (Stiefel 1955), or give up once `steps` look too few.

    Rounding leaves a little of the right-hand side in the null space. Conjugate gradients diverge
    on it; this method leaves it in the residual, and stops when nothing else remains.
    """
    solution, direction, image = (np.zeros(right.shape) for _ in range(3))
    residual = precondition(right)
    active = np.ones(right.shape[1], dtype=bool)
    previous = np.ones(right.shape[1])
    ones = np.ones(len(totals))
    for step in range(steps):
        size = totals @ residual**2
        active &= size > _RESIDUAL**2
        if not active.any():
            return solution
        product = multiply(residual)
        energy = ones @ (residual * product)
        active &= energy > _NULL * size
        if not active.any():
            return solution
        if step == 0:
            start = energy
        elif (
            step >= steps / 10 and (energy > start * _RESIDUAL ** (2 * step / steps))[active].any()
        ):
            break
        carry = active * energy / previous
        direction = residual + carry * direction
        image = product + carry * image
        change = precondition(image)
        length = active * energy / np.where(active, ones @ (image * change), 1)
        solution += length * direction
        residual -= length * change
        previous = np.where(active, energy, 1)
    return None


def _not_converged() -> RegressError:
    return RegressError(
        "The fixed effects did not converge: their levels are too weakly connected, or the weights "
        "too unequal. Absorb fewer or coarser factors, or trim the most extreme weights."
    )


def _cross_table(row: Ints, column: Ints, shape: tuple[int, int], weights: Floats | None) -> Table:
    """Total the weights for each pair of levels."""
    if (cells := shape[0] * shape[1]) <= 4 * len(row) + 50_000:
        flat = np.bincount(row * shape[1] + column, weights, cells)
        return flat.reshape(shape).astype(float, copy=False)
    data = np.ones(len(row)) if weights is None else weights
    return sparse.csr_array((data, (row.astype(np.int32), column.astype(np.int32))), shape)


def _divide_rows(table: Table, by: Floats) -> Table:
    if not _is_sparse(table):
        return table / by[:, None]
    data = table.data / np.repeat(by, np.diff(table.indptr))
    return sparse.csr_array((data, table.indices, table.indptr), table.shape)


def _laplacian(links: Table) -> Table:
    """Rows sum to zero, which gives the diagonal without cancelling the weight of non-movers."""
    diagonal = sparse.diags_array if _is_sparse(links) else np.diag
    links = links - diagonal(links.diagonal())
    return diagonal(links.sum(axis=1)) - links


def _is_sparse(table: Table) -> bool:
    return not isinstance(table, np.ndarray)
