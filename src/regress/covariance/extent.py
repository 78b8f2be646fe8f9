"""Regressors that single out one cluster, whose shock then leaves no trace in the residuals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regress.covariance.scores import Scores
from regress.data.rows import Rows
from regress.design.coding import Product
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.errors import listing
from regress.numerics import Bools, Ints

_NONE = np.iinfo(np.intp).max
_GLANCE = 64  # rows, which settle most columns


@dataclass(frozen=True)
class Extent:
    """The lowest and highest cluster in which each column is not 0, in which it is not 1, and in
    which its term is at the baseline level.

    They need be right only where they are equal.
    """

    low: Ints  # cluster variables, by those three cases, by columns
    high: Ints

    @classmethod
    def of(cls, scores: Scores, rows: Rows, cluster: Sequence[str]) -> Self:
        design, is_open = scores.sample.design, _estimated(scores)
        low = np.full((len(cluster), 3, design.width + 1), _NONE)
        high = np.full_like(low, -1)
        low[:, 2], high[:, 2], terms = 0, 1, list(_with_baselines(design))
        for _, columns in terms:
            low[:, 2, columns], high[:, 2, columns] = _NONE, -1

        def spans() -> Iterator[slice]:
            yield slice(0, len(rows), len(rows) // _GLANCE + 1)
            if (high <= low)[..., is_open].any():
                yield from design.spans(rows)

        for span in spans() if len(rows) and len(is_open) else ():
            block = design.block(rows, span)
            for name, least, most in zip(cluster, low, high, strict=True):
                codes = rows.codes((name,), span).astype(np.intp, copy=False)
                if (own := np.flatnonzero((most <= least)[:2].any(axis=0)[block.at])).size:
                    at, differs = block.at[own], block.dense.T[own] != [[[0]], [[1]]]
                    _widen(least, most, (slice(2), at), differs, codes)
                for term, columns in terms:
                    if most[2, columns.start] <= least[2, columns.start]:
                        part = term.dummies(rows, span, design.width)
                        is_baseline = (part.columns == design.width)[part.codes]
                        _widen(least, most, (2, columns), is_baseline, codes)
                for part in block.dummies:
                    used = slice(None) if part.values is None else part.values != 0
                    filled = part.columns[part.codes[used]]
                    np.minimum.at(least[0], filled, codes[used])
                    np.maximum.at(most[0], filled, codes[used])
                    least[1, part.columns], most[1, part.columns] = 0, 1  # each is mostly 0
            if (high > low)[..., is_open].all():
                break
        return cls(low, high)

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def notes(self, scores: Scores) -> tuple[str, ...]:
        columns = _estimated(scores)
        alone = columns[(self.low == self.high).any(axis=(0, 1))[columns]]
        if not len(alone):
            return ()
        names = listing(scores.sample.design.names[j] for j in alone.tolist())
        return (
            f"A single cluster is set apart by {names}. Errors that rest on it leave out that "
            "cluster's own shock, and are too small. Absorb such dummies if they are controls.",
        )


def _widen(low: Ints, high: Ints, at: Any, counted: Bools, codes: Ints) -> None:
    low[at] = np.minimum(low[at], np.where(counted, codes, _NONE).min(-1))
    high[at] = np.maximum(high[at], np.where(counted, codes, -1).max(-1))


def _with_baselines(design: Design) -> Iterator[tuple[Product, slice]]:
    """The terms that are several dummies and leave some rows without one, and their columns."""
    for term in design.products:
        codes = [own.columns for own in term.codings.values() if own.columns is not None]
        if term.width > 1 and len(codes) == len(term.suffixes) and min(map(np.min, codes)) < 0:
            yield term, slice(term.start, term.start + term.width)


def _estimated(scores: Scores) -> Ints:
    """The columns that have a coefficient, but the constant; none if the rows are stand-ins."""
    if type(scores.matrix) is not Matrix:
        return np.arange(0)
    used = scores.stages.regressors if scores.stages else scores.whitener
    return np.flatnonzero(used[1:].any(axis=1)) + 1
