"""Clustered errors: Liang and Zeger (1986); several ways, Cameron, Gelbach and Miller (2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.extent import Extent
from regress.covariance.repair import repaired
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.data.rows import Grouping, Rows
from regress.design.matrix import add_each
from regress.design.sample import Sample
from regress.design.selection import Needs
from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.levels import nested

MAX_WAYS = 6


@dataclass(frozen=True, kw_only=True)
class Clustered(Covariance):
    """The base of every estimator that takes `cluster`."""

    COLUMNS = ("cluster",)

    cluster: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.cluster:
            raise RegressError(f"cov_type={self.name!r} needs cluster=, such as cluster='firm'.")
        if len(self.cluster) > MAX_WAYS:
            raise RegressError(f"cluster= takes at most {MAX_WAYS} variables.")

    @property
    def needs(self) -> Needs:
        """The cluster variables, and then their intersections."""
        ways = range(1, len(self.cluster) + 1)
        return Needs(tuple(group for size in ways for group in combinations(self.cluster, size)))

    def counts(self, sample: Sample) -> dict[str, int]:
        """The number of clusters in each variable."""
        counts = {name: len(sample.groups[name,]) for name in self.cluster}
        for name, clusters in counts.items():
            if clusters < 2:
                raise RegressError(
                    f"{sample.spec.source.label(name)} has only one cluster in the sample, and "
                    "clustered errors need two or more. Cluster more finely, or use 'HC1'."
                )
        return counts

    def describe(self, sample: Sample) -> str:
        label = sample.spec.source.label
        ways = (f"{label(name)} ({n:,} clusters)" for name, n in self.counts(sample).items())
        return "clustered by " + " and ".join(ways)


@dataclass(frozen=True, kw_only=True)
class Cluster(Clustered):
    use_correction: bool = True
    df_correction: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.use_correction not in (True, False) or self.df_correction not in (True, False):
            raise RegressError("use_correction= and df_correction= must be True or False.")

    @property
    def is_bilinear(self) -> bool:
        return len(self.cluster) == 1

    def variance(self, scores: Scores) -> Variance:
        sample, groupings, ways = scores.sample, self.needs.groupings, len(self.cluster)
        fewest = min(self.counts(sample).values())

        def totals(rows: Rows) -> list[Any]:
            groups = [(rows.codes(own), len(sample.groups[own])) for own in groupings]
            return [Extent.of(scores, rows, self.cluster), *score_sums(scores, rows, groups)]

        adjustment = (scores.nobs - 1) / (scores.nobs - self.parameters(scores))
        (extent, *tables), terms = sample.parts.reduce(totals, add_each), []
        for sums in tables:
            clusters = sums.shape[1] if self.rules.factor_per_term else fewest
            factor = adjustment * clusters / (clusters - 1) if self.use_correction else 1
            terms.append(sums @ sums.T * factor)
        label, df = self.describe(sample), fewest - 1 if self.df_correction else scores.df_resid
        notes = extent.notes(scores)
        if ways == 1:
            return self.sandwich(scores, terms[0], label, df=df, notes=notes)
        signed = (-((-1) ** len(own)) * term for own, term in zip(groupings, terms, strict=True))
        return repaired(self, scores, np.asarray(sum(signed)), terms[:ways], label, notes, df=df)

    def shrinkage(self, scores: Scores) -> float:
        return self.parameters(scores) - scores.rank

    def parameters(self, scores: Scores) -> int:
        """k without the effects that lie inside clusters, which cost the clusters no freedom."""
        if scores.absorber is None:
            return scores.parameters
        sample = scores.sample
        inside = [
            i
            for i, effect in enumerate(sample.effects)
            if any(is_nested(sample, effect, name) for name in self.cluster)
        ]
        return scores.parameters - scores.absorber.rank() + scores.absorber.rank(inside)


def is_nested(sample: Sample, effect: Grouping, cluster: str) -> bool:
    if cluster in effect:
        return True
    cells = sample.cells(effect, (cluster,))
    return nested(cells.codes[0], cells.sizes[0], cells.codes[1])


def effects_within(scores: Scores, groups: Ints) -> int:
    """How many absorbed effects lie within these groups of the rows, which are in memory."""
    sample, rows = scores.sample, scores.sample.parts.local("this covariance")
    inside = [
        i
        for i, effect in enumerate(sample.effects)
        if nested(rows.codes(effect), len(sample.groups[effect]), groups)
    ]
    absorber = scores.absorber
    return absorber.rank() - absorber.rank(inside) + 1 if absorber and inside else 0


def score_sums(scores: Scores, rows: Rows, groups: Sequence[tuple[Ints, int]]) -> list[Floats]:
    """For each set of codes and their number, the sum of the scores in each group, as columns."""
    tables = [np.zeros((len(scores.residual) + 1, size)) for _, size in groups]
    for span, block in scores.matrix.blocks(rows):
        factor = scores.weighted_residuals(rows, span, block)
        for (codes, _), table in zip(groups, tables, strict=True):
            block.add_group_sums(table, codes[span], factor)
    return [scores.whitener.T @ table[:-1] for table in tables]
