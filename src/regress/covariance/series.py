"""Scores in the order of time, and the bandwidth that their persistence calls for."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from regress.covariance.scores import Scores
from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.blocks import spans
from regress.numerics.kernels import Kernel


@dataclass(frozen=True)
class Series:
    """Scores in order of unit and then of time, served as runs of columns."""

    runs: Callable[[], Iterable[Floats]]
    ticks: Ints
    units: Ints

    @property
    def groups(self) -> int:
        return 1 + int(np.count_nonzero(self.units[1:] != self.units[:-1]))

    @classmethod
    def of(cls, scores: Floats, order: Ints, ticks: Ints, units: Ints) -> "Series":
        """From scores as columns, in another `order`."""

        def runs() -> Iterator[Floats]:
            return (scores.take(order[span], axis=1) for span in spans(len(order), len(scores)))

        return cls(runs, ticks, units)


def andrews(scores: Scores, series: Series, kernel: Kernel) -> float:
    """From an AR(1) for the score of each regressor in its own units, as R's sandwich has it."""
    loadings = _loadings(scores)
    follows = np.r_[False, (np.diff(series.ticks) == 1) & (np.diff(series.units) == 0)]
    if follows.sum() < 3:
        raise RegressError("Too few periods are adjacent to choose a bandwidth. Give maxlags=.")
    sums, last, start = np.zeros((5, len(loadings))), np.zeros((len(loadings), 1)), 0
    for run in series.runs():
        raw = np.concatenate([last, loadings @ run], axis=1)
        chosen = follows[start : start + run.shape[1]]
        x, y = raw[:, :-1] * chosen, raw[:, 1:] * chosen
        sums += [x.sum(1), y.sum(1), *(np.einsum("ij,ij->i", *p) for p in ((x, x), (x, y), (y, y)))]
        last, start = raw[:, -1:], start + run.shape[1]
    xx, xy, yy = sums[2:] - sums[[0, 0, 1]] * sums[[0, 1, 1]] / follows.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        rho = np.where(xx > 0, xy / xx, 0)
        width = kernel.bandwidth(rho, yy - rho * xy, len(follows))
    if not math.isfinite(width):
        raise RegressError("The scores vary too little to choose a bandwidth. Give maxlags=.")
    return max(width, 1e-9)


def _loadings(scores: Scores) -> Floats:
    """The raw regressors but the constant, as rows of weights on the whitened ones."""
    bread = scores.stages.regressors if scores.stages else scores.whitener
    kept = np.flatnonzero(bread.any(axis=1))
    if len(kept) > scores.rank:  # some regressors are residuals, which have no raw columns
        return np.eye(scores.rank)
    loadings = np.linalg.inv(scores.matrix.basis.matrix[kept] @ bread).T
    if scores.absorber:
        loadings[1:, 0] = 0  # the effects absorb each mean
    return loadings[1:] if kept[0] == 0 and len(kept) > 1 else loadings
