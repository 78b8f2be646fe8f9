"""Evaluate a fitted design on rows that it has not seen."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from regress.data.columns import numbers_in, unbox
from regress.data.frame import Frame
from regress.data.inputs import open_source
from regress.data.labels import Labels, find
from regress.data.ledger import RowFilter
from regress.data.parts import Parts
from regress.data.rows import Grouping, Rows
from regress.data.source import Source
from regress.design.factors import Factor
from regress.design.sample import Sample
from regress.design.variables import Variable, of_labels, of_numbers
from regress.errors import RegressError, count, listing, warn


def read(sample: Sample, data: Any, *others: str) -> Parts[Frame]:
    """The columns of `data` that the regressors need, under the names that they had in the fit."""
    scope, factors = sample.design.evaluator.scope, _factors(sample)
    names = {scope.columns[n]: n for factor in factors for n in scope.variables[factor.label]}
    names |= {name: name for name in others}
    if any(factor.label in scope.shifted for factor in factors):
        names |= {held: sample.spec.source.label(held) for held in (scope.time, scope.unit) if held}
    refuse_cross_row(sample, [factor for factor in factors if factor.label not in scope.shifted])
    source = open_source(data)
    if source.is_split and scope.shifted:
        source.parts([]).local("A lag, lead or difference")
    in_terms = {n for f in factors if not f.is_column for n in scope.variables[f.label]}
    dtypes = {n: categories(sample, scope.columns[n]) for n in in_terms}

    def as_held(frame: Frame) -> Frame:
        frame = frame.assign({n: _declared(frame, n, own) for n, own in dtypes.items() if own})
        return Frame({held: frame.stored[name] for held, name in names.items()}, frame.index)

    return source.parts(list(names.values())).map(as_held)


def categories(sample: Sample, name: str) -> pd.CategoricalDtype | None:
    """Those of a column in the fit. Dask may know an order only from the partitions."""
    held = sample.spec.source.held
    if (known := held.categories(name)) or not getattr(held.dtype(name), "ordered", False):
        return known
    found = sample.parts.reduce(lambda rows: {rows.frame.categories(name)}, operator.or_)
    return found.pop() if len(found) == 1 else None


def encode(
    sample: Sample, frame: Frame, factors: Sequence[Factor] | None = None, instruments: bool = False
) -> Rows:
    """The rows that have a value for every regressor.

    Only the given `factors` are evaluated, or the regressors and perhaps the `instruments`.
    All others are zero.
    """
    design, rows = sample.design, RowFilter(len(frame))
    zeros = np.broadcast_to(0.0, len(frame))
    numbers = {
        name: zeros
        if kind.suffixes == ("",)
        else np.broadcast_to(0.0, (len(frame), len(kind.suffixes)))
        for name, kind in design.kinds.items()
    }
    labels: dict[str | Grouping, Labels] = {
        name: Labels(np.broadcast_to(np.intp(0), len(frame)), levels)
        for name, levels in design.levels.items()
    }
    keys = {}
    for factor in _factors(sample, instruments) if factors is None else factors:
        name = factor.label
        variable = _as_fitted(sample, factor, frame)
        if variable.missing is not None:
            rows.drop(variable.missing, f"missing {name}")
        if variable.invalid is not None and (invalid := rows.among_kept(variable.invalid)):
            raise RegressError(
                f"{name} is infinite or undefined in {count(invalid, 'row')} of the new values. "
                "Keep them inside its domain."
            )
        if not isinstance(variable.values, Labels):
            numbers[name] = variable.values
        elif factor.categorical:
            keys[name] = variable.values
        else:
            labels[name] = _known(
                name, variable.values, design.levels[name], sample.census.seen[name]
            )
            rows.drop(labels[name].codes < 0, f"with no fitted level of {name}")
    for name in design.evaluator.indicators.keys() - design.kinds.keys() if factors is None else ():
        # A categorical's level stands for this indicator, so the two must still agree.
        if (disagree := design.evaluator.evaluate(Factor.column(name), frame).missing) is not None:
            rows.drop(disagree, f"with only some of the gaps of {name}")
    positions = rows.positions
    labels = {name: own.take(positions) for name, own in labels.items()}
    unknown = np.zeros(rows.ledger.used, bool)
    for effect in sample.effects if factors is None else ():
        crossed = Labels.crossing([keys[key].take(positions).compact() for key in effect])
        known = _known(":".join(effect), crossed, sample.groups[effect], sample.census.seen[effect])
        labels[effect], unknown = known, unknown | (known.codes < 0)
    return Rows(frame, positions, rows.ledger, numbers, labels).drop(
        unknown, "with no fitted effect"
    )


def refuse_cross_row(sample: Sample, factors: list[Factor]) -> None:
    evaluator = sample.design.evaluator
    for factor in factors:
        # On Dask, the fit itself refused these.
        if factor.label in evaluator.scope.shifted or (
            not sample.spec.source.is_split
            and evaluator.looks_across_rows(factor, sample.parts.local("").frame)
        ):
            raise RegressError(
                f"{factor.label} depends on the other rows, so on new values it would not mean "
                "what it meant in the fit. Use center(x) or scale(x), which remember the fit, or "
                "make it a column of the data."
            )


def _factors(sample: Sample, instruments: bool = False) -> list[Factor]:
    formula = sample.design.formula
    terms = formula.exogenous + formula.endogenous + formula.instruments * instruments
    own = dict.fromkeys(factor for term in terms for factor in term.factors)
    return [*own, *(factor.as_labels() for factor in formula.absorbed)]


def _as_fitted(sample: Sample, factor: Factor, frame: Frame) -> Variable:
    """Labels where the fit had labels, and numbers where it had numbers."""
    variable = sample.design.evaluator.evaluate(factor, frame)
    if factor.categorical:
        return variable
    kind, values = sample.design.kinds[factor.label], variable.values
    if kind.categorical == isinstance(values, Labels):
        return variable
    if isinstance(values, Labels):
        return of_numbers(numbers_in(values.decode(), factor.label))
    return of_labels(Labels.of(values), kind)


def _declared(frame: Frame, name: str, fitted: pd.CategoricalDtype) -> pd.Categorical:
    """In the fit's categories, on whose order a term such as `I(grade > "low")` depends."""
    labels, levels = frame.labels(name), fitted.categories
    present = labels.occurring()
    if len(unseen := present[find(levels, present) < 0]):
        if fitted.ordered:
            raise _no_level(name, unseen, levels)
        levels = levels.append(unseen)
    return pd.Categorical.from_codes(labels.recode(levels).codes, levels, fitted.ordered)


