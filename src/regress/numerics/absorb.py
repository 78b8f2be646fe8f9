"""Absorbed fixed effects, found from group sums without ever seeing the data's columns."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from regress.errors import RegressError
from regress.numerics import EPS, Bools, Floats, Ints
from regress.numerics.levels import components, finest, nested, singletons
from regress.numerics.leverage import TOO_UNEQUAL, Leverage
from regress.numerics.schur import Schur

__all__ = ["Absorber", "nested", "singletons"]

_TOLERANCE = 1e-10


class Absorber:
    """The weighted projection on the dummies of some factors.

    `codes[f]` holds each row's level of factor f, and all `sizes[f]` levels occur. A row may
    equally be a distinct combination of levels, with the total weight of its observations.
    """

    def __init__(self, codes: Sequence[Ints], sizes: Sequence[int], weights: Floats | None) -> None:
        self._codes, self._sizes, self._weights = list(codes), list(sizes), weights
        self._kept = finest(codes, sizes)
        self._totals = [np.bincount(codes[f], weights, sizes[f]) * 1.0 for f in self._kept]
        self._components: dict[tuple[int, int], Ints] = {}
        self._schur = (
            Schur([codes[f] for f in self._kept], self._totals, weights)
            if len(self._kept) > 1
            else None
        )

    @property
    def tolerance(self) -> float:
        """A bound on the error of a within-transformed column, relative to the column's norm.

        Read it after `solve`, which raises it if the levels prove to be very weakly connected.
        """
        if self._schur is not None:
            return max(_TOLERANCE, self._schur.rounding)
        # Only a group's sum is inexact. Where rows are cells, its weight tells of its length.
        terms = max(16, np.bincount(self._codes[self._kept[0]]).max(), self._totals[0].max())
        return min(_TOLERANCE, float(terms * EPS))

    def solve(self, sums: Sequence[Floats]) -> list[Floats]:
        """Find the effects for k columns from their weighted group sums, each (k, levels)."""
        effects: list[Floats] = [np.zeros(part.shape) for part in sums]
        if self._schur is None:
            effects[self._kept[0]] = sums[self._kept[0]] / self._totals[0]
            return effects
        columns = list(zip(*(sums[f] for f in self._kept), strict=True))
        for column, solved in enumerate(self._schur.solve(columns)):
            for f, effect in zip(self._kept, solved, strict=True):
                effects[f][column] = effect
        return effects

    def rank(self, skip: Collection[int] = ()) -> int:
        """Count the parameters: two factors exactly, and levels - 1 for each further one.

        Factors coarser than another go first, then those in `skip`. The two are the pair with the
        most components, which gives the count nearest the true rank in any order of listing.
        """
        factors = [f for f in self._kept if f not in skip]
        pairs = combinations(factors, 2)
        groups = max((len(np.unique(self._linked(g, f))) for f, g in pairs), default=1)
        return sum(self._sizes[f] - 1 for f in factors) + 2 - groups

    def leverage(self, codes: Sequence[Ints]) -> Floats:
        """Compute d'(D'WD)⁺d for rows with these levels; times its weight, a row's leverage."""
        kept = [codes[f] for f in self._kept]
        return self._leverage(kept) if self._leverage else 1 / self._totals[0][kept[0]]

    def normalise(self, effects: Sequence[Floats]) -> list[Floats]:
        """Move the level into the first factor, leaving the fitted values as they are.

        Each further factor gets a zero at its first level in each connected component of the graph
        that it forms with the first factor.
        """
        normalised = [effects[0].copy()]
        for f, effect in enumerate(effects[1:], start=1):
            base = effect[self._linked(f, 0)]
            carried = np.empty(self._sizes[0])
            carried[self._codes[0]] = base[self._codes[f]]
            normalised[0] += carried
            normalised.append(effect - base)
        return normalised

    def estimable(self, codes: Sequence[Ints]) -> Bools:
        """Whether the data identify the sum of the effects at each combination of levels."""
        change = sum(null[:, code] for null, code in zip(self._null_vectors, codes, strict=True))
        return np.asarray(np.abs(change).max(axis=0) < 1e-6)

    def _unweighted(self) -> "Absorber":
        return self if self._weights is None else Absorber(self._codes, self._sizes, None)

    def _linked(self, f: int, via: int) -> Ints:
        if (f, via) not in self._components:
            self._components[f, via] = components(
                self._codes[f], self._sizes[f], self._codes[via], self._sizes[via]
            )
        return self._components[f, via]

    @cached_property
    def _leverage(self) -> Leverage | None:
        if self._schur is None:
            return None
        leverage = Leverage(self._schur)
        # A link of tiny weight can pass for none at all, which the rank without weights shows up.
        if leverage.rank != self.rank() and self._weights is not None:
            plain = self._unweighted()._leverage
            if plain and plain.rank != leverage.rank:
                raise RegressError(TOO_UNEQUAL)
        return leverage

    @cached_property
    def _null_vectors(self) -> list[Floats]:
        """Random effects that cancel in every row: a draw, less the fit to its own values."""
        # Weights change nothing about what is identified, and would only cost accuracy.
        plain = self._unweighted()
        rng = np.random.default_rng(0)
        draws = [rng.standard_normal((3, size)) for size in self._sizes]
        values = np.zeros((3, len(self._codes[0])))
        for draw, code in zip(draws, self._codes, strict=True):
            values += draw[:, code]
        fit = plain.solve([np.array([np.bincount(c, v) for v in values]) for c in self._codes])
        return [draw - effect for draw, effect in zip(draws, fit, strict=True)]
