"""The names that a formula can use without importing anything."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from regress.design import contrasts


@dataclass(frozen=True)
class C:
    """Marks values as categorical, and may say how to code them and order their levels."""

    data: Any
    contrasts: Any = None
    levels: Iterable[Any] | None = None
    spans_intercept: bool = True

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "levels", levels := pd.Index(list(self.levels)))
            if levels.has_duplicates or levels.hasnans:
                raise ValueError("levels must name each level once, and no missing value")


def hashed(data: pd.Series, levels: int, contrasts: Any = None, spans_intercept: bool = False) -> C:
    buckets = pd.Series(TRANSFORMS["hashed"](data, levels).__wrapped__, data.index, "Int64")
    return C(buckets.mask(data.isna()), contrasts, spans_intercept=spans_intercept)


def lag(x: Any, n: int = 1) -> tuple[Any, int]:
    """The value `n` periods earlier. These three only say what is wanted: see `Interpreter`."""
    return x, n


def lead(x: Any, n: int = 1) -> tuple[Any, int]:
    return x, -n


def diff(x: Any, n: int = 1) -> tuple[Any, int]:
    return x, n


SHIFTS = {"lag": lag, "lead": lead, "diff": diff}


def exp10(x: Any) -> Any:
    return np.power(10.0, x)


FUNCTIONS: dict[str, Any] = {
    **{name: function for name, function in TRANSFORMS.items() if name != "Q"},
    **SHIFTS,
    **{name: getattr(contrasts, name) for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{name: getattr(np, name) for name in ("sqrt", "log1p", "expm1", "abs", "sin", "cos")},
    "asinh": np.arcsinh,
    "pd": pd,
    "C": C,
    "hashed": hashed,
    "exp10": exp10,
}
