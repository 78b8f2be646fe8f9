"""Rows in time: which period each is in, and which row lies some periods away."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from regress.data.frame import Frame
from regress.data.labels import Labels
from regress.errors import RegressError, count
from regress.numerics import Floats, Ints


@dataclass(frozen=True)
class Clock:
    """One period is `step` of a `unit`: the longest on which all the times fall."""

    unit: str
    step: float

    @classmethod
    def of(cls, times: pd.Index, name: str) -> "Clock":
        """From the distinct times."""
        unit = _unit(times, name)
        counts = np.sort(_count(times, unit))
        gaps = np.diff(counts)
        least = 1e-14 * np.abs(counts).max() if gaps.dtype.kind == "f" else 0
        gaps = gaps[gaps > least]  # 3 * 0.1 is the same time as 0.3
        if unit == "period" or not len(gaps):
            return cls(unit, 1)
        if gaps.dtype.kind == "f":  # such as 2009.25
            return cls(unit, gaps.sum() / np.rint(gaps / gaps.min()).sum())
        step = int(np.gcd.reduce(gaps))
        return cls(unit, int(gaps.min()) if unit == "instant" else step)

    def ticks(self, times: pd.Index, name: str) -> Ints:
        """Periods since the first of the times."""
        counts = _count(times, self.unit)
        periods = (counts - counts.min()) / self.step
        if not (np.abs(periods - np.rint(periods)).max() <= 0.02 and periods.max() < 1e12):
            raise RegressError(
                f"The times in {name} do not fall on a regular step. Round them to periods, as "
                "with .dt.to_period('D'), or number the periods."
            )
        return np.rint(periods).astype(np.int64)


@dataclass(frozen=True)
class Timeline:
    """For each row, its period (from 0) and its unit's code."""

    ticks: Ints
    units: Ints
    clock: Clock

    @classmethod
    def of(
        cls,
        frame: Frame,
        time: str | None,
        unit: str | None,
        positions: Ints | None = None,
        *,
        clock: Clock | None = None,
        repeats: bool = False,
    ) -> "Timeline":
        """Of the rows at `positions`. Without `time`, each unit's rows are consecutive periods.

        A time may not occur twice in one unit, unless it `repeats`.
        """
        size = len(frame if positions is None else positions)
        units = _labels(frame, unit, positions).codes if unit else np.zeros(size, np.intp)
        if time is None:
            ticks = (
                pd.Series(units).groupby(units).cumcount().to_numpy() if unit else np.arange(size)
            )
            return cls(ticks, units, Clock("number", 1))
        name, labels = str(frame.columns[time].name), _labels(frame, time, positions)
        times = _times(labels, name)
        # The step is that of the whole column, so that a subset leaves gaps rather than hides them.
        whole = times if positions is None else _times(frame.labels(time), name)
        clock = clock or Clock.of(whole, name)
        timeline = cls(clock.ticks(times, name)[labels.compact().codes], units, clock)
        if not repeats and not (steps := np.diff(timeline.keys[timeline.order])).all():
            row = timeline.order[steps.argmin()]
            advice = "Remove the duplicates" if unit else "For a panel, pass unit="
            raise RegressError(
                f"{name} = {labels.levels[labels.codes[row]]} is repeated"
                f"{' within a unit' * bool(unit)}, so the rows have no order in time. {advice}."
            )
        return timeline

    @cached_property
    def keys(self) -> Ints:
        """One number that sorts by unit, and then by time."""
        return self.units * (int(self.ticks.max()) + 1) + self.ticks

    @cached_property
    def order(self) -> Ints:
        """The rows by unit, and then by time."""
        is_sorted = (self.keys[1:] >= self.keys[:-1]).all()
        return np.arange(len(self.keys)) if is_sorted else np.argsort(self.keys)

    def earlier(self, periods: int) -> Ints:
        """For each row, that of the same unit so many periods before; -1 if there is none."""
        keys, rows = self.keys[self.order], np.full(len(self.ticks), -1)
        if abs(periods) <= self.ticks.max():
            found = np.searchsorted(keys, keys - periods).clip(max=len(keys) - 1)
            units = self.units[self.order]
            exists = (keys[found] == keys - periods) & (units[found] == units)
            rows[self.order] = np.where(exists, self.order[found], -1)
        return rows


