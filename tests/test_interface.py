"""An editor completes every public name, and every result shows itself in a console or notebook."""

import inspect
from pathlib import Path

import pandas as pd
import pytest
from support import blank, make_data, may_warn

import regress as rg
from regress.tables import Tabular

SETUP = """
import regress as rg
from regress import data_problems as dp
df = make_data()
gappy = blank(df, "x", [1, 2, 3])
fit = rg.ols("y ~ x + I(x**2) + g", df).fit()
iv = rg.iv("y ~ [x ~ z + w] | firm", df).fit()
"""
MODULES = ["rg", "dp", "rg.assumptions", "rg.datasets", "rg.plots"]
RESULTS = [
    "fit",
    "iv",
    "fit.sample",
    "fit.summary()",
    "fit.summary2()",
    "fit.with_cov('HC1')",
    "fit.compare_cov()",
    "fit.t_test('x')",
    "fit.f_test('x')",
    "fit.wald_test_terms()",
    "fit.wild_bootstrap('x = 0', reps=99, seed=0)",
    "fit.get_prediction()",
    "fit.get_influence()",
    "fit.marginal_effects()",
    "fit.average_predictions()",
    "fit.turning_point('x')",
    "fit.delta('x / 2')",
    "fit.ridge()",
    "fit.fgls()",
    "fit.diagnose()",
    "fit.simulate(reps=9, seed=0)",
    "iv.first_stage",
    "iv.fixed_effects()",
    "iv.anderson_rubin()",
    "iv.overidentification_test()",
    "rg.table(fit, iv)",
    "rg.assumptions.rank(fit)",
    "rg.assumptions.jarque_bera(fit)",
    "dp.collinearity(fit)",
    "dp.influence(fit)",
    "dp.influence(fit, cluster='firm')",
    "dp.influence(fit).refit_without([0])",
    "dp.rows_to_overturn(fit, 'x')",
    "dp.missingness(gappy)",
    "dp.multiple_imputation('y ~ x', gappy, m=2, seed=0)",
    "dp.compare_missing('y ~ x', gappy, m=2, seed=0)",
]

pytestmark = may_warn


@pytest.fixture(scope="module")
def names():
    namespace = {"make_data": make_data, "blank": blank}
    exec(SETUP, namespace)
    return namespace


def public(thing):
    own = getattr(thing, "__all__", None) or dir(thing)
    return {name for name in own if not name.startswith("_")}


@pytest.mark.parametrize("code", [*MODULES, "rg.ols('y ~ x', df)", *RESULTS])
def test_an_editor_completes_every_name(names, code):
    jedi = pytest.importorskip("jedi")
    project = jedi.Project(Path(rg.__file__).parent.parent)
    script = jedi.Script(
        f"{SETUP}{code}.", project=project, environment=jedi.InterpreterEnvironment()
    )
    assert public(eval(code, names)) <= {found.name for found in script.complete()}


@pytest.mark.parametrize("code", RESULTS)
def test_a_result_shows_itself(names, code):
    result = eval(code, names)
    assert repr(result) == str(result)
    assert "====" in repr(result)
    assert max(map(len, repr(result).splitlines())) <= 80
    assert "<table" in result._repr_html_()
    assert isinstance(result.to_frame(), pd.DataFrame)


def test_every_kind_of_result_is_covered(names):
    def kinds(base):
        return {kind for own in base.__subclasses__() for kind in (own, *kinds(own))}

    covered = {kind for code in RESULTS for kind in type(eval(code, names)).__mro__}
    inner = {"Coefficients", "Pooled"}  # seen only as Estimates
    missing = {kind for kind in kinds(Tabular) - covered if kind.__module__.startswith("regress")}
    assert {kind.__name__ for kind in missing} <= inner


@pytest.mark.parametrize("code", [*MODULES, "fit", "fit.ridge()"])
def test_public_names_have_docstrings(names, code):
    thing = eval(code, names)
    owner = thing if inspect.ismodule(thing) else type(thing)
    members = {name: getattr(owner, name) for name in public(owner) if hasattr(owner, name)}
    assert not [name for name, member in members.items() if not inspect.getdoc(member)]
    assert members
