"""The one row filter, and its account of every row that it drops."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from regress.numerics import Bools, Ints
from regress.tables import Table, Tabular


@dataclass(frozen=True, repr=False)
class Ledger(Tabular):
    """How many rows the data have, how many were used, and why the others went.

    A row that could go for several reasons is counted under the first.
    """

    total: int
    dropped: dict[str, int]

    @property
    def used(self) -> int:
        return self.total - sum(self.dropped.values())

    @property
    def reasons(self) -> str:
        return ", ".join(f"{rows:,} {reason}" for reason, rows in self.dropped.items())

    def __add__(self, other: "Ledger") -> "Ledger":
        dropped = Counter(self.dropped) + Counter(other.dropped)
        return Ledger(self.total + other.total, dict(dropped))

    def as_table(self) -> Table:
        dropped = [(f"Dropped: {reason}", rows) for reason, rows in self.dropped.items()]
        return Table(
            ("Sample", "Rows"), [[("In the data", self.total), *dropped], [("Used", self.used)]]
        )


class RowFilter:
    """Collects the reasons to drop rows of one partition."""

    def __init__(self, size: int) -> None:
        self.keep: Bools | None = None  # all, until one goes
        self.ledger = Ledger(size, {})

    def among_kept(self, rows: Bools) -> int:
        return int(np.count_nonzero(rows if self.keep is None else rows & self.keep))

    def drop(self, rows: Bools, reason: str) -> None:
        if number := self.among_kept(rows):
            self.keep = ~rows if self.keep is None else self.keep & ~rows
            self.ledger += Ledger(0, {reason: number})

    @property
    def positions(self) -> Ints | None:
        return None if self.keep is None else np.flatnonzero(self.keep)
