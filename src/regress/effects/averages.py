"""Quantities averaged over the sample in one pass, or row by row, with their gradients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regress.covariance.variance import Variance
from regress.data.columns import gaps
from regress.data.labels import examples
from regress.data.rows import Rows
from regress.design.matrix import add_each
from regress.effects.grid import Grid
from regress.effects.quantities import Quantity
from regress.effects.variables import assigned, taken
from regress.errors import RegressError, count
from regress.estimation.fit import Fit
from regress.numerics import Bools, Floats, Ints
from regress.numerics.blocks import Block
from regress.numerics.distributions import t_critical


@dataclass(frozen=True)
class Averages:
    """For each quantity, along the first axis, and each point and group, along the second."""

    values: Floats
    gradient: Floats
    estimable: Bools
    left_out: Ints  # by quantity: the rows with a gap in its variable, or in one that is set
    is_negative: bool  # whether some ratio divides by a prediction below zero


@dataclass(frozen=True)
class _Term:
    """Part of a quantity's gradient: rows of the design, each times a factor."""

    working: Block
    raw: Block | None  # kept only to tell what is estimable
    values: Floats
    factor: Floats | None = None


def average(fit: Fit, quantities: Sequence[Quantity], grid: Grid, relative: bool) -> Averages:
    """With the fit's weights. A `relative` quantity is a change in the log of the prediction."""
    if relative and grid.at_means:
        return _ratio_of_averages(fit, quantities, grid)
    solution, width, size = fit.solution, fit.design.width, len(grid.groups)
    shape, fixed = (len(quantities), len(grid.points)), {v.name for v in grid.variables}

    def totals(rows: Rows) -> list[Floats]:
        # The sums of the working and the raw rows, each with a spare entry for `add_group_sums`.
        sums = np.zeros((*shape, 1 + bool(fit.dependencies), width + 1, size))
        values, weights = np.zeros((*shape, size)), np.zeros((shape[0], 1, size))
        left_out, negative, rows = np.zeros(shape[0]), np.zeros(1), taken(rows)
        previous: object = rows
        for q, quantity in enumerate(quantities):
            if quantity.variable is not previous:
                previous, (present, _) = quantity.variable, _complete(rows, quantity, grid)
                typical = None
            left_out[q], own = len(rows) - len(present), present
            if not relative and quantity.is_fixed_by(fixed):
                own = typical = typical or _one_of_each(present, grid)
            codes = grid.groups.codes(own)
            weights[q] = np.bincount(codes, own.weights, size)
            for p, settings in enumerate(grid.settings(own) if len(own) else ()):
                for span, each, terms in _spans(fit, quantity, assigned(own, settings), relative):
                    w = np.ones(len(each)) if own.weights is None else own.weights[span]
                    values[q, p] += (
                        np.bincount(codes[span], each * w, size) if size > 1 else (each * w).sum()
                    )
                    negative += relative and (terms[-1].values < 0).any()
                    for term in terms:
                        factor = w if term.factor is None else w * term.factor
                        for table, block in zip(sums[q, p], (term.working, term.raw), strict=False):
                            assert block is not None
                            _add_rows(table, block, codes[span], factor)
        return [sums, values, weights, left_out, negative]

    sums, values, weights, left_out, negative = grid.groups.sample.parts.reduce(totals, add_each)
    with np.errstate(invalid="ignore"):  # a group may have no rows with a value
        means = np.moveaxis(sums[:, :, :, :-1], (2, 3), (0, 4)) / weights[..., None]
        values = (values / weights).reshape(shape[0], -1)
    means = means.reshape(-1, *values.shape, width)
    estimable = solution.estimable(Block.of(means[-1].reshape(-1, width))).reshape(values.shape)
    gradient = means[0] @ solution.spread(solution.bread)
    return Averages(values, gradient, estimable | np.isnan(values), left_out, bool(negative[0]))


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
    table = np.full((len(rows), 4), np.nan)
    rows, places = _complete(taken(rows), quantity, grid)
    if not len(rows):
        return table
    whitener = fit.solution.spread(fit.solution.bread)
    for span, values, terms in _spans(
        fit, quantity, assigned(rows, *grid.settings(rows)), relative
    ):
        gradient = np.zeros((len(values), whitener.shape[1]))
        for term in terms:
            if term.raw is not None and not fit.solution.estimable(term.raw).all():
                raise not_estimable(fit, quantity.name)
            own = term.working @ whitener
            gradient += own if term.factor is None else own * term.factor[:, None]
        errors = np.linalg.norm(variance.roots(gradient), axis=1)
        df, which = np.unique(variance.dof(gradient), return_inverse=True)
        margin = t_critical(alpha, df)[which] * errors
        table[places[span]] = np.array([values, errors, values - margin, values + margin]).T
    return table


def not_estimable(fit: Fit, name: str) -> RegressError:
    reasons = "; ".join(list(fit.omitted.values())[:3])
    return RegressError(
        f"{name} is not estimable, because the regressors are collinear: {reasons}. Change the "
        "formula, or keep to combinations that occur in the data with at= or by=."
    )


def _spans(
    fit: Fit, quantity: Quantity, rows: Rows, relative: bool
) -> Iterator[tuple[slice, Floats, list[_Term]]]:
    def term(block: Block) -> _Term:
        raw = replace(block, dense=block.dense.copy("F")) if fit.dependencies else None
        working = fit.solution.basis.apply(block)
        return _Term(working, raw, working @ -fit.solution.residual + 0.0)

    pieces = [own.piece(rows) for own in (quantity, quantity.base)[: 1 + relative]]
    for span in fit.design.spans(rows):
        terms = [term(piece(span)) for piece in pieces]
        if not relative:
            yield span, terms[0].values, terms
            continue
        values, *factors = _relative(quantity, terms[0].values, terms[1].values)
        yield span, values, [replace(t, factor=f) for t, f in zip(terms, factors, strict=True)]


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


def _complete(rows: Rows, quantity: Quantity, grid: Grid) -> tuple[Rows, Ints]:
    """The rows with a value for every variable that is to change, and their places."""
    missing = np.zeros(len(rows), bool)
    for variable in filter(None, (quantity.variable, *grid.variables)):
        missing |= gaps(variable.column(rows))
    places = np.flatnonzero(~missing)
    return (rows if len(places) == len(rows) else taken(rows, places)), places


def _one_of_each(rows: Rows, grid: Grid) -> Rows:
    """A row for each group, with the weight of the whole group."""
    codes = grid.groups.codes(rows)
    weights = np.bincount(codes, rows.weights, len(grid.groups)).astype(float)
    example = examples(codes, len(weights))
    return replace(taken(rows, example[weights > 0]), weights=weights[weights > 0])


def _add_rows(table: Floats, block: Block, codes: Ints, factor: Floats) -> None:
    if table.shape[1] == 1:  # a plain sum is quicker than sums by group
        table[block.at, 0] += np.einsum("i,ij->j", factor, block.dense)
        block = replace(block, dense=block.dense[:, :0], at=block.at[:0])
    block.add_group_sums(table, codes, factor)
