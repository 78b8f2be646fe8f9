"""Are the errors correlated over time? Lags follow the calendar, and never cross units."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

from regress.data.rows import Grouping, Rows
from regress.diagnostics.auxiliary import MAX_ADDED, added, most_levels
from regress.errors import RegressError, choose, whole
from regress.estimation.fit import Fit
from regress.estimation.ordering import Ordering
from regress.estimation.skedastic import need_residuals, precisions
from regress.inference.tests import Test
from regress.numerics import Bools, Floats, Ints
from regress.numerics.blocks import Block, spans

EXACT_BELOW = 100  # rows, as in R's lmtest
_MAX_DUMMY_CELLS = 5_000_000
_DEMEANED = (
    "There is no p-value: unit effects make a short panel's residuals negatively correlated even "
    "if its errors are not. Use the wooldridge test."
)
_GROUPED = (
    "There is no p-value: the absorbed groups hold rows that are near in time, which makes their "
    "residuals negatively correlated even if the errors are not. Test a fit with coarser effects."
)
_DYNAMIC = "A lagged response distorts this test. Use breusch_godfrey."


def is_dynamic(fit: Fit) -> bool:
    """Whether a regressor is computed from the response, as lag(y) is."""
    formula, reads = fit.design.formula, fit.sample.spec.scope.variables
    response = set(reads[formula.response.label])
    factors = (own for term in formula.exogenous + formula.endogenous for own in term.factors)
    return bool(response) and any(response.issubset(reads.get(own.label, ())) for own in factors)


class Residuals:
    """A fit's residuals in the order of time, and the tests of them."""

    def __init__(self, fit: Fit, purpose: str = "a test of serial correlation") -> None:
        need_residuals(fit, purpose)
        self.fit, self.rows = fit, fit.sample.parts.local(purpose)
        self.ordering = Ordering.of(fit.sample, purpose)
        self.adjacent = self.ordering.adjacent(purpose)
        raw = fit.scores.matrix.times(self.rows, fit.scores.residual)
        self.raw = raw[self.ordering.order]
        self.values = (raw * precisions(fit.sample, self.rows))[self.ordering.order]

    @cached_property
    def are_demeaned(self) -> bool:
        """Whether unit effects, absorbed or as dummies, bias the correlation enough to matter.

        The bias is -1/(T - 1), and the standard error 1/√(GT) (Nickell 1981).
        """
        count = np.count_nonzero(self.ordering.gaps == np.inf)
        if count == 1 or 10 * count**2 < len(self.raw):
            return False
        weighted = self.raw * self.rows.weights_or_ones[self.ordering.order]
        totals = np.bincount(self.ordering.units, weighted)
        return bool(np.abs(totals).sum() < 1e-7 * np.abs(weighted).sum())

    def durbin_watson(self, alternative: str) -> Test:
        """Durbin and Watson (1950, 1971); in a panel, Bhargava and others (1982)."""
        signs = {"greater": "positive ", "less": "negative ", "two-sided": ""}
        alternative = choose("alternative", alternative, signs)
        values, sample = self.values, self.fit.sample
        steps = (values[1:] - values[:-1]) * self.adjacent
        statistic = float(steps @ steps / (values @ values))
        notes = (self.ordering.label, *[_DYNAMIC] * is_dynamic(self.fit))
        cells = len(values) * sum(len(sample.groups[effect]) for effect in sample.effects)
        is_oblique = self.fit.scores.stages or sample.spec.weight_type == "sampling"
        if is_oblique or cells > _MAX_DUMMY_CELLS:
            below = above = np.nan
            notes += ("There is no p-value with instruments, sampling weights or so many effects.",)
        else:
            tails = _exact_tails if len(values) < EXACT_BELOW else _normal_tails
            below, above = tails(self._span(), self.adjacent, statistic)
        pvalue = {"greater": below, "less": above, "two-sided": 2 * min(below, above)}[alternative]
        null = f"the errors have no {signs[alternative]}first-order autocorrelation"
        return Test("Durbin-Watson test", null, statistic, pvalue, "d", notes=notes)

    def breusch_godfrey(self, lags: int) -> Test:
        """Breusch (1978) and Godfrey (1978), with zero for a lag that is not observed."""
        if self.fit.scores.stages:
            raise RegressError(
                "The Breusch-Godfrey test is not valid with endogenous regressors. Use ljung_box."
            )
        n, (reach, places) = len(self.values), self._places(lags)
        line = np.bincount(places, self.values / np.sqrt(self.raw @ self.raw / n))
        places, back = self.ordering.restored(places), np.arange(1, reach + 1)[:, None]

        def lagged(rows: Rows, span: slice, _block: Block) -> Floats:
            # The regression weights each column, and these residuals are weighted already.
            return line.take(places[span] - back) / precisions(self.fit.sample, rows, span)

        gain = added(self.fit, lagged, "the Breusch-Godfrey test")
        if self.fit.sample.spec.weight_type != "sampling" and not self.are_demeaned:
            n -= self.fit.scores.parameters - self.fit.scores.rank  # a row for each effect
        return self._chi2("Breusch-Godfrey test", lags, (gain.groups or n) * gain.share, gain.df)

    def ljung_box(self, lags: int | None) -> Test:
        """Ljung and Box (1978), with each lag's own number of pairs (Stoffer and Toloi 1992)."""
        n = len(self.values)
        if lags is None:
            lags = min(max(int(np.bincount(self.ordering.units).max()) // 5, 1), 10)
        reach, places = self._places(lags)
        lines = (
            np.bincount(places, own) for own in (self.values - self.values.sum() / n, np.ones(n))
        )
        # A line starts with zeros, so every pair is counted. Lag 0 comes last.
        products, pairs = (np.correlate(line, line[reach:]) for line in lines)
        seen = np.flatnonzero(pairs[:-1])
        if self.fit.sample.effects and not self.are_demeaned:
            pairs[:-1] = pairs[:-1] * self._inflation(lags)[::-1]
        statistic = n * (n + 2) * ((products[seen] / products[-1]) ** 2 / pairs[seen]).sum()
        notes = [_DYNAMIC] * is_dynamic(self.fit)
        return self._chi2("Ljung-Box test", lags, statistic, len(seen), *notes)

    def wooldridge(self) -> Test:
        """Wooldridge (2010, section 10.6.3): uncorrelated errors have differences correlated -1/2.

        Differencing removes unit effects exactly. The slope's error is clustered by unit.
        """
        steps = self.adjacent
        for effect in self.fit.sample.effects:  # one for a stretch of time cancels only within it
            within = steps & (np.diff(self.rows.codes(effect)[self.ordering.order]) == 0)
            steps = within if 2 * within.sum() >= steps.sum() else steps
        changes, runs = np.diff(self.raw), np.flatnonzero(steps[1:] & steps[:-1])
        units = self.ordering.units[runs]
        if not (df := int(np.count_nonzero(np.diff(units)))):
            raise RegressError(
                "The Wooldridge test needs two or more units with three periods in a row, under "
                "one effect. Give unit= and time=, or for one series use breusch_godfrey."
            )
        now, before = changes[runs + 1], changes[runs]
        slope = now @ before / (before @ before)
        sums = np.bincount(units, before * (now - slope * before))
        if sums @ sums <= 1e-20 * (now @ now) * (before @ before):
            raise RegressError(
                "Every unit has the same slope, as two do beside time effects, so the Wooldridge "
                "test cannot tell its error. It needs more units."
            )
        variance = (df + 1) / df * (sums @ sums) / (before @ before) ** 2
        note = f"Differenced residuals have slope {slope:.2f} on their lag, against -0.5."
        statistic = float((slope + 0.5) ** 2 / variance)
        return Test.f("Wooldridge test", _null(1), statistic, 1, df, self.ordering.label, note)

    def _chi2(self, title: str, lags: int, statistic: float, df: int, *notes: str) -> Test:
        test = Test.chi2(title, _null(lags), statistic, df, self.ordering.label, *notes)
        if self.are_demeaned:
            return replace(test, pvalue=np.nan, notes=(*test.notes, _DEMEANED))
        # Two rows of a group of T have the covariance -1/T. The constant alone gives a sum of -1.
        biases = sum(
            np.array(
                [shares[now] @ (now == before) for now, before, shares in self._pairs(e, lags)]
            )
            for e in self.fit.sample.effects
        )
        if 4 * np.sum(np.maximum(biases - 1, 0) ** 2) > len(self.raw) * df**0.5:
            return replace(test, pvalue=np.nan, notes=(*test.notes, _GROUPED))
        return test

    def _inflation(self, lags: int) -> Floats:
        """By how much the effects raise the variance of each lag's autocorrelation.

        They do where rows that share a group also shared one before, as with industry:year.
        """
        effect, levels = most_levels(self.fit.sample)
        factors = np.ones(self._places(lags)[0])
        for lag, (now, before, shares) in enumerate(self._pairs(effect, lags)):
            cells, sizes = np.unique(now * levels + before, return_counts=True)
            both = (sizes * (sizes - 1)) @ (shares[cells // levels] * shares[cells % levels])
            factors[lag] += both and both / ((1 - shares[now]) @ (1 - shares[before]))
        return factors

    def _pairs(self, effect: Grouping, lags: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        """For each lag, the levels of the later and earlier rows, and 1 over each level's size."""
        codes = self.rows.codes(effect)[self.ordering.order].astype(np.intp)
        (reach, places), shares = self._places(lags), 1 / np.bincount(codes)
        line = np.full(places[-1] + 1, -1)
        line[places] = codes
        for lag in range(1, reach + 1):
            before = line[places - lag]
            yield codes[before >= 0], before[before >= 0], shares

    def _places(self, lags: int) -> tuple[int, Ints]:
        """The longest lag that can occur, and places on one line with other units beyond it."""
        lags = whole("lags", lags, 1, min(len(self.values) - 1, MAX_ADDED))
        reach = min(lags, self.ordering.periods - 1)
        return reach, np.minimum(self.ordering.gaps, reach + 1).astype(np.intp).cumsum()

    def _span(self) -> Floats:
        """Orthonormal rows that span the weighted regressors and effects."""
        rows, scores, sample = self.rows, self.fit.scores, self.fit.sample
        span = scores.matrix.times(rows, scores.whitener).T
        for effect in sample.effects:
            dummies = rows.codes(effect) == np.arange(len(sample.groups[effect]))[:, None]
            span = np.concatenate([span, dummies])
        if rows.weights is not None:
            span *= np.sqrt(rows.weights)
        if sample.effects:
            span = linalg.orth(span.T / np.linalg.norm(span, axis=1), 1e-9).T
        return span[:, self.ordering.order]


def _exact_tails(span: Floats, adjacent: Bools, statistic: float) -> tuple[float, float]:
    """The chances of a lower and a higher d under normal errors, given the design (Imhof 1961)."""
    steps = np.diff(linalg.null_space(span), axis=0)[adjacent]
    weights = np.linalg.eigvalsh(steps.T @ steps) - statistic
    if np.abs(weights).max() < 1e-9:  # d can take no other value
        return np.nan, np.nan
    # In log u the integrand is smooth and dies away, so a plain sum is exact.
    step = 1 / 16
    terms = np.multiply.outer(weights, np.exp(np.arange(-40, 40, step)))
    angles, decay = np.arctan(terms).sum(axis=0) / 2, np.log1p(terms**2).sum(axis=0) / 4
    excess = float(np.clip(np.sin(angles) @ np.exp(-decay) * step / np.pi, -0.5, 0.5))
    return 0.5 - excess, 0.5 + excess


def _normal_tails(span: Floats, adjacent: Bools, statistic: float) -> tuple[float, float]:
    """The same from d's mean and variance, which need tr MA and tr (MA)², where d = e'Ae / e'e."""
    k, n = span.shape
    inner, overlap = np.zeros((k, k)), 0.0
    for part in spans(n - 1, k):
        run = span[:, part.start : part.stop + 2]  # with one step more, for the overlap
        steps = run[:, 1:] - run[:, :-1]
        steps[:, ~adjacent[part.start : part.stop + 1]] = 0
        own = steps[:, : part.stop - part.start]
        inner += own @ own.T
        overlap += np.einsum("ij,ij", steps[:, 1:], steps[:, :-1])
    pairs, triples = np.count_nonzero(adjacent), np.count_nonzero(adjacent[1:] & adjacent[:-1])
    mean = (2 * pairs - inner.trace()) / (n - k)
    square = 4 * (pairs - inner.trace() + overlap) + 2 * triples + np.vdot(inner, inner)
    z = (statistic - mean) / np.sqrt(2 * (square / (n - k) - mean**2) / (n - k + 2))
    return float(special.ndtr(z)), float(special.ndtr(-z))


def _null(lags: int) -> str:
    return f"the errors have no autocorrelation {'at' if lags == 1 else 'up to'} lag {lags}"
