"""Exact, fast linear regression from a formula and a data frame."""

from typing import TYPE_CHECKING

from regress import datasets
from regress.errors import RegressError, RegressWarning
from regress.lazy import on_demand
from regress.models import Model, iv, ols, wls
from regress.results import Results
from regress.tables import Table

if TYPE_CHECKING:
    from regress import assumptions, data_problems, plots
    from regress.comparison import anova_lm, table
    from regress.results.ridge import RidgeResults
else:
    __getattr__ = on_demand(
        __name__, anova_lm="comparison", table="comparison", RidgeResults="results.ridge"
    )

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


def __dir__() -> list[str]:
    return __all__
