"""The kinds of data that users may pass."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from regress.data.source import Frame, Source
from regress.errors import RegressError


def open_source(data: Any) -> Source:
    if isinstance(data, Source):
        return data
    if isinstance(data, pd.Series):  # one row
        data = data.to_dict()
    if isinstance(data, Mapping):
        one_row = not any(map(pd.api.types.is_list_like, data.values()))
        try:
            data = pd.DataFrame([data] if one_row else dict(data))
        except ValueError as error:
            raise RegressError(f"These columns do not make a frame: {error}.") from error
    if not isinstance(data, pd.DataFrame):
        raise RegressError(
            f"data must be a data frame or a dict of columns, not {type(data).__name__}."
        )
    return Source(Frame({}, data.index), data.copy(deep=False))
