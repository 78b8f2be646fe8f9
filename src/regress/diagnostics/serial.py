"""Are the errors correlated over time? Lags follow the calendar, and never cross units."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse, special

from regress.diagnostics.auxiliary import MAX_ADDED, added
from regress.errors import RegressError, choose, whole
from regress.estimation.fit import Fit
from regress.estimation.ordering import Ordering
from regress.estimation.skedastic import need_residuals, pearson, precisions
from regress.inference.tests import Test
from regress.numerics import Floats

EXACT_BELOW = 100  # rows, as in R's lmtest
_MAX_DUMMY_CELLS = 5_000_000
_DEMEANED = (
    "Unit effects make a short panel's residuals negatively correlated even if its errors are "
    "not. Use the wooldridge test."
)


class Residuals:
    """A fit's residuals, with their order in time."""

    def __init__(self, fit: Fit, purpose: str) -> None:
        need_residuals(fit, purpose)
        self.ordering = Ordering.of(fit.sample, purpose)
        self.rows = fit.sample.parts.local(purpose)
        self.values = pearson(fit, self.rows)
        self.later, self.earlier = self.ordering.neighbours(purpose)
        self._fit = fit

    @property
    def are_demeaned(self) -> bool:
        """Whether unit effects, absorbed or as dummies, bias the correlation enough to matter.

        The bias is -1/(T - 1), and the standard error 1/√(GT) (Nickell 1981).
        """
        units, count = self.ordering.timeline.units, np.isinf(self.ordering.gaps).sum()
        if count == 1 or 10 * count**2 < len(units):
            return False
        weighted = self.values / precisions(self._fit.sample, self.rows)
        weighted = weighted if self.rows.weights is None else weighted * self.rows.weights
        return bool(np.abs(np.bincount(units, weighted)).sum() < 1e-7 * np.abs(weighted).sum())

    @property
    def notes(self) -> tuple[str, ...]:
        return (self.ordering.label, _DEMEANED)[: 1 + self.are_demeaned]


def is_dynamic(fit: Fit) -> bool:
    """Whether a regressor is computed from the response, as lag(y) is."""
    read = fit.sample.spec.scope.variables[fit.design.formula.response.label]
    return len(read) == 1 and not set(fit.design.columns_holding(read[0])).isdisjoint(
        fit.design.regressors
    )


def durbin_watson(fit: Fit, alternative: str = "greater") -> Test:
    """Durbin and Watson (1950, 1971); in a panel, Bhargava, Franzini and Narendranathan (1982)."""
    signs = {"greater": "positive ", "less": "negative ", "two-sided": ""}
    alternative = choose("alternative", alternative, signs)
    residuals = Residuals(fit, "the Durbin-Watson test")
    values, later, earlier = residuals.values, residuals.later, residuals.earlier
    identity = sparse.eye_array(len(values), format="csr")
    difference = identity[later] - identity[earlier]
    statistic = float(np.sum((difference @ values) ** 2) / (values @ values))
    notes = [residuals.ordering.label]
    if is_dynamic(fit):
        notes.append("A lagged response pulls the statistic towards 2. Use breusch_godfrey.")
    levels = sum(len(fit.sample.groups[effect]) for effect in fit.sample.effects)
    if fit.design.endogenous.size or levels * len(values) > _MAX_DUMMY_CELLS:
        below = above = np.nan
        notes.append("There is no p-value with instruments, or with this many absorbed effects.")
    else:
        below, above = _tails(_span(fit, residuals), difference, statistic)
    pvalue = {"greater": below, "less": above, "two-sided": 2 * min(below, above)}[alternative]
    null = f"the errors have no {signs[alternative]}first-order autocorrelation"
    return Test("Durbin-Watson test", null, statistic, pvalue, "d", notes=tuple(notes))


def _span(fit: Fit, residuals: Residuals) -> Floats:
    """Orthonormal columns that span the weighted regressors and effects."""
    rows, sample = residuals.rows, fit.sample
    columns = fit.scores.matrix.times(rows, fit.scores.whitener)
    dummies = [rows.codes(e)[:, None] == np.arange(len(sample.groups[e])) for e in sample.effects]
    columns = np.hstack([columns, *dummies]) if dummies else columns
    if rows.weights is not None:
        columns *= np.sqrt(rows.weights)[:, None]
    return linalg.orth(columns / np.linalg.norm(columns, axis=0), 1e-9) if dummies else columns


