"""What a smaller model leaves out of a larger one."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from regress.covariance.variance import Variance
from regress.data.rows import Rows
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.inference.estimates import Estimates
from regress.numerics import EPS, Floats
from regress.numerics.dense import inverted, lengths
from regress.numerics.distributions import f_pvalue

_NOT_NESTED = (
    "The restricted model is not nested in this one. Call the larger model's compare_f_test with "
    "the smaller, or name the restrictions in f_test."
)


class Contrasts(NamedTuple):
    """Their gradients are orthonormal, so their squares sum to the loss from making them zero."""

    values: Floats
    gradient: Floats

    @property
    def df(self) -> int:
        return len(self.values)

    @property
    def gain(self) -> float:
        return float(self.values @ self.values)

    def wald(self, variance: Variance) -> tuple[float, float]:
        test = Estimates([f"c{i}" for i in range(self.df)], *self, variance).f_test()
        return test.statistic, test.pvalue


def classical_f(gain: float, df: int, scale: float, df_resid: int) -> tuple[float, float]:
    """The textbook F for a fall in the sum of squares, and its p-value."""
    if not df:
        return np.nan, np.nan
    f = gain / df / scale if scale else np.inf
    return f, f_pvalue(f, df, df_resid)


def dropping(coefficients: Estimates, groups: Sequence[Sequence[int]]) -> Contrasts:
    """For one group after another, the contrasts that dropping its members in turn makes zero."""
    places = np.array([j for group in groups for j in group], np.intp)
    ends = pairwise(accumulate(map(len, groups), initial=0))
    spans = [slice(start, end) for start, end in ends if end - start > 1]
    matrix = np.zeros((len(places), len(coefficients.names)))
    matrix[np.arange(len(places)), places] = 1 / lengths(coefficients.gradient[places])
    for span in spans:
        matrix[span, places[span]] = _orthonormaliser(coefficients.gradient[places[span]])
    values, gradient = coefficients.combine(matrix)
    # Powers of a year are so nearly parallel that one pass leaves them only roughly orthonormal.
    for span in spans:
        mix = _orthonormaliser(gradient[span])
        values[span], gradient[span] = mix @ values[span], mix @ gradient[span]
    return Contrasts(values, gradient)


def _orthonormaliser(rows: Floats) -> Floats:
    """The lower triangle that makes the rows orthonormal."""
    triangle = linalg.lapack.dgeqrf(rows.T)[0][: len(rows)]
    return inverted(np.triu(triangle)).T


def left_out(full: Fit, coefficients: Estimates, restricted: Fit) -> Contrasts:
    """Contrasts of the full model's `coefficients` that are zero under the restricted one."""
    if set(full.sample.effects) != set(restricted.sample.effects):
        raise RegressError(
            "The two fits absorb different effects. Enter those that differ as C(...)."
        )
    if full.scores.nobs != restricted.scores.nobs:
        raise _different_samples(full, restricted)
    own, kept = (
        {fit.design.names[j]: j for j in fit.solution.kept.tolist()} for fit in (full, restricted)
    )
    is_named = kept.keys() < own.keys()
    if is_named and _agree(full, restricted, [(own[name], j) for name, j in kept.items() if j]):
        extra = [j for j, name in enumerate(coefficients.names) if name in own and name not in kept]
        return dropping(coefficients, [extra])
    if all(is_plain(fit) and not fit.sample.spec.source.is_split for fit in (full, restricted)):
        return _beyond_span(full, restricted)
    raise _different_samples(full, restricted) if is_named else RegressError(_NOT_NESTED)


def is_plain(fit: Fit) -> bool:
    return fit.method in ("OLS", "WLS")


def _agree(full: Fit, restricted: Fit, shared: list[tuple[int, int]]) -> bool:
    """Whether the shared columns and the response have the same moments, and so the same fit."""
    own, other = full.conditioned.within, restricted.conditioned.within
    ours, theirs = np.array([*shared, (-1, -1)]).T
    spreads, means = own.spreads[ours], own.means[ours]
    moved = own.centred[ours[:, None], ours] - other.centred[theirs[:, None], theirs]
    slack = 1e-10 * spreads / own.weight**0.5 + 4 * EPS * np.abs(means)
    return bool(
        math.isclose(own.weight, other.weight, rel_tol=1e-10)
        and (np.abs(moved) <= 1e-10 * spreads * spreads[:, None]).all()
        and (np.abs(means - other.means[theirs]) <= slack).all()
    )


def _beyond_span(full: Fit, restricted: Fit) -> Contrasts:
    """From the rows themselves, which show that `x` is nested in `poly(x, 3)`."""

    def outcome(fit: Fit, rows: Rows) -> Floats:
        return np.array([rows.values(fit.design.formula.response.label), rows.weights_or_ones])

    own, other = (fit.sample.parts.local("compare_f_test") for fit in (full, restricted))
    same_outcome = np.array_equal(outcome(full, own), outcome(restricted, other))
    if not (same_outcome and own.index.equals(other.index)):
        raise _different_samples(full, restricted)
    larger, smaller = full.scores, restricted.scores
    columns = smaller.matrix.times(other, np.column_stack([smaller.whitener, smaller.residual]))
    if own.weights is not None:
        columns *= own.weights[:, None]
    blocks = larger.matrix.blocks(own)
    products = np.sum([(block @ larger.whitener).T @ columns[span] for span, block in blocks], 0)
    vectors, cosines, _ = np.linalg.svd(products[:, :-1])
    if smaller.rank >= larger.rank or cosines.min() < 1 - 1e-10:
        raise RegressError(_NOT_NESTED)
    gradient = vectors[:, len(cosines) :].T
    return Contrasts(gradient @ products[:, -1], gradient)


def _different_samples(full: Fit, restricted: Fit) -> RegressError:
    return RegressError(
        f"The two fits differ in their sample, weights or response ({full.scores.nobs:,} and "
        f"{restricted.scores.nobs:,} rows). Fit both on the same rows, as with "
        "data.loc[larger.resid.index], or test the added terms with the larger fit's f_test()."
    )
