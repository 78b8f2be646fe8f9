"""The singular values and vectors of the standardised regressors, which give every ridge."""

from abc import ABC, abstractmethod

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
from regress.numerics.singular import svd

_FITTED = 1e-10  # a row whose leverage is this near 1 is fitted exactly


class Spectrum(ABC):
    """The weighted, standardised regressors are U diag(`values`) V'.

    Each is scaled to the squared length n, so the scale of analytic weights does not matter.
    """

    sample: Sample
    scores: Scores  # of least squares
    nobs: int
    weight: float
    means: Floats  # of every column of the design; zero without an intercept
    scales: Floats  # of the penalised columns; infinite for one that does not vary
    tss: float
    remainder: float  # the residual sum of squares of least squares
    unpenalised: int  # the intercept, or the rank of the absorbed effects
    values: Floats
    axes: Floats  # U, in the whitened coordinates of `scores`
    loadings: Floats  # V, in the regressors' own units
    projections: Floats  # U'y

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
        """One less `shares`, and never quite zero, so that a criterion of 0/0 takes its limit."""
        alphas = np.maximum(alphas, 1e-40 * self.values.min() ** 2)[:, None]
        return alphas / (self.values**2 + alphas)

    def ssr(self, alphas: Floats) -> Floats:
        return self.remainder + self.lost(alphas) ** 2 @ self.projections**2

    def gcv(self, alphas: Floats) -> Floats:
        """Golub, Heath and Wahba (1979)."""
        freedom = self.df_resid + self.lost(alphas).sum(axis=1)
        return self.ssr(alphas) / self.weight * (self.nobs / freedom) ** 2

    def slopes(self, alphas: Floats) -> Floats:
        return (self.shares(alphas) * (self.projections / self.values)) @ self.loadings.T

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

    def _standardise(self, lengths: Floats, varies: Bools) -> None:
        """From the length of each column of the design, and whether it varies."""
        if not varies[1:-1].any():
            raise RegressError("No regressor varies in the sample, so ridge has nothing to shrink.")
        self.scales = np.where(varies, lengths / self.nobs**0.5, np.inf)[1:-1]
        self.tss = float(lengths[-1] ** 2)

    def _press(
        self, alphas: Floats, u: Floats, errors: Floats, leverage: Floats, weights: Floats
    ) -> Floats:
        """Allen's (1974) sum for some unweighted rows of U, with least squares' residuals.

        `leverage` is that of what is not penalised, per unit of weight.
        """
        lost, squares = self.lost(alphas), u.T**2
        own = 1 if self.sample.repeats_rows else weights
        free = 1 - own * (leverage + squares.sum(axis=0))
        shrunk, freed = (lost * self.projections) @ u.T, lost @ squares
        shrunk += np.where(free > _FITTED, errors, 0)
        # A row that absorbed effects fit exactly cannot be predicted under any penalty.
        freed += np.where(own * leverage > 1 - _FITTED, np.inf, free * (free > _FITTED) / own)
        shrunk /= freed
        return np.square(shrunk, out=shrunk) @ (weights / own**2) / self.weight


class Tall(Spectrum):
    """From a least-squares fit, with no pass over the data."""

    def __init__(self, fit: Fit) -> None:
        need_least_squares(fit, "Ridge", "It takes no instruments: fit the model with rg.ols.")
        solution, conditioned = fit.solution, fit.conditioned
        moments, centred = conditioned.moments, int(fit.design.formula.intercept)
        self.fit, self.sample, self.scores = fit, fit.sample, fit.scores
        self.nobs, self.remainder = fit.scores.nobs, fit.scores.ssr
        self.weight, self.means = moments.weight, moments.means * centred
        lengths = moments.spreads if centred else moments.norms
        varies = varying(lengths, conditioned.within.spreads if centred else lengths, moments.norms)
        varies[solution.kept] = True
        self._standardise(lengths, varies)
        # Q'[X y] with the omitted regressors too, where Q spans those that were kept.
        raw = solution.bread.T[centred:] @ conditioned.gram[solution.kept, 1:]
        if solution.basis.refined.size:
            raw = raw @ _inverse(solution.basis.matrix[1:, 1:])
        left, self.values, right = svd(raw[:, :-1] / self.scales, len(raw))
        self.axes = np.concatenate([np.zeros((centred, len(raw))), left])
        self.loadings, self.projections = right / self.scales[:, None], raw[:, -1] @ left
        # Three or more absorbed factors may be counted too high.
        self.unpenalised = min(fit.scores.parameters, self.nobs) - len(raw)
        if self.values.min() < self.values.max() / 100:
            self._mend_loadings()

    def _mend_loadings(self) -> None:
        """Along a short axis, the small entries of V are better found from least squares.

        Otherwise the huge slopes of a cubic in calendar years would swamp the other regressors'.
        """
        solution = self.fit.solution
        exact = solution.basis.matrix[1:-1] @ self.scores.whitener @ self.axes
        apart = ~solution.dependencies[1:-1].any(axis=1)
        sizes = np.linalg.norm(exact[apart], axis=1) * self.scales[apart]
        is_better = np.outer(sizes, self.values) < 1
        self.loadings[apart] = np.where(is_better, exact[apart] * self.values, self.loadings[apart])

    def residual(self, alpha: float) -> Floats:
        """That of least squares and what the penalty loses, since raw slopes would cancel."""
        alphas = np.array([alpha])
        lost = self.axes @ (self.lost(alphas)[0] * self.projections)
        residual, slopes = (
            self.scores.residual + self.scores.whitener @ lost,
            self.slopes(alphas)[0],
        )
        # An omitted regressor takes its share from those that it depends on.
        for j in (dependency.column for dependency in self.fit.dependencies):
            residual -= slopes[j - 1] * self.fit.conditioned.sweeps[0].dependent[j]
        return residual

    def leave_one_out(self, alphas: Floats) -> Floats:
        scores, sample = self.scores, self.sample
        combinations = np.column_stack([scores.residual, scores.whitener @ self.axes])

        def press(rows: Rows, span: slice, block: Block) -> Floats:
            weights = np.ones(len(block)) if rows.weights is None else rows.weights[span]
            leverage = np.array(self.unpenalised / self.weight)
            if scores.absorber:
                leverage = scores.absorber.leverage([rows.codes(e, span) for e in sample.effects])
            product = block @ combinations
            return self._press(alphas, product[:, 1:], product[:, 0], leverage, weights)

        return scores.matrix.total(press)


def _inverse(basis: Floats) -> Floats:
    """Refined once in extra precision, since a basis for calendar years cancels heavily."""
    inverse = np.linalg.inv(basis)
    leading, remainder = exact_product(Block.of(basis), inverse)
    return inverse + inverse @ (np.eye(len(basis)) - leading - remainder)


def varying(lengths: Floats, within: Floats, norms: Floats) -> Bools:
    """Scaling up a column that holds only rounding error would make a regressor of it."""
    return within > STORED * norms + 1e-7 * lengths
