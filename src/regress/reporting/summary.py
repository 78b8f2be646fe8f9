"""The summary of one fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from regress import diagnostics
from regress.covariance.base import Covariance
from regress.covariance.variance import UntestableError
from regress.errors import listing
from regress.estimation.goodness import Goodness
from regress.estimation.instruments import InstrumentedFit
from regress.inference.estimates import Estimates
from regress.reporting.notes import about_covariance, about_fit
from regress.tables import Cell, Number, Table


def summarise(
    goodness: Goodness, coefficients: Estimates, alpha: float, covariance: Covariance
) -> Table:
    fit, table = goodness.fit, coefficients.as_table(alpha)
    spec, ledger = fit.sample.spec, fit.sample.ledger
    facts: list[tuple[str, Cell]] = [
        ("Observations", fit.scores.nobs),
        ("R-squared" + " (uncentred)" * (fit.constant is None), _share(goodness.rsquared)),
        ("Residual std. error", Number(fit.scores.scale**0.5)),
        ("Adjusted R-squared", _share(goodness.rsquared_adj)),
    ]
    if fit.sample.effects:
        sizes = (f"{':'.join(e)} ({len(fit.sample.groups[e]):,})" for e in fit.sample.effects)
        facts += [
            ("Within R-squared", _share(goodness.rsquared_within)),
            ("Fixed effects", ", ".join(sizes)),
        ]
    if spec.weights:
        facts.append(("Weights", f"{spec.source.label(spec.weights)} ({spec.weight_type})"))
    facts += [*fit.facts, *table.facts]
    if goodness.df_model:
        test = goodness.overall
        facts.append(("All slopes zero", test.evidence if test.df_num else test.distribution))
    notes = [*about_fit(fit), *about_covariance(fit, coefficients)]
    if isinstance(fit, InstrumentedFit):
        _add_instruments(fit, covariance, alpha, facts, notes)
    if filled := fit.sample.filled:
        counts = listing((f"{name} ({rows:,})" for name, rows in filled.items()), 12)
        notes.insert(0, f"Filled, with an indicator or a level for the gaps: {counts}.")
    if ledger.dropped:
        notes.insert(
            0, f"Used {ledger.used:,} of {ledger.total:,} rows. Dropped: {ledger.reasons}."
        )
    rows: list[Sequence[Cell]] = [
        (row[0], "omitted", *[""] * (len(row) - 2)) if row[0] in fit.omitted else row
        for row in table.sections[0]
    ]
    title = f"{fit.method}: {' '.join(spec.formula.text.split())}"
    return replace(table, title=title, sections=[rows], facts=facts, notes=notes)


def _add_instruments(
    fit: InstrumentedFit,
    covariance: Covariance,
    alpha: float,
    facts: list[tuple[str, Cell]],
    notes: list[str],
) -> None:
    strength, names = diagnostics.strength.Strength(fit, covariance), list(fit.endogenous)
    for name, test in strength.f_tests.items():
        evidence = test.evidence if test.df_denom else test.distribution
        facts.append(("First stage", f"{name}: {evidence}"))
    facts += strength.facts()
    if not strength.is_weak:
        return
    advice = "anderson_rubin() tests them in a way that stays valid"
    if len(names) == 1:
        advice = "The Anderson-Rubin set stays valid"
        try:
            found = str(diagnostics.anderson_rubin.confidence_set(fit, covariance, alpha))
        except UntestableError:
            found, advice = "not available", "Use fewer instruments or more clusters"
        facts.append((f"Anderson-Rubin {100 * (1 - alpha):g}%", f"{names[0]}: {found}"))
    notes.append(
        f"With weak instruments, the estimates, tests and intervals of {listing(names)} can "
        f"mislead. {advice}."
    )


def _share(value: float) -> str:
    return str(Number(value, "statistic", digits=4))
