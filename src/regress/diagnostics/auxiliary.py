"""Auxiliary regressions: how much some further columns explain, and how many of them count."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import linalg

from regress.covariance.scores import Scores
from regress.data.rows import Grouping, Rows
from regress.design.matrix import add_each
from regress.design.sample import Sample
from regress.errors import RegressError
from regress.estimation.conditioning import Conditioned
from regress.estimation.fit import Fit
from regress.numerics import Floats
from regress.numerics.blocks import Block
from regress.numerics.triangle import merge, triangle

MAX_ADDED = 2_000

# Here a column is a row of its array, which is how blocks lie in memory.
Columns: TypeAlias = Callable[[Rows, slice, Block], Floats]
Pieces: TypeAlias = Callable[[Rows], Iterator[Floats]]


@dataclass(frozen=True)
class Gain:
    """The sums of squares of a target, once some base columns have been taken out of it."""

    explained: float
    left: float
    df: int
    factor: Floats
    groups: int = 0  # how many, if the observations are sums within absorbed groups

    @classmethod
    def of(cls, factor: Floats, base: int, source: Conditioned, whitener: Floats) -> "Gain":
        """From the triangular factor of [base, added, target].

        The added columns have entries of about 1, and are made of the `source`'s whitened ones.
        """
        lengths = np.sqrt(np.maximum((factor[:, base:-1] ** 2).sum(axis=0), source.moments.weight))
        rest, target = factor[base:, base:-1] / lengths, factor[base:, -1]
        df = int(np.count_nonzero(np.abs(rest.diagonal()) > 0.05))
        if df < len(lengths):  # some may be no more than the rounding of the stored data
            noise = max(source.rounding.of(column) for column in whitener.T)
            rotation, rest, _ = linalg.qr(rest, pivoting=True)
            df = int((np.abs(rest.diagonal()) > np.clip(10 * noise, 1e-10, 1e-3)).sum())
            target = target @ rotation
        return cls(float(target[:df] @ target[:df]), float(target[df:] @ target[df:]), df, factor)

    @property
    def share(self) -> float:
        return self.explained / (self.explained + self.left)


def added(fit: Fit, columns: Columns, purpose: str) -> Gain:
    """What the fit would gain from more regressors, under its own weights and absorbed effects."""
    sample, scores, k = fit.sample, fit.scores, fit.scores.rank
    whitened = np.column_stack([scores.whitener, scores.residual / scores.scale**0.5])
    columns = less_effects(scores, columns)

    def pieces(rows: Rows) -> Iterator[Floats]:
        for span, block in scores.matrix.blocks(rows):
            own, roots = (block @ whitened).T, rows.root_weights(span)
            piece = np.concatenate([own[:-1], columns(rows, span, block), own[-1:]])
            yield piece if roots is None else piece * roots

    gain = Gain.of(factor(sample, pieces), k, fit.conditioned, scores.whitener)
    if gain.df >= scores.df_resid:
        raise RegressError(f"There are too few rows for {purpose}. Use a smaller model or test.")
    if sample.spec.weight_type != "sampling":
        return gain
    # Sampling weights leave the weighted errors heteroskedastic. The test that allows for it
    # regresses 1 on the new columns' scores (Wooldridge 2010, section 4.2.4).
    slopes = np.linalg.solve(gain.factor[:k, :k], gain.factor[:k, k:-1])

    def products(rows: Rows) -> Iterator[Floats]:
        for piece in pieces(rows):
            own = (piece[k:-1] - slopes.T @ piece[:k]) * piece[-1]
            yield np.vstack([own, np.ones(own.shape[1])])

    effect, levels = most_levels(sample)
    if levels**2 < scores.nobs or levels <= 2 * gain.df:
        return Gain.of(factor(sample, products), 0, fit.conditioned, scores.whitener)

    # In short groups only the sums of the scores show their variance (Stock and Watson 2008).
    def group_sums(rows: Rows) -> Floats:
        sums, codes = np.zeros((levels, slopes.shape[1] + 1)), rows.codes(effect)
        for piece in products(rows):
            np.add.at(sums, codes[: piece.shape[1]], piece.T)
            codes = codes[piece.shape[1] :]
        return sums

    sums = sample.parts.reduce(group_sums)
    sums[:, -1] = 1
    return replace(Gain.of(triangle([sums]), 0, fit.conditioned, scores.whitener), groups=levels)


def factor(sample: Sample, pieces: Pieces) -> Floats:
    return sample.parts.reduce(lambda rows: triangle(own.T for own in pieces(rows)), merge)


def most_levels(sample: Sample) -> tuple[Grouping, int]:
    """The absorbed factor with the most levels, which disturbs the residuals most; their number."""
    levels, effect = max(((len(sample.groups[e]), e) for e in sample.effects), default=(0, ()))
    return effect, levels


def less_effects(scores: Scores, columns: Columns) -> Columns:
    """The columns, with the fit's absorbed effects taken out."""
    sample = scores.sample
    if scores.absorber is None:
        return columns

    def group_sums(rows: Rows) -> list[Floats]:
        sums: list[Floats] = []
        for span, block in scores.matrix.blocks(rows):
            new = Block.of(columns(rows, span, block).T)
            sums = sums or [np.zeros((new.width, len(sample.groups[e]))) for e in sample.effects]
            for effect, table in zip(sample.effects, sums, strict=True):
                new.add_group_sums(table, rows.codes(effect, span), rows.weights_in(span))
        return sums

    def merged(first: list[Floats], second: list[Floats]) -> list[Floats]:
        return add_each(first, second) if first and second else first or second

    sums = sample.parts.reduce(group_sums, merged)
    tables = list(zip(sample.effects, scores.absorber.solve(sums), strict=True))
    return lambda rows, span, block: (
        columns(rows, span, block) - sum(table[:, rows.codes(e, span)] for e, table in tables)
    )
