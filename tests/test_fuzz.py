"""Random input gets the right answer or a RegressError. FUZZ=50 runs fifty times as many cases."""

import math
import os
import random
from collections import Counter
from fractions import Fraction
from itertools import combinations, compress, product

import numpy as np
import pytest
from generators import ARITHMETIC, ORDER, Span, World, is_unknown, rational
from support import close, make_data, may_warn

import regress as rg

pytestmark = may_warn
SCALE = int(os.environ.get("FUZZ", "1"))


def fuzz(case, times, least):
    """Refusing everything must not pass, so at `least` a share of the cases must be checked."""
    checked = 0
    for seed in range(times * SCALE):
        try:
            checked += bool(case(random.Random(seed)))
        except rg.RegressError:
            pass
        except Exception as error:
            raise AssertionError(f"{case.__name__} failed with seed {seed}") from error
    assert checked >= least * times * SCALE


def spelt_out(term, rows):
    """A term's columns, with a dummy for every level."""
    columns = [np.ones(len(rows))]
    for code in term:
        values = [code.value(row) for row in rows]
        levels = dict.fromkeys(values)
        own = [[v == level for v in values] for level in levels] if code.is_label else [values]
        columns = [a * np.array(b, float) for a, b in product(columns, own)]
    return columns


def a_model(rng):
    world = World(rng)
    terms = [
        [world.factor() for _ in range(rng.choice([1, 1, 2]))] for _ in range(rng.randint(1, 3))
    ]
    if any(len({tuple(map(code.value, world.rows)) for code in t}) < len(t) for t in terms):
        return False  # x:x is x
    names = rng.choice([[], [], [], ["firm"], ["firm", world.text]])
    effects = [world.column(name, is_label=True) for name in names]
    intercept = bool(effects) or rng.random() < 0.85
    weight_type = rng.choice([None, None, "analytic", "frequency"])
    formula = "y ~ " + "0 + " * (not intercept)
    formula += " + ".join(":".join(code.text for code in term) for term in terms)
    formula += " | " * bool(effects) + " + ".join(code.text for code in effects)
    subset = np.array([rng.random() < 0.9 for _ in world.rows])
    options = {"weights": "w", "weight_type": weight_type} if weight_type else {}
    fit = rg.ols(formula, world.frame, subset, **options).fit()

    codes = [code for term in terms for code in term] + effects
    values = [[code.value(row) for code in codes] for row in world.rows]
    weights = np.array([(row["w"] or 0) if weight_type else 1 for row in world.rows], float)
    weights *= subset & [None not in (*v, r["y"]) for v, r in zip(values, world.rows, strict=True)]
    valid = np.array([not any(is_unknown(v) or v in (np.inf, -np.inf) for v in r) for r in values])
    assert valid[weights > 0].all(), f"{formula} hides an invalid value"
    for _, code in product(world.rows, effects):  # singletons go
        labels = np.array([code.value(row) for row in world.rows], object)
        counts = weights if weight_type == "frequency" else weights > 0
        weights[[counts[labels == label].sum() == 1 for label in labels]] = 0
    assert fit.resid.index.equals(world.frame.index[weights > 0]), formula

    rows, weights = [r for r, ok in zip(world.rows, valid, strict=True) if ok], weights[valid]
    blocks = [spelt_out(term, rows) for term in [[]] * intercept + [[e] for e in effects] + terms]
    span, used = Span([c for block in blocks for c in block], weights), weights > 0
    is_coarse = any(str(dtype).lower() == "float32" for dtype in world.frame.dtypes)
    if span.closest < (1e-5 if is_coarse else 1e-11):
        return False  # whether that column is dependent is a matter of rounding
    y = rational([row["y"] or 0 for row in rows])
    resid, n = span.residual(y), weights.sum() if weight_type == "frequency" else used.sum()
    fitted, spread = (y - resid).astype(float), float(np.ptp(y[used]))
    noise = 1e-8 * max(spread, np.abs(resid[used]).max()) + 1e-14 * float(np.abs(y).max())
    assert (fit.nobs, fit.df_resid) == (n, n - len(span.basis)), formula
    close(fit.resid, resid[used], 0, float(noise))

    if len(terms[-1]) == 1 and not terms[-1][0].is_label and fit.df_resid and not fit.omitted:
        others = Span([c for block in blocks[:-1] for c in block], weights)
        own = others.residual(rational(blocks[-1][0]))
        if (norm := span.dot(own, own)) and span.dot(resid, resid):
            variance = span.dot(resid, resid) / Fraction(fit.df_resid) / norm
            j = np.flatnonzero((blocks[-1][0][used] == fit.model.exog.T).all(axis=1))[-1]
            error = math.sqrt(variance)
            close(fit.bse.iloc[j], error, 1e-7)
            close(fit.params.iloc[j], span.dot(own, y) / norm, 1e-9, 1e-7 * error)

    order = rng.sample(range(len(rows)), len(rows))
    known = span.estimable
    for code in (code for code in codes if code.is_label):  # a level with no rows predicts NaN
        labels = [code.value(row) for row in rows]
        known &= [label in set(compress(labels, used)) for label in labels]
    order = np.array([i for i in order if known[i]])
    predicted = fit.predict(world.frame[valid].iloc[order])
    reach = np.where(used, 1, 1e3)[order]  # other rows may lie far out
    assert (np.abs(predicted - fitted[order]) <= reach * noise + 1e-9 * abs(fitted[order])).all()
    return True


