"""The errors' variance: the residuals that show it, and the variables that may explain it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regress.data.rows import Rows
from regress.design.sample import Sample
from regress.design.selection import Needs
from regress.design.specification import Specification
from regress.errors import RegressError
from regress.estimation.conditioning import Conditioned, condition
from regress.estimation.fit import Fit
from regress.estimation.held import in_frame
from regress.estimation.least_squares import regressors
from regress.numerics import Floats
from regress.numerics.blocks import Block


def need_residuals(fit: Fit, purpose: str) -> None:
    if fit.is_perfect or fit.scores.df_resid <= 0:
        raise RegressError(
            f"The fit is perfect, so {purpose} has no residuals to work on. Check that no "
            "regressor restates the response, and that there are more rows than coefficients."
        )


def precisions(sample: Sample, rows: Rows, span: slice = slice(None)) -> Floats | float:
    """σ over each error's standard deviation. Only analytic weights make a claim about it."""
    if rows.weights is None or sample.spec.weight_type != "analytic":
        return 1.0
    return np.sqrt(rows.weights[span])


def pearson(fit: Fit, rows: Rows) -> Floats:
    """The residuals on the scale on which the model says that they have one variance."""
    return fit.scores.matrix.times(rows, fit.scores.residual) * precisions(fit.sample, rows)


@dataclass(frozen=True)
class Skedastic:
    """A constant and some variables, on a fit's rows, with no weights but frequencies."""

    conditioned: Conditioned
    whitener: Floats  # makes them orthonormal, the constant first
    label: str
    companion: Rows | None  # the fit's rows under another formula

    @classmethod
    def of(cls, fit: Fit, variables: str | None, caller: Mapping[str, Any]) -> "Skedastic":
        """`variables` is a formula's right side; by default, the fit's exogenous columns."""
        sample = fit.sample if variables is None else _companion(fit.sample, variables, caller)
        spec, design = sample.spec, sample.design
        is_weighted = spec.weights and not sample.repeats_rows
        is_plain = design.formula.intercept and not (sample.effects or design.endogenous.size)
        if variables is None and is_plain and not is_weighted:
            conditioned = fit.conditioned
        else:
            plain = replace(
                sample,
                spec=replace(spec, formula=replace(spec.formula, effects=())),
                parts=sample.parts.map(lambda r: replace(r, weights=None) if is_weighted else r),
                head_start=None if is_weighted else sample.head_start,
            )
            columns = np.union1d(0, np.concatenate([design.exogenous, design.instruments]))
            conditioned = condition(plain, [columns])
        kept, inverse = regressors(conditioned)
        if len(kept) == 1:
            raise RegressError(
                "Only a constant is there to explain the variance. Name variables that vary."
            )
        whitener = np.zeros((design.width, len(kept)))
        whitener[kept] = inverse
        own = "the exogenous variables" if design.endogenous.size else "the regressors"
        companion = None if variables is None else sample.parts.local(own)
        return cls(conditioned, whitener, variables or own, companion)

    def blocks(self, fitted: Rows) -> Iterator[tuple[slice, Block]]:
        """For a partition of the fit."""
        return self.conditioned.matrix.blocks(fitted if self.companion is None else self.companion)


def _companion(sample: Sample, variables: str, caller: Mapping[str, Any]) -> Sample:
    """Another right side, on the same rows."""
    if not isinstance(variables, str) or "~" in variables:
        raise RegressError("Write the variables as the right side of a formula: 'x + log(z)'.")
    spec, rows = sample.spec, sample.parts.local("a formula for the variance")
    text = f"{spec.formula.text.partition('~')[0]} ~ {variables}"
    frequencies = spec.weights if sample.repeats_rows else None
    companion = Specification.of(
        text,
        spec.source,
        {**caller, **spec.scope.objects},
        in_frame(rows, 1, 0) > 0,
        spec.weight_type if frequencies else "analytic",
        weights=frequencies,
        time=spec.time,
        unit=spec.unit,
    )
    if companion.formula.effects:
        raise RegressError("The variance cannot absorb effects. Enter them as C(...).")
    drawn = Sample.draw(companion, Needs())
    if drawn.ledger.used < len(rows):
        raise RegressError(
            f"{variables} is missing in some of the fit's rows. Fill the gaps, or fit without "
            "those rows."
        )
    return drawn
