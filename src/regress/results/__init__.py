"""The one results type. Each base class is one group of its methods, and holds no arithmetic."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from regress.lazy import on_demand
from regress.reporting.summary import summarise
from regress.results.bootstrap import Bootstrap
from regress.results.checks import Checks
from regress.results.effects import Effects
from regress.results.familiar import Familiar
from regress.results.influence import Influential
from regress.results.instruments import Instruments
from regress.results.nested import Nested
from regress.results.plots import Plots
from regress.tables import Table, Tabular

if TYPE_CHECKING:
    from regress.results import ridge  # noqa: F401
else:
    __getattr__ = on_demand(__name__)


@dataclass(frozen=True, repr=False, eq=False)
class Results(
    Familiar, Nested, Effects, Bootstrap, Checks, Influential, Instruments, Plots, Tabular
):
    """A fitted model. It is immutable, and does not change if the data do.

    Every test, interval and table uses the covariance and degrees of freedom that it carries.
    """

    def summary(
        self, alpha: float = 0.05, *, title: str | None = None, slim: bool = False
    ) -> Table:
        """The coefficients with their errors, tests and intervals, the fit, and any notes.

        `slim` is statsmodels', and changes nothing.
        """
        del slim
        table = summarise(self._goodness, self._coefficients, alpha, self._covariance)
        return table if title is None else replace(table, title=title)

    def as_table(self) -> Table:
        return self.summary()
