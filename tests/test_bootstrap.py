"""The wild bootstrap, against refitting every draw."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from support import close, make_data, mentions, refused

import regress as rg

DATA = make_data(72).assign(state=lambda d: d.firm % 8, f=lambda d: 1 + d.firm % 2)
SIGNS = (1, -1)
WEBB = [sign * size**0.5 for sign in SIGNS for size in (0.5, 1, 1.5)]


def refitting(frame, null, groups, effects=(), weights=None, values=SIGNS):
    """The p-value for the first coefficients of x and z being `null`, over all the draws."""
    root = np.sqrt(frame[[weights]].to_numpy()) if weights else 1
    rest = [pd.get_dummies(frame[name]) for name in effects]
    X = np.column_stack([frame.x, frame.z, np.ones(len(frame)), *rest]) * root
    y, q = (frame[["y"]].to_numpy() * root)[:, 0], len(null)
    pull, members = np.linalg.pinv(X), pd.get_dummies(groups).to_numpy(float)
    residual = y - X[:, :q] @ null
    residual -= X[:, q:] @ (np.linalg.pinv(X[:, q:]) @ residual)

    def wald(y):
        scores, distance = (pull[:q] * (y - X @ (pull @ y))) @ members, pull[:q] @ y - null
        return distance @ np.linalg.solve(scores @ scores.T, distance)

    draws = itertools.product(values, repeat=members.shape[1])
    walds = np.array([wald(y - residual + residual * (members @ v)) for v in draws])
    return np.mean(walds >= wald(y) * (1 - 1e-10))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("effects", [(), ("firm",), ("year",), ("state", "year", "g")])
def test_every_draw_refitted(effects, weights):
    formula = "y ~ x + z" + f" | {' + '.join(effects)}" * bool(effects)
    fit = rg.ols(formula, DATA, weights=weights).fit(cluster="state")

    def expected(*null):
        return refitting(DATA, null, DATA.state, effects, weights)

    test = fit.wild_bootstrap("x = 0.4")
    assert (test.reps, test.is_enumerated, test.pvalue) == (256, True, expected(0.4))
    close(test.statistic, fit.t_test("x = 0.4").tvalue[0])
    assert fit.wild_bootstrap("-2 * x = -0.8").pvalue == test.pvalue
    assert fit.wild_bootstrap("x = 0.4, z = -1").pvalue == expected(0.4, -1)
    for limit, outwards in zip(test.conf_int(0.1), (-1e-7, 1e-7), strict=True):
        assert expected(limit + outwards) <= 0.1 < expected(limit - outwards)


def test_the_interval_reaches_a_narrow_piece_far_from_the_rest():
    rng = np.random.default_rng(29)
    x, *z, u, e = rng.normal(size=(6, 60))
    x, d, y = x * np.exp(rng.normal(size=60)), z[0] + z[1] + u, u + e + z[1] / 2
    frame = pd.DataFrame(np.transpose([y, d, x, *z]), columns=["y", "d", "x", "z1", "z2", "z3"])
    fit = rg.iv("y ~ x + [d ~ z1 + z2 + z3]", frame).fit(cluster=np.arange(60) % 6)
    Z, members = np.column_stack([np.ones(60), x, *z]), np.eye(6)[np.arange(60) % 6]
    pull, signs = np.linalg.pinv(Z), np.array([*itertools.product(SIGNS, repeat=6)]) @ members.T

    def pvalue(value):
        target = y - value * d
        shocks = signs * (target - Z[:, :2] @ np.linalg.lstsq(Z[:, :2], target, rcond=None)[0])
        scores = (shocks - shocks @ Z @ pull)[:, None] * pull[2:] @ members
        moves = (shocks @ pull[2:].T)[..., None]
        walds = (moves * np.linalg.solve(scores @ scores.swapaxes(1, 2), moves)).sum(axis=(1, 2))
        return np.mean(walds >= walds[0] * (1 - 1e-10))

    low, high = fit.wild_bootstrap("d = 0").conf_int(0.1)
    assert max(pvalue(low - 1e-7), pvalue(high + 1e-7)) <= 0.1 < pvalue(high - 1e-7)
    assert max(map(pvalue, np.linspace(0.3, 2, 20))) <= 0.1 < pvalue(low + 1e-7)
    assert high > 2


def test_a_value_that_leaves_no_residual_is_rejected():
    """y - 1001 d is exactly a sum of the instruments."""
    z1, z2, z3, u = np.random.default_rng(0).normal(size=(4, 1000))
    frame = pd.DataFrame({"d": (d := z1 + z2 + u / 1000), "y": d + u, "z1": z1, "z2": z2, "z3": z3})
    fit = rg.iv("y ~ [d ~ z1 + z2 + z3]", frame).fit(cluster=np.arange(1000) % 50)
    assert fit.wild_bootstrap("d = 1001", 999, seed=0).pvalue == 1 / 1000
    limits = fit.wild_bootstrap("d = 0", 999, seed=0).conf_int()
    assert 0.8 < limits[0] < limits[1] < 1.2


def test_webb_weights():
    fit = rg.ols("y ~ x + z", DATA).fit()
    test = fit.wild_bootstrap("x = 0.4", cluster=DATA.firm % 4, weights="webb")
    assert (test.reps, test.pvalue) == (6**4, refitting(DATA, [0.4], DATA.firm % 4, values=WEBB))


@pytest.mark.parametrize("effects", [(), ("b",)])
@pytest.mark.parametrize("kind", ["analytic", "frequency"])
def test_by_row(effects, kind):
    frame = DATA.head(7)
    formula = "y ~ x + z" + " | b" * bool(effects)
    test = rg.ols(formula, frame, weights="f", weight_type=kind).fit().wild_bootstrap("x = 0.4")
    if kind == "frequency":
        frame = frame.loc[frame.index.repeat(frame.f)].assign(f=1)
    assert test.pvalue == refitting(frame, [0.4], np.arange(len(frame)), effects, "f")


@pytest.mark.parametrize(("weights", "clusters"), [("rademacher", 17), ("webb", 7)])
def test_random_draws_approach_all_draws(weights, clusters):
    fit = rg.ols("y ~ x + z", DATA).fit(cluster=np.arange(72) % clusters)
    exact = fit.wild_bootstrap("x = 0.45", 300_000, weights=weights)
    drawn = fit.wild_bootstrap("x = 0.45", 99_999, seed=1, weights=weights)
    assert (exact.is_enumerated, drawn.is_enumerated) == (True, False)
    assert abs(drawn.pvalue - exact.pvalue) < 4 * 0.5 / 99_999**0.5


def test_many_rows_with_effects_are_as_with_dummies():
    frame = make_data(1200)
    first, second = (
        rg.ols(formula, frame).fit().wild_bootstrap("x = 0.5", 99, seed=3)
        for formula in ("y ~ x | firm + year", "y ~ x + C(firm) + C(year)")
    )
    close([first.pvalue, *first.conf_int()], [second.pvalue, *second.conf_int()])


def test_seeded_and_printed():
    fit, state = rg.ols("y ~ x + z", DATA).fit(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (fit.wild_bootstrap("x = 0.5", 999, seed=seed) for seed in (1, 1, 2))
    assert first.pvalue == again.pvalue != other.pvalue
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    close(pickle.loads(pickle.dumps(first)).conf_int(), first.conf_int())
    mentions(first, "x = 0.5", "999, Rademacher weights by row", "HC1")


def test_a_cubic_in_calendar_years():
    far, near = (
        rg.ols("y ~ year + I(year**2) + I(year**3)", frame)
        .fit(cluster="firm")
        .wild_bootstrap("I(year**3) = 0")
        for frame in (DATA, DATA.assign(year=DATA.year - 2014))
    )
    close([far.pvalue, *far.conf_int()], [near.pvalue, *near.conf_int()])


def test_too_few_clusters_reject_nothing():
    test = rg.ols("y ~ x", DATA).fit(cluster="g").wild_bootstrap("x = 0")
    assert (test.pvalue, test.conf_int().tolist()) == (0.25, [-np.inf, np.inf])
    mentions(test, "below 0.25", "webb")


def test_refusals():
    fit = rg.ols("y ~ x + z", DATA).fit()
    for options, words in [
        ({"reps": 0}, "reps=0"),
        ({"reps": 10**9}, "10,000,000"),
        ({"seed": -1}, "seed=-1"),
        ({"weights": "normal"}, "Webb"),
        ({"cluster": ["firm", "year"]}, "one variable"),
        ({"cluster": np.ones(72)}, "only one cluster"),
    ]:
        with refused(words):
            fit.wild_bootstrap("x = 0", **options)
    with refused("one restriction"):
        fit.wild_bootstrap("x = z = 0", 99).conf_int()
    with refused("HAC", "cluster="):
        fit.with_cov("HAC").wild_bootstrap("x = 0")
    with refused("anderson_rubin"):
        rg.iv("y ~ [x ~ z]", DATA).fit().wild_bootstrap("Intercept = 0")
