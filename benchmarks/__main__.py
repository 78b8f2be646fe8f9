"""Run the jobs and print Markdown tables. The exit status is 1 if any numbers disagree."""

import argparse
import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

import benchmarks
from benchmarks.harness import Absent, Job, best_time, difference, memory_ratio
from regress.tables import Table

# A job is not run at a size where its peers or its data promise to exceed these.
MOST_SECONDS = 30
MOST_BYTES = 2e9


@dataclass(frozen=True)
class Run:
    """One job at one size."""

    rows: int
    size: float  # of the data, in bytes
    seconds: float
    peers: dict[str, float]  # the fastest first
    target: float | None
    memory: str

    @property
    def ratio(self) -> str:
        if not self.peers:
            return ""
        ratio = min(self.peers.values()) / self.seconds
        return f"{ratio:.1f}×{' (missed)' if ratio < (self.target or 0) else ''}"

    def contenders(self, rows: int) -> list[str]:
        """The peers worth waiting for on more rows, where a slower one may overtake."""
        growth = rows / self.rows
        if self.size * growth > MOST_BYTES:
            return []
        return [name for name, seconds in self.peers.items() if seconds * growth <= MOST_SECONDS]


@dataclass
class Report:
    sizes: list[int]
    disagreements: list[str] = field(default_factory=list)
    notes: set[str] = field(default_factory=set)

    def table(self, title: str, jobs: list[Job]) -> str:
        sizes = [f"{rows:,} rows" for rows in self.sizes]
        columns = ["Job", "Rows", "regress", "Fastest peer", "Ratio", "Target", "Memory", *sizes]
        rows = [self.row(job) for job in jobs]
        filled = [own for own in zip(columns, *rows, strict=True) if any(own[1:])]
        header, *body = zip(*filled, strict=True)
        return f"## {title}\n\n{Table(header, [body]).to_markdown()}\n"

    def row(self, job: Job) -> list[str]:
        own = self.run(job, job.rows)
        fastest = [f"{name} {duration(seconds)}" for name, seconds in own.peers.items()][:1]
        target = f"{job.target:g}×" if job.target else ""
        cells = [job.name, f"{job.rows:,}", duration(own.seconds), "".join(fastest), own.ratio]
        return [*cells, target, own.memory, *self.at_other_sizes(job, own)]

    def at_other_sizes(self, job: Job, largest: Run) -> Iterator[str]:
        job = replace(job, target=min(job.target or 2, 2), memory=None)
        for rows in self.sizes:
            names = [] if job.is_one_size or rows > job.most_rows else list(largest.peers)
            if names and rows > largest.rows:
                names = largest.contenders(rows)
            if not names:
                yield ""
                continue
            run = self.run(replace(job, peers={name: job.peers[name] for name in names}), rows)
            largest = run if rows > largest.rows else largest
            yield run.ratio

    def run(self, job: Job, rows: int) -> Run:
        data, what = job.data(rows), f"{job.name}, {rows:,} rows"
        ours = best_time(job.regress, data)
        times, gaps = {}, {}
        for name, tool in job.peers.items():
            try:
                theirs = best_time(tool, data)
            except Absent as absent:
                self.notes.add(f"Not installed: {absent}.")
                continue
            except Exception as error:  # a peer that cannot do the job is a finding, not a stop
                self.notes.add(f"Failed: {name} on {what} ({type(error).__name__}).")
                continue
            times[name] = theirs.seconds
            if job.tolerance is not None and theirs.result is not None:
                gaps[name] = difference(ours.result, theirs.result, job.is_centred)
                if gaps[name] > job.tolerance:
                    self.disagreements.append(f"DISAGREES: {name} on {what}, {gaps[name]:.0e}.")
        memory = ""
        if job.memory is not None:
            used = memory_ratio(job.regress, data)
            memory = f"{used:.2f}×{' (missed)' if used > job.memory else ''}"
        size = data.memory_usage().sum() if isinstance(data, pd.DataFrame) else 0
        peers = dict(sorted(times.items(), key=lambda item: item[1]))
        run = Run(rows, size, ours.seconds, peers, job.target, memory)
        others = ", ".join(f"{name} {duration(seconds)}" for name, seconds in peers.items())
        gap = f"differ by {max(gaps.values()):.0e}" if gaps else "not compared"
        print(what, duration(ours.seconds), run.ratio, others, gap, sep=" | ", file=sys.stderr)
        return run


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def find_jobs(texts: list[str]) -> Iterator[tuple[str, list[Job]]]:
    """Each module's title, with those of its jobs that match."""
    for name in benchmarks.MODULES:
        module = importlib.import_module(f"benchmarks.{name}")
        jobs = [
            job
            for job in module.JOBS
            if any(text.casefold() in f"{name} {job.name}".casefold() for text in texts or [""])
        ]
        if jobs:
            yield module.TITLE, jobs


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("filter", nargs="*", help="parts of jobs' or modules' names")
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[], help="also run at these sizes, against 2×"
    )
    options = parser.parse_args()
    found = list(find_jobs(options.filter))
    if not found:
        parser.error(f"no job matches {options.filter!r}")
    report = Report(sorted(options.rows))
    for title, jobs in found:
        print(report.table(title, jobs), flush=True)
    print(*sorted(report.notes), *report.disagreements, sep="\n")
    return bool(report.disagreements)


if __name__ == "__main__":
    sys.exit(main())
