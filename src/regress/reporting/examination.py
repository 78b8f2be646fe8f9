"""What each test says of a fit, what follows from that, and what to do about it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from regress.covariance.autocorrelated import HAC
from regress.covariance.base import Covariance
from regress.diagnostics.collinearity import HIGH_VIF, Regressors
from regress.diagnostics.distribution import jarque_bera, variance_test
from regress.diagnostics.flags import flag, thresholds
from regress.diagnostics.influence import Deletion
from regress.diagnostics.near_dependencies import near_dependencies
from regress.diagnostics.serial import Residuals, is_dynamic
from regress.diagnostics.specification import reset
from regress.errors import RegressError, count, listing
from regress.estimation.feasible import Autoregressive
from regress.estimation.fit import Fit
from regress.inference.tests import Test
from regress.numerics.distributions import t_critical
from regress.reporting.diagnosis import Diagnosis, Finding
from regress.reporting.rank import Rank
from regress.tables import Number

LARGE_SAMPLE = 100  # residual degrees of freedom from which t and F need no normal errors
_WHITE_WIDTH = 15  # with more regressors, White's test is slow and has little power
_HANDLED = "The {} errors already allow for it. No bias."


def diagnose(fit: Fit, covariance: Covariance, alpha: float) -> Diagnosis:
    t_critical(alpha, 1)  # refuses a level outside (0, 1)
    topics: dict[str, Callable[[Fit], Finding]] = {
        "specification": partial(_specification, alpha=alpha),
        "linear independence": _independence,
        "exogeneity": _exogeneity,
        "homoskedasticity": partial(_homoskedasticity, covariance=covariance, alpha=alpha),
        "no autocorrelation": partial(_autocorrelation, covariance=covariance, alpha=alpha),
        "normality": partial(_normality, alpha=alpha),
        "multicollinearity": _multicollinearity,
        "missing observations": _missing,
        "influential points": _influence,
    }
    findings = {}
    for topic, examine in topics.items():
        try:
            findings[topic] = examine(fit)
        except RegressError as reason:
            findings[topic] = Finding("not tested", str(reason))
    formula = " ".join(fit.design.formula.text.split())
    return Diagnosis(findings, alpha, f"Diagnosis of {fit.method}: {formula}")


def _judged(
    tests: Mapping[str, Test], alpha: float, status: str, effect: str, remedy: str, note: str = ""
) -> Finding:
    """The `status`, with its `effect` and `remedy`, if any test rejects."""
    evidence = [f"{t.title.removesuffix(' test')}: {t.evidence}." for t in tests.values()]
    found = Finding("none found", " ".join([*evidence, note]).strip(), tests=tests)
    if any(test.pvalue < alpha for test in tests.values()):
        return replace(found, status=status, consequence=effect, remedy=remedy.strip())
    return found


def _specification(fit: Fit, alpha: float) -> Finding:
    effect = (
        "Bias: the mean is not linear in these terms. But RESET can also reject because errors "
        "are heteroskedastic or correlated."
    )
    remedy = "Add I(x**2), log(x) or x:z, and check them with fit.f_test(...)."
    return _judged({"reset": reset(fit)}, alpha, "problem", effect, remedy)


def _independence(fit: Fit) -> Finding:
    rank = Rank.of(fit)
    evidence = f"Rank {rank.rank:,} with {count(rank.columns, 'column')}"
    if not rank.omitted:
        index = Number(rank.condition_index, digits=3)
        return Finding("none found", f"{evidence}; condition index {index}.")
    return Finding(
        "problem",
        f"{evidence}: {listing(rank.omitted.values(), 3)}.",
        f"{listing(rank.omitted)} cannot be estimated, and the terms that make it up take over "
        "its effect.",
        "Remove a term, or fit(on_collinear='ridge').",
    )


def _exogeneity(fit: Fit) -> Finding:
    if fit.scores.stages:
        return Finding(
            "untestable",
            "That the instruments are exogenous can be tested only in part, and only with more "
            "instruments than endogenous regressors.",
            "Bias if it fails, or if the instruments are weak.",
            "See fit.first_stage, fit.overidentification_test() and fit.endogeneity_test().",
        )
    if fit.sample.spec.unit and is_dynamic(fit) and Residuals(fit).are_demeaned:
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


def _homoskedasticity(fit: Fit, covariance: Covariance, alpha: float) -> Finding:
    tests = {"breusch_pagan": variance_test(fit, None, {}, products=False)}
    size = tests["breusch_pagan"].df_num or 0
    if size <= _WHITE_WIDTH and size * (size + 3) < fit.scores.nobs:
        tests["white"] = variance_test(fit, None, {}, products=True)
    efficient = "fit(method='gmm')" if fit.scores.stages else "fit.fgls('heteroskedastic')"
    gain = f"For efficiency, {efficient}." * (fit.method in ("OLS", "WLS", "2SLS", "LIML"))
    if covariance.name != "nonrobust":
        return _judged(tests, alpha, "handled", _HANDLED.format(covariance.name), gain)
    effect = "Wrong standard errors and lost efficiency, but no bias."
    return _judged(tests, alpha, "problem", effect, f"fit.with_cov('HC3'). {gain}")


def _autocorrelation(fit: Fit, covariance: Covariance, alpha: float) -> Finding:
    spec = fit.sample.spec
    if not spec.time:
        if not isinstance(covariance, HAC):
            return Finding(
                "not tested",
                "The rows have no order in time.",
                remedy="For a series or panel, pass time= and unit= to the model. If rows come in "
                "groups, fit.with_cov(cluster=...).",
            )
        time, unit = (*covariance.time, None)[0], (*covariance.unit, spec.unit)[0]
        spec = replace(spec, time=time, unit=unit)
        fit = fit.on(replace(fit.sample, spec=spec))
    residuals, tests, shown = Residuals(fit), {}, {}
    note = residuals.ordering.label
    if residuals.are_demeaned:
        tests["wooldridge"] = residuals.wooldridge()
    else:
        if not fit.scores.stages:
            tests["breusch_godfrey"] = residuals.breusch_godfrey(1)
        if fit.scores.stages or not is_dynamic(fit):
            tests["ljung_box"] = residuals.ljung_box(None)
            shown["durbin_watson"] = residuals.durbin_watson("two-sided")
            note = f"Durbin-Watson: d = {shown['durbin_watson'].statistic:.2f}. {note}"
    if not (tests := {name: own for name, own in tests.items() if not np.isnan(own.pvalue)}):
        return Finding("not tested", residuals.ljung_box(None).notes[-1])
    can_gain = not (fit.sample.effects or fit.scores.stages or isinstance(fit, Autoregressive))
    status, remedy = "problem", "For efficiency, fit.fgls('ar1')." * can_gain
    if is_dynamic(fit):
        effect = "Bias that no covariance mends: the lagged response is correlated with the error."
        remedy = "Add further lags, such as lag(y, 2), or instrument it with rg.iv(...)."
    elif isinstance(covariance, HAC) or any(
        residuals.ordering.keeps_units_whole(residuals.rows.codes((name,)))
        for name in getattr(covariance, "cluster", ())
    ):
        status, effect = "handled", _HANDLED.format(covariance.name)
    else:
        call = f"cluster={spec.source.label(spec.unit)!r}" if spec.unit else "'HAC'"
        remedy = f"fit.with_cov({call}). {remedy}"
        effect = (
            "Wrong standard errors and lost efficiency. No bias, unless a regressor responds to "
            "past errors."
        )
    return replace(_judged(tests, alpha, status, effect, remedy, note), tests=tests | shown)


def _normality(fit: Fit, alpha: float) -> Finding:
    test = jarque_bera(fit)
    status, remedy = "problem", "fit.wild_bootstrap(...), or transform the response."
    effect = "No bias, but in so small a sample p-values and intervals are inexact."
    if fit.scores.df_resid >= LARGE_SAMPLE:
        status, remedy = "minor", ""
        effect = (
            f"No bias, and it matters little for tests in a sample as large as "
            f"{fit.scores.nobs:,}. Prediction intervals do rely on it."
        )
    return _judged({"jarque_bera": test}, alpha, status, effect, remedy, test.notes[0])


def _multicollinearity(fit: Fit) -> Finding:
    if fit.dependencies:
        return Finding("problem", "It is exact: see linear independence.")
    regressors = Regressors.of(fit)
    table = regressors.inflation()
    if table.empty:
        return Finding("none found", "There are no slopes to compare.")
    df = table["df"].to_numpy()
    vifs = table["vif_within" if fit.sample.effects else "vif"].to_numpy() ** (1 / df)
    top = vifs.argmax()
    size = f"{Number(vifs[top], digits=3)}{' per column' * bool(df[top] > 1)}"
    evidence = f"The largest VIF is {size}, for {table.index[top]}"
    if harmful := [own.description for own in near_dependencies(regressors) if not own.harmless]:
        return Finding(
            "problem",
            f"{evidence}: {listing(harmful, 2)}.",
            "Imprecise coefficients, but no bias, and their standard errors show it.",
            "Test them jointly with fit.f_test(...), or fit.ridge(). See dp.collinearity(fit).",
        )
    if vifs[top] > HIGH_VIF:
        effect = "None. It comes of how the terms are written, as with x beside its square."
        return Finding("minor", f"{evidence}.", effect)
    return Finding("none found", f"{evidence}.")


def _missing(fit: Fit) -> Finding:
    ledger, filled = fit.sample.ledger, fit.sample.filled
    lost = {why: n for why, n in ledger.dropped.items() if why.startswith("missing")}
    rows = sum(lost.values())
    remedy = "dp.missingness(data), dp.compare_missing(...) or dp.multiple_imputation(...)."
    if filled:
        where = listing(f"{name} in {count(n, 'row')}" for name, n in filled.items())
        dropped = f" {count(rows, 'row')} still went for gaps." * bool(rows)
        effect = "Bias, unless the filled regressors are unrelated to the others."
        return Finding("problem", f"Filled, with indicators: {where}.{dropped}", effect, remedy)
    if not rows:
        return Finding("none found", "No row was dropped for a missing value.")
    share = rows / (rows + ledger.used)
    return Finding(
        "problem" if share >= 0.05 else "minor",
        f"{count(rows, 'row')} dropped ({Number(share, 'share')}): "
        f"{listing(f'{n:,} {why}' for why, n in lost.items())}.",
        "Lost efficiency, and bias if being missing depends on the response.",
        remedy,
    )


def _influence(fit: Fit) -> Finding:
    # The usual thresholds flag some rows in any sample. These flag rows that change a result.
    unused = dict.fromkeys(["leverage", "dffits", "covratio"])
    flags = flag(Deletion(fit), thresholds(fit, cooks_distance=1, dfbetas=1, **unused), top=1000)
    evidence = "No row moves a coefficient by a whole standard error."
    if not flags.counts["any"]:
        return Finding("none found", evidence)
    worst, remedy = flags.worst, "dp.influence(fit), and its refit_without(rows)."
    moves, distances = np.abs(worst["dfbetas"].to_numpy()), worst["cooks_distance"].to_numpy()
    moving = np.flatnonzero((moves > 1) | (distances > 1))
    if len(moving):
        top = moving[moves[moving].argmax()]
        evidence = (
            f"Without row {worst.index[top]}, {worst['term'].iloc[top]} moves by {moves[top]:.1f} "
            f"classical standard errors (Cook's distance {distances[top]:.2f})."
        )
        evidence += f" Rows that matter: {listing(worst.index[moving])}." * (len(moving) > 1)
    if flags.counts["studentized"]:
        evidence += (
            f" {count(flags.counts['studentized'], 'outlier')}; row {flags.outlier[1]} has a "
            f"studentized residual of {flags.outlier[0]:.1f}."
        )
    if len(alone := worst.index[worst["leverage"].to_numpy() == 1]):
        evidence += f" Leverage is 1 in row {listing(alone)}."
    if len(moving):
        return Finding("problem", evidence, "Bias, if such rows are mistakes.", remedy)
    return Finding("minor", evidence, "", remedy)
