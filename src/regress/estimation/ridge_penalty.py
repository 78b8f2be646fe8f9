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
    criterion, zooms = (spectrum.gcv, 4) if rule == "gcv" else (spectrum.leave_one_out, 2)
    return _minimise(criterion, _candidates(spectrum), zooms), rule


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
    return np.geomspace(low, high, int(3 * np.log10(high / low)) + 1)


def _hoerl_kennard_baldwin(spectrum: Spectrum) -> float:
    """p s² / b'b, from least squares on the standardised regressors (1975)."""
    if spectrum.df_resid <= 0:
        raise RegressError(
            "alpha='hkb' needs the residual variance of least squares, which has no degrees of "
            "freedom here. Use 'gcv' or 'loo'."
        )
    length = max(float(((spectrum.projections / spectrum.values) ** 2).sum()), 1e-200)
    return len(spectrum.values) * spectrum.remainder / spectrum.df_resid / length


def _minimise(criterion: Callable[[Floats], Floats], alphas: Floats, zooms: int) -> float:
    """The best on a grid, then on finer grids about it, then on a parabola. Each grid is a pass."""
    for _ in range(zooms):
        best = int(criterion(alphas).argmin())
        if best in (0, len(alphas) - 1):
            return float(alphas[best])
        alphas = np.geomspace(alphas[best - 1], alphas[best + 1], 11)
    scores = criterion(alphas)
    best = int(scores[1:-1].argmin()) + 1
    before, middle, after = scores[best - 1 : best + 2]
    bend = before - 2 * middle + after
    offset = np.clip((before - after) / (2 * bend), -1, 1) if bend > 0 else 0
    return float(alphas[best] * (alphas[1] / alphas[0]) ** offset)
