"""Every estimator, under every covariance, through every feature: docs/composition.md.

Each cell equals the dense formulas in dense.py, or is one of the refusals listed here.
"""

import pickle
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dense import CUTOFF_KM, LAGS, Dense, explained
from scipy import stats
from support import blank, close, close_cov, may_warn, refused

import regress as rg
from regress import data_problems as dp

pytestmark = may_warn

ESTIMATORS = {
    "OLS": {},
    "WLS": {"weights": "w"},
    "Frequency": {"weights": "n"},
    "Effects": {"effects": ("firm",)},
    "Two-way": {"effects": ("firm", "year"), "weights": "w"},
    "IV": {"iv": True},
    "IV, effects": {"iv": True, "effects": ("firm", "year"), "weights": "w"},
    "AR(1)": {"rho": 0.4},
}
COVARIANCES = {
    **{name: {"cov_type": name} for name in ["nonrobust", *(f"HC{i}" for i in range(6))]},
    "cluster": {"cluster": "state"},
    "two-way": {"cluster": ["state", "year"]},
    "CR2": {"cov_type": "CR2", "cluster": "state"},
    "CR3": {"cov_type": "CR3", "cluster": "state"},
    "HAC": {"cov_type": "HAC", "maxlags": LAGS},
    "DK": {"cov_type": "DK", "maxlags": LAGS},
    "conley": {"cov_type": "conley", "lat": "lat", "lon": "lon", "cutoff_km": CUTOFF_KM},
}
TWISTS = ["collinear", "indicator", "lag", "subset", "duplicate index", "pickled"]
GAPS = [3, 11, 20, 34, 47, 58, 66]

# By estimator and covariance or feature: words of the message.
REFUSALS = {
    ("Frequency", "HAC"): "repeat rows",
    **{(e, "prediction_intervals"): "C(...)" for e, own in ESTIMATORS.items() if "effects" in own},
    **{(e, "ridge"): "instruments" for e in ("IV", "IV, effects")},
    **{("AR(1)", f): "Prais-Winsten" for f in ("influence", "simulate")},
    ("AR(1)", "ridge"): "before fgls",
}


@cache
def panel():
    """Twelve firms in eight states over nine years, with holes and in no order."""
    rng = np.random.default_rng(1)
    firm, year = np.divmod(rng.permutation(108)[:96], 9)
    x, c, z1, z2, v, u = rng.normal(size=(6, 96))
    level = rng.normal(size=12)[firm]
    x, d = 3 + x + level / 2, z1 + z2 + v + level
    y = 9 + 3 * x - x**2 / 2 + c / 4 + d + level + np.sin(year) + v / 2 + u * np.exp(c / 2)
    columns = {"y": y, "x": x, "c": c, "d": d, "z1": z1, "z2": z2, "row": np.arange(96)}
    columns |= {"firm": firm, "state": firm % 8, "year": 2000 + year, "late": year > 4}
    columns |= {"w": rng.uniform(0.5, 3, 96), "n": rng.choice([1, 1, 2], 96)}
    columns |= {"lat": rng.uniform(35, 45, 96), "lon": rng.uniform(-100, -85, 96)}
    return pd.DataFrame(columns, 100 + rng.permutation(96))


