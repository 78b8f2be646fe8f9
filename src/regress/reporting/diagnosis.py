"""One report on the six assumptions of least squares and the three data problems."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from regress.errors import RegressError, suggest
from regress.inference.tests import Test
from regress.tables import Table, Tabular


@dataclass(frozen=True)
class Finding:
    """What the data say of one assumption or data problem.

    `status` is "problem", "handled" (by the fit's covariance), "minor", "none found",
    "not tested" or "untestable".
    """

    status: str
    evidence: str
    consequence: str = ""
    remedy: str = ""
    tests: Mapping[str, Test] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Diagnosis(Tabular):
    """A `Finding` for each topic, as in `report["homoskedasticity"]`."""

    findings: Mapping[str, Finding]
    alpha: float
    _title: str

    def __getitem__(self, topic: str) -> Finding:
        if (key := topic.casefold()) not in self.findings:
            raise RegressError(f"There is no topic {topic!r}. {suggest(topic, self.findings)}")
        return self.findings[key]

    @property
    def problems(self) -> list[str]:
        """The topics that call for action."""
        return [topic for topic, own in self.findings.items() if own.status == "problem"]

    @property
    def tests(self) -> dict[str, Test]:
        """Every test that was run, under its name in `regress.assumptions`."""
        return {name: test for own in self.findings.values() for name, test in own.tests.items()}

    def tidy(self) -> pd.DataFrame:
        """A row for each topic."""
        rows = [
            (t, f.status, f.evidence, f.consequence, f.remedy) for t, f in self.findings.items()
        ]
        return pd.DataFrame(rows, columns=["topic", "status", "evidence", "consequence", "remedy"])

    def as_table(self) -> Table:
        sections = []
        for number, (topic, own) in enumerate(self.findings.items(), start=1):
            name = f"{number}. {topic.capitalize()}" if number <= 6 else topic.capitalize()
            status = own.status.upper() if own.status == "problem" else own.status.capitalize()
            rest = {"Effect": own.consequence, "Remedy": own.remedy}
            sections.append(
                [
                    (name, f"{status}. {own.evidence}"),
                    *(("", f"{label}: {text}") for label, text in rest.items() if text),
                ]
            )
        note = (
            f"Each test is at the {100 * self.alpha:g}% level. Finding nothing does not prove an "
            "assumption, and a large sample rejects departures too small to matter."
        )
        facts = [("To look into", ", ".join(self.problems) or "nothing that these tests can see")]
        return Table(("", ""), sections, self._title, facts, [note])
