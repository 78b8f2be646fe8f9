"""Exact, fast linear regression from a formula and a data frame."""

from regress import data_problems, datasets
from regress.errors import RegressError, RegressWarning
from regress.instrumental import iv
from regress.models import Model, ols, wls
from regress.results import Results

__all__ = [
    "Model",
    "RegressError",
    "RegressWarning",
    "Results",
    "data_problems",
    "datasets",
    "iv",
    "ols",
    "wls",
]
