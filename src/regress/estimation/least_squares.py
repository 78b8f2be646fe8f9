"""Ordinary and weighted least squares."""

from collections.abc import Sequence

import numpy as np

from regress.covariance.scores import Scores
from regress.data.rows import Rows
from regress.design.sample import Sample
from regress.errors import RegressError, count
from regress.estimation.conditioning import Conditioned, condition
from regress.estimation.dependencies import Dependency, coarser_last
from regress.estimation.fit import Fit
from regress.numerics import Floats, Ints
from regress.numerics.solution import Solution


def least_squares(sample: Sample) -> Fit:
    conditioned = judge(sample)
    kept, bread = regressors(conditioned)
    products = conditioned.gram[:, -1]
    if conditioned.is_small:
        products = _exact_products(conditioned)
    gamma = bread @ (products[kept] @ bread)
    method = "OLS" if sample.spec.weights is None else "WLS"
    return assemble(method, conditioned, gamma, bread)


def judge(sample: Sample) -> Conditioned:
    """Condition the regressors and the response (the first sweep), and then any instruments."""
    design, order = sample.design, sample.design.regressors
    if sample.ledger.used < len(order) and not sample.repeats_rows:
        raise RegressError(
            f"The model has {len(order):,} coefficients but {count(sample.ledger.used, 'row')}. "
            "Use fewer regressors, or fit(on_collinear='ridge')."
        )

    def attempt(controls: Ints) -> Conditioned:
        order = np.concatenate([controls, design.endogenous])
        orders = [np.concatenate([order, [design.response]])]
        if design.formula.endogenous:
            orders.append(np.append(controls, design.instruments))
        if not design.formula.intercept:  # do the regressors span a constant anyway?
            orders.append(np.append(order, 0))
        return condition(sample, orders)

    conditioned = attempt(design.exogenous)
    if design.levels and (found := dependencies(conditioned)):
        better = coarser_last(design.exogenous, found, design)
        if (better != design.exogenous).any():
            return attempt(better)
    return conditioned


def regressors(conditioned: Conditioned) -> tuple[Ints, Floats]:
    """The columns that are kept, and the inverse of their triangular factor."""
    first = conditioned.sweeps[0]
    size = len(first.kept) - (first.kept[-1:].tolist() == [len(conditioned.gram) - 1])
    if not size:
        raise RegressError(
            "Every regressor is zero in the sample. Add an intercept or a regressor."
        )
    return first.kept[:size], first.inverse[:size, :size]


def dependencies(conditioned: Conditioned) -> list[Dependency]:
    found = conditioned.sweeps[0].dependent.items()
    return [Dependency.of(j, mix, conditioned) for j, mix in found if j < len(conditioned.gram) - 1]


def assemble(
    method: str,
    conditioned: Conditioned,
    gamma: Floats,
    bread: Floats,
    whitener: Floats | None = None,
) -> Fit:
    """A fit from its working coefficients. In least squares, the whitener is the bread."""
    matrix, gram = conditioned.matrix, conditioned.gram
    sample, design = matrix.sample, matrix.sample.design
    constant = _constant(conditioned)
    if constant is not None:
        refuse_constant_response(sample)
    found: Sequence[Dependency] = dependencies(conditioned)
    vectors = np.array([d.weights for d in found]).reshape(-1, design.width).T
    tolerance = max((d.tolerance for d in found), default=0)
    solution = Solution(matrix.basis, regressors(conditioned)[0], gamma, bread, vectors, tolerance)
    residual = solution.residual
    scores = Scores(
        matrix,
        residual,
        solution.spread(bread) if whitener is None else whitener,
        nobs=round(conditioned.moments.weight) if sample.repeats_rows else sample.ledger.used,
        ssr=max(float(residual @ gram @ residual), 0),
        absorber=conditioned.absorber,
    )
    is_perfect = design.response in conditioned.sweeps[0].dependent
    return Fit(method, conditioned, solution, scores, found, constant, is_perfect)


def refuse_constant_response(sample: Sample) -> None:
    if len(sample.census.response_values) == 1:
        raise RegressError(
            f"The response {sample.design.names[-1]} has the same value in every row used, so "
            "there is nothing to explain. Check the column and the subset."
        )


def _constant(conditioned: Conditioned) -> Floats | None:
    unit = np.zeros(len(conditioned.gram))
    unit[0] = 1
    if conditioned.matrix.sample.design.formula.intercept:
        return unit
    combination = conditioned.sweeps[-1].dependent.get(0)
    return (
        None if combination is None else unit - Dependency.of(0, combination, conditioned).weights
    )


def _exact_products(conditioned: Conditioned) -> Floats:
    """Z'We, without which a coefficient far below its standard error would lose its last digits."""
    matrix = conditioned.matrix

    def products(rows: Rows) -> Floats:
        block = matrix.sample.design.block(rows, slice(None))
        return matrix.basis.exact_products(block.to_array(), rows.weights)

    return matrix.sample.parts.reduce(products)
