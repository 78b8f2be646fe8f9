"""Models side by side, as a journal prints them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from regress.design.design import Design
from regress.design.sample import Sample
from regress.errors import RegressError, suggest
from regress.inference.estimates import Estimates
from regress.inference.names import squeeze
from regress.tables import Cell, Number

T = TypeVar("T")
Pattern: TypeAlias = str | re.Pattern[str]
Selection: TypeAlias = Pattern | Iterable[Pattern] | None

BENEATH = {
    "se": "Standard errors in parentheses.",
    "t": "t statistics in parentheses.",
    "p": "p-values in parentheses.",
    "ci": "{:g}% confidence intervals in brackets.",
}


@dataclass(frozen=True)
class Column:
    """All that a table or a plot of several models needs of one."""

    estimates: Estimates
    terms: Mapping[str, Sequence[str]]
    response: str = ""
    method: str = ""
    sample: Sample | None = None
    facts: Mapping[str, Cell] = field(default_factory=dict)
    statistics: Mapping[str, Cell] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, estimates: Estimates, design: Design | None = None) -> "Column":
        """Coefficients, given their `design`; or any other estimates."""
        if design is None:
            terms = {t: [estimates.names[j] for j in own] for t, own in estimates.terms.items()}
            return cls(estimates, terms)
        terms = {t.label: [design.names[j] for j in own] for t, own in design.terms.items()}
        if design.formula.effects:
            terms.pop("Intercept", None)
        return cls(estimates, terms, design.formula.response.label)


class Catalogue:
    """The coefficients of all the columns, and the ways in which a user may name them."""

    def __init__(self, columns: Sequence[Column]) -> None:
        present = dict.fromkeys(name for column in columns for name in column.estimates.names)
        self.names = list(present)
        self._known: dict[str, list[str]] = {}
        for column in columns:
            for term, own in column.terms.items():
                if reported := [name for name in own if name in present]:
                    self._known.setdefault(term, []).extend(reported)
        self._known |= {name: [name] for name in self.names}

    def find(self, option: str, selection: Selection) -> list[str]:
        found = (name for one in listed(selection) for name in self._matches(option, one))
        return list(dict.fromkeys(found))

    def choose(self, keep: Selection, drop: Selection, order: Selection = None) -> list[str]:
        """Those in `order` first, and then as `keep` or the models have them."""
        kept = self.names if keep is None else self.find("keep", keep)
        chosen = set(kept) - set(self.find("drop", drop))
        return [name for name in dict.fromkeys(self.find("order", order) + kept) if name in chosen]

    def _matches(self, option: str, pattern: Pattern) -> list[str]:
        if isinstance(pattern, re.Pattern):
            found = [name for name in self.names if pattern.search(name)]
        elif isinstance(pattern, str) and pattern in self._known:
            return self._known[pattern]
        else:
            key = squeeze(str(pattern))
            found = [name for k, own in self._known.items() if squeeze(k) == key for name in own]
        if not found:
            raise RegressError(
                f"In {option}=, {pattern!r} names no coefficient or term. "
                f"{suggest(pattern, self._known)} For a pattern, pass re.compile(...)."
            )
        return found


@dataclass(frozen=True)
class Style:
    """How a coefficient is printed."""

    below: str | None
    stars: Sequence[float]
    digits: int
    alpha: float

    def rows(
        self, columns: Sequence[Column], names: Sequence[str], labels: Sequence[str]
    ) -> tuple[list[list[Cell]], list[list[Cell]]]:
        """The rows as they are shown, and as a frame holds them: labelled, a number to a cell."""
        entries = [dict(self._entries(column.estimates)) for column in columns]
        parts = {"ci": ["low", "high"], None: []}.get(self.below, [str(self.below)])
        shown: list[list[Cell]] = []
        records: list[list[Cell]] = []
        for name, label in zip(names, labels, strict=True):
            cells = [[*own.get(name, ()), "", "", ""] for own in entries]
            stubs = [label, *(f"{label} ({part})" for part in parts)]
            lines = [[stub, *(own[i] for own in cells)] for i, stub in enumerate(stubs)]
            records += lines
            shown.append(lines[0])
            if self.below == "ci":
                shown.append(["", *(own[1] and f"[{own[1]}, {own[2]}]" for own in cells)])
            elif self.below:
                shown.append(["", *lines[1][1:]])
        return shown, records

    @property
    def legend(self) -> list[str]:
        marks = ", ".join(f"{'*' * i} p < {level:g}" for i, level in enumerate(self.stars, 1))
        beneath = BENEATH.get(self.below or "", "")
        if self.below == "ci":
            beneath = beneath.format(100 * (1 - self.alpha))
        return [note for note in (beneath, marks) if note]

    def _entries(self, own: Estimates) -> Iterator[tuple[str, list[Cell]]]:
        pvalues = np.atleast_1d(own.pvalue)
        marks = (pvalues[:, None] < np.array(self.stars)).sum(axis=1)
        if self.below == "ci":
            beneath = own.conf_int(self.alpha)
        else:
            beneath = {"t": own.tvalue, "p": pvalues}.get(self.below or "", own.errors)[:, None]
        if self.below != "se" and np.isnan(own.variance.df):
            beneath = beneath[:, :0]
        style = {"t": "statistic", "p": "p"}.get(self.below or "", "estimate")
        template = "{}" if self.below == "ci" else "({})"
        digits = self.digits if style == "estimate" else None
        lines = zip(own.names, own.values.tolist(), marks, beneath.tolist(), strict=True)
        for name, value, stars, others in lines:
            if np.isnan(value):
                yield name, ["omitted"]
            else:
                estimate = Number(value, "estimate", "{}" + "*" * stars, self.digits)
                yield name, [estimate, *(Number(x, style, template, digits) for x in others)]


def listed(given: Any) -> list[Any]:
    """An option that takes none, one or several."""
    if given is None:
        return []
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def as_dict(option: str, given: Mapping[str, T] | None) -> dict[str, T]:
    if given is not None and not hasattr(given, "items"):
        raise RegressError(f"{option}= takes a dict by name, not a {type(given).__name__}.")
    return {} if given is None else {str(name): value for name, value in given.items()}


def relabel(names: Sequence[str], labels: Mapping[str, str] | None) -> list[str]:
    """One set of labels serves all of a paper's tables, so those not used are no mistake."""
    labels = as_dict("labels", labels)
    loose = {squeeze(name): label for name, label in labels.items()}
    return [str(labels.get(name, loose.get(squeeze(name), name))) for name in names]
