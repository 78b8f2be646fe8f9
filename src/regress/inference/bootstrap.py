"""The wild bootstrap with the null imposed: Cameron, Gelbach and Miller (2008).

No draw is refitted. Every statistic is a function of sums within clusters, as in Roodman,
MacKinnon, Nielsen and Webb (2019).
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from tqdm import tqdm

from regress.covariance.cluster import is_nested
from regress.covariance.scores import Scores
from regress.covariance.series import copies
from regress.data.rows import Rows
from regress.design.matrix import add_each
from regress.errors import RegressError, choose, generator, whole
from regress.inference.estimates import Estimates
from regress.inference.tests import Test
from regress.numerics import Floats
from regress.numerics.distributions import t_critical
from regress.numerics.stacks import power
from regress.tables import Cell, Number, Table, Tabular

MAX_REPS = 10_000_000
MAX_INVERTED = 10  # instruments, for an interval
WEIGHTS = {
    "Rademacher": np.array([1.0, -1.0]),
    "Webb": np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * [1, 1, 1, -1, -1, -1],  # Webb (2023)
}
TIE = 1 - 1e-9  # a draw whose statistic is the sample's own, but for rounding


@dataclass(frozen=True, repr=False, eq=False)
class WildBootstrap(Tabular):
    """A bootstrap test and, for one restriction, the intervals that invert it.

    Attributes:
        null: The hypothesis in words.
        statistic: The sample's t; its F for several restrictions, or with instruments.
        pvalue: The share of draws at least as extreme, the sample itself among them.
        reps: The number of draws.
        is_enumerated: Whether the draws are all that there are, so that chance plays no part.
    """

    null: str
    statistic: float
    pvalue: float
    reps: int
    is_enumerated: bool
    _estimates: Estimates
    _scheme: str
    _notes: Sequence[str]
    _pvalue_at: Callable[[float], float] | None  # of a null so many standard errors below
    _symbol: str

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """The lowest and highest values that the test does not reject, on the same draws.

        Both are NaN if it rejects every value, as it may with more instruments than needed.
        """
        t_critical(alpha, 1)  # refuses a bad alpha as every other interval does
        if self._pvalue_at is None:
            raise RegressError(
                f"An interval is for one restriction, and up to {MAX_INVERTED} instruments. "
                "Bootstrap each restriction on its own, or with instruments use anderson_rubin()."
            )
        limits = np.array([_outermost(self._pvalue_at, side, alpha) for side in (1, -1)])
        return self._estimates.values - limits * self._estimates.errors

    def summary(self, alpha: float = 0.05) -> Table:
        return self.as_table(alpha)

    def as_table(self, alpha: float = 0.05) -> Table:
        test = (Number(self.statistic, "statistic"), Number(self.pvalue, "p"))
        columns: Sequence[str] = ("", "F", "p-value")
        row: Sequence[Cell] = ("Joint", *test)
        if self._pvalue_at:
            limits = f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"
            columns = ("", "Estimate", self._symbol, "p-value", *limits)
            numbers = map(Number, self.conf_int(alpha))
            row = (self._estimates.names[0], Number(self._estimates.values[0]), *test, *numbers)
        facts = [
            ("Null hypothesis", self.null),
            ("Draws", f"{'all ' * self.is_enumerated}{self.reps:,}, {self._scheme}"),
            ("Covariance", self._estimates.variance.label),
        ]
        return Table(columns, [[row]], "Wild bootstrap, null imposed", facts, self._notes)


@dataclass(frozen=True)
class Draws:
    """The weights, a row for each draw; without a generator, every combination in turn."""

    cluster: str | None
    weights: str
    size: int
    reps: int
    rng: np.random.Generator | None

    @classmethod
    def of(cls, scores: Scores, cluster: str | None, reps: int, weights: str, seed: Any) -> "Draws":
        reps, weights = whole("reps", reps, 1, MAX_REPS), choose("weights", weights, WEIGHTS)
        rng = generator(seed)
        size = len(scores.sample.groups[cluster,]) if cluster else int(scores.nobs)
        if size < 64 and (every := len(WEIGHTS[weights]) ** size) <= reps:
            return cls(cluster, weights, size, every, None)
        return cls(cluster, weights, size, reps, rng)

    def __iter__(self) -> Iterator[Floats]:
        values, size, rng = WEIGHTS[self.weights], self.size, self.rng
        step, base = max(2**16 // size, 8), len(values)
        signs = values[np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)]
        with tqdm(total=self.reps, desc="Bootstrap", delay=3, leave=False) as progress:
            for start in range(0, self.reps, step):
                draws = min(step, self.reps - start)
                if rng is None:
                    yield values[np.c_[start : start + draws] // base ** np.arange(size) % base]
                elif base == 2:  # eight signs from each random byte
                    chosen = rng.integers(256, size=-(-draws * size // 8))
                    yield signs.take(chosen, axis=0).ravel()[: draws * size].reshape(draws, size)
                else:
                    yield values.take(rng.integers(base, size=(draws, size)))
                progress.update(draws)

    def share(self, extreme: int) -> float:
        """Random draws count the sample as one more."""
        is_random = self.rng is not None
        return (extreme + is_random) / (self.reps + is_random)

    def joint_pvalue(self, maps: Sequence["Resampled"]) -> float:
        observed = walds(*moments(maps, [np.ones((1, self.size))]))[0] * TIE
        return self.share(sum(int((walds(*moments(maps, [v])) >= observed).sum()) for v in self))

    def report(
        self, test: Test, estimates: Estimates, pvalue_at: Callable[[float], float] | None
    ) -> WildBootstrap:
        """`test` has the bootstrap's p-value."""
        notes = list(test.notes)
        if self.weights == "Rademacher" and self.size <= 10:
            notes.append(
                f"Signs give so few draws that no p-value is below {2 / 2**self.size:.2g}. "
                "weights='webb' gives more."
            )
        scheme = f"{self.weights} weights by {'cluster' if self.cluster else 'row'}"
        found = test.null, test.statistic, test.pvalue, self.reps, self.rng is None
        symbol = "t" if isinstance(pvalue_at, _Curve) else "F"
        return WildBootstrap(*found, estimates, scheme, notes, pvalue_at, symbol)


