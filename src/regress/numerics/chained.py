"""Imputation by chained equations (van Buuren and Groothuis-Oudshoorn 2011).

A variable is a set of features, such as x and x², or a categorical's dummies. A gap takes all of
them from one donor row, so an imputation is no more than a donor for each gap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg

from regress.numerics import Bools, Floats, Ints
from regress.numerics.matching import match

DIMENSIONS = 5  # of predictions to match on; in more, the nearest rows are no longer near


@dataclass(frozen=True)
class Equation:
    """The regression that imputes one variable, or a few that have the same gaps."""

    variables: tuple[int, ...]
    gaps: Ints
    observed: Ints
    outcomes: Ints  # this and the rest are places in the chain's table
    predictors: Ints
    partners: Ints  # in interactions: a donor is near in these too, or they would be diluted
    changed: Ints  # by a new imputation


class Chain:
    """A table with a row for each feature, each product of features and each of their group means.

    Args:
        features: Of each variable, a row for each. What stands in its gaps is ignored.
        gaps: Where each variable is missing.
        interactions: Sets of variables whose products are predictors too.
        groups: Codes of groups too many for dummies. The means of a group's other rows predict
            instead, as in a model with random intercepts (Resche-Rigon and White 2018).
    """

    def __init__(
        self,
        features: Sequence[Floats],
        gaps: Sequence[Bools],
        interactions: Sequence[tuple[int, ...]],
        groups: Sequence[Ints],
    ) -> None:
        self._features = [_whitened(own, gap) for own, gap in zip(features, gaps, strict=True)]
        self._groups = [(codes, np.maximum(np.bincount(codes) - 1, 1)[codes]) for codes in groups]
        self._terms = [*((v,) for v in range(len(features))), *interactions]
        widths = [np.prod([len(self._features[v]) for v in term]) for term in self._terms]
        self._places = np.split(np.arange(1, sum(widths) + 1), np.cumsum(widths)[:-1])
        self._width = int(sum(widths))
        self._table = np.ones((1 + self._width * (1 + len(groups)), len(gaps[0])))
        everyone = np.arange(len(gaps[0]))
        self._fill(range(len(features)), everyone, [everyone] * len(features))
        self._gram = self._table @ self._table.T
        self.equations = [self._equation(own, gaps[own[0]]) for own in self._blocks(gaps)]

    def draw(self, iterations: int, donors: int, rng: np.random.Generator) -> list[Ints]:
        """One imputation: for each variable, the row from which each row takes its value."""
        table, gram = self._table, self._gram
        sources: list[Ints] = [np.arange(table.shape[1]) for _ in self._features]
        if len(self.equations) == 1 and not self._groups:
            iterations = 1  # no predictor ever changes
        for iteration in range(iterations):
            for i, equation in enumerate(self.equations):
                predictors = equation.predictors
                # The first round builds on nothing imputed before it, so chains are independent.
                for pending in self.equations[i:] if iteration == 0 else ():
                    predictors = np.setdiff1d(predictors, pending.changed, assume_unique=True)
                offered, wanted = self._predict(equation, predictors, rng)
                if len(equation.partners):
                    partners = table[np.intersect1d(equation.partners, predictors)]
                    offered = np.vstack([offered, partners.take(equation.observed, axis=1)])
                    wanted = np.vstack([wanted, partners.take(equation.gaps, axis=1)])
                chosen = match(offered, wanted, donors, rng)
                for v in equation.variables:
                    sources[v][equation.gaps] = equation.observed[chosen]
                self._fill(equation.variables, equation.gaps, sources)
                gram[equation.changed] = table[equation.changed] @ table.T
                gram[:, equation.changed] = gram[equation.changed].T
        return sources

    def _predict(
        self, equation: Equation, predictors: Ints, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Observed rows by the fitted coefficients, and gaps by a draw from their posterior."""
        outcomes, size = equation.outcomes, len(equation.observed)
        missing = self._table.take(equation.gaps, axis=1)
        gram = self._gram - missing @ missing.T
        gram -= np.outer(gram[0], gram[0] / size)
        factor, pivots, rank, _ = linalg.lapack.dpstrf(
            gram[predictors[:, None], predictors], tol=1e-10 * self._gram[0, 0]
        )
        if not rank or not len(outcomes) or factor[0, 0] ** 2 <= 1e-10 * self._gram[0, 0]:
            return np.zeros((1, size)), np.zeros((1, len(equation.gaps)))
        kept = predictors[pivots[:rank] - 1]
        inverse = linalg.lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
        fitted = inverse.T @ gram[kept[:, None], outcomes]
        residual = gram[outcomes[:, None], outcomes] - fitted.T @ fitted
        if len(outcomes) == 1:
            root = np.sqrt(np.abs(residual))
        else:  # keep the combinations that are best predicted: the canonical variates
            axes = np.linalg.svd(fitted, full_matrices=False)[2][:DIMENSIONS].T
            axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
            values, vectors = np.linalg.eigh(axes.T @ residual @ axes)
            fitted, root = fitted @ axes, vectors * np.sqrt(np.abs(values)) @ vectors.T
        root = root / np.sqrt(rng.chisquare(max(size - rank - 1, 1)))
        coefficients, drawn = np.zeros((2, len(root), len(gram)))
        coefficients[:, kept] = (inverse @ fitted).T
        drawn[:, kept] = (inverse @ (fitted + rng.standard_normal(fitted.shape) @ root)).T
        # The draw turns about the observed rows' means, and moves the intercept there.
        means = (self._gram[0] - missing.sum(axis=1)) / size
        drawn[:, 0] = (coefficients - drawn) @ means + root @ rng.normal(0, size**-0.5, len(root))
        return (coefficients @ self._table).take(equation.observed, axis=1), drawn @ missing

    def _fill(self, variables: Sequence[int], rows: Ints, sources: Sequence[Ints]) -> None:
        """Bring up to date all that is computed from these variables in these rows."""
        for term, places in zip(self._terms, self._places, strict=True):
            if set(term).isdisjoint(variables):
                continue
            parts = (self._features[v].take(sources[v][rows], axis=1) for v in term)
            product = reduce(lambda a, b: (a[:, None] * b).reshape(-1, len(rows)), parts)
            for place, values in zip(places, product, strict=True):
                own = self._table[place]
                own[rows] = values
                for g, (codes, others) in enumerate(self._groups, 1):
                    sums = np.bincount(codes, own).take(codes)
                    self._table[place + g * self._width] = (sums - own) / others

    def _blocks(self, gaps: Sequence[Bools]) -> list[tuple[int, ...]]:
        """Fewest gaps first. A shared donor keeps exact ties, as between x and a column of x²."""
        alike: dict[bytes, list[int]] = {}
        for v in np.argsort([gap.sum() for gap in gaps], kind="stable").tolist():
            if gaps[v].any():
                alike.setdefault(gaps[v].tobytes(), []).append(v)
        blocks: list[tuple[int, ...]] = []
        for own in alike.values():
            is_small = sum(len(self._features[v]) for v in own) <= DIMENSIONS
            blocks += [tuple(own)] if is_small else [(v,) for v in own]
        return blocks

    def _equation(self, variables: tuple[int, ...], gap: Bools) -> Equation:
        terms = list(zip(map(set, self._terms), self._places, strict=True))
        outcomes = np.concatenate([at for term, at in terms if term.issubset(variables)])
        holding = np.concatenate([at for term, at in terms if term.intersection(variables)])
        changed = np.add.outer(self._width * np.arange(len(self._groups) + 1), holding).ravel()
        predictors = np.setdiff1d(np.arange(1, len(self._table)), holding)
        others = {v for term, _ in terms if term.intersection(variables) for v in term}
        partners = np.concatenate([self._places[v] for v in sorted(others)])
        partners = np.setdiff1d(partners, holding)
        partners = partners if len(partners) < DIMENSIONS else partners[:0]
        rows = np.flatnonzero(gap), np.flatnonzero(~gap)
        return Equation(variables, *rows, outcomes, predictors, partners, changed)


def _whitened(features: Floats, gap: Bools) -> Floats:
    """Uncorrelated, with mean 0 and variance 1 where observed: safe for cross-products."""
    features = features[np.ptp(features[:, ~gap], axis=1) > 0]
    centred = np.where(gap, 0, features - features[:, ~gap].mean(axis=1, keepdims=True))
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    if len(centred) > 1:
        triangle = np.asarray(np.linalg.qr(centred.T, mode="r"))
        kept = np.flatnonzero(np.abs(triangle.diagonal()) > 1e-11)
        triangle = np.asarray(np.linalg.qr(triangle[:, kept], mode="r"))
        centred = np.linalg.inv(triangle).T @ centred[kept]
    return centred * np.sqrt(np.count_nonzero(~gap))
