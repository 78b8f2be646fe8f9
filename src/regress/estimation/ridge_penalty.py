"""Choosing ridge's penalty."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from regress.errors import RegressError, choose
from regress.estimation.ridge_spectrum import Spectrum
from regress.numerics import Floats

RULES = {
    "gcv": "generalised cross-validation",
    "loo": "leave-one-out cross-validation",
    "hkb": "the Hoerl–Kennard–Baldwin rule",
}
_REACH = 1e6  # past the extreme eigenvalues by this factor, a penalty changes nothing more
_STEP = 10 ** (1 / 3)
_NODES = np.cos(np.linspace(0, np.pi, 11))  # Chebyshev's
_INTERPOLATE = np.linalg.inv(np.vander(_NODES))


def penalty(spectrum: Spectrum, alpha: Any) -> tuple[float, str | None]:
    """The penalty that a number or a rule's name stands for, and that rule."""
    if not isinstance(alpha, str):
        if (
            isinstance(alpha, bool)
            or not isinstance(alpha, numbers.Real)
            or not 0 <= float(alpha) < np.inf
        ):
            raise RegressError(
                f"alpha={alpha!r} must be a finite number that is not negative, or one of "
                f"{', '.join(map(repr, RULES))}."
            )
        return float(alpha), None
    rule = choose("alpha", alpha, RULES)
    if rule == "hkb":
        return _hoerl_kennard_baldwin(spectrum), rule
    criterion = spectrum.gcv if rule == "gcv" else spectrum.leave_one_out
    return _minimise(criterion, _candidates(spectrum)), rule


def trace(spectrum: Spectrum, chosen: float) -> Floats:
    """A hundred penalties over which the coefficients move, and the `chosen` one."""
    squares = spectrum.values**2
    low = min(squares.min() / 1000, chosen / 10 or np.inf)
    alphas = np.geomspace(low, max(squares.max() * 1000, chosen * 10), 100)
    return np.union1d(alphas, [chosen]) if chosen else alphas


def _candidates(spectrum: Spectrum) -> Floats:
    """Three penalties to a decade, from no shrinkage to complete shrinkage."""
    low, high = spectrum.values.min() ** 2 / _REACH, spectrum.values.max() ** 2 * _REACH
    # With many rows the best penalty is tiny beside every eigenvalue, and yet not zero.
    low = min(low, _hoerl_kennard_baldwin(spectrum) / 100) if spectrum.df_resid > 0 else low
    low = max(low, spectrum.values.min() ** 2 / _REACH**2)
    return low * _STEP ** np.arange(3 * np.log10(high / low) + 1)


def _hoerl_kennard_baldwin(spectrum: Spectrum) -> float:
    """p s² / b'b, from least squares on the standardised regressors (1975)."""
    if spectrum.df_resid <= 0:
        raise RegressError(
            "alpha='hkb' needs the residual variance of least squares, which has no degrees of "
            "freedom here. Use 'gcv' or 'loo'."
        )
    length = max(float(((spectrum.projections / spectrum.values) ** 2).sum()), 1e-200)
    return len(spectrum.values) * spectrum.remainder / spectrum.df_resid / length


def _minimise(criterion: Callable[[Floats], Floats], alphas: Floats) -> float:
    """The best on a grid, and then on a polynomial between its neighbours: two passes in all.

    A criterion's poles are at negative penalties, so in log(alpha) that is good to nine digits.
    """
    best = int(criterion(alphas).argmin())
    if best in (0, len(alphas) - 1):
        return float(alphas[best])
    scores = criterion(alphas[best] * _STEP**_NODES)
    curve = _INTERPOLATE @ (scores - scores.min())
    places = np.append(np.roots(np.polyder(curve)).real, 0).clip(-1, 1)
    return float(alphas[best] * _STEP ** places[(np.vander(places, len(curve)) @ curve).argmin()])
