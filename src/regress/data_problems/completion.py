"""From a model whose data have gaps to the same model on completed data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from regress.data.columns import as_float, gaps
from regress.data.frame import Frame
from regress.data.source import Source
from regress.data.subset import Subset
from regress.data_problems.predictors import Predictors
from regress.design.sample import Sample
from regress.design.specification import Specification
from regress.design.transforms import open_ends
from regress.design.variables import Evaluator
from regress.diagnostics.refitting import positions
from regress.errors import RegressError, listing, warn
from regress.estimation.held import written_out
from regress.models import Model
from regress.numerics import Bools, Ints
from regress.results import Results
from regress.tables import Number


class Completion:
    """Settles once what every imputation shares: the rows, the transforms and the equations."""

    def __init__(self, model: Model, auxiliary: Sequence[str], options: Mapping[str, Any]) -> None:
        spec = model._spec
        source = spec.source.select(auxiliary)
        frame = source.parts([*spec.columns, *auxiliary]).local("multiple_imputation")
        inside = spec.subset.mask(frame) if spec.subset else None
        if inside is not None:  # an imputed value must not move a row in or out
            source, name = source.attach("subset", inside)
            spec = replace(spec, subset=Subset((name,)))
        evaluator = Evaluator(spec.scope, {})
        offers = _offers(spec, evaluator, frame, inside)
        open_ends(evaluator.memory)  # an imputed value may lie beyond the observed ones
        spec = replace(spec, source=source, memory=evaluator.memory)

        # A trial fit, with any values in the gaps, shows which rows the imputations will have.
        while True:
            stand_ins = {name: _cycled(frame.columns[name], offers[name]) for name in offers}
            filled = _filled(source.held, stand_ins)
            self._trial = replace(model, _spec=spec.on(replace(source, held=filled))).fit(**options)
            if not (labels := offers.keys() & self._trial._covariance.needs.columns):
                break
            offers = {name: own for name, own in offers.items() if name not in labels}

        sample, self._model = self._trial._fit.sample, cast(Model, self._trial.model)
        held, repeated = sample.spec.source.held, written_out(sample, "multiple_imputation")
        self._frame = Frame({**held.stored, **source.held.stored}, held.index)
        self._spec = sample.spec.on(Source(self._frame))
        rows = repeated.parts.local("multiple_imputation")
        self._positions = positions(rows)
        predictors = Predictors(repeated, self._frame, list(offers), auxiliary)
        self._chain, self._imputed = predictors.chain(), predictors.imputed
        self.columns = list(dict.fromkeys([*spec.scope.columns.values(), *auxiliary]))
        self.filled, self.complete = predictors.filled, predictors.complete
        self.notes = [*predictors.notes, *self._unidentified()]
        for note in self.notes:
            warn(note)
        if repeated is not sample:
            self._repeat()
        # Each column, and then the values that its gaps may take besides.
        self._pools = {name: self._frame.columns[name].array for name in self._imputed}
        self._spares = {name: own for name, own in predictors.spares.items() if len(own)}
        self._taken = {name: np.zeros(len(own), bool) for name, own in self._spares.items()}
        for name, spare in self._spares.items():
            self._pools[name] = pd.concat(
                [self._frame.columns[name], spare], ignore_index=True
            ).array

    def fits(
        self, m: int, iterations: int, donors: int, rng: np.random.Generator
    ) -> Iterator[Results]:
        """The model's fit to each of m completed data sets."""
        model, covariance = self._model, self._trial._covariance
        for _ in range(m):
            sources, columns = self._chain.draw(iterations, donors, rng), {}
            for name, pool in self._pools.items():
                take = np.arange(len(self._frame))
                places = np.append(self._positions, np.arange(len(take), len(pool)))
                take[self._positions] = places[sources[self._imputed[name]]]
                columns[name] = pool.take(take)
                if name in self._taken:
                    self._taken[name][take[take >= len(take)] - len(take)] = True
            spec = self._spec.on(Source(_filled(self._frame, columns)))
            sample = Sample.draw(spec, covariance.needs)
            if sample.ledger.used != len(self._positions):
                raise RegressError(
                    f"A term has no value in some imputed rows ({sample.ledger.reasons}). Make it "
                    "a column of the data, so that it is imputed as a whole."
                )
            fit = model._estimate(sample, covariance)
            yield Results._of(replace(model, _spec=spec), fit, covariance)

    def extrapolations(self) -> list[str]:
        """Where imputations passed the observed values. Only the user knows if they may."""
        found = []
        for name, spare in self._spares.items():
            seen = as_float(self._frame.values(name))[self._positions]
            ends = np.nanmin(seen), np.nanmax(seen)
            values = np.append(ends, spare.to_numpy(float)[self._taken[name]])
            if (reach := (values.min(), values.max())) != ends:
                label, numbers = (
                    self._spec.source.label(name),
                    (Number(float(x)) for x in (*reach, *ends)),
                )
                found.append("{} spans {} to {} (observed: {} to {})".format(label, *numbers))
        note = (
            f"Some imputed values lie beyond the observed ones: {listing(found, 12)}. Check that "
            "they are possible."
        )
        return [note] if found else []

    def _unidentified(self) -> list[str]:
        """Imputing loosens an exact dependency, and noise would then pass for an estimate."""
        model, covariance = self._model, self._trial._covariance
        try:
            omitted = model._estimate(Sample.draw(self._spec, covariance.needs), covariance).omitted
        except RegressError:  # too few complete rows to tell
            return []
        found = [why for name, why in omitted.items() if name not in self._trial.omitted]
        note = (
            f"In the complete rows the regressors are collinear ({listing(found, 3)}), so those "
            "estimates rest on imputed values alone. Remove one if that holds in every row."
        )
        return [note] if found else []

    def _repeat(self) -> None:
        """A row that stands for several observations needs a value for each."""
        times = np.maximum(np.bincount(self._positions, minlength=len(self._frame)), 1)
        origin, name = np.repeat(np.arange(len(times)), times), str(self._spec.weights)
        is_used = np.isin(origin, self._positions)
        frame = self._frame.take(origin)
        ones = frame.columns[name].mask(is_used, 1)
        source, held = Source(frame).attach("weights", ones)
        self._spec, self._frame = replace(self._spec, weights=held), source.held
        self._positions = np.flatnonzero(is_used)


