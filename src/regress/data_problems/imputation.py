"""A model fitted to several imputations, and pooled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regress.data.frame import Frame
from regress.data.ledger import Ledger
from regress.errors import RegressError, listing
from regress.inference.estimates import Estimates
from regress.inference.pooling import Pooled, pool
from regress.reporting.notes import about_covariance, about_fit
from regress.results import Results
from regress.results.inputs import Inputs
from regress.results.reported import Reported
from regress.tables import Cell, Number, Table, Tabular


@dataclass(frozen=True, repr=False, eq=False)
class Imputed(Reported, Tabular):
    """Coefficients pooled by Rubin's rules. Names that an ordinary fit has mean the same here.

    Attributes:
        fits: The fit to each completed data set.
        filled: The number of values imputed, by column.
        complete_rows: How many of the rows used had no gap in the model's columns.
    """

    fits: Sequence[Results]
    filled: Mapping[str, int]
    complete_rows: int
    _coefficients: Pooled
    _columns: Sequence[str]
    _notes: Sequence[str]

    @property
    def df(self) -> pd.Series:
        """Each coefficient's Barnard–Rubin degrees of freedom."""
        return self._coefficients.labelled(self._coefficients.df).where(self.params.notna())

    @property
    def fmi(self) -> pd.Series:
        """The fraction of missing information: how much of each one's precision the gaps cost."""
        return self._coefficients.labelled(self._coefficients.missing_information)

    @property
    def m(self) -> int:
        """The number of imputations."""
        return len(self.fits)

    @property
    def nobs(self) -> int:
        """The observations in each completed data set."""
        return self.fits[0].nobs

    @property
    def rsquared(self) -> float:
        """R², averaged on Fisher's z scale (Harel 2009); a plain mean if any is negative."""
        values = np.array([fit.rsquared for fit in self.fits])
        if not ((values >= 0) & (values < 1)).all():
            return float(values.mean())
        return float(np.tanh(np.arctanh(np.sqrt(values)).mean()) ** 2)

    @property
    def sample(self) -> Ledger:
        """The rows `used`, and those `dropped`, by reason."""
        return self.fits[0].sample

    @property
    def model(self) -> Inputs:
        """The model, on the first completed data set."""
        return self.fits[0].model

    @property
    def cov_type(self) -> str:
        """The name of the covariance within each imputation."""
        return self.fits[0].cov_type

    @property
    def completed(self) -> list[pd.DataFrame]:
        """Each completed data set: the formula's and the auxiliary columns, under your index."""
        frames = (fit.model._spec.source.held for fit in self.fits)
        return [
            Frame(
                {str(f.columns[n].name): f.columns[n] for n in self._columns}, f.index
            ).to_pandas()
            for f in frames
        ]

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """A row for each coefficient, as for any fit, with its `df` and `fmi`."""
        return self._coefficients.tidy(alpha).assign(df=self.df.to_numpy(), fmi=self.fmi.to_numpy())

    def pool(self, function: Callable[[Results], Estimates]) -> Pooled:
        """Pool other estimates, as in `pool(lambda fit: fit.marginal_effects("x"))`."""
        singles = [function(fit) for fit in self.fits]
        if not all(isinstance(own, Estimates) for own in singles):
            raise RegressError(
                "Only estimates with a covariance can be pooled: have the function return what "
                "t_test, delta or marginal_effects does."
            )
        return pool(singles)

    def summary(self, alpha: float = 0.05) -> Table:
        """The pooled coefficients, each with its fraction of missing information."""
        first, table, fmi = self.fits[0], self._coefficients.as_table(alpha), self.fmi
        # t and its degrees of freedom give way to FMI, to fit a page.
        shown = [j for j, name in enumerate(table.columns) if name not in ("t", "df")]
        rows: list[Sequence[Cell]] = [
            (row[0], "omitted")
            if row[0] in first.omitted
            else (*(row[j] for j in shown), Number(share, "statistic"))
            for row, share in zip(table.sections[0], fmi, strict=True)
        ]
        facts: list[tuple[str, Cell]] = [
            ("Observations", self.nobs),
            ("Imputations", self.m),
            ("Complete rows", self.complete_rows),
            ("R-squared", f"{self.rsquared:.4f}"),
            *(fact for fact in first.summary().facts if fact[0] in ("Fixed effects", "Weights")),
            *table.facts,
        ]
        filled = listing((f"{name} ({rows:,})" for name, rows in self.filled.items()), 12)
        notes = [
            f"Imputed by predictive mean matching: {filled}." if filled else "Nothing was missing.",
            "FMI is the fraction of missing information.",
        ]
        if fmi.max() > self.m / 100:  # White, Royston and Wood (2011)
            notes[1] += f" For results that vary little with the seed, use m={_enough(fmi.max())}."
        if self.sample.dropped:
            notes.append(f"Dropped: {self.sample.reasons}.")
        notes += [*about_fit(first._fit), *about_covariance(first._fit, self._coefficients)]
        title = f"{first._fit.method}, multiple imputation: {' '.join(self.model.formula.split())}"
        header = (*(table.columns[j] for j in shown), "FMI")
        return Table(header, [rows], title, facts, [*notes, *self._notes])

    def as_table(self) -> Table:
        return self.summary()


def _enough(fmi: float) -> int:
    return 10 * int(np.ceil(10 * fmi))
