"""The rows that stand out, found in one pass that keeps only the worst."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.diagnostics.influence import Cases, Deletion
from regress.diagnostics.refitting import positions
from regress.errors import RegressError, suggest
from regress.estimation.fit import Fit
from regress.inference.tests import Test
from regress.numerics import Bools, Floats, Ints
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
    """`worst` has the flagged rows that were kept; in memory, with their `position` in the data."""

    worst: pd.DataFrame
    counts: Mapping[str, int]  # past each threshold, and past "any"
    outlier: tuple[float, object]  # the studentized residual farthest from zero, and its label

    def merge(self, later: "Flags", top: int) -> "Flags":
        both = pd.concat([part for part in (self.worst, later.worst) if len(part)] or [self.worst])
        return Flags(
            both.iloc[ranking(both["cooks_distance"].to_numpy(), top)],
            {name: number + later.counts[name] for name, number in self.counts.items()},
            _farther(self.outlier, later.outlier),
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
    return overridden(usual, given)


def overridden(usual: dict[str, float], given: Mapping[str, float | None]) -> dict[str, float]:
    for name, limit in given.items():
        if name not in usual:
            raise TypeError(f"There is no threshold {name!r}. {suggest(name, usual)}")
        if limit is not None and not (isinstance(limit, int | float | np.number) and limit >= 0):
            raise RegressError(f"{name}={limit!r} must be zero or more, or None to ignore it.")
    return usual | {name: np.inf if limit is None else limit for name, limit in given.items()}


def flag(deletion: Deletion, limits: Mapping[str, float], top: int | None = None) -> Flags:
    """The `top` rows by Cook's distance, among those past any of the `limits`."""
    return deletion.cases.reduce(
        partial(_flag, names=deletion.names, limits=limits, top=top),
        partial(Flags.merge, top=MAX_GATHERED if top is None else top),
    )


def outlier_test(deletion: Deletion) -> Test:
    """The largest studentized residual, with its p-value times n (Cook and Weisberg 1982)."""
    fit, df = deletion.fit, deletion.fit.scores.df_resid - 1
    statistic, label = deletion.cases.reduce(_outlier, _farther)
    pvalue = float(bonferroni(fit, statistic))
    note = f"The largest studentized residual is in row {label}. The p-value is Bonferroni's."
    null = "no row is an outlier"
    return Test("Outlier test", null, statistic, pvalue, f"t({df:,})", None, df, (note,))


def bonferroni(fit: Fit, studentized: Floats | float) -> Floats:
    return np.minimum(fit.scores.nobs * t_pvalue(studentized, fit.scores.df_resid - 1), 1)


def reasons(past: Mapping[str, Bools]) -> Any:
    """For each row, the thresholds that it is past, in words."""
    words = [
        ", ".join(REASONS[name] for bit, name in enumerate(past) if pattern >> bit & 1)
        for pattern in range(2 ** len(past))
    ]
    return np.array(words, object)[sum(own << bit for bit, own in enumerate(past.values()))]


def largest(dfbetas: Floats) -> tuple[Floats, Ints]:
    """The entry of each row that is farthest from zero, and its column."""
    if not dfbetas.shape[1]:
        return np.zeros(len(dfbetas)), np.full(len(dfbetas), -1)
    columns = np.fmax(np.abs(dfbetas), -1).argmax(axis=1)
    return dfbetas[np.arange(len(columns)), columns], columns


def _flag(
    cases: Cases, names: Sequence[str], limits: Mapping[str, float], top: int | None
) -> Flags:
    rows = cases.rows
    dfbetas, term = np.empty(len(rows)), np.empty(len(rows), np.intp)
    for span, changes in cases.changes(is_scaled=True):
        dfbetas[span], term[span] = largest(changes)
    dfbetas[cases.alone], term[cases.alone] = np.nan, -1
    values = {name: dfbetas if name == "dfbetas" else getattr(cases, name) for name in REASONS}
    past = {name: np.abs(own - (name == "covratio")) > limits[name] for name, own in values.items()}
    past["leverage"][cases.alone] = True
    past["any"] = np.logical_or.reduce(list(past.values()))
    chosen = np.flatnonzero(past["any"])
    chosen = chosen[ranking(values["cooks_distance"][chosen], top)]
    why = reasons({name: past[name][chosen] for name in REASONS})
    is_split = cases.fit.sample.spec.source.is_split
    worst: dict[str, Any] = {} if is_split else {"position": positions(rows)[chosen]}
    worst |= {name: own[chosen] for name, own in values.items()}
    worst["term"] = np.array([*names, ""], object)[term[chosen]]
    worst["reason"] = np.where(worst["leverage"] == 1, "leverage 1", why)
    counts = {name: int(np.count_nonzero(own)) for name, own in past.items()}
    return Flags(pd.DataFrame(worst, rows.index[chosen]), counts, _outlier(cases))


def _outlier(cases: Cases) -> tuple[float, object]:
    sizes = np.fmax(np.abs(cases.studentized), 0)
    if not sizes.any():
        return 0.0, None
    return float(cases.studentized[row := sizes.argmax()]), cases.rows.index[row]


def _farther(first: tuple[float, object], second: tuple[float, object]) -> tuple[float, object]:
    return max(first, second, key=lambda pair: abs(pair[0]))


def ranking(distances: Floats, top: int | None) -> Ints:
    """A row with leverage 1 has no distance, and comes first. Ties keep their order."""
    if top is not None and not (isinstance(top, int | np.integer) and top >= 0):
        raise RegressError(f"top={top!r} must be a number of rows, or None for all.")
    return np.argsort(np.where(np.isnan(distances), -np.inf, -distances), kind="stable")[:top]
