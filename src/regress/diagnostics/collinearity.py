"""Variance inflation and condition indices, from a fit's triangular factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg

from regress.design.design import Design
from regress.estimation.conditioning import Conditioned
from regress.estimation.dependencies import Dependency
from regress.estimation.fit import Fit
from regress.estimation.instruments import InstrumentedFit
from regress.estimation.least_squares import dependencies, regressors
from regress.inference.names import Names
from regress.numerics import Floats, Ints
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
    def beside_intercept(cls, conditioned: Conditioned) -> "Regressors":
        constant = np.eye(1, len(conditioned.gram))[0]
        return cls(conditioned, *regressors(conditioned), constant, dependencies(conditioned))

    @property
    def design(self) -> Design:
        return self.conditioned.matrix.sample.design

    @cached_property
    def basis(self) -> Floats:
        return self.conditioned.matrix.basis.matrix[np.ix_(self.kept, self.kept)]

    @cached_property
    def root(self) -> Floats:
        """A, where A'A = X'WX."""
        return np.linalg.solve(self.bread, np.linalg.inv(self.basis))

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
        if self.constant is None or not any(
            np.count_nonzero(self.constant[own]) == np.count_nonzero(self.constant[kept])
            for own in self.design.terms.values()
        ):
            return kept, root, gradient
        constant = self.constant[kept]
        pivot = np.abs(constant).argmax()
        ones = root @ constant
        ones /= np.linalg.norm(ones)
        root = root - np.outer(ones, ones @ root)
        gradient = gradient - np.outer(constant / constant[pivot], gradient[pivot])
        return np.delete(kept, pivot), np.delete(root, pivot, 1), np.delete(gradient, pivot, 0)

    def inflation(self) -> pd.DataFrame:
        """The generalised VIF of each term (Fox and Monette 1992), which is det V · det X'X."""
        design, (columns, root, gradient) = self.design, self.centred
        total = np.vstack([root, self._between()]) if design.formula.effects else root
        tied = {int(j) for dependency in self.exact for j in np.flatnonzero(dependency.weights)}
        place = {int(j): i for i, j in enumerate(columns)}
        fitted = set(design.regressors.tolist())
        rows: dict[str, tuple[float, ...]] = {}
        for term, own in design.terms.items():
            if not term.factors or fitted.isdisjoint(own):
                continue
            at = [place[j] for j in own if j in place]
            if not tied.isdisjoint(own):
                rows[term.label] = (len(own), np.inf, np.inf)
            elif at:
                spread = _log_volume(gradient[at].T)
                logs = (spread + _log_volume(part[:, at]) for part in (total, root))
                rows[term.label] = (len(at), *logs)
        df, overall, within = np.array(list(rows.values())).reshape(-1, 3).T
        with np.errstate(over="ignore"):
            table = {
                "vif": np.exp(2 * overall),
                "df": df.astype(int),
                "scaled": np.exp(overall / df),
            }
            if design.formula.effects:
                table["vif_within"] = np.exp(2 * within)
        return pd.DataFrame(table, Names.of(rows).rename("term"))

    def decomposition(self) -> pd.DataFrame:
        """Each condition index, with the share of each coefficient's variance that goes with it.

        The columns have length 1 and are not centred (Belsley, Kuh and Welsch 1980, chapter 3).
        """
        columns, root, _ = (
            self.centred if self.design.formula.effects else (self.kept, self.root, 0)
        )
        order = np.argsort(columns)
        _, values, vectors = np.linalg.svd(root / np.linalg.norm(root, axis=0), full_matrices=False)
        shares = (vectors[:, order] / values[:, None]) ** 2
        return pd.DataFrame(
            shares / shares.sum(axis=0),
            pd.Index(values[:1] / values, name="condition_index"),
            Names.of(self.design.names[j] for j in columns[order]),
        )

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
        return (square_root(between, 1).T * sizes) @ np.linalg.inv(self.basis[1:, 1:])


def variance_inflation(fit: Fit) -> pd.DataFrame:
    """By term: `vif`, `df` and `scaled`, and with absorbed effects `vif_within`."""
    return Regressors.of(fit).inflation()


def _log_volume(vectors: Floats) -> float:
    return float(np.log(np.abs(linalg.lapack.dgeqrf(vectors)[0].diagonal())).sum())