@dataclass(frozen=True)
class Case:
    """One model, as the package is told it and as the dense formulas are."""

    twist: str = "plain"
    kind: str = "nonrobust"
    weights: str = None
    effects: tuple = ()
    iv: bool = False
    rho: float = 0

    @cached_property
    def data(self):
        data = blank(panel(), "x", GAPS) if self.twist == "indicator" else panel()
        return data.set_axis(data.firm.to_numpy()) if self.twist == "duplicate index" else data

    @property
    def controls(self):
        return ["x", "I(x ** 2)", "lag(c)" if self.twist == "lag" else "c"]

    @property
    def formula(self):
        terms = [*self.controls, *["I(2 * c)"] * (self.twist == "collinear")]
        right = " + ".join([*terms, "[d ~ z1 + z2]" if self.iv else "d"])
        return f"y ~ {right}" + f" | {' + '.join(self.effects)}" * bool(self.effects)

    @property
    def options(self):
        options = {"time": "year", "unit": "firm", "weights": self.weights}
        options |= {"weight_type": "frequency"} if self.weights == "n" else {}
        return options | ({"subset": "row % 7 > 0"} if self.twist == "subset" else {})

    @cached_property
    def fit(self):
        missing = "indicator" if self.twist == "indicator" else "drop"
        model = (rg.iv if self.iv else rg.ols)(
            self.formula, self.data, missing=missing, **self.options
        )
        fit = self.finish(model.fit(**COVARIANCES[self.kind]))
        return pickle.loads(pickle.dumps(fit)) if self.twist == "pickled" else fit

    def finish(self, fit):
        return fit.fgls("ar1", rho=self.rho) if self.rho else fit

    @cached_property
    def dense(self):
        if self.kind != "nonrobust":  # one serves every covariance
            return shared(replace(self, kind="nonrobust")).dense
        return self.on(self.data, self.weights == "n")

    def on(self, data, repeat):
        rows = data.assign(**{"I(x ** 2)": data.x**2, "x_missing": data.x.isna() * 1.0})
        if self.twist == "lag":
            earlier = panel().eval("year = year + 1")[["firm", "year", "c"]]
            rows["lag(c)"] = rows[["firm", "year"]].merge(earlier, "left").c.to_numpy()
            rows = rows.dropna(subset="lag(c)")
        rows = rows[rows.row % 7 > 0] if self.twist == "subset" else rows
        rows = rows.iloc[np.arange(len(rows)).repeat(rows.n)] if repeat else rows
        controls = self.controls + ["x_missing"] * bool(rows.x_missing.any())
        for name in controls[:2] if "x_missing" in controls else ():
            seen = rows[rows[name].notna()]
            mean = np.average(seen[name], weights=seen.w if self.weights == "w" else None)
            rows = rows.fillna({name: mean})
        instruments = [*controls, "z1", "z2"] if self.iv else None
        weighted = self.weights == "w"
        return Dense(rows, [*controls, "d"], instruments, self.effects, weighted, self.rho)

    @property
    def names(self):
        return [*self.dense.slopes, "Intercept"][: self.dense.reported]

    def column(self, name):
        """A pickled fit keeps only the columns that it uses."""
        return self.data[name] if self.twist == "pickled" else name

    @property
    def firsts(self):
        """Among the dense rows, one for each of the fit's."""
        return np.flatnonzero(~self.dense.rows.row.duplicated())

    def agrees(self, found, gradient, values=None):
        close(tidied(found), self.dense.estimates(self.kind, gradient, values), 1e-8)

    def by_row(self, found, expected):
        assert found.index.equals(self.dense.rows.index[self.firsts])
        close(found, expected, 1e-7, 1e-10)


def tidied(estimates):
    tidy = estimates.tidy()
    return np.c_[tidy.estimate, tidy.std_error, tidy.conf_high]


def inference(case, fit, dense):
    k = dense.reported
    close(fit.params[case.names], dense.b[:k])
    close_cov(fit.cov_params().loc[case.names, case.names], dense.cov(case.kind)[:k, :k])
    assert (fit.nobs, fit.df_resid) == (len(dense.X), len(dense.X) - len(dense.b))
    close(tidied(fit.t_test("x + 2 * I(x**2)")), dense.estimates(case.kind, [1, 2]), 1e-8)
    joint = fit.f_test("x = 0, I(x**2) = 0")
    close([joint.statistic, joint.pvalue], dense.f_test(case.kind, np.eye(2)), 1e-8)


def predictions(case, fit, dense):
    fitted = (dense.design(dense.slopes) @ dense.b)[case.firsts]
    case.by_row(fit.fittedvalues, fitted)
    case.by_row(fit.resid, dense.rows.y.to_numpy()[case.firsts] - fitted)
    new = fit.predict(case.data.assign(d=case.data.d + 1))
    close(new.iloc[dense.rows.row.iloc[case.firsts]], fitted + dense.b[len(dense.slopes) - 1])


def prediction_intervals(case, fit, dense):
    frame = fit.get_prediction(case.data).summary_frame().iloc[dense.rows.row.iloc[:5]]
    expected = dense.estimates(case.kind, dense.design(dense.slopes)[:5])
    close(frame[["mean", "mean_se", "mean_ci_upper"]], expected, 1e-8)


