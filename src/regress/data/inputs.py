"""The kinds of data that users may pass."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from regress.data.arrow import ArrowSource
from regress.data.frame import Frame
from regress.data.source import COPY, Source
from regress.errors import RegressError, require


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
    if isinstance(data, pd.DataFrame):
        data = data.copy(deep=COPY)
        if COPY:  # even a deep copy shares the names, which `columns.values[0] = ...` edits
            data.columns = data.columns.copy(deep=True)
        return Source(Frame({}, data.index), data)
    if hasattr(data, "__dask_graph__") and hasattr(data, "columns"):
        return require("regress.data.partitioned", "dask").DaskSource.open(data)
    if source := ArrowSource.open(data):
        return source
    raise RegressError(
        "data must be a pandas, polars or Dask frame, an Arrow table or a dict of columns, "
        f"not {type(data).__name__}."
    )
