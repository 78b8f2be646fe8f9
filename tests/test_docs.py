"""Every snippet, example and notebook runs, in a folder of its own."""

import re
import runpy
import textwrap
from pathlib import Path

import pytest
from support import make_data

import regress as rg

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
    if "```python" in page.read_text(encoding="utf-8")
]

pytestmark = pytest.mark.filterwarnings("ignore::regress.RegressWarning")


def each(name, paths):
    return pytest.mark.parametrize(name, sorted(paths), ids=lambda path: path.name)


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@each("page", PAGES)
def test_snippets(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python")
    for block in blocks:
        above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback names the line
        exec(compile(above + textwrap.dedent(block[2]), str(page), "exec"), namespace)


@each("script", ROOT.glob("examples/*.py"))
def test_examples(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@each("path", ROOT.glob("examples/*.ipynb"))
def test_notebooks(path, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "Store notebooks without their outputs."
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = {kind for cell in cells for output in cell.outputs for kind in output.get("data", ())}
    assert {"text/html", "image/png"} <= shown


def test_a_mincer_study_takes_fifteen_lines_and_one_import():
    nbformat = pytest.importorskip("nbformat")
    cells = nbformat.read(ROOT / "examples/education.ipynb", as_version=4).cells
    study = next(cell.source for cell in cells if cell.cell_type == "code")
    assert len([line for line in study.splitlines() if line.strip()]) <= 15
    assert study.count("import ") == 1
    for step in ("compare_cov", "f_test", "marginal_effects", "turning_point", "vif", "influence"):
        assert f".{step}(" in study
    exec(study, {})
    assert r"\toprule" in Path("mincer.tex").read_text(encoding="utf-8")


def test_the_regress_line_for_each_command_of_another_package():
    text = (ROOT / "docs/switching.md").read_text(encoding="utf-8")
    rows = text[text.index("### What has another name") :].replace("\\|", "|")
    lines = re.findall(r"\| `([^`]+)`[^`|]* \|$", rows, re.MULTILINE)
    assert len(lines) == rows.count("\n| `")
    df = make_data(120).eval("d = z + w + x % 1").reset_index(names="t")
    df = df.assign(firm=df.t // 10, year=df.t % 10, n=df.t % 3 + 1)
    formulas = {"small": "y ~ x", "fit": "y ~ x + z + C(g)"}
    names = {name: rg.ols(formula, df).fit() for name, formula in formulas.items()}
    names |= {"rg": rg, "dp": rg.data_problems, "iv": rg.iv("y ~ [d ~ z + w]", df).fit(), "df": df}
    for line in lines:
        assert str(eval(line, names))
