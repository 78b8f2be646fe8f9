"""Exact collinearity: which column goes, and why, in words."""

import math
from dataclasses import dataclass

import numpy as np

from regress.design.design import Design
from regress.design.factors import Term
from regress.estimation.conditioning import Conditioned
from regress.inference.hypotheses import in_words
from regress.numerics import Floats, Ints


@dataclass(frozen=True)
class Dependency:
    """Raw columns that sum to zero with these `weights`, of which `column` has weight 1."""

    column: int
    weights: Floats
    tolerance: float  # the remainder that rounding allows, relative to the terms of the sum

    @classmethod
    def of(cls, column: int, combination: Floats, conditioned: Conditioned) -> "Dependency":
        rounding, moments = conditioned.rounding, conditioned.moments
        weights, bound = rounding.basis @ combination, rounding.of(combination)
        # Weights that change the sum by no more than rounding does are rounding themselves.
        design = conditioned.matrix.sample.design
        sizes = conditioned.within.spreads if design.formula.intercept else moments.norms
        noise = np.abs(weights) * sizes <= max(10 * bound, 1e-9 * sizes[column])
        noise[[0, column]] = False
        if design.formula.intercept:
            weights[0] += weights[noise] @ moments.means[noise]
        weights[noise] = 0
        total = np.abs(weights) @ moments.norms
        if column and abs(weights[0]) * moments.norms[0] <= max(10 * bound, 1e-12 * total):
            weights[0] = 0
        return cls(column, weights, max(1e-10, float(100 * bound / total)) if total else 0)

    def in_words(self, design: Design) -> str:
        name, others = design.names[self.column], -self.weights
        others[self.column] = 0
        if design.formula.effects and not others[1:].any():
            return f"{name} is absorbed by the fixed effects"
        if np.count_nonzero(others) > 6:
            terms = [t.label for t, own in design.terms.items() if t.factors and others[own].any()]
            return f"{name} is a combination of {', '.join(terms)}"
        if design.formula.effects:
            return f"{name} = {in_words(others[1:], design.names[1:])}, given the fixed effects"
        return f"{name} = {in_words(others, ('', *design.names[1:]))}"


def coarser_last(order: Ints, dependencies: list[Dependency], design: Design) -> Ints:
    """Move to the end each term that a finer categorical determines wholly.

    In `treated + C(state)`, omitting one state would leave `treated` with that state's effect.
    """
    term_of = {j: term for term, own in design.terms.items() for j in own}
    moved = np.zeros(design.width, bool)
    for term, own in design.terms.items():
        cells = _contrasts(term, design)
        finer = [
            d.weights[own]
            for d in dependencies
            if _contrasts(term_of[d.column], design) > cells
            and not set(term.factors) <= set(term_of[d.column].factors)
        ]
        moved[own] = bool(finer and own) and np.linalg.matrix_rank(np.array(finer)) >= cells
    return np.concatenate([order[~moved[order]], order[moved[order]]])


def _contrasts(term: Term, design: Design) -> int:
    return math.prod(max(len(design.levels[n]) - 1, 1) for n in term.names if n in design.levels)
