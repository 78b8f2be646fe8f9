"""Passes over Dask partitions, on its local scheduler or a cluster."""

import io
import operator
import pickle
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Self
from uuid import uuid4

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from regress.data.frame import Frame
from regress.data.parts import Parts, T, U
from regress.data.source import Source
from regress.errors import RegressError

_FAN_IN = 4  # of the tree of merges


@dataclass(frozen=True)
class DaskSource(Source):
    """`held` has the columns' types and names, but no rows."""

    is_split = True

    @classmethod
    def open(cls, data: Any) -> "DaskSource":
        return cls(Frame({}, pd.RangeIndex(0)), data.copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskSource, (self.held, self._only(self.held.columns))

    def attach(self, role: str, column: Any) -> tuple[Self, str]:
        if isinstance(column, str):
            return super().attach(role, column)
        if not isinstance(column, dd.Series):
            raise RegressError(
                f"With a Dask frame, {role} must be a column's name or a Dask series."
            )
        name = f"<{role} {len(self.held.columns)}>"
        empty = column._meta.rename(column.name if isinstance(column.name, str) else role)
        return replace(self, data=self.data.assign(**{name: column}))._holding({name: empty}), name

    def parts(self, names: Sequence[str]) -> Parts[Frame]:
        held, wanted = self.select(names).held.columns, set(names)
        names = tuple(name for name in self._keys if name in wanted)  # reordering would copy
        frame = self._only(names).optimize(fuse=False)
        as_frame = partial(_as_frame, labels={name: held[name].name for name in names})
        return DaskParts(frame.to_delayed(), frame.divisions, (as_frame,), {names: {}})

    def _read(self, name: str) -> pd.Series:
        self.check(name)
        return self.data._meta[self._keys[name][1]]

    def _only(self, names: Iterable[str]) -> Any:
        return self.data[[self._keys[name][1] for name in names]]


@dataclass(frozen=True)
class DaskParts(Parts[T]):
    """Each pass reads a partition, checks it, takes it through the `steps`, and lets it go."""

    partitions: Sequence[Any]
    divisions: Any
    steps: tuple[Callable[[Any], Any], ...]
    # For some columns, the checksum that each partition had when it was first read.
    checksums: Mapping[tuple[str, ...], dict[int, int]] = field(compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (
            cloudpickle.dumps((self.partitions, self.divisions, self.steps, self.checksums)),
        )

    def map(self, function: Callable[[T], U]) -> Parts[U]:
        return DaskParts(self.partitions, self.divisions, (*self.steps, function), self.checksums)

    def widen(self, frames: Parts[Frame], function: Callable[[T, Frame], U]) -> Parts[U]:
        assert isinstance(frames, DaskParts)
        steps = self.steps[1:]
        both = frames.map(lambda frame: function(_through(frame, steps), frame))
        assert isinstance(both, DaskParts)
        return replace(both, checksums={**frames.checksums, **self.checksums})

    def reduce(self, function: Callable[[T], U], merge: Callable[[U, U], U] = operator.add) -> U:
        leaves = tasks = self._tasks(function, range(len(self.partitions)))
        while len(tasks) > 1:
            groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
            tasks = [dask.delayed(_merge, pure=False)(merge, *group) for group in groups]
        value = self._finish(_compute(tasks[0], leaves))
        if value is None:
            raise RegressError("The data have no rows.")
        return value

    def first(self, function: Callable[[T], U | None]) -> U | None:
        for i in range(len(self.partitions)):
            if (value := self._finish(self._tasks(function, [i])[0].compute())) is not None:
                return value
        return None

    def concat(self, function: Callable[[T], Any]) -> Any:
        meta: Any = self.first(lambda part: function(part).iloc[:0])
        if meta is None:
            raise RegressError("The data have no rows.")
        tasks = self._tasks(function, range(len(self.partitions)))
        pieces = [dask.delayed(_piece, pure=False)(task, meta) for task in tasks]
        divisions = None if None in self.divisions else self.divisions
        return dd.from_delayed(pieces, meta, divisions, verify_meta=False)

    def local(self, purpose: str) -> T:
        raise RegressError(
            f"{purpose} needs all the rows at once, so it does not run on a Dask frame. "
            "Call .compute() on the columns that the model uses, or on a sample of the rows."
        )

    def _tasks(self, function: Callable[[T], Any], indices: Iterable[int]) -> list[Any]:
        # One key in the graph, so that it travels once to each worker.
        job = dask.delayed(
            _Job((*self.steps, function), self.checksums), f"job-{uuid4()}", traverse=False
        )
        return [dask.delayed(_run, pure=False)(job, i, self.partitions[i]) for i in indices]

    def _finish(self, outcome: tuple[list[Any], Any]) -> Any:
        for names, i, checksum in outcome[0]:
            self.checksums[names][i] = checksum
        return outcome[1]


@dataclass(frozen=True)
class _Job:
    steps: tuple[Callable[[Any], Any], ...]
    checksums: Mapping[tuple[str, ...], dict[int, int]]

    def __reduce__(self) -> tuple[Any, ...]:
        _WithoutGraphs(buffer := io.BytesIO()).dump((self.steps, self.checksums))
        return _restore_job, (buffer.getvalue(),)


class _WithoutGraphs(cloudpickle.Pickler):  # type: ignore[misc]
    """A pass refers to its sample, but a worker has no use for the graph behind that."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, DaskSource):
            return Source, (value.held,)
        return (Parts, (None,)) if isinstance(value, DaskParts) else super().reducer_override(value)


def _restore(state: bytes) -> DaskParts[Any]:
    return DaskParts(*pickle.loads(state))


def _restore_job(state: bytes) -> _Job:
    return _Job(*pickle.loads(state))


def _as_frame(partition: pd.DataFrame, labels: Mapping[str, Any]) -> Frame:
    columns = zip(labels.items(), partition.items(), strict=True)
    return Frame({name: own.rename(label) for (name, label), (_, own) in columns}, partition.index)


def _run(job: _Job, i: int, partition: pd.DataFrame) -> tuple[list[Any], Any]:
    frame, read = job.steps[0](partition), []
    for names, known in job.checksums.items():
        checksum = _checksum(frame, names)
        if known.get(i, checksum) != checksum:
            raise RegressError(
                f"The data changed between passes: partition {i} is not as it was first read. "
                "Fit again on files that stay as they are, or persist() the frame first."
            )
        read.append((names, i, checksum))
    return read, _through(frame, job.steps[1:])


def _through(value: Any, steps: Sequence[Callable[[Any], Any]]) -> Any:
    """None, if the partition has no rows, or loses them all on the way."""
    for step in steps:
        if value is None or (isinstance(value, Sized) and not len(value)):
            return None
        value = step(value)
    return value


def _checksum(frame: Frame, names: Sequence[str]) -> int:
    """It ignores the order of the rows, which a shuffle does not keep, but nothing else."""
    columns = []
    for column in (frame.columns[name] for name in names):
        is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub"
        values = (
            column if is_plain else pd.util.hash_pandas_object(column, index=False)
        ).to_numpy()
        columns.append(values.view(f"u{values.itemsize}"))
    total = len(frame)
    for start in range(0, len(frame), 2**15):
        mixed = np.ones(min(2**15, len(frame) - start), np.uint64)
        for values in columns:
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed += values[start : start + 2**15]
        total += int(mixed @ (mixed >> np.uint64(31) | np.uint64(1)))
    return total % 2**64


def _merge(
    merge: Callable[[Any, Any], Any], *outcomes: tuple[list[Any], Any]
) -> tuple[list[Any], Any]:
    values = [value for _, value in outcomes if value is not None]
    return [item for read, _ in outcomes for item in read], reduce(
        merge, values
    ) if values else None


def _piece(outcome: tuple[list[Any], Any], meta: Any) -> Any:
    return meta if outcome[1] is None else outcome[1]


def _compute(root: Any, leaves: Sequence[Any]) -> Any:
    """With a progress bar, if it takes long."""
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    with tqdm(total=len(leaves), unit="partition", delay=3, leave=False) as bar:
        if client is None:
            ticks = [dask.delayed(bool, pure=False)(leaf) for leaf in leaves]
            keys = {tick.key for tick in ticks}
            on_task = (None, None, None, lambda key, *_: bar.update(key in keys), None)
            return dask.compute(root, *ticks, callbacks=[on_task])[0]
        # Watching the leaves themselves would keep their values in the workers' memory.
        result, *ticks = client.compute(
            [root, *(dask.delayed(bool, pure=False)(leaf) for leaf in leaves)]
        )
        for tick in sys.modules["distributed"].as_completed(ticks):
            if tick.status == "error":
                break
            bar.update()
        return result.result()