def _tails(span: Floats, difference: sparse.sparray, statistic: float) -> tuple[float, float]:
    """The chances of a lower and a higher d under normal errors, given the design."""
    n, k = span.shape
    if n < EXACT_BELOW:
        free = difference @ linalg.null_space(span.T)
        weights = np.linalg.eigvalsh(free.T @ free) - statistic
        if np.abs(weights).max() < 1e-9:  # d can take no other value
            return np.nan, np.nan
        # Imhof (1961). In log u the integrand is smooth and dies away, so a plain sum is exact.
        step = 0.02
        terms = np.multiply.outer(np.exp(np.arange(-40, 40, step)), weights)
        integrand = np.sin(np.arctan(terms).sum(axis=1) / 2) * np.exp(
            -np.log1p(terms**2).sum(1) / 4
        )
        excess = float(np.clip(integrand.sum() * step / np.pi, -0.5, 0.5))
        return 0.5 - excess, 0.5 + excess
    form = difference.T @ difference
    product = form @ span
    inner = span.T @ product
    mean = (form.trace() - inner.trace()) / (n - k)
    square = np.sum(form.data**2) - 2 * np.vdot(product, product) + np.vdot(inner, inner)
    z = (statistic - mean) / np.sqrt(2 * (square / (n - k) - mean**2) / (n - k + 2))
    return float(special.ndtr(z)), float(special.ndtr(-z))


def breusch_godfrey(fit: Fit, lags: int = 1) -> Test:
    """Breusch (1978) and Godfrey (1978), with zero for a lagged residual that is not observed."""
    purpose = "the Breusch-Godfrey test"
    if fit.design.endogenous.size:
        raise RegressError(
            "The Breusch-Godfrey test is not valid with endogenous regressors. Use ljung_box."
        )
    residuals = Residuals(fit, purpose)
    values = residuals.values / residuals.values.std()
    lags = whole("lags", lags, 1, min(len(values) - 1, MAX_ADDED))
    lagged = np.array(list(residuals.ordering.lagged(values, lags)))
    scales = precisions(fit.sample, residuals.rows)
    lagged *= np.sqrt(np.mean(np.square(scales))) / scales
    gain = added(fit, lambda _rows, span, _block: lagged.T[span], purpose)
    statistic = len(values) * gain.share
    return Test.chi2("Breusch-Godfrey test", _null(lags), statistic, gain.df, *residuals.notes)


def ljung_box(fit: Fit, lags: int | None = None) -> Test:
    """Ljung and Box (1978), with each lag's own number of pairs (Stoffer and Toloi 1992)."""
    residuals = Residuals(fit, "the Ljung-Box test")
    values = residuals.values - residuals.values.mean()
    n, longest = len(values), np.bincount(residuals.ordering.timeline.units).max()
    lags = int(np.clip(longest // 5, 1, 10)) if lags is None else lags
    lags = whole("lags", lags, 1, min(n - 1, MAX_ADDED))
    earlier, present = (residuals.ordering.lagged(own, lags) for own in (values, np.ones(n)))
    terms = [
        (values @ own / (values @ values)) ** 2 / pairs
        for own, pairs in zip(earlier, map(np.sum, present), strict=True)
        if pairs
    ]
    statistic = n * (n + 2) * sum(terms)
    test = Test.chi2("Ljung-Box test", _null(lags), statistic, len(terms), *residuals.notes)
    if is_dynamic(fit):
        note = "A lagged response distorts this test. Use breusch_godfrey."
        return replace(test, notes=(*test.notes, note))
    return test


def wooldridge(fit: Fit) -> Test:
    """Wooldridge (2010, section 10.6.3): uncorrelated errors have differences correlated -1/2.

    Differencing removes unit effects exactly. The slope's error is clustered by unit.
    """
    residuals = Residuals(fit, "the Wooldridge test")
    ordering, gaps = residuals.ordering, residuals.ordering.gaps
    changes = np.diff((residuals.values / precisions(fit.sample, residuals.rows))[ordering.order])
    runs = np.flatnonzero((gaps[2:] == 1) & (gaps[1:-1] == 1))
    units = np.unique(ordering.timeline.units[ordering.order[runs]], return_inverse=True)[1]
    if (df := int(units.max(initial=0))) < 1:
        raise RegressError(
            "The Wooldridge test needs two or more units with three periods in a row. Give unit= "
            "and time=, or for one series use breusch_godfrey."
        )
    now, before = changes[runs + 1], changes[runs]
    slope = now @ before / (before @ before)
    sums = np.bincount(units, before * (now - slope * before))
    variance = (df + 1) / df * (sums @ sums) / (before @ before) ** 2
    note = f"Differenced residuals have slope {slope:.2f} on their lag, against -0.5."
    statistic = (slope + 0.5) ** 2 / variance
    return Test.f("Wooldridge test", _null(1), statistic, 1, df, ordering.label, note)


def _null(lags: int) -> str:
    return f"the errors have no autocorrelation {'at' if lags == 1 else 'up to'} lag {lags}"
