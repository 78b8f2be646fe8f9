"""Which regressors nearly determine which, and whether it does any harm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regress.diagnostics.collinearity import HIGH_INDEX, HIGH_VIF, Regressors
from regress.errors import listing
from regress.inference.hypotheses import in_words
from regress.numerics import Floats, Ints

_SLACK = 2  # how many times the least unexplained variance a short equation may leave
_LEVEL = 100  # the uncentred VIF of a column that is close to a multiple of the constant


@dataclass(frozen=True)
class NearDependency:
    """The first of `names` is nearly a combination of the rest.

    It is harmless if it comes only of how the model is written: x beside its square or in an
    interaction, the dummies of one categorical, or a column whose mean is far from zero.
    """

    names: tuple[str, ...]
    terms: tuple[str, ...]
    harmless: bool
    description: str


def near_dependencies(regressors: Regressors) -> list[NearDependency]:
    """Set aside columns one by one until no VIF is high. The harmful come first.

    Products and powers go before their ingredients, or they would hide a dependency among those.
    """
    design, (columns, root, gradient) = regressors.design, regressors.centred
    term_of = {j: term for term, own in design.terms.items() for j in own}
    terms = [term_of[j] for j in columns]
    read = design.evaluator.scope.variables
    variables = [{v for name in term.names for v in read.get(name, (name,))} for term in terms]
    degrees = np.array([sum(2 - factor.is_column / 2 for factor in t.factors) for t in terms])
    sizes = np.linalg.norm(root, axis=0)
    root, gradient = root / sizes, gradient * sizes[:, None]
    left, found = np.ones(len(columns), bool), []
    while (high := left & ((vifs := (gradient**2).sum(axis=1)) > HIGH_VIF)).any():
        high &= degrees == degrees[high].max()
        pivot = np.flatnonzero(high & (vifs >= vifs[high].max() / _SLACK))[-1]
        left[pivot], others = False, np.flatnonzero(left & (np.arange(len(left)) != pivot))
        relatives = np.array([j for j in others if variables[j] <= variables[pivot]], np.intp)
        goal = _SLACK / vifs[pivot]
        members, remainder = _explain(root, pivot, relatives, goal)
        if not (harmless := bool(remainder <= goal)):
            members, remainder = _explain(root, pivot, others, goal)
        slopes = np.linalg.lstsq(root[:, members], root[:, pivot], rcond=0)[0]
        involved = [pivot, *members]
        words = _equation(regressors, columns[involved], slopes * sizes[pivot] / sizes[members])
        fit = f"= {1 - remainder:.3f}" if remainder > 1e-3 else "> 0.999"
        found.append(
            NearDependency(
                tuple(design.names[j] for j in columns[involved]),
                tuple(dict.fromkeys(terms[j].label for j in involved)),
                harmless,
                f"{words} (R² {fit})",
            )
        )
        gradient -= np.outer(gradient @ gradient[pivot] / vifs[pivot], gradient[pivot])
    if 0 in design.reported and left.any():
        levels = vifs * (regressors.conditioned.moments.norms[columns] / sizes) ** 2
        least = _LEVEL if found else min(_LEVEL, levels[left].max())
        flat = np.flatnonzero(left & (levels >= least))
        if len(flat) and regressors.decomposition().index[-1] > HIGH_INDEX:
            names = tuple(design.names[j] for j in columns[flat])
            words = f"the intercept is close to a multiple of {listing(names)}"
            found.append(
                NearDependency(
                    ("Intercept", *names),
                    ("Intercept", *dict.fromkeys(terms[j].label for j in flat)),
                    True,
                    f"{words}, whose values lie far from zero",
                )
            )
    return sorted(found, key=lambda dependency: dependency.harmless)


def _explain(root: Floats, column: int, candidates: Ints, goal: float) -> tuple[list[int], float]:
    """Add the best candidate until the share of the column that is left is at most `goal`."""
    rest, pool, chosen = root[:, column], root[:, candidates], []
    while len(candidates) and rest @ rest > goal:
        pool = pool / np.linalg.norm(pool, axis=0)
        best = np.abs(rest @ pool).argmax()
        chosen.append(int(candidates[best]))
        unit, pool, candidates = (
            pool[:, best],
            np.delete(pool, best, 1),
            np.delete(candidates, best),
        )
        rest, pool = rest - unit * (unit @ rest), pool - np.outer(unit, unit @ pool)
    return sorted(chosen), float(rest @ rest)


def _equation(regressors: Regressors, columns: Ints, slopes: Floats) -> str:
    design, moments = regressors.design, regressors.conditioned.moments
    name, *others = (design.names[j] for j in columns)
    given = ", given the fixed effects" * bool(design.formula.effects)
    if len(others) > 6:
        terms: Sequence[str] = [
            t.label for t, own in design.terms.items() if {*own} & {*columns[1:]}
        ]
        return f"{name} is nearly a combination of {listing(terms, 8)}{given}"
    is_centred = len(regressors.centred[0]) < len(regressors.kept)
    offset = moments.means[columns] @ np.append(1, -slopes) if is_centred and not given else 0
    return f"{name} ≈ {in_words(np.append(slopes, offset), (*others, ''), 3)}{given}"
