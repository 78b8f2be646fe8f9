"""How simulated data come about: the regressors, and the errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from regress.covariance.base import Covariance
from regress.covariance.cluster import Clustered
from regress.data.frame import Frame
from regress.data.rows import Rows
from regress.design import new_data
from regress.design.matrix import Matrix
from regress.diagnostics.auxiliary import less_effects
from regress.diagnostics.serial import is_dynamic
from regress.diagnostics.stacking import Designs
from regress.errors import RegressError, choose, listing
from regress.estimation.fit import Fit
from regress.estimation.held import written_out
from regress.estimation.ordering import Ordering, carried
from regress.estimation.skedastic import precisions
from regress.numerics import Floats

# The kinds of errors, each with the option that shapes it.
KINDS = {
    "normal": None,
    "heavy-tailed": "df",
    "heteroskedastic": None,
    "autocorrelated": "rho",
    "clustered": "rho",
}


@dataclass(frozen=True)
class Scenario:
    """Arrays of errors have a row for each draw. The fit's frequency weights are written out."""

    fit: Fit
    errors: str | Callable[..., Any]
    regressors: str | Callable[..., Any]
    sigma: float | None
    rho: float
    df: float
    clusters: tuple[str, ...]

    @classmethod
    def of(
        cls, fits: Sequence[tuple[Fit, Covariance]], errors: Any, regressors: Any, **shape: Any
    ) -> "Scenario":
        """From one fit under some covariances, the first clustered of which gives the clusters.

        `shape` has sigma, rho and df, each None if not given.
        """
        clustered = [(fit, own.cluster) for fit, own in fits if isinstance(own, Clustered)]
        fit, clusters = clustered[0] if clustered else (fits[0][0], ())
        _check(fit)
        if not callable(errors):
            errors = choose("errors", errors, KINDS)
        if not callable(regressors):
            regressors = choose("regressors", regressors, ("fixed", "resample"))
        taken = () if callable(errors) else ("sigma", KINDS[errors])
        limits = {"sigma": (0, np.inf), "rho": (-1, 1), "df": (2, np.inf)}
        for name, value in shape.items():
            low, high = limits[name]
            if value is not None and name not in taken:
                raise RegressError(f"These errors do not take {name}=. Leave it out.")
            if value is not None and not (isinstance(value, Real) and low < float(value) < high):
                raise RegressError(f"{name}={value!r} must lie strictly between {low} and {high}.")
        rho, df = 0.5 if shape["rho"] is None else shape["rho"], shape["df"] or 3
        if errors == "clustered" and (not clusters or rho < 0):
            raise RegressError("Clustered errors need cluster=, and a rho of 0 or more.")
        sigma = shape["sigma"]
        if sigma is None and not callable(errors):
            sigma = fit.scores.scale**0.5
            if fit.sample.spec.weight_type == "sampling":
                sigma *= (fit.scores.nobs / fit.conditioned.moments.weight) ** 0.5
        fit = fit.on(written_out(fit.sample, "simulate"))
        return cls(fit, errors, regressors, sigma, rho, df, clusters)

    @cached_property
    def rows(self) -> Rows:
        return self.fit.sample.parts.local("simulate")

    @cached_property
    def weights(self) -> Floats:
        return self.rows.weights_or_ones

    @property
    def label(self) -> str:
        if callable(self.errors):
            return "from a function"
        option = KINDS[self.errors]
        shape = f", {option} = {getattr(self, option):g}" if option else ""
        apart = ", unrelated to the endogenous regressors" * bool(self.fit.scores.stages)
        return f"{self.errors}, sigma = {self.sigma:.4g}{shape}{apart}"

    def draw(self, rng: np.random.Generator, draws: int) -> tuple[Designs, Floats]:
        """The designs and the errors of some samples."""
        n, data = len(self.rows), None
        if self.regressors == "fixed":
            designs = self._fixed
        else:
            data = self._redraw(rng, draws)
            designs = self._evaluate(data, draws)
        if not callable(self.errors):
            scales = self.sigma / np.asarray(precisions(self.fit.sample, self.rows))
            return designs, self._standard(rng, draws, designs) * scales
        errors = np.empty((draws, n))
        for draw, row in enumerate(errors):
            own = self._data if data is None else data.iloc[draw * n : (draw + 1) * n]
            values = np.asarray(self.errors(rng, own))
            if (
                values.shape != (n,)
                or values.dtype.kind not in "fiub"
                or not np.isfinite(values).all()
            ):
                raise RegressError(
                    f"errors(rng, data) must return a finite number for each of the {n:,} rows."
                )
            row[:] = values
        return designs, errors

    def within(self, values: Floats) -> Floats:
        """Each vector along the last axis, less its absorbed effects."""
        if not self.fit.sample.effects:
            return values
        flat = values.reshape(-1, len(self.rows))
        net = less_effects(self.fit.scores, lambda _rows, span, _block: flat[:, span])
        parts = [net(self.rows, *own) for own in self.fit.scores.matrix.blocks(self.rows)]
        return np.hstack(parts).reshape(values.shape)

    def _standard(self, rng: np.random.Generator, draws: int, designs: Designs) -> Floats:
        """Errors whose variance averages 1."""
        size = (draws, len(self.rows))
        if self.errors == "heavy-tailed":
            return rng.standard_t(self.df, size) * np.sqrt(1 - 2 / self.df)
        errors = rng.standard_normal(size)
        if self.errors == "heteroskedastic":
            # Unlike one regressor's distance, this does not depend on their order or units.
            centred = designs.whitened - designs.whitened.mean(axis=2, keepdims=True)
            variances = (centred**2).sum(axis=1)
            if variances.sum() * self.weights.mean() < 1e-20:
                raise RegressError("Heteroskedastic errors need a regressor that varies.")
            errors *= np.sqrt(variances / variances.mean(axis=1, keepdims=True))
        elif self.errors == "clustered":
            errors *= np.sqrt(1 - self.rho)
            for name in self.clusters:
                shocks = rng.standard_normal((draws, len(self.fit.sample.groups[name,])))
                errors += (
                    np.sqrt(self.rho / len(self.clusters)) * shocks[:, self.rows.codes((name,))]
                )
        elif self.errors == "autocorrelated":
            carry = carried(self.rho, self._ordering.gaps)
            band = np.array([np.ones(len(carry)), -np.roll(carry, -1)])
            series = lapack.dtbtrs(band, (errors * np.sqrt(1 - carry**2)).T, uplo="L")[0]
            errors[:, self._ordering.order] = series.T
        return errors

    @cached_property
    def _ordering(self) -> Ordering:
        return Ordering.of(self.fit.sample, "simulating autocorrelated errors")

    @cached_property
    def _data(self) -> pd.DataFrame:
        """The fit's rows of the user's data. Only a function for the errors needs them all."""
        spec = self.fit.sample.spec
        names = {name: name for name in spec.source.names if callable(self.errors)}
        names |= spec.scope.columns
        frame = spec.source.parts(list(names.values())).local("simulate")
        data = Frame({n: frame.columns[held] for n, held in names.items()}, frame.index).to_pandas()
        return data.copy() if self.rows.positions is None else data.take(self.rows.positions)

    @cached_property
    def _gradient(self) -> Floats:
        """Of the coefficients, in the fit's own whitened coordinates."""
        solution = self.fit.solution
        return (
            solution.basis.matrix[np.sort(solution.kept)[:, None], solution.kept] @ solution.bread
        )

    @cached_property
    def _fixed(self) -> Designs:
        scores = self.fit.scores
        others = (scores.stages.regressors, scores.stages.instruments) if scores.stages else ()
        whitened, *stages = (
            scores.matrix.times(self.rows, own).T[None] for own in (scores.whitener, *others)
        )
        return Designs(self._gradient[None], bool(self.fit.sample.effects), whitened, tuple(stages))

    def _redraw(self, rng: np.random.Generator, draws: int) -> pd.DataFrame:
        """The data of several samples, one beneath another."""
        n = len(self.rows)
        if not callable(self.regressors):
            return self._data.take(rng.integers(n, size=draws * n))
        spec = self.fit.sample.spec
        used = {v: 0 for own in spec.formula.factors[1:] for v in spec.scope.variables[own.label]}
        new = _stacked([self.regressors(rng, n) for _ in range(draws)], n, list(used))
        return self._data.take(np.tile(np.arange(n), draws)).assign(**new)

    def _evaluate(self, data: pd.DataFrame, draws: int) -> Designs:
        """Whiten each sample anew. The fit's whitening comes first, so all are well conditioned."""
        fit, sample, n = self.fit, self.fit.sample, len(self.rows)
        columns = sample.spec.scope.columns
        frame = Frame({held: data[name] for name, held in columns.items()}, data.index)
        formula = replace(sample.spec.formula, effects=())  # effects stay with their places
        plain = replace(sample, spec=replace(sample.spec, formula=formula))
        new_data.refuse_cross_row(plain, list(formula.factors[1:]))
        rows = new_data.encode(plain, frame, instruments=True)
        if len(rows) < len(frame):
            raise RegressError(f"Some drawn regressors cannot be used: {rows.ledger.reasons}.")
        matrix, roots = Matrix(plain, fit.solution.basis), np.sqrt(self.weights)[:, None]

        def weighted(whitener: Floats) -> Floats:
            values = matrix.times(rows, whitener).T.reshape(-1, draws, n)
            if sample.effects:
                values[1:] = self.within(values[1:])
            return values.transpose(1, 2, 0) * roots

        regressors = weighted(fit.solution.spread(fit.solution.bread))
        if fit.scores.stages:
            span = _factored(weighted(fit.scores.stages.instruments))[0]
            orthonormal, inverse = _factored(span @ (span.swapaxes(1, 2) @ regressors))
            parts = [orthonormal, regressors @ inverse, span]
        else:
            *parts, inverse = _factored(regressors)
        whitened, *stages = ((own / roots).swapaxes(1, 2) for own in parts)
        return Designs(self._gradient @ inverse, bool(sample.effects), whitened, tuple(stages))


