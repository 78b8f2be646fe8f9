"""CR2: Bell and McCaffrey (2002), with the tests of Pustejovsky and Tipton (2018).

It is unbiased if the errors are independent with one variance, whatever the weights.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regress.covariance.hat import Clusters
from regress.covariance.jackknife import OneWay
from regress.covariance.scores import Scores
from regress.covariance.variance import NEGLIGIBLE, UntestableError, Variance
from regress.data.rows import Rows
from regress.numerics import Floats
from regress.numerics.dense import cholesky
from regress.numerics.powers import power
from regress.numerics.satterthwaite import matched_freedom
from regress.numerics.stacks import transposed

MAX_WORK = 2e11  # multiplications in one joint test
_ENTRIES = 2**22
_FEW = 100  # clusters, whose pairs are quicker visited than pooled
_ONE_CLUSTER = (
    "Some coefficients rest on a single cluster, as a dummy for one does. Their errors leave out "
    "that cluster's own shock, and are too small. Absorb such dummies, or use cov_type='CR3'."
)


@dataclass(frozen=True)
class Adjusted:
    """A stack of clusters. For errors ε, a cluster's score is p'ε, with p = (I - H)'`weights`."""

    scores: Floats
    weights: Floats  # AWX, where A = B^(-1/2) and B is the cluster's block of (I - H)(I - H)'
    own: Floats  # B^(1/2) `weights`, whose cross-product is p'p
    links: Floats  # U, where the block for two clusters is U diag(signs) U'
    is_short: bool  # whether B⁺ drops a direction on which some coefficient rests


