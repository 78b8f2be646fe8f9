"""Marginal effects, the delta method and ridge."""

from __future__ import annotations

from typing import Any

import pandas as pd

from regress import effects, estimation, inference, results
from regress.inference.estimates import Estimates
from regress.results.core import Core


class Effects(Core):
    def marginal_effects(
        self,
        variables: Any = None,
        at: Any = None,
        by: Any = None,
        kind: str = "slope",
        *,
        change: Any = None,
    ) -> effects.margins.Margins:
        """The effect of raw variables through every term that holds them, averaged over the sample.

        A numeric variable gives its slope, and a categorical its contrasts against the baseline.

        Args:
            variables: A column's name, or a list of them; by default, all in the regressors.
            at: Values to set in every row: a dict such as `{"x": [1, 2], "z": "mean"}`, which is
                crossed; a frame with a row for each point; or "means".
            by: A column's name or a Series, or a list of them, for an average in each group.
            kind: "slope", "elasticity", "semi-elasticity" (the proportional change in the response
                per unit) or "dyex" (the change in the response per proportional change).
            change: In place of a slope: a step such as 1, or a pair (from, to).
        """
        variance = self._variance
        return effects.marginal.marginal_effects(
            self._fit, variance, variables, at, by, kind, change
        )

    def row_effects(
        self,
        variable: str,
        at: Any = None,
        kind: str = "slope",
        *,
        change: Any = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """One variable's effect in each row, with its error and interval, under the data's index.

        The arguments are those of `marginal_effects`, with one value for each variable in `at`.
        """
        variance = self._variance
        return effects.marginal.row_effects(self._fit, variance, variable, at, kind, change, alpha)

    def average_predictions(self, at: Any = None, by: Any = None) -> effects.margins.Margins:
        """The mean prediction, with `at` and `by` as in `marginal_effects`."""
        return effects.marginal.average_predictions(self._fit, self._variance, at, by)

    def turning_point(
        self, variable: str, at: Any = None, alpha: float = 0.05
    ) -> effects.turning_points.TurningPoint:
        """Where a quadratic in a variable, or in its logarithm, has its peak or trough.

        It comes with the delta method's interval, Fieller's, and the Lind-Mehlum test of a U shape.
        `at` fixes the variables that it interacts with, which are otherwise averaged over.
        """
        return effects.turning_points.TurningPoint.of(
            self._fit, self._variance, variable, at, alpha
        )

    def delta(self, expression: Any) -> Estimates:
        """Smooth functions of the coefficients, with standard errors by the delta method.

        Args:
            expression: Text such as `"x / z, exp(w) - 1"`, which is parsed and never run; a list of
                texts, or a dict that names them; or a function that takes `params` and returns a
                number, a list or a dict.
        """
        return inference.delta.delta(self._coefficients, expression)

    def ridge(self, alpha: float | str = "gcv") -> results.ridge.RidgeResults:
        """Minimise RSS + alpha·‖b‖², where b are the slopes of the standardised regressors.

        Args:
            alpha: A number, or the rule that chooses one: "gcv", "loo" (leave one out) or "hkb"
                (Hoerl, Kennard and Baldwin).
        """
        spectrum = estimation.ridge_spectrum.Tall(self._fit)
        return results.ridge.RidgeResults._of(
            self.model, spectrum, self._covariance, alpha, self._coefficients
        )
