"""A fit on Parquet files through Dask, beside the time that Dask takes to read and sum them.

python -m benchmarks.larger_than_memory [--rows 100_000_000] [--folder DIR]
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import regress as rg
from benchmarks.harness import optional

dd = optional("dask.dataframe")

ROWS_PER_FILE = 1_000_000
REGRESSORS = [f"x{j}" for j in range(1, 10)]


def write(folder: Path, rows: int) -> None:
    for i in range(rows // ROWS_PER_FILE):
        if not (file := folder / f"{i:05}.parquet").exists():
            rng = np.random.default_rng(i)
            x = {name: rng.standard_normal(ROWS_PER_FILE) for name in REGRESSORS}
            noise = rng.standard_normal(ROWS_PER_FILE) * (1 + np.abs(x["x1"]))
            pd.DataFrame({"y": 1 + sum(x.values()) + noise, **x}).to_parquet(file)


def read_and_sum(files: list[str]) -> None:
    dd.read_parquet(files).sum().compute()


def fit(files: list[str]) -> None:
    result = rg.ols("y ~ " + " + ".join(REGRESSORS), dd.read_parquet(files)).fit(cov_type="HC1")
    if not (abs(result.params - 1) < 6 * result.bse).all():
        raise AssertionError(f"The true coefficients are all 1:\n{result.summary()}")


def measure(task, files: list[str]) -> tuple[float, float]:
    """The best of two runs in seconds, and the process's peak memory in GB."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        task(files)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return min(times), peak / (1e9 if sys.platform == "darwin" else 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--folder", type=Path, help="keep the files here: 0.1 GB a million rows")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = options.folder or Path(scratch), []
        write(folder, options.rows)
        for size in options.rows // 10, options.rows:
            files = sorted(map(str, folder.glob("*.parquet")))[: max(size // ROWS_PER_FILE, 1)]
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                (base, _), (ours, peak) = pool.map(measure, (read_and_sum, fit), (files, files))
            rows.append(
                (
                    f"{size:,}",
                    f"{base:.1f} s",
                    f"{ours:.1f} s",
                    f"{ours / base:.1f}×",
                    f"{peak:.2f} GB",
                )
            )
    columns = ("Rows", "Read and sum", "Fit, HC1", "Ratio (at most 3.5)", "Peak memory (at most 2)")
    print(rg.Table(columns, [rows]).to_markdown())


if __name__ == "__main__":
    main()
