"""Quantities averaged over the sample in one pass, or row by row, with their gradients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from regress.covariance.variance import Variance
from regress.data.columns import gaps
from regress.data.labels import examples
from regress.data.rows import Rows
from regress.design.matrix import add_each
from regress.effects.grid import Grid
from regress.effects.quantities import Quantity
from regress.effects.variables import RawVariable, narrowed, taken
from regress.errors import RegressError, count
from regress.estimation.fit import Fit
from regress.numerics import Bools, Floats, Ints
from regress.numerics.blocks import Block
from regress.numerics.distributions import t_critical


@dataclass(frozen=True)
class Averages:
    """For each quantity, along the first axis, and each cell of the grid, along the second."""

    values: Floats
    gradient: Floats
    estimable: Bools
    left_out: Floats  # by quantity: the rows with a gap in its variable, or in one that is set
    is_negative: bool  # whether some ratio divides by a prediction below zero


class _Term(NamedTuple):
    """Part of a quantity's gradient: rows of the design, each times a factor."""

    blocks: list[Block]  # working and then, to tell what is estimable, perhaps raw
    values: Floats
    factor: Floats | float = 1


def average(fit: Fit, quantities: Sequence[Quantity], grid: Grid, relative: bool) -> Averages:
    """With the fit's weights. A `relative` quantity is a change in the log of the prediction."""
    if relative and grid.at_means:
        return _ratio_of_averages(fit, quantities, grid)
    solution, width, shape = fit.solution, fit.design.width, (len(quantities), len(grid))

    def totals(rows: Rows) -> list[Floats]:
        sums = np.zeros((shape[0], 1 + bool(fit.dependencies), width, shape[1]))
        (values, weights), (left_out, negative) = np.zeros((2, *shape)), np.zeros((2, shape[0]))
        rows = taken(rows)
        for (_, is_fixed), places in _alike(quantities, rows, grid).items():
            own = _complete(rows, [quantities[q].variable for q in places], grid)[0]
            left_out[places] = len(rows) - len(own)
            own = _one_of_each(own, grid) if is_fixed and not relative else own
            for moved, codes, cells in grid.copies(own):
                size = cells.stop - cells.start
                weights[places, cells] = _sums(moved.weights_or_ones, codes, size)
                for q in places:
                    found = _totals(fit, quantities[q], relative, moved, codes, size)
                    sums[q, ..., cells], values[q, cells] = found[:2]
                    negative[q] += found[2]
        return [sums, values, weights, left_out, negative]

    sums, values, weights, left_out, negative = grid.groups.sample.parts.reduce(totals, add_each)
    with np.errstate(invalid="ignore"):  # a group may have no rows with a value
        means, values = sums.transpose(1, 0, 3, 2) / weights[..., None], values / weights
    estimable = solution.estimable(Block.of(means[-1].reshape(-1, width))).reshape(shape)
    gradient = means[0] @ solution.spread(solution.bread)
    return Averages(values, gradient, estimable | np.isnan(values), left_out, negative.any())


def by_row(
    fit: Fit,
    variance: Variance,
    quantity: Quantity,
    grid: Grid,
    relative: bool,
    alpha: float,
    rows: Rows,
) -> Floats:
    """The estimate, its error and its interval in each row; NaN where the variable is missing."""
    table = np.full((4, len(rows)), np.nan)
    rows, places = _complete(taken(rows), [quantity.variable], grid)
    whitener = fit.solution.spread(fit.solution.bread)
    for moved, _, _ in grid.copies(rows):
        for span, values, terms in _spans(fit, quantity, moved, relative):
            if not all(fit.solution.estimable(term.blocks[-1]).all() for term in terms):
                raise not_estimable(fit, quantity.name)
            gradient = np.add.reduce([(t.blocks[0] @ whitener).T * t.factor for t in terms]).T
            errors = variance.errors(gradient)
            margin = t_critical(alpha, variance.dof(gradient)) * errors
            table[:, places[span]] = values, errors, values - margin, values + margin
    return table.T


def not_estimable(fit: Fit, name: str) -> RegressError:
    reasons = "; ".join(list(fit.omitted.values())[:3])
    return RegressError(
        f"{name} is not estimable, because the regressors are collinear: {reasons}. Change the "
        "formula, or keep to combinations that occur in the data with at= or by=."
    )


