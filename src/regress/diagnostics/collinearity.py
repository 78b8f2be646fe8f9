"""Variance inflation and condition indices, from a fit's triangular factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from regress.design.design import Design
from regress.design.sample import Sample
from regress.estimation.conditioning import Conditioned, condition
from regress.estimation.dependencies import Dependency
from regress.estimation.fit import Fit
from regress.estimation.instruments import InstrumentedFit
from regress.estimation.least_squares import dependencies, regressors
from regress.inference.names import Names
from regress.numerics import Floats, Ints
from regress.numerics.dense import inverted, lengths
from regress.numerics.moments import Moments
from regress.numerics.rank import square_root

HIGH_VIF = 10
HIGH_INDEX = 30


@dataclass(frozen=True)
class Regressors:
    """The kept columns as short vectors that have the same lengths and angles.

    They are weighted and net of absorbed effects. With instruments they are the second stage's.
    """

    conditioned: Conditioned
    kept: Ints
    bread: Floats
    constant: Floats | None  # the raw columns that sum to 1
    exact: Sequence[Dependency]

    @classmethod
    def of(cls, fit: Fit) -> "Regressors":
        kept, bread = fit.solution.kept, fit.solution.bread
        if isinstance(fit, InstrumentedFit):
            first = fit.projection
            bread = np.hstack([first.controls, first.endogenous / first.cosines])[kept]
        return cls(fit.conditioned, kept, bread, fit.constant, fit.dependencies)

    @classmethod
    def beside_intercept(cls, sample: Sample) -> "Regressors":
        """With no regard to the response."""
        conditioned = condition(sample, [sample.design.regressors])
        constant = np.eye(1, len(conditioned.gram))[0]
        return cls(conditioned, *regressors(conditioned), constant, dependencies(conditioned))

    @property
    def design(self) -> Design:
        return self.conditioned.matrix.sample.design

    @cached_property
    def basis(self) -> Floats:
        return self.conditioned.matrix.basis.matrix.take(self.kept, 0).take(self.kept, 1)

    @cached_property
    def root(self) -> Floats:
        """A, where A'A = X'WX."""
        return np.linalg.solve(self.bread, inverted(self.basis))

    @cached_property
    def gradient(self) -> Floats:
        """A⁻¹. The length of row j is 1 over that of what the others leave of column j."""
        return self.basis @ self.bread

    @cached_property
    def centred(self) -> tuple[Ints, Floats, Floats]:
        """Design columns with their `root` and `gradient`, once the constant is taken out.

        A constant that several terms make up together stays, for they would be dependent without.
        """
        kept, root, gradient = self.kept, self.root, self.gradient
        if self.constant is None:
            return kept, root, gradient
        constant = self.constant[kept]
        parts = kept[constant != 0].tolist()
        if not any(all(j in own for j in parts) for own in self.design.terms.values()):
            return kept, root, gradient
        pivot, ones = np.abs(constant).argmax(), root @ constant
        root = root - ones[:, None] * (ones @ root / (ones @ ones))
        gradient = gradient - constant[:, None] * (gradient[pivot] / constant[pivot])
        others = np.flatnonzero(kept != kept[pivot])
        return kept[others], root.take(others, 1), gradient.take(others, 0)

    def inflation(self) -> pd.DataFrame:
        """By term: `vif`, `df` and `scaled`, and with absorbed effects `vif_within`.

        The generalised VIF (Fox and Monette 1992) is det V · det X'X of the term's own columns.
        """
        design, (columns, root, gradient) = self.design, self.centred
        tied = {j for own in self.exact for j in np.flatnonzero(own.weights).tolist()}
        place = {j: i for i, j in enumerate(columns.tolist())}
        last = design.regressors[-1].item()
        places, labels = [], []
        for term, own in design.terms.items():
            at = [place[j] for j in own if j in place] if tied.isdisjoint(own) else [-1] * len(own)
            if at and term.factors and own.start <= last:
                places.append(at)
                labels.append(term.label)
        df = np.array([len(at) for at in places], np.int64)
        within = overall = (spread := _log_volumes(gradient, places)) + _log_volumes(root.T, places)
        if design.formula.effects:
            overall = spread + _log_volumes(np.vstack([root, self._between()]).T, places)
        with np.errstate(over="ignore"):
            table = {"vif": np.exp(2 * overall), "df": df, "scaled": np.exp(overall / df)}
            if design.formula.effects:
                table["vif_within"] = np.exp(2 * within)
        return pd.DataFrame(table, Names.of(labels, "term"), copy=False)

    def decomposition(self) -> pd.DataFrame:
        """Each condition index, with the share of each coefficient's variance that goes with it.

        The columns have length 1 and are not centred (Belsley, Kuh and Welsch 1980, chapter 3).
        """
        columns, root = self._scaled()
        order = np.argsort(columns)
        _, values, vectors = np.linalg.svd(root, full_matrices=False)
        shares = (vectors[:, order] / values[:, None]) ** 2
        return pd.DataFrame(
            shares / shares.sum(axis=0),
            pd.Index(values[:1] / values, name="condition_index"),
            Names.of(self.design.names[j] for j in columns[order]),
        )

    @property
    def condition_index(self) -> float:
        """The largest of those."""
        values = np.linalg.svd(self._scaled()[1], compute_uv=False)
        return float(values[0] / values[-1])

    def _scaled(self) -> tuple[Ints, Floats]:
        columns, root = self.centred[:2] if self.design.formula.effects else (self.kept, self.root)
        return columns, root / lengths(root.T)

    def _between(self) -> Floats:
        """A root of the part of the slopes' cross-product that the absorbed effects explain."""
        conditioned, matrix = self.conditioned, self.conditioned.matrix
        total, within = conditioned.moments, conditioned.within
        if matrix.basis.refined.size:  # the moments are of raw columns, in which this would cancel
            grams = replace(matrix, effects=()).gram(), conditioned.gram
            total, within = (Moments.of(gram, matrix.basis.shift) for gram in grams)
        slopes = self.kept[1:]
        sizes = total.spreads[slopes]
        between = (total.centred - within.centred)[np.ix_(slopes, slopes)] / np.outer(sizes, sizes)
        return (square_root(between, 1).T * sizes) @ inverted(self.basis[1:, 1:])


def _log_volumes(vectors: Floats, sets: Sequence[list[int]]) -> Floats:
    """Of each set of rows; infinite for one of rows -1, which stands for an exact dependency."""
    logs = np.append(np.log(lengths(vectors)), np.inf)[[own[0] for own in sets]]
    for i, own in enumerate(sets):
        if len(own) > 1 and own[0] >= 0:
            logs[i] = np.log(np.abs(np.diag(np.linalg.qr(vectors[own].T, mode="raw")[0]))).sum()
    return logs
