"""Models with endogenous regressors: `iv`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from regress.covariance.base import Covariance
from regress.covariance.options import configure
from regress.design.sample import Sample
from regress.design.specification import Specification
from regress.errors import RegressError, choose, warn
from regress.estimation.fit import Fit
from regress.estimation.instruments import METHODS, instrumental_variables
from regress.models import Model, caller
from regress.reporting.notes import about_fit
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
        model = replace(self, _method=method)
        if hasattr(Model, "_estimate"):
            return Model.fit(model, cov_type, cov_kwds, use_t, **options)
        on_collinear = options.pop("on_collinear", "drop")
        source, covariance = configure(self._spec, cov_type, cov_kwds, use_t=use_t, **options)
        fit = model._estimate(Sample.draw(self._spec.on(source), covariance.needs), covariance)
        if fit.omitted and on_collinear == "raise":
            raise RegressError(f"The regressors are collinear: {'; '.join(fit.omitted.values())}.")
        for note in about_fit(fit):
            warn(note)
        return Results._of(model, fit, covariance)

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
