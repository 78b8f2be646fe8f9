"""The table of the absorbed effects' levels, which is all that their solver sees of the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from regress.data.labels import Labels, examples
from regress.data.parts import Parts
from regress.data.rows import Grouping, Rows
from regress.design.census import Census
from regress.design.selection import Selection
from regress.design.specification import Specification
from regress.numerics import Floats, Ints
from regress.numerics.levels import singletons


@dataclass(frozen=True)
class Cells:
    """Combinations of levels. Those of one partition are simply its rows; merging pools them."""

    codes: Sequence[Ints]
    sizes: Sequence[int]
    weights: Floats | None
    counts: Floats | None  # observations in each

    @classmethod
    def of(cls, rows: Rows, groupings: Sequence[Grouping], repeats: bool) -> "Cells":
        codes = [rows.codes(grouping) for grouping in groupings]
        sizes = [len(rows.labels[grouping].levels) for grouping in groupings]
        return cls(codes, sizes, rows.weights, rows.weights if repeats else None)

    def __add__(self, other: "Cells") -> "Cells":
        codes = [np.concatenate(pair) for pair in zip(self.codes, other.codes, strict=True)]
        parts = [Labels(c, pd.RangeIndex(size)) for c, size in zip(codes, self.sizes, strict=True)]
        cells = Labels.crossing(parts).compact().codes
        example = examples(cells, cells.max(initial=-1) + 1)

        def pooled(name: str) -> Any:
            own = [(getattr(side, name), len(side.codes[0])) for side in (self, other)]
            return np.bincount(
                cells, np.concatenate([np.ones(n) if v is None else v for v, n in own])
            )

        return Cells([c[example] for c in codes], self.sizes, pooled("weights"), pooled("counts"))


def drop_singletons(
    selections: Parts[Selection], census: Census, spec: Specification
) -> Parts[Selection]:
    """A row alone in its group is fitted exactly, and would only flatter the standard errors."""
    effects = [term.names for term in spec.formula.effects]
    levels: dict[Any, pd.Index] = {effect: census.levels[effect] for effect in effects}
    repeats = spec.weight_type == "frequency"
    cells = selections.reduce(lambda s: Cells.of(s.rows.recode(levels), effects, repeats))
    gone = singletons(cells.codes, cells.sizes, cells.counts)
    if not gone.any():
        return selections
    emptied = [
        np.bincount(c[~gone], minlength=n) == 0
        for c, n in zip(cells.codes, cells.sizes, strict=True)
    ]

    def without(selection: Selection) -> Selection:
        rows = selection.rows.recode(levels)
        alone = [empty[rows.codes(effect)] for effect, empty in zip(effects, emptied, strict=True)]
        rows = rows.drop(np.logical_or.reduce(alone), "in singleton groups")
        labels = {name: own.compact() for name, own in rows.labels.items()}
        return replace(selection, rows=replace(rows, labels=labels))

    return selections.map(without)
