"""The rows that stand out, found in one pass that keeps only the worst."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from regress.data.rows import Rows
from regress.diagnostics.influence import Cases, Deletion
from regress.errors import RegressError, suggest
from regress.estimation.fit import Fit
from regress.inference.tests import Test
from regress.numerics import Floats
from regress.numerics.distributions import t_critical, t_pvalue

MAX_GATHERED = 10_000  # rows brought together from several partitions, unless more are asked for

REASONS = {
    "leverage": "leverage",
    "studentized": "outlier",
    "cooks_distance": "Cook",
    "dffits": "DFFITS",
    "dfbetas": "DFBETAS",
    "covratio": "COVRATIO",
}


@dataclass(frozen=True)
class Flags:
    """`worst` has the flagged rows that were kept, with their `position` in the data."""

    worst: pd.DataFrame
    counts: Mapping[str, int]  # past each threshold, and past "any"
    total: int  # rows in the data
    outlier: tuple[float, object]  # the studentized residual farthest from zero, and its label

    def merge(self, later: "Flags", top: int) -> "Flags":
        moved = later.worst.assign(position=later.worst["position"] + self.total)
        parts = [part for part in (self.worst, moved) if len(part)] or [moved]
        return Flags(
            pd.concat(parts).iloc[_ranking(pd.concat(parts)["cooks_distance"].to_numpy(), top)],
            {name: number + later.counts[name] for name, number in self.counts.items()},
            self.total + later.total,
            max(self.outlier, later.outlier, key=lambda pair: abs(pair[0])),
        )


def thresholds(fit: Fit, **given: float | None) -> dict[str, float]:
    """Those of Belsley, Kuh and Welsch (1980), 4/n for Cook's distance, and Bonferroni's at 5%."""
    n, k = fit.scores.nobs, fit.scores.parameters
    usual = {
        "leverage": 2 * k / n,
        "studentized": float(t_critical(0.05 / n, fit.scores.df_resid - 1)),
        "cooks_distance": 4 / n,
        "dffits": 2 * (k / n) ** 0.5,
        "dfbetas": 2 / n**0.5,
        "covratio": 3 * k / n,
    }
    for name, limit in given.items():
        if name not in usual:
            raise TypeError(f"There is no threshold {name!r}. {suggest(name, usual)}")
        if limit is not None and not (isinstance(limit, int | float | np.number) and limit >= 0):
            raise RegressError(f"{name}={limit!r} must be zero or more, or None to ignore it.")
    return usual | {name: np.inf if limit is None else limit for name, limit in given.items()}


def flag(deletion: Deletion, limits: Mapping[str, float], top: int | None = None) -> Flags:
    """The `top` rows by Cook's distance, among those past any of the `limits`."""
    if top is not None and not (isinstance(top, int | np.integer) and top >= 0):
        raise RegressError(f"top={top!r} must be a number of rows, or None for all.")
    return deletion.fit.sample.parts.reduce(
        partial(_flag, deletion=deletion, limits=limits, top=top),
        partial(Flags.merge, top=MAX_GATHERED if top is None else top),
    )


def outlier_test(fit: Fit, flags: Flags) -> Test:
    """The largest studentized residual, with its p-value times n (Cook and Weisberg 1982)."""
    (statistic, label), df = flags.outlier, fit.scores.df_resid - 1
    pvalue = float(bonferroni(fit, statistic))
    note = f"The largest studentized residual is in row {label}. The p-value is Bonferroni's."
    null = "no row is an outlier"
    return Test("Outlier test", null, statistic, pvalue, f"t({df:,})", None, df, (note,))


def bonferroni(fit: Fit, studentized: Floats | float) -> Floats:
    return np.minimum(fit.scores.nobs * t_pvalue(studentized, fit.scores.df_resid - 1), 1)


def _flag(rows: Rows, deletion: Deletion, limits: Mapping[str, float], top: int | None) -> Flags:
    table = np.empty((len(rows), len(REASONS) + 1), order="F")
    with np.errstate(divide="ignore", invalid="ignore"):
        for cases in deletion.blocks(rows):
            table[cases.span] = _measures(cases)
    values = dict(zip(REASONS, table.T, strict=False))
    past = {name: np.abs(own - (name == "covratio")) > limits[name] for name, own in values.items()}
    past["leverage"] |= values["leverage"] == 1
    past["any"] = np.logical_or.reduce(list(past.values()))
    chosen = np.flatnonzero(past["any"])
    chosen = chosen[_ranking(values["cooks_distance"][chosen], top)]
    worst = pd.DataFrame({name: own[chosen] for name, own in values.items()}, rows.index[chosen])
    worst["term"] = np.array([*deletion.names, ""], object)[table[chosen, -1].astype(int)]
    patterns = sum(past[name][chosen] << bit for bit, name in enumerate(REASONS))
    words = [
        ", ".join(word for bit, word in enumerate(REASONS.values()) if pattern >> bit & 1)
        for pattern in range(2 ** len(REASONS))
    ]
    worst["reason"] = np.where(worst["leverage"] == 1, "leverage 1", np.array(words)[patterns])
    worst["position"] = chosen if rows.positions is None else rows.positions[chosen]
    outlier = 0.0, None
    if len(rows):
        row = np.fmax(np.abs(values["studentized"]), 0).argmax()
        outlier = (
            float(np.nan_to_num(table[row, 1], posinf=np.inf, neginf=-np.inf)),
            rows.index[row],
        )
    counts = {name: int(own.sum()) for name, own in past.items()}
    return Flags(worst, counts, len(rows.frame), outlier)


def _measures(cases: Cases) -> Floats:
    """With DFBETAS for the coefficient that moves most, and last, which that is."""
    dfbetas = cases.dfbetas
    term = np.full(len(dfbetas), -1)
    largest = np.zeros(len(dfbetas))
    if dfbetas.size:
        term = np.fmax(np.abs(dfbetas), 0).argmax(axis=1)
        largest = dfbetas[np.arange(len(term)), term]
        term[cases.leverage == 1] = -1
        largest[cases.leverage == 1] = np.nan
    columns = [largest if name == "dfbetas" else getattr(cases, name) for name in REASONS]
    return np.array([*columns, term]).T


def _ranking(distances: Floats, top: int | None) -> np.ndarray:
    """A row with leverage 1 has no distance, and comes first. Ties keep their order."""
    return np.argsort(np.where(np.isnan(distances), -np.inf, -distances), kind="stable")[:top]
