"""A Monte Carlo experiment on a fit's design."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from regress.covariance.base import Covariance
from regress.diagnostics.scenario import Scenario
from regress.diagnostics.stacking import standard_errors
from regress.drawing import Axes, charts
from regress.errors import RegressError, generator, suggest, whole
from regress.estimation.fit import Fit
from regress.estimation.held import written_out
from regress.inference.names import Names
from regress.numerics import Floats
from regress.numerics.distributions import t_critical
from regress.tables import Cell, Number, Table, Tabular

MAX_REPS = 1_000_000
MAX_KEPT = 50_000_000  # estimates and standard errors
_CELLS = 2**19  # of the designs in hand at one time


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Tabular):
    """The draws of a Monte Carlo experiment, and how each covariance fared.

    Attributes:
        params: The true coefficients.
        draws: The estimates, with a row for each draw and a column for each term.
        std_errors: For each covariance, its standard errors in the same layout.
        scales: s² in each draw.
        theoretical_se: The root of the diagonal of σ²(X'X)⁻¹, averaged over the designs drawn.
        coverage: The share of intervals that hold the true value, by term and covariance.
        rejection: The share of t tests that reject zero: the size if that is true, or the power.
        alpha: The tests' level. The intervals aim to cover 1 - alpha.
    """

    params: pd.Series
    draws: pd.DataFrame
    std_errors: Mapping[str, pd.DataFrame]
    scales: pd.Series
    theoretical_se: pd.Series
    coverage: pd.DataFrame
    rejection: pd.DataFrame
    alpha: float
    _title: str
    _facts: Sequence[tuple[str, Cell]]

    @property
    def bias(self) -> pd.Series:
        """The mean estimate less the true value."""
        return (self.draws - self.params).mean()

    @property
    def spread(self) -> pd.Series:
        """The estimates' standard deviation, which a standard error should match."""
        return self.draws.std()

    def tidy(self) -> pd.DataFrame:
        """A row for each term and covariance."""
        times = len(self.std_errors)
        common = {"true": self.params, "bias": self.bias, "spread": self.spread}
        return pd.DataFrame(
            {
                "term": list(self.params.index) * times,
                "cov_type": np.repeat(list(self.std_errors), len(self.params)),
                **{name: np.tile(values, times) for name, values in common.items()},
                "mean_std_error": np.concatenate([own.mean() for own in self.std_errors.values()]),
                "coverage": self.coverage.to_numpy().ravel("F"),
                "rejection": self.rejection.to_numpy().ravel("F"),
            }
        )

    def plot(self, term: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw one coefficient's estimates (by default, the first slope's) over their theory."""
        return charts.sampling(ax, self.draws, self.params, self.theoretical_se, term)

    def as_table(self) -> Table:
        sections: dict[str, list[list[Cell]]] = {name: [] for name in self.std_errors}
        for term, name, *sizes, covers, rejects in self.tidy().itertuples(index=False):
            shares = Number(covers, "share"), Number(rejects, "share")
            sections[name].append([term, *(Number(v, digits=3) for v in sizes), *shares, name])
        columns = ("", "True", "Bias", "Spread", "Mean s.e.", "Covers", "Rejects", "Covariance")
        chance = 1.96 * np.sqrt(self.alpha * (1 - self.alpha) / len(self.draws))
        note = (
            f"Spread: the estimates' standard deviation. Covers: {100 * (1 - self.alpha):g}% "
            f"intervals that hold the true value; chance alone moves this by about "
            f"{100 * chance:.1f} points. Rejects: tests that reject zero."
        )
        return Table(columns, list(sections.values()), self._title, self._facts, [note])


def simulate(
    scenario: Scenario,
    estimates: pd.Series,
    candidates: Mapping[str, tuple[Fit, Covariance]],
    reps: int,
    params: Any,
    alpha: float,
    seed: Any,
) -> Simulation:
    """Estimates less true values are linear in the errors, so no response is ever formed."""
    fit, true = scenario.fit, _true(estimates.dropna(), params)
    n, k, terms = fit.scores.nobs, fit.scores.rank, len(true)
    reps = whole("reps", reps, 2, min(MAX_REPS, MAX_KEPT // terms // (len(candidates) + 1)))
    t_critical(alpha, 1)  # refuse a bad alpha before the work, not after it
    rng = generator(seed)
    samples = {name: written_out(own.sample, "simulate") for name, (own, _) in candidates.items()}
    deviations, scales, variances, squares = [], [], np.zeros(terms), 0.0
    found: dict[str, list[tuple[Floats, Floats]]] = {name: [] for name in candidates}
    step = max(_CELLS // (n * (1 if scenario.regressors == "fixed" else k)), 1)
    with tqdm(total=reps * len(found), desc="simulate", delay=2, leave=False) as progress:
        for start in range(0, reps, step):
            draws = min(step, reps - start)
            designs, errors = scenario.draw(rng, draws)
            residuals = scenario.within(errors)
            whitened = _times(residuals * scenario.weights, designs.whitened.swapaxes(1, 2))
            residuals = residuals - _times(whitened, designs.regressors)
            deviations.append(_times(whitened, designs.gradients.swapaxes(1, 2)))
            scales.append(residuals**2 @ scenario.weights / fit.scores.df_resid)
            variances += (designs.lengths**2).mean(axis=0) * draws / reps
            drawn = errors**2 @ scenario.weights / n
            squares += drawn.sum() / reps
            if (scales[-1] <= 1e-26 * drawn).any():
                raise RegressError("The errors drawn leave no residuals. Make them random.")
            residuals /= np.sqrt(scales[-1])[:, None]
            for name, (_, own) in candidates.items():
                for part in standard_errors(own, fit.scores, samples[name], designs, residuals):
                    found[name].append(part)
                    progress.update(len(part[0]))

    names, deviation, scale = true.index, np.concatenate(deviations), np.concatenate(scales)
    values = deviation + true.to_numpy()
    std_errors, coverage, rejection = {}, {}, {}
    for name, parts in found.items():
        errors, dof = (np.concatenate(own) for own in zip(*parts, strict=True))
        errors *= np.sqrt(scale)[:, None]
        margins = errors * t_critical(alpha, dof)
        std_errors[name] = pd.DataFrame(errors, columns=names)
        coverage[name] = _share(np.abs(deviation) <= margins, margins)
        rejection[name] = _share(np.abs(values) > margins, margins)
    if scenario.sigma is not None and fit.sample.spec.weight_type != "sampling":
        squares = scenario.sigma**2
    source = scenario.regressors if isinstance(scenario.regressors, str) else "from a function"
    return Simulation(
        true,
        pd.DataFrame(values, columns=names),
        std_errors,
        pd.Series(scale),
        pd.Series(np.sqrt(squares * variances), names),
        pd.DataFrame(coverage, names),
        pd.DataFrame(rejection, names),
        alpha,
        f"Simulation of {' '.join(fit.design.formula.text.split())}",
        [("Draws", reps), ("Observations", n), ("Regressors", source), ("Errors", scenario.label)],
    )


def _times(vectors: Floats, matrices: Floats) -> Floats:
    """Each draw's vector times its matrix, or times the one matrix that all share."""
    return vectors @ matrices[0] if len(matrices) == 1 else (vectors[:, None] @ matrices)[:, 0]


def _share(events: Any, margins: Floats) -> Floats:
    """Among the draws that have a standard error."""
    known = np.isfinite(margins).sum(axis=0)
    return events.sum(axis=0) / np.where(known, known, np.nan)


def _true(estimates: pd.Series, params: Any) -> pd.Series:
    """The fit's coefficients, with those that the user chose in their place."""
    names, values = Names.of(estimates.index), estimates.to_numpy(copy=True)
    advice = f"params must be a dict by name, or {len(names)} numbers, and all finite."
    places: Any = slice(None)
    if isinstance(params, Mapping | pd.Series):
        given = dict(params.dropna() if isinstance(params, pd.Series) else params)
        for name in given:
            if name not in names:
                raise RegressError(f"The fit has no coefficient {name!r}. {suggest(name, names)}")
        places, params = [names.get_loc(name) for name in given], list(given.values())
    if params is not None:
        try:
            values[places] = np.reshape(params, len(values[places]))
        except (TypeError, ValueError) as error:
            raise RegressError(advice) from error
    if not np.isfinite(values).all():
        raise RegressError(advice)
    return pd.Series(values, names)
