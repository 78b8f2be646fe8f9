"""A sample's rows in time, as tests and models of serial correlation need them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regress.data.calendar import Timeline
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.kernels import on_one_line


@dataclass(frozen=True)
class Ordering:
    """By unit and then by time. Without `time`, rows are consecutive."""

    timeline: Timeline
    label: str

    @classmethod
    def of(cls, sample: Sample, purpose: str) -> "Ordering":
        spec, rows = sample.spec, sample.parts.local(purpose)
        if sample.repeats_rows and np.any(rows.weights != 1):
            raise RegressError(
                f"Frequency weights repeat rows, but {purpose} needs one row for each time. "
                "Use weight_type='analytic'."
            )
        frame = spec.source.parts([n for n in (spec.time, spec.unit) if n]).local(purpose)
        by = f"ordered by {spec.source.label(spec.time)}" if spec.time else "taken as consecutive"
        within = f" within {spec.source.label(spec.unit)}" if spec.unit else ""
        label = f"Rows are {by}{within}{'' if spec.time else ', in the order of the data'}."
        return cls(Timeline.of(frame, spec.time, spec.unit, rows.positions), label)

    @property
    def order(self) -> Ints:
        return self.timeline.order

    @cached_property
    def gaps(self) -> Floats:
        """In `order`, the time since the row before; infinite where a unit starts."""
        units, ticks = self.timeline.units[self.order], self.timeline.ticks[self.order]
        return np.append(np.inf, np.where(np.diff(units), np.inf, np.diff(ticks)))

    def lagged(self, values: Floats, lags: int) -> Iterator[Floats]:
        """Each row's value 1, 2, … periods earlier, or zero where there is no such row."""
        order, places = self.order, np.empty(len(values), np.intp)
        places[order], reach = on_one_line(
            self.timeline.ticks[order], self.timeline.units[order], lags
        )
        line = np.zeros(places.max() + 1 + reach)  # the zeros at the end come before the start
        line[places] = values
        return (line[places - lag] for lag in range(1, reach + 1))

    def neighbours(self, purpose: str) -> tuple[Ints, Ints]:
        """The pairs at lag 1, of which there must be some."""
        steps = np.flatnonzero(self.gaps == 1)
        if not len(steps):
            raise RegressError(
                f"No row has one in the period before it, which {purpose} needs. Check time= and "
                "unit=, and number the periods consecutively."
            )
        return self.order[steps], self.order[steps - 1]

    def carry(self, rho: float, places: Ints | slice = slice(None)) -> Floats:
        """In `order`, each error's correlation with the one before, if they are AR(1)."""
        gaps = self.gaps[places]
        starts = np.isinf(gaps)
        return np.where(starts, 0, rho ** np.where(starts, 1, gaps))
