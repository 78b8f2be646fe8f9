import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass
from html.parser import HTMLParser

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from regress.errors import RegressError
from regress.tables import Number, Table, Tabular

AWKWARD = [
    "<b>bold</b> &amp;",
    "a_b_ _c_ 5% #1 {x} ~~y~~ ^",
    "a|b",
    "1.",
    r"back\slash\|",
    "*x* **y** `z` $a$",
    "[link](there)",
    "=1+1",
    "+ one",
    "- one",
    "---",
    "@cell",
    "# heading",
    "1. item",
    "#N/A",
    "007",
]
CONTROLS = {"a\n\nb": r"a\n\nb", "\x1b[1m\x00\t": r"\x1b[1m\x00\t", "a\u202eb": r"a\u202eb"}
SHOWN = {name: name for name in AWKWARD} | CONTROLS
SUFFIXES = [".txt", ".md", ".tex", ".html", ".csv", ".xlsx", ".docx"]


@pytest.fixture
def models():
    return Table(
        ["", "(1)", "(2)"],
        [
            [
                ["education", Number(0.54136, template="{}***"), -12.3],
                ["", Number(0.06126, template="({})"), Number(5.5, template="({})")],
            ],
            [["Effects", "Yes"], ["N", 4360, 526]],
        ],
        title="Wages",
        facts=[("Rows", 526), ("R²", 0.2)],
        notes=["Errors in parentheses."],
        subtitles=["", "OLS", "IV"],
    )


def everywhere(name):
    """A table with the name in each of the seven places that take text."""
    return Table([name, "x"], [[[name, 1.5]]], name, [(name, "v"), ("k", name)], [name, name])


def text_nodes(markup):
    nodes = []
    parser = HTMLParser()
    parser.handle_data = lambda data: nodes.append(data.strip())
    parser.feed(markup)
    return [node for node in nodes if node]


@pytest.mark.parametrize(
    ("number", "text"),
    [
        (Number(0.54136), "0.5414"),
        (Number(3e-6), "3.000e-06"),
        (Number(-0.00012344), "-0.0001234"),
        (Number(9.99996), "10.00"),
        (Number(1234567.8), "1,234,568"),
        (Number(1.5e12), "1.500e+12"),
        (Number(-0.0), "0"),
        (Number(0.54136, digits=2), "0.54"),
        (Number(np.float32(0.5), template="{{}}"), "{0.5000}"),
        (Number(np.nan, "p"), "n/a"),
        (Number(-np.inf, "count"), "-inf"),
        (Number(-0.001, "statistic"), "0.00"),
        (Number(3.2e17, "statistic"), "3.20e+17"),
        (Number(0.0009, "p"), "<0.001"),
        (Number(0.001, "p"), "0.001"),
        (Number(0.0009, "p", digits=4), "0.0009"),
        (Number(2e6, "count"), "2,000,000"),
        (Number(12.34, "count"), "12.3"),
        (Number(0.256, "share"), "25.6%"),
        (Number(1e-5, "share"), "<0.1%"),
        (Number(0.99999, "share"), ">99.9%"),
        (Number(1, "share"), "100.0%"),
    ],
)
def test_number_text(number, text):
    assert str(number) == text


def test_text_layout(models):
    assert models.to_text().splitlines() == [
        "Wages",
        "===============================",
        "Rows  526    R²  0.2000",
        "-------------------------------",
        "                  (1)       (2)",
        "                  OLS        IV",
        "-------------------------------",
        "education   0.5414***  -12.30",
        "           (0.06126)    (5.500)",
        "-------------------------------",
        "Effects           Yes",
        "N               4,360       526",
        "===============================",
        "Errors in parentheses.",
    ]


def test_prose_wraps_to_the_page_and_loses_no_word():
    prose = "the residuals spread out " * 9
    row = ["Heteroskedasticity", Number(0.01, "p"), prose]
    text = Table(["Check", "p", "Finding"], [[row]], prose, [("Why", prose)], [prose]).to_text()
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("residuals") == 4 * 9


def test_a_table_closes_its_gaps_to_fit_the_page():
    lines = Table(["", *"abcdef"], [[["s" * 14, *[-0.0001234] * 6]]]).to_text().splitlines()
    assert lines[3] == " ".join(["s" * 14, *["-0.0001234"] * 6])


def test_wide_characters_and_accents_align():
    lines = Table(["", "x"], [[["教育", 1], ["abcd", 2], ["cafe\u0301", 3]]]).to_text().splitlines()
    assert lines[3:6] == ["教育  1", "abcd  2", "cafe\u0301  3"]


