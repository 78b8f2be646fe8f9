"""Run the jobs and print a Markdown table. The exit status is 1 if any numbers disagree."""

import argparse
import importlib
import pkgutil
import sys
from dataclasses import dataclass, field, replace

import benchmarks
from benchmarks.harness import Absent, Job, best_time, difference, memory_ratio
from regress.tables import Table

COLUMNS = (
    "Job",
    "regress",
    "Fastest peer",
    "Ratio",
    "Target",
    "Numbers differ by",
    "Other peers",
    "Memory",
)


@dataclass
class Report:
    rows: list[list[str]] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)

    def run(self, job: Job, rows: int) -> None:
        data = job.data(rows)
        ours = best_time(job.regress, data)
        times, gaps = {}, {}
        for name, tool in job.peers.items():
            try:
                theirs = best_time(tool, data)
            except Absent as absent:
                self.absent.add(str(absent))
                continue
            except Exception as error:  # a peer that cannot do the job is a finding, not a stop
                self.failures.append(f"Failed: {name} on {job.name} ({type(error).__name__}).")
                continue
            times[name] = theirs.seconds
            if job.tolerance is not None and theirs.result is not None:
                gaps[name] = difference(ours.result, theirs.result)
                if gaps[name] > job.tolerance:
                    self.disagreements.append(f"DISAGREES: {job.name}, {name}, {gaps[name]:.0e}.")

        peers = [f"{name} {duration(times[name])}" for name in sorted(times, key=times.get)]
        ratio = min(times.values()) / ours.seconds if times else None
        missed = ratio and job.target and ratio < job.target
        self.rows.append(
            [
                job.name,
                duration(ours.seconds),
                peers[0] if peers else "",
                f"{ratio:.1f}×" if ratio else "",
                f"{job.target:g}×{' (missed)' if missed else ''}" if job.target else "",
                f"{max(gaps.values()):.0e}" if gaps else "not compared",
                ", ".join(peers[1:]),
            ]
        )
        print(*self.rows[-1][:6], sep=" | ", file=sys.stderr)
        if job.memory is not None:
            used = memory_ratio(job.regress, data)
            self.rows[-1].append(f"{used:.2f}×{' (missed)' if used > job.memory else ''}")

    def to_markdown(self, title: str) -> str:
        skipped = [f"Not installed: {', '.join(sorted(self.absent))}."] if self.absent else []
        notes = [*skipped, *self.failures, *self.disagreements]
        return Table(COLUMNS, [self.rows], title, notes=notes).to_markdown()


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.2f} s"


def find_jobs(texts: list[str]) -> list[Job]:
    modules = [name for _, name, _ in pkgutil.iter_modules(benchmarks.__path__) if name[0] != "_"]
    return [
        job
        for module in modules
        for job in getattr(importlib.import_module(f"benchmarks.{module}"), "JOBS", ())
        if any(text.casefold() in f"{module} {job.name}".casefold() for text in texts or [""])
    ]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("filter", nargs="*", help="parts of jobs' or modules' names")
    parser.add_argument("--rows", type=int, help="run each job on this many rows, against 2×")
    options = parser.parse_args()
    jobs = find_jobs(options.filter)
    if not jobs:
        parser.error(f"no job matches {options.filter!r}")
    report = Report()
    for job in jobs:
        if options.rows is None:
            report.run(job, job.rows)
        elif job.peers and not job.is_one_size:
            report.run(replace(job, target=min(job.target or 2, 2), memory=None), options.rows)
    print(report.to_markdown(f"Every job on {options.rows:,} rows" if options.rows else ""))
    return bool(report.disagreements)


if __name__ == "__main__":
    sys.exit(main())
