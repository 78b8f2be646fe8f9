"""Absorbed effects against explicit dummies."""

import pickle

import numpy as np
import pytest
from scipy import linalg

from regress.errors import RegressError
from regress.numerics import leverage, multigrid, schur
from regress.numerics.absorb import Absorber, nested, singletons


def encode(*factors):
    codes = [np.unique(factor, return_inverse=True)[1] for factor in factors]
    return codes, [int(code.max()) + 1 for code in codes]


def panel(workers, firms, years, move, reach, seed=0):
    """Workers, firms and years, where a move is to a firm at most `reach` away."""
    rng = np.random.default_rng(seed)
    steps = rng.integers(-reach, reach + 1, (workers, years))
    steps *= rng.random((workers, years)) < move
    firm = (rng.integers(firms, size=(workers, 1)) + steps.cumsum(axis=1)) % firms
    return np.repeat(np.arange(workers), years), firm.ravel(), np.tile(np.arange(years), workers)


def chain(firms, stayers=1, years=2):
    """One mover between each firm and the next, and some workers who never move."""
    moves = np.arange(firms - 1)[:, None] + (np.arange(years) >= years // 2)
    firm = np.concatenate([moves.ravel(), np.repeat(np.arange(firms), stayers * years)])
    return np.arange(len(firm)) // years, firm


def designs():
    rng = np.random.default_rng(1)
    worker, firm, year = panel(150, 40, 5, move=0.3, reach=20)
    _, near, _ = panel(150, 60, 5, move=0.08, reach=2)
    return {
        "one": [firm],
        "two": [worker, year],
        "three": [year, firm, worker],
        "five": [worker, firm, year, rng.integers(7, size=750), rng.integers(90, size=750)],
        "few movers": [worker, near, year],
        "components": [firm + 40 * (worker % 3), worker],
        "chain": chain(80),
        "nested": [firm // 5, worker, firm, year],
        "repeated": [firm, 100 - firm],
        "constant": [0 * firm, worker, firm],
        "age, period and cohort": [worker, year, year + worker % 11],
        "interactions": [firm, firm % 4 * 5 + year, firm % 7 * 5 + year],
    }


DESIGNS = designs()


def dummies(codes, sizes):
    return np.hstack([np.eye(size)[code] for code, size in zip(codes, sizes, strict=True)])


def effects_of(absorber, codes, columns, weights):
    weighted = columns if weights is None else columns * weights
    return absorber.solve([np.array([np.bincount(c, row) for row in weighted]) for c in codes])


def fitted(effects, codes):
    return sum(effect[..., code] for effect, code in zip(effects, codes, strict=True))


def within(absorber, codes, columns, weights=None):
    return columns - fitted(effects_of(absorber, codes, columns, weights), codes)


def basis(codes, sizes, weights):
    """An orthonormal basis of the weighted dummies, with the rank decided before weighting."""
    span = linalg.orth(dummies(codes, sizes))
    return np.linalg.qr(span * np.sqrt(weights)[:, None])[0]


def assert_within(absorber, codes, columns, expected, weights=None):
    root = 1 if weights is None else np.sqrt(weights)
    error = np.linalg.norm((within(absorber, codes, columns, weights) - expected) * root, axis=1)
    assert (error <= absorber.tolerance * np.linalg.norm(columns * root, axis=1)).all()


@pytest.fixture(params=["dense", "automatic", "factorised", "multigrid"])
def method(request, monkeypatch):
    """Send small problems down the paths that large ones take."""
    if request.param != "dense":
        monkeypatch.setattr(schur, "DENSE_LEVELS", 0)
        monkeypatch.setattr(multigrid, "DENSE_LEVELS", 8)
    if request.param in ("factorised", "multigrid"):
        monkeypatch.setattr(schur, "_QUICK_STEPS", 0)
    if request.param == "multigrid":
        monkeypatch.setattr(multigrid, "_FLOPS_PER_ENTRY", -1)


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("decades", [0, 1, 8])
@pytest.mark.parametrize("name", DESIGNS)
def test_within_transformation_equals_dummies(name, decades):
    rng = np.random.default_rng(2)
    codes, sizes = encode(*DESIGNS[name])
    rows = len(codes[0])
    weights = 10 ** rng.uniform(-decades / 2, decades / 2, rows)
    q, root = basis(codes, sizes, weights), np.sqrt(weights)
    noise = rng.standard_normal(rows)
    absorbed = fitted([rng.standard_normal(size) for size in sizes], codes)
    rest = noise - q @ (q.T @ (noise * root)) / root
    zero = np.zeros(rows)
    # The sums of `rest` are pure rounding error, and so do not agree with each other.
    columns = [noise, absorbed, zero, rest, rest + 1e-7 * absorbed, 1e100 * noise, 1e-100 * noise]
    expected = [rest, zero, zero, rest, rest, 1e100 * rest, 1e-100 * rest]
    given = weights if decades else None
    assert_within(Absorber(codes, sizes, given), codes, np.array(columns), expected, given)


@pytest.mark.parametrize("decades", [0, 4])
@pytest.mark.parametrize("name", DESIGNS)
def test_leverage_equals_dummies(name, decades):
    codes, sizes = encode(*DESIGNS[name])
    weights = 10 ** np.random.default_rng(3).uniform(0, decades, len(codes[0]))
    expected = (basis(codes, sizes, weights) ** 2).sum(axis=1)
    actual = weights * Absorber(codes, sizes, weights).leverage(codes)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("name", DESIGNS)
def test_estimable_combinations_are_those_in_the_row_space(name):
    rng = np.random.default_rng(4)
    codes, sizes = encode(*DESIGNS[name])
    new = [np.append(c, rng.integers(s, size=500)) for c, s in zip(codes, sizes, strict=True)]
    null = linalg.null_space(dummies(codes, sizes))
    expected = np.linalg.norm(dummies(new, sizes) @ null, axis=1) < 1e-8
    absorber = Absorber(codes, sizes, rng.lognormal(0, 3, len(codes[0])))
    np.testing.assert_array_equal(absorber.estimable(new), expected)


@pytest.mark.parametrize("name", DESIGNS)
def test_normalising_keeps_fitted_values(name):
    codes, sizes = encode(*DESIGNS[name])
    effects = [np.random.default_rng(5).standard_normal(size) for size in sizes]
    normalised = Absorber(codes, sizes, None).normalise(effects)
    np.testing.assert_allclose(fitted(normalised, codes), fitted(effects, codes), atol=1e-13)
    assert all(effect[0] == 0 for effect in normalised[1:])


@pytest.mark.parametrize("name", DESIGNS)
def test_rank_is_exact_for_two_factors_and_never_too_small(name):
    codes, sizes = encode(*DESIGNS[name])
    rank = Absorber(codes, sizes, None).rank()
    assert rank == Absorber(codes[::-1], sizes[::-1], None).rank()
    true = np.linalg.matrix_rank(dummies(codes, sizes))
    assert rank > true if name in ("age, period and cohort", "interactions") else rank == true
