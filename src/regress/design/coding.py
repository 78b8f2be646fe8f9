"""Terms in statsmodels' order, each coded so that it adds no column that earlier terms span."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from regress.data.rows import Rows
from regress.design.contrasts import Coding
from regress.design.factors import Term
from regress.numerics import Floats, Ints
from regress.numerics.blocks import Dummies

# A product of factors, each marked by whether one of its levels is left out.
Scoped = tuple[tuple[str, bool], ...]


@lru_cache(maxsize=256)
def arrange(
    terms: tuple[Term, ...],
    before: tuple[Term, ...],
    categorical: frozenset[str],
    full: frozenset[str],
) -> list[tuple[Term, list[Scoped]]]:
    """Order and code `terms`, given those `before`. Factors in `full` keep all their levels."""
    spanned: set[frozenset[tuple[str, bool]]] = set()
    arranged = []
    for term in before + _ordered(terms, categorical):
        new = [p for p in _spanned(term.names, categorical - full) if frozenset(p) not in spanned]
        spanned.update(map(frozenset, new))
        arranged.append((term, _merged(new)))
    return arranged[len(before) :]


def _spanned(names: Sequence[str], spanning: frozenset[str]) -> list[Scoped]:
    """A categorical spans the constant and its own contrasts, so a term spans their products."""
    choices: list[list[Scoped]] = [
        [((name, True),), ()] if name in spanning else [((name, False),)] for name in names
    ]
    return [sum(choice, ()) for choice in itertools.product(*choices)]


def _merged(products: list[Scoped]) -> list[Scoped]:
    """A product, and the same times a factor's contrasts, are that product times all its levels.

    This is formulaic's rule, whose own search takes minutes for a term of ten factors.
    """
    kept: dict[frozenset[tuple[str, bool]], tuple[int, Scoped]] = {}
    for place, product in enumerate(sorted(products, key=len)):
        while smaller := [
            (kept[rest][0], rest, name)
            for name, reduced in product
            if reduced and (rest := frozenset(product) - {(name, reduced)}) in kept
        ]:
            _, rest, whole = min(smaller)
            del kept[rest]
            product = tuple((name, reduced and name != whole) for name, reduced in product)
        kept[frozenset(product)] = place, product
    return [product for _, product in kept.values()]


def _ordered(terms: tuple[Term, ...], categorical: frozenset[str]) -> tuple[Term, ...]:
    """Purely categorical terms, then the rest by their numeric factors, as they first appear."""
    groups: dict[frozenset[str], list[Term]] = {frozenset(): []}
    for term in terms:
        groups.setdefault(frozenset(term.names) - categorical, []).append(term)
    return tuple(
        t for group in groups.values() for t in sorted(group, key=lambda t: len(t.factors))
    )


@dataclass(frozen=True)
class Product:
    """Adjacent columns: all products of one column from each factor, the first varying fastest."""

    suffixes: Mapping[str, Sequence[str]]  # by factor
    codings: Mapping[str, Coding]  # of the categorical ones
    scale: float
    start: int

    @cached_property
    def width(self) -> int:
        return math.prod(map(len, self.suffixes.values()))

    @cached_property
    def variable(self) -> str | None:
        """Its name, if the product is just one numeric column."""
        (name, suffixes), *others = self.suffixes.items()
        return name if not others and suffixes == ("",) and self.scale == 1 else None

    def names(self) -> Iterator[str]:
        parts = [[name + suffix for suffix in own] for name, own in self.suffixes.items()]
        return (":".join(reversed(names)) for names in itertools.product(*reversed(parts)))

    def is_sparse(self) -> bool:
        """Whether each row fills at most one column, of enough to make that worth using."""
        return self.width > 3 and all(
            self.codings[name].columns is not None if name in self.codings else len(own) == 1
            for name, own in self.suffixes.items()
        )

    def dense(self, rows: Rows, span: slice) -> Floats:
        product = None
        for name in self.suffixes:
            coding = self.codings.get(name)
            part = coding.rows(rows.codes(name, span)) if coding else rows.values(name, span)
            part = part.T.reshape(-1, 1, len(part))
            if product is None:
                product = part
            else:
                product = np.multiply(part, product[:, 0], dtype=float).reshape(
                    -1, 1, part.shape[2]
                )
        assert product is not None
        return (product if self.scale == 1 else np.multiply(product, self.scale, dtype=float))[
            :, 0
        ].T

    def dummies(self, rows: Rows, span: slice, nowhere: int) -> Dummies:
        codes: Ints | None = None
        values = None
        columns, stride = np.zeros(1, np.intp), 1
        for name, coding in self.codings.items():
            assert coding.columns is not None
            own = rows.codes(name, span)
            codes = own if codes is None else codes + own * len(columns)
            steps = np.where(coding.columns < 0, nowhere, coding.columns * stride)
            columns, stride = np.add.outer(steps, columns).ravel(), stride * len(coding.suffixes)
        assert codes is not None
        for name in self.suffixes:
            if name not in self.codings:
                number = rows.values(name, span).astype(float, copy=False).ravel()
                values = number if values is None else values * number
        dummies = Dummies(codes, np.minimum(columns + self.start, nowhere), values)
        if self.scale == 1:
            return dummies
        return Dummies(codes, dummies.columns, dummies.scaled(np.full(len(codes), self.scale)))
