"""Influential rows and clusters."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, overload

import numpy as np
import pandas as pd

from regress.covariance.jackknife import Jackknife
from regress.covariance.options import configure
from regress.data.labels import find, in_order
from regress.data_problems.refits import Refit, as_results
from regress.diagnostics import flags
from regress.diagnostics.cluster_influence import cluster_changes, cluster_leverage
from regress.diagnostics.influence import Deletion, check_deletable
from regress.diagnostics.refitting import choose_rows
from regress.errors import RegressError, listing, warn
from regress.inference.names import Names
from regress.inference.tests import Test
from regress.results import Results
from regress.tables import Number, Table, Tabular

_SHOWN = 10
_HEADINGS = {
    "observations": "Rows",
    "leverage": "Leverage",
    "studentized": "Studentized",
    "cooks_distance": "Cook's D",
    "dfbetas": "DFBETAS",
    "term": "Moves most",
}


@dataclass(frozen=True, repr=False, eq=False)
class Influence(Tabular):
    """What leaving out each row would change. Each measure is computed when it is read."""

    _results: Results
    _deletion: Deletion

    @property
    def leverage(self) -> pd.Series:
        """The diagonal of the hat matrix, absorbed effects included."""
        return self._series("leverage")

    @property
    def studentized(self) -> pd.Series:
        """Each residual over its standard error, with s estimated from the other rows."""
        return self._series("studentized")

    @property
    def bonferroni(self) -> pd.Series:
        """The p-value of each studentized residual, times the number of observations."""
        fit = self._deletion.fit
        return self._deletion.per_row(lambda c: flags.bonferroni(fit, c.studentized), "bonferroni")

    @property
    def cooks_distance(self) -> pd.Series:
        """How far all the coefficients move together."""
        return self._series("cooks_distance")

    @property
    def dffits(self) -> pd.Series:
        """How far the row's own fitted value moves, in standard errors."""
        return self._series("dffits")

    @property
    def covratio(self) -> pd.Series:
        """The determinant of the classical covariance without the row, over that with it."""
        return self._series("covratio")

    @property
    def dfbeta(self) -> pd.DataFrame:
        """Each coefficient less what it is without the row."""
        return self._deletion.per_row(attrgetter("dfbeta"), self._deletion.names)

    @property
    def dfbetas(self) -> pd.DataFrame:
        """`dfbeta` in classical standard errors, with s estimated from the other rows."""
        return self._deletion.per_row(attrgetter("dfbetas"), self._deletion.names)

    @property
    def thresholds(self) -> dict[str, float]:
        """Those that `flagged` uses. COVRATIO's is on its distance from 1."""
        return flags.thresholds(self._deletion.fit)

    def outlier_test(self) -> Test:
        """Bonferroni's test of the largest studentized residual."""
        return flags.outlier_test(self._deletion)

    def flagged(self, top: int | None = None, **thresholds: float | None) -> pd.DataFrame:
        """The rows past any threshold, by falling Cook's distance, each with its `reason`.

        `dfbetas` is for the `term` that moves most, and `position` is the row's place in the data.

        Args:
            top: Keep only this many. From a Dask frame, 10,000 are gathered by default.
            **thresholds: Replace any of `thresholds`, as in `dfbetas=1`; None ignores a measure.
        """
        found = flags.flag(self._deletion, flags.thresholds(self._deletion.fit, **thresholds), top)
        if top is None and len(found.worst) < found.counts["any"]:
            warn(
                f"These are the worst {len(found.worst):,} of {found.counts['any']:,} flagged "
                "rows. Choose another number with top=."
            )
        return found.worst

    def refit_without(self, rows: Any) -> Refit:
        """The fit beside the same fit without some rows.

        Args:
            rows: Index labels, a boolean mask, or rows of `flagged()`. Where the index repeats,
                only the last two can tell rows apart.
        """
        return Refit.of(self._results, choose_rows(self._deletion.fit.sample, rows))

    def as_table(self) -> Table:
        worst = flags.flag(self._deletion, self.thresholds, _SHOWN)
        used = self._deletion.fit.sample.ledger.used
        facts = [
            ("Flagged", f"{worst.counts['any']:,} of {used:,} rows"),
            (
                "Outlier test",
                f"row {worst.outlier[1]}: {self.outlier_test().evidence} (Bonferroni)",
            ),
        ]
        return _table("Influential rows", worst.worst, facts, self.thresholds, worst.counts)

    def _series(self, measure: str) -> pd.Series:
        return self._deletion.per_row(attrgetter(measure), measure)


