"""Whether the instruments move the endogenous regressors enough to be relied on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from regress.covariance.base import Covariance
from regress.covariance.classical import Classical
from regress.covariance.variance import UntestableError
from regress.estimation.instruments import InstrumentedFit, inverse_root
from regress.inference.estimates import Estimates
from regress.inference.names import Names
from regress.inference.tests import Test
from regress.tables import Cell, Number, Table, Tabular

BIAS = 0.1  # the share of the worst-case bias that an instrument may leave and count as strong
RULE_OF_THUMB = 10.0  # Staiger and Stock (1997)
EXACT = 1e-11  # a share of variance that is zero but for rounding
CLASSICAL = Classical(name="nonrobust")


@dataclass(frozen=True, repr=False, eq=False)
class Strength(Tabular):
    """Measures of the instruments' strength, under the fit's covariance."""

    _fit: InstrumentedFit
    _covariance: Covariance

    @cached_property
    def f_tests(self) -> dict[str, Test]:
        """For each endogenous regressor, the test that no excluded instrument moves it."""
        return {
            name: self._f_test(f"the instruments do not move {name}", stage)
            for name, stage in self._stages.items()
        }

    @property
    def diagnostics(self) -> pd.DataFrame:
        """For each endogenous regressor: partial R², the classical F, and the fit's own F."""
        classical = Strength(self._fit, CLASSICAL)
        rows = [
            (self._explained(self._stages[name]), plain.statistic, own.statistic, own.pvalue)
            for (name, own), plain in zip(
                self.f_tests.items(), classical.f_tests.values(), strict=True
            )
        ]
        columns = ["partial_rsquared", "classical_f", "f", "p_value"]
        return pd.DataFrame(rows, Names.of(self._stages), columns)

    @property
    def effective_f(self) -> float:
        """Montiel Olea and Pflueger (2013). It is defined for one endogenous regressor only."""
        if len(self._stages) > 1:
            return np.nan
        (stage,) = self._stages.values()
        if self._explained(stage) == 1:
            return np.inf
        return float((stage.values**2).sum() / (stage.errors**2).sum())

    @property
    def critical_value(self) -> float:
        """What `effective_f` must exceed to rule out, at 5%, a tenth of the worst-case bias.

        It is Montiel Olea and Pflueger's simplified, conservative value. With several endogenous
        regressors, it is the rule of thumb for `kleibergen_paap`.
        """
        if len(self._stages) > 1:
            return RULE_OF_THUMB
        (stage,) = self._stages.values()
        root = stage.variance.roots(stage.gradient)
        if self._explained(stage) == 1 or np.isnan(root).any():
            root = np.eye(len(root))
        shares = np.linalg.eigvalsh(root @ root.T) / (root**2).sum()
        df = (1 + 2 / BIAS) / (shares @ shares + 2 / BIAS * shares[-1])
        return float(special.chndtrix(0.95, df, df / BIAS) / df)

    @cached_property
    def kleibergen_paap(self) -> float:
        """Kleibergen and Paap's (2006) rk Wald F, scaled as in Stata's ivreg2.

        It asks how well the instruments move the combination of regressors that they move least.
        """
        if len(self._stages) == 1:
            return next(iter(self.f_tests.values())).statistic
        own, tested = self._fit.projection, self._fit.projection.spare.shape[1] + 1
        stage = self._fit.auxiliary(
            own.endogenous[:, -1], own.instruments, tested, self._covariance
        )
        return self._f_test("", stage).statistic * tested / own.excluded.shape[1]

    @property
    def cragg_donald(self) -> float:
        """Cragg and Donald's (1993) F: `kleibergen_paap` under constant variance."""
        return Strength(self._fit, CLASSICAL).kleibergen_paap

    @property
    def is_weak(self) -> bool:
        """Whether the evidence of strength falls short of `critical_value`."""
        statistic = self.effective_f if len(self._stages) == 1 else self.kleibergen_paap
        return not statistic > self.critical_value

    def underidentification_test(self) -> Test:
        """Kleibergen and Paap's rk LM test; under constant variance, Anderson's (1951)."""
        projection = self._fit.projection
        tested = projection.spare.shape[1] + 1  # all that the stronger combinations leave
        root = self._fit.moment_root(projection.endogenous[:, -1], self._covariance)
        weights = inverse_root(root[-tested:], 1 / self._fit.scores.nobs)
        return Test.chi2(
            "Test of underidentification (rk LM)",
            "the instruments leave some combination of the endogenous regressors unmoved",
            ((weights[:, 0] * projection.cosines[-1]) ** 2).sum(),
            tested,
        )

    def facts(self) -> list[tuple[str, Cell]]:
        """The measure that `is_weak` goes by, beside its critical value."""
        single = len(self._stages) == 1
        value = Number(self.effective_f if single else self.kleibergen_paap, "statistic")
        limit = f"critical value {self.critical_value:.2f}" if single else "rule of thumb 10"
        verdict = f"{value} ({limit}): {'may be weak' if self.is_weak else 'strong'}"
        return [("Effective F" if single else "Kleibergen-Paap F", verdict)]

    def as_table(self) -> Table:
        stage = next(iter(self._stages.values()))
        table = self.diagnostics.set_axis(["Partial R-sq.", "Classical F", "F", "p-value"], axis=1)
        return Table.from_frame(
            table,
            title="First stage: the strength of the instruments",
            facts=[
                ("Instruments", len(stage.names)),
                ("Covariance", stage.variance.label),
                *self.facts(),
            ],
            styles={"Classical F": "statistic", "F": "statistic", "p-value": "p"},
        )

    @cached_property
    def _stages(self) -> dict[str, Estimates]:
        """The excluded instruments' coefficients, with each regressor scaled to length 1."""
        fit, projection = self._fit, self._fit.projection
        stages = {}
        for name, unit in zip(fit.endogenous, np.eye(len(projection.cosines)), strict=True):
            own = fit.combination(0, unit) @ fit.conditioned.gram @ projection.endogenous
            target = projection.endogenous @ own / np.linalg.norm(own)
            stages[name] = fit.reduced_form(target, self._covariance)
        return stages

    @staticmethod
    def _explained(stage: Estimates) -> float:
        share = float(stage.values @ stage.values)
        return 1 if share > 1 - EXACT else share

    def _f_test(self, null: str, stage: Estimates) -> Test:
        title, size = "First-stage F test", len(stage.names)
        if self._explained(stage) == 1:
            return Test.f(title, null, np.inf, size, stage.variance.df)
        try:
            return replace(stage.f_test(), title=title, null=null)
        except UntestableError:
            return Test(title, null, np.nan, np.nan, "not available", size)
