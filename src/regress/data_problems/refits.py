"""A fit beside the same fit without some rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from regress.diagnostics.influence import check_deletable
from regress.diagnostics.overturning import Search
from regress.diagnostics.refitting import lost, positions, without
from regress.errors import RegressError, count, listing, warn
from regress.estimation.instruments import refit
from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.numerics import Bools, Ints
from regress.numerics.distributions import t_critical
from regress.reporting.notes import about_fit
from regress.results import Results
from regress.tables import Cell, Number, Table, Tabular


def as_results(fit: Any, purpose: str) -> Results:
    if not isinstance(fit, Results):
        raise RegressError(
            f"{purpose} takes a fitted model, as rg.ols(formula, data).fit() gives, "
            f"not {type(fit).__name__}."
        )
    return fit


@dataclass(frozen=True, repr=False, eq=False)
class Refit(Tabular):
    """Before and after leaving out some rows, under the same covariance.

    Attributes:
        before: The fit.
        after: The fit without the rows.
        positions: The rows' places in the data, for `data.iloc`.
    """

    before: Results
    after: Results
    positions: Ints

    @classmethod
    def of(cls, before: Results, gone: Bools) -> "Refit":
        rows = before._fit.sample.parts.local("refit_without")
        fit = refit(before._fit, without(before._fit.sample, gone))
        for note in about_fit(fit):
            if note not in about_fit(before._fit):
                warn(note)
        model = replace(before.model, _spec=fit.sample.spec)
        after = before._of(model, fit, before._covariance)
        return cls(before, after, positions(rows)[gone])

    @property
    def rows(self) -> pd.Index:
        """The labels of the rows."""
        return self.before._fit.sample.spec.source.held.index[self.positions]

    def as_table(self) -> Table:
        first, second = self.before._coefficients, self.after._coefficients
        unknown = lost(self.before._fit, self.after._fit)
        values, errors = np.where(unknown, np.nan, [second.values, second.errors])
        with np.errstate(divide="ignore", invalid="ignore"):
            change = (values - first.values) / first.errors
        frame = pd.DataFrame(
            np.transpose([first.values, first.errors, values, errors, change]),
            Names.of(first.names),
            ["Before", "SE before", "After", "SE after", "Change/SE"],
        )
        notes = [f"Left out: {listing(self.rows, 12)}."] if len(self.rows) else []
        if alone := self.before.sample.used - self.after.sample.used - len(self.rows):
            notes.append(f"That leaves {count(alone, 'row')} in singleton groups, dropped too.")
        if unknown.any():
            notes.append(f"The other rows cannot identify {listing(frame.index[unknown])}.")
        facts = [
            ("Observations", f"{self.before.nobs:,} before, {self.after.nobs:,} after"),
            ("Covariance", first.variance.label),
        ]
        return Table.from_frame(
            frame,
            title=f"Without {count(len(self.rows), 'row')}",
            facts=facts,
            notes=notes,
            styles={"Change/SE": "statistic"},
        )


@dataclass(frozen=True, repr=False, eq=False)
class Overturning(Tabular):
    """The sets of rows that were found, each confirmed by a refit.

    Attributes:
        sign: The refit in which the estimate changes sign, or None if none was found.
        significance: Likewise, in which it loses its significance, or gains it.
    """

    sign: Refit | None
    significance: Refit | None
    _search: Search

    @property
    def smallest(self) -> Refit | None:
        """Whichever of `sign` and `significance` leaves out fewer rows."""
        found = [own for own in (self.sign, self.significance) if own is not None]
        return min(found, key=lambda own: len(own.rows), default=None)

    @property
    def found(self) -> bool:
        """Whether either was overturned."""
        return self.smallest is not None

    @property
    def rows(self) -> pd.Index:
        """The labels of the `smallest` set; empty if none was found."""
        return self.smallest.rows if self.smallest else pd.Index([])

    def as_table(self) -> Table:
        search = self._search
        restriction, used = search.restriction, search.fit.sample.ledger.used
        verb = "Loses" if search.start.pvalue < search.alpha else "Gains"

        def line(name: str, rows: int, estimate: Estimates) -> list[Cell]:
            value, error = estimate.values[0], estimate.errors[0]
            return [
                name,
                rows,
                Number(rows / used, "share"),
                value,
                error,
                Number(estimate.pvalue, "p"),
            ]

        lines, notes = [line("As fitted", 0, search.start)], []
        for name, own in ((f"{verb} significance", self.significance), ("Changes sign", self.sign)):
            if own is None:
                notes.append(f"{name}: no set of up to {count(search.budget, 'row')} was found.")
                continue
            estimate = own.after.t_test((restriction.matrix, restriction.values))
            lines.append(line(name, len(own.rows), estimate))
            notes.append(f"{name} without: {listing(own.rows, 8)}.")
        notes.append("Each line is a real refit. The search is greedy, and may miss a smaller set.")
        return Table(
            ("", "Rows out", "Share", "Estimate", "Std. error", "p-value"),
            [lines],
            f"Rows that overturn {restriction.labels[0]}",
            [
                ("Test", f"{restriction}, at {search.alpha:.3g}"),
                ("Covariance", search.start.variance.label),
            ],
            notes,
        )


def rows_to_overturn(
    fit: Results, term: str, *, alpha: float = 0.05, max_share: float = 0.1
) -> Overturning:
    """Look for a few rows without which a coefficient changes its sign, or its significance.

    Args:
        fit: A fitted model. Significance is judged by its own covariance.
        term: A coefficient's name, or one linear restriction such as `"x - z"` or `"x = 1"`.
        alpha: The level of the two-sided test.
        max_share: The largest share of the rows to leave out, though one row is always tried.
    """
    inner = as_results(fit, "rows_to_overturn")._fit
    used = positions(inner.sample.parts.local("rows_to_overturn"))
    check_deletable(inner)
    t_critical(alpha, 1)
    if not 0 < max_share <= 0.5:
        raise RegressError(f"max_share={max_share} must be above 0 and at most 0.5.")
    restriction, start = fit._coefficients.restrictions(term), fit.t_test(term)
    if len(start.names) > 1:
        raise RegressError(f"{term} has several coefficients. Choose one: {listing(start.names)}.")
    if not np.isfinite(start.tvalue[0]):
        raise RegressError(f"{term} has no standard error under this covariance. Use another.")
    budget = max(int(max_share * len(used)), 1)
    search = Search(inner, fit._covariance, restriction, start, alpha, budget)
    sign, significance = (
        None if rows is None else Refit.of(fit, np.isin(used, rows))
        for rows in map(search.rows, ("sign", "significance"))
    )
    return Overturning(sign, significance, search)