def marginal_effects(case, fit, dense):
    x, late = dense.rows.x.to_numpy(), dense.rows.late.to_numpy()
    w = dense.w * (1 - dense.rows.x_missing.to_numpy())
    means = [np.average(x, weights=w * own) for own in (1, ~late, late)]
    case.agrees(fit.marginal_effects("x"), [1, 2 * means[0]])
    case.agrees(
        fit.marginal_effects("x", by=case.column("late")), np.c_[[1, 1], means[1:]] * [1, 2]
    )
    case.agrees(fit.marginal_effects("x", at={"x": [1, 4]}), [[1, 2], [1, 8]])


def delta(case, fit, dense):
    b, a = dense.b[:2]
    for found in (fit.delta("-x / (2 * I(x**2))"), fit.turning_point("x")):
        case.agrees(found, [-1 / (2 * a), b / (2 * a**2)], [-b / (2 * a)])


def wild_bootstrap(case, fit, dense):
    """Of x; with instruments, of d by the regression of y - dβ on them."""
    name, options = "d" if case.iv else "x", {}
    if case.kind in ("two-way", "HAC", "DK", "conley"):
        with refused("cluster="):
            fit.wild_bootstrap(f"{name} = 0")
        options = {"cluster": case.column("state")}
    if case.kind.startswith(("nonrobust", "HC")):  # a weight for each row, from the same stream
        webb = np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * [1, 1, 1, -1, -1, -1]
        groups, kind, options = np.eye(len(dense.y)), "HC1", {"weights": "webb"}
        draws = np.random.default_rng(0).integers(6, size=(299, len(groups)))
        draws = np.r_[np.ones((1, len(groups))), webb[draws]]
    else:
        groups, kind, draws = dense.states, "cluster", np.array([*product([1, -1], repeat=8)])
    j = dense.slopes.index(name)
    tested = [j, j + 1] if case.iv else [j]

    def by_hand(null):
        own = dense.given(dense.rows.y - null * dense.rows[name])
        own = replace(own, slopes=dense.instruments or dense.slopes, instruments=None)
        shocks = draws @ groups * (own.y - explained(own.y, np.delete(own.X, tested, 1)))
        scores = (shocks - shocks @ own.hat)[:, None] * own.pull[tested] @ groups.T
        moves = shocks[:, None] @ own.pull[tested].T
        walds = moves @ np.linalg.inv(scores @ scores.swapaxes(1, 2)) @ moves.swapaxes(1, 2)
        statistic = own.f_test(kind, np.eye(len(own.b))[tested])[0]
        return statistic, np.mean(walds >= walds[0] * (1 - 1e-9))

    null = dense.b[j] - 1.2 * dense.cov("HC0")[j, j] ** 0.5
    found = fit.wild_bootstrap(f"{name} = {null}", 299, 0, **options)
    close([found.statistic ** (1 if case.iv else 2), found.pvalue], by_hand(null))
    if case.kind in ("HC1", "cluster"):
        for end, outward in zip(found.conf_int(0.2), (-1e-6, 1e-6), strict=True):
            assert by_hand(end + outward)[1] <= 0.2 < by_hand(end - outward)[1]


def ridge(case, fit, dense):
    found, k, alpha = fit.ridge(5), len(dense.slopes), 5
    X, names = dense.X, list(dense.slopes)
    if case.twist == "collinear":  # the penalty shares out the effect, so nothing is omitted
        X, names, k = np.c_[2 * X[:, 2], X], ["I(2 * c)", *names], k + 1
    spreads = np.mean((X[:, :k] - explained(X[:, :k], X[:, k : k + 1])) ** 2, axis=0)
    penalty = np.diag(np.pad(alpha * spreads, (0, X.shape[1] - k)))
    shrink = np.linalg.solve(X.T @ X + penalty, X.T @ dense.X)
    names += ["Intercept"] * (not case.effects)
    close(found.params[names], (shrink @ dense.b)[: len(names)])
    close(found.bse[names] ** 2, np.diag(shrink @ dense.cov(case.kind) @ shrink.T)[: len(names)])
    case.by_row(found.fittedvalues, (X @ shrink @ dense.b / np.sqrt(dense.w))[case.firsts])


