"""Fitted values and predictions, with intervals."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.data.parts import Parts
from regress.data.rows import Rows
from regress.data.source import Frame
from regress.design import new_data
from regress.design.design import Design
from regress.design.sample import Sample
from regress.errors import RegressError, count, warn
from regress.estimation.fit import Fit
from regress.numerics import Bools, Floats, Ints
from regress.numerics.blocks import Block
from regress.numerics.distributions import t_critical
from regress.numerics.solution import Solution
from regress.tables import Table, Tabular


class Fitted(Protocol):
    """What predictions need of a fit, by least squares or ridge."""

    @property
    def scores(self) -> Scores: ...
    @property
    def solution(self) -> Solution: ...
    @property
    def sample(self) -> Sample: ...
    @property
    def design(self) -> Design: ...


def residuals(fit: Fitted, rows: Rows) -> Floats:
    matrix = fit.matrix if isinstance(fit, Fit) else fit.scores.matrix
    return matrix.times(rows, fit.scores.residual)


def fitted_values(fit: Fitted, rows: Rows) -> Floats:
    return rows.values(fit.design.formula.response.label) - residuals(fit, rows)


def predict(fit: Fitted, data: Any, variance: Variance | None = None) -> Any:
    """A frame with `mean` and, given a `variance`, its `error` and `df`. Rows with gaps get NaN."""
    return _tables(fit, data, variance).concat(lambda table: table)


def _tables(
    fit: Fitted, data: Any, variance: Variance | None, weights: Any = 1
) -> Parts[pd.DataFrame]:
    columns = ["mean", "error", "df"][: 3 if variance else 1]

    def in_sample(rows: Rows) -> pd.DataFrame:
        table = pd.DataFrame(_evaluate(fit, rows, variance), rows.index, columns, copy=False)
        own = 1 if rows.weights is None or fit.sample.repeats_rows else rows.weights
        return weighed(table, own if weights is None else weights)

    def on_frame(frame: Frame) -> pd.DataFrame:
        rows = new_data.encode(fit.sample, frame)
        table = _evaluate(fit, rows, variance)
        if rows.positions is not None:
            table, known = np.full((len(frame), len(columns)), np.nan), table
            table[rows.positions] = known
        given = frame.columns[weights] if isinstance(weights, str) else weights
        return weighed(pd.DataFrame(table, frame.index, columns, copy=False), given)

    def weighed(table: pd.DataFrame, given: Any) -> pd.DataFrame:
        if variance:
            table["spread"] = fit.scores.scale / new_data.weights(given, table.index)
        return table

    if data is None:
        return fit.sample.parts.map(in_sample)
    return new_data.read(fit.sample, data, *[weights] * isinstance(weights, str)).map(on_frame)


def _evaluate(fit: Fitted, rows: Rows, variance: Variance | None) -> Floats:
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
            if isinstance(fit, Fit):
                estimable[span] &= _obeys(fit, working, codes)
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


def _obeys(fit: Fit, working: Block, codes: list[Ints]) -> Bools:
    """Whether rows, less their effects, keep the dependencies that the sample had."""
    conditioned, obeys = fit.conditioned, np.ones(len(working), bool)
    weight = conditioned.moments.weight / fit.sample.ledger.used
    for column, mix in conditioned.sweeps[0].dependent.items():
        if column != fit.design.response:
            tables = zip(fit.scores.matrix.effects, codes, strict=True)
            parts = np.array([working @ mix, *(-mix @ table[:, own] for table, own in tables)])
            bound = conditioned.rounding.of(mix) / weight**0.5 + 1e-8 * np.abs(parts).sum(axis=0)
            obeys &= np.abs(parts.sum(axis=0)) <= bound
    return obeys


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Tabular):
    """Predicted means with confidence intervals, and prediction intervals for new observations."""

    _tables: Parts[pd.DataFrame]  # mean, error, df, and a new observation's variance

    @classmethod
    def of(cls, fit: Fitted, variance: Variance, data: Any, weights: Any) -> "Prediction":
        if fit.sample.effects:
            raise RegressError(
                "Absorbed effects have no standard errors, so predictions have none. Use "
                "predict(), or enter the effects as C(...)."
            )
        return cls(_tables(fit, data, variance, weights))

    @property
    def predicted_mean(self) -> Floats:
        return self._array("mean")

    @property
    def se_mean(self) -> Floats:
        return self._array("error")

    @property
    def se_obs(self) -> Floats:
        return np.sqrt(self.se_mean**2 + self._array("spread"))

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """For the mean or, with `obs`, for a new observation."""
        frame = _with_intervals(self._tables.local("An array of intervals"), alpha)
        return frame.to_numpy()[:, 4:] if obs else frame.to_numpy()[:, 2:4]

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The means, their errors and both kinds of interval."""
        return self._tables.concat(partial(_with_intervals, alpha=alpha))

    def as_table(self) -> Table:
        frame = self._tables.first(partial(_with_intervals, alpha=0.05))
        return Table.from_frame(frame, title="Predictions, with 95% intervals")

    def _array(self, column: str) -> Floats:
        return np.array(self._tables.local("An array of predictions")[column])


def _with_intervals(table: pd.DataFrame, alpha: float) -> pd.DataFrame:
    mean, error, df, spread = table.to_numpy().T
    columns, critical = {"mean": mean, "mean_se": error}, t_critical(alpha, df)
    for name, margin in ("mean", critical * error), ("obs", critical * np.sqrt(error**2 + spread)):
        columns |= {f"{name}_ci_lower": mean - margin, f"{name}_ci_upper": mean + margin}
    return pd.DataFrame(columns, table.index)
