"""Instruments and absorbed effects."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from regress import diagnostics, estimation
from regress.errors import RegressError, suggest
from regress.estimation.instruments import InstrumentedFit
from regress.inference.names import Names
from regress.inference.tests import Test
from regress.results.core import Core
from regress.results.inputs import Inputs

R = TypeVar("R", bound="Instruments")


@dataclass(frozen=True, repr=False, eq=False)
class FirstStage(diagnostics.strength.Strength, Generic[R]):
    """The instruments' strength. Indexed by an endogenous regressor, it gives that first stage."""

    _results: type[R]

    def __getitem__(self, name: str) -> R:
        names = Names.of(self._fit.endogenous)
        if name not in names:
            raise RegressError(f"{name!r} is not an endogenous regressor. {suggest(name, names)}")
        fit = estimation.first_stage.first_stage(
            self._fit.sample, self._fit.endogenous[names[names.get_loc(name)]]
        )
        return self._results._of(Inputs(fit.sample.spec), fit, self._covariance)


class Instruments(Core):
    def fixed_effects(self) -> estimation.absorbed.FixedEffects:
        """The absorbed effects: `fit.fixed_effects()["firm"]` is a Series by level.

        The first factor holds the constant, and each other is zero at its first level.
        """
        return estimation.absorbed.FixedEffects.of(self._fit)

    @cached_property
    def first_stage(self: R) -> FirstStage[R]:
        """The instruments' strength; `fit.first_stage["d"]` is the first-stage fit of d."""
        return FirstStage(self._instrumented("first_stage"), self._covariance, type(self))

    @property
    def kappa(self) -> float:
        """LIML's k-class parameter; 1 for the other IV methods."""
        return self._instrumented("kappa").kappa

    def anderson_rubin(
        self, value: Any = 0, alpha: float = 0.05
    ) -> diagnostics.anderson_rubin.AndersonRubin:
        """Test the endogenous coefficients in a way that stays valid under weak instruments.

        Args:
            value: Their values under the null: one number for all, a list, or a dict by name.
            alpha: With one endogenous regressor, `confidence_set` has the level 1 - alpha.
        """
        return diagnostics.anderson_rubin.anderson_rubin(
            self._instrumented("anderson_rubin"), self._covariance, value, alpha
        )

    def overidentification_test(self) -> Test:
        """Test the instruments against each other: Sargan's test, or if robust, Hansen's J."""
        return diagnostics.exogeneity.overidentification(
            self._instrumented("overidentification_test"), self._covariance
        )

    def endogeneity_test(self) -> Test:
        """The Durbin-Wu-Hausman test that least squares would be consistent."""
        return diagnostics.exogeneity.endogeneity(
            self._instrumented("endogeneity_test"), self._covariance
        )

    def _instrumented(self, purpose: str) -> InstrumentedFit:
        if not isinstance(self._fit, InstrumentedFit):
            raise NoInstrumentsError(
                f"{purpose} needs instruments. Fit with rg.iv('y ~ x + [d ~ z]', data)."
            )
        return self._fit


class NoInstrumentsError(RegressError, AttributeError):
    """Also an AttributeError, so that `hasattr` and `inspect` can look over any fit."""
