"""Absorbed effects against explicit dummies."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy import linalg

from regress.errors import RegressError
from regress.numerics import leverage, multigrid, schur
from regress.numerics.absorb import Absorber
from regress.numerics.levels import nested, singletons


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
    worker, firm, year = panel(80, 40, 5, move=0.3, reach=20)
    _, near, _ = panel(80, 60, 5, move=0.08, reach=2)
    return {
        "one": [firm],
        "two": [worker, year],
        "three": [year, firm, worker],
        "five": [worker, firm, year, rng.integers(7, size=400), rng.integers(90, size=400)],
        "few movers": [worker, near, year],
        "components": [firm + 40 * (worker % 3), worker],
        "all move": panel(80, 90, 12, move=1, reach=45),
        "chain": chain(50),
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


@cache
def weighted_basis(name, decades):
    """Weights and an orthonormal basis of the weighted dummies, of the unweighted rank."""
    span = linalg.orth(dummies(*encode(*DESIGNS[name])))
    weights = 10 ** np.random.default_rng(3).uniform(-decades / 2, decades / 2, len(span))
    return weights, linalg.qr(span * np.sqrt(weights)[:, None], mode="economic")[0]


def assert_within(absorber, codes, columns, expected, weights=None):
    root = 1 if weights is None else np.sqrt(weights)
    error = np.linalg.norm((within(absorber, codes, columns, weights) - expected) * root, axis=1)
    assert (error <= 1e-10 * np.linalg.norm(columns * root, axis=1)).all()


@pytest.fixture(params=["dense", "automatic", "factorised", "multigrid"])
def method(request, monkeypatch):
    """Send small problems down the paths that large ones take."""
    if request.param != "dense":
        monkeypatch.setattr(schur, "DENSE_LEVELS", 0)
        monkeypatch.setattr(multigrid, "DENSE_LEVELS", 8)
    if request.param in ("factorised", "multigrid"):
        monkeypatch.setattr(schur, "_QUICK_STEPS", 0)
    if request.param == "automatic":
        monkeypatch.setattr(schur, "_THREADED_ENTRIES", 0)
    if request.param == "multigrid":
        monkeypatch.setattr(multigrid, "_FLOPS_PER_ENTRY", -1)


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("decades", [0, 4, 8])
@pytest.mark.parametrize("name", DESIGNS)
def test_within_transformation_equals_dummies(name, decades):
    rng = np.random.default_rng(2)
    codes, sizes = encode(*DESIGNS[name])
    rows = len(codes[0])
    weights, q = weighted_basis(name, decades)
    root = np.sqrt(weights)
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
    weights, q = weighted_basis(name, decades)
    expected = (q**2).sum(axis=1)
    actual = weights * Absorber(codes, sizes, weights).leverage(codes)
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("name", DESIGNS)
def test_estimable_combinations_are_those_in_the_row_space(name):
    rng = np.random.default_rng(4)
    codes, sizes = encode(*DESIGNS[name])
    new = [np.append(c, rng.integers(s, size=500)) for c, s in zip(codes, sizes, strict=True)]
    design = dummies(codes, sizes)
    null = linalg.null_space(design.T @ design, 1e-10)
    expected = np.linalg.norm(dummies(new, sizes) @ null, axis=1) < 1e-8
    absorber = Absorber(codes, sizes, rng.lognormal(0, 3, len(codes[0])))
    np.testing.assert_array_equal(absorber.estimable(new), expected)


@pytest.mark.parametrize("name", DESIGNS)
def test_normalising_keeps_fitted_values(name):
    codes, sizes = encode(*DESIGNS[name])
    effects = [np.random.default_rng(5).standard_normal(size) for size in sizes]
    normalised = Absorber(codes, sizes, None).normalise(effects, list(map(np.arange, sizes)))
    np.testing.assert_allclose(fitted(normalised, codes), fitted(effects, codes), atol=1e-13)
    assert all(effect[0] == 0 for effect in normalised[1:])


@pytest.mark.parametrize("name", DESIGNS)
def test_rank_is_exact_for_two_factors_and_never_too_small(name):
    codes, sizes = encode(*DESIGNS[name])
    rank = Absorber(codes, sizes, None).rank()
    assert rank == Absorber(codes[::-1], sizes[::-1], None).rank()
    true = np.linalg.matrix_rank(dummies(codes, sizes))
    assert rank > true if name in ("age, period and cohort", "interactions") else rank == true


def test_rank_leaves_out_skipped_factors_and_those_coarser_than_them():
    codes, sizes = encode(*DESIGNS["nested"])
    absorber = Absorber(codes, sizes, None)
    assert absorber.rank({1}) == np.linalg.matrix_rank(dummies(codes[2:], sizes[2:]))
    assert absorber.rank({1, 2}) == sizes[3]
    assert absorber.rank(range(4)) == 1


def test_each_component_has_a_first_level_at_zero():
    codes, sizes = encode([0, 0, 1, 2, 2], [0, 2, 2, 1, 3])
    effects, orders = (
        [np.zeros(3), np.array([1.0, 2, 4, 8])],
        [np.arange(3), np.array([3, 0, 1, 2])],
    )
    first, second = Absorber(codes, sizes, None).normalise(effects, orders)
    assert (first.tolist(), second.tolist()) == ([1, 1, 8], [0, -6, 3, 0])


def test_chain_of_a_thousand_firms():
    """The cells form a tree, so the effects fit each cell's mean."""
    codes, sizes = encode(*chain(1000, stayers=10, years=4))
    (cell,), _ = encode(codes[0] * 1000 + codes[1])
    noise = np.random.default_rng(6).standard_normal(len(cell))
    columns = np.array([noise, np.arange(len(cell)) % 4 - 1.5, np.sin(codes[1] / 300)])
    expected = [c - (np.bincount(cell, c) / np.bincount(cell))[cell] for c in columns]
    absorber = Absorber(codes, sizes, None)
    assert_within(absorber, codes, columns, expected)
    assert absorber.rank() == cell.max() + 1
    np.testing.assert_allclose(absorber.leverage(codes), 1 / np.bincount(cell)[cell], rtol=1e-9)


