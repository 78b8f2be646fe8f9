"""Fitted values and predictions, with intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.covariance.variance import Variance
from regress.data.rows import Rows
from regress.data.source import Frame
from regress.design import new_data
from regress.errors import RegressError, count, warn
from regress.estimation.fit import Fit
from regress.numerics import Floats
from regress.numerics.distributions import t_critical
from regress.tables import Table, Tabular


def residuals(fit: Fit, rows: Rows) -> Floats:
    return fit.scores.matrix.times(rows, fit.scores.residual)


def fitted_values(fit: Fit, rows: Rows) -> Floats:
    return rows.values(fit.design.formula.response.label) - residuals(fit, rows)


def predict(fit: Fit, data: Any, variance: Variance | None = None) -> Any:
    """A frame with `mean` and, given a `variance`, its `error` and `df`. Rows with gaps get NaN."""
    columns = ["mean", "error", "df"][: 3 if variance else 1]
    if data is None:
        return fit.sample.per_row(lambda rows: _evaluate(fit, rows, variance), columns)

    def on_frame(frame: Frame) -> pd.DataFrame:
        rows = new_data.encode(fit.sample, frame)
        table = _evaluate(fit, rows, variance)
        if rows.positions is not None:
            table, known = np.full((len(frame), len(columns)), np.nan), table
            table[rows.positions] = known
        return pd.DataFrame(table, frame.index, columns, copy=False)

    return new_data.read(fit.sample, data).concat(on_frame)


def _evaluate(fit: Fit, rows: Rows, variance: Variance | None) -> Floats:
    scores, solution, design = fit.scores, fit.solution, fit.design
    table = np.empty((len(rows), 3 if variance else 1), order="F")
    estimable = np.ones(len(rows), bool)
    effects = [scores.residual @ own for own in scores.matrix.effects]
    for span in design.spans(rows):
        block = design.block(rows, span)
        block.dense[:, -1] = 0  # the response
        codes = [rows.codes(effect, span) for effect in fit.sample.effects]
        if not effects:
            estimable[span] = solution.estimable(block)
        working = solution.basis.apply(block)
        table[span, 0] = -(working @ scores.residual)
        if scores.absorber:
            table[span, 0] += sum(own.take(c) for own, c in zip(effects, codes, strict=True))
            estimable[span] = scores.absorber.estimable(codes)
        if variance:
            gradient = working @ solution.spread(solution.bread)
            table[span, 1] = np.linalg.norm(variance.roots(gradient), axis=1)
            table[span, 2] = variance.dof(gradient)
    if not estimable.all():
        table[~estimable] = np.nan
        warn(
            f"The prediction is NaN in {count((~estimable).sum(), 'row')} that the fit cannot "
            "determine, because regressors or effects were collinear in its sample."
        )
    return table


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Tabular):
    """Predicted means with confidence intervals, and prediction intervals for new observations."""

    _table: Any  # mean, error, df
    var_resid: Any  # the variance of a new observation about its mean

    @classmethod
    def of(cls, fit: Fit, variance: Variance, data: Any, weights: Any) -> "Prediction":
        if fit.sample.effects:
            raise RegressError(
                "Absorbed effects have no standard errors, so predictions have none. Use predict(), "
                "or enter the effects as C(...)."
            )
        table = predict(fit, data, variance)
        if (
            weights is None
            and data is None
            and fit.sample.spec.weights
            and not fit.sample.repeats_rows
        ):
            weights = fit.sample.per_row(lambda rows: np.asarray(rows.weights))
        elif weights is not None:
            weights = new_data.weights(
                weights, fit.sample.spec.source if data is None else data, table.index
            )
        return cls(table, fit.scores.scale / (1 if weights is None else weights))

    @property
    def predicted_mean(self) -> Floats:
        return np.array(self._table["mean"])

    @property
    def se_mean(self) -> Floats:
        return np.array(self._table["error"])

    @property
    def se_obs(self) -> Floats:
        return np.sqrt(self.se_mean**2 + np.asarray(self.var_resid))

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """For the mean or, with `obs`, for a new observation."""
        margin = t_critical(alpha, np.asarray(self._table["df"])) * (
            self.se_obs if obs else self.se_mean
        )
        return np.column_stack([self.predicted_mean - margin, self.predicted_mean + margin])

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        table = np.column_stack(
            [
                self.predicted_mean,
                self.se_mean,
                self.conf_int(False, alpha),
                self.conf_int(True, alpha),
            ]
        )
        columns = [
            "mean",
            "mean_se",
            "mean_ci_lower",
            "mean_ci_upper",
            "obs_ci_lower",
            "obs_ci_upper",
        ]
        return pd.DataFrame(table, self._table.index, columns)

    def as_table(self) -> Table:
        return Table.from_frame(self.summary_frame(), title="Predictions, with 95% intervals")
