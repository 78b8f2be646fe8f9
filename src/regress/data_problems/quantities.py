"""Columns of numbers whose gaps may take values that no row has, in a tail where donors run out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.polynomial import Polynomial

from regress.data.frame import Frame
from regress.data.labels import Labels
from regress.data_problems.sections import Recipe
from regress.errors import RegressError
from regress.numerics import Floats
from regress.numerics.chained import Variable

_TAIL = 10  # observed values at each end, which lie too far apart to choose among
_HEAP = 5  # rows at an end mark it as a bound, unless the next value has this many times more
_SCALE = range(1, 13)  # ratings or months, for a count would start at 0
_STEPS = 200  # spare values at each end


@dataclass
class Quantity:
    name: str
    values: Floats  # NaN in the gaps
    dtype: Any
    powers: list[tuple["Quantity", Polynomial]] = field(default_factory=list)  # computed from it

    def variable(
        self,
        features: Mapping[str, Floats | Labels],
        recipes: Mapping[str, Recipe],
        may_reach: Callable[[Frame], bool],
    ) -> tuple[Variable, dict[str, pd.Series]]:
        """From its features, by label: a variable with spare values, and their columns."""
        missing = np.isnan(self.values)
        values = _spare_values(self.values[~missing])
        members = [(self, values), *((own, power(values)) for own, power in self.powers)]
        columns = {own.name: own._stored(exact) for own, exact in members}
        frame = Frame(columns, columns[self.name].index)
        table = np.vstack([self.values, *map(rows_of, features.values())])
        try:
            parts = (_rows_like(own, recipes[label](frame)) for label, own in features.items())
            spare = np.vstack([rows_of(frame.values(self.name)), *parts])
        except RegressError:  # such as C(x) with its levels listed
            spare = np.full((len(table), len(values)), np.nan)
        suits = np.isfinite(spare).all(axis=0)
        for own, exact in members:  # a narrow type cannot hold them all
            suits &= np.isclose(frame.values(own.name), exact, 1e-6, 1e-6 * own._range)
        if suits.any():
            ends = np.flatnonzero(suits)[[values[suits].argmin(), values[suits].argmax()]]
            suits &= may_reach(frame.take(ends))
        table = np.hstack([table, spare[:, suits]])
        # The scale of its first term, such as a logarithm, is likely the best for a linear model.
        distinct, first = np.unique(table[0], return_index=True)
        rises = np.diff(table[1, first[~np.isnan(distinct)]])
        is_monotone = int((rises > 0).all() or (rises < 0).all())
        spares = {name: own[suits] for name, own in columns.items()}
        return Variable(table[is_monotone:], missing, is_ordered=True), spares

    @property
    def _range(self) -> float:
        return float(np.nanmax(self.values) - np.nanmin(self.values))

    def _stored(self, values: Floats) -> pd.Series:
        """The nearest values that the column's type can hold; whole if its own are."""
        if not (self.values % 1 > 0).any():
            values = values.round()
        if self.dtype.kind in "iu":
            limits = np.iinfo(getattr(self.dtype, "numpy_dtype", self.dtype))
            values = values.clip(max(limits.min, -(2**53)), min(limits.max, 2**53))
        return pd.Series(values).astype(self.dtype if self.dtype.kind in "fiu" else object)


def rows_of(feature: Floats | Labels) -> Floats:
    """A row for each of its columns or dummies."""
    if isinstance(feature, Labels):
        dummies = feature.codes == np.arange(1, len(feature.levels))[:, None]
        return np.where(feature.codes < 0, np.nan, dummies)
    return np.atleast_2d(feature.T).astype(float)


