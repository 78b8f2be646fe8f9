"""Whether the instruments are exogenous, and whether the regressors are."""

from dataclasses import replace

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.classical import Classical
from regress.covariance.heteroskedastic import Heteroskedastic
from regress.covariance.variance import UntestableError
from regress.diagnostics.strength import EXACT
from regress.errors import RegressError, listing
from regress.estimation.instruments import InstrumentedFit, inverse_root, k_class
from regress.inference.tests import Test


def overidentification(fit: InstrumentedFit, covariance: Covariance) -> Test:
    """Sargan (1958), or Hansen's (1982) J: the least value of two-step GMM's criterion."""
    spare = fit.projection.spare
    if not spare.size:
        raise RegressError(
            "The model is exactly identified, so its instruments cannot be tested against each "
            "other. That takes more instruments than endogenous regressors."
        )
    refuse_perfect(fit)
    covariance = fit.weighting or covariance
    is_classical = isinstance(covariance, Classical)
    if fit.method == "2SLS" or (fit.method == "LIML" and is_classical):
        first = fit.scores
    else:
        first = k_class(fit.conditioned, fit.projection, "2SLS").scores
    root = fit.moment_root(first.residual, covariance)
    if is_classical:  # LIML's residual has moments in the other directions too
        moments = first.residual @ fit.conditioned.gram @ fit.projection.excluded / root[0, 0]
    else:
        moments = first.residual @ fit.conditioned.gram @ spare
        moments = inverse_root(root[first.rank :], first.scale) @ moments
    notes = [] if is_classical else [f"The weight matrix is that of cov_type={covariance.name!r}."]
    if fit.sample.effects and isinstance(covariance, Classical | Heteroskedastic):
        notes.append("It counts the rows less the absorbed effects, where some packages count all.")
    title = "Sargan's test" if is_classical else "Hansen's J test"
    null = "every instrument is uncorrelated with the error"
    statistic, df = moments @ moments, spare.shape[1]
    return Test.chi2(f"{title} of overidentification", null, statistic, df, *notes)


def endogeneity(fit: InstrumentedFit, covariance: Covariance) -> Test:
    """Durbin, Wu and Hausman, as the F test of first-stage residuals added to least squares."""
    refuse_perfect(fit)
    projection = fit.projection
    cosines = projection.cosines
    # What the instruments give exactly, as age gives schooling + experience, has no residual.
    free = np.flatnonzero(1 - cosines**2 > EXACT)
    if not free.size:
        raise RegressError(
            "The instruments determine the endogenous regressors exactly, so IV is least squares "
            "and there is nothing to compare. Check that no instrument copies a regressor."
        )
    added = projection.excluded[:, free] - projection.endogenous[:, free] * cosines[free]
    added /= np.sqrt(1 - cosines[free] ** 2)
    columns = np.hstack([projection.regressors, added])
    test = fit.auxiliary(projection.residual, columns, len(free), covariance).f_test()
    names = fit.endogenous
    null = f"{listing(names)} {'is' if len(names) == 1 else 'are'} exogenous"
    return replace(test, title="Durbin-Wu-Hausman test of endogeneity", null=null)


def refuse_perfect(fit: InstrumentedFit) -> None:
    if fit.is_perfect:
        raise UntestableError(
            "The fit is perfect, so there is no error to test. Check that the response is not "
            "computed from the regressors."
        )
