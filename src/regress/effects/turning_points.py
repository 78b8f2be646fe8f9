"""Where a quadratic turns, how sure that is, and whether the data show both of its arms."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from regress.covariance.variance import Variance
from regress.effects.averages import average, not_estimable
from regress.effects.grid import Grid
from regress.effects.marginal import about_steps, require_effect
from regress.effects.quantities import Slope, text
from regress.effects.variables import RawVariable
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.inference.estimates import Estimates
from regress.inference.tests import ConfidenceSet, Test
from regress.numerics import Bools, Floats
from regress.numerics.distributions import t_critical
from regress.tables import Cell, Number, Table, Tabular

# Where the slope is checked for being straight, between the least value (-1) and the greatest (1).
_PROBES = np.array([-0.83, -0.41, 0.07, 0.53, 0.89])


@dataclass(frozen=True, repr=False, eq=False)
class TurningPoint(Tabular):
    """The value of `variable` at which its average slope is zero.

    Attributes:
        low: The variable's least value in the sample.
        high: Its greatest.
        in_logs: Whether the model is quadratic in the variable's logarithm.
        slopes: The slopes at `low` and `high`; with `in_logs`, per unit of the logarithm.
        alpha: One less the coverage of the intervals.
    """

    variable: str
    low: float
    high: float
    in_logs: bool
    slopes: Estimates
    alpha: float

    @classmethod
    def of(cls, fit: Fit, variance: Variance, name: str, at: Any, alpha: float) -> "TurningPoint":
        t_critical(alpha, 1)  # refuses a bad alpha
        known = RawVariable.all(fit.sample)
        variable, grid = RawVariable.named(name, known), Grid.of(fit.sample, known, at, None)
        require_effect(variable)
        if not variable.is_numeric:
            raise RegressError(f"{name} is categorical, so it has no turning point.")
        if len(grid) > 1 or (variable in grid.values and not grid.at_means):
            raise RegressError(f"at= takes one value for each variable here, and none for {name}.")
        low, high = variable.support[[0, -1]].tolist()
        fixed = {v: x for v, (x,) in grid.values.items() if v is not variable}
        for in_logs in (False, True)[: 1 + (low > 0)]:
            slope = Slope.of(variable, in_logs)
            if slope.steps:
                raise RegressError(about_steps(slope))
            probes = [low, *_values(_PROBES, low, high, in_logs), high]
            values = {v: [x] * len(probes) for v, x in fixed.items()} | {variable: probes}
            found = average(fit, [slope], Grid(grid.groups, len(probes), values), relative=False)
            if not found.estimable.all():
                raise not_estimable(fit, f"The turning point of {name}")
            gradient = found.gradient[0]
            if _is_sloping_line(np.log(probes) if in_logs else np.array(probes), gradient):
                break
        else:
            raise RegressError(
                f"The model is not quadratic in {name} or its logarithm. Write the square as "
                f"I({name}**2); for other shapes, see marginal_effects over a grid, or use delta."
            )
        notes = [f"At {v.name} = {text(x, 6)}." for v, x in fixed.items()]
        if variable.companions - {v.name for v in values}:
            notes.append(f"The slope is averaged over the variables that {name} interacts with.")
        names = [f"{name}[{text(end)}]" for end in (low, high)]
        ends = found.values[0, [0, -1]], gradient[[0, -1]]
        slopes = Estimates(names, *ends, variance, "Slopes at the ends of the data", notes)
        return cls(name, low, high, in_logs, slopes, alpha)

    @property
    def estimate(self) -> float:
        return float(self._at(self._root))

    @property
    def std_error(self) -> float:
        """By the delta method."""
        return float(self._linearised.errors[0])

    @property
    def kind(self) -> str:
        """Either "peak" or "trough"."""
        return "peak" if self._rise < 0 else "trough"

    @property
    def inside(self) -> bool:
        """Whether it lies within the data."""
        return self.low <= self.estimate <= self.high

    def conf_int(self, alpha: float | None = None) -> Floats:
        """The delta method's interval, which is too short where the curvature is in doubt."""
        return self._linearised.conf_int(self.alpha if alpha is None else alpha)[0]

    @cached_property
    def fieller(self) -> ConfidenceSet:
        """The values at which a t test does not reject a zero slope (Fieller 1954).

        It is two rays, or the whole line, if the curvature does not differ significantly from zero.
        """
        variance, start = self.slopes.variance, 0.0 if self.in_logs else -np.inf
        gradient = np.array([[1, self._root], [0, 1]]) @ self._line[1]
        roots = variance.roots(gradient)
        (own, shared), (_, spread) = roots @ roots.T
        unit = np.sqrt(own / spread) if own > 0 else 1.0

        def rejects(angles: Floats) -> Bools:
            """At root + unit·tan(angle), which passes through infinity and back to the root."""
            weights = np.column_stack([np.cos(angles), unit * np.sin(angles)])
            critical = t_critical(self.alpha, variance.dof(weights @ gradient))
            return abs(weights[:, 1] * self._rise) > critical * variance.errors(weights @ gradient)

        # The degrees of freedom may vary, as under CR2, so the ends are found by bisection.
        largest = np.arctan2(own, -shared * unit) if own > 0 else np.pi / 2  # of the t statistics
        accepted, rejected = np.array([0, np.pi]), np.full(2, largest)
        if not rejects(rejected).all():
            return ConfidenceSet(((start, np.inf),))
        for _ in range(53):
            is_out = rejects(middle := (accepted + rejected) / 2)
            accepted[~is_out], rejected[is_out] = middle[~is_out], middle[is_out]
        last, first = self._at(self._root + unit * np.tan(accepted)).tolist()
        is_bounded = accepted[0] < np.pi / 2 < accepted[1]
        return ConfidenceSet(((first, last),) if is_bounded else ((start, last), (first, np.inf)))

    @property
    def u_test(self) -> Test:
        """Lind and Mehlum's (2010) test that the slopes at the two ends have opposite signs."""
        is_peak, slopes = self.kind == "peak", self.slopes
        statistics = slopes.tvalue * ([1, -1] if is_peak else [-1, 1])
        pvalues = special.stdtr(slopes.df, -statistics)
        weaker = int(pvalues.argmax())
        df = float(slopes.df[weaker])
        return Test(
            f"Lind-Mehlum test of {'an inverted U' if is_peak else 'a U'} shape",
            f"monotone or {'U' if is_peak else 'inverted U'} in {self.variable}",
            float(statistics[weaker]),
            float(pvalues[weaker]),
            "z" if np.isinf(df) else f"t({Number(df, 'count')})",
            df_denom=df,
        )

    def tidy(self) -> pd.DataFrame:
        """One row, with the delta method's interval."""
        frame = self._linearised.tidy(self.alpha).drop(columns=["statistic", "p_value"])
        return frame.assign(kind=self.kind, inside=self.inside, u_p_value=self.u_test.pvalue)

    def as_table(self) -> Table:
        level, table = f"{100 * (1 - self.alpha):g}%", self.slopes.as_table(self.alpha)
        where = f"{'inside' if self.inside else 'outside'} the data"
        shape = "Inverted U" if self.kind == "peak" else "U shape"
        facts: list[tuple[str, Cell]] = [
            (self.kind.capitalize(), f"{self._number(self.estimate)}, {where}"),
            ("Std. error", Number(self.std_error)),
            (f"{level} delta method", self._interval(*self.conf_int().tolist())),
            (f"{level} Fieller", " and ".join(starmap(self._interval, self.fieller.intervals))),
            (f"{shape} (Lind-Mehlum)", self.u_test.evidence),
            *table.facts,
        ]
        notes = list(table.notes)
        if self.in_logs:
            notes.append(f"The slopes are per unit of log({self.variable}).")
        if not self.fieller.is_bounded:
            notes.append(
                "The curvature is not significant, so Fieller's set is unbounded and the delta "
                "method's interval is misleading."
            )
        title = f"Turning point of {self.variable}"
        columns = ("Slope at each end", *table.columns[1:])
        return replace(table, title=title, columns=columns, facts=facts, notes=notes)

    def _interval(self, low: float, high: float) -> str:
        return (
            f"{'(['[low > -np.inf]}{self._number(low)}, {self._number(high)}{')]'[high < np.inf]}"
        )

    def _number(self, value: float) -> str:
        """With enough digits to tell apart values such as calendar years."""
        offset = max(1, abs(self.high) / (self.high - self.low))
        return str(Number(value, digits=4 + int(np.log10(offset))))

    @cached_property
    def _line(self) -> tuple[Floats, Floats]:
        """The slope at the middle of the data, and its rise to the end, with their gradients."""
        return self.slopes.combine(np.array([[0.5, 0.5], [-0.5, 0.5]]))

    @property
    def _rise(self) -> float:
        return float(self._line[0][1])

    @property
    def _root(self) -> float:
        return float(-self._line[0][0] / self._rise)

    @cached_property
    def _linearised(self) -> Estimates:
        reach = (self.high - self.low) / 2
        if self.in_logs:
            reach = self.estimate * np.log(self.high / self.low) / 2
        gradient = -reach / self._line[0][1] * np.array([[1, self._root]]) @ self._line[1]
        return Estimates([self.variable], np.array([self.estimate]), gradient, self.slopes.variance)

    def _at(self, place: Any) -> Any:
        return _values(place, self.low, self.high, self.in_logs)


def _is_sloping_line(x: Floats, rows: Floats) -> bool:
    rise, noise = rows[-1] - rows[0], 1e-8 * np.abs(rows).max()
    if not np.abs(rise).max() > noise:
        return False
    return bool(np.abs(rows - rows[0] - np.outer((x - x[0]) / np.ptp(x), rise)).max() <= noise)


def _values(places: Any, low: float, high: float, in_logs: bool) -> Any:
    if in_logs:
        with np.errstate(over="ignore"):
            return np.exp(_values(places, np.log(low), np.log(high), False))
    return (low + high) / 2 + places * (high - low) / 2
