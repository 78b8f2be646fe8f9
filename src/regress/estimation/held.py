"""Stand-ins for a sample and its matrix, so that the engine can work on rows made elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from regress.data.ledger import Ledger
from regress.data.repeats import repeats
from regress.data.rows import Rows
from regress.design.matrix import Matrix
from regress.design.sample import Sample
from regress.numerics import Floats
from regress.numerics.blocks import Block, spans


@dataclass(frozen=True, kw_only=True)
class Held(Matrix):
    """Columns that already exist, for a sample in memory."""

    columns: Floats

    def blocks(self, rows: Rows) -> Iterator[tuple[slice, Block]]:
        for span in spans(*self.columns.shape):
            yield span, Block.of(self.columns[span].copy(order="F"))


def written_out(sample: Sample, purpose: str) -> Sample:
    """The sample with each row repeated as often as its frequency weight says, if it has one."""
    rows = sample.parts.local(purpose)
    if rows.weights is None or not sample.repeats_rows:
        return sample
    copies = np.arange(len(rows)).repeat(repeats(rows, purpose))
    ledger = Ledger(len(copies) + rows.ledger.total - len(rows), rows.ledger.dropped)
    repeated = replace(
        rows,
        positions=copies if rows.positions is None else rows.positions[copies],
        labels={name: labels.take(copies) for name, labels in rows.labels.items()},
        weights=None,
        ledger=ledger,
    )
    return replace(
        sample,
        spec=replace(sample.spec, weights=None, weight_type="analytic"),
        parts=sample.parts.map(lambda _: repeated),
        census=replace(sample.census, ledger=ledger),
    )


def in_frame(rows: Rows, values: Floats | float, elsewhere: float) -> Floats:
    """A column as long as the data, with `values` in the rows used."""
    column = np.full(len(rows.frame), elsewhere)
    column[slice(None) if rows.positions is None else rows.positions] = values
    return column
