"""Missing-indicator imputation on a frame."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from regress.data.columns import as_float, gaps, is_numeric, refuse_disguised_numbers, unbox
from regress.data.labels import Labels, in_order
from regress.design.variables import MISSING
from regress.errors import RegressError
from regress.numerics import Floats, Ints


def with_indicators(
    frame: pd.DataFrame, columns: Mapping[str, pd.Series], weights: Floats, are_named: bool
) -> pd.DataFrame:
    """Dates have no mean or level to take, so they are passed over unless they `are_named`."""
    keys = {str(key): key for key in frame.columns}
    filled = frame.copy()
    indicators: dict[bytes, tuple[str, Ints]] = {}
    for name, column in columns.items():
        values = unbox(column)
        missing = gaps(values)
        if not missing.any() or (column.dtype.kind in "mM" and not are_named):
            continue
        if not weights @ ~missing:
            raise RegressError(f"{name} is missing in every row. Leave it out with columns=.")
        if not is_numeric(values):
            filled[keys.get(name, name)] = _with_level(name, Labels.of(values))
            continue
        numbers = as_float(values)
        if np.isinf(numbers).any():
            raise RegressError(f"{name} has infinite values, so it has no mean. Mend them.")
        mean = np.average(numbers[~missing], weights=weights[~missing])
        filled[keys.get(name, name)] = np.where(missing, mean, numbers)
        indicators.setdefault(missing.tobytes(), (f"{name}_missing", missing.astype(int)))
    for name, _ in indicators.values():
        if name in keys:
            raise RegressError(f"The data already have a column {name!r}. Rename or drop it.")
    return pd.concat([filled, pd.DataFrame(dict(indicators.values()), frame.index)], axis=1)


def _with_level(name: str, labels: Labels) -> pd.Categorical:
    """The new level comes last, so that it is never the baseline."""
    if not labels.in_order:
        refuse_disguised_numbers(labels.levels, name, as_labels=False)
        labels = labels.recode(in_order(labels.levels))
    labels = labels.filled(MISSING)
    return pd.Categorical.from_codes(labels.codes, labels.levels)
