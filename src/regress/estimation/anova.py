"""Analysis of variance, in statsmodels' layout."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, pairwise, permutations

import numpy as np
import pandas as pd

from regress.covariance.variance import UntestableError, Variance
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.nesting import Contrasts, classical_f, dropping, is_plain, left_out
from regress.inference.estimates import Estimates
from regress.inference.names import Names

_SEQUENTIAL = pd.Index(["df", "sum_sq", "mean_sq", "F", "PR(>F)"])
_PARTIAL = pd.Index(["sum_sq", "df", "F", "PR(>F)"])
_BY_MODEL = ["df_resid", "ssr", "df_diff", "ss_diff", "F", "Pr(>F)"]


def of_terms(
    fit: Fit, coefficients: Estimates, kind: int, is_classical: bool, as_statsmodels: bool
) -> pd.DataFrame:
    """Each term after those before it (1), all that do not contain it (2), or all others (3)."""
    if fit.design.formula.endogenous:
        raise RegressError("An instrumented fit has no sums of squares. Use wald_test_terms().")
    scale, df_resid, variance = fit.scores.scale, fit.scores.df_resid, coefficients.variance
    terms = [t for t in fit.design.terms if t.names or (kind == 3 and not fit.sample.effects)]
    places = [list(coefficients.terms.get(term.label, ())) for term in terms]
    # Each term is dropped after others: those that follow it, those that contain it, or none.
    first: list[list[int]] = [[] for _ in terms]
    if kind == 2:
        factors = [set(term.names) for term in terms]
        for i, j in permutations(range(len(terms)), 2):
            if factors[i] < factors[j]:
                first[i] += places[j]
    groups = [(a + b)[::-1] for a, b in zip(places, first, strict=True)][::-1]
    dropped = dropping(coefficients, [[*chain(*groups)]] if kind == 1 else groups)
    values, gradient = dropped.values[::-1], dropped.gradient[::-1]

    rows, squares, end = [], (values**2).tolist(), 0
    for df, others in zip(map(len, places), map(len, first), strict=True):
        own, given, end = (
            slice(end, end + df),
            slice(end + df, end + df + others),
            end + df + others,
        )
        gain = sum(squares[own])
        if is_classical:
            f, pvalue = classical_f(gain, df, scale, df_resid)
        else:
            part, rest = (Contrasts(values[span], gradient[span]) for span in (own, given))
            f, pvalue = _wald(_net(part, rest, variance), variance)
            if as_statsmodels and df:  # which works back from the robust F
                gain = f * df * scale
        rows.append((df, gain, gain / (df or np.nan), f, pvalue))
    table = np.array([*rows, (df_resid, fit.scores.ssr, scale, np.nan, np.nan)])
    table, columns = (table, _SEQUENTIAL) if kind == 1 else (table[:, [1, 0, 3, 4]], _PARTIAL)
    index = Names.of([*(term.label for term in terms), "Residual"])
    return pd.DataFrame(table, index, columns.view(), copy=False)


def of_models(
    fits: Sequence[tuple[Fit, Estimates]], is_classical: bool, as_statsmodels: bool
) -> pd.DataFrame:
    """Each model against the one before. The classical F takes its s² from the largest."""
    for fit, _ in fits:
        if not is_plain(fit):
            raise RegressError(
                f"Fits by {fit.method} have no sums of squares in common. Test the added terms "
                "with the larger fit's f_test()."
            )
    smallest, largest = fits[0][0].scores, fits[-1][0].scores
    rows = [(smallest.df_resid, smallest.ssr, 0, np.nan, np.nan, np.nan)]
    for (smaller, _), (fit, coefficients) in pairwise(fits):
        if smaller.scores.rank >= fit.scores.rank:
            raise RegressError(
                "Give the fits from the smallest to the largest, each within the next."
            )
        added = left_out(fit, coefficients, smaller)
        if is_classical:
            df_resid = (fit.scores if as_statsmodels else largest).df_resid
            test = classical_f(added.gain, added.df, largest.scale, df_resid)
        else:
            test = _wald(added, coefficients.variance)
        rows.append((fit.scores.df_resid, fit.scores.ssr, added.df, added.gain, *test))
    return pd.DataFrame(np.array(rows), columns=_BY_MODEL)


def _net(part: Contrasts, given: Contrasts, variance: Variance) -> Contrasts:
    """What `given` does not predict of `part`, under their covariance (Fox and Weisberg 2019)."""
    if not (part.df and given.df):
        return part
    own, theirs = variance.roots(part.gradient), variance.roots(given.gradient)
    if np.isnan(theirs).any() or np.isnan(own).any():
        return Contrasts(part.values, part.gradient * np.nan)
    slopes = own @ np.linalg.pinv(theirs)
    return Contrasts(part.values - slopes @ given.values, part.gradient - slopes @ given.gradient)


def _wald(part: Contrasts, variance: Variance) -> tuple[float, float]:
    if part.df:
        with suppress(UntestableError):
            return part.wald(variance)
    return np.nan, np.nan
