"""Instrumental variables: 2SLS, LIML and two-step GMM."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.classical import Classical
from regress.covariance.cluster import Cluster, Clustered
from regress.covariance.heteroskedastic import Heteroskedastic
from regress.covariance.scores import Scores, Stages
from regress.covariance.variance import NEGLIGIBLE, UntestableError
from regress.design.sample import Sample
from regress.errors import RegressError, count
from regress.estimation.conditioning import Conditioned
from regress.estimation.feasible import Autoregressive, prais_winsten
from regress.estimation.fit import Fit
from regress.estimation.least_squares import assemble, judge, least_squares
from regress.estimation.projection import Projection
from regress.inference.estimates import Estimates
from regress.numerics import Floats
from regress.tables import Cell

METHODS = ("2SLS", "LIML", "GMM")


@dataclass(frozen=True)
class InstrumentedFit(Fit):
    projection: Projection
    kappa: float = 1  # of the k-class
    weighting: Covariance | None = None  # the source of GMM's weight matrix

    @cached_property
    def omitted(self) -> dict[str, str]:
        found = (*self.dependencies, *self.projection.redundant)
        return {self.design.names[d.column]: d.in_words(self.design) for d in found}

    @cached_property
    def endogenous(self) -> dict[str, int]:
        """The column of each endogenous regressor that was not omitted."""
        kept = self.solution.kept[-len(self.projection.cosines) :]
        return {self.design.names[j]: j for j in kept.tolist()}

    @property
    def facts(self) -> list[tuple[str, Cell]]:
        if self.weighting:
            return [("Weight matrix", self.weighting.name)]
        return [("Kappa", f"{self.kappa:.6f}")] if self.method == "LIML" else []

    def combination(self, response: float, slopes: Floats) -> Floats:
        """response·y + slopes·d in working columns, but for multiples of the controls."""
        own, combination = np.append(self.design.endogenous, -1), np.zeros(self.design.width)
        combination[[*self.endogenous.values(), -1]] = *slopes, response
        triangle = self.solution.basis.matrix[own[:, None], own]
        combination[own] = np.linalg.solve(triangle, combination[own])
        return combination

    def scores_of(self, residual: Floats, columns: Floats) -> Scores:
        """The scores of another regression on the same rows, whose `columns` are orthonormal."""
        if columns.shape[1] - self.scores.rank >= self.scores.df_resid:
            raise UntestableError("There are too few rows for this test. Use a smaller model.")
        ssr = max(float(residual @ self.conditioned.gram @ residual), 0)
        return replace(self.scores, residual=residual, whitener=columns, ssr=ssr, stages=None)

    def auxiliary(
        self, target: Floats, columns: Floats, tested: int, covariance: Covariance
    ) -> Estimates:
        """The last few coefficients in the regression of `target` on orthonormal `columns`."""
        values = target @ self.conditioned.gram @ columns
        variance = covariance.variance(self.scores_of(target - columns @ values, columns))
        gradient = np.eye(tested, len(values), len(values) - tested)
        return Estimates([f"c{j}" for j in range(tested)], values[-tested:], gradient, variance)

    def reduced_form(self, target: Floats, covariance: Covariance) -> Estimates:
        """The excluded instruments' coefficients in the regression of `target` on them all."""
        projection = self.projection
        tested = projection.excluded.shape[1]
        return self.auxiliary(target, projection.instruments, tested, covariance)

    def moment_root(self, residual: Floats, covariance: Covariance) -> Floats:
        """L, where LL' is the covariance of the instruments' products with this residual.

        As in Hansen (1982), there is no factor for the regressors. But absorbed effects shrink the
        residuals by a share that need not fall as the sample grows, so they are counted.
        """
        scores = self.scores_of(residual, self.projection.instruments)
        plain = covariance if isinstance(covariance, Classical) else _uncorrected(covariance)
        rows = scores.nobs - (plain.shrinkage(scores) if scores.absorber else 0)
        if isinstance(plain, Classical):
            return np.eye(scores.rank) * math.sqrt(scores.ssr / rows)
        return plain.variance(scores).root * math.sqrt(scores.nobs / rows)


def instrumental_variables(sample: Sample, method: str, covariance: Covariance) -> InstrumentedFit:
    """Only GMM looks at the `covariance`."""
    conditioned = judge(sample)
    projection = Projection.of(conditioned)
    fit = k_class(conditioned, projection, "LIML" if method == "LIML" else "2SLS")
    if fit.scores.df_resid <= projection.spare.shape[1]:
        raise RegressError(
            f"With only {count(fit.scores.nobs, 'row')}, the first stage fits perfectly and the "
            "instruments remove nothing. Use fewer instruments or controls."
        )
    return _reweighted(fit, covariance) if method == "GMM" else fit


