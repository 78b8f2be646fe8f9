"""The results of a ridge fit, and ridge as the fallback for a design without full rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from regress.covariance.base import Covariance
from regress.data.ledger import Ledger
from regress.design.sample import Sample
from regress.drawing import Axes, charts
from regress.effects import predictions
from regress.errors import count, listing, warn
from regress.estimation.fit import Fit
from regress.estimation.least_squares import least_squares
from regress.estimation.ridge import Ridge
from regress.estimation.ridge_penalty import penalty, trace
from regress.estimation.ridge_spectrum import Spectrum, Tall
from regress.estimation.ridge_wide import Wide
from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.numerics import Floats
from regress.reporting.ridge import summarise_ridge
from regress.results.inputs import Inputs
from regress.tables import Table, Tabular


@dataclass(frozen=True, repr=False, eq=False)
class RidgeResults(Tabular):
    """A ridge fit. It is biased, and so has no tests or intervals.

    Attributes:
        model: The formula and its arrays.
        rule: What chose `alpha`: "gcv", "loo" or "hkb"; None if it was given.
    """

    model: Inputs
    rule: str | None
    _ridge: Ridge
    _plain: Estimates | None = None
    _notes: Sequence[str] = ()

    @classmethod
    def _of(
        cls,
        model: Inputs,
        spectrum: Spectrum,
        covariance: Covariance,
        alpha: Any,
        plain: Estimates | None = None,
        notes: Sequence[str] = (),
    ) -> "RidgeResults":
        value, rule = penalty(spectrum, alpha)
        ridge = Ridge(spectrum, value, covariance, None if plain is None else plain.variance)
        return cls(replace(model, _fitted=spectrum.sample), rule, ridge, plain, notes)

    @property
    def alpha(self) -> float:
        """The penalty on the squared coefficients of the standardised regressors."""
        return self._ridge.alpha

    @property
    def effective_df(self) -> float:
        """The trace of the hat matrix, without the intercept or absorbed effects."""
        return float(self._ridge.shares.sum())

    @property
    def params(self) -> pd.Series:
        """The coefficients, in the data's own units."""
        return pd.Series(self._ridge.coefficients, self._names, copy=True)

    @property
    def bse(self) -> pd.Series:
        """The coefficients' standard deviations about their biased means."""
        return pd.Series(self._ridge.errors, self._names, copy=True)

    def cov_params(self) -> pd.DataFrame:
        """The coefficients' covariance, of the same type as the fit's."""
        return pd.DataFrame(self._ridge.roots @ self._ridge.roots.T, self._names, self._names)

    def tidy(self) -> pd.DataFrame:
        """A row for each coefficient, with its standard error."""
        columns = {"estimate": self._ridge.coefficients, "std_error": self._ridge.errors}
        return pd.DataFrame({"term": list(self._names), **columns})

    @property
    def nobs(self) -> int:
        """The rows used or, under frequency weights, the sum of their weights."""
        return self._ridge.spectrum.nobs

    @property
    def ssr(self) -> float:
        """The weighted sum of squared residuals."""
        return self._ridge.ssr

    @property
    def rsquared(self) -> float:
        """R²; uncentred without an intercept."""
        return self._ridge.rsquared

    @property
    def cov_type(self) -> str:
        """The covariance's name."""
        return self._ridge.covariance.name

    @property
    def sample(self) -> Ledger:
        """The rows `used`, and those `dropped`, by reason."""
        ledger = self._ridge.sample.ledger
        return Ledger(ledger.total, dict(ledger.dropped))

    @property
    def resid(self) -> pd.Series:
        """The unweighted residuals, under the data's index."""
        return self._ridge.sample.per_row(partial(predictions.residuals, self._ridge))

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted values, under the data's index."""
        return self._ridge.sample.per_row(partial(predictions.fitted_values, self._ridge))

    def predict(self, exog: Any = None) -> pd.Series:
        """The prediction for each row of new data, with NaN where a regressor is missing."""
        if exog is None:
            return self.fittedvalues
        return predictions.predict(self._ridge, exog)

    def path(self, alphas: Any = None, standardised: bool = False) -> pd.DataFrame:
        """The coefficients (columns) under each penalty (rows), by default over their whole range.

        `standardised` gives only the slopes, each per standard deviation of its regressor.
        """
        spectrum, alphas = self._ridge.spectrum, self._alphas(alphas)
        values = (
            spectrum.standardised_slopes(alphas) if standardised else spectrum.coefficients(alphas)
        )
        return pd.DataFrame(values, pd.Index(alphas, name="alpha"), self._names[-values.shape[1] :])

    def criteria(self, alphas: Any = None) -> pd.DataFrame:
        """For each penalty: `effective_df`, and the mean squared errors `gcv` and `loo`."""
        spectrum, alphas = self._ridge.spectrum, self._alphas(alphas)
        columns = {
            "effective_df": spectrum.shares(alphas).sum(axis=1),
            "gcv": spectrum.gcv(alphas),
            "loo": spectrum.leave_one_out(alphas),
        }
        return pd.DataFrame(columns, pd.Index(alphas, name="alpha"))

    def ridge(self, alpha: float | str = "gcv") -> "RidgeResults":
        """The same model under another penalty, with no refit."""
        spectrum, covariance = self._ridge.spectrum, self._ridge.covariance
        return self._of(self.model, spectrum, covariance, alpha, self._plain, self._notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the standardised `path`, with this penalty marked."""
        return charts.path(ax, self.path(standardised=True), self.alpha)

    def summary(self) -> Table:
        """The coefficients and their errors, beside those of least squares."""
        return summarise_ridge(self._ridge, self.rule, self._plain, self._notes)

    def as_table(self) -> Table:
        return self.summary()

    @cached_property
    def _names(self) -> Names:
        return Names.of(self.model.exog_names)

    def _alphas(self, given: Any) -> Floats:
        spectrum = self._ridge.spectrum
        if given is None:
            return trace(spectrum, self.alpha)
        return np.array([penalty(spectrum, alpha)[0] for alpha in np.array(given, object).flat])


def fallback(model: Inputs, sample: Sample, covariance: Covariance) -> Fit | RidgeResults:
    """Least squares if the design has full rank, and otherwise ridge, with a warning."""
    spectrum: Spectrum
    size, plain = len(sample.design.regressors), None
    if sample.ledger.used < size:
        spectrum = Wide(sample)
        why = f"there are {size:,} coefficients but only {count(sample.ledger.used, 'row')}"
    else:
        fit = least_squares(sample)
        if not fit.omitted:
            return fit
        spectrum, why = (
            Tall(fit),
            f"the regressors are collinear: {listing(fit.omitted.values())}",
        )
        if fit.scores.df_resid > 0:
            plain = fit.coefficients(covariance.variance(fit.scores))
    note = f"This is a ridge fit, not least squares, because {why}."
    warn(note)
    return RidgeResults._of(model, spectrum, covariance, "gcv", plain, [note])
