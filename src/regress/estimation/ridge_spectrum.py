"""The singular values and vectors of the standardised regressors, which give every ridge."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from regress.covariance.scores import Scores
from regress.data.rows import Rows
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.estimation.feasible import need_least_squares
from regress.estimation.fit import Fit
from regress.numerics import Bools, Floats
from regress.numerics.blocks import Block
from regress.numerics.exact import exact_product
from regress.numerics.rank import STORED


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
    remainder: float  # the residual sum of squares of least squares
    unpenalised: int  # the intercept, or the rank of the absorbed effects

    @property
    @abstractmethod
    def scores(self) -> Scores:
        """Of least squares."""

    @property
    @abstractmethod
    def projections(self) -> Floats:
        """U'y."""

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
        """Rows of slopes, led by any reported intercept, which puts them through `mean`."""
        formula = self.sample.design.formula
        if formula.effects or not formula.intercept:
            return slopes
        return np.column_stack([mean - slopes @ self.means[1:-1], slopes])

    def _press(
        self, alphas: Floats, u: Floats, errors: Floats, leverage: Floats, weights: Floats
    ) -> Floats:
        """Allen's (1974) sum for some rows of U, from least squares' residuals and leverage."""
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
    fitted: Floats  # in whitened coordinates

    @classmethod
    def of(cls, fit: Fit) -> "Tall":
        design, solution, scores = fit.design, fit.solution, fit.scores
        moments, gram = fit.conditioned.moments, fit.conditioned.gram
        need_least_squares(fit, "Ridge", "It takes no instruments: fit the model with rg.ols.")
        centred = int(design.formula.intercept)
        lengths = moments.spreads if centred else moments.norms
        within = fit.conditioned.within.spreads if centred else lengths
        varies = varying(lengths, within, moments.norms)
        varies[solution.kept] = True
        scales = standardising(lengths, varies, scores.nobs)
        # Q'[X y] with the omitted regressors too, where Q spans those that were kept.
        working = solution.bread.T[centred:] @ gram[solution.kept, 1:]
        raw = working @ _inverse(solution.basis.matrix[1:, 1:])
        u, values, vt = np.linalg.svd(raw[:, :-1] / scales, full_matrices=False)
        left = np.concatenate([np.zeros((centred, len(values))), u])
        return cls(
            fit.sample,
            scores.nobs,
            moments.weight,
            moments.means * centred,
            scales,
            float(lengths[-1] ** 2),
            values,
            scores.ssr,
            scores.parameters - len(values),
            fit,
            left,
            vt.T / scales[:, None],
            np.append(np.zeros(centred), raw[:, -1]),
        )

    @property
    def scores(self) -> Scores:
        return self.fit.scores

    @property
    def projections(self) -> Floats:
        return self.fitted @ self.left

    @property
    def axes(self) -> Floats:
        return self.left

    @property
    def loadings(self) -> Floats:
        return self.right

    def residual(self, alpha: float) -> Floats:
        raw = np.append(-self.slopes(np.array([alpha])), 1)
        working = _inverse(self.fit.solution.basis.matrix[1:, 1:]) @ raw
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


def _inverse(basis: Floats) -> Floats:
    """Refined once in extra precision, since a basis for calendar years cancels heavily."""
    if np.count_nonzero(basis) == len(basis):  # no column was refined
        return basis
    inverse = np.linalg.inv(basis)
    leading, remainder = exact_product(Block.of(basis), inverse)
    return inverse + inverse @ (np.eye(len(basis)) - leading - remainder)


def standardising(lengths: Floats, varies: Bools, nobs: int) -> Floats:
    """The `scales`, from the length of each column of the design and whether it varies."""
    if not varies[1:-1].any():
        raise RegressError("No regressor varies in the sample, so ridge has nothing to shrink.")
    return np.where(varies, lengths / nobs**0.5, np.inf)[1:-1]


def varying(lengths: Floats, within: Floats, norms: Floats) -> Bools:
    """Scaling up a column that holds only rounding error would make a regressor of it."""
    return within > STORED * norms + 1e-7 * lengths
