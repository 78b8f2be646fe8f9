"""The influence measures as statsmodels names them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from regress.diagnostics.flags import thresholds
from regress.diagnostics.influence import Cases, Deletion
from regress.numerics import Floats
from regress.tables import Table, Tabular


def _array(measure: Callable[[Cases], Floats], doc: str, by_term: bool = False) -> property:
    def read(self: "OLSInfluence") -> Floats:
        deletion = self._deletion
        return np.array(deletion.per_row(measure, deletion.names if by_term else None))

    return property(read, doc=doc)


@dataclass(frozen=True, repr=False, eq=False)
class OLSInfluence(Tabular):
    """Arrays with an entry for each row used. Unlike statsmodels', they honour weights."""

    _deletion: Deletion

    hat_matrix_diag = _array(lambda c: c.leverage, "Leverage, h.")
    hat_diag_factor = _array(lambda c: c.leverage / c.spare, "h / (1 - h).")
    resid_press = _array(lambda c: c.press / c.root_weight, "Leave-one-out residuals.")
    influence = _array(lambda c: (c.press - c.residual) / c.root_weight, "Shifts in fitted values.")
    resid_studentized_internal = _array(lambda c: c.standardized, "Residuals over their errors.")
    resid_studentized = resid_studentized_internal
    resid_studentized_external = _array(lambda c: c.studentized, "The same, with s from the rest.")
    sigma2_not_obsi = _array(lambda c: c.sigma**2, "s² without each row.")
    cov_ratio = _array(lambda c: c.covratio, "COVRATIO.")
    dfbeta = _array(lambda c: c.dfbeta, "Coefficients less those without each row.", True)
    dfbetas = _array(lambda c: c.dfbetas, "The same, in standard errors.", True)

    @property
    def params_not_obsi(self) -> Floats:
        """The coefficients without each row."""
        fit = self._deletion.fit
        return np.asarray(fit.solution.coefficients[fit.design.reported] - self.dfbeta)

    @property
    def cooks_distance(self) -> tuple[Floats, Floats]:
        """The distances, and their tail areas in F(k, n - k)."""
        scores, distances = self._deletion.fit.scores, self._read(lambda c: c.cooks_distance)
        return distances, special.fdtrc(scores.parameters, scores.df_resid, distances)

    @property
    def dffits(self) -> tuple[Floats, float]:
        """DFFITS, and its threshold."""
        return self._read(lambda c: c.dffits), thresholds(self._deletion.fit)["dffits"]

    @property
    def dffits_internal(self) -> tuple[Floats, float]:
        """The same, with s from all the rows."""
        values = self._read(lambda c: c.shift / c.scores.scale**0.5)
        return values, thresholds(self._deletion.fit)["dffits"]

    def summary_frame(self) -> pd.DataFrame:
        """The main measures under the data's index."""
        frame = self._deletion.per_row(
            lambda c: c.dfbetas, [f"dfb_{name}" for name in self._deletion.names]
        )
        return frame.assign(
            cooks_d=self.cooks_distance[0],
            standard_resid=self.resid_studentized_internal,
            hat_diag=self.hat_matrix_diag,
            dffits_internal=self.dffits_internal[0],
            student_resid=self.resid_studentized_external,
            dffits=self.dffits[0],
        )

    def as_table(self) -> Table:
        return Table.from_frame(
            self.summary_frame().iloc[:, -6:].drop(columns="dffits_internal"),
            title="Influence",
            max_rows=30,
        )

    def _read(self, measure: Callable[[Cases], Floats]) -> Floats:
        return np.array(self._deletion.per_row(measure))
