"""An estimated covariance, with the distribution that goes with it."""

from dataclasses import dataclass

import numpy as np

from regress.errors import RegressError
from regress.numerics import Floats
from regress.numerics.dense import lengths

NEGLIGIBLE = 1e-7  # a standard error this far below the classical one is rounding error


class UntestableError(RegressError):
    """The covariance says too little about some of the restrictions."""


@dataclass(frozen=True, kw_only=True)
class Variance:
    """Contrasts with `gradient` G have the covariance (G root)(G root)'.

    Keeping the root means that no variance is ever the small difference of large numbers.
    """

    root: Floats
    df: float
    label: str
    sigma: float = 0  # the classical standard error of a contrast whose gradient has length 1
    use_t: bool = True
    blind: Floats | None = None  # directions, as columns, of which the residuals say nothing
    notes: tuple[str, ...] = ()

    def roots(self, gradient: Floats) -> Floats:
        """G root, with NaN for each contrast whose variance cannot be estimated."""
        roots = gradient @ self.root
        if not roots.shape[1]:
            roots = np.zeros((len(gradient), 1))
        sizes = lengths(gradient)
        defined = lengths(roots) >= NEGLIGIBLE * self.sigma * sizes
        if self.blind is not None:
            defined &= lengths(gradient @ self.blind) <= NEGLIGIBLE * sizes
        roots[~defined] = np.nan
        return roots

    def errors(self, gradient: Floats) -> Floats:
        """The standard error of each contrast."""
        return lengths(self.roots(gradient))

    def dof(self, gradient: Floats) -> Floats:
        """The degrees of freedom of each contrast's t statistic."""
        return np.full(len(gradient), self.df if self.use_t else np.inf)

    def joint_roots(self, gradient: Floats) -> Floats:
        """`roots`, for a Wald test of all the contrasts together."""
        return self.roots(gradient)

    def joint(self, gradient: Floats, wald: float) -> tuple[float, float]:
        """From the Wald statistic of several contrasts: F, and its denominator's freedom."""
        return wald / len(gradient), self.df

    @property
    def distribution(self) -> str:
        return f"t with {self.df:,.0f} degrees of freedom" if self.use_t else "normal (z)"
