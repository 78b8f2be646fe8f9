"""Least squares, instrumental variables and ridge."""

from typing import TYPE_CHECKING

from regress.lazy import on_demand

if TYPE_CHECKING:
    from regress.estimation import absorbed, feasible, first_stage, ridge_spectrum  # noqa: F401
else:
    __getattr__ = on_demand(__name__)
