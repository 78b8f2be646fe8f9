"""The influence measures as statsmodels names them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from regress.diagnostics.flags import thresholds
from regress.diagnostics.influence import Cases
from regress.numerics import Floats
from regress.tables import Table, Tabular


def _array(measure: Callable[[Cases], Floats], doc: str) -> property:
    return property(lambda self: np.array(measure(self._cases)), doc=doc)


@dataclass(frozen=True, repr=False, eq=False)
class OLSInfluence(Tabular):
    """Arrays with an entry for each row used. Unlike statsmodels', they honour weights."""

    _cases: Cases

    hat_matrix_diag = _array(lambda c: c.leverage, "Leverage, h.")
    hat_diag_factor = _array(lambda c: c.leverage / c.spare, "h / (1 - h).")
    resid_press = _array(lambda c: c.press / c.root_weight, "Leave-one-out residuals.")
    influence = _array(lambda c: (c.press - c.residual) / c.root_weight, "Shifts in fitted values.")
    resid_studentized_internal = _array(lambda c: c.standardized, "Residuals over their errors.")
    resid_studentized = resid_studentized_internal
    resid_studentized_external = _array(lambda c: c.studentized, "The same, with s from the rest.")
    sigma2_not_obsi = _array(lambda c: c.scale, "s² without each row.")
    cov_ratio = _array(lambda c: c.covratio, "COVRATIO.")
    dfbeta = _array(lambda c: c.dfbeta, "Coefficients less those without each row.")
    dfbetas = _array(lambda c: c.dfbetas, "The same, in standard errors.")

    @property
    def params_not_obsi(self) -> Floats:
        """The coefficients without each row."""
        fit = self._cases.fit
        return fit.solution.coefficients[fit.design.reported] - self._cases.dfbeta

    @property
    def cooks_distance(self) -> tuple[Floats, Floats]:
        """The distances, and their tail areas in F(k, n - k)."""
        scores, distances = self._cases.scores, self._cases.cooks_distance
        return distances, special.fdtrc(scores.parameters, scores.df_resid, distances)

    @property
    def dffits(self) -> tuple[Floats, float]:
        """DFFITS, and its threshold."""
        return self._cases.dffits, thresholds(self._cases.fit)["dffits"]

    @property
    def dffits_internal(self) -> tuple[Floats, float]:
        """The same, with s from all the rows."""
        return self._cases.shift / self._cases.scores.scale**0.5, self.dffits[1]

    def summary_frame(self) -> pd.DataFrame:
        """The main measures under the data's index."""
        design, measures = self._cases.fit.design, self._measures()
        names = [*(f"dfb_{design.names[j]}" for j in design.reported), *measures]
        table = np.vstack([self._cases.dfbetas.T, *measures.values()]).T
        return pd.DataFrame(table, self._cases.rows.index, names, copy=False)

    def as_table(self) -> Table:
        frame = pd.DataFrame(self._measures(), self._cases.rows.index)
        return Table.from_frame(
            frame.drop(columns="dffits_internal"), title="Influence", max_rows=30
        )

    def _measures(self) -> dict[str, Floats]:
        cases = self._cases
        return {
            "cooks_d": cases.cooks_distance,
            "standard_resid": cases.standardized,
            "hat_diag": cases.leverage,
            "dffits_internal": self.dffits_internal[0],
            "student_resid": cases.studentized,
            "dffits": cases.dffits,
        }