def test_models_against_exact_arithmetic():
    fuzz(a_model, 150, least=0.4)


def a_sum_of_terms(rng, depth):
    """Text, and the terms that it stands for, as sets of names."""
    if not depth or rng.random() < 0.25:
        name = rng.choice(["x", "z", "w", "firm", "year"])
        return name, {frozenset([name])}
    (a, left), (b, right) = a_sum_of_terms(rng, depth - 1), a_sum_of_terms(rng, depth - 1)
    crossed = {p | q for p in left for q in right}
    sign, terms = rng.choice(
        [("+", left | right)] * 3
        + [(":", crossed), ("*", left | right | crossed), ("-", left - right)]
        + [("/", left | {q.union(*left) for q in right})]
    )
    if rng.random() < 0.1:
        return f"(({a})**2)", left | {p | q for p, q in combinations(left, 2)}
    space = rng.choice(["", " ", "\n "])
    return f"({a}{space}{sign}{space}{b})", terms


def a_formula(rng, data=make_data().assign(d=lambda f: f.x**2, q=lambda f: f.z**2)):  # noqa: B008
    text, terms = a_sum_of_terms(rng, 3)
    staged, bar = (
        rng.choice(["", "+[d~q]", " + [ d ~ q + log(q) ]"]),
        rng.choice(["", "|g", " | b:g"]),
    )
    text = rng.choice([text + staged, f"{staged[staged.find('[') :]} + {text}"])
    fit = (rg.iv if staged else rg.ols)(f"y ~ {text}{bar}", data).fit()
    expected = terms | {frozenset([n]) for n in ["d"] * bool(staged) + ["Intercept"] * (not bar)}
    assert Counter(frozenset(name.split(":")) for name in fit.params.index) == Counter(expected)
    return True


def test_formulas_expand_as_the_algebra_says():
    fuzz(a_formula, 100, least=0.4)


NAMED = rg.ols(
    "y ~ g * x + I(x**2) + np.log(z) + `a b` + `x-z` + e1 + z",
    make_data().assign(
        **{"a b": lambda f: f.w, "x-z": lambda f: f.firm, "e1": lambda f: f.year - 2015},
        g=lambda f: f.g.map({"a": "a", "b": "b = 1, c", "c": "d] + [e"}),
    ),
).fit()


def an_expression(rng, depth, signs):
    """Text, and a function of the coefficients that also takes complex numbers."""
    if not depth or rng.random() < 0.2:
        if rng.random() < 0.3:
            text = rng.choice(["2", "0.5", ".25", "3.", "1e-3", "1E1"])
            return text, lambda _: float(text)
        j = rng.randrange(len(NAMED.params))
        name = NAMED.params.index[j]
        return rng.choice([name, f"`{name}`", name.replace(" ", "")]), lambda b: b[j]
    (a, f), (c, g) = an_expression(rng, depth - 1, signs), an_expression(rng, depth - 1, signs)
    match sign := rng.choice(signs):
        case "scale":
            return f"-2^2 * {a} / 8", lambda b: -f(b) / 2
        case "square":
            return f"({a}){rng.choice(['**', ' ^ '])}2", lambda b: f(b) ** 2
        case "sin":
            return f"{rng.choice(['', 'np.'])}sin({a})", lambda b: np.sin(f(b))
    c = c if sign in "+-" else f"({c})"
    return f"({a} {sign} {c})", lambda b: ARITHMETIC[sign](f(b), g(b))


