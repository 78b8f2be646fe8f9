"""What a smaller model leaves out of a larger one."""

import numpy as np

from regress.covariance.variance import Variance
from regress.data.rows import Rows
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.inference.estimates import Estimates
from regress.numerics import Floats

_NOT_NESTED = (
    "The restricted model is not nested in this one. Call the larger model's compare_f_test with "
    "the smaller, or name the restrictions in f_test."
)


def left_out(full: Fit, restricted: Fit, variance: Variance) -> Estimates:
    """Contrasts of the full model that are zero under the restricted one.

    Nesting is judged from the columns' span, so `x` is nested in `poly(x, 3)`.
    """
    if set(full.sample.effects) != set(restricted.sample.effects):
        raise RegressError(
            "The two fits absorb different effects. Enter those that differ as C(...)."
        )
    if full.scores.nobs != restricted.scores.nobs:
        raise _different_samples(full, restricted)
    if any(
        fit.method not in ("OLS", "WLS") or fit.sample.spec.source.is_split
        for fit in (full, restricted)
    ):
        return _by_name(full, restricted, variance)
    theirs = np.column_stack([restricted.scores.whitener, restricted.scores.residual])

    own, other = (fit.sample.parts.local("compare_f_test") for fit in (full, restricted))
    if not own.index.equals(other.index) or not np.array_equal(
        _outcome(full, own), _outcome(restricted, other)
    ):
        raise _different_samples(full, restricted)
    columns = restricted.scores.matrix.times(other, theirs)
    if own.weights is not None:
        columns *= own.weights[:, None]
    products = full.scores.matrix.times(own, full.scores.whitener).T @ columns
    vectors, cosines, _ = np.linalg.svd(products[:, :-1])
    if restricted.scores.rank >= full.scores.rank or cosines.min() < 1 - 1e-10:
        raise RegressError(_NOT_NESTED)
    gradient = vectors[:, len(cosines) :].T
    names = [f"c{i}" for i in range(len(gradient))]
    return Estimates(names, gradient @ products[:, -1], gradient, variance)


def _outcome(fit: Fit, rows: Rows) -> Floats:
    weights = rows.weights_or_ones
    return np.array([rows.values(fit.design.formula.response.label), weights])


def _by_name(full: Fit, restricted: Fit, variance: Variance) -> Estimates:
    """For instrumented or transformed fits, and for rows that are not at hand."""
    names = [fit.design.names for fit in (full, restricted)]
    kept = {names[1][j] for j in restricted.solution.kept}
    if not kept < {names[0][j] for j in full.solution.kept}:
        raise RegressError(_NOT_NESTED)
    shared = [[own.index(name) for name in kept] + [-1] for own in names]
    moments = [
        fit.conditioned.moments.uncentred[np.ix_(columns, columns)]
        for fit, columns in zip((full, restricted), shared, strict=True)
    ]
    scale = np.sqrt(moments[0].diagonal())
    if (np.abs(moments[0] - moments[1]) > 1e-10 * np.outer(scale, scale)).any():
        raise _different_samples(full, restricted)
    coefficients = full.coefficients(variance)
    extra = [name not in kept and name not in full.omitted for name in coefficients.names]
    return coefficients.t_test(np.eye(len(extra))[extra])


def _different_samples(full: Fit, restricted: Fit) -> RegressError:
    return RegressError(
        f"The two fits differ in their sample, weights or response ({full.scores.nobs:,} and "
        f"{restricted.scores.nobs:,} rows). Fit both on the same rows, as with "
        "data.loc[larger.resid.index]."
    )
