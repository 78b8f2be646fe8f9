"""How well a model fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regress.covariance.variance import UntestableError
from regress.estimation.fit import Fit
from regress.inference.estimates import Estimates
from regress.inference.tests import Test


@dataclass(frozen=True)
class Goodness:
    fit: Fit
    coefficients: Estimates

    @property
    def df_model(self) -> int:
        return self.fit.scores.rank - (self.fit.constant is not None)

    @property
    def rsquared(self) -> float:
        return 1 - self.fit.scores.ssr / self.fit.tss if self.fit.tss else np.nan

    @property
    def rsquared_adj(self) -> float:
        df_total = self.fit.scores.nobs - (self.fit.constant is not None)
        return 1 - self.fit.scores.scale * df_total / self.fit.tss if self.fit.tss else np.nan

    @property
    def rsquared_within(self) -> float:
        within = float(self.fit.conditioned.within.centred[-1, -1])
        return 1 - self.fit.scores.ssr / within if self.fit.sample.effects and within else np.nan

    @cached_property
    def overall(self) -> Test:
        """That every slope is zero."""
        null = "all slopes are zero"
        try:
            if self.df_model:
                slopes = self.fit.slopes()
                return self.coefficients.test_independent(slopes, np.zeros(len(slopes)), null, True)
        except UntestableError:
            pass
        return Test("F test", null, np.nan, np.nan, "not available")

    @cached_property
    def llf(self) -> float:
        """The normal log-likelihood, in which a row's variance is σ² over its weight."""
        sample, n = self.fit.sample, self.fit.scores.nobs
        with np.errstate(divide="ignore"):
            llf = -n / 2 * (np.log(2 * np.pi * self.fit.scores.ssr / n) + 1)
        if sample.spec.weights and not sample.repeats_rows:
            llf += sample.parts.reduce(lambda rows: np.log(np.asarray(rows.weights)).sum()) / 2
        return float(llf + self.fit.log_jacobian)

    def criterion(self, penalty: float) -> float:
        """AIC or BIC. As in statsmodels and Stata, σ² is not counted as a parameter."""
        return penalty * self.fit.scores.parameters - 2 * self.llf

    @cached_property
    def condition_number(self) -> float:
        """Of the weighted design in its own units, without omitted columns."""
        kept, solution = np.ix_(*[self.fit.solution.kept] * 2), self.fit.solution
        largest = np.linalg.eigvalsh(self.fit.conditioned.moments.uncentred[kept])[-1]
        return float(largest**0.5 * np.linalg.norm(solution.basis.matrix[kept] @ solution.bread, 2))
