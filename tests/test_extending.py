"""The covariance on the contributors' page works as that page says."""

import re
from pathlib import Path

from support import close

import regress as rg
from regress.covariance import ESTIMATORS


def test_a_covariance_takes_one_class_and_one_line(df, monkeypatch):
    page = (Path(__file__).parent.parent / "docs/contributing.md").read_text(encoding="utf-8")
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    monkeypatch.setitem(ESTIMATORS, "inflated", names["Inflated"])
    for model in rg.ols("y ~ x + g | firm", df, weights="w"), rg.iv("y ~ [x ~ z + w]", df):
        close(model.fit("inflated", factor=9).bse, 3 * model.fit("HC0").bse)
