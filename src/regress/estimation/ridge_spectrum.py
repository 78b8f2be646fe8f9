"""The singular value decomposition of the standardised regressors, from which every ridge follows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from regress.covariance.scores import Scores
from regress.data.rows import Rows
from regress.design.matrix import Matrix
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.numerics import EPS, Floats, Ints
from regress.numerics.absorb import Absorber
from regress.numerics.basis import Basis
from regress.numerics.rank import STORED

_SAFE = 1e-5  # the ratio of eigenvalues down to which a cross-product keeps eleven digits


@dataclass(frozen=True)
class Spectrum(ABC):
    """The weighted, standardised regressors are U diag(`values`) V'.

    Each is scaled to the squared length n, so the scale of analytic weights does not matter.
    """

    sample: Sample
    nobs: int
    weight: float
    means: Floats  # of every column of the design; zero without an intercept
    scales: Floats  # of the penalised columns; infinite for one that does not vary
    tss: float
    values: Floats
    projections: Floats  # U'y
    remainder: float  # the residual sum of squares of least squares
    unpenalised: int  # the intercept, or the rank of the absorbed effects

    @property
    @abstractmethod
    def scores(self) -> Scores:
        """Of least squares."""

    @property
    @abstractmethod
    def axes(self) -> Floats:
        """U, in the whitened coordinates of `scores`."""

    @property
    @abstractmethod
    def loadings(self) -> Floats:
        """V, in the regressors' own units."""

    @abstractmethod
    def residual(self, alpha: float) -> Floats:
        """The combination of working columns that is ridge's residual."""

    @abstractmethod
    def leave_one_out(self, alphas: Floats) -> Floats:
        """The mean squared error of predicting each row from the others."""

    @property
    def df_resid(self) -> int:
        return self.nobs - self.unpenalised - len(self.values)

    def shares(self, alphas: Floats) -> Floats:
        """How much of the fit along each axis (columns) each penalty (rows) keeps."""
        return self.values**2 / (self.values**2 + alphas[:, None])

    def lost(self, alphas: Floats) -> Floats:
        """One less `shares`, without the cancellation."""
        return alphas[:, None] / (self.values**2 + alphas[:, None])

    def ssr(self, alphas: Floats) -> Floats:
        return self.remainder + self.lost(alphas) ** 2 @ self.projections**2

    def gcv(self, alphas: Floats) -> Floats:
        """Golub, Heath and Wahba (1979)."""
        freedom = self.df_resid + self.lost(alphas).sum(axis=1)
        return self.ssr(alphas) / self.weight * (self.nobs / freedom) ** 2

    def slopes(self, alphas: Floats) -> Floats:
        shrunk = self.values * self.projections / (self.values**2 + alphas[:, None])
        return shrunk @ self.loadings.T

    def standardised_slopes(self, alphas: Floats) -> Floats:
        deviations = np.nan_to_num(self.scales, posinf=0) * (self.nobs / self.weight) ** 0.5
        return self.slopes(alphas) * deviations

    def coefficients(self, alphas: Floats) -> Floats:
        return self.with_intercept(self.means[-1], self.slopes(alphas))

    def with_intercept(self, mean: Floats, slopes: Floats) -> Floats:
        """Rows of slopes, led by the intercept that puts them through `mean`, if one is reported."""
        formula = self.sample.design.formula
        if formula.effects or not formula.intercept:
            return slopes
        return np.column_stack([mean - slopes @ self.means[1:-1], slopes])

    def _press(
        self, alphas: Floats, u: Floats, errors: Floats, leverage: Floats, weights: Floats
    ) -> Floats:
        """Allen's (1974) sum for some rows of U, from their least-squares residuals and leverage."""
        lost, free = self.lost(alphas), 1 - leverage
        errors, free = (np.where(free > 1e-12, part, 0) for part in (errors, free))
        errors = (lost * self.projections) @ u.T + errors
        free = lost @ (u.T**2 * (1 if self.sample.repeats_rows else weights)) + free
        # A row that absorbed effects fit exactly cannot be predicted under any penalty.
        errors /= np.maximum(free, 1e-300, out=free)
        return np.square(errors, out=errors) @ (weights * (free[0] > 1e-24)) / self.weight


