"""Summaries, model comparisons and plots."""

from typing import TYPE_CHECKING

from regress.lazy import on_demand

if TYPE_CHECKING:
    from regress.reporting import diagnosis, examination, plots  # noqa: F401
else:
    __getattr__ = on_demand(__name__)