@dataclass(frozen=True)
class Adjustment:
    """The clusters' adjusted scores, kept if one pass finds them all and otherwise found again."""

    clusters: Clusters

    def __reduce__(self) -> tuple[type, tuple[Clusters]]:
        return Adjustment, (self.clusters,)

    def __iter__(self) -> Iterator[Adjusted]:
        return map(self._adjust, self.clusters) if self.clusters.batches[1:] else iter(self._kept)

    @cached_property
    def signs(self) -> Floats:
        signs = [1.0, -1.0] if self.clusters.both_ways else [-1.0]
        return np.repeat(signs, self.clusters.shared - self._first)

    @property
    def _first(self) -> int:
        """The columns of the hat matrix follow the residual, and a constant that effects span."""
        return 1 + bool(self.clusters.scores.absorber)

    @cached_property
    def _kept(self) -> list[Adjusted]:
        return [self._adjust(stack) for stack in self.clusters]

    @cached_property
    def _spread(self) -> Floats:
        """L, where LL' = X'W²X."""
        clusters, first = self.clusters, self._first

        def squares(rows: Rows) -> Floats:
            total = np.zeros((clusters.shared - first,) * 2)
            for places, values in clusters.columns(rows, (0, clusters.batches[-1][1])):
                weighted = values[:, first:] * np.asarray(rows.weights)[places, None]
                total += weighted.T @ weighted
            return total

        return np.linalg.cholesky(clusters.scores.sample.parts.reduce(squares))

    def _adjust(self, stack: Floats) -> Adjusted:
        clusters, hat = self.clusters, slice(self._first, self.clusters.shared)
        block, links, weighted = np.eye(stack.shape[1]), stack[..., hat], stack
        if clusters.both_ways:
            weighted = stack[..., clusters.width // 2 :]
            dummies = stack[..., hat.stop : clusters.width // 2]
            pulled = weighted[..., hat]
            if dummies.size:
                within = block - _projection(dummies, weighted[..., hat.stop :])
                block, pulled = within @ transposed(within), within @ pulled
            # XX'W²XX' - XX'W - WXX' as a difference of two squares.
            pulled = pulled @ np.linalg.inv(self._spread).T
            links = np.concatenate([links @ self._spread - pulled, pulled], axis=2)
        targets = weighted[..., 1 : 1 + clusters.scores.rank].copy()
        if clusters.effects.inside:
            targets[..., 0] = 0  # the effects fit each cluster's mean exactly
        root, null = power(block + (links * self.signs) @ transposed(links), -0.5)
        weights = root @ targets
        scores = (transposed(weights) @ stack[..., :1])[..., 0]
        if not null.size:
            return Adjusted(scores, weights, targets, links, is_short=False)
        own = targets - null @ (transposed(null) @ targets)
        lost = np.abs(transposed(null) @ stack[..., hat.start : 1 + clusters.scores.rank])
        size = self._spread.max(initial=0) if clusters.both_ways else 1
        return Adjusted(scores, weights, own, links, lost.max(initial=0) * size > NEGLIGIBLE)


def _projection(dummies: Floats, weighted: Floats) -> Floats:
    """D(D'WD)⁺D'W."""
    gram = transposed(dummies) @ weighted
    lengths = np.sqrt(np.maximum(np.einsum("gii->gi", gram), 1e-300))[:, None]
    inverse = power(gram / lengths / transposed(lengths), -1)[0]
    return (dummies / lengths) @ inverse @ transposed(weighted / lengths)


@dataclass(frozen=True, kw_only=True)
class Satterthwaite(Variance):
    adjustment: Adjustment
    expected: Floats  # the covariance's mean if the errors are independent with variance 1

    def dof(self, gradient: Floats) -> Floats:
        if not self.use_t:
            return super().dof(gradient)
        lengths = np.sqrt(np.abs(np.einsum("ij,ij->i", gradient @ self.expected, gradient)))
        known = np.flatnonzero(lengths > 0)
        freedom, width = np.full(len(gradient), np.nan), max(len(self.adjustment.signs), 1)
        step = _ENTRIES // (width * int(min(self.df + 1, max(width, _FEW)))) + 1
        for start in range(0, len(known), step):
            chosen = known[start : start + step]
            freedom[chosen] = self._freedom((gradient[chosen] / lengths[chosen, None])[:, None])
        return freedom

    def joint(self, gradient: Floats, wald: float) -> tuple[float, float]:
        """Hotelling's T² approximation, HTZ."""
        q, width, clusters = len(gradient), len(self.adjustment.signs), self.df + 1
        if clusters * min(clusters, q * width) * q * q * width > MAX_WORK and q > 1:
            raise UntestableError(
                f"CR2's joint test of {q} restrictions on so many clusters and columns is past its "
                f"limit of {MAX_WORK:.0e} operations. Test fewer, or use cov_type='CR3'."
            )
        freedom = 0.0
        if (upper := cholesky(gradient @ self.expected @ gradient.T)) is not None:
            freedom = float(self._freedom(np.linalg.solve(upper.T, gradient)[None])[0])
        if not freedom > q - 1:
            raise UntestableError(
                f"CR2 has only {freedom:.1f} degrees of freedom for these {q} restrictions, which "
                "is too few. Test fewer at once."
            )
        return wald * (freedom - q + 1) / (freedom * q), freedom - q + 1

    @property
    def distribution(self) -> str:
        return "t with Satterthwaite degrees of freedom" if self.use_t else super().distribution

    def _freedom(self, contrasts: Floats) -> Floats:
        """For contrasts as (set, q, k)."""
        sets, q, rank = contrasts.shape
        flat, signs = contrasts.reshape(-1, rank), self.adjustment.signs

        def pieces() -> Iterable[tuple[Floats, Floats]]:
            step = max(_ENTRIES // (len(flat) * max(len(signs), rank)), 1)
            for stack in self.adjustment:
                for start in range(0, len(stack.scores), step):
                    part = slice(start, start + step)
                    own = flat @ transposed(stack.own[part])
                    links = flat @ transposed(stack.weights[part]) @ stack.links[part]
                    own, links = (
                        a.reshape(len(a), sets, q, a.shape[2]).swapaxes(0, 1) for a in (own, links)
                    )
                    yield own @ transposed(own), links

        return matched_freedom(pieces(), signs, few=self.df < max(q * len(signs), _FEW))


@dataclass(frozen=True, kw_only=True)
class BiasReduced(OneWay):
    def variance(self, scores: Scores) -> Variance:
        self.require(scores, "2SLS")
        sample = scores.sample
        (cluster, clusters), *_ = self.counts(sample).items()
        columns = np.column_stack([scores.residual, scores.whitener])
        both_ways = sample.spec.weights is not None and not sample.repeats_rows
        adjustment = Adjustment(Clusters(scores, cluster, columns, both_ways))
        meat, expected = np.zeros((2, scores.rank, scores.rank))
        is_short = False
        for stack in adjustment:
            own = stack.own.reshape(-1, scores.rank)
            meat += stack.scores.T @ stack.scores
            expected += own.T @ own
            is_short |= stack.is_short
        notes = (_ONE_CLUSTER,) if is_short else ()
        label = f"CR2, {self.describe(sample)}"
        plain = self.sandwich(scores, meat, label, df=clusters - 1, notes=notes)
        return Satterthwaite(**vars(plain), adjustment=adjustment, expected=expected)
