"""Tables, from a frame to their text. Formatting is timed alone too, on fits made beforehand."""

import io
from contextlib import redirect_stdout
from functools import partial

import regress as rg
from benchmarks.core import QUADRATICS, workers
from benchmarks.harness import Job, optional

smf = optional("statsmodels.formula.api")
sm = optional("statsmodels.api")
summary2 = optional("statsmodels.iolib.summary2")
stargazer = optional("stargazer.stargazer")
pyfixest = optional("pyfixest")

FORMULAS = [
    "y ~ education",
    "y ~ education + experience",
    "y ~ education + experience + I(experience**2)",
    f"y ~ {QUADRATICS}",
    f"y ~ {QUADRATICS} + education:experience",
]
FIT = {
    "regress": lambda formula, df: rg.ols(formula, df).fit(),
    "statsmodels": lambda formula, df: smf.ols(formula, df).fit(),
    "pyfixest": lambda formula, df: pyfixest.feols(formula, df, vcov="iid"),
}
# For each tool: whose fits it takes, and how it prints them.
TABLE = {
    "regress": ("regress", lambda fits: rg.table(fits, stars=True).to_latex()),
    "statsmodels": ("statsmodels", lambda fits: summary2.summary_col(fits, stars=True).as_latex()),
    "stargazer": ("statsmodels", lambda fits: stargazer.Stargazer(fits).render_latex()),
    "pyfixest": ("pyfixest", lambda fits: pyfixest.etable(fits, type="tex")),
}
SUMMARY = {
    "regress": ("regress", lambda fits: str(fits[0].summary())),
    "statsmodels": ("statsmodels", lambda fits: str(fits[0].summary())),
    "pyfixest": ("pyfixest", lambda fits: _printed(fits[0].summary)),
}
ANOVA = {
    "regress": ("regress", lambda fits: rg.anova_lm(fits[0], typ=2)),
    "statsmodels": ("statsmodels", lambda fits: sm.stats.anova_lm(fits[0], typ=2)),
}


def _printed(function):
    with redirect_stdout(io.StringIO()) as text:
        function()
    return text.getvalue()


def _run(package, show, formulas, made, df):
    fits = None if made is None else made.get(package)
    fits = fits or [FIT[package](formula, df) for formula in formulas]
    if made is not None:
        made[package] = fits
    return show(fits)


def job(name, tools, formulas, refit):
    made = None if refit else {}
    runs = {tool: partial(_run, *own, formulas, made) for tool, own in tools.items()}
    name += ", with fitting" if refit else ", already fitted"
    tolerance = 1e-8 if tools is ANOVA else None
    return Job(name, workers, 5000, runs.pop("regress"), runs, target=2, tolerance=tolerance)


JOBS = [
    job(name, tools, formulas, refit)
    for name, tools, formulas in [
        ("a five-model LaTeX table", TABLE, FORMULAS),
        ("a summary", SUMMARY, FORMULAS[-1:]),
        ("type 2 analysis of variance", ANOVA, FORMULAS[-1:]),
    ]
    for refit in (True, False)
]
