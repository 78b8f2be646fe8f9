"""Where a frame has gaps, and what dropping those rows would do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regress.data.columns import as_float, gaps, is_boolean, is_numeric, may_be_text
from regress.data.frame import Frame
from regress.data.labels import Labels, in_order
from regress.design.indicators import patterns_of
from regress.drawing import Axes, charts
from regress.errors import count, listing
from regress.numerics import Floats, Ints
from regress.numerics.distributions import t_pvalue
from regress.tables import Cell, Number, Table, Tabular

MAX_LEVELS = 20  # a column with more, such as a name, is counted but not compared
_PATTERNS_SHOWN = 8
_BALANCE = ["complete", "incomplete", "std_difference", "statistic", "p_value"]


@dataclass(frozen=True, repr=False, eq=False)
class Missingness(Tabular):
    """The gaps in a frame.

    Attributes:
        counts: By column: the rows `missing`, their `share`, and those where it is the `only` gap.
        patterns: A row for each combination of gaps, most frequent first, True where missing.
            Its index holds the number of rows with that pattern.
        balance: For each column or level: its mean in the `complete` and the `incomplete` rows,
            the difference in standard deviations, and Welch's t test.
        rows: The number of rows.
        complete_rows: Those that listwise deletion keeps.
        weight_lost: The share of the total weight in the other rows.
    """

    counts: pd.DataFrame
    patterns: pd.DataFrame
    balance: pd.DataFrame
    rows: int
    complete_rows: int
    weight_lost: float

    @classmethod
    def of(cls, frame: Frame, weights: Floats, repeats: bool) -> "Missingness":
        """`repeats` says that a weight is a number of identical rows."""
        values = {name: frame.values(name) for name in frame.columns}
        holes = np.array([gaps(own) for own in values.values()])
        times = weights if repeats else np.ones(len(weights))
        codes, example = patterns_of(holes)
        sizes = np.bincount(codes, times).astype(int)
        order = np.lexsort((example, -sizes))
        table, sizes = holes[:, example[order]].T, sizes[order]
        missing, only = sizes @ table, (sizes * (table.sum(axis=1) == 1)) @ table
        names, lost = pd.Index(list(values), name="column"), np.logical_or.reduce(holes)
        groups = np.flatnonzero(~lost), np.flatnonzero(lost)
        balance = {
            label: compared
            for name, own in values.items()
            for label, numbers in (_as_numbers(name, own) if lost.any() else ())
            if (compared := _compare(numbers, weights, times, groups))
        }
        return cls(
            pd.DataFrame({"missing": missing, "share": missing / sizes.sum(), "only": only}, names),
            pd.DataFrame(table, pd.Index(sizes, name="rows"), names.rename(None)),
            pd.DataFrame(np.reshape([*balance.values()], (-1, 5)), list(balance), _BALANCE),
            int(sizes.sum()),
            int(times @ ~lost),
            float(weights @ lost / weights.sum()),
        )

    @property
    def differing(self) -> list[str]:
        """Where the complete rows differ from the rest, at 5% after Bonferroni's correction."""
        pvalues = self.balance["p_value"].dropna().sort_values()
        return list(pvalues.index[pvalues * len(pvalues) < 0.05])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the commonest patterns of gaps."""
        return charts.patterns(ax, self.patterns)

    def as_table(self) -> Table:
        lost, rows = self.rows - self.complete_rows, []
        means = {
            label: (Number(own.complete), Number(own.incomplete), Number(own.p_value, "p"))
            for label, own in self.balance.iterrows()
        }
        for name, missing, share, only in self.counts.itertuples():
            rows.append((name, missing, Number(share, "share"), only, *means.get(name, ())))
            levels = [n for n in means if n.startswith(f"{name}[") and n not in self.counts.index]
            rows += [(label, "", "", "", *means[label]) for label in levels]
        facts: list[tuple[str, Cell]] = [
            ("Rows", self.rows),
            ("Complete rows", Number(self.complete_rows, "count")),
            ("Lost to listwise deletion", f"{lost:,} ({Number(lost / self.rows, 'share')})"),
        ]
        if not np.isclose(self.weight_lost, lost / self.rows):
            facts.append(("Share of weight lost", Number(self.weight_lost, "share")))
        header = ("", "Missing", "Share", "Only gap", "Mean if", "Mean if", "p-value")
        second = ("", "", "", "", "complete", "incomplete", "")
        return Table(header, [rows], "Missing observations", facts, self._notes(), second)

    def _notes(self) -> list[str]:
        if self.complete_rows == self.rows:
            return ["Nothing is missing."]
        patterns = self.patterns[self.patterns.any(axis=1)]
        shown = [
            f"{listing(patterns.columns[own], 4)} ({count(size, 'row')})"
            for size, own in zip(
                patterns.index[:_PATTERNS_SHOWN], patterns.to_numpy(), strict=False
            )
        ]
        if len(patterns) > len(shown):
            shown.append(f"and {len(patterns) - len(shown):,} more in .patterns")
        notes = [
            f"Patterns of gaps: {'; '.join(shown)}.",
            "Only gap: the rows that come back if that column is left out.",
        ]
        if not self.complete_rows:
            return [*notes, "No row is complete. Leave out some columns, or impute."]
        widening = Number((self.rows / self.complete_rows) ** 0.5 - 1, "share", digits=0)
        verdict = (
            f"The complete rows differ from the rest in {listing(self.differing, 8)} (at 5%, "
            "allowing for the number of tests). Deletion is biased if the gaps depend on the "
            "response, given the regressors."
            if self.differing
            else "No difference between the complete rows and the rest is significant at 5%, "
            "allowing for the number of tests. Gaps may still depend on the unseen values."
        )
        return [
            *notes,
            f"Listwise deletion widens standard errors by about {widening}. {verdict} "
            "compare_missing shows the effect on a model.",
        ]


def _as_numbers(name: str, values: Floats) -> Iterator[tuple[str, Floats]]:
    """The column, or a dummy for each of its levels, with NaN in the gaps."""
    if is_numeric(values) or is_boolean(values):
        yield name, as_float(values)
    elif may_be_text(values) and pd.api.types.is_hashable(next(iter(values[~gaps(values)][:1]), 0)):
        labels = Labels.of(values).compact()
        labels = labels if labels.in_order else labels.recode(in_order(labels.levels))
        for code, level in enumerate(labels.levels if len(labels.levels) <= MAX_LEVELS else ()):
            yield f"{name}[{level}]", np.where(labels.codes < 0, np.nan, labels.codes == code)


def _compare(values: Floats, weights: Floats, times: Floats, groups: Sequence[Ints]) -> list[float]:
    """Welch's test, with the variances of weighted means linearised; nothing if one is empty."""
    moments, is_seen = [], np.isfinite(values)
    for rows in (group[is_seen.take(group)] for group in groups):
        if not len(rows):
            return []
        own, weight, repeats = values.take(rows), weights.take(rows), times.take(rows)
        size, shares = repeats.sum(), weight / weight.sum()
        mean = own[0] + shares @ (own - own[0])  # exact for a constant
        squares = shares * (own - mean) ** 2 * (size / (size - 1) if size > 1 else np.nan)
        moments.append((mean, squares.sum(), squares @ (shares / repeats), size - 1))
    means, spreads, variances, freedom = np.array(moments).T
    difference = means[0] - means[1]
    with np.errstate(divide="ignore", invalid="ignore"):
        t = difference / np.sqrt(variances.sum())
        df = variances.sum() ** 2 / (variances**2 / freedom).sum()
        pvalue = 0 if np.isinf(t) else t_pvalue(t, df)
        return [*means, difference / np.sqrt(spreads.mean()), t, float(pvalue)]