def wild_bootstrap(
    scores: Scores,
    coefficients: Estimates,
    hypotheses: Any,
    cluster: str | None,
    reps: int,
    weights: str,
    seed: Any,
) -> WildBootstrap:
    """`coefficients` carry the covariance that studentises: by `cluster`, or else HC1."""
    draws = Draws.of(scores, cluster, reps, weights, seed)
    test, estimates = coefficients.f_test(hypotheses), coefficients.t_test(hypotheses)
    if not np.isfinite(test.statistic):
        raise RegressError("The fit is perfect, so there are no residuals to bootstrap.")
    q, distances = int(test.df_num or 1), estimates.values - estimates.null
    lengths = np.linalg.norm(estimates.gradient, axis=1)
    left, spreads, right = np.linalg.svd(estimates.gradient / lengths[:, None], False)
    targets = scores.whitener @ right[:q].T
    # The null's residual is the fit's plus the restricted directions, each times its distance.
    if is_single := len(distances) == 1:
        shift = targets[:, 0] * left[0, 0] * estimates.errors[0] / lengths[0]
        pairs = [(targets[:, 0], scores.residual), (targets[:, 0], shift)]
    else:
        residual = scores.residual + targets @ (distances / lengths @ left[:, :q] / spreads[:q])
        pairs = [(target, residual) for target in targets.T]
    maps = [Resampled.of(scores, cluster, *pair) for pair in pairs]
    if not is_single:
        test = replace(test, pvalue=draws.joint_pvalue(maps), notes=())
        return draws.report(test, estimates, None)
    sums, products = moments(maps, draws)
    terms = np.vstack([sums.T, products[:, 0, 0], 2 * products[:, 0, 1], products[:, 1, 1]])
    curve = _Curve(terms, maps[1].own.sum() ** 2 / (maps[0].own @ maps[0].own), draws)
    t = float(estimates.tvalue[0])
    return draws.report(replace(test, statistic=t, pvalue=curve(t), notes=()), estimates, curve)


