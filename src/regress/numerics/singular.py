"""Singular values and vectors, from cross-products, to the accuracy that ridge needs."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from regress.numerics import Floats

_SAFE = 1e-4  # the ratio of eigenvalues down to which a cross-product keeps twelve digits


def svd(matrix: Floats, most: int, floor: float = 0) -> tuple[Floats, Floats, Floats]:
    """U, the values and V, for at `most` so many values above the `floor`.

    A cross-product gives the largest. The other directions are cleared of those, and decomposed
    in turn, so that each value is accurate beside itself rather than beside the largest.
    """
    found: list[tuple[Floats, Floats, Floats]] = []
    rest, directions = matrix, None
    while True:
        squares, vectors = np.linalg.eigh(rest.T @ rest)
        rest, directions = rest @ vectors, vectors if directions is None else directions @ vectors
        size = min(int((squares > max(_SAFE * squares[-1], floor**2)).sum()), most)
        cut, most = len(squares) - size, most - size
        values = np.sqrt(squares[cut:])
        left, right = rest[:, cut:] / values, directions[:, cut:]
        found.append((left, values, right))
        if not (most and size):
            left, values, right = (np.hstack(parts) for parts in zip(*found, strict=True))
            return left, values, right
        overlap = left.T @ rest[:, :cut]
        rest = rest[:, :cut] - left @ overlap
        directions = directions[:, :cut] - (right / values) @ overlap


@dataclass(frozen=True)
class Tridiagonal:
    """XX' = QTQ', where Q starts with y. Ridge then needs no eigenvectors (Eldén 1977).

    They take most of the time of a whole decomposition.
    """

    diagonal: Floats
    off: Floats
    start: Floats  # Q'y
    reflectors: Floats
    tau: Floats

    @classmethod
    def of(cls, matrix: Floats, response: Floats) -> "Tridiagonal":
        bordered = np.zeros((len(matrix) + 1,) * 2, order="F")
        # scipy's product, since numpy's own threads would go on spinning through the reduction.
        bordered[1:, 0], bordered[1:, 1:] = response, blas.dsyrk(1, matrix, lower=True)
        packed, diagonal, off, tau, _ = lapack.dsytrd(
            bordered, lower=True, lwork=32 * len(bordered), overwrite_a=True
        )
        start = np.eye(len(matrix), 1) * off[0]
        return cls(diagonal[1:], off[1:], start, packed[1:, :-1].copy("F"), tau)

    def eigenvalues(self) -> Floats:
        return linalg.eigvalsh_tridiagonal(self.diagonal, self.off, lapack_driver="sterf")

    def eigenvectors(self) -> Floats:
        return self.rotated(linalg.eigh_tridiagonal(self.diagonal, self.off)[1])

    def solve(self, alphas: Floats) -> Floats:
        """(T + alpha)⁻¹Q'y, as a column for each penalty."""
        return np.hstack([lapack.dptsv(self.diagonal + a, self.off, self.start)[2] for a in alphas])

    def rotated(self, columns: Floats) -> Floats:
        """Q times the columns."""
        size = columns.shape[1]
        work = 64 * size + 8192 if size > 8 else size  # room for blocks, where they repay forming
        return lapack.dormqr("L", "N", self.reflectors, self.tau, columns, work)[0]
