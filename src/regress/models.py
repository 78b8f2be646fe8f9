"""Where every analysis starts: `ols`, `wls` and `iv`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from regress import results
from regress.covariance.base import Covariance
from regress.covariance.options import configure
from regress.design.sample import Sample
from regress.design.scope import caller
from regress.design.specification import Specification
from regress.errors import RegressError, choose, warn
from regress.estimation.fit import Fit
from regress.estimation.instruments import METHODS, instrumental_variables
from regress.estimation.least_squares import least_squares
from regress.reporting.notes import about_fit
from regress.results import Results
from regress.results.inputs import Inputs

_SOLVERS = ("pinv", "qr")  # statsmodels' choices, which are passed over: the engine makes its own


class Model(Inputs):
    """A linear model that is ready to `fit`."""

    def fit(
        self,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        *,
        cluster: Any = None,
        maxlags: int | None = None,
        conventions: str = "stata",
        on_collinear: str = "drop",
        **options: Any,
    ) -> Results:
        """Estimate the coefficients and their covariance.

        Args:
            cov_type: "nonrobust", "HC0" to "HC5", "cluster", "CR2", "CR3", "HAC", "DK" or "conley".
                The default is "cluster" with `cluster=`, "HC1" with sampling weights, and
                otherwise "nonrobust".
            cov_kwds: The covariance's options as statsmodels takes them.
            use_t: Student's t if true and the normal if false; by default, as `conventions` has it.
            cluster: A column's name, a Series or an array, or a list of them.
            maxlags: The last lag that HAC and DK allow for.
            conventions: "stata", or "statsmodels" for that package's small-sample choices.
            on_collinear: "drop" omits a collinear column with a warning; "raise" refuses;
                "ridge" returns a labelled `RidgeResults` instead, only if there is such a column.
            **options: The covariance's own: `kernel` and `bandwidth` for HAC and DK;
                `lat`, `lon` and `cutoff_km` for Conley.
        """
        on_collinear = choose("on_collinear", on_collinear, ("drop", "ridge", "raise"))
        if options.get("method") in _SOLVERS:
            del options["method"]
        source, covariance = configure(
            self._spec,
            cov_type,
            cov_kwds,
            use_t=use_t,
            cluster=cluster,
            maxlags=maxlags,
            conventions=conventions,
            **options,
        )
        sample = Sample.draw(self._spec.on(source), covariance.needs)
        estimate = (
            partial(results.ridge.fallback, self) if on_collinear == "ridge" else self._estimate
        )
        fit = estimate(sample, covariance)
        if not isinstance(fit, Fit):
            return cast(Results, fit)  # only on request, so editors should go on offering Results
        if fit.omitted and on_collinear == "raise":
            raise RegressError(
                f"The regressors are collinear: {'; '.join(fit.omitted.values())}. Remove one, or "
                "use on_collinear='drop' or 'ridge'."
            )
        for note in about_fit(fit):
            warn(note)
        return Results._of(self, fit, covariance)

    def _estimate(self, sample: Sample, covariance: Covariance) -> Fit:
        return least_squares(sample)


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


def ols(
    formula: str,
    data: Any,
    subset: Any = None,
    *,
    weights: Any = None,
    weight_type: str = "analytic",
    missing: str = "drop",
    time: Any = None,
    unit: Any = None,
) -> Model:
    """A linear model, to be fitted by least squares.

    Args:
        formula: Such as `"y ~ x + I(x**2) + C(g) | firm + year"`. It is code, and can use the
            caller's functions and constants.
        data: A pandas, polars or Dask frame, or an Arrow table. It is never changed.
        subset: A boolean mask, or a pandas query such as `"age >= 25"`.
        weights: A column's name, a Series (aligned on its index) or an array.
        weight_type: "analytic" (inverse variances), "frequency" (repeated rows) or "sampling".
        missing: "drop" rows with gaps, "raise", or fill regressors and add an "indicator".
        time: Orders the rows, for `lag`, `lead`, `diff`, HAC and tests of serial correlation.
        unit: The panel's units, within which `time` runs.
    """
    spec = Specification.of(
        formula, data, caller(), subset, weight_type, missing, weights=weights, time=time, unit=unit
    )
    if spec.formula.endogenous:
        raise RegressError("A formula with instruments, [d ~ z], is fitted by rg.iv.")
    return Model(spec)


def wls(formula: str, data: Any, weights: Any = None, subset: Any = None, **options: Any) -> Model:
    """statsmodels' spelling of `ols(..., weights=)`."""
    return ols(formula, data, subset, weights=weights, **options)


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
