"""A fit with its covariance: the estimates, and how to change the covariance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from regress.covariance.base import Covariance
from regress.covariance.classical import Classical
from regress.covariance.options import configure, several
from regress.covariance.variance import Variance
from regress.data.ledger import Ledger
from regress.errors import warn
from regress.estimation.fit import Fit
from regress.inference.coefficients import Coefficients
from regress.reporting.covariances import compare_errors
from regress.reporting.notes import about_covariance
from regress.results.inputs import Inputs
from regress.results.reported import Reported
from regress.tables import Table

R = TypeVar("R", bound="Core")  # editors read `Self` as this class, not as the results type


@dataclass(frozen=True, repr=False, eq=False)
class Core(Reported):
    model: Inputs
    _fit: Fit
    _covariance: Covariance
    _variance: Variance

    @classmethod
    def _of(cls, model: Inputs, fit: Fit, covariance: Covariance) -> Self:
        if fit.scores.df_resid > 0:
            variance = covariance.variance(fit.scores)
        else:
            variance = Variance(root=np.full((fit.scores.rank, 1), np.nan), df=0, label="none")
        results = cls(replace(model, _fitted=fit.sample), fit, covariance, variance)
        if not isinstance(covariance, Classical):  # which leaves no error undefined
            for note in about_covariance(fit, results._coefficients):
                warn(note)
        return results

    @cached_property
    def _coefficients(self) -> Coefficients:  # type: ignore[override]
        return self._fit.coefficients(self._variance)

    @property
    def sample(self) -> Ledger:
        """The rows `used`, and those `dropped`, by reason."""
        ledger = self._fit.sample.ledger
        return Ledger(ledger.total, dict(ledger.dropped))

    @property
    def omitted(self) -> dict[str, str]:
        """Each collinear column, with its dependency in words."""
        return dict(self._fit.omitted)

    @property
    def filled(self) -> dict[str, int]:
        """Under `missing="indicator"`, the rows that were filled in each regressor."""
        return dict(self._fit.sample.filled)

    @property
    def cov_type(self) -> str:
        """The covariance's name."""
        return self._covariance.name

    @property
    def use_t(self) -> bool:
        """Whether tests and intervals use Student's t rather than the normal."""
        return self._variance.use_t

    def with_cov(
        self: R,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        **options: Any,
    ) -> R:
        """The same fit under another covariance, with no refit. The arguments are `fit`'s."""
        options.setdefault("conventions", self._covariance.conventions)
        sample = self._fit.sample
        source, covariance = configure(sample.spec, cov_type, cov_kwds, use_t=use_t, **options)
        fit = self._fit.on(sample.with_columns(source, covariance.needs))
        return self._of(self.model, fit, covariance)

    def get_robustcov_results(
        self: R, cov_type: str = "HC1", use_t: bool | None = None, **options: Any
    ) -> R:
        """statsmodels' spelling of `with_cov`. It keeps this fit's choice of t or z."""
        return self.with_cov(cov_type, use_t=self.use_t if use_t is None else use_t, **options)

    def compare_cov(self, *cov_types: str | Mapping[str, Any], **options: Any) -> Table:
        """Standard errors side by side, with each one's ratio to the first.

        Each covariance is a name, or a dict of `with_cov`'s arguments. Options such as `cluster=`
        go to those that take them. By default, classical errors stand beside this fit's, or HC1.
        """
        fits = self._under(cov_types, options)
        return compare_errors({name: fit._coefficients for name, fit in fits.items()})

    def _under(
        self, cov_types: Sequence[str | Mapping[str, Any]], options: Mapping[str, Any]
    ) -> dict[str, Self]:
        """This fit under each of several covariances, by distinct names."""
        requests = several(cov_types, options, self._covariance)
        fits = [self if request is None else self.with_cov(**request) for request in requests]
        names = [fit.cov_type for fit in fits]
        return {
            f"{name} {names[:i].count(name) + 1}" if names.count(name) > 1 else name: fit
            for i, (name, fit) in enumerate(zip(names, fits, strict=True))
        }

    @property
    def HC0_se(self) -> pd.Series:
        """White's standard errors, whatever this fit's covariance."""
        return self.with_cov("HC0").bse

    @property
    def HC1_se(self) -> pd.Series:
        """White's standard errors with the factor n / (n - k)."""
        return self.with_cov("HC1").bse

    @property
    def HC2_se(self) -> pd.Series:
        """Standard errors from squared residuals over 1 - leverage."""
        return self.with_cov("HC2").bse

    @property
    def HC3_se(self) -> pd.Series:
        """Standard errors from squared leave-one-out residuals."""
        return self.with_cov("HC3").bse
