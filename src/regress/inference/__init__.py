"""Named estimates, and the one t test and Wald test that serve them all."""

from typing import TYPE_CHECKING

from regress.lazy import on_demand

if TYPE_CHECKING:
    from regress.inference import bootstrap, delta  # noqa: F401
else:
    __getattr__ = on_demand(__name__)
