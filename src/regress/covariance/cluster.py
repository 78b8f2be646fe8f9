"""Clustered errors: Liang and Zeger (1986); several ways, Cameron, Gelbach and Miller (2011)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.data.rows import Grouping, Rows
from regress.design.matrix import add_each
from regress.design.sample import Sample
from regress.design.selection import Needs
from regress.errors import RegressError
from regress.numerics import Floats
from regress.numerics.absorb import nested

MAX_WAYS = 6
_REPAIRED = (
    "The multi-way covariance was not positive semi-definite. In each direction where it was "
    "negative, the largest one-way variance stands in."
)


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

    @property
    def is_bilinear(self) -> bool:
        return len(self.cluster) == 1

    def variance(self, scores: Scores) -> Variance:
        fewest = min(self.counts(scores.sample).values())
        groupings = self.needs.groupings
        adjustment = (scores.nobs - 1) / (scores.nobs - self.parameters(scores))
        terms = []
        for sums in score_sums(scores, groupings):
            clusters = sums.shape[1] if self.rules.factor_per_term else fewest
            factor = adjustment * clusters / (clusters - 1) if self.use_correction else 1
            terms.append(sums @ sums.T * factor)
        meat = np.tensordot([-((-1) ** len(grouping)) for grouping in groupings], terms, 1)
        ways = len(self.cluster)
        meat, is_repaired = repair(scores, meat, terms[:ways]) if ways > 1 else (meat, False)
        return self.sandwich(
            scores,
            meat,
            self.describe(scores.sample),
            df=fewest - 1 if self.df_correction else scores.df_resid,
            notes=(_REPAIRED,) * is_repaired,
        )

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


def score_sums(scores: Scores, groupings: Sequence[Grouping]) -> list[Floats]:
    """For each grouping, the sum of the scores in each group, as columns."""
    sizes = [len(scores.sample.groups[grouping]) for grouping in groupings]

    def totals(rows: Rows) -> list[Floats]:
        tables: list[Floats] = [np.zeros((len(scores.residual) + 1, size)) for size in sizes]
        for span, block in scores.matrix.blocks(rows):
            factor = scores.weighted_residuals(rows, span, block)
            for grouping, table in zip(groupings, tables, strict=True):
                block.add_group_sums(table, rows.codes(grouping, span), factor)
        return tables

    return [
        scores.whitener.T @ table[:-1] for table in scores.sample.parts.reduce(totals, add_each)
    ]


def repair(scores: Scores, meat: Floats, one_way: Sequence[Floats]) -> tuple[Floats, bool]:
    """A positive semi-definite meat, and whether that changed any coefficient's variance.

    Whitened, the eigenvectors do not depend on units. A variance of zero would flatter.
    """
    # Absorbed effects leave their constant no variance, and its negative part must not spread.
    hidden = int(bool(scores.absorber))
    meat, *one_way = (term[hidden:, hidden:] for term in (meat, *one_way))
    values, vectors = np.linalg.eigh(meat)
    negative = values < -1e-11 * max(term.diagonal().max(initial=0) for term in one_way)
    if negative.any():
        largest = np.max([(vectors * (term @ vectors)).sum(axis=0) for term in one_way], axis=0)
        meat = (vectors * np.where(negative, largest, values)) @ vectors.T
    return np.pad(meat, (hidden, 0)), bool(negative.any())