def refit(fit: Fit, sample: Sample) -> Fit:
    """Another sample, by the estimator that gave this fit."""
    if isinstance(fit, Autoregressive):  # rho stays, as estimated weights do
        return prais_winsten(least_squares(sample), fit.rho, iterate=False)
    if not isinstance(fit, InstrumentedFit):
        return least_squares(sample)
    return instrumental_variables(sample, fit.method, fit.weighting or Classical(name="nonrobust"))


def k_class(conditioned: Conditioned, projection: Projection, method: str) -> InstrumentedFit:
    """Solve X'(I - κM)(y - Xb) = 0 (Theil 1961), which the canonical variates make diagonal."""
    gram, cosines = conditioned.gram, projection.cosines
    regressors, size = projection.regressors, projection.controls.shape[1]
    residual = projection.residual
    moments = residual @ gram @ projection.excluded
    least = 0.0  # 1 - 1/κ: the least share of any residual that the instruments explain
    is_perfect = len(gram) - 1 in conditioned.sweeps[0].dependent
    if method == "LIML" and projection.spare.size and not is_perfect:
        angles = np.eye(len(moments), len(cosines) + 1) * np.append(cosines, 0)
        angles[:, -1] = moments / np.sqrt(residual @ gram @ residual)
        least = np.linalg.svd(angles, compute_uv=False)[-1] ** 2
        if least > cosines[-1] ** 2 * (1 - 1e-12):
            raise RegressError("LIML has no finite estimate on these data. Use method='2sls'.")
    gaps = cosines**2 - least
    values = gram[-1] @ regressors
    values[size:] += cosines * moments[: len(cosines)] / gaps
    bread, whitener = regressors.copy(), projection.instruments[:, : len(values)].copy()
    bread[:, size:] *= (spreads := np.sqrt((1 - least) / gaps))
    whitener[:, size:] *= cosines * spreads
    gamma, kappa = regressors @ values, 1 / (1 - least)
    return _assembled(method, conditioned, projection, gamma, bread, whitener, kappa)


def _reweighted(first: InstrumentedFit, covariance: Covariance) -> InstrumentedFit:
    """GMM's second step: take from each moment of 2SLS what the spare moments predict of it.

    That is the estimator of Hansen (1982), but it inverts only the spare moments' covariance, so
    a control may have none, as a dummy for one cluster does.
    """
    conditioned, projection, rank = first.conditioned, first.projection, first.scores.rank
    if not projection.spare.size or first.is_perfect:
        return replace(first, method="GMM", weighting=covariance)
    root = first.moment_root(first.scores.residual, covariance)
    slopes = root[:rank] @ inverse_root(root[rank:], first.scores.scale)
    if first.sample.effects:
        slopes[0] = 0  # the constant is absorbed with the effects
    optimal = np.linalg.qr(np.vstack([np.eye(rank), -slopes.T]))[0]
    whitener = projection.instruments @ optimal
    products = whitener.T @ conditioned.gram
    bread = projection.regressors @ np.linalg.inv(products @ projection.regressors)
    fit = _assembled("GMM", conditioned, projection, bread @ products[:, -1], bread, whitener)
    return replace(fit, weighting=covariance)


def inverse_root(root: Floats, scale: float) -> Floats:
    """The right inverse of the root of some moments' covariance; `scale` is its classical size."""
    left, spreads, right = np.linalg.svd(root, full_matrices=False)
    if (spreads > NEGLIGIBLE * scale**0.5).sum() < len(root):
        raise UntestableError(
            f"The covariance has too little rank to weigh {count(len(root), 'moment')} of the "
            "instruments. Use fewer instruments, more clusters or another covariance."
        )
    return right.T / spreads @ left.T


def _assembled(
    method: str,
    conditioned: Conditioned,
    projection: Projection,
    gamma: Floats,
    bread: Floats,
    whitener: Floats,
    kappa: float = 1,
) -> InstrumentedFit:
    """`gamma` and `bread` have a row for every working column."""
    kept = conditioned.sweeps[0].kept[: bread.shape[1]]
    fit = assemble(method, conditioned, gamma[kept], bread[kept], whitener)
    stages, parts = Stages(method, bread, projection.instruments), vars(fit).copy()
    parts["scores"] = replace(fit.scores, stages=stages)
    return InstrumentedFit(**parts, projection=projection, kappa=kappa)


def _uncorrected(covariance: Covariance) -> Covariance:
    """The plain sandwich that allows for the same dependence."""
    if isinstance(covariance, Heteroskedastic):
        return Heteroskedastic(name="HC0")
    if isinstance(covariance, Clustered):
        return Cluster(name="cluster", cluster=covariance.cluster, use_correction=False)
    return replace(covariance, use_correction=False)  # type: ignore[call-arg]
