"""All that a covariance estimator may ask of a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regress.data.rows import Rows
from regress.design.matrix import Matrix
from regress.design.sample import Sample
from regress.numerics import Floats
from regress.numerics.absorb import Absorber
from regress.numerics.blocks import Block


@dataclass(frozen=True)
class Stages:
    """What an instrumented fit adds, as combinations of working columns."""

    method: str
    regressors: Floats  # X, with q'WX = I
    instruments: Floats  # orthonormal, the controls among them


@dataclass(frozen=True)
class Scores:
    """Row i has the score wᵢ eᵢ qᵢ, where e = block @ residual and q = block @ whitener.

    In these coordinates the bread is the identity, so a covariance is just its meat.
    """

    matrix: Matrix
    residual: Floats
    whitener: Floats
    nobs: int
    ssr: float
    absorber: Absorber | None = None
    stages: Stages | None = None

    @property
    def sample(self) -> Sample:
        return self.matrix.sample

    @property
    def rank(self) -> int:
        return self.whitener.shape[1]

    @cached_property
    def parameters(self) -> int:
        """k. The constant is one of the regressors and also among the absorbed effects."""
        return self.rank + (self.absorber.rank() - 1 if self.absorber else 0)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.parameters

    @property
    def scale(self) -> float:
        """s²."""
        return self.ssr / self.df_resid if self.df_resid > 0 else np.nan

    def weighted_residuals(self, rows: Rows, span: slice, block: Block) -> Floats:
        """wᵢ eᵢ."""
        residuals = block @ self.residual
        return residuals if rows.weights is None else residuals * rows.weights[span]

    def leverage(self, rows: Rows, span: slice, block: Block) -> Floats:
        """The hat matrix's diagonal; under frequency weights, that of one of the repeated rows."""
        whitened = block @ self.whitener[:, self.absorber is not None :]
        leverage = np.einsum("ij,ij->i", whitened, whitened)
        if self.absorber:
            leverage += self.absorber.leverage([rows.codes(e, span) for e in self.sample.effects])
        if rows.weights is None or self.sample.repeats_rows:
            return leverage
        return leverage * rows.weights[span]

    def whiten(self, gram: Floats) -> Floats:
        """A cross-product of working columns, as one of q."""
        return self.whitener.T @ gram @ self.whitener
