"""Fitted values and predictions, with intervals."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.data.frame import Frame
from regress.data.parts import Parts
from regress.data.rows import Rows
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

_INTERVALS = pd.Index(
    ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper"], object
)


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


class _Predicted(NamedTuple):
    """Of one partition. Rows with gaps, and those that the fit cannot determine, have NaN."""

    labels: pd.Index
    mean: Floats
    error: Floats
    df: Floats
    spread: Floats | float  # the variance of a new observation about its mean

    def intervals(self, alpha: float) -> pd.DataFrame:
        critical = t_critical(alpha, self.df)
        narrow, wide = critical * self.error, critical * np.sqrt(self.error**2 + self.spread)
        limits = [self.mean + margin for margin in (-narrow, narrow, -wide, wide)]
        table = np.array([self.mean, self.error, *limits]).T
        return pd.DataFrame(table, self.labels, _INTERVALS.view(), copy=False)


def predict(fit: Fitted, data: Any) -> Any:
    """The mean for each row of `data`, as a Series."""

    def means(frame: Frame) -> pd.Series:
        return pd.Series(_on_new_rows(fit, frame, None)[0], frame.index, copy=False)

    return new_data.read(fit.sample, data).concat(means)


def _on_new_rows(fit: Fitted, frame: Frame, variance: Variance | None) -> Floats:
    rows = new_data.encode(fit.sample, frame)
    known = _evaluate(fit, rows, variance)
    if rows.positions is None:
        return known
    table = np.full((len(known), len(frame)), np.nan)
    table[:, rows.positions] = known
    return table


def _evaluate(fit: Fitted, rows: Rows, variance: Variance | None) -> Floats:
    """The means and, given a `variance`, their errors and degrees of freedom."""
    scores, solution, design = fit.scores, fit.solution, fit.design
    table = np.empty((3 if variance else 1, len(rows)))
    estimable = np.ones(len(rows), bool)
    for span in design.spans(rows):
        block = design.block(rows, span)
        block.dense[:, -1] = 0  # the response
        codes = [rows.codes(effect, span) for effect in fit.sample.effects]
        if not codes:
            estimable[span] = solution.estimable(block)
        working = scores.matrix.working(block, codes)
        table[0, span] = -(working @ scores.residual)
        if scores.absorber:
            estimable[span] = scores.absorber.estimable(codes)
            if isinstance(fit, Fit):
                estimable[span] &= _obeys(fit, working, codes)
        if variance:
            gradient = working @ solution.spread(solution.bread)
            table[1:, span] = variance.errors(gradient), variance.dof(gradient)
    if not estimable.all():
        table[:, ~estimable] = np.nan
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
            size = sum(np.abs(mix @ table[:, own]) for table, own in tables)
            bound = conditioned.rounding.of(mix) / weight**0.5 + 2e-8 * size
            obeys &= np.abs(working @ mix) <= bound
    return obeys


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Tabular):
    """Predicted means with confidence intervals, and prediction intervals for new observations."""

    _parts: Parts[_Predicted]

    @classmethod
    def of(cls, fit: Fitted, variance: Variance, data: Any, weights: Any) -> "Prediction":
        if fit.sample.effects:
            raise RegressError(
                "Absorbed effects have no standard errors, so predictions have none. Use "
                "predict(), or enter the effects as C(...)."
            )

        def predicted(table: Floats, index: pd.Index, given: Any) -> _Predicted:
            mean, error, df = table
            spread = fit.scores.scale / new_data.weights(given, index)
            return _Predicted(index, mean, error, df, spread)

        def in_sample(rows: Rows) -> _Predicted:
            own = None if fit.sample.repeats_rows else rows.weights
            given = own if weights is None else weights
            return predicted(_evaluate(fit, rows, variance), rows.index, given)

        def on_frame(frame: Frame) -> _Predicted:
            given = frame.columns[weights] if isinstance(weights, str) else weights
            return predicted(_on_new_rows(fit, frame, variance), frame.index, given)

        if data is None:
            return cls(fit.sample.parts.map(in_sample))
        named = [weights] * isinstance(weights, str)
        return cls(new_data.read(fit.sample, data, *named).map(on_frame))

    @property
    def predicted_mean(self) -> Floats:
        return self._whole.mean.copy()

    @property
    def se_mean(self) -> Floats:
        return self._whole.error.copy()

    @property
    def se_obs(self) -> Floats:
        return np.sqrt(self._whole.error**2 + self._whole.spread)

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """For the mean or, with `obs`, for a new observation."""
        table = self._whole.intervals(alpha).to_numpy()
        return np.array(table[:, 4:] if obs else table[:, 2:4])

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The means, their errors and both kinds of interval."""
        return self._parts.concat(lambda part: part.intervals(alpha))

    def as_table(self) -> Table:
        frame = self._parts.first(lambda part: part.intervals(0.05))
        return Table.from_frame(frame, title="Predictions, with 95% intervals")

    @property
    def _whole(self) -> _Predicted:
        return self._parts.local("An array of predictions")
