"""Values that no row has, for gaps in a tail where donors run out."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from regress.numerics import Floats

_TAIL = 10  # observed values at each end, which lie too far apart to choose among
_HEAP = 5  # rows at an end mark it as a bound, unless the next value has this many times more
_STEPS = 200  # at each end


def spare_values(observed: Floats) -> Floats:
    """Equal steps from within each open end to as far again as the observed values range.

    They are whole, or of one sign, if all the observed values are.
    """
    values, counts = np.unique(observed, return_counts=True)
    low, high, ends = values[0], values[-1], []
    for own, rows in ((values, counts), (values[::-1], counts[::-1])):
        if len(values) > 2 and rows[0] < max(_HEAP, rows[1] / _HEAP):
            inner = own[np.searchsorted(rows[:-1].cumsum(), _TAIL)]
            ends.append(np.linspace(inner, 2 * own[0] - own[-1], _STEPS))
    spare = np.ravel(ends)
    if not (values % 1).any():
        spare = np.unique(spare.round())
    return spare[((low < 0) | (spare > 0)) & ((high > 0) | (spare < 0))]


def stored(values: Floats, dtype: Any) -> pd.Series:
    """The nearest values that a column of this type can hold."""
    if dtype.kind in "iu":
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        values = values.round().clip(max(limits.min, -(2**53)), min(limits.max, 2**53))
    return pd.Series(values).astype(dtype if dtype.kind in "fiu" else object)


def polynomial(x: Floats, y: Floats) -> Polynomial | None:
    """The polynomial, at most cubic, that gives y from x, within the rounding of float32."""
    if len(np.unique(x)) < 6 or not np.ptp(y):
        return None
    for degree in (1, 2, 3):
        fitted = Polynomial.fit(x, y, degree, full=True)[0]
        if np.abs(fitted(x) - y).max() <= min(1e-6 * np.abs(y).max(), 1e-3 * np.ptp(y)):
            return fitted
    return None
