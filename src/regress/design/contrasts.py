"""How a categorical's levels become columns. formulaic codes them; patsy's spellings label them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import contrasts as stock

from regress.errors import RegressError, listing
from regress.numerics import Floats, Ints

MAX_POWER = 100  # of a polynomial


@dataclass(frozen=True)
class Coding:
    """A suffix for each column's name, and either a matrix or, for dummies, each level's column."""

    suffixes: Sequence[str]
    matrix: Floats | None = None
    columns: Ints | None = None  # -1 for the baseline

    def rows(self, codes: Ints) -> Floats:
        if self.matrix is not None:
            return self.matrix.T.take(codes, axis=1).T
        assert self.columns is not None
        return (np.arange(len(self.suffixes))[:, None] == self.columns.take(codes)).T


@dataclass(frozen=True)
class Treatment:
    """Dummies against a `reference` level, given by value or position."""

    reference: Any = None

    def code(self, levels: list[Any], reduced: bool) -> Coding:
        base, columns = _position(self.reference, levels, 0), np.arange(len(levels))
        if not reduced:
            return Coding([f"[{level}]" for level in levels], columns=columns)
        columns[base:] -= 1
        columns[base] = -1
        return Coding([f"[T.{v}]" for i, v in enumerate(levels) if i != base], columns=columns)


@dataclass(frozen=True)
class Sum:
    """Deviations from the mean of the levels, for all but the one to `omit`."""

    omit: Any = None

    def code(self, levels: list[Any], reduced: bool) -> Coding:
        omitted = _position(self.omit, levels, len(levels) - 1)
        matrix = np.insert(np.eye(len(levels) - 1), omitted, -1, axis=0)
        suffixes = [f"[S.{level}]" for i, level in enumerate(levels) if i != omitted]
        return _with_constant(Coding(suffixes, matrix), None if reduced else "[mean]")


@dataclass(frozen=True)
class Helmert:
    def code(self, levels: list[Any], reduced: bool) -> Coding:
        coding = code(stock.HelmertContrasts(), levels, True)
        return _with_constant(coding, None if reduced else "[H.intercept]")


@dataclass(frozen=True)
class Diff:
    def code(self, levels: list[Any], reduced: bool) -> Coding:
        matrix = code(stock.DiffContrasts(), levels, True).matrix
        names = [f"[D.{level}]" for level in levels]
        if reduced:
            return Coding(names[:-1], matrix)
        return _with_constant(Coding(names[1:], matrix), names[0])


@dataclass(frozen=True)
class Poly:
    scores: Sequence[float] | None = None

    def code(self, levels: list[Any], reduced: bool) -> Coding:
        scores = None if self.scores is None else list(self.scores)
        names = [".Linear", ".Quadratic", ".Cubic", *(f"^{d}" for d in range(4, len(levels)))]
        matrix = code(stock.PolyContrasts(scores), levels, True).matrix
        return _with_constant(
            Coding(names[: len(levels) - 1], matrix), None if reduced else ".Constant"
        )


def code(contrasts: Any, levels: list[Any], reduced: bool) -> Coding:
    """`reduced` leaves out one column, because earlier terms span the constant."""
    contrasts = contrasts() if isinstance(contrasts, type) else contrasts
    if contrasts is None:
        contrasts = Treatment()
    elif isinstance(contrasts, stock.TreatmentContrasts):
        contrasts = Treatment(levels[contrasts._find_base_index(levels)])
    if isinstance(contrasts, Treatment | Sum | Helmert | Diff | Poly):
        return contrasts.code(levels, reduced)
    if not isinstance(contrasts, stock.Contrasts):
        contrasts = stock.CustomContrasts(contrasts)
    if isinstance(contrasts, stock.PolyContrasts) and len(levels) > MAX_POWER + 1:
        raise RegressError(f"Polynomial contrasts go up to degree {MAX_POWER}. Use poly(x, 3).")
    if reduced and len(levels) == 1:
        return Coding([], np.empty((1, 0)))
    matrix = contrasts.get_coding_matrix(levels, reduced_rank=reduced)
    form = contrasts.get_factor_format(levels, reduced_rank=reduced)
    return Coding([form.format(name="", field=c) for c in matrix.columns], matrix.to_numpy(float))


def _with_constant(coding: Coding, suffix: str | None) -> Coding:
    if suffix is None:
        return coding
    assert coding.matrix is not None
    return Coding([suffix, *coding.suffixes], np.insert(coding.matrix, 0, 1, axis=1))


def _position(level: Any, levels: list[Any], default: int) -> int:
    if level is None:
        return default
    if level in levels:
        return levels.index(level)
    # Among numeric levels, a number that is not one of them is likelier a level without rows.
    if (
        isinstance(level, int)
        and isinstance(levels[0], str)
        and -len(levels) <= level < len(levels)
    ):
        return level % len(levels)
    raise RegressError(
        f"The level {level!r} has no rows in the sample. Choose from {listing(map(repr, levels))}."
    )
