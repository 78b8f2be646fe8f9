"""HC0 to HC5: White (1980), MacKinnon and White (1985), Cribari-Neto (2004) and others (2007)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.data.rows import Rows
from regress.design.matrix import add_each
from regress.errors import listing
from regress.numerics import Floats

PERFECT = 1 - 1e-10  # a leverage that is 1 but for rounding

# The power of 1 - h that divides a squared residual, from h and the largest h over their mean.
_POWERS: dict[str, Callable[[Floats, float], Any]] = {
    "HC2": lambda _ratio, _top: 1,
    "HC3": lambda _ratio, _top: 2,
    "HC4": lambda ratio, _top: np.minimum(ratio, 4),
    "HC5": lambda ratio, top: np.minimum(ratio, max(4, 0.7 * top)) / 2,
}


@dataclass(frozen=True, kw_only=True)
class Heteroskedastic(Covariance):
    @property
    def is_bilinear(self) -> bool:
        return True

    def variance(self, scores: Scores) -> Variance:
        power = _POWERS.get(self.name)
        mean, top = _leverage_summary(scores) if self.name in ("HC4", "HC5") else (1, 1)

        def totals(rows: Rows) -> list[Any]:
            gram, blind, labels = np.zeros((len(scores.residual),) * 2), [], []
            for span, block in scores.matrix.blocks(rows):
                factor = scores.weighted_residuals(rows, span, block)
                if scores.sample.repeats_rows and rows.weights is not None:
                    factor /= np.sqrt(rows.weights[span])
                if power:
                    leverage = scores.leverage(rows, span, block)
                    if leverage.max() > PERFECT:
                        perfect = np.flatnonzero(leverage > PERFECT)
                        blind += list((block @ scores.whitener)[perfect])
                        labels += rows.index[span][perfect].tolist()
                        factor[perfect] = leverage[perfect] = 0
                    factor /= (1 - leverage) ** (power(leverage / mean, top / mean) / 2)
                gram += block.gram(factor)
            return [gram, blind, labels]

        gram, blind, labels = scores.sample.parts.reduce(totals, add_each)
        meat = scores.whiten(gram) * (scores.nobs / scores.df_resid if self.name == "HC1" else 1)
        label = f"{self.name} (robust to heteroskedasticity)"
        if not labels:
            return self.sandwich(scores, meat, label)
        note = (
            f"Leverage is 1 in row {listing(labels)}: the fit always passes through it. "
            f"{self.name} leaves it out, and what rests on it has no standard error."
        )
        directions = np.array(blind).T / np.linalg.norm(blind, axis=1)
        return self.sandwich(scores, meat, label, blind=directions, notes=(note,))


def _leverage_summary(scores: Scores) -> tuple[float, float]:
    """The mean and the largest leverage, as they would be without the rows where it is 1."""

    def summary(rows: Rows) -> tuple[int, float]:
        perfect, top = 0, 0.0
        for span, block in scores.matrix.blocks(rows):
            leverage = scores.leverage(rows, span, block)
            perfect += int(np.count_nonzero(leverage > PERFECT))
            top = leverage.max(initial=top, where=leverage <= PERFECT)
        return perfect, top

    perfect, top = scores.sample.parts.reduce(summary, lambda a, b: (a[0] + b[0], max(a[1], b[1])))
    return max(scores.parameters - perfect, 1) / (scores.nobs - perfect), top
