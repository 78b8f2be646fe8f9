"""A small set of rows without which a finding is gone (Broderick, Giordano and Meager 2020).

Their linear approximation ranks the rows. Here it is renewed after each of a few real refits.
"""

from dataclasses import dataclass

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.cluster import Clustered
from regress.covariance.heteroskedastic import PERFECT
from regress.diagnostics.refitting import lost, positions, without
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.instruments import refit
from regress.inference.estimates import Estimates
from regress.inference.hypotheses import Restrictions
from regress.numerics import Floats, Ints
from regress.numerics.distributions import t_critical


@dataclass(frozen=True)
class Search:
    fit: Fit
    covariance: Covariance
    restriction: Restrictions
    start: Estimates
    alpha: float
    budget: int  # rows

    def rows(self, target: str) -> Ints | None:
        """Positions in the data that flip the "sign" or the "significance", if any are found."""
        fit, estimate, order = self.fit, self.start, np.arange(0)
        while len(order) < self.budget:
            gap, slope, width = self._gap(estimate, target)
            moves, growth = _effects(fit, estimate, self.covariance)
            gains = width * growth + slope * moves
            best = np.flatnonzero(gains > 0)
            if len(best) > (room := self.budget - len(order)):
                best = best[np.argpartition(-gains[best], room)[:room]]
            best = best[np.argsort(-gains[best], kind="stable")]
            if not len(best):
                return None
            # Going only half way lets the ranking follow the fit as it changes.
            step = int(np.searchsorted(np.cumsum(gains[best[:-1]]), gap)) // 2 + 1
            candidates = _used(fit)[best]
            while not (trial := self._refit(np.append(order, candidates[:step]))):
                if not (step := step // 2):
                    return None
            (fit, estimate), failed = trial, len(order)
            order = np.append(order, candidates[:step])
            if self._gap(estimate, target)[0] < 0:
                return self._shortened(order, failed, target)
        return None

    def _shortened(self, order: Ints, failed: int, target: str) -> Ints:
        """Bisect between a number of rows that is too few, and all of them."""
        while len(order) - failed > 1:
            middle = (len(order) + failed) // 2
            trial = self._refit(order[:middle])
            if trial and self._gap(trial[1], target)[0] < 0:
                order = order[:middle]
            else:
                failed = middle
        return order

    def _gap(self, estimate: Estimates, target: str) -> tuple[float, float, float]:
        """slope·b - width·se, which is negative once the target is met; the slope; the width."""
        slope, width = float(np.sign(self.start.tvalue[0])), 0.0
        if target == "significance":
            width = float(t_critical(self.alpha, estimate.df)[0])
            if self.start.pvalue >= self.alpha:
                slope, width = -float(np.sign(estimate.tvalue[0])), -width
        return (slope * estimate.tvalue[0] - width) * estimate.errors[0], slope, width

    def _refit(self, order: Ints) -> tuple[Fit, Estimates] | None:
        """None if the coefficient or its error cannot be estimated without these rows."""
        matrix, values = self.restriction.matrix, self.restriction.values
        try:
            fit = refit(self.fit, without(self.fit.sample, np.isin(_used(self.fit), order)))
            if fit.scores.df_resid < 1 or fit.is_perfect or matrix[0, lost(self.fit, fit)].any():
                return None
            variance = self.covariance.variance(fit.scores)
            estimate = fit.coefficients(variance).t_test((matrix, values))
        except RegressError:
            return None
        return (fit, estimate) if np.isfinite(estimate.tvalue[0]) else None


def _used(fit: Fit) -> Ints:
    return positions(fit.sample.parts.local("rows_to_overturn"))


def _effects(fit: Fit, estimate: Estimates, covariance: Covariance) -> tuple[Floats, Floats]:
    """About how far the estimate falls, and its standard error rises, without each row."""
    scores, gradient = fit.scores, estimate.gradient[0]
    rows = fit.sample.parts.local("rows_to_overturn")
    weights = rows.weights_or_ones
    repeats = weights if fit.sample.repeats_rows else 1
    residuals, pulls, leverage = np.empty((3, len(rows)))
    for span, block in scores.matrix.blocks(rows):
        whitened = block @ scores.whitener
        residuals[span], pulls[span] = block @ scores.residual, whitened @ gradient
        leverage[span] = np.einsum("ij,ij->i", whitened, whitened) * weights[span]
    spare = np.where(leverage > PERFECT, np.inf, 1 - leverage)
    influence = weights * residuals * pulls
    if covariance.name == "nonrobust":
        relative = weights * (pulls**2 / (gradient @ gradient) - residuals**2 / scores.ssr) / spare
        relative += repeats / scores.df_resid
    else:
        # The derivative of the sandwich, which sums the squares of rows' or clusters' influence.
        totals, own = influence / repeats, influence**2 / repeats
        if isinstance(covariance, Clustered):
            codes = rows.codes(covariance.cluster[:1])
            totals = np.bincount(codes, influence).astype(float)[codes]
            own = influence * (2 * totals - influence)
        factors = np.array([pulls, residuals]) * weights * totals
        sums = sum((b @ scores.whitener).T @ factors.T[s] for s, b in scores.matrix.blocks(rows))
        through = scores.matrix.times(rows, scores.whitener @ sums).T
        indirect = 2 * weights * (residuals * through[0] + pulls * through[1]) / spare
        relative = (indirect - own) / (totals @ influence)
    return influence / spare, relative * estimate.errors[0] / 2
