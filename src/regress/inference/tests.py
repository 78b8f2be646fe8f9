"""The results of hypothesis tests, and of inverting them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regress.inference.names import Names
from regress.numerics.distributions import chi2_pvalue, f_pvalue
from regress.tables import Number, Table, Tabular


@dataclass(frozen=True, repr=False)
class Test(Tabular):
    """A statistic, its p-value and degrees of freedom, and the null hypothesis in words."""

    __test__ = False  # not for pytest to collect

    title: str
    null: str
    statistic: float
    pvalue: float
    distribution: str  # such as "F(2, 523)"
    df_num: float | None = None
    df_denom: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def f(
        cls, title: str, null: str, statistic: float, df_num: int, df_denom: float, *notes: str
    ) -> "Test":
        pvalue = f_pvalue(statistic, df_num, df_denom)
        name = f"F({df_num}, {Number(df_denom, 'count')})"
        return cls(title, null, float(statistic), pvalue, name, df_num, df_denom, notes)

    @classmethod
    def chi2(cls, title: str, null: str, statistic: float, df: int, *notes: str) -> "Test":
        pvalue = chi2_pvalue(statistic, df)
        return cls(title, null, float(statistic), pvalue, f"chi2({df})", df, None, notes)

    @property
    def fvalue(self) -> float:
        """statsmodels' name for the statistic."""
        return self.statistic

    @property
    def evidence(self) -> str:
        """'F(2, 523) = 41.20, p < 0.001'."""
        p = str(Number(self.pvalue, "p"))
        p = f"< {p[1:]}" if p.startswith("<") else f"= {p}"
        return f"{self.distribution} = {Number(self.statistic, 'statistic')}, p {p}"

    def summary(self) -> Table:
        return self.as_table()

    def as_table(self) -> Table:
        row = (self.distribution, Number(self.statistic, "statistic"), Number(self.pvalue, "p"))
        facts = [("Null hypothesis", self.null)]
        return Table(("", "Statistic", "p-value"), [[row]], self.title, facts, self.notes)


@dataclass(frozen=True, repr=False)
class Tests(Tabular):
    """Several tests, by name."""

    title: str
    tests: Mapping[str, Test]
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> Test:
        return list(self.tests.values())[Names.of(self.tests).get_loc(name)]

    @property
    def table(self) -> pd.DataFrame:
        """With statsmodels' columns."""
        rows = [(t.statistic, t.pvalue, t.df_num, t.df_denom) for t in self.tests.values()]
        frame = pd.DataFrame(
            rows, Names.of(self.tests), ["statistic", "pvalue", "df_constraint", "df_denom"]
        )
        return frame if any(t.df_denom for t in self.tests.values()) else frame.iloc[:, :-1]

    def summary_frame(self) -> pd.DataFrame:
        """`table`, with the distribution in the column names, as statsmodels has it."""
        name = "F" if "df_denom" in self.table else "chi2"
        columns = [name, f"P>{name}", "df constraint", "df denom"]
        return self.table.set_axis(columns[: self.table.shape[1]], axis=1)

    def as_table(self) -> Table:
        rows = [
            (name, test.distribution, Number(test.statistic, "statistic"), Number(test.pvalue, "p"))
            for name, test in self.tests.items()
        ]
        return Table(("", "Test", "Statistic", "p-value"), [rows], self.title, notes=self.notes)


@dataclass(frozen=True, repr=False)
class ConfidenceSet:
    """Closed intervals, in order. There may be none, and the outer ones may have no end."""

    intervals: tuple[tuple[float, float], ...]

    @property
    def is_empty(self) -> bool:
        return not self.intervals

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.intervals).all())

    def __contains__(self, value: float) -> bool:
        return any(low <= value <= high for low, high in self.intervals)

    def __repr__(self) -> str:
        pieces = (
            f"{'(['[low > -np.inf]}{Number(low)}, {Number(high)}{')]'[high < np.inf]}"
            for low, high in self.intervals
        )
        return " and ".join(pieces) or "empty"
