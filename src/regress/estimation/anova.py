"""Analysis of variance, in statsmodels' layout."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
from scipy import linalg

from regress.covariance.variance import UntestableError, Variance
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.nesting import left_out
from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.numerics.distributions import f_pvalue

_BY_TERM = ["df", "sum_sq", "mean_sq", "F", "PR(>F)"]
_BY_MODEL = ["df_resid", "ssr", "df_diff", "ss_diff", "F", "Pr(>F)"]


def of_terms(
    fit: Fit, coefficients: Estimates, kind: int, is_classical: bool, as_statsmodels: bool
) -> pd.DataFrame:
    """Each term after those before it (1), all that do not contain it (2), or all others (3)."""
    if fit.design.formula.endogenous:
        raise RegressError("An instrumented fit has no sums of squares. Use wald_test_terms().")
    scores = fit.scores
    terms = [t for t in fit.design.terms if t.names or (kind == 3 and not fit.sample.effects)]
    places = {term: coefficients.terms.get(term.label, []) for term in terms}
    pairs: list[tuple[Estimates | None, Estimates]] = []
    if kind == 1:
        pairs += [(None, part) for part in _orthonormal(coefficients, [*places.values()][::-1])]
        pairs.reverse()
    for term in terms if kind > 1 else ():
        containing = [other for other in terms if kind == 2 and set(term.names) < set(other.names)]
        groups = [[j for other in containing for j in places[other]], places[term]]
        larger, part = _orthonormal(coefficients, groups)
        pairs.append((larger, part))

    rows = []
    for given, part in pairs:
        df, gain = len(part.values), float(part.values @ part.values)
        if is_classical:
            f, pvalue = _classical(gain, df, scores.scale, scores.df_resid)
        else:
            f, pvalue = _wald(_uncorrelated(part, given))
            if as_statsmodels and df:  # which works back from the robust F
                gain = f * df * scores.scale
        rows.append((df, gain, gain / (df or np.nan), f, pvalue))
    rows.append((scores.df_resid, scores.ssr, scores.scale, np.nan, np.nan))
    order = [0, 1, 2, 3, 4] if kind == 1 else [1, 0, 3, 4]
    index = Names.of([*(term.label for term in terms), "Residual"])
    return pd.DataFrame(np.array(rows)[:, order], index, [_BY_TERM[j] for j in order])


def of_models(
    fits: Sequence[Fit], variances: Sequence[Variance], is_classical: bool, as_statsmodels: bool
) -> pd.DataFrame:
    """Each model against the one before. The classical F takes its s² from the largest."""
    largest = fits[-1].scores
    if any(a.scores.rank >= b.scores.rank for a, b in pairwise(fits)):
        raise RegressError("Give the fits from the smallest to the largest, each within the next.")
    rows = [(fits[0].scores.df_resid, fits[0].scores.ssr, 0, np.nan, np.nan, np.nan)]
    for (smaller, fit), variance in zip(pairwise(fits), variances[1:], strict=True):
        added = left_out(fit, smaller, variance)
        df, gain = len(added.values), float(added.values @ added.values)
        df_resid = (fit.scores if as_statsmodels else largest).df_resid
        test = _classical(gain, df, largest.scale, df_resid) if is_classical else _wald(added)
        rows.append((fit.scores.df_resid, fit.scores.ssr, df, gain, *test))
    return pd.DataFrame(rows, columns=_BY_MODEL, dtype=float)


def _orthonormal(coefficients: Estimates, groups: Sequence[Sequence[int]]) -> list[Estimates]:
    """For each group, contrasts whose squares sum to the loss from dropping it after the earlier.

    Dropping coefficients costs the squared length of the fit along their gradients.
    """
    order = [j for group in groups for j in group]
    matrix = np.eye(len(coefficients.names))[order]
    if order:
        triangle = np.linalg.qr(coefficients.gradient[order].T, mode="r")
        matrix = linalg.lapack.dtrtri(triangle)[0].T @ matrix
    values, gradient = coefficients.combine(matrix) if order else (matrix[:, 0], matrix)
    ends = pairwise(accumulate(map(len, groups), initial=0))
    names = [f"c{j}" for j in range(len(order))]
    return [
        Estimates(names[a:b], values[a:b], gradient[a:b], coefficients.variance) for a, b in ends
    ]


def _uncorrelated(part: Estimates, given: Estimates | None) -> Estimates:
    """What `given` does not predict of `part`, under their covariance (Fox and Weisberg 2019)."""
    if not (part.names and given and given.names):
        return part
    own, theirs = (e.variance.roots(e.gradient) for e in (part, given))
    if np.isnan(theirs).any() or np.isnan(own).any():
        return replace(part, gradient=part.gradient * np.nan)
    slopes = own @ np.linalg.pinv(theirs)
    return replace(
        part,
        values=part.values - slopes @ given.values,
        gradient=part.gradient - slopes @ given.gradient,
    )


def _classical(gain: float, df: int, scale: float, df_resid: int) -> tuple[float, float]:
    with np.errstate(divide="ignore", invalid="ignore"):
        f = float(np.float64(gain) / df / scale)
    return f, f_pvalue(f, df, df_resid)


def _wald(part: Estimates) -> tuple[float, float]:
    if part.names:
        with suppress(UntestableError):
            test = part.f_test()
            return test.statistic, test.pvalue
    return np.nan, np.nan
