"""The recipe from evaluated rows to blocks of the design matrix."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from regress.data.rows import Rows
from regress.design.formula import Formula
from regress.design.layout import Layout, lay_out
from regress.design.variables import Evaluator, Kind
from regress.numerics import Floats, Ints
from regress.numerics.blocks import Block, spans


@dataclass(frozen=True)
class Design(Layout):
    evaluator: Evaluator
    kinds: Mapping[str, Kind]  # by factor
    levels: Mapping[str, pd.Index]  # of the categorical ones

    @classmethod
    def build(
        cls,
        formula: Formula,
        evaluator: Evaluator,
        kinds: Mapping[str, Kind],
        levels: Mapping[str, pd.Index],
    ) -> "Design":
        layout = lay_out(formula, kinds, levels)
        return cls(**vars(layout), evaluator=evaluator, kinds=kinds, levels=levels)

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def response(self) -> int:
        return len(self.names) - 1

    @cached_property
    def regressors(self) -> Ints:
        return np.concatenate([self.exogenous, self.endogenous])

    @property
    def reported(self) -> Ints:
        """The columns that have a coefficient in `params`: absorbed effects hide the intercept."""
        return self.regressors[1:] if self.formula.effects else self.regressors

    def columns_holding(self, variable: str) -> Ints:
        """The columns computed from a raw variable."""
        holders = {f for f, read in self.evaluator.scope.variables.items() if variable in read}
        own = [p for p in self.products if not holders.isdisjoint(p.suffixes)]
        return np.array([j for p in own for j in range(p.start, p.start + p.width)], np.intp)

    def spans(self, rows: Rows) -> Iterator[slice]:
        groups = max([0, *(len(labels.levels) for labels in rows.labels.values())])
        return spans(len(rows), len(self.at), groups)

    def block(self, rows: Rows, span: slice, shift: Floats | None = None) -> Block:
        """Rows of the design, less a `shift` in each dense column."""
        used = span if rows.positions is None else rows.positions[span]
        columns: list[Floats] = [np.ones(len(range(len(rows))[span]))]
        for product in self.dense:
            if product.variable is None:
                columns.extend(product.dense(rows, span).T)
            else:
                columns.append(rows.numbers[product.variable][used])
        dense = _stacked(columns, None if shift is None else shift[self.at])
        dummies = tuple([product.dummies(rows, span, self.width) for product in self.sparse])
        return Block(dense.T, self.at, self.width, dummies)

    def shift(self, rows: Rows) -> Floats:
        """The means of a few rows, which are near enough to stop large offsets from cancelling."""
        dense = self.block(rows, slice(0, len(rows), len(rows) // 256 + 1)).dense
        shift = np.zeros(self.width)
        shift[self.at] = dense.sum(axis=0) / len(dense)
        shift[0] = 0
        return shift


def _stacked(columns: list[Floats], shifts: Floats | None) -> Floats:
    """Short columns cost calls to numpy, and long ones passes over memory."""
    if shifts is None or len(columns[0]) < 2000:
        stack = np.array(columns, float)
        return stack if shifts is None else np.subtract(stack, shifts[:, None], stack)
    stack = np.empty((len(columns), len(columns[0])))
    for column, shift, out in zip(columns, shifts, stack, strict=True):
        np.subtract(column, shift, out, dtype=float)
    return stack
