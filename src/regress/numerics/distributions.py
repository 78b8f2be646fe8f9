"""Tail areas and quantiles. Infinite degrees of freedom give the normal and chi-squared limits."""

from numbers import Real

import numpy as np
from scipy import special

from regress.errors import RegressError
from regress.numerics import Floats


def t_pvalue(statistic: Floats | float, df: Floats | float) -> Floats:
    """Two-sided."""
    return 2 * special.stdtr(df, -np.abs(statistic))


def t_critical(alpha: float, df: Floats | float) -> Floats:
    """The half-width, in standard errors, of an interval that misses with probability `alpha`."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise RegressError(f"alpha={alpha!r} must lie between 0 and 1: 0.05 gives a 95% interval.")
    # The quantile is slow, and most often all the degrees of freedom are the same.
    all_df = np.ravel(df)
    own = all_df[:1] if (all_df == all_df[:1]).all() else all_df
    quantiles = np.where(np.isinf(own), special.ndtri(alpha / 2), special.stdtrit(own, alpha / 2))
    return -(quantiles * np.ones(len(all_df))).reshape(np.shape(df))


def chi2_pvalue(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, max(statistic, 0)))


def f_pvalue(statistic: float, df_num: float, df_denom: float) -> float:
    if np.isinf(df_denom):
        return chi2_pvalue(statistic * df_num, df_num)
    return float(special.fdtrc(df_num, df_denom, max(statistic, 0)))
