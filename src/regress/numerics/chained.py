"""Imputation by chained equations (van Buuren and Groothuis-Oudshoorn 2011).

A variable is a set of features, such as x and x², or a categorical's dummies. A gap takes all of
them from one place, so an imputation is no more than a place for each gap.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from regress.numerics import Bools, Floats, Ints
from regress.numerics.blocks import spans
from regress.numerics.carrying import Density, Line, Posterior
from regress.numerics.matching import DIMENSIONS, TIE, drawn_regression, match

_TIED = 0.5  # the R² of a variable on those with the same gaps, past which they share a donor


@dataclass(frozen=True)
class Variable:
    features: Floats  # by places: the rows, and then any spare values that a gap may take too
    gaps: Bools  # what stands in them is ignored
    is_ordered: bool  # whether the first feature is a quantity that settles all the others


@dataclass(frozen=True)
class Equation:
    """The regression that imputes one variable, or a few that have the same gaps."""

    variables: tuple[int, ...]
    gaps: Ints
    observed: Ints
    line: Line | None  # along which a donor's value is carried; None if it is only copied
    is_curved: bool  # whether carrying it takes its posterior, rather than one prediction
    outcomes: Ints  # this and the rest are rows of the chain's table
    predictors: Ints
    partners: Ints  # in interactions: a donor is near in these too, or they would be diluted
    changed: Ints  # by a new imputation


class Chain:
    """A table with a row for each feature, each product of features and each of their group means.

    Args:
        variables: The response first.
        interactions: Sets of variables whose products are predictors too.
        groups: Codes of groups too many for dummies. The means of a group's other rows predict
            instead, as in a model with random intercepts (Resche-Rigon and White 2018).
    """

    def __init__(
        self,
        variables: Sequence[Variable],
        interactions: Sequence[tuple[int, ...]],
        groups: Sequence[Ints],
    ) -> None:
        self._features = [_whitened(own) for own in variables]
        self._groups = [(codes, np.maximum(np.bincount(codes) - 1, 1)[codes]) for codes in groups]
        terms = [*((v,) for v in range(len(variables))), *interactions]
        widths = [np.prod([len(self._features[v]) for v in term]) for term in terms]
        self._width, everyone = int(sum(widths)), np.arange(len(variables[0].gaps))
        rows = np.split(np.arange(1, self._width + 1), np.cumsum(widths)[:-1])
        self._terms = dict(zip(terms, rows, strict=True))
        self._table = np.ones((1 + self._width * (1 + len(groups)), len(everyone)))
        self._fill(range(len(variables)), everyone, [everyone] * len(variables))
        self._gram = self._table @ self._table.T
        self._equations = [
            self._equation(own, variables[own[0]]) for own in self._blocks(variables)
        ]

    def draw(self, iterations: int, donors: int, rng: np.random.Generator) -> list[Ints]:
        """One imputation: for each variable, the place from which each row takes its value."""
        table, gram, equations = self._table, self._gram, self._equations
        sources: list[Ints] = [np.arange(table.shape[1]) for _ in self._features]
        if len(equations) == 1 and not (self._groups or equations[0].is_curved):
            iterations = 1  # nothing that it rests on ever changes
        # Equal chances would understate the uncertainty where many gaps share a few donors. These
        # are the Bayesian bootstrap's (Rubin 1981), and hold for the whole imputation.
        chances = [rng.standard_exponential(len(own.observed)) for own in equations]
        for iteration in range(iterations):
            for i, equation in enumerate(equations):
                # The first round builds on nothing imputed before it, so chains are independent.
                pending = equations[i:] if iteration == 0 else ()
                places = self._impute(equation, pending, donors, chances[i], rng)
                for v in equation.variables:
                    sources[v][equation.gaps] = places
                self._fill(equation.variables, equation.gaps, sources)
                gram[equation.changed] = table[equation.changed] @ table.T
                gram[:, equation.changed] = gram[equation.changed].T
        return sources

    def _impute(
        self,
        equation: Equation,
        pending: Sequence[Equation],
        donors: int,
        chances: Floats,
        rng: np.random.Generator,
    ) -> Ints:
        """A place for each gap, with no regard to what the `pending` equations are yet to fill."""
        table, predictors, gaps = self._table, equation.predictors, equation.gaps
        for other in pending:
            predictors = np.setdiff1d(predictors, other.changed, assume_unique=True)
        missing = table.take(gaps, axis=1)
        gram, size = self._gram - missing @ missing.T, len(equation.observed)
        regression = drawn_regression(gram, predictors, equation.outcomes, size, rng)
        fitted, wanted = regression.fitted @ table, regression.drawn @ missing
        if len(equation.partners):
            partners = table[np.intersect1d(equation.partners, predictors)]
            fitted, wanted = np.vstack([fitted, partners]), np.vstack([wanted, partners[:, gaps]])
        offered = fitted.take(equation.observed, axis=1)
        chosen = equation.observed[match(offered, wanted, donors, chances, rng)]
        if equation.line is None or (pending and equation.is_curved):
            return chosen
        if equation.is_curved:
            return equation.line.nearest(self._carried(equation, equation.line, chosen, rng))
        # Among rows that are alike, the choice of donors has all the uncertainty already.
        own = fitted[0].take(chosen)
        steps = (wanted[0] - own) * (np.abs(fitted[0].take(gaps) - own) > TIE)
        return equation.line.nearest(table[equation.outcomes[0]].take(chosen) + steps)

    def _is_curved(self, v: int) -> bool:
        """Whether it is a regressor in which the response is not linear with a single slope."""
        return v > 0 and len(self._holding([v], beside=0)) > 1

    def _carried(
        self, equation: Equation, line: Line, chosen: Ints, rng: np.random.Generator
    ) -> Floats:
        """The quantile of each gap's posterior at which its donor's value lies in its own."""
        table, gram, (v,), size = (
            self._table,
            self._gram,
            equation.variables,
            len(equation.observed),
        )
        is_free = np.arange(len(table)) > 0
        is_free[self._holding([0])] = False
        response = drawn_regression(gram, np.flatnonzero(is_free), self._terms[0,][:1], size, rng)
        others = equation.predictors[is_free[equation.predictors]]
        own = drawn_regression(gram, others, equation.outcomes[:1], size, rng)
        values, width = table[equation.outcomes[0]], len(equation.outcomes)
        density = Density((values - own.fitted[0] @ table) / own.spread)
        held = self._holding([v], beside=0)

        def posterior(rows: Ints, alpha: Floats, beta: Floats) -> Posterior:
            """Under these coefficients for the regressor and for the response."""
            block, slopes = table.take(rows, axis=1), np.zeros((width, len(rows)))
            for term, at in self._terms.items():
                if v in term and 0 not in term:
                    shape = [len(self._features[u]) for u in term]
                    matrix = np.rollaxis(beta[at].reshape(shape), term.index(v)).reshape(width, -1)
                    slopes += matrix @ _product(block[self._terms[u,]] for u in term if u != v)
            rest = block[1] - beta @ block + beta[held] @ block[held]
            prior = density.between((line.bounds[:, None] - alpha @ block) / own.spread)
            return Posterior(line, prior, rest / response.spread, slopes / response.spread)

        values = line.blurred(values.take(chosen), rng)
        for span in spans(len(chosen), len(line.bounds)):
            donor = posterior(chosen[span], own.fitted[0], response.fitted[0])
            gap = posterior(equation.gaps[span], own.drawn[0], response.drawn[0])
            values[span] = donor.carry(values[span], gap, rng)
        return values

    def _fill(self, variables: Sequence[int], rows: Ints, sources: Sequence[Ints]) -> None:
        """Bring up to date all that is computed from these variables in these rows."""
        for term, at in self._terms.items():
            if set(term).isdisjoint(variables):
                continue
            product = _product(self._features[v].take(sources[v][rows], axis=1) for v in term)
            for j, values in zip(at, product, strict=True):
                own = self._table[j]
                own[rows] = values
                for g, (codes, others) in enumerate(self._groups, 1):
                    sums = np.bincount(codes, own).take(codes)
                    self._table[j + g * self._width] = (sums - own) / others

    def _holding(self, variables: Iterable[int], beside: int | None = None) -> Ints:
        """The features and products that hold any of the variables, but not the one `beside`."""
        terms = self._terms.items()
        held = [at for term, at in terms if {*term} & {*variables} and beside not in term]
        return np.concatenate(held)

    def _blocks(self, variables: Sequence[Variable]) -> list[tuple[int, ...]]:
        """Fewest gaps first. A shared donor keeps ties, as among the dummies of a categorical."""
        alike: dict[bytes, list[int]] = {}
        for v in np.argsort([own.gaps.sum() for own in variables], kind="stable").tolist():
            if variables[v].gaps.any():
                alike.setdefault(variables[v].gaps.tobytes(), []).append(v)
        blocks: list[tuple[int, ...]] = []
        for own in alike.values():
            shared = [v for v in own if not (variables[v].is_ordered and self._is_free(v, own))]
            if sum(len(self._features[v]) for v in shared) > DIMENSIONS:
                shared = []
            blocks += [tuple(shared)] * bool(shared) + [(v,) for v in own if v not in shared]
        return blocks

    def _is_free(self, v: int, alike: Sequence[int]) -> bool:
        """Whether carrying a quantity matters more than its tie to those with the same gaps."""
        if len(alike) == 1 or self._is_curved(v):
            return True
        own, others = self._terms[v,], np.concatenate([self._terms[u,] for u in alike if u != v])
        if len(own) != 1 or len(np.unique(self._table[own])) <= 3:  # a dummy, and 0 in its gaps
            return False
        products = self._gram[others, own]
        explained = products @ np.linalg.pinv(self._gram[np.ix_(others, others)]) @ products
        return bool(explained < _TIED * self._gram[own[0], own[0]])

    def _equation(self, block: tuple[int, ...], first: Variable) -> Equation:
        gaps, observed = np.flatnonzero(first.gaps), np.flatnonzero(~first.gaps)
        outcomes = np.concatenate([at for term, at in self._terms.items() if {*term} <= {*block}])
        holding = self._holding(block)
        changed = np.add.outer(self._width * np.arange(len(self._groups) + 1), holding).ravel()
        predictors = np.setdiff1d(np.arange(1, len(self._table)), holding)
        others = {v for term in self._terms if {*term} & {*block} for v in term}
        partners = np.setdiff1d(np.concatenate([self._terms[v,] for v in others]), holding)
        partners = partners if len(partners) < DIMENSIONS else partners[:0]
        v, line, is_curved = block[0], None, self._is_curved(block[0])
        if (
            len(block) == 1
            and first.is_ordered
            and len(outcomes)
            and (is_curved or len(outcomes) < 2)
        ):
            line = Line(self._features[v], np.delete(np.arange(self._features[v].shape[1]), gaps))
        is_curved &= line is not None
        return Equation(
            block, gaps, observed, line, is_curved, outcomes, predictors, partners, changed
        )


def _product(parts: Iterable[Floats]) -> Floats:
    """Each row of the first times each row of the next, and so on."""
    first, *rest = [*parts] or [np.ones((1, 1))]
    return reduce(lambda a, b: (a[:, None] * b).reshape(-1, b.shape[1]), rest, first)


def _whitened(variable: Variable) -> Floats:
    """Uncorrelated, with mean 0 and variance 1 where observed: safe for cross-products."""
    observed = np.flatnonzero(~variable.gaps)
    features = variable.features[np.ptp(variable.features.take(observed, 1), axis=1) > 0]
    centred = features - features.take(observed, 1).mean(axis=1, keepdims=True)
    centred[:, np.flatnonzero(variable.gaps)] = 0
    centred /= np.linalg.norm(centred.take(observed, 1), axis=1, keepdims=True)
    if len(centred) > 1:
        triangle = np.asarray(np.linalg.qr(centred.take(observed, 1).T, mode="r"))
        kept = np.flatnonzero(np.abs(triangle.diagonal()) > 1e-11)
        triangle = np.asarray(np.linalg.qr(triangle[:, kept], mode="r"))
        centred = np.linalg.inv(triangle).T @ centred[kept]
    return centred * np.sqrt(len(observed))
