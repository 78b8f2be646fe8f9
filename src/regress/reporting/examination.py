"""What each test says of a fit, what follows from that, and what to do about it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regress.covariance.autocorrelated import HAC
from regress.covariance.base import Covariance
from regress.diagnostics import distribution, serial
from regress.diagnostics.collinearity import HIGH_VIF, Regressors
from regress.diagnostics.flags import flag, thresholds
from regress.diagnostics.influence import Deletion
from regress.diagnostics.near_dependencies import near_dependencies
from regress.diagnostics.specification import reset
from regress.errors import RegressError, count, listing
from regress.estimation.feasible import Autoregressive
from regress.estimation.fit import Fit
from regress.inference.tests import Test
from regress.numerics.distributions import t_critical
from regress.numerics.levels import nested
from regress.reporting.diagnosis import Diagnosis, Finding
from regress.reporting.rank import Rank
from regress.tables import Number

LARGE_SAMPLE = 100  # residual degrees of freedom from which t and F need no normal errors
_WHITE_WIDTH = 15  # with more regressors, White's test is slow and has little power


def diagnose(fit: Fit, covariance: Covariance, alpha: float) -> Diagnosis:
    t_critical(alpha, 1)  # refuses a level outside (0, 1)
    examination = _Examination(fit, covariance, alpha)
    topics: dict[str, Callable[[], Finding]] = {
        "specification": examination.specification,
        "linear independence": examination.independence,
        "exogeneity": examination.exogeneity,
        "homoskedasticity": examination.homoskedasticity,
        "no autocorrelation": examination.autocorrelation,
        "normality": examination.normality,
        "multicollinearity": examination.multicollinearity,
        "missing observations": examination.missing,
        "influential points": examination.influence,
    }
    findings = {}
    for topic, examine in topics.items():
        try:
            findings[topic] = examine()
        except RegressError as reason:
            findings[topic] = Finding("not tested", str(reason))
    formula = " ".join(fit.design.formula.text.split())
    return Diagnosis(findings, alpha, f"Diagnosis of {fit.method}: {formula}")


@dataclass(frozen=True)
class _Examination:
    fit: Fit
    covariance: Covariance
    alpha: float

    def specification(self) -> Finding:
        found = self._judged({"reset": reset(self.fit)})
        if found.status != "problem":
            return found
        return replace(
            found,
            consequence="Bias: the mean is not linear in these terms. But RESET can also reject "
            "because errors are heteroskedastic or correlated.",
            remedy="Add I(x**2), log(x) or x:z, and check them with fit.f_test(...).",
        )

    def independence(self) -> Finding:
        rank = Rank.of(self.fit)
        evidence = f"Rank {rank.rank:,} with {count(rank.columns, 'column')}"
        if not rank.omitted:
            index = Number(rank.condition_index, digits=3)
            return Finding("none found", f"{evidence}; condition index {index}.")
        return Finding(
            "problem",
            f"{evidence}: {listing(rank.omitted.values(), 3)}.",
            f"{listing(rank.omitted)} cannot be estimated, and the terms that make it up take "
            "over its effect.",
            "Remove a term, or fit(on_collinear='ridge').",
        )

    def exogeneity(self) -> Finding:
        if self.fit.design.endogenous.size:
            return Finding(
                "untestable",
                "That the instruments are exogenous can be tested only in part, and only with "
                "more instruments than endogenous regressors.",
                "Bias if it fails, or if the instruments are weak.",
                "See fit.first_stage, fit.overidentification_test() and fit.endogeneity_test().",
            )
        if (
            serial.is_dynamic(self.fit)
            and self.fit.sample.spec.unit
            and serial.Residuals(self.fit, "exogeneity").are_demeaned
        ):
            return Finding(
                "problem",
                "Beside unit effects, a lagged response is correlated with the error (Nickell).",
                "Bias of the order of 1 over the number of periods, however many the units.",
                "Fit differences with rg.iv(...), and lag(y, 2) as the instrument.",
            )
        return Finding(
            "untestable",
            "Exogeneity cannot be tested from OLS residuals, which are uncorrelated with the "
            "regressors by construction.",
            "If it fails (omitted variables, measurement error, reverse causation), bias that no "
            "covariance mends.",
            "Add controls or fixed effects, or use rg.iv(...).",
        )

    def homoskedasticity(self) -> Finding:
        fit, tests = self.fit, {"breusch_pagan": distribution.breusch_pagan(self.fit, None, {})}
        if (size := tests["breusch_pagan"].df_num or 0) <= _WHITE_WIDTH and (
            size * (size + 3) < fit.scores.nobs
        ):
            tests["white"] = distribution.white(fit, None, {})
        found = self._judged(tests)
        if found.status != "problem":
            return found
        efficient = "fit(method='gmm')" if fit.scores.stages else "fit.fgls('heteroskedastic')"
        can_gain = fit.method in ("OLS", "WLS", "2SLS", "LIML")
        gain = f"For efficiency, {efficient}." * can_gain
        if self.covariance.name != "nonrobust":
            effect = f"The {self.covariance.name} errors already allow for it. No bias."
            return replace(found, status="handled", consequence=effect, remedy=gain)
        return replace(
            found,
            consequence="Wrong standard errors and lost efficiency, but no bias.",
            remedy=f"fit.with_cov('HC3'). {gain}".strip(),
        )

    def autocorrelation(self) -> Finding:
        fit, spec = self._ordered, self._ordered.sample.spec
        if not spec.time and not isinstance(self.covariance, HAC):
            return Finding(
                "not tested",
                "The rows have no order in time.",
                remedy="For a series or panel, pass time= and unit= to the model. If rows come in "
                "groups, fit.with_cov(cluster=...).",
            )
        residuals = serial.Residuals(fit, "diagnose()'s test")
        found = self._judged(dict(self._serial_tests(residuals)), advisory="durbin_watson")
        found = replace(found, evidence=f"{found.evidence} {residuals.ordering.label}")
        if found.status != "problem":
            return found
        if serial.is_dynamic(fit):
            return replace(
                found,
                consequence="Bias that no covariance mends: the lagged response is correlated "
                "with the error.",
                remedy="Add further lags, such as lag(y, 2), or instrument it with rg.iv(...).",
            )
        can_gain = not (fit.sample.effects or fit.scores.stages or isinstance(fit, Autoregressive))
        gain = "For efficiency, fit.fgls('ar1')." * can_gain
        if self._allows_serial(residuals):
            effect = f"The {self.covariance.name} errors already allow for it. No bias."
            return replace(found, status="handled", consequence=effect, remedy=gain)
        call = f"cluster={spec.source.label(spec.unit)!r}" if spec.unit else "'HAC'"
        return replace(
            found,
            consequence="Wrong standard errors and lost efficiency. No bias, unless a regressor "
            "responds to past errors.",
            remedy=f"fit.with_cov({call}). {gain}".strip(),
        )

    def normality(self) -> Finding:
        test = distribution.jarque_bera(self.fit)
        found = self._judged({"jarque_bera": test})
        if found.status != "problem":
            return found
        found = replace(found, evidence=f"{found.evidence} {test.notes[0]}")
        if self.fit.scores.df_resid >= LARGE_SAMPLE:
            effect = (
                f"No bias, and it matters little for tests in a sample as large as "
                f"{self.fit.scores.nobs:,}. Prediction intervals do rely on it."
            )
            return replace(found, status="minor", consequence=effect)
        return replace(
            found,
            consequence="No bias, but in so small a sample p-values and intervals are inexact.",
            remedy="fit.wild_bootstrap(...), or transform the response.",
        )

    def multicollinearity(self) -> Finding:
        if self.fit.dependencies:
            return Finding("problem", "It is exact: see linear independence.")
        regressors = Regressors.of(self.fit)
        table = regressors.inflation()
        vifs = table.get("vif_within", table["vif"]) ** (1 / table["df"])
        if vifs.empty:
            return Finding("none found", "There are no slopes to compare.")
        per_column = " per column" * bool(table["df"][vifs.idxmax()] > 1)
        evidence = (
            f"The largest VIF is {Number(vifs.max(), digits=3)}{per_column}, for {vifs.idxmax()}"
        )
        found = near_dependencies(regressors)
        if harmful := [own.description for own in found if not own.harmless]:
            return Finding(
                "problem",
                f"{evidence}: {listing(harmful, 2)}.",
                "Imprecise coefficients, but no bias, and their standard errors show it.",
                "Test them jointly with fit.f_test(...), or fit.ridge(). See dp.collinearity(fit).",
            )
        if vifs.max() > HIGH_VIF:
            effect = "None. It comes of how the terms are written, as with x beside its square."
            return Finding("minor", f"{evidence}.", effect)
        return Finding("none found", f"{evidence}.")

    def missing(self) -> Finding:
        sample = self.fit.sample
        lost = {why: n for why, n in sample.ledger.dropped.items() if why.startswith("missing")}
        remedy = "dp.missingness(data), dp.compare_missing(...) or dp.multiple_imputation(...)."
        if sample.filled:
            filled = listing(f"{name} in {count(n, 'row')}" for name, n in sample.filled.items())
            effect = "Bias, unless the filled regressors are unrelated to the others."
            dropped = f" {count(sum(lost.values()), 'row')} still went for gaps." * bool(lost)
            return Finding(
                "problem", f"Filled, with indicators: {filled}.{dropped}", effect, remedy
            )
        if not lost:
            return Finding("none found", "No row was dropped for a missing value.")
        rows = sum(lost.values())
        share = rows / (rows + sample.ledger.used)
        return Finding(
            "problem" if share >= 0.05 else "minor",
            f"{count(rows, 'row')} dropped ({Number(share, 'share')}): "
            f"{listing(f'{n:,} {why}' for why, n in lost.items())}.",
            "Lost efficiency, and bias if being missing depends on the response.",
            remedy,
        )

    def influence(self) -> Finding:
        # The usual thresholds flag some rows in any sample. These flag rows that change a result.
        unused = dict.fromkeys(["leverage", "dffits", "covratio"])
        limits = thresholds(self.fit, cooks_distance=1, dfbetas=1, **unused)
        flags = flag(Deletion(self.fit), limits, top=1000)
        worst, remedy = flags.worst, "dp.influence(fit), and its refit_without(rows)."
        moving = worst[(worst["dfbetas"].abs() > 1) | (worst["cooks_distance"] > 1)]
        alone = worst.index[worst["leverage"] == 1]
        evidence = "No row moves a coefficient by a whole standard error."
        if len(moving):
            top = moving.iloc[moving["dfbetas"].abs().argmax()]
            evidence = (
                f"Without row {top.name}, {top['term']} moves by {abs(top['dfbetas']):.1f} "
                f"classical standard errors (Cook's distance {top['cooks_distance']:.2f})."
            )
            evidence += f" Rows that matter: {listing(moving.index)}." * (len(moving) > 1)
        if flags.counts["studentized"]:
            evidence += (
                f" {count(flags.counts['studentized'], 'outlier')}; row {flags.outlier[1]} has a "
                f"studentized residual of {flags.outlier[0]:.1f}."
            )
        evidence += f" Leverage is 1 in row {listing(alone)}." * bool(len(alone))
        if len(moving):
            return Finding("problem", evidence, "Bias, if such rows are mistakes.", remedy)
        return (
            Finding("minor", evidence, "", remedy)
            if len(worst)
            else Finding("none found", evidence)
        )

    @cached_property
    def _ordered(self) -> Fit:
        """The fit with its covariance's time and unit, if the model itself has no time."""
        sample = self.fit.sample
        roles = {
            role: own[0] for role in ("time", "unit") if (own := getattr(self.covariance, role, ()))
        }
        if sample.spec.time or not roles:
            return self.fit
        return self.fit.on(replace(sample, spec=replace(sample.spec, **roles)))

    def _serial_tests(self, residuals: serial.Residuals) -> Iterator[tuple[str, Test]]:
        fit = self._ordered
        if residuals.are_demeaned:
            yield "wooldridge", serial.wooldridge(fit)
            return
        if not fit.scores.stages:
            yield "breusch_godfrey", serial.breusch_godfrey(fit)
        if fit.scores.stages or not serial.is_dynamic(fit):
            yield "ljung_box", serial.ljung_box(fit)
            yield "durbin_watson", serial.durbin_watson(fit, "two-sided")

    def _allows_serial(self, residuals: serial.Residuals) -> bool:
        """Clustering does only if each unit lies in one cluster."""
        units = residuals.ordering.timeline.units
        units = np.unique(units, return_inverse=True)[1]
        return isinstance(self.covariance, HAC) or any(
            nested(units, int(units.max()) + 1, residuals.rows.codes((name,)))
            for name in getattr(self.covariance, "cluster", ())
        )

    def _judged(self, tests: Mapping[str, Test], advisory: str = "") -> Finding:
        """A problem if any test rejects. The `advisory` one is only shown."""
        rejects = any(test.pvalue < self.alpha for name, test in tests.items() if name != advisory)
        evidence = " ".join(
            f"{test.title.removesuffix(' test')}: "
            + (f"d = {test.statistic:.2f}." if name == advisory else f"{test.evidence}.")
            for name, test in tests.items()
        )
        return Finding("problem" if rejects else "none found", evidence, tests=tests)
