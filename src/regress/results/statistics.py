"""Sums of squares, measures of fit, residuals and predictions."""

import math
from functools import cached_property, partial
from typing import Any

import pandas as pd

from regress.effects import predictions
from regress.estimation.goodness import Goodness
from regress.results.core import Core


class Statistics(Core):
    @cached_property
    def _goodness(self) -> Goodness:
        return Goodness(self._fit, self._coefficients)

    @property
    def nobs(self) -> int:
        """The rows used or, under frequency weights, the sum of their weights."""
        return self._fit.scores.nobs

    @property
    def df_model(self) -> int:
        """The number of slopes estimated."""
        return self._goodness.df_model

    @property
    def df_resid(self) -> int:
        """n - k, where k counts absorbed effects."""
        return self._fit.scores.df_resid

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals."""
        return self._fit.scores.ssr

    @property
    def ess(self) -> float:
        """The explained sum of squares."""
        return self._fit.tss - self.ssr

    @property
    def scale(self) -> float:
        """s², the estimated variance of the errors."""
        return self._fit.scores.scale

    mse_resid = scale

    @property
    def rsquared(self) -> float:
        """R²; uncentred if the model does not span a constant."""
        return self._goodness.rsquared

    @property
    def rsquared_adj(self) -> float:
        """R², adjusted for the number of coefficients."""
        return self._goodness.rsquared_adj

    @property
    def rsquared_within(self) -> float:
        """R² of what the absorbed effects leave; NaN without them."""
        return self._goodness.rsquared_within

    @property
    def fvalue(self) -> float:
        """The F statistic for all slopes being zero, under the fit's covariance."""
        return self._goodness.overall.statistic

    @property
    def f_pvalue(self) -> float:
        """The p-value of `fvalue`."""
        return self._goodness.overall.pvalue

    @property
    def llf(self) -> float:
        """The log-likelihood under normal errors."""
        return self._goodness.llf

    @property
    def aic(self) -> float:
        """Akaike's information criterion."""
        return self._goodness.criterion(2)

    @property
    def bic(self) -> float:
        """Schwarz's information criterion."""
        return self._goodness.criterion(math.log(self.nobs))

    @property
    def condition_number(self) -> float:
        """The design's largest singular value over its smallest, in the data's own units."""
        return self._goodness.condition_number

    @property
    def resid(self) -> pd.Series:
        """The unweighted residuals, under the data's index."""
        return self._fit.sample.per_row(partial(predictions.residuals, self._fit))

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted values, absorbed effects included, under the data's index."""
        return self._fit.sample.per_row(partial(predictions.fitted_values, self._fit))

    def predict(self, exog: Any = None) -> pd.Series:
        """The predicted mean for each row of new data, with NaN where a regressor is missing."""
        if exog is None:
            return self.fittedvalues
        return predictions.predict(self._fit, exog)

    def get_prediction(self, exog: Any = None, weights: Any = None) -> predictions.Prediction:
        """Predictions with confidence and prediction intervals: see its `summary_frame()`.

        A new observation's variance is s² over its weight, which is 1 unless given.
        """
        return predictions.Prediction.of(self._fit, self._variance, exog, weights)