def _labels(frame: Frame, name: str, positions: Ints | None) -> Labels:
    labels = frame.labels(name).take(positions)
    if missing := int(np.count_nonzero(labels.codes < 0)):
        raise RegressError(
            f"{frame.columns[name].name} is missing in {count(missing, 'row')}, which therefore "
            "cannot be placed in time. Fill it in, or drop those rows."
        )
    return labels


def _times(labels: Labels, name: str) -> pd.Index:
    """The times that occur, as numbers, periods or dates."""
    times = labels.occurring()
    if times.dtype.kind in "fiu":
        if not np.isfinite(times.to_numpy(float)).all():
            raise RegressError(f"time={name!r} is infinite in some rows. Mend or drop them.")
        return pd.Index(times.to_numpy())
    if times.inferred_type in ("date", "datetime", "datetime64") or times.dtype.kind == "M":
        return pd.DatetimeIndex(times)
    times = pd.Index(times.tolist())
    if times.dtype.kind not in "fium" and not isinstance(times, pd.PeriodIndex):
        raise RegressError(
            f"time={name!r} holds {times[0]!r}, but needs numbers, dates or periods. "
            "Convert it, as with pd.to_datetime or pd.PeriodIndex."
        )
    return times


def _unit(times: pd.Index, name: str) -> str:
    if isinstance(times, pd.PeriodIndex):
        return "period"
    if times.dtype.kind == "m":
        return "instant"
    if not isinstance(times, pd.DatetimeIndex):
        if _spells_dates(times.to_numpy(float)):
            raise RegressError(
                f"{name} looks like dates written as numbers ({times[0]}), in which one year's end "
                "and the next one's start are not adjacent. Convert it with pd.to_datetime(..., "
                "format=...), or number the periods."
            )
        return "number"
    days = np.sort(_count(times, "day"))
    if len(days) > 1 and (closest := np.diff(days).min()) != 1:
        return "instant" if closest == 0 else "month" if _is_monthly(times, closest) else "day"
    # Data that cross weekends and never fall on one are on working days.
    return "weekday" if (times.day_of_week < 5).all() and days[-1] - days[0] >= 7 else "day"


def _spells_dates(times: Floats) -> bool:
    """Whether the digits are a year and then a part of it: 20094, 2009.4, 200912, 20091231."""
    if times.min() < 1799 or times.max() > 2.3e7:
        return False
    for scale, base, most in ((1, 10, 4), (10, 10, 4), (1, 100, 53), (100, 100, 12), (0, 100, 12)):
        digits = times * scale if scale else times // 100
        years, parts = np.divmod(np.rint(digits), base)
        spans_years = 1800 <= years.min() < years.max() <= 2200
        # Steps of ten leave one part only, and may well be a count of days.
        has_parts = 1 <= parts.min() < parts.max() + (not scale) and parts.max() <= most
        if spans_years and has_parts and np.abs(digits - np.rint(digits)).max() < 0.02:
            return True
    return False


def _is_monthly(times: pd.DatetimeIndex, closest: int) -> bool:
    return closest > 20 and len(np.unique(_count(times, "month"))) == len(times)


def _count(times: pd.Index, unit: str) -> Ints | Floats:
    """The times in whole units."""
    if (unit == "number") != (times.dtype.kind in "fiu"):
        raise RegressError("time must be of the same type as it was in the fit.")
    if unit == "number":
        values = times.to_numpy(float)
        return times.to_numpy(np.int64) if (values % 1 == 0).all() else values
    if unit == "period":
        return times.asi8
    if unit == "instant":
        return times.as_unit("us").asi8
    days = times.tz_localize(None).to_numpy("datetime64[D]")
    if unit == "weekday":
        return np.busday_count("1970-01-01", days)
    return (days.astype("datetime64[M]") if unit == "month" else days).astype(np.int64)
