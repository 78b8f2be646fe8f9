"""Ridge with more columns than rows, where there is no least-squares fit to start from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regress.covariance.scores import Scores
from regress.data.rows import Rows
from regress.design.matrix import Matrix
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.estimation.ridge_spectrum import Spectrum, standardising, varying
from regress.numerics import Floats, Ints
from regress.numerics.absorb import Absorber
from regress.numerics.basis import Basis
from regress.numerics.rank import STORED
from regress.numerics.row_gram import RowGram


@dataclass(frozen=True)
class Wide(Spectrum):
    """From the matrix itself, which with fewer rows than columns is smaller than its Gram."""

    gram: RowGram
    standardised: Floats  # a row for each regressor
    weights: Floats
    absorbed: tuple[Matrix, Absorber] | None
    leverage: Floats  # of what is not penalised

    @classmethod
    def of(cls, sample: Sample) -> "Wide":
        design, centred = sample.design, sample.design.formula.intercept

        def gather(rows: Rows) -> list[tuple[Floats, Floats, Ints]]:
            codes = np.array([rows.codes(effect) for effect in sample.effects], np.intp)
            weights = rows.weights_or_ones
            block = design.block(rows, slice(None)).to_array()
            return [(block.T, weights, codes.reshape(len(sample.effects), len(rows)))]

        pieces = zip(*sample.parts.reduce(gather), strict=True)
        columns, weights, codes = (p[0] if len(p) == 1 else np.hstack(p) for p in pieces)
        weight = float(weights.sum())
        nobs = round(weight) if sample.repeats_rows else len(weights)
        means = np.zeros(design.width)
        for _ in range(2 * centred):  # the second removes the rounding of the first
            offsets = np.einsum("ji,i", columns, weights) / weight  # BLAS would wake its threads
            columns -= offsets[:, None]
            means += offsets
        lengths = np.sqrt(np.einsum("ji,ji,i->j", columns, columns, weights))
        absorbed, unpenalised, within = None, int(centred), lengths
        leverage = np.full(len(weights), centred / weight)
        if sample.effects:
            cells = sample.cells(*sample.effects)
            absorber = Absorber(cells.codes, cells.sizes, cells.weights)
            matrix = Matrix(sample, _centring(means)).absorb(absorber)[0]
            for table, own in zip(matrix.effects, codes, strict=True):
                columns -= table[:, own]
            within = np.sqrt(columns**2 @ weights)
            absorbed, unpenalised = (matrix, absorber), absorber.rank()
            leverage = absorber.leverage(list(codes))
        if not lengths[-1] > STORED * abs(means[-1]) * weight**0.5:
            raise RegressError(
                f"The response {design.names[-1]} has the same value in every row used, so there "
                "is nothing to explain. Check the column and the subset."
            )
        norms = np.hypot(lengths, means * weight**0.5)
        scales = standardising(lengths, varying(lengths, within, norms), nobs)
        if sample.spec.weights:
            columns *= np.sqrt(weights)
        standardised, response = columns[1:-1], columns[-1]
        standardised /= scales[:, None]
        rounding = STORED * np.linalg.norm(norms[1:-1] / scales)
        gram, remainder = (
            RowGram.of(standardised.T, response, len(weights) - unpenalised, rounding),
            0.0,
        )
        if len(gram.values) + unpenalised < len(weights):
            remainder = float(((response - gram.left @ (response @ gram.left)) ** 2).sum())
        shared = (sample, nobs, weight, means, scales, float(lengths[-1] ** 2), gram.values)
        own = (gram, standardised, weights, absorbed, leverage)
        return cls(*shared, remainder, unpenalised, *own)

    @property
    def projections(self) -> Floats:
        return self.gram.response @ self.gram.left

    @cached_property
    def scores(self) -> Scores:
        matrix, absorber = self.absorbed or (Matrix(self.sample, _centring(self.means)), None)
        whitener = np.pad(self.loadings / self.values, ((1, 1), (0, 0))) @ self.axes.T
        if self.sample.design.formula.intercept:
            whitener[0, 0] = self.weight**-0.5
        return Scores(matrix, self.residual(0), whitener, self.nobs, self.remainder, absorber)

    @property
    def axes(self) -> Floats:
        centred = int(self.sample.design.formula.intercept)
        return np.eye(len(self.values) + centred)[:, centred:]

    @cached_property
    def loadings(self) -> Floats:
        return self.standardised @ (self.gram.left / self.values) / self.scales[:, None]

    def slopes(self, alphas: Floats) -> Floats:
        """In the dual form, which does without V."""
        return self.gram.duals(alphas) @ self.standardised.T / self.scales

    def ssr(self, alphas: Floats) -> Floats:
        return self.remainder + self.gram.excess(alphas)

    def residual(self, alpha: float) -> Floats:
        return np.concatenate([[0], -self.slopes(np.array([alpha]))[0], [1]])

    def leave_one_out(self, alphas: Floats) -> Floats:
        roots, left = np.sqrt(self.weights), self.gram.left
        u, errors = left / roots[:, None], self.gram.response - left @ self.projections
        leverage = self.leverage + np.einsum("ij,ij->i", u, u)
        leverage *= 1 if self.sample.repeats_rows else self.weights
        return self._press(alphas, u, errors / roots, leverage, self.weights)


def _centring(means: Floats) -> Basis:
    return Basis.shifted(np.append(0, means[1:]))
