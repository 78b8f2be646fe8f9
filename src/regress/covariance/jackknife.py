"""CR3, the cluster jackknife, without refitting: MacKinnon, Nielsen and Webb (2023)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from regress.covariance.cluster import Clustered
from regress.covariance.hat import Clusters
from regress.covariance.scores import Scores, Stages
from regress.covariance.variance import NEGLIGIBLE, Variance
from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.powers import power
from regress.numerics.rank import square_root
from regress.numerics.stacks import transposed


@dataclass(frozen=True, kw_only=True)
class OneWay(Clustered):
    """The base of the estimators that correct each cluster for its leverage."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.cluster) > 1:
            raise RegressError(
                f"{self.name} takes one cluster variable. For several, use cov_type='cluster'."
            )

    def require(self, scores: Scores, *methods: str) -> None:
        if scores.stages and scores.stages.method not in methods:
            raise RegressError(
                f"{self.name} rests on a projection of the data, which {scores.stages.method} is "
                "not. Use method='2sls', or cov_type='cluster'."
            )


@dataclass(frozen=True, kw_only=True)
class Jackknife(OneWay):
    def variance(self, scores: Scores) -> Variance:
        self.require(scores, "2SLS", "LIML")
        (cluster, clusters), *_ = self.counts(scores.sample).items()
        meat, lost = np.zeros((2, scores.rank, scores.rank))
        for _, changes, null in leave_out(scores, cluster):
            unknown = transposed(null)[null.any(axis=1)]
            meat += changes.T @ changes
            lost += unknown.T @ unknown
        blind = square_root(lost, NEGLIGIBLE)
        return self.sandwich(
            scores,
            meat * (clusters - 1) / clusters,
            f"CR3 jackknife, {self.describe(scores.sample)}",
            df=clusters - 1,
            blind=blind if blind.size else None,
        )


def leave_out(scores: Scores, cluster: str) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Clusters' codes, the whitened estimate less that without each, and what rests on each.

    The last is a stack of directions, as columns, padded with zeros.
    """
    stages = scores.stages
    return _instrumented(scores, cluster, stages) if stages else _ordinary(scores, cluster)


def _ordinary(scores: Scores, cluster: str) -> Iterator[tuple[Ints, Floats, Floats]]:
    """What leaving out each cluster changes, X'(I - H)⁻¹e, and what it leaves unidentified."""
    first = 1 + bool(scores.absorber)  # the effects span the constant
    clusters = Clusters(scores, cluster, np.column_stack([scores.residual, scores.whitener]))
    for codes, stack in clusters.labelled():
        columns, targets = stack[..., first:], transposed(stack[..., 1 : 1 + scores.rank])
        inverse, null = power(np.eye(stack.shape[1]) - columns @ transposed(columns), -1)
        yield codes, (targets @ (inverse @ stack[..., :1]))[..., 0], targets @ null


def _instrumented(
    scores: Scores, cluster: str, stages: Stages
) -> Iterator[tuple[Ints, Floats, Floats]]:
    """The same with both stages estimated anew.

    Without a cluster, V'PV loses V'V and gains R'(I - H)⁻¹R, for its first-stage residuals R.
    """
    gram, hidden = scores.matrix.gram(), int(bool(scores.absorber))
    outcomes = np.column_stack([scores.residual, stages.regressors])
    outcomes[:, 0] /= (length := scores.ssr**0.5 or 1)
    instruments = stages.instruments[:, hidden:]
    combinations = np.column_stack([outcomes, instruments])
    clusters = Clusters(scores, cluster, combinations)
    # V is the residual, the regressors and the dummies; the dummies are instruments as well.
    ends, places = combinations.shape[1], np.arange(clusters.shared)
    own = np.r_[0, 1 + hidden : 1 + scores.rank, places[ends:]]
    theirs, products = places[1 + scores.rank :], np.eye(len(places))
    products[:ends, :ends] = combinations.T @ gram @ combinations
    slopes, whole = products[np.ix_(theirs, own)], products[np.ix_(own, own)]
    # The level is the effects'.
    yield np.arange(0), np.zeros((0, scores.rank)), np.eye(scores.rank, hidden)[None]
    for codes, stack in clusters.labelled():
        step = 2**21 // len(own) ** 2 + 1
        for start in range(0, len(stack), step):
            part = stack[start : start + step]
            v, z = part[..., own], part[..., theirs]
            inverse = power(np.eye(part.shape[1]) - z @ transposed(z), -1)[0]
            left, lost = v - z @ slopes, transposed(v) @ v
            normal = slopes.T @ slopes - lost + transposed(left) @ inverse @ left
            if stages.method == "LIML":
                normal -= _least_share(normal, whole - lost) * (whole - lost)
            scale = np.sqrt(whole.diagonal()[1:, None])  # weak instruments make X long
            inverse, null = power(normal[:, 1:, 1:] / scale / scale.T, -1)
            steps = np.concatenate([inverse @ (normal[:, 1:, :1] / scale) * -length, null], 2)
            steps = np.pad(steps / scale, [(0, 0), (hidden, 0), (0, 0)])[:, : scores.rank]
            yield codes[start : start + step], steps[..., 0], steps[..., 1:]


def _least_share(explained: Floats, total: Floats) -> Floats:
    """LIML's 1 - 1/κ: the least share of any combination that the instruments explain."""
    root, null = power(total, -0.5)
    shares = np.linalg.eigvalsh(root @ explained @ root + null @ transposed(null))
    return shares[:, :1, None]
