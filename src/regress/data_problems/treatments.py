"""One model under each treatment of its gaps."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from regress.data_problems.imputation import Imputed
from regress.results import Results
from regress.tables import Table, Tabular

_TITLES = {"drop": "Listwise", "indicator": "Indicators", "imputed": "Imputation"}


@dataclass(frozen=True, repr=False, eq=False)
class Treatments(Tabular):
    """The three fits. One that the data do not allow is None, and the table says why."""

    listwise: Results | None
    indicator: Results | None
    imputed: Imputed
    _failures: Mapping[str, str]

    def as_table(self) -> Table:
        fits = zip(_TITLES.values(), (self.listwise, self.indicator, self.imputed), strict=True)
        return Table.from_frame(pd.DataFrame({title: fit.params for title, fit in fits if fit}))
