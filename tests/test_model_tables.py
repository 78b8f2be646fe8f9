"""Models side by side, and analysis of variance."""

import pickle
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from support import blank, close, make_data, may_warn, mentions, refused

import regress as rg


@pytest.fixture
def fits(df):
    return (
        rg.ols("y ~ x + I(x**2)", df).fit(),
        rg.ols("y ~ x + z + C(g)", df, weights="w").fit(cov_type="HC1"),
        rg.ols("y ~ x + z | firm + g", df).fit(cluster="firm"),
        rg.iv("y ~ [x ~ w + z]", df).fit(),
    )


def stubs(table):
    return [row[0] for row in table.sections[0] if row[0]]


@pytest.mark.parametrize(
    ("below", "parts"),
    [
        ("se", {"se": "std_error"}),
        ("t", {"t": "statistic"}),
        ("p", {"p": "p_value"}),
        ("ci", {"low": "conf_low", "high": "conf_high"}),
        (None, {}),
    ],
)
def test_each_column_holds_its_own_fit(fits, below, parts):
    frame = rg.table(*fits, below=below, alpha=0.1).to_frame()
    assert frame.index.is_unique
    for fit, (_, column) in zip(fits, frame.items(), strict=True):
        tidy = fit.tidy(0.1)
        close(column[tidy["term"]], tidy["estimate"], 0)
        for part, name in parts.items():
            close(column[tidy["term"] + f" ({part})"], tidy[name], 0)
        close(column[["Observations", "R-squared"]], [fit.nobs, fit.rsquared], 0)
    assert frame.loc["I(x ** 2)"].isna().tolist() == [False, True, True, True]


def test_rows_and_notes_describe_the_models(df, fits):
    table = rg.table(fits, rows={"Mine": [1, "a", None, 2.5]}, notes="Mind.", labels={"firm": "F"})
    frame = table.to_frame().fillna("")
    assert frame.loc["Estimator"].tolist() == ["OLS", "WLS", "OLS", "2SLS"]
    assert frame.loc["F fixed effects"].tolist() == ["No", "No", "Yes", "No"]
    assert frame.loc["g fixed effects"].tolist() == ["No", "Yes", "Yes", "No"]
    assert frame.loc["Covariance"].tolist() == ["classical", "HC1", "clustered", "classical"]
    assert frame.loc["Weights"].tolist() == ["", "w", "", ""]
    assert frame.loc["Mine"].tolist() == [1, "a", "", 2.5]
    first = rg.ols("x ~ w + z", df).fit()
    close(frame.loc["First-stage F"].iloc[3], first.fvalue)
    mentions(
        table, "(3) Covariance: clustered by firm (12", "(4) The instruments may be weak", "Mind."
    )
    assert max(map(len, str(table).splitlines())) <= 80
    assert str(pickle.loads(pickle.dumps(table))) == str(table)


@pytest.mark.parametrize(
    ("effect", "terms", "cell"),
    [
        ("g", "C(g, Sum)", "Yes"),
        ("b", "b", "Yes"),
        ("dummy", "dummy", "Yes"),
        ("g:b", "C(b) * g", "Yes"),
        ("g:b", "x | b:g", "Yes"),
        ("year", "year", "No"),
        ("year", "C(year > 2014)", "No"),
        ("g", "x:g", "No"),
    ],
)
def test_an_effect_counts_however_it_is_entered(df, effect, terms, cell):
    df["dummy"] = df.firm % 2
    fits = [rg.ols(f"y ~ z {rest}", df).fit() for rest in (f"| {effect}", f"+ {terms}")]
    rows = rg.table(fits).to_frame().filter(like="fixed effects", axis=0)
    assert rows.to_numpy().tolist() == [["Yes", cell]]