def agrees(result, function, null=0):
    """The gradient comes from a complex step, which has no rounding error to speak of."""
    params = NAMED.params.to_numpy()
    gradient = np.array(
        [np.imag(function(params + 1e-30j * e)) * 1e30 for e in np.eye(len(params))]
    )
    error, row = np.sqrt(gradient @ NAMED.cov_params() @ gradient), result.tidy().iloc[0]
    if error > 1e-9:  # else the terms cancel
        close(
            [row.std_error, row.statistic], [error, (function(params) - null) / error], 1e-7, 1e-9
        )
    return error > 1e-9


def a_hypothesis(rng):
    (a, f), (c, g) = (an_expression(rng, 3, ["+", "-", "+", "-", "scale"]) for _ in range(2))
    return agrees(NAMED.t_test(f"{a} {rng.choice(['=', '=='])} {c}"), lambda b: f(b) - g(b))


def a_delta(rng):
    text, function = an_expression(rng, 3, [*ARITHMETIC, "scale", "square", "sin"])
    return agrees(NAMED.delta(text), function)


@pytest.mark.parametrize("case", [a_hypothesis, a_delta])
def test_expressions_in_coefficients(case):
    fuzz(case, 150, least=0.7)


def a_subset(rng):
    data = make_data().astype({"firm": rng.choice(["int8", "uint8", "Int8"]), "year": "int16"})
    data = data.assign(g=data.g.astype(rng.choice([object, "string", "category"])))
    data = data.rename(columns={"w": "a b"}).sample(frac=1, random_state=rng.randrange(9))
    other = data.z.sort_index()  # noqa: F841
    sides = {
        "firm * firm * firm": lambda r: r["firm"] ** 3,
        "year * year - 4052000": lambda r: r["year"] ** 2 - 4052000,
        "(firm - 5) * 40": lambda r: (r["firm"] - 5) * 40,
        "`a b` * 100": lambda r: r["a b"] * 100,
        "@other * 60": lambda r: r["z"] * 60,
    }
    (a, f), (c, g) = rng.sample(list(sides.items()), 2)
    s, t, level = rng.choice(list(ORDER)), rng.choice(list(ORDER)), rng.choice("abc")
    query = f"{a} {s} 150 and not {c} {t} 125 or g in ['{level}']"
    keep = [
        (ORDER[s](f(r), 150) and not ORDER[t](g(r), 125)) or r["g"] == level
        for r in data.to_dict("records")
    ]
    assert rg.ols("y ~ x", data, query).fit().resid.index.equals(data.index[keep]), query
    return True


def test_subsets():
    fuzz(a_subset, 30, least=1)


PIECES = [
    *"xzgbw012.,+-*/:^|~[](){}=<&%@`'\"\\#_é² \n\0",
    *["firm", ".5", "1e3", "**", "==", "%in%", "_0", "''", "``", "None", " not ", " if ", "x."],
    *["C(", "I(", "Q(", "log(", "lag(", "poly(", "center(", "np."],
    *["C(g)", "I(x)", "I(1)", "g[T.b]", "x[:5]"],
]
SEEDS = {
    "ols": ["y ~ x + C(g):log(z) | firm + b:year", "log(z) ~ 0 + (x + g)**2 - x", "y ~ . - g"],
    "iv": ["y ~ g + [x ~ z + I(w > 1)] | firm", "y ~ [x + w ~ poly(z, 3)] - 1"],
    "subset": ["x > 4 and g in ['a', 'b']", "(z < 3) | ~b"],
    "f_test": ["x = 2 * z - 1, g[T.b] = 0", "g = 0", "x = z = 1e-3"],
    "t_test": ["(x + z) / 2 = 1", "`x`, z"],
    "delta": ["-x / (2 * z)", "exp(g[T.b]) - 1, x^2"],
}


def garbled(kind, data=make_data()):  # noqa: B008
    fit = rg.ols("y ~ g + x + z", data).fit()

    def case(rng):
        text = rng.choice(SEEDS[kind])
        for _ in range(rng.choice([1, 1, 2, 4])):
            i = rng.randrange(len(text) + 1)
            text = (
                text[:i] + rng.choice([*PIECES, *[""] * 20]) + text[i + rng.choice([0, 1, 3, 9]) :]
            )
        if kind == "subset":
            result = rg.ols("y ~ x", data, text).fit()
        elif kind in ("ols", "iv"):
            result = getattr(rg, kind)(text, data).fit()
        else:
            return str(getattr(fit, kind)(text))
        assert result.sample.used + sum(result.sample.dropped.values()) == len(data)
        return np.isfinite(result.resid).all()

    return case


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", SEEDS)
def test_garbled_text(kind):
    fuzz(garbled(kind), 250, least=0.02)
