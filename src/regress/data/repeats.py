"""The observations that frequency weights stand for."""

import numpy as np

from regress.data.rows import Rows
from regress.errors import RegressError
from regress.numerics import Ints

MAX_REPEATS = 20_000_000


def repeats(rows: Rows, purpose: str) -> Ints:
    """How often each row is written out, for work that needs every observation on its own."""
    if (total := rows.weights_or_ones.sum()) > MAX_REPEATS:
        raise RegressError(
            f"{purpose} writes out the {total:,.0f} rows that the frequency weights stand for, and "
            f"takes at most {MAX_REPEATS:,}. Use weight_type='analytic', or a subset."
        )
    return rows.weights_or_ones.astype(np.intp)
