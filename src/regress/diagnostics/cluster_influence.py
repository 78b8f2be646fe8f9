"""What leaving out each cluster would change (MacKinnon, Nielsen and Webb 2023)."""

import numpy as np

from regress.covariance import jackknife
from regress.covariance.variance import NEGLIGIBLE
from regress.data.rows import Rows
from regress.diagnostics.influence import Cases
from regress.estimation.fit import Fit
from regress.inference.estimates import Estimates
from regress.numerics import Floats


def cluster_changes(fit: Fit, coefficients: Estimates, cluster: str) -> tuple[Floats, Floats]:
    """Each coefficient less what it is without each cluster, and Cook's distance for them all.

    Both are NaN where a coefficient cannot be estimated without the cluster.
    """
    scores, gradient = fit.scores, coefficients.gradient
    clusters, hidden = len(fit.sample.groups[cluster,]), int(bool(fit.sample.effects))
    changes, distances = np.empty((clusters, len(gradient))), np.empty(clusters)
    least = NEGLIGIBLE * np.linalg.norm(gradient, axis=1)
    for codes, steps, null in jackknife.leave_out(scores, cluster):
        is_lost = np.linalg.norm(gradient @ null, axis=2) > least
        changes[codes] = np.where(is_lost, np.nan, steps @ gradient.T)
        squares = (steps[:, hidden:] ** 2).sum(axis=1)
        distances[codes] = np.where(is_lost.any(axis=1), np.nan, squares)
    changes[:, np.isnan(coefficients.values)] = np.nan
    return changes, distances / (scores.scale * max(scores.rank - hidden, 1))


def cluster_leverage(fit: Fit, cluster: str) -> Floats:
    """The observations in each cluster, and the sum of their leverage, as two rows."""
    clusters = len(fit.sample.groups[cluster,])

    def totals(rows: Rows) -> Floats:
        leverage = Cases(fit, rows).leverage
        repeats = np.asarray(rows.weights) if fit.sample.repeats_rows else np.ones(len(rows))
        codes = rows.codes((cluster,))
        return np.array(
            [np.bincount(codes, own, clusters) for own in (repeats, repeats * leverage)]
        )

    return fit.sample.parts.reduce(totals)
