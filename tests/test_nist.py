"""NIST's certified regressions, to within half a digit of what float64 data allow."""

import json
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
from support import may_warn

import regress as rg

NIST = Path(__file__).resolve().parents[2] / "shared" / "reference" / "nist"
SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
SETS += [f"Wampler{i}" for i in range(1, 6)]

pytestmark = pytest.mark.skipif(not NIST.is_dir(), reason="../shared/reference/nist is absent")


def correct_digits(values, certified):
    pairs = zip(map(Decimal, values), map(Decimal, certified), strict=True)
    worst = max(abs(value - truth) / (abs(truth) or 1) for value, truth in pairs)
    return min(15.0, float(-worst.log10()))


@pytest.mark.parametrize("order", ["given", "reversed", "by response", 1, 2, 3])
@pytest.mark.parametrize(
    "name",
    [pytest.param(s, marks=may_warn) if s in ("Wampler1", "Wampler2") else s for s in SETS],
)
def test_certified_values(name, order):
    case = json.loads((NIST / "certified.json").read_text())[name]
    data = pd.read_csv(NIST / case["data"], float_precision="round_trip")
    if order == "reversed":
        data = data.iloc[::-1]
    elif order == "by response":
        data = data.sort_values("y")
    elif order != "given":
        data = data.sample(frac=1, random_state=order)
    fit = rg.ols(case["formula"], data).fit()
    assert (fit.df_model, fit.df_resid) == (case["df_model"], case["df_resid"])
    assert correct_digits(fit.params, case["coef"]) >= case["float64_limit"]["coef"] - 0.5
    assert correct_digits(fit.bse, case["se"]) >= case["float64_limit"]["se"] - 0.5
    assert fit.rsquared == pytest.approx(float(case["r2"]), rel=1e-9)