def _no_level(name: str, unseen: pd.Index, fitted: pd.Index) -> RegressError:
    return RegressError(
        f"{name} has no level {listing(map(repr, unseen))} in the fitted data. "
        f"Its levels are {listing(map(repr, fitted[:1000]))}."
    )


def _known(name: str, labels: Labels, fitted: pd.Index, seen: pd.Index) -> Labels:
    """In the fit's codes. A level that lost all its rows becomes missing."""
    known = labels.recode(fitted)
    if not (lost := known.codes < 0).any():
        return known
    absent = labels.take(lost).occurring()
    if len(unseen := absent[find(seen, absent) < 0]):
        raise _no_level(name, unseen, fitted)
    if len(absent):
        warn(f"No row with {name} = {listing(absent)} was used in the fit, so it predicts NaN.")
    return known


def weights(given: Any, index: pd.Index) -> Any:
    """The weights of new rows: nothing, one number, a Series or an array."""
    if isinstance(given, str):
        raise RegressError("weights can name a column only of new data. Pass the column itself.")
    if np.ndim(given):
        source, name = Source(Frame({}, index)).attach("weights", given)
        given = numbers_in(unbox(source.held.columns[name]), "weights")
    if given is not None and np.any(np.less_equal(given, 0)):
        raise RegressError("The weights of new observations must be positive.")
    return 1 if given is None else given
