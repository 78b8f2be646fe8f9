"""A fitted model, before any covariance is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.design.design import Design
from regress.design.matrix import Matrix
from regress.design.sample import Sample
from regress.estimation.conditioning import Conditioned
from regress.estimation.dependencies import Dependency
from regress.inference.coefficients import Coefficients
from regress.numerics import Floats
from regress.numerics.solution import Solution
from regress.tables import Cell


@dataclass(frozen=True)
class Fit:
    method: str
    conditioned: Conditioned
    solution: Solution
    scores: Scores
    dependencies: Sequence[Dependency]
    constant: Floats | None  # the raw columns that sum to 1, if the model spans a constant
    is_perfect: bool

    @property
    def sample(self) -> Sample:
        return self.scores.sample

    @property
    def design(self) -> Design:
        return self.sample.design

    @cached_property
    def omitted(self) -> dict[str, str]:
        return {self.design.names[d.column]: d.in_words(self.design) for d in self.dependencies}

    @property
    def tss(self) -> float:
        """About the mean if the model spans a constant, and otherwise about zero."""
        moments = self.conditioned.moments
        return float((moments.norms if self.constant is None else moments.spreads)[-1] ** 2)

    @property
    def log_jacobian(self) -> float:
        """Of the transformation that makes the errors independent, besides the weights."""
        return 0

    @property
    def facts(self) -> list[tuple[str, Cell]]:
        """What the summary should say of this method of estimation."""
        return []

    @property
    def matrix(self) -> Matrix:
        """The rows as they are in the data; feasible GLS gives its scores transformed ones."""
        return self.conditioned.matrix

    def on(self, sample: Sample) -> Self:
        """The same fit, on the same rows with more columns."""
        matrix = replace(self.scores.matrix, sample=sample)
        conditioned = replace(
            self.conditioned, matrix=replace(self.conditioned.matrix, sample=sample)
        )
        return replace(self, conditioned=conditioned, scores=replace(self.scores, matrix=matrix))

    def coefficients(self, variance: Variance) -> Coefficients:
        design, solution, columns = self.design, self.solution, self.design.reported
        values = solution.coefficients
        for dependency in self.dependencies:
            values[dependency.column] = np.nan
        reported, estimated = columns.tolist(), set(solution.kept.tolist())
        place = {j: i for i, j in enumerate(reported) if j in estimated}
        terms = {t.label: [place[j] for j in own if j in place] for t, own in design.terms.items()}
        return Coefficients(
            [design.names[j] for j in reported],
            values[columns],
            solution.basis.matrix.take(columns, 0).take(solution.kept, 1) @ solution.bread,
            variance,
            terms={term: places for term, places in terms.items() if places},
            solution=solution,
            columns=columns,
        )

    def slopes(self) -> Floats:
        """The restrictions under which only a constant is left: those of the overall F."""
        columns = self.design.reported
        kept = set(self.solution.kept.tolist())
        matrix = np.eye(len(columns))[[j in kept for j in columns.tolist()]]
        if self.constant is None or self.design.formula.effects:
            return matrix
        constant = self.constant[columns]
        pivot = np.abs(constant).argmax()
        matrix = matrix[matrix[:, pivot] == 0]
        matrix[:, pivot] = -(matrix @ constant) / constant[pivot]
        return matrix
