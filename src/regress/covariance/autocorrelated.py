"""HAC: Newey and West (1987), Andrews (1991); across a panel, Driscoll and Kraay (1998)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.cluster import effects_within, score_sums
from regress.covariance.repair import repaired
from regress.covariance.scores import Scores
from regress.covariance.series import Series, andrews
from regress.covariance.variance import Variance
from regress.data.calendar import Timeline
from regress.data.labels import Labels
from regress.data.repeats import repeats
from regress.design.selection import Needs
from regress.errors import RegressError, choose, count
from regress.numerics import Floats
from regress.numerics.kernels import KERNELS, Kernel, long_run, on_one_line

_TOO_WIDE = (
    "The bandwidth is longer than the series ({:,} periods), which shrinks the errors towards "
    "zero. Give a smaller maxlags=."
)
_SPELLINGS = dict.fromkeys(["quadratic-spectral", "quadratic_spectral", "quadratic spectral"], "qs")


class Setting(NamedTuple):
    """What the estimators differ in, besides their series."""

    title: str
    where: str
    lags: int  # by default
    groups: int  # for the factor G / (G - 1)
    df: int


@dataclass(frozen=True, kw_only=True)
class HAC(Covariance):
    """Within one series, or within each unit of a panel."""

    COLUMNS: ClassVar[tuple[str, ...]] = ("time", "unit")

    time: tuple[str, ...] = ()
    unit: tuple[str, ...] = ()
    maxlags: Any = None
    bandwidth: Any = None
    kernel: Any = "bartlett"
    use_correction: bool | str | None = None

    def __post_init__(self) -> None:
        if len(self.time) > 1 or len(self.unit) > 1:
            raise RegressError("time= and unit= each take one column. Combine the columns first.")
        if self.maxlags is not None and self.bandwidth is not None:
            raise RegressError(
                "Give maxlags= or bandwidth=, not both: the second is the first + 1."
            )
        if not self._is_automatic:
            lags, width = self.maxlags, self.bandwidth
            if lags is not None and not (is_finite(lags) and lags >= 0 and lags % 1 == 0):
                raise RegressError(f"maxlags={lags!r} must be a whole number from 0 up, or 'auto'.")
            if width is not None and not (is_finite(width) and width > 0):
                raise RegressError(f"bandwidth={width!r} must be a positive number, or 'auto'.")
        if self.use_correction not in (None, True, False, "hac", "cluster"):
            raise RegressError("use_correction must be True, False, 'hac' or 'cluster'.")
        if callable(self.kernel) and (self.maxlags is None or self._is_automatic):
            raise RegressError("A function as the kernel needs a number as maxlags=.")
        self._kernel()

    @property
    def needs(self) -> Needs:
        return Needs(others=self.time + self.unit)

    @property
    def is_bilinear(self) -> bool:
        return not self._is_automatic and self._kernel().is_definite

    def variance(self, scores: Scores) -> Variance:
        series, kernel = self.series(scores), self._kernel()
        setting = self.setting(scores, series)
        width, words = self._width(scores, series)
        periods, factor = int(series.ticks.max()) + 1, self._factor(scores, setting.groups)
        reach = (math.ceil(width) if kernel.is_bounded else periods) - 1
        places, reach = on_one_line(series.ticks, series.units, reach)
        meat = factor * long_run(series.runs(), places, lambda j: kernel.weight(j / width), reach)
        label = f"{setting.title} ({kernel.name}, {words}){setting.where}"
        notes = (_TOO_WIDE.format(periods),) if width > periods and series.groups == 1 else ()
        if kernel.is_definite:
            return self.sandwich(scores, meat, label, df=setting.df, notes=notes)
        plain = factor * np.asarray(sum(run @ run.T for run in series.runs()))
        return repaired(self, scores, meat, [plain], label, notes, df=setting.df)

    def setting(self, scores: Scores, series: Series) -> Setting:
        where = "".join(f", within {scores.sample.spec.source.label(name)}" for name in self.unit)
        where += ", rows taken as consecutive" * (not self.time)
        lags = math.floor(4 * (scores.nobs / 100) ** (2 / 9))
        return Setting("HAC", where, lags, series.groups, scores.df_resid)

    def settled(self, scores: Scores) -> Self:
        """With an automatic bandwidth fixed at what these scores call for."""
        if not self._is_automatic:
            return self
        width = andrews(scores, self.series(scores), self._kernel())
        return replace(self, maxlags=None, bandwidth=width)

    def series(self, scores: Scores) -> Series:
        rows = scores.sample.parts.local(f"cov_type={self.name!r}")
        unit = self.unit[0] if self.unit else None
        line = Timeline.of(rows.frame, self.time[0] if self.time else None, unit, rows.positions)
        order = line.order

        def runs() -> Iterator[Floats]:
            for span, block in scores.matrix.blocks(rows):
                run = (block @ scores.whitener).T
                run *= scores.weighted_residuals(rows, span, block)
                yield run

        if scores.sample.repeats_rows and scores.nobs > len(rows):
            if self.time:
                raise RegressError(
                    "Frequency weights repeat rows, and so their times, which HAC forbids. Use "
                    "weight_type='analytic', or cov_type='DK', which pools each period's rows."
                )
            order = order.repeat(repeats(rows, "HAC")[order])
            each = np.concatenate([*runs()], axis=1) / np.asarray(rows.weights)
            return Series.of(each, order, np.arange(len(order)), line.units[order])
        if (order[1:] > order[:-1]).all():
            return Series(runs, line.ticks, line.units)
        every = np.concatenate([*runs()], axis=1)
        return Series.of(every, order, line.ticks[order], line.units[order])

    def shrinkage(self, scores: Scores) -> float:
        """An effect gives back the kernel's mean weight between its rows, here in even groups."""
        rows, kernel = scores.sample.parts.local(self.name), self._kernel()
        line = Timeline.of(rows.frame, (*self.time, None)[0], (*self.unit, None)[0], rows.positions)
        within = effects_within(scores, line.units) if self.unit else 0
        lags = np.arange(1, max(round(scores.nobs / within), 2) if within else 2)
        weights = kernel.weight(lags / self._width(scores, self.series(scores))[0])
        return super().shrinkage(scores) - within * float(np.average(weights, weights=lags[::-1]))

    def _width(self, scores: Scores, series: Series) -> tuple[float, str]:
        """The bandwidth, as a number and in words."""
        if self._is_automatic:
            width = andrews(scores, series, self._kernel())
            return width, f"Andrews bandwidth {width:.4g}"
        if self.bandwidth is not None:
            return self.bandwidth, f"bandwidth {self.bandwidth:g}"
        lags = int(self.setting(scores, series).lags if self.maxlags is None else self.maxlags)
        words = count(lags, "lag") if self._kernel().is_bounded else f"bandwidth {lags + 1}"
        return lags + 1, words

    def _factor(self, scores: Scores, groups: int) -> float:
        correction = self.rules.hac_factor if self.use_correction is None else self.use_correction
        if correction != "cluster":
            return scores.nobs / scores.df_resid if correction else 1
        if groups < 2:
            raise RegressError("use_correction='cluster' needs unit=, with at least two units.")
        return groups / (groups - 1) * (scores.nobs - 1) / scores.df_resid

    @property
    def _is_automatic(self) -> bool:
        return any(isinstance(x, str) and x == "auto" for x in (self.maxlags, self.bandwidth))

    def _kernel(self) -> Kernel:
        if not callable(self.kernel):
            name = choose("kernel", _SPELLINGS.get(str(self.kernel).lower(), self.kernel), KERNELS)
            return KERNELS[name]
        # As in statsmodels, a function gives the weights of lags 0 to maxlags.
        table = np.append(self.kernel(int(self.maxlags)), 0.0)
        if len(table) != self.maxlags + 2 or table[0] != 1 or not np.isfinite(table).all():
            raise RegressError("The kernel must return weights for lags 0 to maxlags, the first 1.")
        shares = np.linspace(0, 1, len(table))
        return Kernel("custom", lambda x: np.interp(x, shares, table), (0, 0), is_definite=False)


