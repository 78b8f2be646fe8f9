"""Further names that statsmodels scripts use."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from regress import diagnostics
from regress.numerics.distributions import t_pvalue
from regress.reporting.summary import summarise
from regress.results.statistics import Statistics
from regress.tables import Table


@dataclass(frozen=True, repr=False, eq=False)
class FramedSummary(Table):
    """A summary whose `tables` are frames."""

    _frames: tuple[pd.DataFrame, ...] = ()

    @property
    def tables(self) -> list[pd.DataFrame]:
        return list(self._frames)


class Familiar(Statistics):
    @property
    def k_constant(self) -> int:
        """1 if the model spans a constant, and otherwise 0."""
        return int(self._fit.constant is not None)

    @property
    def centered_tss(self) -> float:
        """The response's weighted sum of squares about its mean."""
        return float(self._fit.conditioned.moments.spreads[-1] ** 2)

    @property
    def uncentered_tss(self) -> float:
        """The response's weighted sum of squares about zero."""
        return float(self._fit.conditioned.moments.norms[-1] ** 2)

    @property
    def mse_model(self) -> float:
        """`ess` over its degrees of freedom, those of absorbed effects included."""
        return self.ess / (self._fit.scores.parameters - self.k_constant or np.nan)

    @property
    def mse_total(self) -> float:
        """The total sum of squares over its degrees of freedom."""
        return self._fit.tss / (self.nobs - self.k_constant or np.nan)

    @property
    def wresid(self) -> pd.Series:
        """The residuals whose squares sum to `ssr`: each times the root of its weight."""
        scores = self._fit.scores
        return scores.sample.per_row(
            lambda rows: (
                scores.matrix.times(rows, scores.residual)
                * (1 if rows.weights is None else np.sqrt(rows.weights))
            )
        )

    @property
    def resid_pearson(self) -> pd.Series:
        """`wresid` over s."""
        return self.wresid / self.scale**0.5

    @property
    def normalized_cov_params(self) -> pd.DataFrame:
        """(X'WX)⁻¹."""
        return self.with_cov("nonrobust").cov_params() / self.scale

    def outlier_test(self) -> pd.DataFrame:
        """Each row's studentized residual, with its p-value before and after Bonferroni's."""
        return diagnostics.influence.Deletion(self._fit).per_row(
            lambda cases: np.c_[
                cases.studentized,
                t_pvalue(cases.studentized, self.df_resid - 1),
                diagnostics.flags.bonferroni(self._fit, cases.studentized),
            ],
            ["student_resid", "unadj_p", "bonf(p)"],
        )

    def summary2(self, alpha: float = 0.05) -> Table:
        """`summary`, in which `tables[1]` is a frame with statsmodels' columns."""
        table = summarise(self._goodness, self._coefficients, alpha, self._covariance)
        body = self._coefficients.summary_frame(alpha).rename_axis(None)
        frames = (
            pd.DataFrame(table.facts),
            body.set_axis(["Coef.", "Std.Err.", *body.columns[2:4], *table.columns[-2:]], axis=1),
        )
        return FramedSummary(
            **{f.name: getattr(table, f.name) for f in fields(table)}, _frames=frames
        )
