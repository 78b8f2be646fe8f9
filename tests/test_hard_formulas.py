"""Formulas, options and hypotheses that other packages misread."""

import numpy as np
import pytest
from scipy import stats
from support import close, is_regression_of, refused, same_fit

import regress as rg


@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize("square", ["x**2", "x^2", "I(x^2)", "x ** 2 + z"])
def test_a_square_that_would_vanish(df, square, dtype):
    with refused("I(x**2)"):
        rg.ols(f"y ~ x + {square}", df.astype({"x": dtype})).fit()


def test_the_power_of_a_sum_expands(df):
    is_regression_of(rg.ols("y ~ (x + z)**2", df).fit(), df.y, df.x, df.z, df.x * df.z)


@pytest.mark.parametrize(
    ("formula", "word"), [("y - z ~ x", "I(y - z)"), ("y + z ~ x", "z"), ("y ~ x + y", "y")]
)
def test_a_formula_that_would_fit_something_else(df, formula, word):
    with refused(word):
        rg.ols(formula, df).fit()


@pytest.mark.parametrize("term", ["factor(g)", "i.g"])
def test_dummies_as_r_and_stata_spell_them(df, term):
    with refused("C(...)"):
        rg.ols(f"y ~ x + {term}", df).fit()


def test_a_column_whose_name_reads_as_a_subtraction(df):
    df["x-z"] = df.w
    with refused("x-z"):
        rg.ols("y ~ x-z", df).fit()
    is_regression_of(rg.ols("y ~ `x-z`", df).fit(), df.y, df.w)


def test_a_regressor_may_be_part_of_the_response(df):
    is_regression_of(rg.ols("I(y - x) ~ x", df).fit(), df.y - df.x, df.x)


@pytest.mark.parametrize(
    ("name", "spelling"),
    [(name, name) for name in ("C", "I", "log", "inf", "nan", "scale", "Q", "año")]
    + [
        (name, quote.format(name))
        for name in ("class", "hours worked", "durée (h)", "2020", "a.b")
        for quote in ("`{}`", "Q('{}')")
    ],
)
def test_awkward_column_names(df, name, spelling):
    df[name] = df.w
    fit = rg.ols(f"y ~ C(g) + {spelling} + I(x**2) + log(z) + I({spelling}**2)", df).fit()
    is_regression_of(fit, df.y, df.g == "b", df.g == "c", df.w, df.x**2, np.log(df.z), df.w**2)


@pytest.mark.parametrize(
    "formula", ["y ~ educaton", "y ~ log(educaton)", "y ~ C(educaton):x", "Education ~ x"]
)
def test_a_misspelt_column(df, formula):
    with refused("education"):
        rg.ols(formula, df.assign(education=df.z)).fit()


def test_a_misspelt_column_in_an_option(df):
    df["education"] = df.firm + 1
    with refused("education"):
        rg.ols("y ~ x", df, weights="educaton").fit()
    with refused("education"):
        rg.ols("y ~ x", df).fit(cluster="educaton")


def test_exp10(df):
    is_regression_of(rg.ols("y ~ exp10(z)", df).fit(), df.y, 10**df.z)
    is_regression_of(rg.ols("y ~ I(x * exp10(2))", df).fit(), df.y, 100 * df.x)


def test_unknown_options_are_refused(df):
    with pytest.raises(TypeError, match="covtype"):
        rg.ols("y ~ x", df).fit(covtype="HC1")
    with pytest.raises(TypeError, match="wieghts"):
        rg.ols("y ~ x", df, wieghts="w")
    with pytest.raises((TypeError, rg.RegressError), match="use_corection"):
        rg.ols("y ~ x", df).fit("cluster", {"groups": df.firm, "use_corection": False})
    with refused("HC9", "HC1"):
        rg.ols("y ~ x", df).fit(cov_type="HC9")


def test_covariance_names_ignore_case(df):
    same_fit(rg.ols("y ~ x", df).fit(cov_type="hc3"), rg.ols("y ~ x", df).fit(cov_type="HC3"))


@pytest.fixture
def fit(df):
    return rg.ols("y ~ C(g) + x + z + x:z + I(x**2)", df).fit(cov_type="HC1")


_, GB, GC, X, Z, XZ, XX = np.eye(7)


@pytest.mark.parametrize(
    ("text", "rows", "values"),
    [
        ("x = -1", [X], [-1]),
        ("x = 1e-3", [X], [1e-3]),
        ("x", [X], [0]),
        ("x:z = 0", [XZ], [0]),
        ("x = z", [X - Z], [0]),
        ("x = z = 0", [X, Z], [0, 0]),
        ("(x = 0), (z = 1)", [X, Z], [0, 1]),
        ("I(x**2) = 0", [XX], [0]),
        ("I( x ** 2 )=0", [XX], [0]),
        ("C(g)", [GB, GC], [0, 0]),
        ("C(g)[T.b] = C(g)[T.c]", [GB - GC], [0]),
        ("-x + 2 * (z - 1) = x:z / 4 + 0.5", [2 * Z - X - XZ / 4], [2.5]),
    ],
)
def test_hypotheses(fit, text, rows, values):
    R, q = np.array(rows), len(rows)
    gap = R @ fit.params.to_numpy() - values
    F = gap @ np.linalg.solve(R @ fit.cov_params().to_numpy() @ R.T, gap) / q
    for test in (fit.f_test(text), fit.f_test((R, np.array(values)))):
        assert (test.df_num, test.df_denom) == (q, 53)
        close([test.statistic, test.pvalue], [F, stats.f.sf(F, q, 53)])


@pytest.mark.parametrize("text", ["x * z = 0", "x = 0, x = 1", "x = ", "wage = 0"])
def test_hypotheses_that_cannot_be_tested(fit, text):
    with refused():
        fit.f_test(text)


def test_hypotheses_are_never_evaluated(fit, capsys):
    with refused():
        fit.f_test("x = print('evaluated')")
    assert not capsys.readouterr().out


def test_spacing_in_a_name_does_not_matter(fit):
    assert fit.params.index[-1] == "I(x ** 2)"
    for values in (fit.params, fit.bse, fit.tvalues, fit.pvalues):
        assert values["I(x**2)"] == values["I( x **2 )"] == values.iloc[-1]


def test_a_term_of_ten_categoricals_gives_the_cell_means():
    cells = np.tile(np.arange(1024), 2)
    data = {f"b{j}": cells >> j & 1 == 1 for j in range(10)}
    y = np.random.default_rng(0).normal(size=2048)
    fit = rg.ols("y ~ 0 + " + ":".join(data), {**data, "y": y}).fit()
    close(fit.params, (y[:1024] + y[1024:]) / 2)


def test_an_absorbed_expression_of_the_wrong_length(df):
    with refused("each of the 60 rows"):
        rg.ols("y ~ x | firm + b:z[:5]", df).fit()
