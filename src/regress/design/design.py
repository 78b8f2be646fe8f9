"""The recipe from evaluated rows to blocks of the design matrix."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from regress.data.rows import Rows
from regress.design.coding import Product, arrange
from regress.design.contrasts import Coding, code
from regress.design.factors import Term
from regress.design.formula import Formula
from regress.design.variables import Evaluator, Kind
from regress.errors import RegressError
from regress.numerics import Floats, Ints
from regress.numerics.blocks import Block, spans

MAX_COLUMNS = 10_000
INTERCEPT = Term(())


@dataclass(frozen=True)
class Design:
    """The columns [constant, exogenous, endogenous, instruments, response].

    The constant is always there, since means are needed even where the model has no intercept.
    """

    formula: Formula
    evaluator: Evaluator
    kinds: Mapping[str, Kind]  # by factor
    levels: Mapping[str, pd.Index]  # of the categorical ones
    products: tuple[Product, ...]
    terms: Mapping[Term, range]  # the columns of each, in order
    names: tuple[str, ...]
    exogenous: Ints  # with the constant if the model has one, or absorbs effects
    endogenous: Ints
    instruments: Ints

    @classmethod
    def build(
        cls,
        formula: Formula,
        evaluator: Evaluator,
        kinds: Mapping[str, Kind],
        levels: Mapping[str, pd.Index],
    ) -> "Design":
        constant = (INTERCEPT,) * formula.intercept
        categorical = frozenset(levels)
        full = frozenset(name for name in levels if not kinds[name].spans_intercept)
        controls = constant + formula.exogenous
        parts = [
            (formula.exogenous, constant),
            (formula.endogenous, controls),
            (formula.instruments, controls),
        ]
        products: list[Product] = []
        terms, width, ends = {INTERCEPT: range(1)} if constant else {}, 1, []
        for part, before in parts:
            for term, scoped_terms in arrange(part, before, categorical, full) if part else ():
                start = width
                for scoped in scoped_terms:
                    _refuse_too_wide(term, width, levels)
                    codings = {
                        name: _code(name, kinds[name], levels[name], reduced)
                        for name, reduced in scoped
                        if name in levels
                    }
                    suffixes = {name: codings.get(name, kinds[name]).suffixes for name, _ in scoped}
                    product = Product(suffixes, codings, term.scale, width)
                    products += [product] * (product.width > 0)
                    width += product.width
                terms[term] = range(start, width)
            ends.append(width)
        if width > MAX_COLUMNS + 1:
            raise RegressError(
                f"The formula makes {width:,} columns; the limit is {MAX_COLUMNS:,}."
            )
        products.append(Product({formula.response.label: ("",)}, {}, 1, width))
        names = ("Intercept", *(name for product in products for name in product.names()))
        if len(set(names[not constant :])) < len(names) - (not constant):
            name = Counter(names).most_common(1)[0][0]
            raise RegressError(
                f"Two coefficients would be named {name!r}. Rename a column or level."
            )
        exogenous = np.arange(not constant, ends[0])
        endogenous, instruments = np.arange(*ends[:2]), np.arange(*ends[1:])
        if not len(exogenous) + len(endogenous):
            raise RegressError("The formula has no regressors. For the mean alone, write 'y ~ 1'.")
        return cls(
            formula,
            evaluator,
            kinds,
            levels,
            tuple(products),
            terms,
            names,
            exogenous,
            endogenous,
            instruments,
        )

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def response(self) -> int:
        return self.width - 1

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
        groups = max((len(labels.levels) for labels in rows.labels.values()), default=0)
        return spans(len(rows), len(self._layout[2]), groups)

    def block(self, rows: Rows, span: slice, shift: Floats | None = None) -> Block:
        """Rows of the design, less a `shift` in each dense column."""
        dense_products, sparse_products, at = self._layout
        dense = np.empty((len(at), len(range(len(rows))[span])))
        dense[0] = 1
        shifts = np.zeros(len(at)) if shift is None else shift[at]
        j = 1
        for product, name, width in dense_products:
            if name is None:
                part = slice(j, j + width)
                np.subtract(
                    product.dense(rows, span).T, shifts[part, None], dense[part], dtype=float
                )
            else:
                np.subtract(rows.values(name, span), shifts[j], dense[j], dtype=float)
            j += width
        dummies = tuple(product.dummies(rows, span, self.width) for product in sparse_products)
        return Block(dense.T, at, self.width, dummies)

    def shift(self, rows: Rows) -> Floats:
        """The means of a few rows, which are near enough to stop large offsets from cancelling."""
        block = self.block(rows, slice(0, len(rows), len(rows) // 256 + 1))
        shift = np.zeros(self.width)
        shift[block.at[1:]] = block.dense[:, 1:].sum(axis=0) / len(block)
        return shift

    @cached_property
    def _layout(self) -> tuple[list[tuple[Product, str | None, int]], list[Product], Ints]:
        """Dense products, named if they are one plain column; sparse ones; the dense places."""
        dense, sparse, at = [], [], [0]
        for product in self.products:
            width = product.width
            # Absorbing effects fills in the zeros.
            if width > 1 and product.is_sparse() and not self.formula.effects:
                sparse.append(product)
                continue
            (name, suffixes), *others = product.suffixes.items()
            is_plain = not others and suffixes == ("",) and product.scale == 1
            dense.append((product, name if is_plain else None, width))
            at += range(product.start, product.start + width)
        return dense, sparse, np.array(at)


def _code(name: str, kind: Kind, levels: pd.Index, reduced: bool) -> Coding:
    try:
        return code(kind.contrasts, levels.tolist(), reduced)
    except (ValueError, TypeError, IndexError) as error:
        raise RegressError(f"Cannot code the contrasts of {name}. {error}") from error


def _refuse_too_wide(term: Term, width: int, levels: Mapping[str, pd.Index]) -> None:
    cells = math.prod(max(len(levels[name]) - 1, 1) for name in term.names if name in levels)
    if width + cells > MAX_COLUMNS + 1:
        absorbed = ":".join(re.sub(r"^C\((.*)\)$", r"\1", n) for n in term.names if n in levels)
        advice = f" Absorb it instead: 'y ~ x | {absorbed}'." if absorbed else ""
        raise RegressError(f"{term.label} takes the model past {MAX_COLUMNS:,} columns.{advice}")
