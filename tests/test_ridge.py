"""Ridge against scikit-learn, its normal equations, and refitting without each row."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from sklearn.linear_model import Ridge
from support import close, close_cov, make_data, may_warn, mentions, refused, same_fit, warned

import regress as rg

pytestmark = may_warn


def table(rows, columns):
    rng = np.random.default_rng(1)
    x = (rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))) * 10 ** rng.normal(
        size=columns
    )
    frame = pd.DataFrame(x + 5).add_prefix("x")
    y = (x / x.std(axis=0))[:, :3].sum(axis=1) + 2 * rng.normal(size=rows)
    formula = "y ~ " + " + ".join(frame)
    return formula, frame.assign(y=y, w=rng.integers(1, 4, rows), firm=np.arange(rows) % 4)


def ridged(model, alpha="gcv", **options):
    return model.fit(on_collinear="ridge", **options).ridge(alpha)


def by_hand(x, y, alpha, w=None, free=None):
    """The matrix that turns y into the coefficients of [free, x], and the penalised design."""
    w = np.ones(len(y)) if w is None else np.asarray(w / np.mean(w))
    free = np.ones((len(y), 1)) if free is None else free
    variances = np.diag(np.cov(x.T, aweights=w, ddof=0))
    design = np.column_stack([free, x])
    penalty = np.diag(np.append(np.zeros(free.shape[1]), np.sqrt(alpha * variances)))
    stacked = np.vstack([design * np.sqrt(w)[:, None], penalty])
    q, r = np.linalg.qr(stacked)
    return np.linalg.solve(r, q[: len(y)].T * np.sqrt(w)), design, stacked


@pytest.mark.parametrize("alpha", [1e-4, 0.5, 300])
@pytest.mark.parametrize("case", ["longley", "collinear", "wide", "square"])
def test_coefficients_match_scikit_learn(case, alpha):
    formula, df = table(*{"wide": (20, 45), "square": (10, 9)}.get(case, (40, 5)))
    if case == "longley":
        formula, df = "TOTEMP ~ .", rg.datasets.load("longley")
    elif case == "collinear":
        df["x4"] = df.x0 - 2 * df.x1
    fit = ridged(rg.ols(formula, df), alpha)
    x, y = df[fit.model.exog_names[1:]], fit.model.endog
    peer = Ridge(alpha, solver="svd").fit((x - x.mean()) / x.std(ddof=0), y)
    close(fit.params.iloc[1:], peer.coef_ / x.std(ddof=0))
    close(fit.path([alpha], standardised=True).iloc[0], peer.coef_)
    close(fit.path().loc[alpha], fit.params)
    new = x.iloc[:5] * np.linspace(0.9, 1.1, x.shape[1])
    expected = peer.predict((new - x.mean()) / x.std(ddof=0))
    close(fit.predict(new), expected)
    close(fit.params.iloc[0] + new @ fit.params.iloc[1:], expected)
    close(fit.rsquared, peer.score((x - x.mean()) / x.std(ddof=0), y))


@pytest.mark.parametrize("shape", [(40, 5), (20, 30)])
@pytest.mark.parametrize("absorbed", [False, True])
def test_errors_and_criteria_follow_their_definitions(shape, absorbed):
    (formula, df), n = table(*shape), shape[0]
    model = rg.wls(formula + " | firm" * absorbed, df, "w")
    x, y, w = df.filter(like="x").to_numpy(), df.y.to_numpy(), df.w.to_numpy()
    free = np.eye(4)[df.firm] if absorbed else None
    pull, design, stacked = by_hand(x, y, 3, w, free)
    hat, shown, fit = design @ pull, pull[4 * absorbed :], ridged(model, 3)
    close(fit.params, shown @ y)
    close(fit.resid, y - hat @ y)
    close(fit.predict(df), hat @ y)
    close(fit.effective_df, np.trace(hat) - (4 if absorbed else 1))

    used = hat if n < shape[1] else design @ by_hand(x, y, 0, w, free)[0]
    errors, freedom = y - used @ y, n - np.trace(2 * used - used @ used)
    close_cov(fit.cov_params(), shown / w @ shown.T * (w @ errors**2) / freedom)
    for cov_type, factor in {"HC1": n / freedom, "HC3": (1 - np.diag(used)) ** -2}.items():
        expected = shown * errors**2 * factor @ shown.T
        close_cov(ridged(model, 3, cov_type=cov_type).cov_params(), expected)

    target = np.append(y * np.sqrt(w / w.mean()), np.zeros(design.shape[1]))
    refits = [
        np.linalg.lstsq(np.delete(stacked, i, 0), np.delete(target, i), None)[0] for i in range(n)
    ]
    criteria = fit.criteria([3]).iloc[0]
    close(criteria.loo, np.average((y - (design * refits).sum(axis=1)) ** 2, weights=w))
    close(criteria.gcv, np.average((y - hat @ y) ** 2, weights=w) / (1 - np.trace(hat) / n) ** 2)


@pytest.mark.parametrize("shape", [(40, 12), (30, 40)])
@pytest.mark.parametrize("rule", ["gcv", "loo"])
def test_a_rule_finds_its_minimum(shape, rule):
    fit = ridged(rg.ols(*table(*shape)), rule)
    best = fit.criteria([fit.alpha])[rule].item()
    assert best < fit.criteria(fit.alpha * np.array([0.99999, 1.00001]))[rule].min()
    assert best <= fit.criteria(np.geomspace(1e-6, 1e6, 200))[rule].min()


def test_hoerl_kennard_baldwin(df):
    fit = rg.ols("y ~ x + z", df).fit()
    slopes = fit.params.iloc[1:] * df[["x", "z"]].std(ddof=0)
    close(fit.ridge("hkb").alpha, 2 * fit.scale / (slopes @ slopes))


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize(
    "terms", ["g + year + I(year**2) + I(year**3)", "0 + x + z", "x + z | firm"]
)
def test_no_penalty_is_least_squares(terms, n):
    fit = rg.ols(f"y ~ {terms}", make_data(n)).fit(cluster="firm")
    close(fit.ridge(0).params, fit.params, 1e-11)
    close(fit.ridge(0).bse, fit.bse, 1e-11)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize(
    "terms", ["g + x + year + I(year**2) + I(year**3)", "I(year**3) + x + I(year**4) + year"]
)
def test_powers_of_years_match_rational_arithmetic(n, terms):
    """The least penalty is below every eigenvalue, where the condition number is 1e7 or more."""
    fit = rg.ols(f"y ~ {terms}", make_data(n)).fit()
    data = np.frompyfunc(Fraction, 1, 1)(np.column_stack([fit.model.exog[:, 1:], fit.model.endog]))
    means, k = data.sum(axis=0) / n, data.shape[1] - 1
    products = data.T[:-1] @ data - np.outer(means[:-1], means) * n
    for alpha in (1e-25, 1e-13, 1e-7, 1e-3, 1e6):
        work = products.copy()
        work[range(k), range(k)] *= 1 + Fraction(alpha) / n
        for i in range(k):
            work[i] /= work[i, i]
            work -= np.outer(work[:, i] * (np.arange(k) != i), work[i])
        ridge, slopes = fit.ridge(alpha), work[:, -1]
        intercept = means[-1] - means[:-1] @ slopes
        close(ridge.params, [intercept, *slopes], 1e-11)
        close(ridge.fittedvalues[:9], intercept + data[:9, :-1] @ slopes, 1e-12)


@pytest.mark.parametrize("shape", [(40, 5), (20, 30)])
def test_criteria_without_a_penalty_are_their_limits(shape):
    formula, df = table(*shape)
    fit = ridged(rg.ols(formula + " + alone", df.assign(alone=np.arange(len(df)) == 3)))
    close(fit.criteria([0, 2]), [fit.criteria([alpha]).iloc[0] for alpha in (1e-9, 2)], 1e-7)


@pytest.mark.parametrize("twins", [0, 3])
@pytest.mark.parametrize("alpha", [0, 1e-7, 2])
def test_a_wide_design_tends_to_the_shortest_solution(alpha, twins):
    formula, df = table(15, 30)
    df = pd.concat([df, df[:twins].assign(y=1.0)])
    x = df.filter(like="x")
    u, d, vt = np.linalg.svd((x - x.mean()) / x.std(ddof=0))
    expected = (d / (d**2 + alpha))[:14] * (df.y @ u[:, :14]) @ vt[:14] / x.std(ddof=0)
    close(ridged(rg.ols(formula, df), alpha).params.iloc[1:], expected)


@pytest.mark.parametrize("shape", [(40, 5), (12, 30)])
def test_shifts_constants_and_repeated_rows(shape):
    formula, df = table(*shape)
    fit, shifted = (ridged(rg.ols(formula, data), 2) for data in (df, df.assign(y=df.y + 1000)))
    close(shifted.params - np.eye(1, shape[1] + 1)[0] * 1000, fit.params)
    flat = ridged(rg.ols(formula + " + flat", df.assign(flat=0.1)), 2)
    close(flat.params, [*fit.params, 0])
    weighted = ridged(rg.ols(formula, df, weights="w", weight_type="frequency"), 2, cov_type="HC1")
    repeated = ridged(rg.ols(formula, df.loc[df.index.repeat(df.w)]), 2, cov_type="HC1")
    close(weighted.params, repeated.params)
    close(weighted.criteria([2]), repeated.criteria([2]))


def test_repeated_rows_leave_a_wide_design_saturated():
    """Least squares then has degrees of freedom, but only rounding error for residuals."""
    formula, df = table(12, 30)
    repeated = df.loc[df.index.repeat(df.w)]
    y, n = repeated.y.to_numpy(), len(repeated)
    pull, design, _ = by_hand(repeated.filter(like="x").to_numpy(), y, 3)
    left = np.eye(n) - design @ pull
    expected = pull @ pull.T * ((left @ y) ** 2).sum() / (left**2).sum()
    close_cov(ridged(rg.ols(formula, repeated), 3).cov_params(), expected)
    weighted = rg.ols(formula, df, weights="w", weight_type="frequency")
    close_cov(ridged(weighted, 3).cov_params(), expected)


def test_the_fallback_is_ridge_only_without_full_rank(df):
    same_fit(rg.ols("y ~ x + z", df).fit(on_collinear="ridge"), rg.ols("y ~ x + z", df).fit())
    model = rg.ols("y ~ x + z + u", df.assign(u=2 * df.x))
    with warned("ridge fit", "u = 2 * x"):
        fit = model.fit(on_collinear="ridge")
    close(fit.params["x"], 2 * fit.params["u"])
    close(fit.params, model.fit().ridge().params)
    text = str(pickle.loads(pickle.dumps(fit)))
    mentions(text, "Ridge:", "not least squares", "biased", "OLS", "omitted")
    assert "P>" not in text
    assert not hasattr(fit, "pvalues")
    with warned("31 coefficients but only 12 rows"):
        rg.ols(*table(12, 30)).fit(on_collinear="ridge")


@pytest.mark.parametrize("alpha", [-1, np.nan, np.inf, True, None, [1, 2], "aic"])
def test_a_bad_alpha_is_refused(df, alpha):
    with refused("alpha="):
        rg.ols("y ~ x", df).fit().ridge(alpha)


def test_what_ridge_cannot_do_is_refused(df):
    with refused("no instruments"):
        rg.iv("y ~ [x ~ z]", df).fit().ridge()
    with refused("nothing to shrink"):
        rg.ols("y ~ 1", df).fit().ridge()
    with refused("same value in every row"):
        ridged(rg.ols("y ~ 0 + x + z", df[:1]))
    with refused("'gcv' or 'loo'"):
        ridged(rg.ols(*table(12, 30)), "hkb")


@pytest.mark.parametrize("columns", [6, 30])
def test_overlapping_effects_cost_a_saturated_design_no_axis(columns):
    (formula, df), (year, firm) = table(14, columns), np.divmod([*range(12), 0, 11], 3)
    df = df.assign(firm=firm, year=year, cohort=firm + year)
    fit = ridged(rg.ols(f"{formula} | firm + year + cohort", df), 3)
    free = linalg.orth(pd.get_dummies(df[["firm", "year", "cohort"]].astype(str)).to_numpy(float))
    pull, design, _ = by_hand(df.filter(like="x").to_numpy(), df.y, 3, free=free)
    hat = design @ pull
    close(fit.params, (pull @ df.y)[-columns:])
    close(fit.effective_df, np.trace(hat) - free.shape[1])
    close(fit.criteria([3]).gcv, [np.mean((df.y - hat @ df.y) ** 2) / (1 - hat.trace() / 14) ** 2])
