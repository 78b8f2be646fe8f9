"""Tests of the assumptions behind least squares, one by one; `fit.diagnose()` runs them together.

They keep their textbook definitions, whatever the fit's covariance. Those of serial correlation
follow the model's `time` and `unit`; without `time`, they take the rows as consecutive.
"""

from typing import Any

from regress.design.scope import caller
from regress.diagnostics import distribution, specification
from regress.diagnostics.serial import Residuals
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.inference.tests import Test
from regress.reporting.rank import Rank
from regress.results import Results

__all__ = [
    "breusch_godfrey",
    "breusch_pagan",
    "chow",
    "durbin_watson",
    "jarque_bera",
    "ljung_box",
    "rank",
    "reset",
    "white",
    "wooldridge",
]


def reset(fit: Results, power: int = 3) -> Test:
    """Ramsey's RESET: the F test for adding the fitted values' powers from 2 to `power`."""
    return specification.reset(_fitted(fit), power)


def chow(fit: Results, split: Any) -> Test:
    """Chow's F test that the coefficients are the same in every group of rows.

    `split` is a condition such as `"year >= 1980"`, or a column's name, a Series or an array of
    group labels. Absorbed effects stay common to the groups.
    """
    return specification.chow(_fitted(fit), split, caller())


def rank(fit: Results) -> Rank:
    """The design's `rank`, its `omitted` columns and its `condition_index`."""
    return Rank.of(_fitted(fit))


def breusch_pagan(fit: Results, variables: str | None = None) -> Test:
    """Koenker's form of the Breusch-Pagan test: n R² of the squared residuals on `variables`.

    They are a formula's right side, such as `"x + log(z)"`; by default, the fit's regressors.
    """
    return distribution.variance_test(_fitted(fit), variables, caller(), products=False)


def white(fit: Results, variables: str | None = None) -> Test:
    """White's test: as `breusch_pagan`, with the variables' squares and products as well."""
    return distribution.variance_test(_fitted(fit), variables, caller(), products=True)


def durbin_watson(fit: Results, alternative: str = "greater") -> Test:
    """The Durbin-Watson statistic, with a p-value for the fit's own design.

    The `alternative` is that the autocorrelation is "greater" or "less" than 0, or "two-sided".
    """
    return Residuals(_fitted(fit)).durbin_watson(alternative)


def breusch_godfrey(fit: Results, lags: int = 1) -> Test:
    """The Breusch-Godfrey LM test for autocorrelation up to `lags`. It allows a lagged response."""
    return Residuals(_fitted(fit)).breusch_godfrey(lags)


def ljung_box(fit: Results, lags: int | None = None) -> Test:
    """The Ljung-Box test up to `lags`: by default 10, or a fifth of a shorter series."""
    return Residuals(_fitted(fit)).ljung_box(lags)


def wooldridge(fit: Results) -> Test:
    """Wooldridge's test for autocorrelation in a panel, which unit effects do not distort."""
    return Residuals(_fitted(fit)).wooldridge()


def jarque_bera(fit: Results) -> distribution.Normality:
    """The Jarque-Bera test of normality, from the residuals' skewness and kurtosis."""
    return distribution.jarque_bera(_fitted(fit))


def _fitted(fit: Results) -> Fit:
    if not isinstance(fit, Results):
        raise RegressError(f"Pass the result of .fit(), not a {type(fit).__name__}.")
    return fit._fit