def _offers(
    spec: Specification, evaluator: Evaluator, frame: Frame, inside: Bools | None
) -> dict[str, Ints]:
    """The columns to impute, each with the rows whose value suits every term.

    Transforms such as `center` learn here, from the observed values, as in an ordinary fit.
    """
    scope = spec.scope
    inside = np.ones(len(frame), bool) if inside is None else inside
    reads = {f: [scope.columns[n] for n in scope.variables[f.label]] for f in spec.formula.factors}
    fixed = {spec.weights, spec.time, spec.unit}
    fixed |= {scope.columns[n] for f in spec.formula.absorbed for n in scope.variables[f.label]}
    holes = {name: gaps(frame.columns[name]) & inside for own in reads.values() for name in own}
    usable, wanted = {name: inside & ~own for name, own in holes.items()}, []
    for factor, names in reads.items():
        for name in (name for name in names if holes[name].any() and not usable[name].any()):
            raise RegressError(
                f"{spec.source.label(name)} has no usable value to impute from. Remove it from the "
                "formula."
            )
        variable = evaluator.evaluate(factor, frame, learning=True, subset=inside)
        for flawed in (variable.missing, variable.invalid):
            if flawed is not None and len(names) == 1 and (usable[names[0]] & ~flawed).any():
                usable[names[0]] &= ~flawed
        if variable.missing is not None:
            wanted += [n for n in names if n not in fixed and (holes[n] & variable.missing).any()]
    for factor, names in reads.items():
        if (spec.weight_type == "frequency" or set(names) & set(wanted)) and (
            factor.label in scope.shifted or evaluator.looks_across_rows(factor, frame)
        ):
            raise RegressError(
                f"{factor.label} depends on other rows, which imputing would change. Make it a "
                "column of the data, so that it is imputed as a whole."
            )
    return {name: np.flatnonzero(usable[name]) for name in wanted}


def _cycled(column: pd.Series, offers: Ints) -> Any:
    """The column with the values of the `offers`, over and over, in its gaps."""
    take, missing = np.arange(len(column)), gaps(column)
    take[missing] = np.resize(offers, np.count_nonzero(missing))
    return column.array.take(take)


def _filled(frame: Frame, arrays: Mapping[str, Any]) -> Frame:
    columns = {
        name: pd.Series(own, frame.index, own.dtype, frame.columns[name].name, copy=False)
        for name, own in arrays.items()
    }
    return Frame({**frame.stored, **columns}, frame.index)
