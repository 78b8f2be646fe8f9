"""`missing="indicator"`: fill the regressors' gaps, and add terms that mark them.

Each factor is filled with its own mean. A term that holds a filled factor brings the same term
with the indicator in its place, so that no slope depends on the value that was filled in.
"""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from regress.data.columns import gaps
from regress.data.labels import Labels, examples
from regress.data.rows import Rows
from regress.design.factors import Factor, Term
from regress.design.formula import Formula
from regress.design.variables import Evaluator
from regress.errors import RegressError
from regress.numerics import Bools, Floats, Ints


def patterns_of(holes: Bools) -> tuple[Ints, Ints]:
    """From a row of gaps for each variable: a code for each pattern, and a column that has it."""
    cells = Labels.of(np.zeros(holes.shape[1], np.intp))
    gappy = holes[holes.any(axis=1)].view(np.uint8)
    for start in range(0, len(gappy), 8):
        byte = sum(own << bit for bit, own in enumerate(gappy[start : start + 8]))
        cells = Labels.of(cells.codes * 256 + byte).compact()
    return cells.codes, examples(cells.codes, len(cells.levels))


@dataclass(frozen=True)
class Gaps:
    """Which of some factors are missing together, among the rows that a fit can use."""

    patterns: Counter[bytes]  # a byte for each factor, and the rows with that pattern
    sums: Mapping[str, Floats]  # of each numeric factor's values, and last of their weights

    @classmethod
    def of(cls, rows: Rows, factors: Sequence[Factor]) -> "Gaps":
        if not len(rows):
            return cls(Counter(), {})
        weights, holes, sums = rows.weights_or_ones, np.empty((len(factors), len(rows)), bool), {}
        for missing, name in zip(holes, (factor.label for factor in factors), strict=True):
            if name in rows.labels:
                missing[:] = rows.codes(name) < 0
            else:
                values = rows.values(name).reshape(len(rows), -1)
                missing[:] = gaps(values)
                total = weights @ np.where(np.isfinite(values), values, 0)
                sums[name] = np.append(total, weights @ ~missing)
        codes, example = patterns_of(holes)
        patterns = (own.tobytes() for own in holes[:, example].T)
        return cls(Counter(dict(zip(patterns, np.bincount(codes).tolist(), strict=True))), sums)

    def __add__(self, other: "Gaps") -> "Gaps":
        sums = {n: self.sums.get(n, 0) + other.sums.get(n, 0) for n in {**self.sums, **other.sums}}
        return Gaps(self.patterns + other.patterns, sums)  # type: ignore[arg-type]


def fillable(formula: Formula) -> list[Factor]:
    """The exogenous regressors. An indicator for any other would change its role."""
    return list(dict.fromkeys(factor for term in formula.exogenous for factor in term.factors))


def with_indicators(
    formula: Formula, evaluator: Evaluator, found: Gaps
) -> tuple[Formula, Evaluator, dict[str, int]]:
    """The formula with its indicators, an evaluator that fills, and the rows filled by factor."""
    factors = fillable(formula)
    table = np.array([list(pattern) for pattern in found.patterns], bool)
    masks = {factor: table[:, j] for j, factor in enumerate(factors) if table[:, j].any()}
    for factor in (factor for factor, mask in masks.items() if mask.all()):
        raise RegressError(
            f"{factor.label} is missing in every row used. Remove it from the formula."
        )

    merged: dict[bytes, list[Factor]] = {}
    for factor in (factor for factor in masks if factor.label in found.sums):
        merged.setdefault(masks[factor].tobytes(), []).append(factor)
    variables, sources = dict(evaluator.scope.variables), {}
    indicators: dict[Factor, Factor] = {}
    for group in merged.values():
        read = tuple(dict.fromkeys(name for f in group for name in variables[f.label]))
        first = variables[group[0].label]
        is_plain = len(first) == 1 and group[0].label not in evaluator.scope.shifted
        name = f"{first[0]}_missing"
        name = name if is_plain and name not in sources else f"{group[0].label}_missing"
        if name in variables:
            raise RegressError(f"The indicator {name} would clash with a regressor. Rename that.")
        variables[name], sources[name] = read, tuple(group)
        indicators |= dict.fromkeys(group, Factor(name, ast.Constant(0.0)))

    # A categorical's level for "missing" is an indicator already.
    marked = {
        masks[f].tobytes(): f
        for f in masks
        if f not in indicators and Term((f,)) in formula.exogenous
    }

    for name, group_ in sources.items():
        if (categorical := marked.get(masks[group_[0]].tobytes())) is not None:
            sources[name] = (*group_, categorical)

    def expanded(terms: tuple[Term, ...]) -> tuple[Term, ...]:
        added: dict[object, Term] = {}
        for term in terms:
            for stand_in, rest, mask in _stand_ins(term, indicators, masks):
                if rest or mask.tobytes() not in marked:
                    key = (mask.tobytes(), frozenset(rest))
                    added.setdefault(key, Term((*stand_in, *rest)))
        return (*terms, *added.values())

    fills = {name: total[:-1] / total[-1] for name, total in found.sums.items() if total[-1]}
    filled = {
        f.label: int(mask @ np.array(list(found.patterns.values()))) for f, mask in masks.items()
    }
    evaluator = replace(
        evaluator,
        scope=replace(evaluator.scope, variables=variables),
        fills={name: fills.get(name) for name in filled},
        indicators=sources,
    )
    parts = {
        part: expanded(getattr(formula, part))
        for part in ("exogenous", "endogenous", "instruments")
    }
    return replace(formula, **parts), evaluator, filled  # type: ignore[arg-type]


def _stand_ins(
    term: Term, indicators: Mapping[Factor, Factor], masks: Mapping[Factor, Bools]
) -> Iterator[tuple[tuple[Factor, ...], list[Factor], Bools]]:
    """For each set of the term's factors that go missing together: their indicators, the rest."""
    gappy = [factor for factor in term.factors if factor in indicators]
    for size in range(1, len(gappy) + 1):
        for chosen in combinations(gappy, size):
            mask = np.logical_and.reduce([masks[factor] for factor in chosen])
            # A factor that is missing in all of those rows is a constant there.
            rest = [f for f in term.factors if f not in masks or not masks[f][mask].all()]
            if mask.any():
                yield tuple(dict.fromkeys(indicators[factor] for factor in chosen)), rest, mask
