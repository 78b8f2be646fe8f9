"""Coefficient names, in which spacing does not matter."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd


def squeeze(name: str) -> str:
    """The name without spaces, and with one kind of quote."""
    return "".join(name.split()).replace('"', "'")


class Names(pd.Index):  # type: ignore[misc]
    """An index in which `I(x**2)` finds `I(x ** 2)`."""

    @classmethod
    def of(cls, names: Iterable[str], name: str | None = None) -> "Names":
        return cls._simple_new(np.array(list(names), dtype=object), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Names.of, (self.tolist(), self.name)

    def _spelt(self, key: Any) -> Any:
        if not isinstance(key, str) or super().__contains__(key):
            return key
        matches = [name for name in self if squeeze(str(name)) == squeeze(key)]
        return matches[0] if len(matches) == 1 else key

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self._spelt(key))

    def get_loc(self, key: Any) -> Any:
        return super().get_loc(self._spelt(key))

    def get_indexer(self, target: Any, *args: Any, **keywords: Any) -> Any:
        return super().get_indexer([self._spelt(key) for key in target], *args, **keywords)
