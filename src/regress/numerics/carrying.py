"""Carrying a donor's value to a gap, across whatever distance matching leaves between them.

Where gaps are likelier in a tail, their nearest donors all lie to one side, and copying them is
biased. So a gap takes the value that is as unusual for it as the donor's is for the donor: the
local residual draw of Schenker and Taylor (1996). That is right if either the model is right or
the donor is near.
"""

import numpy as np

from regress.numerics import Floats, Ints

_CUTS = 24  # at quantiles of a variable's values, and as many again at equal steps
_RAREST = 1e-3  # farther into a tail, a model's quantiles are not to be trusted
_STEPS, _REACH = 8, 128  # of a density's table: in a standard deviation, and to either side
_KERNEL = np.exp(-np.abs(np.arange(-_REACH, _REACH + 1)) * 4 / _STEPS)


class Line:
    """The distinct values that a variable may take. Each stands for the stretch nearest to it.

    Runs of them make cells, within which the variable's features are nearly straight.
    """

    def __init__(self, features: Floats, places: Ints) -> None:
        values, first = np.unique(features[0, places], return_index=True)
        padded = np.pad(values, 1, "reflect", reflect_type="odd")
        self._places, self._edges = places[first], (padded[1:] + padded[:-1]) / 2
        steps = np.searchsorted(self._edges, np.linspace(values[0], values[-1], _CUTS))
        cuts = np.union1d(steps, np.linspace(0, len(values), _CUTS).astype(np.intp))
        low, high = features[:, self._places[cuts[:-1]]], features[:, self._places[cuts[1:] - 1]]
        self.bounds = self._edges[cuts]
        self.middles, self.spreads = (high + low).T / 2, (high - low).T / 12**0.5

    def nearest(self, values: Floats) -> Ints:
        """The places that hold the nearest values."""
        return self._places.take(np.searchsorted(self._edges[1:-1], values))

    def blurred(self, values: Floats, rng: np.random.Generator) -> Floats:
        """A point of each value's stretch, so that a discrete variable has quantiles too."""
        at = np.searchsorted(self._edges, values)
        low = self._edges.take(at - 1)
        return low + rng.random(len(at)) * (self._edges.take(at) - low)


class Density:
    """Of standardised residuals, smoothed. A normal one would pull a skewed variable's tail in."""

    def __init__(self, residuals: Floats) -> None:
        counts = np.bincount(self._steps(residuals).astype(np.intp), minlength=len(_KERNEL))
        self._chances = np.convolve(counts, _KERNEL, "same") + 1e-9 * len(residuals)
        self._intercepts = self._chances.cumsum() - self._chances * np.arange(1, len(_KERNEL) + 1)

    def between(self, bounds: Floats) -> Floats:
        """In proportion to the chance of lying between each row of bounds and the next."""
        steps = self._steps(bounds)
        whole = steps.astype(np.intp)
        below = self._intercepts.take(whole, mode="clip") + steps * self._chances.take(
            whole, mode="clip"
        )
        return below[1:] - below[:-1] + 1e-12 * self._chances.sum()

    @staticmethod
    def _steps(values: Floats) -> Floats:
        return (values * _STEPS + (_REACH + 0.5)).clip(0, 2 * _REACH)


class Posterior:
    """A regressor's distribution in some rows, given the response, however it enters the model.

    It is the `prior` chance of each cell, given the other regressors, times the normal likelihood
    of the response (Bartlett, Seaman, White and Carpenter 2015). The response's standardised
    residual is `levels` less the regressor's features times `slopes`. Each has a column for a row.
    """

    def __init__(self, line: Line, prior: Floats, levels: Floats, slopes: Floats) -> None:
        widths = np.sqrt(1 + (line.spreads @ slopes) ** 2)  # lest a peak be lost in a wide cell
        squares = ((levels - line.middles @ slopes) / widths) ** 2
        logs = np.maximum((squares.min(axis=0) - squares) / 2, -50)
        cumulative = np.tri(len(line.bounds), len(prior), -1) @ (np.exp(logs) * prior / widths)
        self._bounds, self._cumulative = line.bounds, cumulative / cumulative[-1]

    def carry(self, values: Floats, gaps: "Posterior", rng: np.random.Generator) -> Floats:
        """From these donors' values to the same quantiles for their gaps."""
        cells = np.searchsorted(self._bounds[1:-1], values)
        start, stop, low, high = self._ends(cells)
        ranks = (low + (values - start) / (stop - start) * (high - low)).clip(_RAREST, 1 - _RAREST)
        # A far donor says little of its gap, and is shared by many, so a fresh draw serves better.
        distances = np.abs(self._cumulative - gaps._cumulative).max(axis=0)
        fresh, chances = rng.random((2, len(values)))
        is_far = chances < distances**2
        moved = gaps._quantile(np.where(is_far, fresh, ranks))
        return np.where(is_far, moved, moved + values - self._quantile(ranks))

    def _quantile(self, probabilities: Floats) -> Floats:
        start, stop, low, high = self._ends((self._cumulative[1:] < probabilities).sum(axis=0))
        return start + (probabilities - low) / (high - low) * (stop - start)

    def _ends(self, cells: Ints) -> tuple[Floats, ...]:
        ends = np.array([cells, cells + 1])
        return *self._bounds[ends], *self._cumulative[ends, np.arange(len(cells))]
