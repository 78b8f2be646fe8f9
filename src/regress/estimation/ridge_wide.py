"""Ridge with more columns than rows, where there is no least-squares fit to start from."""

# mypy takes a cached_property for read-only, and so for no stand-in for an attribute.
# mypy: disable-error-code="override"

from functools import cached_property

import numpy as np

from regress.covariance.scores import Scores
from regress.data.rows import Rows
from regress.design.matrix import Matrix
from regress.design.sample import Sample
from regress.estimation.least_squares import refuse_constant_response
from regress.estimation.ridge_spectrum import Spectrum, varying
from regress.numerics import EPS, Floats, Ints
from regress.numerics.absorb import Absorber
from regress.numerics.basis import Basis
from regress.numerics.rank import STORED
from regress.numerics.singular import Tridiagonal, svd

_SAFE = 1e-5  # the ratio of eigenvalues down to which XX' keeps eleven digits


class Wide(Spectrum):
    """From the matrix itself, which with fewer rows than columns is smaller than its Gram.

    The vectors are found only once something needs them.
    """

    def __init__(self, sample: Sample) -> None:
        design, centred = sample.design, sample.design.formula.intercept
        refuse_constant_response(sample)

        def gather(rows: Rows) -> list[tuple[Floats, Floats, Ints]]:
            codes = np.array([rows.codes(effect) for effect in sample.effects], np.intp)
            block = design.block(rows, slice(None)).to_array()
            return [(block.T, rows.weights_or_ones, codes.reshape(len(sample.effects), len(rows)))]

        pieces = zip(*sample.parts.reduce(gather), strict=True)
        columns, weights, codes = (p[0] if len(p) == 1 else np.hstack(p) for p in pieces)
        self.sample, self.weights, self.weight = sample, weights, float(weights.sum())
        self.nobs = round(self.weight) if sample.repeats_rows else len(weights)
        self.means = np.zeros(design.width)
        for _ in range(2 * centred):  # the second removes the rounding of the first
            offsets = np.einsum("ji,i", columns, weights / self.weight)  # BLAS would wake threads
            columns -= offsets[:, None]
            self.means += offsets
        if sample.spec.weights:
            columns *= np.sqrt(weights)
        lengths = within = np.sqrt(np.einsum("ji,ji->j", columns, columns))
        self.unpenalised, self.leverage = int(centred), np.array(centred / self.weight)
        self.absorbed = None
        if sample.effects:
            cells = sample.cells(*sample.effects)
            absorber = Absorber(cells.codes, cells.sizes, cells.weights)
            self.absorbed = self._centred().absorb(absorber)[0], absorber
            for table, own in zip(self.absorbed[0].effects, codes, strict=True):
                columns -= table[:, own] * np.sqrt(weights)
            within = np.linalg.norm(columns, axis=1)
            self.leverage = absorber.leverage(list(codes))
            # The exact rank: too high a count of three factors' would cut off real axes.
            self.unpenalised = round(float(self.leverage @ weights))
        norms = np.hypot(lengths, self.means * self.weight**0.5)
        self._standardise(lengths, varying(lengths, within, norms))
        columns[1:-1] /= self.scales[:, None]
        self.x, self.y = columns[1:-1].T, columns[-1]
        self._decompose(float(STORED * np.linalg.norm(norms[1:-1] / self.scales)))

    def _decompose(self, rounding: float) -> None:
        """A singular value below `rounding` counts as zero."""
        rank, self.reduced = len(self.y) - self.unpenalised, Tridiagonal.of(self.x, self.y)
        squares, self.remainder = self.reduced.eigenvalues()[-rank:], 0
        if squares[0] > max(_SAFE * squares[-1], rounding**2):
            # T is singular after centring, so a penalty must stand clear of its rounding error.
            self.values, self.least = np.sqrt(squares), 1e-11 * squares[-1]
            return
        floor = rounding + len(self.y) * EPS * squares[-1] ** 0.5
        right, self.values, self.left = svd(self.x.T, rank, floor)
        self.loadings, self.least = right / self.scales[:, None], np.inf
        if len(self.values) < rank:
            self.remainder = float(((self.y - self.left @ self.projections) ** 2).sum())

    @cached_property
    def left(self) -> Floats:
        """U."""
        return self.reduced.eigenvectors()[:, -len(self.values) :]

    @cached_property
    def projections(self) -> Floats:
        return self.y @ self.left

    @cached_property
    def loadings(self) -> Floats:
        return self.x.T @ (self.left / self.values) / self.scales[:, None]

    @cached_property
    def axes(self) -> Floats:
        centred = int(self.sample.design.formula.intercept)
        return np.eye(len(self.values) + centred)[:, centred:]

    @cached_property
    def scores(self) -> Scores:
        matrix, absorber = self.absorbed or (self._centred(), None)
        whitener = np.pad(self.loadings / self.values, ((1, 1), (0, 0))) @ self.axes.T
        if self.sample.design.formula.intercept:
            whitener[0, 0] = self.weight**-0.5
        return Scores(matrix, self.residual(0), whitener, self.nobs, self.remainder, absorber)

    def slopes(self, alphas: Floats) -> Floats:
        if alphas.min() < self.least:
            return super().slopes(alphas)
        return self.reduced.rotated(self.reduced.solve(alphas)).T @ self.x / self.scales

    def ssr(self, alphas: Floats) -> Floats:
        if alphas.min() < self.least:
            return super().ssr(alphas)
        return ((alphas * self.reduced.solve(alphas)) ** 2).sum(axis=0)

    def residual(self, alpha: float) -> Floats:
        return np.concatenate([[0], -self.slopes(np.array([alpha]))[0], [1]])

    def leave_one_out(self, alphas: Floats) -> Floats:
        roots, errors = np.sqrt(self.weights), self.y - self.left @ self.projections
        u = self.left / roots[:, None]
        return self._press(alphas, u, errors / roots, self.leverage, self.weights)

    def _centred(self) -> Matrix:
        return Matrix(self.sample, Basis.shifted(np.append(0, self.means[1:])))
