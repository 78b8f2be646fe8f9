"""A sample's rows in time, as tests and models of serial correlation need them."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from regress.data.calendar import Timeline
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.numerics import Bools, Floats, Ints

Array = TypeVar("Array", Floats, Ints)


@dataclass(frozen=True)
class Ordering:
    """By unit and then by time. Without `time`, rows are consecutive."""

    order: Ints | slice  # a slice if the rows are in order already, which spares copies
    gaps: Floats  # in that order, the time since the row before; infinite where a unit starts
    periods: int  # from the first time to the last
    label: str

    @classmethod
    def of(cls, sample: Sample, purpose: str) -> "Ordering":
        spec, rows = sample.spec, sample.parts.local(purpose)
        if sample.repeats_rows and np.any(rows.weights != 1):
            raise RegressError(
                f"Frequency weights repeat rows, but {purpose} needs one row for each time. "
                "Use weight_type='analytic'."
            )
        by = f"ordered by {spec.source.label(spec.time)}" if spec.time else "taken as consecutive"
        within = f" within {spec.source.label(spec.unit)}" if spec.unit else ""
        label = f"Rows are {by}{within}{'' if spec.time else ', in the order of the data'}."
        gaps = np.ones(len(rows))
        gaps[0] = np.inf
        if not (names := [name for name in (spec.time, spec.unit) if name]):
            return cls(slice(None), gaps, len(rows), label)
        frame = spec.source.parts(names).local(purpose)
        line = Timeline.of(frame, spec.time, spec.unit, rows.positions)
        order = slice(None) if (line.order[1:] > line.order[:-1]).all() else line.order
        gaps[1:] = np.where(np.diff(line.units[order]), np.inf, np.diff(line.ticks[order]))
        return cls(order, gaps, int(line.ticks.max()) + 1, label)

    @property
    def units(self) -> Ints:
        """In order, each row's unit, counted from 0."""
        return np.isinf(self.gaps).cumsum() - 1

    def adjacent(self, purpose: str) -> Bools:
        """In order, whether each row but the last has another one period later. Some must."""
        adjacent: Bools = self.gaps[1:] == 1
        if not adjacent.any():
            raise RegressError(
                f"No row has one in the period before it, which {purpose} needs. Check time= and "
                "unit=, and number the periods consecutively."
            )
        return adjacent

    def keeps_units_whole(self, groups: Ints) -> bool:
        """Whether each unit's rows, given in the order of the data, lie in one of the groups."""
        return bool(np.isinf(self.gaps[1:][np.diff(groups[self.order]) != 0]).all())

    def restored(self, values: Array) -> Array:
        """From this order back to that of the data, along the last axis."""
        if isinstance(self.order, slice):
            return values
        restored = np.empty_like(values)
        restored[..., self.order] = values
        return restored


def carried(rho: float, gaps: Floats) -> Floats:
    """Each error's correlation with the one before, if they are AR(1)."""
    carry = np.where(gaps == 1, rho, 0.0)
    return np.power(rho, gaps, out=carry, where=(gaps > 1) & (gaps < np.inf))
