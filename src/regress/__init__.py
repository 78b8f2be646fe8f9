"""Exact, fast linear regression from a formula and a data frame."""

from regress import datasets
from regress.errors import RegressError, RegressWarning
from regress.models import Model, ols, wls
from regress.results import Results

__all__ = ["Model", "RegressError", "RegressWarning", "Results", "datasets", "ols", "wls"]