def vif(case, fit, dense):
    X, found = dense.projected, dp.vif(fit)["vif"]
    constant = X[:, len(dense.slopes), None]
    for j, name in enumerate(dense.slopes):
        total, left = (X[:, j] - explained(X[:, j], by) for by in (constant, np.delete(X, j, 1)))
        is_tied = (case.twist, name) == ("collinear", "c")
        close(found[name], np.inf if is_tied else total @ total / (left @ left))


def influence(case, fit, dense):
    found, some = dp.influence(fit), case.firsts[:4]
    case.by_row(found.leverage, dense.hat.diagonal()[case.firsts])
    refits = [dense.without(np.arange(len(dense.y)) == i) for i in some]
    changes = np.array([dense.b - b for b, _ in refits])
    s, h = np.sqrt([scale for _, scale in refits]), dense.hat.diagonal()[some]
    dfbetas = changes / s[:, None] / np.linalg.norm(dense.pull, axis=1)
    close(found.dfbetas[case.names].head(4), dfbetas[:, : dense.reported], 1e-7)
    close(found.studentized.head(4), dense.e[some] / s / np.sqrt(1 - h))
    after = found.refit_without((case.data.row == dense.rows.row.iloc[0]).to_numpy()).after
    rest = dense.without((dense.rows.row == dense.rows.row.iloc[0]).to_numpy())[0]
    close(after.params[case.names], rest[: dense.reported])
    if not case.iv:  # for 2SLS, ivreg's definition is checked in test_influence.py
        moves = np.sum((changes @ dense.X.T) ** 2, axis=1)
        close(found.cooks_distance.head(4), moves / len(dense.b) / dense.scale, 1e-7)


def cluster_influence(case, fit, dense):
    found = dp.influence(fit, cluster=case.column("state"))
    refits = np.array([dense.without(own)[0] for own in dense.states])
    close(found.params[case.names], refits[:, : dense.reported])
    close(found.leverage, dense.states @ dense.hat.diagonal())
    rest = replace(dense, rows=dense.rows[dense.rows.state != 7])
    inference(case, found.refit_without(7).after, rest)


def indicators(case, fit, dense):
    filled = shared(replace(case, twist="indicator"))
    inference(filled, filled.fit, filled.dense)


def multiple_imputation(case, fit, dense):
    options = case.options | COVARIANCES[case.kind] | {"auxiliary": "row", "iterations": 1}
    imputed = dp.multiple_imputation(case.formula, blank(case.data, "x", GAPS), 2, 0, **options)
    singles = [
        case.on(case.data.iloc[own.row].assign(x=own.x.to_numpy()), repeat=False)
        for own in imputed.completed
    ]
    values, errors, _ = np.transpose([own.estimates(case.kind, [1])[0] for own in singles])
    between = 1.5 * values.var(ddof=1)
    total, complete = np.mean(errors**2) + between, np.mean([s.df(case.kind, [1]) for s in singles])
    observed = (1 - between / total) * complete * (complete + 1) / (complete + 3)
    df = 1 / ((between / total) ** 2 + 1 / observed)  # Barnard and Rubin (1999)
    found = imputed.pool(lambda own: case.finish(own).t_test("x")) if case.rho else imputed
    found = found.tidy().set_index("term").loc["x"]
    close([found.estimate, found.std_error**2], [values.mean(), total], 1e-8)
    close(found.p_value, 2 * stats.t.sf(abs(values.mean()) / total**0.5, df), 1e-7)
    assert imputed.nobs == len(dense.y)
    assert between > 0


