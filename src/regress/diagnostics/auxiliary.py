"""Auxiliary regressions: how much some further columns explain, and how many of them count."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import linalg

from regress.data.rows import Rows
from regress.design.matrix import add_each
from regress.errors import RegressError
from regress.estimation.fit import Fit
from regress.estimation.skedastic import noise
from regress.numerics import Floats
from regress.numerics.blocks import Block
from regress.numerics.triangle import merge, triangle

MAX_ADDED = 2_000

Columns: TypeAlias = Callable[[Rows, slice, Block], Floats]


@dataclass(frozen=True)
class Gain:
    """The sums of squares of a target, once the base columns have been taken out of it."""

    explained: float
    left: float
    df: int

    @classmethod
    def of(cls, factor: Floats, base: int, weight: float, error: float) -> "Gain":
        """From the triangular factor of [base, added, target].

        The added columns have entries of about 1, and are known to the relative `error`.
        """
        lengths = np.maximum(np.linalg.norm(factor[:, base:-1], axis=0), weight**0.5)
        rotation, remainders, _ = linalg.qr(factor[base:, base:-1] / lengths, pivoting=True)
        df = int((np.abs(remainders.diagonal()) > np.clip(10 * error, 1e-10, 1e-3)).sum())
        squares = (factor[base:, -1] @ rotation) ** 2
        return cls(float(squares[:df].sum()), float(squares[df:].sum()), df)

    @property
    def share(self) -> float:
        return self.explained / (self.explained + self.left)


def added(fit: Fit, columns: Columns, purpose: str) -> Gain:
    """What the fit would gain from more regressors, under its own weights and absorbed effects."""
    scores, sample = fit.scores, fit.sample
    whitened = np.c_[scores.whitener, scores.residual / scores.scale**0.5]

    def group_sums(rows: Rows) -> list[Any]:
        sums: list[Any] = [0] * len(sample.effects)
        for span, block in scores.matrix.blocks(rows):
            new = Block.of(columns(rows, span, block))
            for i, effect in enumerate(sample.effects):
                if not span.start:
                    sums[i] = np.zeros((new.width, len(sample.groups[effect])))
                new.add_group_sums(sums[i], rows.codes(effect, span), rows.weights_in(span))
        return sums

    def pieces(rows: Rows) -> Iterator[Floats]:
        for span, block in scores.matrix.blocks(rows):
            own, new = (block @ whitened).T, columns(rows, span, block).T
            for effect, table in zip(sample.effects, tables, strict=True):
                new = new - table[:, rows.codes(effect, span)]
            piece, roots = np.concatenate([own[:-1], new, own[-1:]]), rows.root_weights(span)
            yield (piece if roots is None else piece * roots).T

    absorber = scores.absorber
    tables = absorber.solve(sample.parts.reduce(group_sums, add_each)) if absorber else []
    factor = sample.parts.reduce(lambda rows: triangle(pieces(rows)), merge)
    conditioned = fit.conditioned
    gain = Gain.of(
        factor, scores.rank, conditioned.moments.weight, noise(conditioned, scores.whitener)
    )
    if gain.df >= scores.df_resid:
        raise RegressError(f"There are too few rows for {purpose}. Use a smaller model or test.")
    return gain