def test_one_light_link_between_two_well_connected_halves():
    worker, firm, year = panel(4000, 400, 10, move=1, reach=200)
    firm += 400 * (worker >= 2000)
    firm[0] = 799
    codes, sizes = encode(worker, firm, year)
    weights = np.where(np.arange(len(firm)) == 0, 1e-4, 1)
    absorber = Absorber(codes, sizes, weights)
    column = (firm >= 400) + np.sin(firm)
    assert_within(absorber, codes, column[None], 0, weights)
    assert absorber.estimable([np.array([1]), np.array([500]), np.array([0])]).all()


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("table", ["sparse", "sparse with repeats"])
def test_several_large_factors(table):
    rng = np.random.default_rng(7)
    factors = rng.integers([[400], [300], [200], [5]], size=(4, 2500))
    codes, sizes = encode(*np.repeat(factors, 1 if table == "sparse" else 2, axis=1))
    absorber = Absorber(codes, sizes, None)
    columns = rng.standard_normal((2, len(codes[0])))
    rest = within(absorber, codes, columns)
    assert max(np.abs(np.bincount(code, row)).max() for code in codes for row in rest) < 1e-10
    assert absorber.leverage(codes).sum() == pytest.approx(absorber.rank(), rel=1e-12)


def test_cells_give_what_their_rows_give():
    codes, sizes = encode(*DESIGNS["components"])
    cells, counts = np.unique(codes, axis=1, return_counts=True)
    by_cell, by_row = Absorber(list(cells), sizes, counts * 1.0), Absorber(codes, sizes, None)
    columns = np.random.default_rng(9).standard_normal((2, len(codes[0])))
    assert_within(by_cell, codes, columns, within(by_row, codes, columns))
    np.testing.assert_allclose(by_cell.leverage(codes), by_row.leverage(codes))


@pytest.mark.usefixtures("method")
def test_pickles_after_use():
    codes, sizes = encode(*DESIGNS["few movers"])
    absorber = Absorber(codes, sizes, None)
    columns = np.random.default_rng(10).standard_normal((2, len(codes[0])))
    expected, leverages = within(absorber, codes, columns), absorber.leverage(codes)
    copy = pickle.loads(pickle.dumps(absorber))
    assert_within(copy, codes, columns, expected)
    np.testing.assert_array_equal(copy.leverage(codes), leverages)


def test_no_convergence_is_an_error(monkeypatch):
    monkeypatch.setattr(schur, "_MAX_ENTRIES", 0)
    monkeypatch.setattr(schur, "_MAX_STEPS", 200)
    codes, sizes = encode(*chain(1000))
    with pytest.raises(RegressError, match="did not converge"):
        within(Absorber(codes, sizes, None), codes, np.sin(codes[1] / 300)[None])


def test_leverage_refuses_too_many_levels():
    codes, sizes = encode(*chain(leverage.MAX_LEVELS + 1))
    with pytest.raises(RegressError, match="HC1 and clustered errors"):
        Absorber(codes, sizes, None).leverage(codes)


@pytest.mark.parametrize("weight", [1e-9, 1e-14])
def test_leverage_refuses_what_rounding_would_spoil(weight):
    codes, sizes = encode(*chain(10))
    with pytest.raises(RegressError, match="weights are too unequal"):
        Absorber(codes, sizes, np.where(codes[0] == 4, weight, 1)).leverage(codes)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("factors", [1, 2, 3])
def test_singletons_equal_repeated_counting(factors, seed):
    rng = np.random.default_rng(seed)
    codes, sizes = encode(*rng.integers(80, size=(factors, 200)))
    counts = 1.0 + (rng.random(200) < 0.2) * (seed % 2)
    gone = np.zeros(200, dtype=bool)
    for _ in gone:
        for code in codes:
            gone |= np.bincount(code, counts * ~gone)[code] == 1
    np.testing.assert_array_equal(singletons(codes, sizes, counts if seed % 2 else None), gone)


def test_a_path_unravels_completely():
    assert singletons(*encode(*chain(3000, stayers=0))).all()


def test_nested_reads_to_the_last_row():
    inner = np.arange(100_000) % 1000
    outer = inner // 10
    assert nested(inner, 1000, outer)
    assert not nested(outer, 100, inner)
    outer[-1] = 0
    assert not nested(inner, 1000, outer)