def diagnose(case, fit, dense):
    report, e, n = fit.diagnose(), dense.e, len(dense.e)
    exogenous = np.c_[np.ones(n), dense.rows[dense.instruments or dense.slopes]]
    left, firm = np.ones(n), dense.same("firm")
    if dense.effects:  # the share of each residual's variance that its firm's effect leaves
        left -= dense.w / (firm @ dense.w)
    z = e / np.sqrt(left)
    squares = (z**2 - np.average(z**2, weights=left)) * np.sqrt(left)
    share = np.sum(explained(squares, exogenous * np.sqrt(left)[:, None]) ** 2) / (
        squares @ squares
    )
    close(report.tests["breusch_pagan"].statistic, left.sum() * share)
    m2, m3, m4 = (
        np.average((z - np.average(z, weights=left)) ** p, weights=left) for p in (2, 3, 4)
    )
    normality = left.sum() / 6 * (m3**2 / m2**3 + (m4 / m2**2 - 3) ** 2 / 4)
    close(report.tests["jarque_bera"].statistic, normality)
    untested = {topic for topic, own in report.findings.items() if own.status == "not tested"}
    expected = {"specification": case.iv or case.rho, "influential points": case.rho}
    expected["no autocorrelation"] = case.weights == "n"
    assert untested == {topic for topic, is_so in expected.items() if is_so}
    if "specification" not in untested:
        fitted = dense.design(dense.slopes) @ dense.b
        wider = np.c_[dense.X, dense.whiten @ (fitted[:, None] - fitted.mean()) ** [2, 3]]
        gain = np.sum(explained(e, wider) ** 2)
        close(report.tests["reset"].statistic, gain / 2 / (e @ e - gain) * (n - wider.shape[1]))
    if report["homoskedasticity"].status != "none found":
        assert (report["homoskedasticity"].status == "problem") == (case.kind == "nonrobust")


def simulate(case, fit, dense):
    errors = np.random.default_rng(0).normal(size=(2, len(dense.y)))
    stream = iter(errors)
    found = fit.simulate(fit.cov_type, errors=lambda rng, data: next(stream), reps=2)
    drawn = dense.given(dense.design(dense.slopes) @ dense.b + errors[1])
    close(found.draws[case.names].iloc[1], drawn.b[: dense.reported])
    variances = drawn.cov(case.kind).diagonal()[: dense.reported]
    close(found.std_errors[fit.cov_type][case.names].iloc[1] ** 2, variances, 1e-8)


def tables(case, fit, dense):
    estimate, error, high = dense.estimates(case.kind, [1])[0]
    close(fit.summary().to_frame().loc["x"].iloc[[0, 1, -1]], [estimate, error, high], 1e-8)
    close(rg.table(fit).to_frame().loc[["x", "x (se)"]].iloc[:, 0], [estimate, error], 1e-8)


FEATURES = [
    *(inference, predictions, prediction_intervals, marginal_effects, delta, wild_bootstrap, ridge),
    *(
        vif,
        influence,
        cluster_influence,
        indicators,
        multiple_imputation,
        diagnose,
        simulate,
        tables,
    ),
]


@cache
def shared(case):
    """The first of equal cases, so that each is fitted once."""
    return case


def cells():
    """The whole cross for the plain model. Each twist takes the covariances in turn."""
    yield from product(ESTIMATORS, COVARIANCES, ["plain"])
    for i, (twist, estimator) in enumerate(product(TWISTS, ESTIMATORS)):
        yield estimator, list(COVARIANCES)[3 * i % len(COVARIANCES)], twist


def refusal(estimator, kind, feature, twist="plain"):
    name = feature.__name__
    words = REFUSALS.get((estimator, kind)) or REFUSALS.get((estimator, name))
    if (estimator, twist, name) == ("Frequency", "lag", "multiple_imputation"):
        return words or "depends on other rows"  # each repeat would have a lag of its own
    return words


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize(("estimator", "kind", "twist"), list(cells()))
def test_everything_composes(estimator, kind, twist, feature):
    case = shared(Case(twist, kind, **ESTIMATORS[estimator]))
    if words := refusal(estimator, kind, feature, twist):
        with refused(words):
            feature(case, case.fit, case.dense)
    else:
        feature(case, case.fit, case.dense)


def test_the_manual_shows_this_table():
    text = (Path(__file__).parent.parent / "docs/composition.md").read_text(encoding="utf-8")
    rows = [
        [cell.strip(" `") for cell in line.split("|")[1:-1]]
        for line in text.splitlines()
        if line.startswith("| ") and line.count("|") == len(ESTIMATORS) + 2
    ]
    expected = [["Covariance", *ESTIMATORS]]
    expected += [
        [k, *("no" if (e, k) in REFUSALS else "✓" for e in ESTIMATORS)] for k in COVARIANCES
    ]
    expected += [["Feature", *ESTIMATORS]]
    for feature in FEATURES:
        marks = ("no" if refusal(e, "HC1", feature) else "✓" for e in ESTIMATORS)
        expected.append([feature.__name__.replace("_", " "), *marks])
    assert rows == expected
