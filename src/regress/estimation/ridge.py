"""Ridge regression (Hoerl and Kennard 1970): least squares, shrunk along each principal axis."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.design.design import Design
from regress.design.sample import Sample
from regress.estimation.ridge_spectrum import Spectrum
from regress.numerics import Floats
from regress.numerics.dense import lengths
from regress.numerics.solution import Solution


@dataclass(frozen=True)
class _Penalised(Scores):
    """Scores of a ridge fit, whose residuals lose a fractional number of degrees of freedom."""

    spent: float = 0

    @cached_property
    def parameters(self) -> float:  # type: ignore[override]
        return self.spent


@dataclass(frozen=True)
class Ridge:
    spectrum: Spectrum
    alpha: float
    covariance: Covariance
    given: Variance | None = None  # that of least squares, if it is already known

    @property
    def sample(self) -> Sample:
        return self.spectrum.sample

    @property
    def design(self) -> Design:
        return self.sample.design

    @cached_property
    def shares(self) -> Floats:
        """How much of the fit along each axis is kept."""
        return self.spectrum.shares(np.array([self.alpha]))[0]

    @cached_property
    def coefficients(self) -> Floats:
        """Those that are reported."""
        return self.spectrum.coefficients(np.array([self.alpha]))[0]

    @property
    def ssr(self) -> float:
        return float(self.spectrum.ssr(np.array([self.alpha]))[0])

    @property
    def rsquared(self) -> float:
        return 1 - self.ssr / self.spectrum.tss

    @cached_property
    def errors(self) -> Floats:
        return lengths(self.roots)

    @cached_property
    def scores(self) -> Scores:
        """With ridge's residuals, and (X'WX + penalty)⁻¹ for the bread."""
        spectrum, plain = self.spectrum, self.spectrum.scores
        lost = (plain.whitener @ spectrum.axes) * (1 - np.sqrt(self.shares))
        spent = spectrum.unpenalised + (self.shares * (2 - self.shares)).sum()  # tr(2H - H²)
        kept = {field.name: getattr(plain, field.name) for field in fields(Scores)}
        changed = {
            "residual": spectrum.residual(self.alpha),
            "whitener": plain.whitener - lost @ spectrum.axes.T,
            "ssr": self.ssr,
        }
        return _Penalised(**kept | changed, spent=spent)

    @cached_property
    def solution(self) -> Solution:
        """For predictions. The penalty determines every contrast, so all are estimable."""
        scores, kept = self.scores, self.design.regressors
        none = np.empty((self.design.width, 0))
        gamma, bread = -scores.residual[kept], scores.whitener[kept]
        return Solution(scores.matrix.basis, kept, gamma, bread, none, 0)

    @property
    def is_saturated(self) -> bool:
        """Whether least squares leaves no residuals, so that ridge's must serve for the errors."""
        return self.spectrum.df_resid <= 0 or self.spectrum.remainder <= 1e-20 * self.spectrum.tss

    @cached_property
    def variance(self) -> Variance:
        if not self.is_saturated:
            return self.given or self.covariance.variance(self.spectrum.scores)
        if self.scores.df_resid <= 0:
            return Variance(root=np.full((self.scores.rank, 1), np.nan), df=0, label="none")
        variance = self.covariance.variance(self.scores)
        if self.covariance.name != "nonrobust":
            return variance
        # The classical meat is σ²X'WX, which is not the identity beside a penalised bread.
        axes = self.spectrum.axes
        lost = (axes * (1 - np.sqrt(self.shares))) @ (axes.T @ variance.root)
        return replace(variance, root=variance.root - lost)

    @cached_property
    def roots(self) -> Floats:
        """L, where LL' is the covariance of the reported coefficients."""
        spectrum = self.spectrum
        shares = np.sqrt(self.shares) if self.is_saturated else self.shares
        slopes = (spectrum.loadings * (shares / spectrum.values)) @ spectrum.axes.T
        # The first whitened coordinate is the response's mean, times the root of the weight.
        mean = np.eye(1, len(spectrum.axes))[0] * spectrum.scores.whitener[0, 0]
        return self.variance.roots(spectrum.with_intercept(mean, slopes.T).T)
