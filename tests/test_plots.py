"""What is drawn is what the numbers say."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import blank, close, make_data, may_warn, refused

import regress as rg

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def _figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def fit(df):
    return rg.ols("y ~ x + I(x**2) + z + g", df.set_axis(df.index + 100)).fit(cov_type="HC1")


def points(ax):
    return np.array(ax.lines[0].get_data())


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_the_four_diagnostics_against_statsmodels(df, fit):
    smf = pytest.importorskip("statsmodels.formula.api")
    theirs = smf.ols(fit.model.formula, df).fit()
    influence = theirs.get_influence()
    residuals, qq, scale, leverage = fit.plot().axes
    close(points(residuals), [theirs.fittedvalues, theirs.resid])
    normal = stats.norm.ppf((np.arange(1, 61) - 3 / 8) / 60.25)
    close(points(qq), [normal, np.sort(influence.resid_studentized_internal)])
    close(points(scale)[1], np.abs(influence.resid_studentized_internal) ** 0.5)
    close(points(leverage), [influence.hat_matrix_diag, influence.resid_studentized_external])
    assert str(100 + influence.cooks_distance[0].argmax()) in texts(leverage.texts)


def test_weights(df):
    df["n"] = df.firm % 3 + 1
    counted = rg.ols("y ~ x", df, weights="n", weight_type="frequency").fit()
    repeated = rg.ols("y ~ x", df.loc[df.index.repeat(df.n)]).fit()
    close(points(counted.plot.qq()), points(repeated.plot.qq()), atol=1e-12)
    weighted = rg.ols("y ~ x", df, weights="w").fit()
    close(points(weighted.plot.residuals())[1], weighted.resid * df.w**0.5)


@pytest.mark.parametrize("others", ["z + g", "z | firm"])
def test_added_variable(df, others):
    ax = rg.ols(f"y ~ x + {others}", df, weights="w").fit().plot.added_variable("x")
    net = [rg.ols(f"{name} ~ {others}", df, weights="w").fit().resid for name in "xy"]
    close(points(ax), net)


def test_residuals_are_standardised_under_several_absorbed_effects(df):
    smf = pytest.importorskip("statsmodels.formula.api")
    theirs = smf.ols("y ~ x + C(firm) + g", df).fit().get_influence().resid_studentized_internal
    close(points(rg.ols("y ~ x | firm + g", df).fit().plot.qq())[1], np.sort(theirs))


def test_instrumented_fits(df):
    fit, liml = (rg.iv("y ~ [x ~ z + w]", df).fit(method=method) for method in ("2sls", "liml"))
    assert (len(fit.plot().axes), len(liml.plot().axes)) == (4, 3)
    with refused("2sls"):
        liml.plot("added_variable")
    close(np.polyfit(*points(fit.plot("added_variable")), 1)[0], fit.params["x"])


def test_coefficients_across_models(df, fit):
    small = rg.ols("y ~ z", df).fit()
    _, given = plt.subplots()
    ax = rg.plots.coefficients({"_a": fit, "b": small}, keep=["z", "x"], alpha=0.1, ax=given)
    assert ax is given
    assert texts(ax.get_yticklabels()) == ["z", "x"]
    assert texts(ax.get_legend().get_texts()) == ["_a", "b"]
    close(np.array(ax.collections[0].get_segments())[:, :, 0], fit.conf_int(0.1).loc[["z", "x"]])
    close(ax.lines[1].get_xdata()[0], small.params["z"])
    assert "Intercept" not in texts(fit.plot("coefficients").get_yticklabels())


def test_effects_and_predictions(df, fit):
    ax = fit.plot.effects("x")
    x, slope = ax.lines[0].get_data()
    close(x[[0, -1]], [df.x.min(), df.x.max()])
    close(slope, fit.params["x"] + 2 * fit.params["I(x**2)"] * x)
    band = ax.collections[0].get_paths()[0].vertices
    limits = fit.t_test(f"x + {float(2 * x[0])} * I(x**2)").conf_int()[0]
    close(np.unique(band[band[:, 0] == x[0], 1]), limits)
    ax = fit.plot.predictions("x", at={"g": ["a", "c"]})
    assert texts(ax.get_legend().get_texts()) == ["g = a", "g = c"]
    close(ax.lines[1].get_ydata()[3], fit.predict(df.assign(x=x[3], g="c")).mean())
    effects = fit.marginal_effects()
    close(effects.plot().lines[0].get_xdata(), effects.estimate)


def test_ridge_path(fit):
    ridge = fit.ridge(5)
    lines = ridge.plot().lines
    close([line.get_ydata() for line in lines[:5]], ridge.path(standardised=True).T)
    assert lines[5].get_xdata()[0] == 5


def test_missingness(df):
    ax = rg.data_problems.missingness(blank(blank(df, "x", [1, 2, 3]), "g", [3])).plot()
    assert texts(ax.get_xticklabels()) == ["x (3)", "g (1)"]
    assert [text.split()[0] for text in texts(ax.get_yticklabels())] == ["57", "2", "1"]
    close(ax.collections[0].get_array(), [[0, 0], [1, 0], [1, 1]])
    assert rg.data_problems.missingness(df).plot().get_title() == "Nothing is missing"


def test_simulation(fit):
    ax = fit.simulate(reps=200, seed=0).plot("I(x**2)")
    x, density = ax.lines[0].get_data()
    error = fit.with_cov("nonrobust").bse["I(x**2)"]
    close(density, stats.norm.pdf(x, fit.params["I(x**2)"], error))
    heights, edges, _ = ax.patches[0].get_data()
    close(heights @ np.diff(edges), 1)


def test_many_rows_are_shaded_and_none_is_lost():
    data = make_data(40_000)
    data.loc[7, "y"] = 60
    fit = rg.ols("y ~ x + z", data).fit()
    residuals, qq, _, leverage = fit.plot().axes
    mesh, dots = residuals.collections[0], points(residuals).T
    assert mesh.get_array().sum() + len(dots) == 40_000
    assert len(dots) < 5000 > points(qq).shape[1]
    assert dots[:, 1].max() == fit.resid.max()
    assert "7" in texts(leverage.texts)


@may_warn
def test_awkward_fits_still_draw(df):
    df = df.assign(**{"$a^$": df.x, "one": df.index == 3})
    figure = rg.ols("`$a^$` ~ z + I(2 * z) + one", df).fit().plot()
    assert "row 3" in figure.axes[3].get_xlabel()
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    constant = rg.ols("y ~ 1", pd.concat([df] * 100)).fit()
    assert len(constant.plot().axes) == 4


def test_refusals_open_no_figure(df, fit):
    for words, draw in {
        "qq": lambda: fit.plot("pie"),
        "'z'": lambda: fit.plot.added_variable("zz"),
        "'x'": lambda: fit.simulate(reps=5).plot("xx"),
        "Axes": lambda: fit.plot.qq(ax=3),
        "hold 4": lambda: fit.plot(ax=[]),
        "curves": lambda: fit.plot.predictions("x", by="firm"),
    }.items():
        with refused(words):
            draw()
    assert not plt.get_fignums()


def test_matplotlib_is_an_extra(fit, monkeypatch):
    code = "import sys, regress; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with refused("[plot]"):
        fit.plot()


def test_added_variable_takes_an_index_of_names(df):
    fit = rg.ols("y ~ x + z", df).fit()
    figure = fit.plot.added_variable(fit.params.index[1:])
    assert [ax.get_xlabel() for ax in figure.axes] == ["x | others", "z | others"]
