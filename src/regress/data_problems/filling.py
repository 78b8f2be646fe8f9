"""Missing-indicator imputation on a frame."""

import numpy as np
import pandas as pd

from regress.data.columns import as_float, gaps, is_numeric, refuse_disguised_numbers
from regress.data.frame import Frame
from regress.data.labels import Labels, in_order
from regress.data.source import COPY
from regress.design.variables import MISSING
from regress.errors import RegressError
from regress.numerics import Bools, Floats


def with_indicators(
    frame: pd.DataFrame, chosen: Frame, weights: Floats, are_named: bool
) -> pd.DataFrame:
    """Dates have no mean or level to take, so they are passed over unless they `are_named`."""
    places = {str(key): place for place, key in enumerate(frame.columns.tolist())}
    filled, indicators = frame.copy(deep=COPY), dict[bytes, tuple[str, Bools]]()
    for name in chosen.columns:
        values = chosen.values(name)
        missing = gaps(values)
        if not missing.any() or (chosen.dtype(name).kind in "mM" and not are_named):
            continue
        if name not in places:
            raise RegressError(f"{name} is part of the index. To fill it, use reset_index() first.")
        if not (total := weights @ ~missing):
            raise RegressError(f"{name} is missing in every row. Leave it out with columns=.")
        if not is_numeric(values):
            filled.isetitem(places[name], _with_level(name, Labels.of(values)))
            continue
        numbers = np.where(missing, 0, as_float(values))
        if np.isinf(numbers).any():
            raise RegressError(f"{name} has infinite values, so it has no mean. Mend them.")
        numbers[missing] = weights @ numbers / total
        filled.isetitem(places[name], numbers)
        indicators.setdefault(missing.tobytes(), (f"{name}_missing", missing))
    marks = dict(indicators.values())
    for name in filter(places.__contains__, marks):
        raise RegressError(f"The data already have a column {name!r}. Rename or drop it.")
    table = np.array([*marks.values()], int).reshape(len(marks), len(frame)).T
    return pd.concat([filled, pd.DataFrame(table, frame.index, list(marks), copy=False)], axis=1)


def _with_level(name: str, labels: Labels) -> pd.Categorical:
    """The new level comes last, so that it is never the baseline."""
    if not labels.in_order:
        refuse_disguised_numbers(labels.levels, name, as_labels=False)
        labels = labels.recode(in_order(labels.levels))
    labels = labels.filled(MISSING)
    return pd.Categorical.from_codes(labels.codes, labels.levels)