@dataclass(frozen=True)
class Tall(Spectrum):
    """From a least-squares fit, with no pass over the data."""

    fit: Fit
    left: Floats
    right: Floats

    @classmethod
    def of(cls, fit: Fit) -> "Tall":
        design, solution, scores = fit.design, fit.solution, fit.scores
        moments, within, gram = (
            fit.conditioned.moments,
            fit.conditioned.within,
            fit.conditioned.gram,
        )
        if len(design.endogenous):
            raise RegressError("Ridge takes no instruments. Fit the model with rg.ols.")
        centred = int(design.formula.intercept)
        lengths = moments.spreads if centred else moments.norms
        left_over = within.spreads if centred else lengths
        scales = _scales(design.names, lengths, left_over, moments.norms, scores.nobs)
        # Q'X for all the regressors, omitted ones too, where Q spans those that were kept.
        working = solution.bread.T[centred:] @ gram[solution.kept, 1:-1]
        raw = np.linalg.solve(solution.basis.matrix[1:-1, 1:-1].T, working.T).T
        u, values, vt = np.linalg.svd(raw / scales, full_matrices=False)
        left = np.concatenate([np.zeros((centred, len(values))), u])
        # The response's working column is itself a residual where it was refined.
        taken = np.linalg.solve(solution.basis.matrix[1:-1, 1:-1], solution.basis.matrix[1:-1, -1])
        fitted = solution.bread.T[centred:] @ gram[solution.kept, -1] - working @ taken
        return cls(
            fit.sample,
            scores.nobs,
            moments.weight,
            moments.means * centred,
            scales,
            float(lengths[-1] ** 2),
            values,
            fitted @ u,
            scores.ssr,
            scores.parameters - len(values),
            fit,
            left,
            vt.T / scales[:, None],
        )

    @property
    def scores(self) -> Scores:
        return self.fit.scores

    @property
    def axes(self) -> Floats:
        return self.left

    @property
    def loadings(self) -> Floats:
        return self.right

    def residual(self, alpha: float) -> Floats:
        raw = np.append(-self.slopes(np.array([alpha])), 1)
        working = np.linalg.solve(self.fit.solution.basis.matrix[1:, 1:], raw)
        sums = self.fit.conditioned.gram[0] * self.sample.design.formula.intercept
        return np.append(-(sums[1:] @ working) / self.weight, working)

    def leave_one_out(self, alphas: Floats) -> Floats:
        scores = self.scores
        to_axes = scores.whitener @ self.axes

        def press(rows: Rows) -> Floats:
            total = np.zeros(len(alphas))
            for span, block in scores.matrix.blocks(rows):
                weights = np.ones(len(block)) if rows.weights is None else rows.weights[span]
                errors, leverage = block @ scores.residual, scores.leverage(rows, span, block)
                total += self._press(alphas, block @ to_axes, errors, leverage, weights)
            return total

        return self.sample.parts.reduce(press)


