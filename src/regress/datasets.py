"""Real data sets that ship with the package, and so load offline."""

from importlib import resources
from io import StringIO

import pandas as pd

from regress.errors import choose

_PACKAGE = "regress_datasets"  # the repository's datasets/ folder, once installed


def names() -> list[str]:
    """The names that `load` and `describe` accept."""
    files = (file.name for file in resources.files(_PACKAGE).iterdir())
    return sorted(file.removesuffix(".csv") for file in files if file.endswith(".csv"))


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a data set, such as `load("earnings")`."""
    text = _read(name, ".csv")
    frame = pd.read_csv(StringIO(text))
    # The parser in pandas 2 can be wrong in the last digit, where Python's own is exact.
    floats = list(frame.select_dtypes(float))
    frame[floats] = pd.read_csv(StringIO(text), usecols=floats, dtype=object).astype(float)
    return frame


def describe(name: str) -> str:
    """A data set's source, licence and column meanings, as text to print."""
    return _read(name, ".md")


def _read(name: str, suffix: str) -> str:
    file = resources.files(_PACKAGE) / (choose("name", name, names()) + suffix)
    return file.read_text(encoding="utf-8")