def _check(fit: Fit) -> None:
    if fit.method not in ("OLS", "WLS", "2SLS"):
        raise RegressError(
            f"simulate takes OLS, WLS and 2SLS, which are linear in the response; {fit.method} "
            "is not. Simulate one of those, or refit in a loop."
        )
    if is_dynamic(fit):
        raise RegressError(
            "A regressor is computed from the response, as lag(y) is. The errors drawn would not "
            "feed into it, which would hide its bias. Build each series and refit in a loop."
        )
    if fit.scores.df_resid <= 0:
        raise RegressError("simulate needs more rows than coefficients.")
    if not np.isin(fit.design.reported, fit.solution.kept).any():
        raise RegressError("The effects absorb every regressor, so there is nothing to simulate.")


def _factored(columns: Floats) -> tuple[Floats, Floats]:
    """Q and R⁻¹ for each draw."""
    orthonormal, triangles = np.linalg.qr(columns)
    remainders = np.abs(triangles.diagonal(axis1=1, axis2=2))
    if (remainders <= 1e-7 * np.linalg.norm(triangles, axis=1)).any():
        raise RegressError(
            "In one draw the regressors are collinear, as when a rare level is left out, or lie "
            "very far from the fit's. Use regressors='fixed', or fit data like those drawn."
        )
    return orthonormal, np.linalg.inv(triangles)


def _stacked(samples: Sequence[Any], n: int, used: Sequence[str]) -> dict[str, Any]:
    first = samples[0]
    if not isinstance(first, Mapping | pd.DataFrame) or set(first).isdisjoint(used):
        raise RegressError(
            "regressors(rng, n) must return a dict or frame with new values for some of the "
            f"model's columns: {listing(used)}."
        )
    for name in first:
        if any(name not in own or np.shape(own[name]) != (n,) for own in samples):
            raise RegressError(f"regressors(rng, n) must return {n:,} values of {name} each time.")
    return {name: np.concatenate([own[name] for own in samples]) for name in first}
