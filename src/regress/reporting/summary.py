"""The summary of one fit."""

from collections.abc import Sequence
from dataclasses import replace

from regress.estimation.goodness import Goodness
from regress.inference.estimates import Estimates
from regress.reporting.notes import about_covariance, about_fit
from regress.tables import Cell, Number, Table


def summarise(goodness: Goodness, coefficients: Estimates, alpha: float) -> Table:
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
    facts += table.facts
    if goodness.df_model:
        test = goodness.overall
        facts.append(("All slopes zero", test.evidence if test.df_num else test.distribution))
    notes = [*about_fit(fit), *about_covariance(fit, coefficients)]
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


def _share(value: float) -> str:
    return f"{value:.4f}"
