"""Refine the working basis until cross-products in it are safe, and learn each column's rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from regress.design.matrix import Matrix
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.estimation.within import within
from regress.numerics import Floats, Ints
from regress.numerics.absorb import Absorber
from regress.numerics.basis import Basis
from regress.numerics.moments import Moments
from regress.numerics.rank import Rounding, Sweep, sweep

GROWTH = 1e4  # how far cross-products may magnify rounding error before a column is refined
SMALL = 2048  # entries in a matrix that is so quick to refine that it always is
_MAX_PASSES = 12
_RANGE = 1e70  # a sandwich takes fourth powers, which must not overflow


@dataclass(frozen=True)
class Conditioned:
    matrix: Matrix
    gram: Floats  # Z'WZ
    moments: Moments  # of the raw columns
    within: Moments  # the same after absorbing effects
    rounding: Rounding
    absorber: Absorber | None
    sweeps: Sequence[Sweep]  # one for each of the orders asked for

    @property
    def is_small(self) -> bool:
        return is_small(self.matrix.sample)


def is_small(sample: Sample) -> bool:
    return sample.ledger.used * sample.design.width <= SMALL and not sample.spec.formula.effects


def condition(sample: Sample, orders: Sequence[Ints]) -> Conditioned:
    """Judge each order of columns on its own. Orders may share a start, and nothing after it."""
    design, absorber = sample.design, None
    if sample.effects:
        cells = sample.cells(*sample.effects)
        absorber = Absorber(cells.codes, cells.sizes, cells.weights)
    with np.errstate(over="ignore", invalid="ignore"):  # the range is checked next
        shifted = Matrix.shifted(sample)
        matrix, gram, errors, before = _measure(shifted, absorber)
        moments = left = Moments.of(before, shifted.basis.shift)
    _check_range(moments, design.names)
    if not design.formula.intercept:  # a shift would change the model
        matrix, gram = Matrix(sample, Basis.shifted(np.zeros(design.width))), moments.uncentred
    coarse = [
        (design.columns_holding(name), sample.census.precision[held].error)
        for name, held in sample.spec.scope.columns.items()
        if held in sample.census.precision
    ]
    if absorber:  # of a column that the effects span, only rounding error is left
        left = Moments.of(gram, matrix.basis.shift)
        varies = left.spreads > Rounding(moments, matrix.basis.matrix, coarse, errors).by_column()
        left = replace(
            left, centred=left.centred * np.outer(varies, varies), spreads=left.spreads * varies
        )
    limit = 0.0 if is_small(sample) else GROWTH
    for _ in range(_MAX_PASSES):
        rounding = Rounding(moments, matrix.basis.matrix, coarse, errors)
        sweeps = [sweep(gram, order, rounding, limit) for order in orders]
        unsafe = {j: mix for own in sweeps for j, mix in own.unsafe.items()}
        # A perfect fit is refined until its residual is no more than the data's own rounding.
        for own in sweeps:
            mix = own.dependent.get(design.response)
            if mix is not None and np.sqrt(gram[-1, -1]) > rounding.of(mix):
                unsafe[design.response] = mix
        if not unsafe:
            return Conditioned(matrix, gram, moments, left, rounding, absorber, sweeps)
        matrix, gram, errors, _ = _measure(Matrix(sample, matrix.basis.refine(unsafe)), absorber)
        limit = limit or 64
    raise RegressError(
        "The regressors are too nearly collinear to tell which are dependent. "
        "Centre them, or use poly() for powers."
    )


def _measure(matrix: Matrix, absorber: Absorber | None) -> tuple[Matrix, Floats, Floats, Floats]:
    """With effects absorbed: the matrix, its Gram, and their error; and the Gram before."""
    if absorber:
        return within(matrix, absorber, GROWTH)
    gram = matrix.gram()
    return matrix, gram, np.zeros(len(gram)), gram


def _check_range(moments: Moments, names: Sequence[str]) -> None:
    for name, size in zip(names, (moments.norms / moments.weight**0.5).tolist(), strict=True):
        if size and not 1 / _RANGE < size < _RANGE:
            raise RegressError(
                f"{name} is too large or too small to square safely: its size must lie between "
                f"{1 / _RANGE:g} and {_RANGE:g}. Rescale it."
            )