@dataclass(frozen=True, repr=False, eq=False)
class ClusterInfluence(Tabular):
    """What leaving out each cluster would change; NaN for what cannot be estimated without it.

    Attributes:
        observations: The number in each cluster.
        leverage: The sum over its rows.
        cooks_distance: How far the reported coefficients move together.
        dfbeta: Each coefficient less what it is without the cluster.
    """

    observations: pd.Series
    leverage: pd.Series
    cooks_distance: pd.Series
    dfbeta: pd.DataFrame
    _results: Results
    _cluster: str

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients without each cluster."""
        return -self.dfbeta + self._results.params.to_numpy()

    @property
    def dfbetas(self) -> pd.DataFrame:
        """`dfbeta` in the fit's own standard errors."""
        return self.dfbeta / self._results.bse.to_numpy()

    @property
    def thresholds(self) -> dict[str, float]:
        """Those for rows, with the number of clusters for n."""
        n = len(self.leverage)
        leverage = 2 * float(self.leverage.mean())
        return {"leverage": leverage, "cooks_distance": 4 / n, "dfbetas": 2 / n**0.5}

    def flagged(self, top: int | None = None, **thresholds: float | None) -> pd.DataFrame:
        """The clusters past any threshold, worst first. The arguments are as for rows."""
        dfbetas, term = flags.largest(self.dfbetas.to_numpy())
        frame = pd.concat([self.observations, self.leverage, self.cooks_distance], axis=1)
        frame = frame.assign(dfbetas=dfbetas, term=np.array([*self.dfbeta, ""], object)[term])
        limits = flags.overridden(self.thresholds, thresholds)
        why = flags.reasons({n: (frame[n].abs() > limit).to_numpy() for n, limit in limits.items()})
        frame["reason"] = np.where(self.cooks_distance.isna(), "a coefficient rests on it", why)
        frame = frame[frame["reason"] != ""]
        return frame.iloc[flags.ranking(frame["cooks_distance"].to_numpy(), top)]

    def refit_without(self, clusters: Any) -> Refit:
        """The fit beside the same fit without some clusters: labels, or rows of `flagged()`."""
        sample, grouping = self._results._fit.sample, (self._cluster,)
        if isinstance(clusters, pd.Series) and pd.api.types.is_bool_dtype(clusters):
            clusters = clusters.index[clusters]
        given = clusters.index if isinstance(clusters, pd.DataFrame) else clusters
        labels = pd.Index(list(given) if pd.api.types.is_list_like(given) else [given])
        codes = find(sample.groups[grouping], labels)
        if (codes < 0).any():
            raise RegressError(
                f"The fit has no cluster {listing(labels[codes < 0])}. "
                f"Choose from {listing(self.leverage.index)}."
            )
        rows = sample.parts.local("refit_without")
        return Refit.of(self._results, np.isin(rows.codes(grouping), codes))

    def as_table(self) -> Table:
        worst, limits = self.flagged(), self.thresholds
        facts = [
            ("Flagged", f"{len(worst):,} of {len(self.leverage):,} clusters"),
            ("DFBETAS in errors", self._results._variance.label),
        ]
        counts = {name: int((worst[name].abs() > limit).sum()) for name, limit in limits.items()}
        return _table("Influential clusters", worst, facts, limits, counts | {"any": len(worst)})


@overload
def influence(fit: Results, cluster: None = None) -> Influence: ...
@overload
def influence(fit: Results, cluster: Any) -> ClusterInfluence: ...
def influence(fit: Results, cluster: Any = None) -> Influence | ClusterInfluence:
    """What leaving out each row, or each cluster, would change. Nothing is refitted or dropped.

    Args:
        fit: A fitted model.
        cluster: Leave out a cluster at a time: a column's name, a Series or an array.
    """
    inner = as_results(fit, "influence")._fit
    if cluster is None:
        return Influence(fit, Deletion(inner))
    source, jackknife = configure(inner.sample.spec, "CR3", None, cluster=cluster)
    assert isinstance(jackknife, Jackknife)
    jackknife.require(inner.scores, "2SLS", "LIML")
    inner, name = inner.on(inner.sample.with_columns(source, jackknife.needs)), jackknife.cluster[0]
    check_deletable(inner, name)
    jackknife.counts(inner.sample)
    levels = inner.sample.groups[name,].rename(source.label(name))
    order = find(levels, in_order(levels))
    changes, distances = cluster_changes(inner, fit._coefficients, name)
    sizes, leverage = cluster_leverage(inner, name)
    return ClusterInfluence(
        pd.Series(sizes.round().astype(int), levels, name="observations").iloc[order],
        pd.Series(leverage, levels, name="leverage").iloc[order],
        pd.Series(distances, levels, name="cooks_distance").iloc[order],
        pd.DataFrame(changes, levels, Names.of(fit._coefficients.names)).iloc[order],
        type(fit)(fit.model, inner, fit._covariance, fit._variance),
        name,
    )


def _table(
    title: str,
    worst: pd.DataFrame,
    facts: list[tuple[str, str]],
    limits: Mapping[str, float],
    counts: Mapping[str, int],
) -> Table:
    past = (
        f"{flags.REASONS[name]} {counts[name]:,} ({Number(limit, digits=3)})"
        for name, limit in limits.items()
    )
    notes = [f"Number past each threshold: {', '.join(past)}."]
    if worst["cooks_distance"].isna().any():
        notes.append("n/a: the fit passes through it, and some coefficient or effect rests on it.")
    if counts["any"]:
        notes.append(
            f"{f'These are the worst {_SHOWN}. ' * (counts['any'] > _SHOWN)}Sound data have flags "
            "too. See flagged() for the reasons, check the data, and try refit_without()."
        )
    shown = worst[[name for name in _HEADINGS if name in worst]].head(_SHOWN)
    return Table.from_frame(
        shown.rename(columns=_HEADINGS),
        title=title,
        facts=facts,
        notes=notes,
        styles={"Studentized": "statistic", "DFBETAS": "statistic"},
    )
