"""The Wald statistics of many bootstrap draws at once, and how they change with the null."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from regress.numerics import Floats, Ints

TIE = 1 - 1e-9  # a draw whose statistic is the sample's own, but for rounding
_FAR = 1e5  # standard errors; further out, rounding would break the ties


def walds(sums: Floats, products: Floats) -> tuple[Floats, Floats]:
    """s'P⁻¹s and P's pivots, where the last axes run over the draws and P's size is about 1."""
    floor = 1e-14 * products.trace() + 1e-100  # a draw with too little rank is extreme
    total, pivots = np.zeros_like(floor), np.empty_like(sums)
    for pivot in pivots:
        np.maximum(products[0, 0], floor, out=pivot)
        total += sums[0] ** 2 / pivot
        slopes = products[1:, 0] / pivot
        sums = sums[1:] - slopes * sums[0]
        products = products[1:, 1:] - slopes[:, None] * products[0, 1:]
    return total, pivots


@dataclass(frozen=True)
class Curves:
    """s and P as polynomials in t, the null's distance from the estimate. Draw 0 is the sample.

    A point (x, y) stands for t = y / x, so that far values are like any others.
    """

    sums: Floats  # q by 2 coefficients by draws
    products: Floats  # q by q by 3 coefficients by draws

    @classmethod
    def of(cls, sums: Floats, products: Floats) -> Self:
        """From s and P of 2q scores: those at the estimate, and what each unit of t adds."""
        a, b = slice(q := len(sums) // 2), slice(q, None)
        terms = np.stack([products[a, a], products[a, b] + products[b, a], products[b, b]], axis=2)
        # Where some null leaves no residual, P must not sink into rounding error.
        terms[range(q), range(q), ::2] += 1e-13 * terms[:, :, ::2].trace()
        return cls(np.stack([sums[a], sums[b]], axis=1), terms)

    def extreme(self, t: float) -> int:
        """The number of draws whose statistic is at least the sample's."""
        point = np.array([[1, t]]) / np.hypot(1, t / self._scale)
        return int(np.count_nonzero(self._gaps(point, np.arange(1, self.sums.shape[-1])) >= 0))

    def outermost(self, side: int, accepts: Callable[[int], bool]) -> float:
        """The t furthest out on one side with enough extreme draws; NaN if there is none.

        Their number need not fall steadily, so stretches are halved, the outer half first, until
        the Chebyshev series of each draw's gap bounds its sign there. No stretch is skipped.
        """
        if accepts(self.extreme(side * _FAR)):
            return side * np.inf
        degree, chebyshev = 4 * len(self.sums), np.polynomial.chebyshev
        nodes = chebyshev.chebpts1(degree + 1)
        to_series = np.linalg.inv(chebyshev.chebvander(nodes, degree))
        halves = [to_series @ chebyshev.chebvander((nodes + end) / 2, degree) for end in (-1, 1)]
        every = np.arange(1, self.sums.shape[-1])
        ends = np.array([[1 / _FAR, side], [1 / self._scale, 0], [1 / _FAR, -side]]) * self._scale
        pending = [
            (ends[i], ends[i + 1], 0, every, np.zeros((len(nodes), len(every))), 0 * every, 0)
            for i in (1, 0)
        ]
        while pending:
            outer, inner, depth, draws, series, sizes, sure = pending.pop()
            # A series that has shrunk has lost as many digits, and is found anew.
            if (stale := np.abs(series).sum(axis=0) <= sizes / 1e5).any():
                points = outer + np.outer((nodes + 1) / 2, inner - outer)
                series[:, stale] = to_series @ self._gaps(points, draws[stale])
                sizes = np.where(stale, np.abs(series).sum(axis=0), sizes)
            is_open = np.abs(series[0]) * TIE < np.abs(series[1:]).sum(axis=0)
            sure += int(np.count_nonzero(series[0, ~is_open] >= 0))
            draws, series, sizes = draws[is_open], series[:, is_open], sizes[is_open]
            if not accepts(sure + len(draws)):
                continue
            if accepts(sure) or depth == 52:
                return float(outer[1] / outer[0])
            middle = (outer + inner) / 2
            pending.append((middle, inner, depth + 1, draws, halves[1] @ series, sizes, sure))
            pending.append((outer, middle, depth + 1, draws, halves[0] @ series, sizes, sure))
        return np.nan

    @cached_property
    def _scale(self) -> float:
        """The t at which P has about doubled."""
        constant, _, square = self.products[..., :100].trace().sum(axis=1)
        return float(np.sqrt(constant / (square + constant / 1e8)))

    def _gaps(self, points: Floats, draws: Ints) -> Floats:
        """Each draw's statistic less the sample's, times both determinants: of degree 4q."""
        (x, y), gaps = points.T, np.empty((len(points), len(draws)))
        squares = np.column_stack([x * x, x * y, y * y])
        step = 2**16 // (len(points) * len(self.sums) ** 2) + 100
        for start in range(0, len(draws), step):
            own = np.append(0, draws[start : start + step])
            values, pivots = walds(
                points @ self.sums.take(own, -1), squares @ self.products.take(own, -1)
            )
            scales = (pivots[..., 1:] * pivots[..., :1]).prod(axis=0)
            gaps[:, start : start + step] = (values[:, 1:] - TIE * values[:, :1]) * scales
        return gaps
