"""Multicollinearity, missing observations and influential points."""

from regress.data_problems.influential import influence
from regress.data_problems.missing import (
    compare_missing,
    impute_with_indicators,
    missingness,
    multiple_imputation,
)
from regress.data_problems.multicollinearity import collinearity, vif
from regress.data_problems.refits import rows_to_overturn

__all__ = [
    "collinearity",
    "compare_missing",
    "impute_with_indicators",
    "influence",
    "missingness",
    "multiple_imputation",
    "rows_to_overturn",
    "vif",
]