@dataclass(frozen=True)
class Resampled:
    """The clusters' scores for a target x after a refit to shocks u, as a linear map of weights v.

    Cluster h has v_h x_h'u_h, less the product of x_h with the fit to the weighted shocks.
    """

    scores: Scores
    own: Floats  # x'u in each cluster
    shocks: Floats  # q'u, a column for each cluster
    targets: Floats  # q'x
    levels: Sequence[tuple[Any, Any]]  # the same two for each absorbed effect's dummies, sparse

    @classmethod
    def of(cls, scores: Scores, cluster: str | None, target: Floats, shock: Floats) -> "Resampled":
        sample, every = scores.sample, None
        if cluster is None:
            every = sample.parts.local("wild_bootstrap() without clusters")
        size = len(sample.groups[cluster,]) if cluster else sample.ledger.used
        # Shocks sum to zero in a level, so weights that are constant in it leave its effect alone.
        is_inert = cluster and all(is_nested(sample, own, cluster) for own in sample.effects)
        effects = () if is_inert else sample.effects

        def totals(rows: Rows) -> list[Any]:
            codes = rows.codes((cluster,)) if cluster else np.arange(size)
            own, tables = np.zeros(size), np.zeros((2, len(shock) + 1, size))
            weighted = np.empty((2, len(rows) if effects else 0))
            for span, block in scores.matrix.blocks(rows):
                plain = (block @ np.column_stack([shock, target])).T
                both = plain if rows.weights is None else plain * rows.weights[span]
                np.add.at(own, codes[span], both[0] * plain[1])
                for table, factor in zip(tables, both, strict=True):
                    block.add_group_sums(table, codes[span], factor)
                if effects:
                    weighted[:, span] = both
            levels = [
                sparse.csr_array((factor, (rows.codes(e), codes)), (len(sample.groups[e]), size))
                for e in effects
                for factor in weighted
            ]
            return [own, *tables, *levels]

        own, *tables = sample.parts.reduce(totals, add_each)
        whitener = scores.whitener[:, bool(sample.effects) :]  # effects span the constant
        tables[:2] = [whitener.T @ table[:-1] for table in tables[:2]]
        if every is not None and sample.repeats_rows:  # each copy of a row has a weight of its own
            counts = copies(scores, every)
            source = np.arange(size).repeat(counts)
            spread = sparse.csr_array((1 / counts[source], (source, np.arange(len(source)))))
            own, tables = own @ spread, [table @ spread for table in tables]
        levels = list(zip(tables[2::2], tables[3::2], strict=True))
        return cls(scores, own, tables[0], tables[1], levels)

    def __call__(self, weights: Floats) -> Floats:
        """A row for each draw."""
        return self._refit(weights) if self._matrix is None else weights @ self._matrix

    @cached_property
    def _matrix(self) -> Floats | None:
        """The whole map, where that is quicker than its factors."""
        is_small = len(self.own) <= (1000 if self.levels else 64 + 2 * len(self.shocks))
        return self._refit(np.eye(len(self.own))) if is_small else None

    def _refit(self, weights: Floats) -> Floats:
        result = weights * self.own
        result -= weights @ self.shocks.T @ self.targets
        if self.levels and (absorber := self.scores.absorber):
            effects = absorber.solve([weights @ shocks.T for shocks, _ in self.levels])
            for effect, (_, targets) in zip(effects, self.levels, strict=True):
                result -= effect @ targets
        return result


def moments(maps: Sequence[Resampled], chunks: Iterable[Floats]) -> tuple[Floats, Floats]:
    """For each draw, the changes in the estimates, and the cross-product of the scores."""
    sums, products = [], []
    for weights in chunks:
        refits = [own(weights) for own in maps]
        table = np.empty((len(weights), len(maps), len(maps)))
        for i, j in zip(*np.tril_indices(len(maps)), strict=True):
            table[:, i, j] = table[:, j, i] = np.einsum("bg,bg->b", refits[i], refits[j])
        sums.append(np.column_stack([weights @ own.own for own in maps]))
        products.append(table)
    return np.concatenate(sums), np.concatenate(products)


def walds(sums: Floats, products: Floats) -> Floats:
    scale = np.einsum("bii->b", products) + np.finfo(float).tiny
    inverse, null = power(products / scale[:, None, None], -1)
    squares = np.einsum("bi,bij,bj->b", sums, inverse, sums) / scale
    return np.where(null.any(axis=(1, 2)), np.inf, squares)


@dataclass(frozen=True)
class _Curve:
    """The p-value of the null at which the sample's statistic is t.

    A draw's squared statistic is then (a + bt)² / (c + dt + et²), and the sample's is `unit` t².
    """

    terms: Floats
    unit: float
    draws: Draws

    def __call__(self, t: float) -> float:
        a, b, c, d, e = self.terms
        extreme = (a + b * t) ** 2 >= (c + (d + e * t) * t) * (self.unit * t * t * TIE)
        return self.draws.share(int(np.count_nonzero(extreme)))


def _outermost(pvalue_at: Callable[[float], float], side: int, alpha: float) -> float:
    """The t furthest out on one side that is not rejected. The p-value need not fall steadily."""
    half = np.r_[np.geomspace(1e5, 20, 20), np.geomspace(18, 0.5, 40), 0.4, 0.3, 0.2, 0.1]
    grid = side * np.r_[half, 0, -half[::-1]]
    first = next((i for i, t in enumerate(grid) if pvalue_at(t) > alpha), None)
    if not first:
        return np.nan if first is None else side * np.inf
    outside, inside = grid[first - 1 : first + 1]
    for _ in range(40):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if pvalue_at(middle) > alpha else (inside, middle)
    return float(inside)
