"""Each cluster's block of the hat matrix, in no more rows than the model has columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from tqdm import tqdm

from regress.covariance.cluster import is_nested
from regress.covariance.scores import Scores
from regress.data.rows import Grouping, Rows
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.absorb import Absorber
from regress.numerics.blocks import spans
from regress.numerics.levels import finest
from regress.numerics.stacks import Grouped

MAX_LEVELS = 2_000  # absorbed levels that must be spelt out as columns
MAX_TABLE = 200_000_000  # those levels times the levels within clusters
BUDGET = 2**22  # the numbers that one pass may return


@dataclass(frozen=True)
class Effects:
    """Absorbed effects, as the clusters see them.

    Those `inside` clusters leave each cluster's hat matrix on its own. The others join the
    regressors as dummies, made orthonormal and orthogonal to the first kind.
    """

    inside: Sequence[Grouping]
    tables: dict[Grouping, Floats]  # a row's dummies are the sum of its levels' rows in these
    width: int

    @classmethod
    def of(cls, sample: Sample, cluster: str) -> "Effects":
        effects = sample.effects
        if not effects:
            return cls((), {}, 0)
        cells = sample.cells(*effects)
        kept = finest(cells.codes, cells.sizes)
        inside = [f for f in kept if is_nested(sample, effects[f], cluster)]
        across = [f for f in kept if f not in inside]
        if not across:
            return cls([effects[f] for f in inside], {}, 0)
        levels = sum(cells.sizes[f] for f in across)
        if levels > MAX_LEVELS or levels * sum(cells.sizes[f] for f in inside) > MAX_TABLE:
            raise RegressError(
                f"CR2 and CR3 take up to {MAX_LEVELS:,} absorbed levels that cut across clusters, "
                f"or {MAX_TABLE:,} pairs of those and levels within clusters; this model has "
                f"{levels:,} such levels. Use cov_type='cluster', or wild_bootstrap()."
            )

        def table(f: int) -> Floats:
            """The dummies' weighted sums in each level of one factor."""
            size, own = cells.sizes[f], cells.codes[f]
            counts = [
                np.bincount(cells.codes[g] * size + own, cells.weights, cells.sizes[g] * size)
                for g in across
            ]
            return np.concatenate(counts, dtype=float).reshape(levels, size)

        gram, sums = np.hstack([table(f) for f in across]), [table(f) for f in inside]
        lengths, fitted = np.sqrt(gram.diagonal()), []
        if inside:
            codes, sizes = [cells.codes[f] for f in inside], [cells.sizes[f] for f in inside]
            fitted = Absorber(codes, sizes, cells.weights).solve(sums)
            gram -= sum(own @ effect.T for own, effect in zip(sums, fitted, strict=True))
        values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
        whitener = vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10]) / lengths[:, None]
        tables = np.split(whitener, np.cumsum([cells.sizes[f] for f in across[:-1]], dtype=int))
        tables += [-effect.T @ whitener for effect in fitted]
        by_effect = {effects[f]: own for f, own in zip(across + inside, tables, strict=True)}
        return cls([effects[f] for f in inside], by_effect, whitener.shape[1])


@dataclass(frozen=True)
class Clusters:
    """Stacks of clusters, with the columns [working columns @ `combinations`, dummies].

    Rows are scaled by the root of their weight. If `both_ways`, they are not scaled, further
    dummies mark the effects inside clusters, and all the columns then come again times the weight.
    """

    scores: Scores
    cluster: str
    combinations: Floats
    both_ways: bool = False

    @cached_property
    def effects(self) -> Effects:
        return Effects.of(self.scores.sample, self.cluster)

    @property
    def shared(self) -> int:
        """The number of columns that mean the same in every cluster."""
        return self.combinations.shape[1] + self.effects.width

    @cached_property
    def width(self) -> int:
        local = max((int(own.max()) + 1 for own in self._places.values()), default=0)
        if local > MAX_LEVELS:
            raise RegressError(
                f"With weights, CR2 takes up to {MAX_LEVELS:,} absorbed levels in one cluster, and "
                f"this model has {local:,}. Use cov_type='CR3' or 'cluster'."
            )
        return (self.shared + local) * (1 + self.both_ways)

    @cached_property
    def batches(self) -> list[tuple[int, int]]:
        """Ranges of clusters, each of which takes a pass."""
        sample, grouping = self.scores.sample, (self.cluster,)
        count = len(sample.groups[grouping])
        if min(count * self.width, sample.ledger.used) * self.width <= BUDGET:
            return [(0, count)]
        sizes = sample.parts.reduce(lambda rows: np.bincount(rows.codes(grouping), minlength=count))
        batch = np.cumsum(np.minimum(sizes, self.width)) * self.width // BUDGET
        starts = np.unique(batch, return_index=True)[1].tolist()
        return list(zip(starts, [*starts[1:], count], strict=True))

    def __iter__(self) -> Iterator[Floats]:
        return (stack for _, stack in self.labelled())

    def labelled(self) -> Iterator[tuple[Ints, Floats]]:
        """Each stack with its clusters' codes."""
        batches = self.batches
        for batch in tqdm(batches, "Clusters", delay=3, leave=False) if batches[1:] else batches:
            grouped = self.scores.sample.parts.reduce(partial(self._gather, batch=batch))
            yield from ((codes + batch[0], stack) for codes, stack in grouped.stacks())

    def columns(self, rows: Rows, batch: tuple[int, int]) -> Iterator[tuple[Ints, Floats]]:
        """The places of the rows in a range of clusters, and their shared columns, unscaled."""
        for span, block in self.scores.matrix.blocks(rows):
            codes = rows.codes((self.cluster,), span)
            wanted = np.flatnonzero((codes >= batch[0]) & (codes < batch[1]))
            for piece in spans(len(wanted), self.width):
                chosen = wanted[piece]
                part = block if len(chosen) == len(block) else block.take(chosen)
                places, values = chosen + span.start, part @ self.combinations
                if tables := self.effects.tables.items():
                    dummies = sum(table[rows.codes(effect)[places]] for effect, table in tables)
                    values = np.column_stack([values, dummies])
                yield places, values

    def _gather(self, rows: Rows, batch: tuple[int, int]) -> Grouped:
        def piece(places: Ints, values: Floats) -> Grouped:
            if rows.weights is not None and self.both_ways:
                values = np.pad(values, [(0, 0), (0, self.width // 2 - self.shared)])
                for effect, own in self._places.items():
                    values[
                        np.arange(len(places)), self.shared + own[rows.codes(effect)[places]]
                    ] = 1
                values = np.hstack([values, values * rows.weights[places, None]])
            elif rows.weights is not None:
                values *= np.sqrt(rows.weights[places, None])
            return Grouped(rows.codes((self.cluster,))[places] - batch[0], values)

        return Grouped.gather((piece(*own) for own in self.columns(rows, batch)), self.width)

    @cached_property
    def _places(self) -> dict[Grouping, Ints]:
        """For the levels inside clusters, numbers that start again in each cluster."""
        sample, places = self.scores.sample, {}
        taken = np.zeros(len(sample.groups[self.cluster,]), np.intp)
        for effect in self.effects.inside if self.both_ways else ():
            cells = sample.cells(effect, (self.cluster,))
            home = np.empty(cells.sizes[0], np.intp)
            home[cells.codes[0]] = cells.codes[1]
            sizes = np.bincount(home, minlength=len(taken))
            ranks = np.argsort(np.argsort(home, kind="stable"))
            places[effect] = ranks + (taken + sizes - np.cumsum(sizes))[home]
            taken += sizes
        return places
