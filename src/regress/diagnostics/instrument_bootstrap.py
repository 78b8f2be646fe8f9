"""The wild bootstrap of the Anderson-Rubin test (Davidson and MacKinnon 2014).

Under the null, y - dβ is regressed on the instruments alone, so no endogenous column is held fixed.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from regress.covariance.base import Covariance
from regress.diagnostics.exogeneity import refuse_perfect
from regress.errors import RegressError, listing
from regress.estimation.instruments import InstrumentedFit
from regress.inference.bootstrap import MAX_INVERTED, WildBootstrap, drawn
from regress.inference.draws import Draws
from regress.inference.estimates import Estimates
from regress.inference.resampling import Resampled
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
    controls, targets = projection.controls, projection.excluded

    def shock(response: float, slopes: Floats) -> Floats:
        """What the controls leave of response·y - slopes·d."""
        own = fit.combination(response, -slopes)
        return own - controls @ (own @ fit.conditioned.gram @ controls)

    shocks = [shock(1, values)]
    test = fit.reduced_form(shocks[0], covariance).f_test()
    estimates = coefficients.t_test((np.eye(len(is_endogenous))[is_endogenous], values))
    if len(names) == 1 and targets.shape[1] <= MAX_INVERTED:
        shocks = [shock(1, estimates.values), shock(0, -estimates.errors)]
    scores = fit.scores_of(fit.scores.residual, projection.instruments)
    resampled = Resampled.of(scores, draws.cluster, shocks, targets)
    return drawn(replace(test, null=str(restrictions)), estimates, resampled, draws, "F", _NOTE)