@dataclass(frozen=True, kw_only=True)
class DriscollKraay(HAC):
    """HAC on each period's total score, so that units may be correlated in any way."""

    use_correction: bool | str | None = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.time:
            raise RegressError(f"cov_type={self.name!r} needs time=, such as time='year'.")
        if self.use_correction not in (None, False, "hac"):
            object.__setattr__(self, "use_correction", "cluster")

    @property
    def needs(self) -> Needs:
        return Needs(others=self.time)

    def setting(self, scores: Scores, series: Series) -> Setting:
        periods, name = len(series.ticks), scores.sample.spec.source.label(self.time[0])
        if periods < 2:
            raise RegressError(
                f"{name} has only one period in the sample, and Driscoll-Kraay errors need many. "
                "Use cov_type='HC1'."
            )
        where = f", {periods:,} periods of {name}"
        return Setting("Driscoll-Kraay", where, math.floor(periods**0.25), periods, periods - 1)

    def shrinkage(self, scores: Scores) -> float:
        rows = scores.sample.parts.local(self.name)
        line = Timeline.of(rows.frame, self.time[0], None, rows.positions, repeats=True)
        return Covariance.shrinkage(self, scores) - effects_within(scores, line.ticks)

    def series(self, scores: Scores) -> Series:
        rows = scores.sample.parts.local(f"cov_type={self.name!r}")
        line = Timeline.of(rows.frame, self.time[0], None, rows.positions, repeats=True)
        labels = Labels.of(line.ticks).compact()
        ticks = labels.levels.to_numpy()
        (sums,), order = score_sums(scores, rows, [(labels.codes, len(ticks))]), ticks.argsort()
        return Series.of(sums, order, ticks[order], np.zeros_like(order))


@dataclass(frozen=True, kw_only=True)
class PanelHAC(HAC):
    """statsmodels' "hac-panel": its `groups` are the units, and it has t(G - 1)."""

    COLUMNS = ("time", "unit", "cluster")

    cluster: tuple[str, ...] = ()
    use_correction: bool | str | None = "hac"

    def __post_init__(self) -> None:
        object.__setattr__(self, "unit", self.cluster or self.unit)
        super().__post_init__()
        if not self.unit:
            raise RegressError(f"cov_type={self.name!r} needs groups=, the panel's units.")

    def setting(self, scores: Scores, series: Series) -> Setting:
        if series.groups < 2:
            raise RegressError(f"cov_type={self.name!r} needs two groups or more. Use 'HAC'.")
        return super().setting(scores, series)._replace(df=series.groups - 1)


def is_finite(number: Any) -> bool:
    return isinstance(number, Real) and not isinstance(number, bool) and math.isfinite(number)
