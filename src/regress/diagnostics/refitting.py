"""The same design without some of its rows, so that each coefficient keeps its meaning."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regress.data.rows import Rows
from regress.data.subset import Subset
from regress.design.cells import drop_singletons
from regress.design.census import Census
from regress.design.sample import Sample
from regress.design.selection import Selection
from regress.errors import RegressError, count, listing
from regress.estimation.fit import Fit
from regress.estimation.held import in_frame
from regress.numerics import Bools, Ints


def positions(rows: Rows) -> Ints:
    """Where each row used lies in the data."""
    return np.arange(len(rows)) if rows.positions is None else rows.positions


def without(sample: Sample, gone: Bools) -> Sample:
    """`gone` has an entry for each row used. Levels, centres and knots stay as they were."""

    def remaining(rows: Rows) -> Selection:
        rows = rows.drop(gone, "left out")
        labels = {n: own.compact() if n in sample.groups else own for n, own in rows.labels.items()}
        return Selection(replace(rows, labels=labels), sample.census.kinds, {})

    spec, selections = sample.spec, sample.parts.map(remaining)
    take_census = partial(Census.of, response=spec.formula.response.label)
    census = selections.reduce(take_census)
    if sample.effects and census.ledger.used:
        selections = drop_singletons(selections, census, spec)
        census = selections.reduce(take_census)
    if not census.ledger.used:
        raise RegressError("That leaves no rows to fit. Leave out fewer.")
    groups: dict[Any, pd.Index] = {grouping: census.levels[grouping] for grouping in sample.groups}
    common: dict[Any, pd.Index] = {**sample.design.levels, **groups}
    parts = selections.map(lambda selection: selection.rows.recode(common))
    # Whatever draws the sample anew must not bring the rows back.
    rows = parts.local("Refitting without some rows")
    source, name = spec.source.attach("subset", in_frame(rows, 1, 0) > 0)
    return replace(
        sample,
        spec=replace(spec, source=source, subset=Subset((name,))),
        parts=parts,
        census=replace(sample.census, ledger=census.ledger, response_values=census.response_values),
        groups=groups,
    )


def lost(before: Fit, after: Fit) -> Bools:
    """The coefficients that the remaining rows do not identify, whichever the refit omits."""
    known = {dependency.column for dependency in before.dependencies}
    tied = np.zeros(before.design.width, bool)
    for dependency in after.dependencies:
        if dependency.column not in known:
            tied |= dependency.weights != 0
    return tied[before.design.reported]


def choose_rows(sample: Sample, given: Any) -> Bools:
    """Among the rows used, those that labels, a boolean mask or a frame of flagged rows name."""
    rows = sample.parts.local("refit_without")
    used, index = positions(rows), rows.frame.index
    if isinstance(given, pd.DataFrame):
        if not {"position", "reason"} <= set(given.columns):
            return _labelled(rows, given.index)
        at = given["position"].to_numpy()
        if not (np.isin(at, used).all() and index[at].equals(given.index)):
            raise RegressError("These rows were flagged in another fit. Use this one's flagged().")
        return np.isin(used, at)
    if not pd.api.types.is_list_like(given) or (isinstance(given, tuple) and index.nlevels > 1):
        given = [given]
    values = given if isinstance(given, pd.Series | pd.Index) else pd.Index(list(given))
    if not pd.api.types.is_bool_dtype(values):
        if isinstance(given, pd.Series):
            raise RegressError(
                "A Series must be true or false for each row. To leave out the rows that it "
                "lists, pass its .index; for some of flagged(), pass a frame such as .head(1)."
            )
        return _labelled(rows, values)
    is_labelled = isinstance(given, pd.Series)
    if not (values.index.equals(rows.index) if is_labelled else len(values) == len(rows)):
        source, name = sample.spec.source.attach(
            "the mask", values if is_labelled else list(values)
        )
        values = source.held.columns[name].iloc[used]
    mask: Bools = pd.array(values, "boolean").to_numpy(bool, na_value=False)
    return mask


def _labelled(rows: Rows, labels: pd.Index) -> Bools:
    index, labels = rows.index, labels.unique()
    found = index.get_indexer_for(labels) if len(labels) else np.arange(0)
    if (found < 0).any():
        absent = [label for label in labels if (index.get_indexer_for([label]) < 0).any()]
        raise RegressError(
            f"The fit has no row labelled {listing(absent)}. Give labels from the data's index, "
            "of rows that the fit uses."
        )
    if len(found) > len(labels):
        raise RegressError(
            f"The index repeats, so that {count(len(found), 'row')} share "
            f"{count(len(labels), 'label')}. Pass rows of flagged() as a frame, or a boolean mask."
        )
    return np.bincount(found, minlength=len(rows)) > 0