@dataclass(frozen=True)
class Wide(Spectrum):
    """From the matrix itself, which with fewer rows than columns is smaller than its Gram."""

    left: Floats  # U
    standardised: Floats
    response: Floats  # centred and weighted, like the regressors
    weights: Floats
    absorbed: tuple[Matrix, Absorber] | None
    leverage: Floats  # of what is not penalised

    @classmethod
    def of(cls, sample: Sample) -> "Wide":
        design, centred = sample.design, sample.design.formula.intercept

        def gather(rows: Rows) -> list[tuple[Floats, Floats, Ints]]:
            codes = np.array([rows.codes(effect) for effect in sample.effects], np.intp)
            weights = np.ones(len(rows)) if rows.weights is None else rows.weights
            block = design.block(rows, slice(None)).to_array()
            return [(block.T, weights, codes.reshape(len(sample.effects), len(rows)))]

        pieces = zip(*sample.parts.reduce(gather), strict=True)
        columns, weights, codes = (p[0] if len(p) == 1 else np.hstack(p) for p in pieces)
        weight = float(weights.sum())
        nobs = round(weight) if sample.repeats_rows else len(weights)
        means = np.zeros(design.width)
        for _ in range(2 * centred):  # the second removes the rounding of the first
            offsets = columns @ weights / weight
            columns -= offsets[:, None]
            means += offsets
        lengths = np.sqrt(np.einsum("ji,ji,i->j", columns, columns, weights))
        absorbed, leverage, unpenalised = (
            None,
            np.full(len(weights), centred / weight),
            int(centred),
        )
        left_over = lengths
        if sample.effects:
            cells = sample.cells(*sample.effects)
            absorber = Absorber(cells.codes, cells.sizes, cells.weights)
            matrix = Matrix(sample, _centring(means)).absorb(absorber)[0]
            for table, own in zip(matrix.effects, codes, strict=True):
                columns -= table[:, own]
            left_over = np.sqrt(columns**2 @ weights)
            absorbed, unpenalised = (matrix, absorber), absorber.rank()
            leverage = absorber.leverage(list(codes))
        if not lengths[-1] > STORED * abs(means[-1]) * weight**0.5:
            raise RegressError(
                f"The response {design.names[-1]} has the same value in every row used, so there "
                "is nothing to explain. Check the column and the subset."
            )
        norms = np.hypot(lengths, means * weight**0.5)
        scales = _scales(design.names, lengths, left_over, norms, nobs)
        if sample.spec.weights:
            columns *= np.sqrt(weights)
        standardised, response = columns[1:-1], columns[-1]
        standardised /= scales[:, None]
        rounding = STORED * np.linalg.norm(norms[1:-1] / scales)
        u, values = _left_singular(standardised.T, len(weights) - unpenalised, rounding)
        projections = response @ u
        is_saturated = len(values) + unpenalised == len(weights)
        remainder = 0.0 if is_saturated else float(((response - u @ projections) ** 2).sum())
        shared = (sample, nobs, weight, means, scales, float(lengths[-1] ** 2), values, projections)
        own = (u, standardised, response, weights, absorbed, leverage)
        return cls(*shared, remainder, unpenalised, *own)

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
        return self.standardised @ (self.left / self.values) / self.scales[:, None]

    def slopes(self, alphas: Floats) -> Floats:
        """In the dual form, which does without V."""
        duals = (self.projections / (self.values**2 + alphas[:, None])) @ self.left.T
        return duals @ self.standardised.T / self.scales

    def residual(self, alpha: float) -> Floats:
        return np.concatenate([[0], -self.slopes(np.array([alpha]))[0], [1]])

    def leave_one_out(self, alphas: Floats) -> Floats:
        roots = np.sqrt(self.weights)
        u, errors = self.left / roots[:, None], self.response - self.left @ self.projections
        leverage = self.leverage + np.einsum("ij,ij->i", u, u)
        leverage *= 1 if self.sample.repeats_rows else self.weights
        return self._press(alphas, u, errors / roots, leverage, self.weights)


def _centring(means: Floats) -> Basis:
    return Basis.shifted(np.append(0, means[1:]))


def _scales(
    names: tuple[str, ...], lengths: Floats, left_over: Floats, norms: Floats, nobs: int
) -> Floats:
    """Scaling up a column that holds only rounding error would make a regressor of it."""
    varies = (left_over > STORED * norms + 1e-7 * lengths)[1:-1]
    if not varies.any():
        raise RegressError(f"No regressor of {names[-1]} varies, so ridge has nothing to shrink.")
    return np.where(varies, lengths[1:-1] / nobs**0.5, np.inf)


def _left_singular(matrix: Floats, most: int, rounding: float) -> tuple[Floats, Floats]:
    """U and the singular values that are not rounding error, of which there are at `most` so many."""
    squares, u = linalg.eigh(matrix @ matrix.T, driver="evd", check_finite=False)
    if squares[-most] > max(_SAFE * squares[-1], rounding**2):
        return u[:, -most:], np.sqrt(squares[-most:])
    _, values, ut = np.linalg.svd(np.linalg.qr(matrix.T, mode="r"), full_matrices=False)
    rank = int((values[:most] > rounding + len(matrix) * EPS * values[0]).sum())
    return ut[:rank].T, values[:rank]
