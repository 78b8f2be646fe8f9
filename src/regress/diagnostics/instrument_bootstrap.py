"""The wild bootstrap of the Anderson-Rubin test (Davidson and MacKinnon 2014).

Under the null, y - dβ is regressed on the instruments alone, so no endogenous column is held fixed.
"""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from regress.covariance.base import Covariance
from regress.diagnostics.exogeneity import refuse_perfect
from regress.errors import RegressError, listing
from regress.estimation.instruments import InstrumentedFit
from regress.inference.bootstrap import MAX_INVERTED, TIE, Draws, Resampled, WildBootstrap, moments
from regress.inference.estimates import Estimates
from regress.numerics import Floats

_NOTE = "This is the Anderson-Rubin test, so it holds up under weak instruments too."


def bootstrap_instrumented(
    fit: InstrumentedFit,
    covariance: Covariance,
    coefficients: Estimates,
    hypotheses: Any,
    draws: Draws,
) -> WildBootstrap:
    """`covariance` studentises, and `coefficients` carry it."""
    refuse_perfect(fit)
    restrictions, names = coefficients.restrictions(hypotheses), list(fit.endogenous)
    is_endogenous = np.isin(coefficients.names, names)
    matrix, others = restrictions.matrix[:, is_endogenous], restrictions.matrix[:, ~is_endogenous]
    if others.any() or not len(matrix) == len(names) == np.linalg.matrix_rank(matrix):
        raise RegressError(
            "With instruments, wild_bootstrap() draws the test of anderson_rubin(), so give one "
            f"value for each of {listing(names)}, and no other. Otherwise, use cov_type='CR3'."
        )
    projection, values = fit.projection, np.linalg.solve(matrix, restrictions.values)
    controls, targets = projection.controls, projection.excluded.T

    def shock(response: float, slopes: Floats) -> Floats:
        """What the controls leave of response·y - slopes·d."""
        raw = np.eye(fit.design.width)[-1] * response
        raw[list(fit.endogenous.values())] = -slopes
        own = fit.working(raw)
        return own - controls @ (own @ fit.conditioned.gram @ controls)

    def maps(*shocks: Floats) -> list[Resampled]:
        scores = fit.scores_of(fit.scores.residual, projection.instruments)
        return [Resampled.of(scores, draws.cluster, x, u) for u in shocks for x in targets]

    test = fit.auxiliary(shock(1, values), controls, targets.T, covariance).f_test()
    estimates, curve = coefficients.t_test(np.eye(len(is_endogenous))[is_endogenous]), None
    if len(names) == 1 and len(targets) <= MAX_INVERTED:
        both = maps(shock(1, estimates.values), shock(0, -estimates.errors))
        curve = _Curve(*moments(both, chain([np.ones((1, draws.size))], draws)), draws)
        pvalue = curve(((estimates.values - values) / estimates.errors)[0])
    else:
        pvalue = draws.joint_pvalue(maps(shock(1, values)))
    test = replace(test, null=str(restrictions), pvalue=pvalue, notes=(_NOTE,))
    return draws.report(test, estimates, curve)


@dataclass(frozen=True)
class _Curve:
    """The p-value of the null t standard errors below the estimate. Draw 0 is the sample."""

    sums: Floats
    products: Floats
    draws: Draws

    def __call__(self, t: float) -> float:
        mix = np.kron([[1], [t]], unit := np.eye(self.sums.shape[1] // 2))
        sums, products = self.sums @ mix, mix.T @ self.products @ mix
        products += unit * (1e-14 * products[0].trace())  # a draw with no rank is extreme
        walds = (sums * np.linalg.solve(products, sums[..., None])[..., 0]).sum(axis=1)
        return self.draws.share(int((walds[1:] >= walds[0] * TIE).sum()))
