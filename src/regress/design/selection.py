"""Evaluate a model on one partition, and choose the rows that it can use."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from regress.data.columns import as_float, gaps
from regress.data.frame import Frame
from regress.data.labels import Labels
from regress.data.ledger import RowFilter
from regress.data.rows import Grouping, Rows
from regress.design.factors import Factor
from regress.design.specification import Specification
from regress.design.variables import (
    Evaluator,
    Kind,
    Variable,
    as_response,
    interleaved,
    of_labels,
    of_numbers,
)
from regress.numerics import Floats


@dataclass(frozen=True)
class Needs:
    """The columns that a covariance reads besides the model's own."""

    groupings: tuple[Grouping, ...] = ()
    numbers: tuple[str, ...] = ()
    others: tuple[str, ...] = ()  # left as they are, in `rows.frame`

    @property
    def columns(self) -> list[str]:
        return list(
            dict.fromkeys(
                [*(name for g in self.groupings for name in g), *self.numbers, *self.others]
            )
        )

    def read(self, frame: Frame) -> tuple[dict[str, Variable], dict[str, Variable]]:
        """The columns that are labels, and those that are numbers."""
        names = dict.fromkeys(name for grouping in self.groupings for name in grouping)
        labels = {name: of_labels(frame.labels(name), Kind()) for name in names}
        numbers = {name: of_numbers(frame.numbers(name)) for name in self.numbers}
        return labels, numbers


@dataclass(frozen=True)
class Selection:
    rows: Rows
    kinds: Mapping[str, Kind]
    seen: Mapping[str | Grouping, Labels]  # categorical factors and effects, before any row went


def select(
    frame: Frame,
    spec: Specification,
    evaluator: Evaluator,
    needs: Needs,
    spared: Collection[Factor] = (),
) -> Selection:
    """Gaps in the `spared` factors cost no rows."""
    formula, rows = spec.formula, RowFilter(len(frame))
    subset = spec.subset.mask(frame) if spec.subset else None
    if subset is not None:
        rows.drop(~subset, "outside the subset")

    ready = interleaved(_plain(formula.factors, frame, evaluator)) if len(frame) > 10_000 else {}

    def evaluated(factor: Factor) -> Variable:
        variable = ready.pop(factor.label, None) or evaluator.evaluate(
            factor, frame, learning=True, subset=subset
        )
        if (
            variable.missing is not None
            and factor not in spared
            and rows.among_kept(variable.missing)
        ):
            # The column at fault is of more use to the reader than the term.
            for name, column in (
                () if factor.is_column else evaluator.columns(factor, frame).items()
            ):
                rows.drop(variable.missing & gaps(column), f"missing {name}")
            rows.drop(variable.missing, f"missing {factor.label}")
        return variable

    variables = {factor.label: evaluated(factor) for factor in formula.factors}
    response = formula.response.label
    variables[response] = as_response(variables[response], response)
    groupings = tuple(term.names for term in formula.effects) + needs.groupings
    keys = {f.label: evaluated(f.as_labels()) for f in formula.absorbed}
    wanted = tuple((name,) for g in groupings for name in g if name not in keys)
    weighing = (spec.weights,) if spec.weights else ()
    more_keys, extras = Needs(wanted, needs.numbers + weighing).read(frame)
    for name, variable in (*more_keys.items(), *extras.items()):
        if variable.missing is not None:
            rows.drop(variable.missing, f"missing {frame.columns[name].name}")
    keys |= more_keys

    faults, weights = {}, None
    if spec.weights:
        weights = as_float(extras[spec.weights].values)
        rows.drop(weights == 0, f"with zero weight ({spec.source.label(spec.weights)})")
        faults = _weight_faults(weights, spec, rows)
    for name, variable in (*variables.items(), *extras.items()):
        if variable.invalid is not None:
            problem = f"{name} is infinite or undefined in {{}}. Mend that, or use subset=."
            faults[problem] = rows.among_kept(variable.invalid)

    positions = rows.positions
    seen: dict[str | Grouping, Labels] = {
        name: v.values for name, v in variables.items() if isinstance(v.values, Labels)
    }
    numbers = {
        n: v.values for n, v in (extras | variables).items() if not isinstance(v.values, Labels)
    }
    labels: dict[str | Grouping, Labels] = {n: own.take(positions) for n, own in seen.items()}
    labels.update(group(groupings, keys, positions).items())
    for effect in (term.names for term in formula.effects):
        key = keys[effect[0]].values
        seen[effect] = key if len(effect) == 1 and isinstance(key, Labels) else labels[effect]
    if weights is not None and positions is not None:
        weights = weights[positions]
    faults = {problem: number for problem, number in faults.items() if number}
    kinds = {name: variable.kind for name, variable in variables.items()}
    return Selection(
        Rows(frame, positions, rows.ledger, numbers, labels, weights, faults), kinds, seen
    )


def group(
    groupings: tuple[Grouping, ...], keys: Mapping[str, Variable], positions: np.ndarray | None
) -> dict[Grouping, Labels]:
    """Codes for the chosen rows, with no empty group."""
    single = {
        name: key.values.take(positions).compact()
        for name, key in keys.items()
        if isinstance(key.values, Labels)
    }
    return {g: Labels.crossing([single[name] for name in g]) for g in dict.fromkeys(groupings)}


def _plain(factors: Iterable[Factor], frame: Frame, evaluator: Evaluator) -> dict[str, Floats]:
    """The factors that are columns of numpy numbers, with no gaps to fill."""
    held = {f.label: evaluator.scope.columns.get(f.name) for f in factors if f.name is not None}
    return {
        label: frame.values(name)
        for label, name in held.items()
        if name is not None and label not in evaluator.fills and frame.dtype(name) in ("f8", "f4")
    }


def _weight_faults(weights: Floats, spec: Specification, rows: RowFilter) -> dict[str, int]:
    name = spec.source.label(str(spec.weights))
    faults = {f"The weights ({name}) are negative in {{}}. They must be zero or more.": weights < 0}
    if spec.weight_type == "frequency":
        problem = (
            f"Frequency weights count rows, but {name} is not whole in {{}}. "
            "Use weight_type='analytic' or 'sampling'."
        )
        faults[problem] = weights != np.floor(weights)
    return {problem: rows.among_kept(mask) for problem, mask in faults.items()}
