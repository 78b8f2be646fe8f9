"""Exact, fast linear regression from a formula and a data frame."""

from regress import assumptions, data_problems, datasets, plots
from regress.comparison import anova_lm, table
from regress.errors import RegressError, RegressWarning
from regress.models import Model, iv, ols, wls
from regress.results import Results
from regress.results.ridge import RidgeResults
from regress.tables import Table

__all__ = [
    "Model",
    "RegressError",
    "RegressWarning",
    "Results",
    "RidgeResults",
    "Table",
    "anova_lm",
    "assumptions",
    "data_problems",
    "datasets",
    "iv",
    "ols",
    "plots",
    "table",
    "wls",
]
