"""Rows come in partitions. A pass reduces each to a small value that can be merged."""

import operator
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Parts(Generic[T]):
    """One value for each partition. Data in memory are a single partition, worked on at once."""

    def __init__(self, part: T) -> None:
        self._part = part

    def map(self, function: Callable[[T], U]) -> "Parts[U]":
        return Parts(function(self._part))

    def widen(self, frames: "Parts[Any]", function: Callable[[T, Any], U]) -> "Parts[U]":
        """Combine each part with its own rows, read again with more columns."""
        return Parts(function(self._part, frames._part))

    def reduce(self, function: Callable[[T], U], merge: Callable[[U, U], U] = operator.add) -> U:
        """One pass over the data."""
        return function(self._part)

    def first(self, function: Callable[[T], U | None]) -> U | None:
        """The value of the first partition that gives one."""
        return function(self._part)

    def concat(self, function: Callable[[T], Any]) -> Any:
        """A Series or frame with an entry for each row, which stays where the rows are."""
        return function(self._part)

    def local(self, purpose: str) -> T:
        """All the rows at once, for work that cannot be split. `purpose` names it in a refusal."""
        return self._part
