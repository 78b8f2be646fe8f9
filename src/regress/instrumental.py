"""Models with endogenous regressors: `iv`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from regress.covariance.base import Covariance
from regress.design.sample import Sample
from regress.design.scope import caller
from regress.design.specification import Specification
from regress.errors import RegressError, choose
from regress.estimation.fit import Fit
from regress.estimation.instruments import METHODS, instrumental_variables
from regress.models import Model
from regress.results import Results


@dataclass(frozen=True, repr=False, eq=False)
class InstrumentedModel(Model):
    """A linear model with instruments that is ready to `fit`."""

    _method: str = "2SLS"

    def fit(
        self,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        *,
        method: str = "2sls",
        **options: Any,
    ) -> Results:
        """Estimate the coefficients and their covariance. Other arguments are as for `ols`.

        Args:
            method: "2sls", "liml" or "gmm". Two-step GMM weighs its moments by the chosen
                covariance, which is "HC1" by default.
        """
        method = choose("method", method, METHODS)
        given = {**options, **(cov_kwds or {})}
        is_clustered = any(given.get(key) is not None for key in ("cluster", "groups"))
        if method == "GMM" and cov_type is None and not is_clustered:
            cov_type = "HC1"
        if str(options.get("on_collinear")).casefold() == "ridge":
            raise RegressError("Ridge takes no instruments. Use on_collinear='drop' or 'raise'.")
        return Model.fit(replace(self, _method=method), cov_type, cov_kwds, use_t, **options)

    def _estimate(self, sample: Sample, covariance: Covariance) -> Fit:
        return instrumental_variables(sample, self._method, covariance)


def iv(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    weights: Any = None,
    weight_type: str = "analytic",
    missing: str = "drop",
    time: Any = None,
    unit: Any = None,
) -> InstrumentedModel:
    """A linear model with endogenous regressors. The arguments are those of `ols`.

    In `"y ~ x + [d1 + d2 ~ z1 + z2 + z3] | firm"`, d1 and d2 are endogenous, z1 to z3 are their
    excluded instruments, and the control x is its own instrument.
    """
    spec = Specification.of(
        formula, data, caller(), subset, weight_type, missing, weights=weights, time=time, unit=unit
    )
    if not spec.formula.endogenous:
        raise RegressError(
            "rg.iv needs instruments, as in 'y ~ x + [d ~ z]'. Without them, use rg.ols."
        )
    return InstrumentedModel(spec)
