"""Diagnosis, feasible GLS and simulation."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from regress import diagnostics, estimation, reporting
from regress.design.scope import caller
from regress.errors import RegressError, choose
from regress.estimation.fit import Fit
from regress.results.core import Core, R


class NoRhoError(RegressError, AttributeError):
    """Also an AttributeError, so that `hasattr` and tab completion work."""


class Checks(Core):
    def diagnose(self, alpha: float = 0.05) -> reporting.diagnosis.Diagnosis:
        """A report on the six assumptions and the three data problems, with tests at `alpha`.

        It gives the evidence, what follows from it, and the call that deals with it.
        """
        return reporting.examination.diagnose(self._fit, self._covariance, alpha)

    def fgls(
        self: R,
        errors: str = "heteroskedastic",
        variables: str | None = None,
        *,
        rho: float | None = None,
        iterate: bool = True,
    ) -> R:
        """Fit again by feasible GLS, on the same rows and with the same kind of covariance.

        Args:
            errors: "heteroskedastic", with a log variance that is linear in `variables`; or
                "ar1", for Prais-Winsten along the model's `time` and `unit`.
            variables: A formula's right side, such as `"log(x)"`; by default, the regressors.
            rho: The errors' autocorrelation, if it is known.
            iterate: Whether to re-estimate rho until it settles, or stop after one step.
        """
        is_serial = choose("errors", errors, ("heteroskedastic", "ar1")) == "ar1"
        if variables is not None if is_serial else (rho is not None or not iterate):
            raise RegressError(
                "variables= goes with 'heteroskedastic'; rho= and iterate=, with 'ar1'."
            )
        fit: Fit = (
            estimation.feasible.prais_winsten(self._fit, rho, iterate)
            if is_serial
            else estimation.feasible.reweighted(self._fit, variables, caller())
        )
        return self._of(replace(self.model, _spec=fit.sample.spec), fit, self._covariance)

    @property
    def rho(self) -> float:
        """The errors' autocorrelation, after `fgls("ar1")`."""
        if not isinstance(self._fit, estimation.feasible.Autoregressive):
            raise NoRhoError("Only a fit from fgls('ar1') has a rho.")
        return self._fit.rho

    def simulate(
        self,
        *cov_types: str | Mapping[str, Any],
        reps: int = 1000,
        params: Any = None,
        errors: str | Callable[..., Any] = "normal",
        regressors: str | Callable[..., Any] = "fixed",
        sigma: float | None = None,
        rho: float | None = None,
        df: float | None = None,
        alpha: float = 0.05,
        seed: Any = None,
        **options: Any,
    ) -> diagnostics.simulation.Simulation:
        """A Monte Carlo experiment: how do the estimates and each covariance fare on this design?

        Args:
            *cov_types: The covariances to try, as for `compare_cov`.
            reps: The number of samples to draw.
            params: The true coefficients, as a dict by name or in order; by default, this fit's.
            errors: "normal", "heavy-tailed", "heteroskedastic", "autocorrelated", "clustered"
                (in `cluster=` or the fit's clusters), or a function `(rng, data)` that returns
                one sample's errors.
            regressors: "fixed"; "resample", to draw the fit's rows with replacement; or a
                function `(rng, n)` that returns a dict of new columns for one sample.
            sigma: The errors' standard deviation; by default, this fit's s.
            rho: The correlation between neighbours in time, or within a cluster; 0.5 by default.
            df: The degrees of freedom of heavy-tailed errors, which are Student's t; 3 by default.
            alpha: The level of the tests and intervals.
            seed: An integer or a numpy Generator.
            **options: For the covariances that take them, such as `cluster=` or `maxlags=`.
        """
        own = self
        if errors == "clustered" and "cluster" in options:  # whether or not a covariance takes it
            own = self.with_cov(cluster=options.pop("cluster"))
        fits = own._under(cov_types, options)
        known = [(fit._fit, fit._covariance) for fit in (own, *fits.values())]
        scenario = diagnostics.scenario.Scenario.of(
            known, errors, regressors, sigma=sigma, rho=rho, df=df
        )
        candidates = dict(zip(fits, known[1:], strict=True))
        return diagnostics.simulation.simulate(
            scenario, self.params, candidates, reps, params, alpha, seed
        )