@pytest.mark.parametrize(
    ("stars", "levels"), [(True, (0.1, 0.05, 0.01)), ([1e-4, 0.5], (0.5, 1e-4)), (False, ())]
)
def test_stars(fits, stars, levels):
    rows = rg.table(fits[1], stars=stars, below=None).sections[0]
    expected = [sum(p < level for level in levels) for p in fits[1].pvalues]
    assert [str(cell).count("*") for _, cell in rows] == expected


def test_keep_drop_order_and_relabel(fits):
    dummies = ["C(g)[T.b]", "C(g)[T.c]"]
    assert stubs(rg.table(fits, keep=["z", "C(g)", "I(x**2)"])) == ["z", *dummies, "I(x ** 2)"]
    assert stubs(rg.table(fits, drop=[re.compile("^[CI]")], order="z")) == ["z", "x"]
    table = rg.table(fits[0], labels={"I(x**2)": "x²", "y": "Pay", "unused": ""})
    assert stubs(table) == ["Intercept", "x", "x²"]
    assert list(table.to_frame()) == ["(1) Pay"]
    assert list(rg.table({"A": fits[0], "B": fits[1]}).to_frame()) == ["(1) A", "(2) B"]


def test_ridge_imputations_and_effects(df, fits):
    ridge, effects = fits[0].ridge(3), fits[0].marginal_effects("x")
    pooled = rg.data_problems.multiple_imputation("y ~ x", blank(df, "x", [1, 5]), m=3, seed=0)
    frame = rg.table(ridge, pooled, effects).to_frame()
    close(frame.loc["x"], [ridge.params["x"], pooled.params["x"], effects.estimate["x"]], 0)
    close(frame.loc["x (se)"], [ridge.bse["x"], pooled.bse["x"], effects.std_error["x"]])
    assert (frame.loc["Penalty"].iloc[0], frame.loc["Imputations"].iloc[1]) == (3, 3)
    for below in ("t", "p", "ci"):
        rows = rg.table(ridge, below=below, stars=[0.99]).sections[0]
        assert not any("*" in str(row[1]) for row in rows)
        assert not any(row[1] for row in rows[1::2])


@may_warn
def test_an_omitted_coefficient(df):
    fit = rg.ols("y ~ x + I(2 * x) + z", df).fit()
    for below in ("se", "ci"):
        assert re.search(r"I\(2 \* x\) +omitted\n", str(rg.table(fit, below=below, stars=True)))
    mentions(rg.table(fit), "Omitted as collinear")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"keep": "zz"}, ["keep", "'z'"]),
        ({"keep": 3}, ["keep", "no coefficient"]),
        ({"labels": ["x"]}, ["labels", "dict"]),
        ({"rows": [1]}, ["rows", "dict"]),
        ({"drop": re.compile("q")}, ["drop"]),
        ({"titles": ["one"]}, ["titles", "4 models"]),
        ({"rows": {"Mine": "abcd"}}, ["Mine"]),
        ({"stars": [5]}, ["stars"]),
        ({"below": "sd"}, ["below", "ci"]),
        ({"stats": ["r2"]}, ["rsquared"]),
        ({"digits": 0}, ["digits"]),
        ({"label": "}"}, ["label"]),
        ({"below": "ci", "alpha": 95}, ["alpha"]),
    ],
)
def test_bad_options(fits, options, words):
    with refused(*words):
        rg.table(*fits, **options)


def test_what_is_not_a_fit(df):
    with refused(".fit()"):
        rg.table(rg.ols("y ~ x", df))
    with refused("no models"):
        rg.table([])


