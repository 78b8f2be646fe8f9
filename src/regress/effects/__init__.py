"""Predictions, marginal effects and turning points."""

from typing import TYPE_CHECKING

from regress.lazy import on_demand

if TYPE_CHECKING:
    from regress.effects import marginal, margins, turning_points  # noqa: F401
else:
    __getattr__ = on_demand(__name__)
