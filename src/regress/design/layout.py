"""Which columns a formula makes, in which order and under which names."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from regress.design.coding import Product, arrange
from regress.design.contrasts import Coding, code
from regress.design.factors import Term
from regress.design.formula import Formula
from regress.design.variables import Kind
from regress.errors import RegressError
from regress.numerics import Ints

MAX_COLUMNS = 10_000
INTERCEPT = Term(())


@dataclass(frozen=True)
class Layout:
    """The columns [constant, exogenous, endogenous, instruments, response].

    The constant is always there, since means are needed even where the model has no intercept.
    """

    formula: Formula
    products: tuple[Product, ...]
    terms: Mapping[Term, range]  # the columns of each, in order
    names: tuple[str, ...]
    exogenous: Ints  # with the constant if the model has one, or absorbs effects
    endogenous: Ints
    instruments: Ints
    dense: tuple[Product, ...]  # the products that a block writes out
    sparse: tuple[Product, ...]  # and those that it keeps as codes
    at: Ints  # the constant's place, and those of the dense columns


def lay_out(formula: Formula, kinds: Mapping[str, Kind], levels: Mapping[str, pd.Index]) -> Layout:
    """`kinds` has every factor, and `levels` the categorical ones."""
    if levels:
        return _lay_out(formula, kinds, levels)
    return _numeric(formula, tuple(kinds), tuple([kind.suffixes for kind in kinds.values()]))


@lru_cache(maxsize=256)
def _numeric(
    formula: Formula, names: tuple[str, ...], suffixes: tuple[tuple[str, ...], ...]
) -> Layout:
    """Without levels, nothing here comes from the rows."""
    kinds = {name: Kind(suffixes=own) for name, own in zip(names, suffixes, strict=True)}
    return _lay_out(formula, kinds, {})


def _lay_out(formula: Formula, kinds: Mapping[str, Kind], levels: Mapping[str, pd.Index]) -> Layout:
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
        raise RegressError(f"The formula makes {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if ends[1] == (not constant):
        raise RegressError("The formula has no regressors. For the mean alone, write 'y ~ 1'.")
    products.append(Product({formula.response.label: ("",)}, {}, 1, width))
    names = ("Intercept", *(name for product in products for name in product.names()))
    if len(set(names[not constant :])) < len(names) - (not constant):
        name = Counter(names).most_common(1)[0][0]
        raise RegressError(f"Two coefficients would be named {name!r}. Rename a column or level.")
    # Absorbing effects fills in the zeros.
    dense = tuple(p for p in products if formula.effects or not p.is_sparse())
    return Layout(
        formula,
        tuple(products),
        terms,
        names,
        exogenous=np.arange(not constant, ends[0]),
        endogenous=np.arange(*ends[:2]),
        instruments=np.arange(*ends[1:]),
        dense=dense,
        sparse=tuple(p for p in products if not formula.effects and p.is_sparse()),
        at=np.array([0, *(j for p in dense for j in range(p.start, p.start + p.width))]),
    )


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
