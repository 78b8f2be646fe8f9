"""What a reader must know about a fit. Each of these is also a warning."""

import numpy as np

from regress.errors import listing
from regress.estimation.fit import Fit
from regress.inference.estimates import Estimates


def about_fit(fit: Fit) -> list[str]:
    notes = []
    if fit.omitted:
        reasons = list(fit.omitted.values())
        more = f"; and {len(reasons) - 8:,} more, listed in .omitted" if len(reasons) > 8 else ""
        notes.append(f"Omitted as collinear: {'; '.join(reasons[:8])}{more}.")
    if fit.scores.df_resid <= 0:
        notes.append(
            "There are as many coefficients as rows, so no degrees of freedom are left for "
            "standard errors or tests."
        )
    elif fit.is_perfect:
        notes.append("The fit is perfect, so its errors and tests reflect only rounding.")
    return notes


def about_covariance(fit: Fit, coefficients: Estimates) -> list[str]:
    notes = list(coefficients.variance.notes)
    undefined = (np.isnan(coefficients.errors) & ~np.isnan(coefficients.values)).nonzero()[0]
    if len(undefined) and fit.scores.df_resid > 0:
        names = listing(coefficients.names[j] for j in undefined.tolist())
        why = (
            "it rests on a row or cluster with leverage 1"
            if coefficients.variance.blind is not None
            else "the residuals that bear on it sum to zero in every cluster or row, so this "
            "covariance cannot estimate its variance"
        )
        notes.append(f"No standard error for {names}: {why}.")
    return notes
