"""Collinearity, influence, tests of the assumptions, instrument strength and simulation."""

from typing import TYPE_CHECKING

from regress.lazy import on_demand

if TYPE_CHECKING:
    from regress.diagnostics import (  # noqa: F401
        anderson_rubin,
        exogeneity,
        flags,
        influence,
        instrument_bootstrap,
        scenario,
        simulation,
        statsmodels_influence,
        strength,
    )
else:
    __getattr__ = on_demand(__name__)
