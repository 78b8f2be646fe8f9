"""Named estimates with their joint covariance: coefficients, contrasts, effects, pooled results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from regress.covariance.variance import NEGLIGIBLE, UntestableError, Variance
from regress.drawing import Axes, charts
from regress.errors import RegressError
from regress.inference.hypotheses import Restrictions
from regress.inference.names import Names
from regress.inference.tests import Test, Tests
from regress.numerics import Floats, Ints
from regress.numerics.dense import cholesky, inverted
from regress.numerics.distributions import t_critical, t_pvalue
from regress.numerics.triangle import triangle
from regress.tables import Cell, Number, Table, Tabular


@dataclass(frozen=True, repr=False, eq=False)
class Estimates(Tabular):
    """Estimates that print as a table, and can be tested in turn."""

    names: Sequence[str]
    values: Floats
    gradient: Floats  # of each, in the coordinates of `variance`
    variance: Variance
    title: str = ""
    notes: Sequence[str] = ()
    null: Floats | float = 0  # what the t statistics compare them with
    terms: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @cached_property
    def errors(self) -> Floats:
        """The standard errors as a plain array."""
        return np.where(np.isnan(self.values), np.nan, self.variance.errors(self.gradient))

    @cached_property
    def df(self) -> Floats:
        """The degrees of freedom of each t statistic; infinite for z."""
        return self.variance.dof(self.gradient)

    @property
    def estimate(self) -> pd.Series:
        return self.labelled(self.values)

    @property
    def std_error(self) -> pd.Series:
        return self.labelled(self.errors)

    @property
    def statistic(self) -> pd.Series:
        return self.labelled(self.tvalue)

    @property
    def effect(self) -> Floats:
        """The estimates as an array, as in statsmodels; so too `sd`, `tvalue` and `pvalue`."""
        return self.values.copy()

    @property
    def sd(self) -> Floats:
        return self.errors.copy()

    @property
    def tvalue(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return (self.values - self.null) / self.errors

    @property
    def pvalue(self) -> Any:
        """One number for one estimate, and otherwise an array."""
        pvalues = t_pvalue(self.tvalue, self.df)
        return pvalues[0] if len(pvalues) == 1 else pvalues

    @property
    def df_denom(self) -> Any:
        return self.df[0] if (self.df == self.df[0]).all() else self.df.copy()

    def labelled(self, values: Floats) -> pd.Series:
        return pd.Series(values.copy(), Names.of(self.names), copy=False)

    def conf_int(self, alpha: float = 0.05) -> Floats:
        """Lower and upper limits, as the columns of an array."""
        margin = t_critical(alpha, self.df) * self.errors
        return np.column_stack([self.values - margin, self.values + margin])

    def cov_params(self) -> pd.DataFrame:
        roots = self.variance.roots(self.gradient)
        roots[np.isnan(self.values)] = np.nan
        return pd.DataFrame(roots @ roots.T, Names.of(self.names), Names.of(self.names))

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each estimate, with its error, test and interval."""
        low, high = self.conf_int(alpha).T
        return pd.DataFrame(
            {
                "term": list(self.names),
                "estimate": self.values,
                "std_error": self.errors,
                "statistic": self.tvalue,
                "p_value": self.pvalue,
                "conf_low": low,
                "conf_high": high,
            }
        )

    def t_test(self, hypotheses: Any) -> "Estimates":
        """Each linear restriction on its own: as text, a matrix R, or a pair (R, r)."""
        restrictions = self.restrictions(hypotheses)
        values, gradient = self.combine(restrictions.matrix)
        notes = [f"Null hypotheses: {restrictions}."] if restrictions.values.any() else []
        return Estimates(
            restrictions.labels,
            values,
            gradient,
            self.variance,
            "t test",
            notes,
            restrictions.values,
        )

    def f_test(self, hypotheses: Any = None) -> Test:
        """The restrictions together; by default, that every estimate equals its null value."""
        return self.wald_test(hypotheses, use_f=True)

    def wald_test(self, hypotheses: Any = None, use_f: bool | None = None) -> Test:
        """As `f_test`, but against chi-squared where the estimates use z."""
        if hypotheses is None:
            hypotheses = (np.eye(len(self.names)), self.null)
        restrictions = self.restrictions(hypotheses)
        matrix, targets = restrictions.matrix, restrictions.values
        if len(rows := self._independent(restrictions)) < len(matrix):
            matrix, targets = matrix[rows], targets[rows]
        return self.test_independent(matrix, targets, str(restrictions), use_f)

    def test_independent(
        self, matrix: Floats, targets: Floats, null: str, use_f: bool | None
    ) -> Test:
        """The Wald test of restrictions of which none follows from the others."""
        # Those on `year` and `year**2` are almost parallel. These say the same, and are not.
        mixing = inverted(triangle([self.combine(matrix)[1].T])).T
        matrix, targets = mixing @ matrix, mixing @ targets
        del mixing  # it may be gigabytes
        values, gradient = self.combine(matrix)
        roots, number = self.variance.joint_roots(gradient), len(values)
        wald = _squared_length(values - targets, roots, NEGLIGIBLE * self.variance.sigma)
        if wald is None:
            raise self._untestable(number)
        note = f"Covariance: {self.variance.label}."
        if not (self.variance.use_t if use_f is None else use_f):
            return Test.chi2("Wald test", null, wald, number, note)
        statistic, df = self.variance.joint(gradient, wald)
        return Test.f("F test", null, statistic, number, df, note)

    def test_terms(self, terms: Mapping[str, Sequence[int]]) -> Tests:
        """For each term, the test that all its estimates are zero. For one, that is t squared."""
        tests, note = {}, f"Covariance: {self.variance.label}."
        with np.errstate(divide="ignore", invalid="ignore"):
            squares = ((self.values / self.errors) ** 2).tolist()
        for term, places in terms.items():
            null, j = f"{term} = 0", places[0]
            try:
                if len(places) > 1 or math.isnan(squares[j]):
                    tests[term] = self.wald_test(np.arange(len(self.names)) == np.c_[places])
                elif self.variance.use_t:
                    tests[term] = Test.f("F test", null, squares[j], 1, float(self.df[j]), note)
                else:
                    tests[term] = Test.chi2("Wald test", null, squares[j], 1, note)
            except UntestableError:
                tests[term] = Test("", null, np.nan, np.nan, "not available", len(places))
        return Tests("Tests of whole terms", tests, (note,))

    def restrictions(self, hypotheses: Any) -> Restrictions:
        return Restrictions.of(hypotheses, self.names, self.terms)

    def combine(self, matrix: Floats) -> tuple[Floats, Floats]:
        """The values and gradients of linear combinations."""
        used = matrix.any(axis=0)
        return matrix[:, used] @ self.values[used], matrix[:, used] @ self.gradient[used]

    def directions(self, matrix: Floats) -> Floats:
        """Vectors that are dependent exactly where these restrictions are."""
        return self.combine(matrix)[1]

    def plot(self, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
        """Draw each estimate with its interval."""
        return charts.estimates(ax, self.tidy(alpha), self.title, alpha)

    def summary(self, alpha: float = 0.05) -> Table:
        return self.as_table(alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """`tidy`, with statsmodels' column names."""
        t = "t" if self.variance.use_t else "z"
        columns = ["coef", "std err", t, f"P>|{t}|", "Conf. Int. Low", "Conf. Int. Upp."]
        return self.tidy(alpha).set_index("term").set_axis(columns, axis=1)

    def as_table(self, alpha: float = 0.05) -> Table:
        t = "t" if self.variance.use_t else "z"
        low, high = self.conf_int(alpha).T
        columns = [("Estimate", self.values, "estimate"), ("Std. error", self.errors, "estimate")]
        columns.append((t, self.tvalue, "statistic"))
        if len(set(self.df[~np.isnan(self.errors)].tolist())) > 1:
            columns.append(("df", self.df, "count"))
        columns.append((f"P>|{t}|", np.atleast_1d(self.pvalue), "p"))
        columns += [(f"[{alpha / 2:g}", low, "estimate"), (f"{1 - alpha / 2:g}]", high, "estimate")]
        cells = ([Number(value, style) for value in own.tolist()] for _, own, style in columns)
        rows: list[Sequence[Cell]] = list(zip(self.names, *cells, strict=True))
        facts = [("Covariance", self.variance.label), ("Inference", self.variance.distribution)]
        return Table(["", *(name for name, _, _ in columns)], [rows], self.title, facts, self.notes)

    def _independent(self, restrictions: Restrictions) -> Ints:
        """The restrictions without those that the others imply, as `x = z` after `x = z = 0`."""
        directions = self.directions(restrictions.matrix)
        if not np.isfinite(directions).all() or not directions.any():
            raise self._untestable(len(directions))
        involved = directions != 0
        if (involved.sum(axis=1) == 1).all() and (involved.sum(axis=0) <= 1).all():  # one each
            return np.arange(len(directions))
        lengths = np.linalg.norm(directions, axis=1)
        lengths[lengths == 0] = 1
        upper, order = linalg.qr(directions.T / lengths, mode="r", pivoting=True)
        rank = int((np.abs(upper.diagonal()) > 1e-10).sum())
        if rank < len(order):
            values = self.combine(restrictions.matrix)[0]
            distances = ((values - restrictions.values) / lengths)[order]
            implied = distances[:rank] @ np.linalg.solve(upper[:rank, :rank], upper[:rank, rank:])
            size = np.abs([values, restrictions.values]) / lengths
            if (np.abs(implied - distances[rank:]) > 1e-8 * size.max()).any():
                raise RegressError(f"These restrictions contradict each other: {restrictions}.")
        return np.sort(order[:rank])

    def _untestable(self, restrictions: int) -> UntestableError:
        return UntestableError(
            f"The covariance, {self.variance.label}, has too little rank to test these "
            f"{restrictions} restrictions. Test fewer at once, or use more clusters or another "
            "covariance."
        )


def _squared_length(distances: Floats, roots: Floats, floor: float) -> float | None:
    """d'V⁻¹d for V = roots roots'; None if some direction's spread is no more than the `floor`."""
    if not np.isfinite(roots).all():
        return None
    if not roots.any():
        return np.inf
    if (upper := cholesky(roots @ roots.T)) is not None:  # far quicker, unless V is near singular
        inverse = inverted(upper).T
        if np.linalg.norm(inverse) * max(floor, 1e-2 * np.abs(roots).max() / len(roots) ** 0.5) < 1:
            return float(((inverse @ distances) ** 2).sum())
    vectors, spreads, _ = np.linalg.svd(roots, full_matrices=False)
    if (spreads > floor).sum() < len(roots):
        return None
    return float(((distances @ vectors / spreads) ** 2).sum())
