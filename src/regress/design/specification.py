"""Everything that the user said about a model, bound to the data but not yet evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from regress.data.inputs import open_source
from regress.data.source import Source
from regress.data.subset import Subset
from regress.design.formula import Formula, parse
from regress.design.scope import Scope
from regress.errors import RegressError, choose


@dataclass(frozen=True)
class Specification:
    """`weights`, `time` and `unit` are names in `source`."""

    formula: Formula
    source: Source
    scope: Scope
    subset: Subset | None = None
    weights: str | None = None
    weight_type: str = "analytic"
    missing: str = "drop"
    time: str | None = None
    unit: str | None = None
    memory: Mapping[str, dict[Any, Any]] | None = None  # what transforms have learnt elsewhere

    @classmethod
    def of(
        cls,
        text: str | Formula,
        data: Any,
        caller: Mapping[str, Any],
        subset: Any = None,
        weight_type: str = "analytic",
        missing: str = "drop",
        **columns: Any,
    ) -> "Specification":
        """`caller` has the names that the user's code can see; `columns`: weights, time, unit."""
        source = open_source(data)
        formula = text if isinstance(text, Formula) else parse(text, source.names)
        if subset is not None:
            source, subset = Subset.of(subset, source, caller)
        names: dict[str, Any] = {}
        for role, column in columns.items():
            if column is not None:
                source, names[role] = source.attach(role, column)
        factors = formula.factors + formula.absorbed
        source, scope = Scope.bind(factors, source, caller, names.get("time"), names.get("unit"))
        weight_type = choose("weight_type", weight_type, ("analytic", "frequency", "sampling"))
        if weight_type != "analytic" and "weights" not in names:
            raise RegressError(f"weight_type={weight_type!r} needs weights=.")
        missing = choose("missing", missing, ("drop", "raise", "indicator"))
        return cls(
            formula, source, scope, subset, weight_type=weight_type, missing=missing, **names
        )

    def on(self, source: Source) -> "Specification":
        return self if source is self.source else replace(self, source=source)

    @property
    def columns(self) -> list[str]:
        """All that the model reads from the source."""
        roles = [name for name in (self.weights, self.time, self.unit) if name is not None]
        return [*self.scope.columns.values(), *(self.subset.columns if self.subset else ()), *roles]
