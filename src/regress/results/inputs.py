"""A model's inputs as arrays, as statsmodels exposes them."""

from dataclasses import dataclass
from functools import cached_property

from regress.design.sample import Sample
from regress.design.selection import Needs
from regress.design.specification import Specification
from regress.numerics import Floats


@dataclass(frozen=True, repr=False, eq=False)
class Inputs:
    """A formula with its data. Under `fit.model`, the arrays have exactly the fit's rows."""

    _spec: Specification
    _fitted: Sample | None = None

    @property
    def formula(self) -> str:
        return self._spec.formula.text

    @property
    def endog_names(self) -> str:
        """The response's name."""
        return self._spec.formula.response.label

    @property
    def exog_names(self) -> list[str]:
        """The coefficients' names."""
        design = self._sample.design
        return [design.names[j] for j in design.reported]

    @property
    def endog(self) -> Floats:
        """The response."""
        return self._sample.parts.local("model.endog").values(self.endog_names).astype(float)

    @property
    def exog(self) -> Floats:
        """The design matrix, unweighted. It is built on request: fitting never holds it whole."""
        design, rows = self._sample.design, self._sample.parts.local("model.exog")
        return design.block(rows, slice(None)).to_array()[:, design.reported]

    @property
    def weights(self) -> Floats:
        """Each row's weight; 1 without weights."""
        rows = self._sample.parts.local("model.weights")
        return rows.weights_or_ones.copy()

    @cached_property
    def _sample(self) -> Sample:
        return self._fitted or Sample.draw(self._spec, Needs())

    def __repr__(self) -> str:
        return f"<Model {self.formula!r}; call .fit()>"
