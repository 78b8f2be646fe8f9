"""Standard errors for many simulated samples, from each covariance estimator's own code.

The scores of several samples stand side by side, as if they belonged to one wide fit. Where an
estimator is bilinear, the diagonal of that fit's meat holds every sample's variances.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.scores import Scores, Stages
from regress.covariance.variance import Variance
from regress.data.rows import Rows
from regress.design.sample import Sample
from regress.estimation.held import Held
from regress.numerics import Floats
from regress.numerics.blocks import Block

_WIDTH = 48  # columns side by side: more would waste more on products between samples


@dataclass(frozen=True)
class Designs:
    """Whitened designs. The first axis runs over the draws, and has length 1 for a fixed design."""

    breads: Floats  # the gradients of the coefficients: draws by k by k
    hidden: int  # 1 if absorbed effects hide the intercept
    whitened: Floats  # q, orthonormal under the weights: draws by k by n
    stages: tuple[Floats, ...] = ()  # in 2SLS, the regressors before projection and the instruments

    @property
    def gradients(self) -> Floats:
        return self.breads[:, self.hidden :]

    @property
    def regressors(self) -> Floats:
        return self.stages[0] if self.stages else self.whitened

    @cached_property
    def lengths(self) -> Floats:
        """The root of the diagonal of (X'WX)⁻¹."""
        return np.linalg.norm(self.gradients, axis=2)

    @cached_property
    def pulls(self) -> Floats:
        """Each row's pull on each coefficient, scaled to length 1."""
        return (self.gradients / self.lengths[..., None]) @ self.whitened


@dataclass(frozen=True, kw_only=True)
class _SideBySide(Scores):
    """Its columns are a 1, in the place of the residual, and then the scores themselves."""

    first: Scores  # of one of the samples
    leverages: Floats

    @cached_property
    def parameters(self) -> int:
        return self.first.parameters

    def leverage(self, rows: Rows, span: slice, block: Block) -> Floats:
        return self.leverages[span].copy()


def standard_errors(
    covariance: Covariance, fitted: Scores, sample: Sample, designs: Designs, residuals: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """For successive draws, the errors and their degrees of freedom. Each draw's s must be 1."""
    draws, is_fixed = len(residuals), len(designs.gradients) == 1
    terms, k = designs.gradients.shape[1:]
    df, basis = fitted.df_resid, fitted.matrix.basis

    def one(draw: int) -> Scores:
        """As in a real fit, column 0 is a regressor only if it is the intercept."""
        own = 0 if is_fixed else draw
        columns = np.vstack(
            [residuals[draw], *(c[own] for c in (*designs.stages, designs.whitened))]
        )
        shift = -int(sample.design.formula.intercept)
        unit = np.roll(np.eye(len(columns)), shift, axis=0)
        regressors = unit[:, 1 : k + 1]
        raw = replace(basis, matrix=regressors @ designs.breads[own] @ regressors.T)
        matrix = Held(sample, raw, columns=np.roll(columns, shift, axis=0).T)
        stages = Stages("2SLS", regressors, unit[:, k + 1 : -k]) if designs.stages else None
        return Scores(matrix, unit[:, 0], unit[:, -k:], fitted.nobs, df, fitted.absorber, stages)

    def read(variance: Variance, gradient: Floats) -> tuple[Floats, Floats]:
        errors, dof = variance.errors(gradient), variance.dof(gradient)
        return errors.reshape(-1, terms), dof.reshape(-1, terms)

    first = one(0)
    variance = covariance.variance(first)
    yield read(variance, designs.gradients[0])
    uses_leverage = covariance.name in ("HC2", "HC3", "HC4", "HC5")
    shares_rows = variance.blind is None and (is_fixed or not uses_leverage)
    if draws == 1 or not (covariance.is_bilinear and shares_rows):
        for draw in range(1, draws):
            yield read(covariance.variance(one(draw)), designs.gradients[0 if is_fixed else draw])
        return
    rows = sample.parts.local("simulate")
    blocks = first.matrix.blocks(rows) if uses_leverage else ()
    leverages = np.concatenate([[], *(first.leverage(rows, *own) for own in blocks)])
    step = max(_WIDTH // terms, 1)
    for start in range(1, draws, step):
        own = slice(None) if is_fixed else slice(start, start + step)
        scores = residuals[start : start + step, None] * designs.pulls[own]
        columns = np.vstack([np.ones(fitted.nobs), scores.reshape(-1, fitted.nobs)])
        unit = np.eye(len(columns))
        held, counts = Held(sample, basis, columns=columns.T), (fitted.nobs, df, fitted.absorber)
        wide = _SideBySide(held, unit[0], unit[:, 1:], *counts, first=first, leverages=leverages)
        errors, dof = read(covariance.variance(wide), unit[1:, 1:])
        yield errors * designs.lengths[own], dof