def _totals(
    fit: Fit, quantity: Quantity, relative: bool, rows: Rows, codes: Ints, size: int
) -> tuple[Floats, Floats, bool]:
    """Each cell's weighted sums of blocks and of values, and whether a base is negative."""
    tables = np.zeros((1 + bool(fit.dependencies), fit.design.width + 1, size))
    values, weights, is_negative = np.zeros(size), rows.weights_or_ones, False
    for span, each, terms in _spans(fit, quantity, rows, relative):
        values += _sums(each * weights[span], codes[span], size)
        is_negative |= relative and bool((terms[-1].values < 0).any())
        for term in terms:
            for table, block in zip(tables, term.blocks, strict=True):
                _add_rows(table, block, codes[span], weights[span] * term.factor)
    return tables[:, :-1], values, is_negative


def _spans(
    fit: Fit, quantity: Quantity, rows: Rows, relative: bool
) -> Iterator[tuple[slice, Floats, list[_Term]]]:
    def term(block: Block) -> _Term:
        raw = [replace(block, dense=block.dense.copy("F"))] if fit.dependencies else []
        working = fit.solution.basis.apply(block)
        return _Term([working, *raw], working @ -fit.solution.residual + 0.0)

    pieces = [own.piece(rows) for own in (quantity, quantity.base)[: 1 + relative]]
    for span in fit.design.spans(rows):
        terms = [term(piece(span)) for piece in pieces]
        if not relative:
            yield span, terms[0].values, terms
            continue
        values, *factors = _relative(quantity, terms[0].values, terms[1].values)
        yield span, values, [t._replace(factor=f) for t, f in zip(terms, factors, strict=True)]


def _relative(quantity: Quantity, own: Floats, base: Floats) -> tuple[Floats, Floats, Floats]:
    with np.errstate(all="ignore"):
        result = quantity.relative(own, base)
    if rows := int((~np.isfinite(result[0]) & ~np.isnan(own)).sum()):
        raise RegressError(
            f"{quantity.name} has no proportional effect in {count(rows, 'row')}, where the "
            "prediction is zero or changes sign. Use at='means', or model the response's logarithm."
        )
    return result


def _ratio_of_averages(fit: Fit, quantities: Sequence[Quantity], grid: Grid) -> Averages:
    """At the means, a categorical stands at its shares, so the ratio is taken last."""
    both = average(fit, [own for q in quantities for own in (q, q.base)], grid, False)
    own, bases = both.values[::2], both.values[1::2]
    values, first, second = np.stack(list(map(_relative, quantities, own, bases)), axis=1)
    gradient = first[..., None] * both.gradient[::2] + second[..., None] * both.gradient[1::2]
    estimable = both.estimable[::2] & both.estimable[1::2]
    return Averages(values, gradient, estimable, both.left_out[::2], bool((bases < 0).any()))


def _alike(
    quantities: Sequence[Quantity], rows: Rows, grid: Grid
) -> dict[tuple[RawVariable | None, bool], list[int]]:
    """Those that can share rows: by any variable with gaps, and whether the grid fixes them."""
    alike: dict[tuple[RawVariable | None, bool], list[int]] = {}
    variables, names = {q.variable for q in quantities}, {v.name for v in grid.values}
    gapped = {v for v in variables if v and gaps(v.column(rows)).any()}
    for q, own in enumerate(quantities):
        key = own.variable if own.variable in gapped else None, own.is_fixed_by(names)
        alike.setdefault(key, []).append(q)
    return alike


def _complete(rows: Rows, variables: list[RawVariable | None], grid: Grid) -> tuple[Rows, Ints]:
    """The rows with a value for every variable that is to change, and their places."""
    changing = [v for v in dict.fromkeys([*variables, *grid.values]) if v]
    present = np.ones(len(rows), bool)
    for own in changing:
        present &= ~gaps(own.column(rows))
    rows, places = narrowed(rows, changing), np.flatnonzero(present)
    return (rows if len(places) == len(rows) else taken(rows, places)), places


def _one_of_each(rows: Rows, grid: Grid) -> Rows:
    """A row for each group, with the weight of the whole group."""
    codes = grid.groups.codes(rows)
    weights = np.bincount(codes, rows.weights, len(grid.groups)).astype(float)
    example = examples(codes, len(weights))
    return replace(taken(rows, example[weights > 0]), weights=weights[weights > 0])


def _sums(values: Floats, codes: Ints, size: int) -> Any:
    return np.bincount(codes, values, size) if size > 1 else values.sum()  # which is quicker


def _add_rows(table: Floats, block: Block, codes: Ints, factor: Floats) -> None:
    if table.shape[1] == 1:
        table[block.at, 0] += np.einsum("i,ij->j", factor, block.dense)
        block = replace(block, dense=block.dense[:, :0], at=block.at[:0])
    block.add_group_sums(table, codes, factor)
