"""Have the errors one variance, and are they normal? Breusch-Pagan, White and Jarque-Bera."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from regress.data.rows import Rows
from regress.diagnostics.auxiliary import MAX_ADDED, Gain, factor, most_levels
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.skedastic import Skedastic, need_residuals, pearson
from regress.inference.tests import Test
from regress.numerics import EPS, Floats

Counted: TypeAlias = tuple[Floats, Floats | None]  # values, and the observations that each is worth


@dataclass(frozen=True, repr=False, kw_only=True)
class Normality(Test):
    """A test of normality, with the moments behind it: 0 and 3 for a normal distribution."""

    skewness: float
    kurtosis: float


def variance_test(
    fit: Fit, variables: str | None, caller: Mapping[str, Any], products: bool
) -> Test:
    """n R² of the squared residuals: Breusch and Pagan (1979) in the form of Koenker (1981).

    With the variables' squares and `products`, less those that repeat others, it is White (1980).
    """
    title = "White test" if products else "Breusch-Pagan test"
    need_residuals(fit, f"the {title}")
    skedastic = Skedastic.of(fit, variables, caller)
    n, read = _standardised(fit)
    whitener = skedastic.whitener * fit.scores.nobs**0.5
    size = whitener.shape[1]
    if products and size * (size + 1) // 2 > MAX_ADDED:
        raise RegressError(
            f"The White test takes at most {MAX_ADDED:,} squares and products, and {size - 1:,} "
            "regressors make more. Name a few with variables=, or use breusch_pagan."
        )

    def pieces(rows: Rows) -> Iterator[Floats]:
        values, counts = read(rows)
        for span, block in skedastic.blocks(rows):
            columns = (block @ whitener).T
            # Products of whitened columns span those of the raw ones, and are far from collinear.
            parts = [columns[j] * columns[j:] for j in range(1, size)] if products else []
            piece = np.concatenate([columns, *parts, values[None, span] ** 2])
            yield piece if counts is None else piece * np.sqrt(counts[span])

    gain = Gain.of(factor(fit.sample, pieces), 1, skedastic.conditioned, skedastic.whitener)
    if gain.df >= n - 1:
        raise RegressError(f"There are too few rows for the {title}. Name fewer variables=.")
    varies = gain.explained + gain.left > 1e-20 * gain.factor[0, -1] ** 2
    null = f"the errors' variance does not depend on {skedastic.label}"
    null += ", their squares or their products" * products
    return Test.chi2(title, null, n * gain.share if varies else 0, gain.df)


def jarque_bera(fit: Fit) -> Normality:
    """Jarque and Bera (1980)."""
    need_residuals(fit, "the Jarque-Bera test")
    n, read = _standardised(fit)
    residuals = fit.sample.parts.map(read)

    def moments(part: Counted, centre: float) -> Floats:
        values = part[0] - centre
        weighted, squares = values if part[1] is None else values * part[1], values * values
        return np.array([weighted @ values, weighted @ squares, weighted * values @ squares]) / n

    mean = residuals.reduce(lambda own: own[0].sum() if own[1] is None else own[0] @ own[1]) / n
    second, third, fourth = residuals.reduce(lambda part: moments(part, float(mean)))
    skewness, kurtosis = third / second**1.5, fourth / second**2
    statistic = n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    note = f"Skewness {skewness:.2f} and kurtosis {kurtosis:.2f}; a normal has 0 and 3."
    test = Test.chi2("Jarque-Bera test", "the errors are normal", statistic, 2, note)
    return Normality(**vars(test), skewness=float(skewness), kurtosis=float(kurtosis))


def _standardised(fit: Fit) -> tuple[int, Callable[[Rows], Counted]]:
    """The number of observations, and how to read residuals that have one variance if errors do.

    An absorbed effect leaves its T rows 1 - 1/T of their variance, and T - 1 degrees of freedom.
    Unless both are allowed for, short or unequal groups pass for heteroskedasticity.
    """
    sample, n = fit.sample, fit.scores.nobs
    if not sample.effects:
        return n, lambda rows: (pearson(fit, rows), rows.weights if sample.repeats_rows else None)
    (effect, levels), is_sampled = most_levels(sample), sample.spec.weight_type == "sampling"

    def by_level(values: Callable[[Rows], Floats | None]) -> Any:
        return sample.parts.reduce(lambda own: np.bincount(own.codes(effect), values(own), levels))

    # Sampling weights pull an effect towards its heavy rows, so the residuals are centred anew.
    totals = by_level(lambda rows: None if is_sampled else rows.weights)
    means = by_level(lambda rows: pearson(fit, rows)) / totals if is_sampled else np.zeros(levels)

    def read(rows: Rows) -> Counted:
        weights, codes = 1.0 if is_sampled else rows.weights_or_ones, rows.codes(effect)
        repeats, own = (weights, 1.0) if sample.repeats_rows else (1.0, weights)
        left = np.maximum(1 - own / totals[codes], EPS)
        return (pearson(fit, rows) - means[codes]) / np.sqrt(left), left * repeats

    return n - levels, read
