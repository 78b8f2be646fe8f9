"""What refitting a wild bootstrap's draw would give, from sums within clusters alone.

See Roodman, MacKinnon, Nielsen and Webb (2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import Any, Self

import numpy as np
import scipy

from regress.covariance.cluster import is_nested
from regress.covariance.scores import Scores
from regress.data.repeats import repeats
from regress.data.rows import Rows
from regress.design.matrix import add_each
from regress.numerics import Floats


@dataclass(frozen=True)
class Resampled:
    """The clusters' scores for each shock u and target x, as linear maps of the weights v.

    Cluster h has v_h x_h'u_h, less the product of x_h with the fit to the weighted shocks.
    """

    scores: Scores
    own: Floats  # x'u, as shocks by targets by clusters
    # For each shock and then each target, its products in each cluster with the whitened
    # regressors, and with each absorbed effect's dummies.
    tables: Sequence[Sequence[Any]]

    @classmethod
    def of(
        cls, scores: Scores, cluster: str | None, shocks: Sequence[Floats], targets: Floats
    ) -> Self:
        """The `targets` are orthonormal columns."""
        sample, purpose = scores.sample, "wild_bootstrap() without clusters"
        every = None if cluster else sample.parts.local(purpose)
        size = len(sample.groups[cluster,]) if cluster else sample.ledger.used
        # Shocks sum to zero in a level, so weights that are constant in it leave its effect alone.
        is_inert = cluster and all(is_nested(sample, own, cluster) for own in sample.effects)
        effects = () if is_inert else sample.effects
        columns = np.column_stack([*(shock / scores.scale**0.5 for shock in shocks), targets])
        whitener = scores.whitener[:, bool(sample.effects) :]  # effects span the constant
        pairs = list(product(range(len(shocks)), range(len(shocks), columns.shape[1])))

        def totals(rows: Rows) -> list[Any]:
            codes = rows.codes((cluster,)) if cluster else np.arange(size)
            own = np.zeros((len(pairs), size))
            sums = np.zeros((columns.shape[1], len(columns) + 1, size))
            kept = np.empty((len(sums), len(rows) if effects else 0))
            for span, block in scores.matrix.blocks(rows):
                plain = (block @ columns).T
                weighted = plain if rows.weights is None else plain * rows.weights[span]
                for total, (u, x) in zip(own, pairs, strict=True):
                    np.add.at(total, codes[span], weighted[u] * plain[x])
                for table, factor in zip(sums, weighted, strict=True):
                    block.add_group_sums(table, codes[span], factor)
                if effects:
                    kept[:, span] = weighted
            levels = [
                scipy.sparse.csr_array((row, (rows.codes(e), codes)), (len(sample.groups[e]), size))
                for e, row in product(effects, kept)
            ]
            return [own, *(whitener.T @ table[:-1] for table in sums), *levels]

        own, *tables = sample.parts.reduce(totals, add_each)
        if every is not None and sample.repeats_rows:  # each copy of a row has a weight of its own
            counts = repeats(every, purpose)
            source = np.arange(size).repeat(counts)
            spread = scipy.sparse.csr_array((1 / counts[source], (source, np.arange(len(source)))))
            own, tables = own @ spread, [table @ spread for table in tables]
        by_column = [tables[j :: columns.shape[1]] for j in range(columns.shape[1])]
        return cls(scores, own.reshape(len(shocks), targets.shape[1], -1), by_column)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The changes in the estimates, and the scores' cross-product, with the draws last."""
        refits = self._refit(weights) if self._matrix is None else weights @ self._matrix
        products = np.empty((len(refits), len(refits), len(weights)))
        for i, j in combinations_with_replacement(range(len(refits)), 2):
            products[i, j] = products[j, i] = np.einsum("bg,bg->b", refits[i], refits[j])
        return self.own.reshape(len(refits), -1) @ weights.T, products

    @cached_property
    def _matrix(self) -> Floats | None:
        """The whole maps, where that is quicker than their factors."""
        size, (regressors, *levels) = self.own.shape[-1], self.tables[0]
        is_small = size <= (1000 if levels else 64 + 2 * len(regressors))
        return self._refit(np.eye(size)) if is_small else None

    def _refit(self, weights: Floats) -> Floats:
        """As pairs of a shock and a target, by draws, by clusters."""
        refits, absorber = self.own[:, :, None] * weights, self.scores.absorber
        for by_target, shock in zip(refits, self.tables, strict=False):
            slopes, *levels = (weights @ table.T for table in shock)
            fitted = [slopes, *(absorber.solve(levels) if absorber and levels else ())]
            for refit, target in zip(by_target, self.tables[len(refits) :], strict=True):
                for coefficients, table in zip(fitted, target, strict=True):
                    refit -= coefficients @ table
        return refits.reshape(-1, *weights.shape)
