"""From a specification to the rows that a fit uses, and the design that turns them into numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import refuse_disguised_numbers, warn_of_lookalikes
from regress.data.frame import Frame
from regress.data.labels import in_order
from regress.data.ledger import Ledger
from regress.data.parts import Parts
from regress.data.rows import Grouping, Rows
from regress.data.source import Source
from regress.design.cells import Cells, drop_singletons
from regress.design.census import Census, united
from regress.design.design import Design
from regress.design.head_start import HeadStart, census_with_gram
from regress.design.indicators import Gaps, fillable, with_indicators
from regress.design.learning import learn
from regress.design.selection import Needs, group, select
from regress.design.specification import Specification
from regress.design.variables import MISSING, Evaluator
from regress.errors import RegressError, count, warn
from regress.numerics import Floats


@dataclass(frozen=True)
class Sample:
    spec: Specification
    design: Design
    parts: Parts[Rows]
    census: Census
    groups: Mapping[Grouping, pd.Index]  # the levels of each cluster variable and absorbed effect
    filled: Mapping[str, int]  # rows, by factor
    head_start: HeadStart | None

    @classmethod
    def draw(cls, spec: Specification, needs: Needs) -> "Sample":
        evaluator = Evaluator(spec.scope, dict(spec.memory or {}), spec.memory is not None)
        frames = spec.source.parts(spec.columns + needs.columns)
        if spec.source.is_split:
            learn(spec, evaluator)
        chosen, filled = spec, dict[str, int]()  # with any indicators among its terms
        if spec.missing == "indicator":
            factors = fillable(spec.formula)
            gaps = frames.reduce(
                lambda f: Gaps.of(select(f, spec, evaluator, needs, factors).rows, factors)
            )
            if gaps.patterns:
                formula, evaluator, filled = with_indicators(spec.formula, evaluator, gaps)
                chosen = replace(spec, formula=formula)
        selections = frames.map(partial(select, spec=chosen, evaluator=evaluator, needs=needs))
        take_census = partial(Census.of, response=spec.formula.response.label)
        early = (
            census_with_gram(selections, take_census, chosen.formula, evaluator)
            if spec.source.is_split
            else None
        )
        census, head_start = early or (selections.reduce(take_census), None)
        _check(census, spec)
        if spec.formula.effects:
            remaining = drop_singletons(selections, census, spec)
            if remaining is not selections:
                selections, census = remaining, remaining.reduce(take_census)
                _check(census, spec)
        levels = {
            name: _levels(name, census, name in filled)
            for name, kind in census.kinds.items()
            if kind.categorical
        }
        design = Design.build(chosen.formula, evaluator, census.kinds, levels)
        for name, own in levels.items():
            warn_of_lookalikes(own, name)
            if len(own) == 1:
                warn(f"{name} has only the level {own[0]!r} in the sample, so it has no contrasts.")
        groups = {name: own for name, own in census.levels.items() if isinstance(name, tuple)}
        for grouping, own in groups.items():
            if len(grouping) == 1:
                warn_of_lookalikes(own, grouping[0])
        common: dict[Any, pd.Index] = {**levels, **groups}
        return cls(
            spec,
            design,
            selections.map(lambda s: s.rows.recode(common)),
            census,
            groups,
            filled,
            head_start,
        )

    @property
    def ledger(self) -> Ledger:
        return self.census.ledger

    @property
    def repeats_rows(self) -> bool:
        """Whether a weight stands for that many identical rows."""
        return self.spec.weight_type == "frequency"

    @property
    def effects(self) -> tuple[Grouping, ...]:
        return tuple(term.names for term in self.spec.formula.effects)

    def cells(self, *groupings: Grouping) -> Cells:
        """The combinations of levels that occur, with their weights."""
        return self.parts.reduce(partial(Cells.of, groupings=groupings, repeats=self.repeats_rows))

    def per_row(
        self, function: Callable[[Rows], Floats], columns: Sequence[str] | None = None
    ) -> Any:
        """A Series, or a frame with `columns`, under the user's index."""
        if columns is None:
            return self.parts.concat(lambda rows: pd.Series(function(rows), rows.index, copy=False))
        return self.parts.concat(
            lambda rows: pd.DataFrame(function(rows), rows.index, columns, copy=False)
        )

    def with_columns(self, source: Source, needs: Needs) -> "Sample":
        """The same rows, with the further columns that another covariance needs."""
        needs = replace(needs, groupings=tuple(g for g in needs.groupings if g not in self.groups))
        if not needs.columns:
            return self
        frames = source.parts([*self.spec.source.held.columns, *needs.columns])
        parts = self.parts.widen(frames, partial(_extended, needs=needs))
        groups = parts.reduce(
            lambda rows: {g: rows.labels[g].levels for g in needs.groupings}, united
        )
        common: dict[Any, pd.Index] = groups
        parts = parts.map(lambda rows: rows.recode(common))
        return replace(
            self, spec=self.spec.on(source), parts=parts, groups={**self.groups, **groups}
        )


def _extended(rows: Rows, frame: Frame, needs: Needs) -> Rows:
    keys, extras = needs.read(frame)
    used = slice(None) if rows.positions is None else rows.positions
    for name, variable in (*keys.items(), *extras.items()):
        for flawed in (variable.missing, variable.invalid):
            if flawed is not None and flawed[used].any():
                raise RegressError(
                    f"{frame.columns[name].name} is missing or infinite in some of the fit's rows, "
                    "and another covariance cannot change the sample. Pass it to fit() instead."
                )
    numbers: dict[str, Any] = {name: variable.values for name, variable in extras.items()}
    labels: dict[Any, Any] = group(needs.groupings, keys, rows.positions)
    return replace(
        rows, frame=frame, numbers={**numbers, **rows.numbers}, labels={**rows.labels, **labels}
    )


def _check(census: Census, spec: Specification) -> None:
    ledger = census.ledger
    lost = {why: n for why, n in ledger.dropped.items() if why.startswith("missing")}
    if lost and spec.missing == "raise":
        raise RegressError(
            f"Rows have gaps ({Ledger(0, lost).reasons}). Fill them, or pass missing='drop'."
        )
    if not ledger.used:
        raise RegressError(
            f"No rows are left of {ledger.total:,}: {ledger.reasons}. Check those columns."
            if ledger.total
            else "The data have no rows."
        )
    for problem, rows in census.faults.items():
        raise RegressError(count(rows, "row").join(problem.rsplit("{}", 1)))


def _levels(name: str, census: Census, is_filled: bool) -> pd.Index:
    """A categorical's levels that have rows, in order. A boolean always has both."""
    levels, declared = census.levels[name], census.declared.get(name)
    if is_filled:
        levels = pd.Index([level for level in levels if level != MISSING])
        return (
            _levels(name, replace(census, levels={name: levels}), False)
            .astype(object)
            .append(pd.Index([MISSING], dtype=object))
        )
    if not census.kinds[name].declared:
        refuse_disguised_numbers(levels, name)
    if declared is None:
        return in_order(levels)
    if declared.dtype == np.bool_ or declared is levels:
        return declared
    return declared[declared.isin(levels)]
