"""Which regressors nearly determine which, and whether it does any harm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regress.data.rows import Rows
from regress.design.design import Design
from regress.design.factors import Term
from regress.diagnostics.collinearity import HIGH_INDEX, HIGH_VIF, Regressors
from regress.errors import listing
from regress.inference.hypotheses import in_words
from regress.numerics import Floats, Ints

_SLACK = 2  # how many times the least unexplained variance a short equation may leave
_LEVEL = 100  # the uncentred VIF of a column that is close to a multiple of the constant
_MAX_TRIPLES = 10**7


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
    variables = [ingredients(term, design) for term in terms]
    # A plain column ranks below an expression, and that below any interaction.
    degrees = np.array([sum(1.5 if factor.is_column else 2 for factor in t.factors) for t in terms])
    sizes = np.linalg.norm(root, axis=0)
    root, gradient = root / sizes, gradient * sizes[:, None]
    suspects = np.flatnonzero((gradient**2).sum(axis=1) > HIGH_VIF)
    for j, a, b in _products(regressors, columns, suspects[degrees[suspects] <= 2]):
        variables[j] |= variables[a] | variables[b]
        degrees[j] = degrees[a] + degrees[b]
    left, found = np.ones(len(columns), bool), []
    while (high := left & ((vifs := (gradient**2).sum(axis=1)) > HIGH_VIF)).any():
        high &= degrees == degrees[high].max()
        pivot = np.flatnonzero(high & (vifs >= vifs[high].max() / _SLACK))[-1]
        left[pivot], others = False, np.flatnonzero(left & (np.arange(len(left)) != pivot))
        own, goal = variables[pivot], _SLACK / vifs[pivot]
        family = own.union(*(variables[j] for j in others if own <= variables[j]))
        relatives = others[[variables[j] <= family for j in others]]
        members, remainder = _explain(root, pivot, relatives, goal)
        # It is harmless if one of the columns is built from all the others' variables.
        used = [own, *(variables[j] for j in members)]
        harmless = remainder <= goal and set.union(*used) in used
        if remainder > goal:
            members, remainder = _explain(root, pivot, others, goal)
        slopes = np.linalg.lstsq(root[:, members], root[:, pivot], rcond=0)[0]
        involved = [pivot, *members]
        words = _equation(regressors, columns[involved], slopes * sizes[pivot] / sizes[members])
        fit = f"= {1 - remainder:.3f}" if remainder > 1e-3 else "> 0.999"
        found.append(
            NearDependency(
                tuple(design.names[j] for j in columns[involved]),
                tuple(dict.fromkeys(terms[j].label for j in involved)),
                bool(harmless),
                f"{words} (R² {fit})",
            )
        )
        gradient -= np.outer(gradient @ gradient[pivot] / vifs[pivot], gradient[pivot])
    if 0 in design.reported and left.any():
        levels = vifs * (regressors.conditioned.moments.norms[columns] / sizes) ** 2
        least = _LEVEL if found else min(_LEVEL, levels[left].max())
        flat = np.flatnonzero(left & (levels >= least))
        if len(flat) and regressors.condition_index > HIGH_INDEX:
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


def ingredients(term: Term, design: Design) -> set[str]:
    """The variables of which a term is a power or a product. A function of several is a new one."""
    read = design.evaluator.scope.variables
    return {read[name][0] if len(read.get(name, ())) == 1 else name for name in term.names}


def _products(regressors: Regressors, columns: Ints, suspects: Ints) -> Iterator[tuple[int, ...]]:
    """Suspects that were computed beforehand as a multiple of a·b, to judge by a few rows."""
    design = regressors.design

    def few(rows: Rows) -> Floats:
        return design.block(rows, slice(0, len(rows), len(rows) // 128 + 1)).to_array()[:, columns]

    if not 0 < len(suspects) * len(columns) ** 2 <= _MAX_TRIPLES:
        return
    values = regressors.conditioned.matrix.sample.parts.first(few)
    assert values is not None
    squares = (values**2).T @ values**2
    for j in suspects:
        column = values[:, j]
        if len(np.unique(column)) > 2:  # a dummy is its own square
            match = ((values.T * column) @ values) ** 2 / np.where(squares, squares, np.inf)
            match[j] = match[:, j] = 0
            a, b = np.unravel_index(match.argmax(), match.shape)
            is_varied = np.ptp(values[:, [a, b]], axis=0).all()
            if is_varied and match[a, b] > (1 - 1e-13) * (column @ column):
                yield int(j), int(a), int(b)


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
    parts = moments.means[columns] * np.append(1, -slopes) * (is_centred and not given)
    offset = parts.sum() if abs(parts.sum()) > 1e-9 * abs(parts[0]) else 0
    return f"{name} ≈ {in_words(np.append(slopes, offset), (*others, ''), 3)}{given}"
