"""σ²(X'X)⁻¹."""

from dataclasses import dataclass

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance


@dataclass(frozen=True, kw_only=True)
class Classical(Covariance):
    @property
    def is_bilinear(self) -> bool:
        return True

    def variance(self, scores: Scores) -> Variance:
        sigma = scores.scale**0.5
        return Variance(
            root=sigma * np.eye(scores.rank),
            df=scores.df_resid,
            label="classical (assumes constant variance)",
            sigma=sigma,
            use_t=self.use_t is None or self.use_t,
        )