@pytest.mark.parametrize(("name", "shown"), SHOWN.items())
def test_text_stays_text(name, shown, tmp_path):
    table = everywhere(name)
    assert table.to_text().count(shown) >= 7
    assert all(line.isprintable() for line in table.to_text().split("\n"))
    assert text_nodes(table.to_html()).count(shown) == 7
    assert table.to_frame().index[0] == name

    markdown = MarkdownIt().enable(["table", "strikethrough"]).render(table.to_markdown())
    facts = [f"{shown}: v", f"k: {shown}"]
    assert text_nodes(markdown) == [shown, *facts, shown, "x", shown, "1.500", shown, shown]

    for suffix in (".csv", ".xlsx", ".docx"):
        table.save(tmp_path / f"t{suffix}")
    field = pd.read_csv(tmp_path / "t.csv", dtype=str, keep_default_na=False).iloc[0, 0]
    assert field == ("'" + shown if shown[0] in "=+-@" else shown)
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for cell in row]
    assert [cell.data_type for cell in cells if cell.value == shown] == ["s"] * 7
    assert docx.Document(str(tmp_path / "t.docx")).tables[0].cell(1, 0).text == shown


def test_latex_escapes_and_aligns(models):
    assert r"education & 0.5414***\phantom{0)} & $-$12.30\phantom{0)} \\" in models.to_latex()
    latex = everywhere(r"[a]_%&\<σ").to_latex()
    assert "\n" + r"{}[a]\_\%\&\textbackslash{}\textless{}$\sigma$ & 1.500 \\" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(models, tmp_path):
    tables = [models, *map(everywhere, [*SHOWN, "σ²(X'X)⁻¹ ≤ χ² × é", "long prose " * 20])]
    body = "\\clearpage\n".join(table.to_latex() for table in tables)
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "t.tex"], cwd=tmp_path, check=True)


def test_spreadsheets_keep_numbers_unrounded(models, tmp_path):
    models.save(tmp_path / "t.xlsx")
    cells = {
        cell.value: cell
        for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active
        for cell in row
    }
    assert cells[0.06126].number_format == r"\(#,##0.00000\);\(-#,##0.00000\)"
    assert cells[0.54136].data_type == cells[4360].data_type == "n"
    models.save(tmp_path / "t.csv")
    lines = (tmp_path / "t.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[:3] == [",(1) OLS,(2) IV", "education,0.54136,-12.3", ",0.06126,5.5"]


def test_frame_round_trip():
    frame = pd.DataFrame(
        {"b": [1 / 3, np.nan], "n": [1, 2000], "note": ["", "odd"]},
        index=pd.Index(["x", "z"], name="term"),
    )
    pd.testing.assert_frame_equal(Table.from_frame(frame).to_frame(), frame)


def test_from_frame_reads_labels_styles_and_nullable_types():
    index = pd.MultiIndex.from_tuples([("a", 1980), ("b", 1981)], names=["firm", "year"])
    frame = pd.DataFrame({"p": pd.array([1e-9, None], "Float64"), "flag": [True, False]}, index)
    table = Table.from_frame(frame, styles={"p": "p"})
    frame.iloc[0, 0] = 0.5
    lines = table.to_text().splitlines()
    assert lines[1] == "firm, year       p  flag"
    assert lines[3:5] == ["a, 1980     <0.001  True", "b, 1981        n/a  False"]


def test_long_table_is_abridged_on_screen_only(monkeypatch):
    table = Table.from_frame(pd.DataFrame({"x": np.arange(2000.0)}))
    assert len(table.to_frame()) == 2000
    assert table.to_text().count("\n") > 2000

    read = []
    monkeypatch.setattr("regress.tables.table._label", lambda key: read.append(key) or str(key))
    table = Table.from_frame(pd.DataFrame({"x": np.arange(2000.0)}))
    for shown in (repr(table), table._repr_html_()):
        assert "1,980 rows are not shown" in shown
        assert "1,999" in shown
    assert len(read) < 50


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "table",
    [
        Table(["a", "b"], [[]]),
        Table(["", ""], [[], [["x", np.nan]], []]),
        Table([], [], "Facts alone", [("F", 1.5)], ["A note."]),
        Table.from_frame(pd.DataFrame()),
    ],
)
def test_sparse_tables_save(table, suffix, tmp_path):
    table.save(tmp_path / f"t{suffix}")
    assert (tmp_path / f"t{suffix}").stat().st_size
    table.to_frame()


def test_a_result_gets_every_method(models):
    @dataclass(repr=False)
    class Result(Tabular):
        def as_table(self):
            return models

    result = Result()
    assert str(result) == repr(result) == result.as_text() == models.to_text()
    assert result._repr_html_() == result.as_html() == models.to_html()
    assert result.as_latex() == models.to_latex()
    assert pickle.loads(pickle.dumps(models)) == models


def test_mistakes_name_the_way_out(models, tmp_path, monkeypatch):
    with pytest.raises(RegressError, match=r"t\.pdf.*\.tex"):
        models.save(tmp_path / "t.pdf")
    with pytest.raises(RegressError, match="estimate, statistic"):
        Number(1, "money")
    with pytest.raises(RegressError, match="3 cells"):
        Table(["a", "b"], [[[1, 2, 3]]]).to_text()
    for module, suffix, extra in [("openpyxl", "xlsx", "excel"), ("docx", "docx", "word")]:
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(RegressError, match=rf"\[{extra}\]"):
            models.save(tmp_path / f"t.{suffix}")


def test_a_label_cannot_break_latex():
    with pytest.raises(RegressError, match="letters, digits"):
        Table(["x"], [[[1]]], label="a%b")
