"""Analysis of variance, in statsmodels' layout."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import linalg

from regress.covariance.variance import Variance
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.nesting import left_out
from regress.inference.estimates import Estimates
from regress.inference.names import Names


def of_terms(fit: Fit, variance: Variance, kind: int, as_statsmodels: bool) -> pd.DataFrame:
    """Each term after those before it (1), all that do not contain it (2), or all others (3)."""
    if fit.design.formula.endogenous:
        raise RegressError("An instrumented fit has no sums of squares. Use wald_test_terms().")
    coefficients, scores = fit.coefficients(variance), fit.scores
    terms = [t for t in fit.design.terms if t.names or (kind == 3 and not fit.sample.effects)]
    places = [coefficients.terms.get(term.label, []) for term in terms]
    if kind == 1:
        parts = _orthonormal(coefficients, places[::-1])[::-1]
        tested = parts
    else:
        parts, tested = [], []
        for term, own in zip(terms, places, strict=True):
            containing = [
                j
                for other, theirs in zip(terms, places, strict=True)
                if kind == 2 and set(term.names) < set(other.names)
                for j in theirs
            ]
            larger, part = _orthonormal(coefficients, [containing, own])
            parts.append(part)
            tested.append(_uncorrelated(part, larger))

    rows = [
        (len(p.values), p.values @ p.values, *_f(t)) for p, t in zip(parts, tested, strict=True)
    ]
    table = pd.DataFrame(
        [*rows, (scores.df_resid, scores.ssr, np.nan, np.nan)],
        Names.of([*(term.label for term in terms), "Residual"]),
        ["df", "sum_sq", "F", "PR(>F)"],
        dtype=float,
    )
    if kind == 1:
        table.insert(2, "mean_sq", table["sum_sq"] / table["df"])
        return table
    if as_statsmodels:  # which works back from F, even a robust one
        table["sum_sq"] = (table["F"] * table["df"] * scores.scale).fillna(table["sum_sq"])
    return table[["sum_sq", "df", "F", "PR(>F)"]]


def of_models(
    fits: Sequence[Fit], variances: Sequence[Variance] | None, as_statsmodels: bool
) -> pd.DataFrame:
    """Each model against the one before: by Wald tests or, without `variances`, classically."""
    largest = fits[-1].scores
    if any(a.scores.rank >= b.scores.rank for a, b in pairwise(fits)):
        raise RegressError("Give the fits from the smallest to the largest, each within the next.")
    rows = [(fits[0].scores.df_resid, fits[0].scores.ssr, 0, np.nan, np.nan, np.nan)]
    for i, (smaller, fit) in enumerate(pairwise(fits), 1):
        if variances is None:
            root = largest.scale**0.5 * np.eye(fit.scores.rank)
            df = (fit.scores if as_statsmodels else largest).df_resid
            variance = Variance(root=root, df=df, label="classical")
        else:
            variance = variances[i]
        added = left_out(fit, smaller, variance)
        gain = added.values @ added.values
        rows.append((fit.scores.df_resid, fit.scores.ssr, len(added.values), gain, *_f(added)))
    columns = ["df_resid", "ssr", "df_diff", "ss_diff", "F", "Pr(>F)"]
    return pd.DataFrame(rows, columns=columns, dtype=float)


def _orthonormal(coefficients: Estimates, groups: Sequence[Sequence[int]]) -> list[Estimates]:
    """For each group, contrasts whose squares sum to the loss from dropping it after the earlier.

    Dropping coefficients costs the squared length of the fit along their gradients.
    """
    order = [j for group in groups for j in group]
    matrix = np.eye(len(coefficients.names))[order]
    if order:
        triangle = np.linalg.qr(coefficients.gradient[order].T, mode="r")
        matrix = linalg.solve_triangular(triangle, matrix, trans="T")
    values, gradient = coefficients.combine(matrix) if order else (matrix[:, 0], matrix)
    ends = np.cumsum([len(group) for group in groups])[:-1]
    return [
        Estimates([f"c{j}" for j in range(len(own))], own, rows, coefficients.variance)
        for own, rows in zip(np.split(values, ends), np.split(gradient, ends), strict=False)
    ][: len(groups)]


def _uncorrelated(part: Estimates, given: Estimates) -> Estimates:
    """What `given` does not predict of `part`, under their covariance (Fox and Weisberg 2019)."""
    if not (part.names and given.names):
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


def _f(part: Estimates) -> tuple[float, float]:
    try:
        test = part.f_test() if part.names else None
    except UntestableError:
        test = None
    return (test.statistic, test.pvalue) if test else (np.nan, np.nan)
