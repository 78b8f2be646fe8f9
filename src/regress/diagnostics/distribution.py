"""Have the errors one variance, and are they normal? Breusch-Pagan, White and Jarque-Bera."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from regress.data.rows import Rows
from regress.diagnostics.auxiliary import MAX_ADDED, Gain
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.skedastic import Skedastic, need_residuals, pearson
from regress.inference.tests import Test
from regress.numerics import Floats


def variance_test(
    fit: Fit, variables: str | None, caller: Mapping[str, Any], products: bool
) -> Test:
    """n R² of the squared residuals: Breusch and Pagan (1979) in the form of Koenker (1981).

    With the variables' squares and `products`, less those that repeat others, it is White (1980).
    """
    title = "White test" if products else "Breusch-Pagan test"
    need_residuals(fit, f"the {title}")
    skedastic = Skedastic.of(fit, variables, caller)
    n = fit.scores.nobs
    whitener = skedastic.whitener * n**0.5
    size = whitener.shape[1]
    if products and size * (size + 1) // 2 > MAX_ADDED:
        raise RegressError(
            f"The White test takes at most {MAX_ADDED:,} squares and products, and {size - 1:,} "
            "regressors make more. Name a few with variables=, or use breusch_pagan."
        )

    def pieces(rows: Rows) -> Iterator[Floats]:
        squares = pearson(fit, rows) ** 2
        for span, block in skedastic.blocks(rows):
            columns = (block @ whitener).T
            # Products of whitened columns span those of the raw ones, and are far from collinear.
            parts = [columns[j] * columns[j:] for j in range(1, size)] if products else []
            piece = np.concatenate([columns, *parts, squares[None, span]])
            roots = rows.root_weights(span) if fit.sample.repeats_rows else None
            yield piece if roots is None else piece * roots

    gain = Gain.of(fit.sample, pieces, 1, skedastic.conditioned, skedastic.whitener)
    if gain.df >= n - 1:
        raise RegressError(f"There are too few rows for the {title}. Name fewer variables=.")
    varies = gain.explained + gain.left > 1e-20 * gain.factor[0, -1] ** 2
    null = f"the errors' variance does not depend on {skedastic.label}"
    null += ", their squares or their products" * products
    return Test.chi2(title, null, n * gain.share if varies else 0, gain.df)


def jarque_bera(fit: Fit) -> Test:
    """Jarque and Bera (1980)."""
    need_residuals(fit, "the Jarque-Bera test")
    n, repeats = fit.scores.nobs, fit.sample.repeats_rows

    def read(rows: Rows) -> tuple[Floats, Any]:
        return pearson(fit, rows), rows.weights if repeats else 1

    def moments(part: tuple[Floats, Any], centre: float) -> Floats:
        values = part[0] - centre
        weighted, squares = values * part[1], values * values
        sums = [weighted.sum(), weighted @ values, weighted @ squares, weighted * values @ squares]
        return np.array(sums) / n

    residuals = fit.sample.parts.map(read)
    mean = residuals.reduce(lambda part: (part[0] * part[1]).sum()) / n
    _, second, third, fourth = residuals.reduce(lambda part: moments(part, mean))
    skewness, kurtosis = third / second**1.5, fourth / second**2
    statistic = n / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    note = f"Skewness {skewness:.2f} and kurtosis {kurtosis:.2f}; a normal has 0 and 3."
    return Test.chi2("Jarque-Bera test", "the errors are normal", statistic, 2, note)
