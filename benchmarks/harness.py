"""How a job is declared, timed and checked."""

import gc
import importlib
import importlib.util
import os
import shutil
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

BUDGET = 0.6  # seconds of runs for each tool in each job
SLOW = 5.0  # a first run this long is the only one; a shorter one may be mostly warming up
TIMEOUT = 120  # seconds for R, some of whose methods take time as the square of the rows


class Absent(Exception):
    """A peer that is not installed."""


@dataclass(frozen=True)
class _AbsentModule:
    package: str

    def __getattr__(self, name: str) -> Any:
        raise Absent(self.package)


def optional(module: str) -> Any:
    """A peer's module. If it is not installed, each peer that touches it is skipped."""
    package = module.partition(".")[0]
    found = importlib.util.find_spec(package)
    return importlib.import_module(module) if found else _AbsentModule(package)


@dataclass(frozen=True)
class R:
    """R code that reads the frame `df` and ends in its numbers. `packages` are attached first."""

    code: str
    packages: str = ""


Tool = Callable[[Any], Any] | R


@dataclass(frozen=True)
class Job:
    """One task, from the data to the numbers that a user reads.

    Each tool returns those numbers, as an array or a tuple of arrays in the same order. A peer
    whose numbers are not comparable returns None, or NULL in R.

    Attributes:
        name: What is timed; the filter on the command line searches this and the module's name.
        data: Makes the input, given the number of rows. R peers need a pandas frame.
        rows: The number of rows at full scale.
        regress: The task in regress.
        peers: The task in each peer, by name.
        target: The fastest peer's time over that of regress, at least.
        tolerance: The largest relative difference in any number; None compares nothing.
        is_centred: Whether each column of the result scatters about zero. An entry near zero is
            then the remainder of a sum that cancels, so it is judged by its column's typical size.
        memory: The peak allocation of regress over the size of the input frame, at most.
        is_one_size: Whether `--rows` should skip it: its data are fixed, or grow as rows squared.
        most_rows: Beyond these, the peers run out of memory.
    """

    name: str
    data: Callable[[int], Any]
    rows: int
    regress: Callable[[Any], Any]
    peers: Mapping[str, Tool] = field(default_factory=dict)
    target: float | None = None
    tolerance: float | None = 1e-8
    memory: float | None = None
    is_one_size: bool = False
    most_rows: float = np.inf
    is_centred: bool = False


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Any


def best_time(tool: Tool, data: Any) -> Timing:
    if isinstance(tool, R):
        return _best_time_in_r(tool, data)
    gc.collect()
    times: list[float] = []
    while sum(times) < (SLOW if len(times) == 1 else BUDGET):
        start = time.perf_counter()
        result = tool(data)
        times.append(time.perf_counter() - start)
    return Timing(min(times), result)


def _best_time_in_r(tool: R, frame: pd.DataFrame) -> Timing:
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript:
        raise Absent("R")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_for_r(frame, folder)
        (folder / "job.R").write_text(tool.code, encoding="utf-8")
        script = Path(__file__).with_name("peer.R")
        command = [rscript, script, str(BUDGET), str(SLOW), *tool.packages.split()]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=TIMEOUT)
        if (folder / "absent").exists():
            raise Absent("R's " + (folder / "absent").read_text().strip())
        seconds, numbers = np.split(np.fromfile(folder / "result"), [1])
    return Timing(seconds.item(), numbers if numbers.size else None)


def _write_for_r(frame: pd.DataFrame, folder: Path) -> None:
    """Raw doubles, which are exact and quick to read; text and categories become factors."""
    kinds = []
    for position, (_, column) in enumerate(frame.items(), start=1):
        kind = {"f": "double", "i": "integer", "u": "integer", "b": "logical"}.get(
            column.dtype.kind
        )
        if kind is None:
            column = column.astype("category")
            levels = "".join(f"{level}\n" for level in column.cat.categories)
            (folder / f"{position}.levels").write_text(levels, encoding="utf-8")
            column = (column.cat.codes + 1).where(column.notna())
        column.to_numpy(dtype=float, na_value=np.nan).tofile(folder / str(position))
        kinds.append(kind or "factor")
    pd.DataFrame({"name": frame.columns, "kind": kinds}).to_csv(folder / "columns", index=False)


def difference(ours: Any, theirs: Any, is_centred: bool = False) -> float:
    """The largest relative difference; infinite if the sizes or the missing values differ."""
    a, b = _flat(ours), _flat(theirs)
    if a.shape != b.shape:
        return np.inf
    differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
    sizes = np.maximum(np.abs(a), np.abs(b))
    if is_centred:
        parts = map(np.abs, map(np.asarray, ours if isinstance(ours, tuple) else (ours,)))
        typical = tuple(np.broadcast_to(np.median(own, axis=0), own.shape) for own in parts)
        sizes = np.maximum(sizes, _flat(typical))
    gaps = np.abs(a - b)[differ] / sizes[differ]
    return float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0))


def _flat(result: Any) -> np.ndarray:
    """Matrices go column by column, as R stores them."""
    parts = result if isinstance(result, tuple) else (result,)
    return np.concatenate([np.asarray(part, dtype=float).ravel(order="F") for part in parts])


def memory_ratio(tool: Callable[[Any], Any], frame: pd.DataFrame) -> float:
    """The peak that Python and numpy allocate, over the size of the input."""
    tracemalloc.start()
    tool(frame)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / frame.memory_usage(deep=True).sum()
