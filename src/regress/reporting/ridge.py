"""The summary of a ridge fit, beside least squares."""

from collections.abc import Sequence

import numpy as np

from regress.errors import listing
from regress.estimation.ridge import Ridge
from regress.estimation.ridge_penalty import RULES
from regress.inference.estimates import Estimates
from regress.tables import Cell, Number, Table

BIASED = (
    "Ridge is biased towards zero. Its standard errors measure only the spread about that biased "
    "value, with alpha taken as given, so there are no p-values or intervals."
)


def summarise_ridge(
    ridge: Ridge, rule: str | None, plain: Estimates | None, notes: Sequence[str]
) -> Table:
    design, spec, ledger = ridge.design, ridge.sample.spec, ridge.sample.ledger
    columns = ["", "Ridge", "Std. error"]
    rows: list[list[Cell]] = [
        [design.names[j], Number(value), Number(error)]
        for j, value, error in zip(design.reported, ridge.coefficients, ridge.errors, strict=True)
    ]
    if plain is not None:
        method = "WLS" if spec.weights else "OLS"
        columns += [method, f"{method} std. error"]
        for row, value, error in zip(rows, plain.values, plain.errors, strict=True):
            row += ["omitted", ""] if np.isnan(value) else [Number(value), Number(error)]
    facts: list[tuple[str, Cell]] = [
        ("Observations", ridge.spectrum.nobs),
        ("R-squared" + " (uncentred)" * (not design.formula.intercept), f"{ridge.rsquared:.4f}"),
        ("alpha", Number(ridge.alpha)),
        ("Effective slopes", f"{ridge.shares.sum():.2f} of {len(ridge.spectrum.scales):,}"),
    ]
    if rule:
        facts.append(("Chosen by", RULES[rule]))
    if ridge.sample.effects:
        facts.append(("Fixed effects", ", ".join(map(":".join, ridge.sample.effects))))
    if spec.weights:
        facts.append(("Weights", f"{spec.source.label(spec.weights)} ({spec.weight_type})"))
    facts.append(("Covariance", ridge.variance.label))
    notes = [*notes, BIASED, *_about(ridge), *ridge.variance.notes]
    if ledger.dropped:
        notes.append(f"Used {ledger.used:,} of {ledger.total:,} rows. Dropped: {ledger.reasons}.")
    return Table(columns, [rows], f"Ridge: {_shortened(spec.formula.text)}", facts, notes)


def _shortened(formula: str) -> str:
    text = " ".join(formula.split())
    return text if len(text) <= 300 else text[:300] + " ..."


def _about(ridge: Ridge) -> list[str]:
    notes, design, scales = [], ridge.design, ridge.spectrum.scales
    if not design.formula.intercept:
        notes.append("With no intercept, nothing is centred and every coefficient shrinks.")
    if np.isinf(scales).any():
        names = listing(design.names[j + 1] for j in np.flatnonzero(np.isinf(scales)))
        notes.append(f"No variation is left in {names}, so the penalty sets it to zero.")
    if ridge.is_saturated and (ridge.scores.df_resid < 1 or ridge.rsquared > 1 - 1e-6):
        notes.append(
            "The fit passes almost through every row, so its residuals and standard errors say "
            "next to nothing. Compare alpha='loo', or a larger number."
        )
    elif ridge.is_saturated:
        notes.append(
            "Least squares would leave no residuals, so the errors rest on ridge's own, and are "
            "only a rough guide."
        )
    return notes
