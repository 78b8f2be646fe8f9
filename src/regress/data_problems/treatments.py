"""One model under each treatment of its gaps."""

from collections.abc import Mapping
from dataclasses import dataclass

from regress.data_problems.imputation import Imputed
from regress.reporting.side_by_side import Catalogue, Column, Style
from regress.results import Results
from regress.tables import Cell, Table, Tabular

_ASSUMPTIONS = (
    "Listwise deletion is unbiased if the gaps do not depend on the response, given the "
    "regressors. Indicators are biased where a filled regressor is correlated with the others. "
    "Imputation assumes that the gaps depend only on what is observed."
)


@dataclass(frozen=True, repr=False, eq=False)
class Treatments(Tabular):
    """The three fits. One that the data do not allow is None, and the table says why."""

    listwise: Results | None
    indicator: Results | None
    imputed: Imputed
    _failures: Mapping[str, str]

    def as_table(self) -> Table:
        both = {"Listwise": self.listwise, "Indicators": self.indicator}
        fits: dict[str, Results | Imputed] = {t: fit for t, fit in both.items() if fit is not None}
        fits["Imputation"] = self.imputed
        columns = [Column.of(fit._coefficients) for fit in fits.values()]
        names = list(dict.fromkeys([*self.imputed.params.index, *Catalogue(columns).names]))
        style = Style("se", stars=(), digits=3, alpha=0.05)
        shown, records = style.rows(columns, names, names)
        sizes: list[list[Cell]] = [
            ["Observations", *(fit.nobs for fit in fits.values())],
            ["Imputations", *[""] * (len(fits) - 1), self.imputed.m],
        ]
        notes = [
            *style.legend,
            f"Covariance: {self.imputed._coefficients.variance.label}.",
            *(f"No fit with missing={how!r}: {why}" for how, why in self._failures.items()),
            *self.imputed._notes,
            _ASSUMPTIONS,
        ]
        title = f"{self.imputed.model.endog_names}, by treatment of missing values"
        return Table(["", *fits], [shown, sizes], title, notes=notes, records=[*records, *sizes])
