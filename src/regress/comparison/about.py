"""The rows and notes that say how each column was estimated."""

import re
from collections.abc import Iterable, Mapping, Sequence

from regress.design.sample import Sample
from regress.reporting.side_by_side import Column, relabel
from regress.tables import Cell

_CATEGORICAL = re.compile(r"C\(`?(.+?)`?(?:,.*)?\)")


def descriptions(columns: Sequence[Column], labels: Mapping[str, str] | None) -> list[list[Cell]]:
    """A row for the estimator, each absorbed effect, and each fact that any column has."""
    rows: list[list[Cell]] = []
    if {column.method for column in columns} - {"OLS", ""}:
        rows.append(["Estimator", *(column.method for column in columns)])
    samples = [column.sample for column in columns]
    effects: dict[frozenset[str], tuple[str, int]] = {}
    for sample in filter(None, samples):
        for effect in sample.effects:
            effects.setdefault(_variables(effect), (":".join(effect), len(sample.groups[effect])))
    for variables, (name, levels) in effects.items():
        cells = (_controls(sample, variables, levels) if sample else "" for sample in samples)
        rows.append([f"{relabel([name], labels)[0]} fixed effects", *cells])
    facts = [column.facts for column in columns]
    return rows + gather(facts, {label: label for own in facts for label in own})


def gather(cells: Sequence[Mapping[str, Cell]], labels: Mapping[str, str]) -> list[list[Cell]]:
    return [
        [label, *(own.get(key, "") for own in cells)]
        for key, label in labels.items()
        if any(key in own for own in cells)
    ]


def footnotes(columns: Sequence[Column]) -> list[str]:
    """Each note once, after the numbers of its columns unless it holds for all."""
    owners: dict[str, list[str]] = {}
    for number, column in enumerate(columns, 1):
        for note in column.notes:
            owners.setdefault(note, []).append(f"({number})")
    return [
        note if len(own) == len(columns) else f"{', '.join(own)} {note}"
        for note, own in owners.items()
    ]


def _controls(sample: Sample, variables: frozenset[str], levels: int) -> str:
    """Whether an effect is absorbed or entered as dummies, of which a 0/1 regressor is one."""
    design = sample.design
    dummies = [t.names for t in design.terms if levels == 2 or set(t.names) <= design.levels.keys()]
    return "Yes" if variables in map(_variables, [*sample.effects, *dummies]) else "No"


def _variables(factors: Iterable[str]) -> frozenset[str]:
    return frozenset(hit[1] if (hit := _CATEGORICAL.fullmatch(f)) else f for f in factors)
