"""Kernel-weighted sums of products of scores that lie near each other in time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import scipy
from tqdm import tqdm

from regress.numerics import Floats, Ints

Weights = Callable[[Ints], Floats]  # of lags

_BANDED = 128  # the longest lag at which a banded product beats a Fourier transform
_GRID = 2**26  # periods, counting the empty ones


def _parzen(x: Floats) -> Floats:
    return np.where(x < 0.5, 1 - 6 * x**2 * (1 - x), 2 * np.maximum(1 - x, 0) ** 3)


def _quadratic_spectral(x: Floats) -> Floats:
    y = 1.2 * np.pi * x
    far = np.maximum(y, 0.05)  # nearer zero, the closed form cancels
    series = 1 - y**2 / 10 + y**4 / 280 - y**6 / 15120
    return np.where(y < far, series, 3 * (np.sin(far) / far - np.cos(far)) / far**2)


@dataclass(frozen=True)
class Kernel:
    """`rule` has the constant and the order q of Andrews' (1991) bandwidth."""

    name: str
    weight: Callable[[Floats], Floats]  # of a distance over the bandwidth
    rule: tuple[float, int]
    is_bounded: bool = True
    is_definite: bool = True  # whether it can never give a negative variance

    def bandwidth(self, correlations: Floats, variances: Floats, size: int) -> float:
        """The best one if each score is AR(1) with these innovations: his eq. 6.2 and 6.4."""
        (constant, order), rho = self.rule, correlations
        shares = (variances / variances.max() / (1 - rho) ** 2) ** 2
        slopes = 2 * rho / (1 - rho) / (1 + rho if order == 1 else 1 - rho)
        return float(constant * (size * shares @ slopes**2 / shares.sum()) ** (1 / (2 * order + 1)))


KERNELS = {
    "bartlett": Kernel("Bartlett", lambda x: np.maximum(1 - x, 0), (1.1447, 1)),
    "parzen": Kernel("Parzen", _parzen, (2.6614, 2)),
    "qs": Kernel("quadratic-spectral", _quadratic_spectral, (1.3221, 2), is_bounded=False),
    "uniform": Kernel("uniform", lambda x: (x < 1) * 1.0, (0.6611, 2), is_definite=False),
}


def on_one_line(ticks: Ints, units: Ints, reach: int) -> tuple[Ints, int]:
    """Places for sorted rows, with all that is beyond reach, other units too, just beyond it.

    The reach itself shrinks to the longest unit's span.
    """
    starts = np.flatnonzero(units[1:] != units[:-1]) + 1
    reach = min(reach, int((ticks[np.r_[starts - 1, -1]] - ticks[np.r_[0, starts]]).max()))
    steps = np.minimum(np.diff(ticks, prepend=ticks[0]), reach + 1)
    steps[starts] = reach + 1
    return np.cumsum(steps), reach


def long_run(runs: Iterable[Floats], places: Ints, weights: Weights, reach: int) -> Floats:
    """Σᵢⱼ weights(|placeᵢ - placeⱼ|) sᵢsⱼ', for scores that arrive in runs of columns.

    Runs overlap by the reach, and the overlap's own products are taken away again.
    """
    total, held, start, end, overlap = np.zeros(()), [], 0, 0, 0
    for run in runs:
        held.append(run)
        end += run.shape[1]
        if end - start < 4 * reach and end < len(places):
            continue
        scores, own = np.concatenate(held, axis=1), places[start:end] - places[start]
        total = total + _products(scores, own, weights, reach)
        if overlap:
            total -= _products(scores[:, :overlap], own[:overlap], weights, reach)
        overlap = len(own) - int(np.searchsorted(own, own[-1] - reach, side="right"))
        held, start = [scores[:, len(own) - overlap :]], end - overlap
    return total + total.T


def _products(scores: Floats, places: Ints, weights: Weights, reach: int) -> Floats:
    """Each score times those before it, and half times itself."""
    size, periods = len(places), int(places[-1]) + 1
    reach = min(reach, periods - 1)
    if periods > 2 * size:
        depth = int((np.arange(size) - np.searchsorted(places, places - reach)).max())
        if depth * size < 2 * periods or periods > _GRID:  # too thin to be worth a grid
            total = scores @ scores.T / 2
            for j in tqdm(range(1, depth + 1), "Lags", delay=3, leave=False):
                lags = places[j:] - places[:-j]
                total += (scores[:, j:] * (weights(lags) * (lags <= reach))) @ scores[:, :-j].T
            return total
    window = weights(np.arange(reach + 1))
    window[0] /= 2
    filled = slice(size) if periods == size else places
    if reach > _BANDED:
        length = scipy.fft.next_fast_len(periods + reach, real=True)
        response, line, sums = scipy.fft.rfft(window, length), np.zeros(length), []
        for score in scores:
            line[filled] = score
            sums.append(scores @ scipy.fft.irfft(scipy.fft.rfft(line) * response, length)[filled])
        return np.array(sums)
    # Cut into tiles, each of which draws on itself and the one before: two products in all.
    tile = -(-max(reach, 1) // 8) * 8
    band = np.append(window, np.zeros(3 * tile))[np.arange(2 * tile) - np.arange(tile)[:, None]]
    grid = np.zeros((len(scores), (periods // tile + 2) * tile))
    grid[:, filled] = scores
    tiles = grid.reshape(-1, tile)
    sums = tiles @ band[:, :tile]
    sums[1:] += tiles[:-1] @ band[:, tile:]
    return grid @ sums.reshape(grid.shape).T
