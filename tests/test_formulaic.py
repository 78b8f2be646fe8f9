"""The columns that we fill are formulaic's own, up to order and labels."""

import formulaic
import numpy as np
import pytest
from formulaic.transforms import stateful_transform
from support import close, make_data

import regress as rg

DATA = make_data(120).assign(h=lambda d: np.where(d.b, "on", "off"))[
    ["y", "x", "z", "w", "g", "h", "firm"]
]
KNOT = 4.5


def hinge(values, at):
    return np.maximum(values - at, 0)


@stateful_transform
def above_median(values, _state=None):
    if "median" not in _state:
        _state["median"] = float(np.median(values))
    return values - _state["median"]


FORMULAS = [
    "x + z",
    "g * h * x",
    "g:h",
    "0 + g:h + x",
    "x:g + z:h",
    "(x + z + g)**2 - x:z",
    "g / x",
    "g / h",
    "g + x %in% g",
    ".",
    ". - w - firm",
    "2:x + z",
    "{x + z} + {x * w} + `w`",
    "poly(x, 3) + z",
    "poly(x, degree=2, raw=True):g",
    "poly(x, 2):poly(z, 2)",
    "scale(x) + center(z) + scale(w, center=False)",
    "center(x):center(z) + I(center(x)**2)",
    "bs(x, df=5) + g",
    "bs(z, knots=[2, 3], degree=2, lower_bound=0, upper_bound=5)",
    "0 + cr(x, df=4)",
    "0 + cc(x, df=4)",
    "C(g, contr.treatment('b')) * x",
    "C(g, contr.SAS)",
    "C(g, contr.sum) * C(h, contr.sum)",
    "C(firm, contr.helmert)",
    "C(g, contr.helmert(reverse=False, scale=True)):x + x",
    "C(g, contr.diff) + C(h, contr.diff(backward=False))",
    "C(g, contr.poly(scores=[1, 2, 5]))",
    "C(g, contr.custom([[1, 0], [2, 1], [0, 3]]))",
    "C(g, levels=['c', 'a', 'b'])",
    "0 + hashed(firm, levels=3) + x",
    "log(z) + np.sqrt(w) + exp(z) + log10(w) + log2(z + w)",
    "x + hinge(x, KNOT) + hinge(z, at=2):h",
    "above_median(x) * g",
]


def matching(ours, theirs):
    """For each of our columns, the position of the nearest of theirs."""
    return np.abs(ours[:, :, None] - theirs[:, None, :]).max(axis=0).argmin(axis=1)


@pytest.mark.parametrize("terms", FORMULAS)
def test_columns_and_predictions(terms):
    fit = rg.ols(f"y ~ {terms}", DATA).fit()
    stock = formulaic.model_matrix(f"y ~ {terms}", DATA).rhs
    ours, theirs = np.asarray(fit.model.exog), stock.to_numpy(dtype=float)
    order = matching(ours, theirs)
    assert sorted(order) == list(range(theirs.shape[1]))
    close(ours, theirs[:, order], 1e-12, atol=1e-12)

    params = np.linalg.lstsq(theirs, DATA.y.to_numpy(), rcond=None)[0]
    close(fit.params, params[order])
    close(fit.predict(DATA[5:12]), theirs[5:12] @ params)


def test_local_names_resolve_and_columns_come_first():
    def cube(values):
        return values**3

    power, z = 2, np.zeros(len(DATA))  # noqa: F841 (the formula reads them)
    fit = rg.ols("y ~ cube(x) + I(z**power)", DATA).fit()
    close(fit.model.exog[:, 1:], np.column_stack([cube(DATA.x), DATA.z**2]), 1e-14)
