"""Facts about factors that follow from which levels meet in a row, whatever the weights."""

from collections.abc import Sequence

import numpy as np

from regress.numerics import Bools, Floats, Ints

_GLANCE = 4096  # Rows that usually settle a question before all of them are read.


def singletons(codes: Sequence[Ints], sizes: Sequence[int], counts: Floats | None = None) -> Bools:
    """Mark the rows that are alone in a level, or become so once other such rows have gone.

    A row that stands for several observations, by `counts`, is never alone.
    """
    gone = np.zeros(len(codes[0]), dtype=bool)
    if not any(map(_has_single_rows, codes, sizes)):
        return gone
    tallies = [np.bincount(code, minlength=size) for code, size in zip(codes, sizes, strict=True)]

    # The sum of a level's row numbers names its last row, so no round has to search for it.
    row_sums = [np.zeros(size, dtype=np.intp) for size in sizes]
    numbers = np.arange(len(gone))
    for code, row_sum in zip(codes, row_sums, strict=True):
        np.add.at(row_sum, code, numbers)
    alone = [row_sum[tally == 1] for tally, row_sum in zip(tallies, row_sums, strict=True)]
    while len(rows := np.unique(np.concatenate(alone))):
        if counts is not None:
            rows = rows[counts[rows] == 1]
        gone[rows] = True
        alone = []
        for code, tally, row_sum in zip(codes, tallies, row_sums, strict=True):
            levels = code[rows]
            np.subtract.at(tally, levels, 1)
            np.subtract.at(row_sum, levels, rows)
            alone.append(row_sum[levels[tally[levels] == 1]])
    return gone


def _has_single_rows(code: Ints, size: int) -> bool:
    if size * 100 < len(code) and np.bincount(code[: size * 30], minlength=size).min() > 1:
        return False
    return bool((np.bincount(code, minlength=size) == 1).any())


def nested(inner: Ints, size: int, outer: Ints) -> bool:
    """Whether each of the `size` levels of `inner` lies within one level of `outer`."""
    parent = np.empty(size, dtype=outer.dtype)
    for rows in (slice(_GLANCE), slice(16 * _GLANCE), slice(None)):
        parent[inner[rows]] = outer[rows]
        if (parent[inner[rows]] != outer[rows]).any():
            return False
    return True


def finest(codes: Sequence[Ints], sizes: Sequence[int]) -> list[int]:
    """List the factors that are not coarser than another, largest first."""
    kept: list[int] = []
    for f in sorted(range(len(codes)), key=lambda f: -sizes[f]):
        if not any(nested(codes[g], sizes[g], codes[f]) for g in kept):
            kept.append(f)
    return kept


def components(code: Ints, size: int, via: Ints, via_size: int) -> Ints:
    """For each level of `code`, find the first level that it is linked to through `via`."""
    first: Ints = np.arange(size)
    anchor = np.empty(via_size, dtype=np.intp)
    few, head = slice(12 * size + 256), slice(12 * size + 4 * _GLANCE)
    sample = slice(None, None, len(code) // (_GLANCE + 8 * size) | 1)
    # A few rows often join all the levels, and otherwise leave few that still link two groups.
    for anchored, rows in (
        (few, few),
        (head, head),
        (slice(None), sample),
        (slice(0), slice(None)),
    ):
        anchor[via[anchored]] = code[anchored]
        first = join(first, code[rows], anchor[via[rows]])
        if not first.any() or len(code[rows]) == len(code):
            break
    return first


def join(first: Ints, left: Ints, right: Ints) -> Ints:
    """Merge groups of nodes along edges, where `first` holds the first node of each node's group.

    Hooking and pointer jumping, after Shiloach and Vishkin (1982).
    """
    first = first.copy()
    while len(apart := np.flatnonzero(first[left] != first[right])):
        left, right = first[left[apart]], first[right[apart]]
        np.minimum.at(first, np.maximum(left, right), np.minimum(left, right))
        while ((jumped := first[first]) != first).any():
            first = jumped
    return first
