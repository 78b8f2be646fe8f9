"""Spare a pass over partitioned data, where the design does not wait on the census."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regress.data.parts import Parts
from regress.design.census import Census
from regress.design.design import Design
from regress.design.formula import Formula
from regress.design.selection import Selection
from regress.design.variables import Evaluator
from regress.numerics import Floats


@dataclass(frozen=True)
class HeadStart:
    """Z'WZ of the shifted columns."""

    shift: Floats
    gram: Floats


def census_with_gram(
    selections: Parts[Selection],
    take_census: Callable[[Selection], Census],
    formula: Formula,
    evaluator: Evaluator,
) -> tuple[Census, HeadStart] | None:
    """None if the design has levels, which only the census can tell."""

    def lay_out(selection: Selection) -> tuple[Design, Floats] | bool | None:
        if selection.seen:
            return False
        design = Design.build(formula, evaluator, selection.kinds, {})
        return (design, design.shift(selection.rows)) if len(selection.rows) else None

    with np.errstate(all="ignore"):
        layout = selections.first(lay_out)
    if not isinstance(layout, tuple):
        return None
    design, shift = layout

    def both(selection: Selection) -> tuple[Census, Floats]:
        rows, gram = selection.rows, np.zeros((design.width, design.width))
        # The census refuses infinite values, and a column that is labels in this partition.
        with np.errstate(all="ignore"):
            for span in () if selection.seen else design.spans(rows):
                gram += design.block(rows, span, shift).gram(rows.root_weights(span))
        return take_census(selection), gram

    census, gram = selections.reduce(both, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return census, HeadStart(shift, gram)
