"""The normal equations of several factors, with the largest eliminated exactly."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from itertools import combinations, pairwise, product
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dnrm2

from regress.errors import RegressError
from regress.numerics import EPS, Floats, Ints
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
        self.rounding = 0.0
        self.tables = [table(0, f + 1) for f in others]
        self._crossed = {(f, g): table(f + 1, g + 1) for f, g in combinations(others, 2)}
        self._crossed |= {(g, f): crossed.T for (f, g), crossed in self._crossed.items()}
        self._blocks: dict[tuple[int, int], Table] = {}
        self._preconditioner: Operator | None = None

        # Where all workers move, S is far larger than T, and is best left as a product.
        wide = [f for f in others if _is_sparse(self.tables[f])]
        met = sum(np.diff(self.tables[f].indptr) * 1.0 for f in wide)
        self._entries = min(np.sum(met * met), len(self.totals) ** 2)
        self._unformed = wide if self._entries > max(DENSE_LEVELS**2, 5 * np.sum(met)) else []

    def __getstate__(self) -> dict[str, object]:
        """Leave out the factorisation, which SciPy cannot pickle."""
        return {**vars(self), "_preconditioner": None}

    def solve(self, columns: Sequence[Sequence[Floats]]) -> list[list[Floats]]:
        """Find each column's effects from its weighted group sums.

        The diagonal is tried first as a preconditioner, and a better one built if that is slow.
        """
        if self._preconditioner is None and len(self.totals) <= DENSE_LEVELS:
            self._adopt(cholesky(self.dense(), self.totals))
        quick: Iterable[list[Floats] | None] = map(self._solve_quickly, columns)
        if self._unformed:
            # Products with T take nearly all the time, and release the interpreter's lock.
            self._multiply(self._jacobi(self.totals))  # Fills the caches that the threads share.
            with ThreadPoolExecutor(4) as pool:
                quick = pool.map(self._solve_quickly, columns)
        return [done or self._solve_surely(sums) for done, sums in zip(quick, columns, strict=True)]

    def shares(self, f: int) -> Table:
        """Divide each row of a factor's part of T by its total."""
        table = self.tables[f]
        if not _is_sparse(table):
            return table / self.eliminated[:, None]
        data = table.data / np.repeat(self.eliminated, np.diff(table.indptr))
        return sparse.csr_array((data, table.indices, table.indptr), table.shape)

    def dense(self) -> Floats:
        """Form S as a new dense array."""
        matrix = np.empty((len(self.totals), len(self.totals)))
        for (f, rows), (g, columns) in product(enumerate(self.spans), repeat=2):
            block = self._block(f, g)
            matrix[rows, columns] = block.toarray() if _is_sparse(block) else block
        return matrix

    def _solve_quickly(self, sums: Sequence[Floats]) -> list[Floats] | None:
        return None if self._preconditioner else self._solve(sums, self._jacobi, _QUICK_STEPS)

    def _solve_surely(self, sums: Sequence[Floats]) -> list[Floats]:
        if self._preconditioner is None and self._entries <= _MAX_ENTRIES:
            self._adopt(self._multigrid())
        if effects := self._solve(sums, self._preconditioner or self._jacobi, _MAX_STEPS):
            return effects
        raise RegressError(
            "The fixed effects did not converge: their levels are too weakly connected, or the "
            "weights too unequal. Absorb fewer or coarser factors, or trim extreme weights."
        )

    def _solve(
        self, sums: Sequence[Floats], precondition: Operator, steps: int
    ) -> list[Floats] | None:
        # No column is shorter than its projection on one factor.
        totals = [self.eliminated, *(self.totals[span] for span in self.spans)]
        norm = max(dnrm2(s / np.sqrt(total)) for s, total in zip(sums, totals, strict=True)) or 1
        first = sums[0] / self.eliminated
        right = np.concatenate(sums[1:]) - np.concatenate([t.T @ first for t in self.tables])
        for span in self.spans:  # Each part sums to zero but for rounding, which would cost steps.
            right[span] -= self.totals[span] * (right[span].sum() / self.totals[span].sum())
        solution = _iterate(self._multiply, precondition, right / norm, self.totals, steps)
        if solution is None:
            return None
        effects = [norm * solution[span] for span in self.spans]
        return [first - self._means(effects, range(len(effects))), *effects]

    def _adopt(self, precondition: Operator) -> None:
        """Keep a near-inverse of S, and estimate with it how much S magnifies rounding errors."""
        self._preconditioner = precondition
        # Effects can exceed their column by 1 / sqrt(λ), and their rounding grows as much again.
        # A random probe estimates the sum of 1 / λ (Hutchinson 1989).
        noise = np.random.default_rng(0).standard_normal(len(self.totals))
        probe = precondition(noise * np.sqrt(self.totals))
        self.rounding = EPS * float((probe * self._multiply(probe)).sum()) / len(probe) ** 0.5

    def _multigrid(self) -> Operator:
        self._unformed = []
        factors = range(len(self.spans))
        blocks = [[sparse.csr_array(self._block(f, g)) for g in factors] for f in factors]
        factor_of = np.repeat(factors, [span.stop - span.start for span in self.spans])
        return multigrid(sparse.block_array(blocks, format="csr"), self.totals, factor_of)

    @cached_property
    def _jacobi(self) -> Operator:
        diagonal = self.totals.copy()
        for f, span in enumerate(self.spans):
            if f in self._unformed:
                table = self.tables[f]
                squares = sparse.csr_array(
                    (table.data**2, table.indices, table.indptr), table.shape
                )
                diagonal[span] -= squares.T @ (1 / self.eliminated)
            else:
                diagonal[span] = self._block(f, f).diagonal()
        return jacobi(np.where(diagonal > 1e-14 * self.totals, diagonal, 0), self.totals)

    def _block(self, f: int, g: int) -> Table:
        """Form the part of S for two factors."""
        if (f, g) not in self._blocks:
            if f > g:
                block = self._block(g, f).T
            else:
                shared = self.tables[f].T @ self.shares(g)
                block = _laplacian(shared) if f == g else self._crossed[f, g] - shared
            self._blocks[f, g] = block
        return self._blocks[f, g]

    def _means(self, effects: Sequence[Floats], factors: Iterable[int]) -> Floats:
        """Average some factors' effects within each eliminated level."""
        return reduce(np.add, (self.tables[f] @ effects[f] for f in factors)) / self.eliminated

    def _multiply(self, vector: Floats) -> Floats:
        effects = [vector[span] for span in self.spans]
        image = np.zeros(len(vector))
        if unformed := self._unformed:
            means = self._means(effects, unformed)
            for f in unformed:
                span = self.spans[f]
                image[span] = self.totals[span] * effects[f] - self.tables[f].T @ means
        for (f, span), (g, effect) in product(enumerate(self.spans), enumerate(effects)):
            if f not in unformed or g not in unformed:
                image[span] += self._block(f, g) @ effect
            elif f != g:
                image[span] += self._crossed[f, g] @ effect
        return image


