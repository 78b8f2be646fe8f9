"""Tables, tests of whole terms and plots, each from a frame to what a user reads.

A plot is drawn to the end, on an Agg canvas.
"""

import io
from contextlib import redirect_stdout
from functools import partial

import numpy as np

import regress as rg
from benchmarks.core import QUADRATICS, linear, normal, workers
from benchmarks.harness import Job, R, optional

smf = optional("statsmodels.formula.api")
sm = optional("statsmodels.api")
summary2 = optional("statsmodels.iolib.summary2")
stargazer = optional("stargazer.stargazer")
pyfixest = optional("pyfixest")
pyplot = optional("matplotlib.pyplot")

MODELS = [
    "y ~ education",
    "y ~ education + experience",
    "y ~ education + experience + I(experience**2)",
    f"y ~ {QUADRATICS}",
    f"y ~ {QUADRATICS} + education:experience",
]
LM = f"fit <- lm({linear()}, df)"
FEOLS = f"list({', '.join(f'feols({model}, df)' for model in MODELS)})".replace("**", "^")


def ours(df, formula=None):
    return rg.ols(formula or linear(), df).fit()


def theirs(df, formula=None):
    return smf.ols(formula or linear(), df).fit()


def printed(function):
    with redirect_stdout(io.StringIO()) as text:
        function()
    return text.getvalue()


def table(name, method, peers):
    """`peers` turn a list of their own fits into text."""
    fitters = {"pyfixest": lambda df, formula: pyfixest.feols(formula, df, vcov="iid")}

    def run(fit, show, df):
        return show([fit(df, formula) for formula in MODELS])

    return Job(
        f"five fits and their {name} table",
        workers,
        5000,
        partial(run, ours, lambda fits: method(rg.table(fits, stars=True))),
        {
            peer: show if isinstance(show, R) else partial(run, fitters.get(peer, theirs), show)
            for peer, show in peers.items()
        },
        target=2,
        tolerance=None,
    )


def job(name, regress, peers, tolerance=1e-8):
    return Job(f"12 regressors, fit and {name}", normal, 5000, regress, peers, 2, tolerance)


def plot(name, regress, statsmodels):
    def run(fit, draw, df):
        pyplot.switch_backend("agg")
        draw(fit(df)).figure.canvas.draw()
        pyplot.close("all")

    return job(
        name, partial(run, ours, regress), {"statsmodels": partial(run, theirs, statsmodels)}, None
    )


def residuals_by_hand(fit):
    """statsmodels has no such plot, and its manual draws one in this way."""
    ax = pyplot.subplots()[1]
    ax.scatter(fit.fittedvalues, fit.resid)
    ax.axhline(0)
    ax.set(title="Residuals against fitted values", xlabel="Fitted y", ylabel="Residual")
    return ax


def added_variable_by_arrays(fit):
    exog = fit.model.exog
    others = np.delete(exog, 1, axis=1)
    return sm.graphics.plot_partregress(
        fit.model.endog, exog[:, 1], others, obs_labels=False, result_object=False
    )


def summary_col(fits):
    return summary2.summary_col(fits, stars=True)


def tidy_by_hand(fit):
    return fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()


TITLE = "Tables and plots"
JOBS = [
    table(
        "LaTeX",
        rg.Table.to_latex,
        {
            "statsmodels": lambda fits: summary_col(fits).as_latex(),
            "stargazer": lambda fits: stargazer.Stargazer(fits).render_latex(),
            "pyfixest": lambda fits: pyfixest.etable(fits, type="tex"),
            "fixest": R(f"etable({FEOLS}, tex = TRUE); NULL", "fixest"),
        },
    ),
    table(
        "HTML",
        rg.Table.to_html,
        {
            "statsmodels": lambda fits: summary_col(fits).as_html(),
            "stargazer": lambda fits: stargazer.Stargazer(fits).render_html(),
        },
    ),
    table(
        "Markdown",
        rg.Table.to_markdown,
        {
            "statsmodels": lambda fits: summary_col(fits).tables[0].to_markdown(),
            "pyfixest": lambda fits: printed(lambda: pyfixest.etable(fits, type="md")),
        },
    ),
    job(
        "summary",
        lambda df: str(ours(df).summary()),
        {
            "statsmodels": lambda df: str(theirs(df).summary()),
            "pyfixest": lambda df: printed(pyfixest.feols(linear(), df, vcov="iid").summary),
            "R": R(f"{LM}; capture.output(summary(fit)); NULL"),
            "fixest": R(f"capture.output(feols({linear()}, df)); NULL", "fixest"),
        },
        None,
    ),
    job(
        "tidy",
        lambda df: ours(df).tidy(),
        {
            "statsmodels": lambda df: tidy_by_hand(theirs(df)),
            "R": R(f"{LM}; data.frame(coef(summary(fit)), confint(fit)); NULL"),
        },
        None,  # a frame with a column of names, whose numbers the other jobs compare
    ),
    job(
        "wald_test_terms",
        lambda df: ours(df).wald_test_terms().table.to_numpy()[:, 0],
        {
            "statsmodels": lambda df: theirs(df).wald_test_terms(scalar=True).table["statistic"],
            "R": R(f"{LM}; drop1(fit, test = 'F'); NULL"),
            "car": R(f"{LM}; head(Anova(fit, type = 3)$F, -1)", "car"),
        },
    ),
    job(
        "compare_f_test with 6 of them",
        lambda df: ours(df).compare_f_test(ours(df, linear(6))).statistic,
        {
            "statsmodels": lambda df: theirs(df).compare_f_test(theirs(df, linear(6)))[0],
            "R": R(f"{LM}; anova(lm({linear(6)}, df), fit)$F[2]"),
        },
    ),
    job(
        "type 1 analysis of variance",
        lambda df: rg.anova_lm(ours(df)),
        {
            "statsmodels": lambda df: sm.stats.anova_lm(theirs(df)),
            "R": R(f"{LM}; anova(fit)"),
        },
        1e-6,  # of p-values far out in the tail
    ),
    job(
        "type 2 analysis of variance",
        lambda df: rg.anova_lm(ours(df), typ=2),
        {
            "statsmodels": lambda df: sm.stats.anova_lm(theirs(df), typ=2),
            "car": R(f"{LM}; Anova(fit)", "car"),
        },
        1e-6,
    ),
    plot("residual plot", lambda fit: fit.plot("residuals"), residuals_by_hand),
    plot(
        "Q-Q plot",
        lambda fit: fit.plot("qq"),
        lambda fit: sm.qqplot(fit.get_influence().resid_studentized_internal, line="45"),
    ),
    plot(
        "leverage plot",
        lambda fit: fit.plot("leverage"),
        lambda fit: sm.graphics.influence_plot(fit, external=False),  # the default refits n times
    ),
    plot(
        "added-variable plot",
        lambda fit: fit.plot("added_variable", "x1"),
        added_variable_by_arrays,
    ),
]
