"""What differences can tell of a function that is known only by its values."""

from collections.abc import Callable

import numpy as np

from regress.numerics import EPS, Bools, Floats, Ints

TOLERANCE = 1e-8
_ORDER = 6
_HALVINGS = 60


def richardson(function: Callable[[Ints, float], Floats], size: int, step: float) -> Floats:
    """One-sided slopes of `size` rows, and NaN for any row that does not settle to `TOLERANCE`.

    `function(rows, h)` has the values of those rows a distance h away. The step is halved until
    a row's extrapolations agree (Ridders 1982), so each row finds the step that suits it.
    """
    rows = np.arange(size)
    start = function(rows, 0.0)
    slopes, least = np.full(start.shape, np.nan), np.full(size, np.inf)
    previous: list[Floats] = []
    for h in step * 0.5 ** np.arange(_HALVINGS):
        table = [(function(rows, h) - start) / h]
        for order, coarser in enumerate(previous[:_ORDER], 1):
            table.append(table[-1] + (table[-1] - coarser) / (2**order - 1))
        # Where the slope is zero, the smallest quotient met says what is negligible.
        quotient = _largest(table[0])
        least = np.fmin(least, np.where(quotient > 0, quotient, np.inf))
        is_flat = np.isinf(least) & (quotient == 0)
        rounding = np.where(is_flat, 0, 8 * EPS * _largest(start) / abs(h))
        settled = np.zeros(len(rows), bool)
        for order in range(2, len(previous)):
            best = table[order]
            error = _largest(abs(best - previous[order]) + abs(best - table[order - 1]))
            now = error + rounding <= TOLERANCE * np.maximum(_largest(best), least)
            now &= np.isfinite(error)
            slopes[rows[now]], settled = best[now], settled | now
        rows, start, least = rows[~settled], start[~settled], least[~settled]
        previous = [column[~settled] for column in table]
        if not len(rows):
            break
    return slopes


def jumps(function: Callable[[Floats], Floats], low: Floats, high: Floats) -> Bools:
    """Whether a function jumps in each interval.

    Each interval shrinks to its steepest part, over which only a jump keeps its height.
    """
    fractions, intervals = np.linspace(0, 1, 9), np.arange(len(low))
    heights, least = [], 0.0
    for _ in range(8):
        points = np.minimum(low[:, None] + np.outer(high - low, fractions), high[:, None])
        values = function(points.ravel()).reshape(*points.shape, -1)
        least = least or 1e-6 * np.ptp(np.nan_to_num(values), axis=(0, 1)).max()
        rises = np.diff(values, axis=1)
        # Less the usual rise, so that a steep slope cannot hide a jump against it.
        excess = np.nan_to_num(abs(rises - np.median(rises, axis=1, keepdims=True))).max(axis=2)
        part = excess.argmax(axis=1)
        low, high = points[intervals, part], points[intervals, part + 1]
        heights.append(excess[intervals, part])
    return heights[-1] > heights[-4] / 2 + least + 64 * EPS * np.nan_to_num(abs(values)).max()


def _largest(values: Floats) -> Floats:
    return np.abs(values).max(axis=1)