@pytest.mark.parametrize("suffix", ["txt", "md", "tex", "html", "csv", "xlsx", "docx"])
def test_every_format(fits, tmp_path, suffix):
    path, table = tmp_path / f"table.{suffix}", rg.table(fits, below="ci", stars=True)
    table.save(path)
    assert path.stat().st_size > 500
    if suffix == "csv":
        saved = pd.read_csv(path, index_col=0)
        close(saved.loc["x (low)"], table.to_frame().loc["x (low)"])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_compiles(fits, tmp_path):
    labels = {"x": r"50% of $x_1$ & \b{", "z": "[z]"}
    table = rg.table(fits, stars=True, labels=labels, label="tab:a_1", title="A #1")
    source = r"\documentclass{article}\usepackage{booktabs}\begin{document}%s\end{document}"
    (tmp_path / "a.tex").write_text(source % table.to_latex(), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "a.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert r"\newlabel{tab:a_1}" in (tmp_path / "a.aux").read_text()


@pytest.mark.parametrize("typ", [1, 2, 3])
def test_anova_with_absorbed_effects_and_frequency_weights(df, typ):
    df["n"] = df.firm % 3 + 1
    absorbed = rg.ols("y ~ g * x + z | firm", df, weights="n", weight_type="frequency").fit()
    explicit = rg.ols("y ~ C(firm) + g * x + z", df.loc[df.index.repeat(df.n)]).fit()
    ours = rg.anova_lm(absorbed, typ=typ)
    close(ours.fillna(0), rg.anova_lm(explicit, typ=typ).loc[list(ours.index)].fillna(0))


def test_anova_of_a_cubic_in_years(df):
    raw, centred = (
        rg.anova_lm(rg.ols(f"y ~ {t} + I({t}**2) + I({t}**3)", df.eval("t = year - 2014")).fit())
        for t in ("year", "t")
    )
    close(raw["sum_sq"], centred["sum_sq"], 1e-8)


def test_anova_uses_the_covariance_of_the_fit(df):
    small, large = (rg.ols(f, df).fit(cluster="firm") for f in ("y ~ x", "y ~ x + poly(z, 2)"))
    test = large.f_test("poly(z, 2)")
    for table, row in [(rg.anova_lm(large), -2), (rg.anova_lm(small, large), -1)]:
        close(table.iloc[row, -2:], [test.statistic, test.pvalue])
    close(rg.anova_lm(large, typ=2)["sum_sq"].iloc[-2], small.ssr - large.ssr)


def test_nested_fits_are_judged_by_the_largest(df):
    fits = [rg.ols(f, df).fit() for f in ("y ~ 1", "y ~ x", "y ~ x + z")]
    close(rg.anova_lm(*fits).iloc[1:, -2:], rg.anova_lm(fits[-1]).iloc[:-1, -2:])
    assert list(rg.anova_lm(fits[0]).index) == ["Residual"]


def test_nested_fits_across_partitions(df):
    parts = pytest.importorskip("dask.dataframe").from_pandas(df, npartitions=3)
    small, large = (rg.ols(f, parts).fit() for f in ("y ~ x", "y ~ x + z + g"))
    gain = small.ssr - large.ssr
    close(rg.anova_lm(small, large).loc[1, ["ss_diff", "F"]], [gain, gain / 3 / large.scale])


@pytest.mark.parametrize("smaller", ["x", "x + year", "center(x) + center(year)"])
def test_nested_powers_of_years(smaller):
    df = make_data(600).eval("t = year - 2014")
    small = rg.ols(f"y ~ {smaller}", df).fit()
    large = rg.ols("y ~ x + year + I(year**2) + I(year**3) + I(year**4)", df).fit()
    centred = rg.ols("y ~ x + t + I(t**2) + I(t**3) + I(t**4)", df).fit()
    df_num = small.df_resid - centred.df_resid
    expected = (small.ssr - centred.ssr) / df_num / centred.scale
    close(large.compare_f_test(small).statistic, expected, 1e-11)


@pytest.mark.parametrize("change", ["y = y + 1", "x = x + z", "w = 2 * w", "firm = firm % 5"])
def test_the_same_names_on_other_data_are_not_nested(df, change):
    large = rg.ols("y ~ x + b | firm", df, weights="w").fit()
    with refused():
        large.compare_f_test(rg.ols("y ~ x | firm", df.eval(change), weights="w").fit())


def test_nested_instrumented_fits(df):
    small, large = (rg.iv(f"y ~ {own} + [x ~ w + b]", df).fit() for own in ("1", "z"))
    close(large.compare_f_test(small).statistic, large.tvalues["z"] ** 2)
    with refused("larger fit's f_test"):
        rg.anova_lm(small, large)
    with refused("likelihood"):
        large.compare_lr_test(small)
    with refused("f_test"):
        large.compare_f_test("z = 0")


@may_warn
@pytest.mark.parametrize("typ", [1, 2, 3])
def test_anova_of_an_omitted_term(df, typ):
    table = rg.anova_lm(rg.ols("y ~ x + I(2 * x) + z", df).fit(), typ=typ)
    assert table.loc["I(2 * x)", "df"] == 0
    assert np.isnan(table.loc["I(2 * x)", "F"])
    close(table.loc["x"], rg.anova_lm(rg.ols("y ~ x + z", df).fit(), typ=typ).loc["x"])


def test_anova_refusals(df, fits):
    small = rg.ols("y ~ x", df).fit()
    with refused("smallest"):
        rg.anova_lm(fits[0], small)
    with refused("typ"):
        rg.anova_lm(small, fits[0], typ=2)
    with refused("wald_test_terms"):
        rg.anova_lm(fits[3])
    with refused("fits"):
        rg.anova_lm(df)


@pytest.mark.parametrize("weights", [1.0, "w"])
def test_further_names_of_statsmodels(df, weights):
    smf = pytest.importorskip("statsmodels.formula.api")
    weights = df.get(weights, np.ones(len(df)))
    (ours, small), (theirs, their_small) = (
        [api.wls(f, df, weights=weights).fit(method="qr") for f in ("y ~ x + g", "y ~ x")]
        for api in (rg, smf)
    )
    names = "k_constant centered_tss uncentered_tss mse_model mse_total wresid resid_pearson"
    for name in [*names.split(), "normalized_cov_params"]:
        close(getattr(ours, name), getattr(theirs, name))
    close(ours.compare_lr_test(small), theirs.compare_lr_test(their_small))
    pd.testing.assert_frame_equal(
        ours.summary2().tables[1], theirs.summary2().tables[1], check_index_type=False
    )
    ours, theirs = (api.ols("y ~ x + g", df).fit().outlier_test() for api in (rg, smf))
    pd.testing.assert_frame_equal(ours, theirs)
    assert "Intercept" in str(small.summary().tables[1])
    assert "Intercept" not in str(small.summary().tables[0])


def test_own_rows_print_a_year_as_it_is(fits, tmp_path):
    table = rg.table(*fits, rows={"Year": [2020, np.int64(1999), 2001.0, pd.NA]})
    assert re.search(r"Year +2020 +1999 +2001 +n/a", table.to_text())
    close(table.to_frame().loc["Year"].iloc[:3].astype(float), [2020, 1999, 2001])
    openpyxl = pytest.importorskip("openpyxl")
    table.save(tmp_path / "own.xlsx")
    rows = openpyxl.load_workbook(tmp_path / "own.xlsx").active.iter_rows()
    cell = next(row[1] for row in rows if row[0].value == "Year")
    assert (cell.value, cell.number_format) == (2020, "0")


def test_none_is_an_empty_option(fits):
    table = rg.table(*fits, title=None, label=None, notes=None, stats=None)
    assert table.to_latex() == rg.table(*fits, stats=()).to_latex()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rows": {"Sample": {"a": "men", "b": "women"}}}, "takes a list"),
        ({"titles": {"men", "women"}}, "takes a list"),
        ({"keep": [["x"]]}, "names no coefficient"),
        ({"stats": 5}, "not known"),
    ],
)
def test_options_of_the_wrong_kind(fits, options, words):
    with pytest.raises(rg.RegressError, match=words):
        rg.table(*fits[:2], **options)
