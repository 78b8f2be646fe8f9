"""Data, independent answers and assertions that the tests share."""

import json
import warnings
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import regress as rg

REFERENCE = Path(__file__).parent / "reference"


def reference(area):
    """The values that reference/<area>.R wrote."""
    return json.loads((REFERENCE / f"{area}.json").read_text(encoding="utf-8"))


def reference_data(name):
    return pd.read_csv(REFERENCE / f"{name}.csv", float_precision="round_trip")


def make_data(n=60, seed=0):
    """Numbers x and z > 0, text g, boolean b, weights w, clusters firm and year, response y.

    x, z and y are multiples of 1/1024, so that shifting them by an integer loses nothing.
    """
    rng = np.random.default_rng(seed)

    def balanced(levels):
        return rng.permutation(np.arange(n) % levels)

    x, z, g = rng.normal(5, 2, n), rng.uniform(1, 4, n), balanced(3)
    y = 1 + 0.5 * x - z + 0.7 * g + rng.normal(size=n) * z / 2
    frame = (pd.DataFrame({"y": y, "x": x, "z": z}) * 1024).round() / 1024
    return frame.assign(
        g=np.array(["a", "b", "c"])[g],
        b=balanced(2) == 1,
        w=rng.uniform(0.5, 3, n),
        firm=balanced(12),
        year=2009 + balanced(10),
    )


def blank(frame, column, rows):
    """A copy with missing values at the given positions of one column."""
    return frame.assign(**{column: frame[column].mask(np.isin(np.arange(len(frame)), rows))})


def close(actual, expected, rtol=1e-9, atol=0.0):
    """Same shape and values. NaN equals nothing, so two failures cannot agree."""
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=False)


def close_cov(actual, expected, tol=1e-9):
    """Covariance matrices agree on the scale of their correlations."""
    sd = np.sqrt(np.diag(expected))
    unit = np.outer(sd, sd)
    close(np.asarray(actual) / unit, np.asarray(expected) / unit, rtol=0, atol=tol)


def same_fit(actual, expected, rtol=1e-9):
    """Two fits agree by position, leaving out omitted coefficients."""
    for name in ("params", "bse"):
        left, right = (getattr(fit, name).drop(list(fit.omitted)) for fit in (actual, expected))
        close(left, right, rtol)
    assert (actual.nobs, actual.df_resid) == (expected.nobs, expected.df_resid)
    close(actual.rsquared, expected.rsquared, rtol)


def is_regression_of(fit, y, *columns, intercept=True):
    """The fit is textbook least squares on these columns, in this order."""
    y = np.asarray(y, dtype=float)
    X = np.column_stack([np.ones(len(y))] * intercept + [np.asarray(c, float) for c in columns])
    q, r = np.linalg.qr(X)
    params = np.linalg.solve(r, q.T @ y)
    variance = np.sum((y - X @ params) ** 2) / (len(y) - X.shape[1])
    assert fit.nobs == len(y)
    close(fit.params, params)
    close(fit.bse, np.sqrt(variance * np.sum(np.linalg.inv(r) ** 2, axis=1)))


def exact_ols(y, *columns):
    """Least squares with an intercept in rational arithmetic, rounded once at the end."""
    rational = np.frompyfunc(Fraction, 1, 1)
    X = rational(np.column_stack([np.ones(len(y)), *columns]).astype(float))
    y = rational(np.asarray(y, dtype=float))
    n, k = X.shape
    work = np.hstack([X.T @ X, rational(np.eye(k))])
    for i in range(k):
        work[i] /= work[i, i]
        for j in set(range(k)) - {i}:
            work[j] -= work[j, i] * work[i]
    bread = work[:, k:]
    pull = X @ bread
    params = pull.T @ y
    resid = y - X @ params
    leverage = (pull * X).sum(axis=1)

    def sandwich(e):
        return np.sqrt(((pull * e[:, None]).astype(float) ** 2).sum(axis=0))

    return SimpleNamespace(
        params=params.astype(float),
        resid=resid.astype(float),
        bse={
            "nonrobust": np.sqrt((np.diag(bread) * (resid @ resid) / (n - k)).astype(float)),
            "HC0": sandwich(resid),
            "HC3": sandwich(resid / (1 - leverage)),
        },
    )


def squash(text):
    return "".join(str(text).split())


def mentions(text, *words):
    for word in words:
        assert squash(word) in squash(text)


@contextmanager
def refused(*words):
    """The block raises a RegressError that holds these words, spaces aside."""
    with pytest.raises(rg.RegressError) as caught:
        yield
    mentions(caught.value, *words)


@contextmanager
def warned(*words):
    """The block gives RegressWarnings that hold these words, spaces aside."""
    with pytest.warns(rg.RegressWarning) as caught:
        yield
    mentions(" ".join(str(item.message) for item in caught), *words)


def fit_and_notes(model, **options):
    """The fit, and all that it tells the user: its summary and any warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", rg.RegressWarning)
        fit = model.fit(**options)
        summary = str(fit.summary())
    return fit, "\n".join([summary, *(str(item.message) for item in caught)])


may_warn = pytest.mark.filterwarnings("ignore::regress.RegressWarning")
