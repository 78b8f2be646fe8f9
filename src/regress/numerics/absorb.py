"""Absorbed fixed effects, found from group sums without ever seeing the data's columns."""

from collections.abc import Collection, Sequence
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from regress.errors import RegressError
from regress.numerics import Bools, Floats, Ints
from regress.numerics.levels import components, finest
from regress.numerics.leverage import TOO_UNEQUAL, Leverage
from regress.numerics.schur import Schur


class Absorber:
    """The weighted projection on the dummies of some factors.

    `codes[f]` holds each row's level of factor f, and all `sizes[f]` levels occur. A row may
    equally be a distinct combination of levels, with the total weight of its observations.
    """

    def __init__(self, codes: Sequence[Ints], sizes: Sequence[int], weights: Floats | None) -> None:
        self._codes, self._sizes, self._weights = list(codes), list(sizes), weights
        self._kept = finest(codes, sizes)
        self._components: dict[tuple[int, int], Ints] = {}
        codes, sizes = [codes[f] for f in self._kept], [sizes[f] for f in self._kept]
        self._schur = Schur(codes, sizes, weights) if len(codes) > 1 else None
        totals = self._schur.totals if self._schur else [np.bincount(codes[0], weights) * 1.0]
        # Each level's weight, for the factors that are not coarser than another.
        self.totals: dict[int, Floats] = dict(zip(self._kept, totals, strict=True))

    def solve(self, sums: Sequence[Floats]) -> list[Floats]:
        """Find the effects for k columns from their weighted group sums, each (k, levels)."""
        if self._schur and len(sums[0]):
            solved = self._schur.solve([sums[f] for f in self._kept])
        else:
            solved = [sums[f] / total for f, total in self.totals.items()]
        effects = dict(zip(self._kept, solved, strict=True))
        return [effects[f] if f in effects else np.zeros(own.shape) for f, own in enumerate(sums)]

    def rank(self, skip: Collection[int] = ()) -> int:
        """Count the parameters: two factors exactly, and levels - 1 for each further one.

        Factors coarser than another go first, then those in `skip`. The two are the pair with the
        most components, which gives the count nearest the true rank in any order of listing.
        """
        factors = [f for f in self._kept if f not in skip]
        linked = (self._linked(g, f) for f, g in combinations(factors, 2))
        groups = max((int(np.count_nonzero(np.bincount(own))) for own in linked), default=1)
        return sum(self._sizes[f] - 1 for f in factors) + 2 - groups

    def leverage(self, codes: Sequence[Ints]) -> Floats:
        """Compute d'(D'WD)⁺d for rows with these levels; times its weight, a row's leverage."""
        kept = [codes[f] for f in self._kept]
        return self._leverage(kept) if self._leverage else 1 / self.totals[self._kept[0]][kept[0]]

    def normalise(self, effects: Sequence[Floats], orders: Sequence[Ints]) -> list[Floats]:
        """Move the level into the first factor, leaving the fitted values as they are.

        Each further factor gets a zero in each connected component of the graph that it forms with
        the first factor, at the level that comes first in its order.
        """
        normalised = [effects[0].copy()]
        for f, effect in enumerate(effects[1:], start=1):
            linked, backwards = self._linked(f, 0), orders[f][::-1]
            firsts = np.empty(len(effect))
            firsts[linked[backwards]] = effect[backwards]
            base = firsts[linked]
            carried = np.empty(self._sizes[0])
            carried[self._codes[0]] = base[self._codes[f]]
            normalised[0] += carried
            normalised.append(effect - base)
        return normalised

    def estimable(self, codes: Sequence[Ints]) -> Bools:
        """Whether the data identify the sum of the effects at each combination of levels."""
        estimable = np.ones(len(codes[0]), bool)
        for null in self._null_vectors:
            estimable &= np.abs(_in_rows(null, codes)) < 1e-6
        return estimable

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
    def _null_vectors(self) -> list[list[Floats]]:
        """Two sets of random effects that cancel in every row: a draw, less the fit to it."""
        rng = np.random.default_rng(0)
        draws = [rng.standard_normal((2, size)) for size in self._sizes]
        values = [_in_rows(own, self._codes) for own in zip(*draws, strict=True)]
        sums = [np.array([np.bincount(code, own) for own in values], float) for code in self._codes]
        # Weights change nothing about what is identified, and would only cost accuracy.
        nulls = map(np.subtract, draws, self._unweighted().solve(sums))
        return [list(own) for own in zip(*nulls, strict=True)]


def _in_rows(effects: Sequence[Floats], codes: Sequence[Ints]) -> Floats:
    return reduce(np.add, map(np.take, effects, codes))