def _iterate(
    multiply: Operator, precondition: Operator, right: Floats, totals: Floats, steps: int
) -> Floats | None:
    """Solve by conjugate residuals (Stiefel 1955), or give up once `steps` look too few.

    Rounding leaves a little of the right-hand side in the null space. Conjugate gradients diverge
    on it; this method leaves it in the residual, and stops when nothing else remains.
    """
    solution, direction, image = np.zeros((3, len(right)))
    residual = precondition(right)
    energies: list[float] = []
    for step in range(steps):
        size = (totals * residual**2).sum()
        if size <= _RESIDUAL**2:
            return solution
        pushed = multiply(residual)
        energies.append(energy := (residual * pushed).sum())
        if energy <= _NULL * size:
            return solution
        if step >= steps / 10 and not energy <= energies[0] * _RESIDUAL ** (2 * step / steps):
            break
        carry = energy / energies[-2] if step else 0
        direction = residual + carry * direction
        image = pushed + carry * image
        change = precondition(image)
        length = energy / (image * change).sum()
        solution = solution + length * direction
        residual = residual - length * change
    return None


def _cross_table(row: Ints, column: Ints, shape: tuple[int, int], weights: Floats | None) -> Table:
    """Total the weights for each pair of levels."""
    if (cells := shape[0] * shape[1]) <= 4 * len(row) + 50_000:
        flat = np.bincount(row * shape[1] + column, weights, cells)
        return flat.reshape(shape).astype(float, copy=False)
    data = np.ones(len(row)) if weights is None else weights
    pairs = sparse.coo_array((data, (row.astype(np.int32), column.astype(np.int32))), shape)
    # Merging repeated pairs takes a sort, which pays only if there are many.
    pairs.has_canonical_format = True
    table = pairs.tocsr()
    if np.count_nonzero(table.indices[1:] == table.indices[:-1]) > len(row) / 50:
        table.sum_duplicates()
    return table


def _laplacian(links: Table) -> Table:
    """Rows sum to zero, which gives the diagonal without cancelling the weight of non-movers."""
    diagonal = sparse.diags_array if _is_sparse(links) else np.diag
    links = links - diagonal(links.diagonal())
    return diagonal(links.sum(axis=1)) - links


def _is_sparse(table: Table) -> bool:
    return not isinstance(table, np.ndarray)