def link_powers(quantities: Mapping[str, Quantity]) -> dict[str, str]:
    """The columns such as `expersq`, each with the one that it was computed from.

    A power is a polynomial, at most cubic, in a column with the same gaps. It need hold only to
    the rounding of float32, so the best fit settles which of two is the power.
    """
    alike: dict[bytes, list[Quantity]] = {}
    for quantity in quantities.values():
        alike.setdefault(np.isnan(quantity.values).tobytes(), []).append(quantity)
    found = [link for own in alike.values() if len(own) > 1 for link in _links(own)]
    roots: dict[str, str] = {}
    for _, root, other, power in sorted(found, key=lambda own: own[0]):
        if not (root.name in roots or other.name in roots or other.powers):
            root.powers.append((other, power))
            roots[other.name] = root.name
    return roots


def _links(alike: Sequence[Quantity]) -> Iterator[tuple[float, Quantity, Quantity, Polynomial]]:
    """Each pair of which the second is a power of the first, with the relative error."""
    table = np.array([own.values[~np.isnan(own.values)] for own in alike])
    ranges = np.ptp(table, axis=1)
    tolerances = np.minimum(1e-6 * np.abs(table).max(axis=1), 1e-3 * ranges)
    for root, x in zip(alike, table, strict=True):
        rows = np.unique(x, return_index=True)[1]
        rows = rows[:: len(rows) // 32 + 1]  # a few rule out nearly every pair
        if len(rows) < 6:
            continue
        basis = np.linalg.qr(np.vander((x[rows] - x.mean()) / np.ptp(x), 4))[0]
        left = table[:, rows] - table[:, rows] @ basis @ basis.T
        for j in np.flatnonzero(np.abs(left).max(axis=1) < tolerances).tolist():
            for degree in (1, 2, 3) if alike[j] is not root else ():
                power = Polynomial.fit(x, table[j], degree, full=True)[0]
                if (error := np.abs(power(x) - table[j]).max()) < tolerances[j]:
                    yield error / ranges[j], root, alike[j], power
                    break


def _rows_like(feature: Floats | Labels, found: Floats | Labels) -> Floats:
    if not isinstance(found, Labels):
        return rows_of(found)
    # A response such as I(y > 0) comes as labels.
    return rows_of(found.recode(feature.levels) if isinstance(feature, Labels) else found.decode())


def _spare_values(observed: Floats) -> Floats:
    """Equal steps from within each open end to as far again as the observed values range.

    They keep to any grid, and pass no usual limit, that all the observed values respect.
    """
    values, counts = np.unique(observed, return_counts=True)
    if len(values) <= 2 or (values[0] == 1 and np.isin(values, _SCALE).all()):
        return np.empty(0)
    heap = 2 if len(values) > 0.8 * len(observed) else _HEAP  # where ties are rare, one is telling
    ends = []
    for own, rows in ((values, counts), (values[::-1], counts[::-1])):
        if rows[0] < max(heap, rows[1] / _HEAP):
            inner = own[np.searchsorted(rows[:-1].cumsum(), _TAIL)]
            ends.append(np.linspace(inner, 2 * own[0] - own[-1], _STEPS))
    spare, low, high = _on_grid(np.ravel(ends), values), values[0], values[-1]
    spare = spare[((low < 0) | (spare > 0)) & ((high > 0) | (spare < 0))]
    if max(-low, high) <= 1:  # a share, or a correlation
        return spare[np.abs(spare) < 1]
    return spare[spare < 100] if 0 <= low < high <= 100 else spare  # a percentage


def _on_grid(spare: Floats, values: Floats) -> Floats:
    """Rounded to the step of these distinct values, such as 1, 5 or 0.25, if they have one."""
    for scale in (1, 10, 100):
        units = (values * scale).round()
        is_whole = np.allclose(values * scale, units, rtol=0, atol=1e-3)  # float32 is that rough
        if is_whole and np.diff(units).all() and np.abs(units).max() < 2**53:
            step = np.gcd.reduce(np.diff(units).astype(np.int64))
            return (
                units[0] + step * np.unique(((spare * scale - units[0]) / step).round())
            ) / scale
    return spare
