"""Ridge in its dual form, from the n × n cross-product of a wide matrix's rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from regress.numerics import EPS, Floats

_SAFE = 1e-5  # the ratio of eigenvalues down to which a cross-product keeps eleven digits


@dataclass(frozen=True)
class RowGram:
    """G = XX' = U diag(`values`)² U', without the directions that are rounding error."""

    values: Floats
    response: Floats
    vectors: Floats | None  # U, where it had to be found at once

    @classmethod
    def of(cls, matrix: Floats, response: Floats, most: int, rounding: float) -> "RowGram":
        """The rank is at `most` so large, and a singular value below `rounding` counts as zero."""
        # scipy's product, since numpy's own threads would go on spinning through the reduction.
        reduced = _Tridiagonal.reduce(blas.dsyrk(1, matrix, lower=True), response, most)
        if reduced.values[0] > max(_SAFE**0.5 * reduced.values[-1], rounding):
            return reduced
        _, values, ut = np.linalg.svd(np.linalg.qr(matrix.T, mode="r"), full_matrices=False)
        rank = int((values[:most] > rounding + len(matrix) * EPS * values[0]).sum())
        return cls(values[:rank], response, ut[:rank].T)

    @property
    def left(self) -> Floats:
        assert self.vectors is not None
        return self.vectors

    def duals(self, alphas: Floats) -> Floats:
        """(G + alpha)⁻¹y within the range of G, as a row for each penalty."""
        return (self.response @ self.left / (self.values**2 + alphas[:, None])) @ self.left.T

    def excess(self, alphas: Floats) -> Floats:
        """What each penalty adds to the residual sum of squares."""
        return ((alphas[:, None] * self.duals(alphas)) ** 2).sum(axis=1)


@dataclass(frozen=True)
class _Tridiagonal(RowGram):
    """G = QTQ', where Q starts with y. Choosing a penalty then needs no eigenvectors (Eldén 1977).

    They take most of the time of a whole decomposition.
    """

    diagonal: Floats
    off: Floats  # first the length of y, then T's off-diagonal
    reflectors: Floats
    tau: Floats

    @classmethod
    def reduce(cls, gram: Floats, response: Floats, rank: int) -> "_Tridiagonal":
        bordered = np.zeros((len(gram) + 1,) * 2, order="F")
        bordered[1:, 0], bordered[1:, 1:] = response, gram
        packed, diagonal, off, tau, _ = lapack.dsytrd(
            bordered, lower=True, lwork=64 * len(bordered), overwrite_a=True
        )
        squares = linalg.eigvalsh_tridiagonal(diagonal[1:], off[1:], lapack_driver="sterf")
        values, reflectors = np.sqrt(np.maximum(squares[-rank:], 0)), packed[1:, :-1].copy("F")
        return cls(values, response, None, diagonal[1:], off, reflectors, tau)

    @cached_property
    def left(self) -> Floats:
        vectors = linalg.eigh_tridiagonal(self.diagonal, self.off[1:])[1]
        return self._rotated(vectors[:, -len(self.values) :])

    def duals(self, alphas: Floats) -> Floats:
        return (
            self._rotated(self._solved(alphas).T).T
            if self._suits(alphas)
            else super().duals(alphas)
        )

    def excess(self, alphas: Floats) -> Floats:
        if not self._suits(alphas):
            return super().excess(alphas)
        return alphas**2 * (self._solved(alphas) ** 2).sum(axis=1)

    def _suits(self, alphas: Floats) -> bool:
        """T is singular after centring, so a penalty must stand clear of its rounding error."""
        return bool(alphas.min() > 1e-11 * self.values[-1] ** 2)

    def _solved(self, alphas: Floats) -> Floats:
        start = np.eye(len(self.diagonal), 1) * self.off[0]
        return np.array(
            [lapack.dptsv(self.diagonal + a, self.off[1:], start)[2][:, 0] for a in alphas]
        )

    def _rotated(self, columns: Floats) -> Floats:
        work = 64 * columns.shape[1] + 8192
        return lapack.dormqr("L", "N", self.reflectors, self.tau, columns, work)[0]
