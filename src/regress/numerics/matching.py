"""Predictive mean matching: each gap takes the value of an observed row with a like prediction."""

from typing import NamedTuple

import numpy as np
import scipy
from scipy import linalg

from regress.numerics import Floats, Ints
from regress.numerics.dense import inverted

DIMENSIONS = 5  # of predictions to match on; in more, the nearest rows are no longer near
TIE = 1e-10  # predictions have at most unit variance, so a smaller difference is rounding


class Regression(NamedTuple):
    """Coefficients have a row for each outcome, and a column for each row of the cross-product."""

    fitted: Floats
    drawn: Floats  # from their posterior
    spread: float  # of the first outcome's residuals


def drawn_regression(
    gram: Floats, predictors: Ints, outcomes: Ints, size: int, rng: np.random.Generator
) -> Regression:
    """From a cross-product whose first row is the constant's. The draw is as if from `size` rows.

    Of several outcomes, it keeps the combinations that are best predicted: the canonical variates.
    """
    rows, means = gram[0, 0], gram[0] / gram[0, 0]
    gram = gram - gram[0, :, None] * means
    factor, pivots, rank, _ = linalg.lapack.dpstrf(
        gram[predictors[:, None], predictors], tol=1e-10 * rows
    )
    if not rank or not len(outcomes) or factor[0, 0] ** 2 <= 1e-10 * rows:
        return Regression(np.zeros((1, len(gram))), np.zeros((1, len(gram))), 1)
    kept = predictors[pivots[:rank] - 1]
    inverse = inverted(np.triu(factor[:rank, :rank]))
    fitted, levels = inverse.T @ gram[kept[:, None], outcomes], means[outcomes]
    residual = gram[outcomes[:, None], outcomes] - fitted.T @ fitted
    if len(outcomes) == 1:
        root = np.sqrt(np.abs(residual))
    else:
        axes = np.linalg.svd(fitted, full_matrices=False)[2][:DIMENSIONS].T
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
        values, vectors = np.linalg.eigh(axes.T @ residual @ axes)
        fitted, levels = fitted @ axes, levels @ axes
        root = vectors * np.sqrt(np.abs(values)) @ vectors.T
    spread = max(root[0, 0] / np.sqrt(max(rows - rank - 1, 1)), TIE)
    root = root / np.sqrt(rng.chisquare(max(size - rank - 1, 1)))
    both = np.zeros((2, len(root), len(gram)))
    both[0][:, kept] = (inverse @ fitted).T
    both[1][:, kept] = (inverse @ (fitted + rng.standard_normal(fitted.shape) @ root)).T
    both[..., 0] = levels - both @ means
    both[1, :, 0] += root @ rng.normal(0, rows**-0.5, len(root))
    return Regression(both[0], both[1], spread)


def match(
    offered: Floats, wanted: Floats, donors: int, chances: Floats, rng: np.random.Generator
) -> Ints:
    """For each column of `wanted`, one of the `donors` nearest columns of `offered`, at random.

    Each is chosen in proportion to its entry in `chances`.
    """
    order = offered[0].argsort()
    size, line, donors = len(order), offered[0].take(order), min(donors, len(order))

    def among(starts: Ints, stops: Ints) -> Ints:
        low = edges.take(starts)
        points = low + rng.random(len(low)) * (edges.take(stops) - low)
        return np.minimum(np.searchsorted(edges, points, "right"), stops) - 1

    is_new = np.concatenate([[True], np.diff(line) > TIE])
    if has_ties := not is_new.all():
        bounds, tie = np.append(np.flatnonzero(is_new), size), np.cumsum(is_new) - 1
        order = np.sort(tie * size + order) % size  # the same on every machine
    chances = chances.take(order)
    edges = np.concatenate([[0], chances.cumsum()])
    queue = wanted[0].argsort(kind="stable" if has_ties else None)  # searches are quicker in order
    if len(offered) == 1:
        # The nearest are a run of the sorted line, which moves on at each of these midpoints.
        starts = np.searchsorted((line[:-donors] + line[donors:]) / 2, wanted[0].take(queue))
        places = among(starts, starts + donors)
    else:
        listed = np.arange(size)
        if has_ties:  # a tree cannot split them, so each search would read them all
            listed = listed[listed - bounds[tie] < donors]
        tree = scipy.spatial.cKDTree(
            offered.take(order[listed], 1).T, 32, compact_nodes=False, balanced_tree=False
        )
        nearest = np.sort(listed[tree.query(wanted.T[queue], range(1, donors + 1))[1]])
        waits = rng.standard_exponential(nearest.shape) / chances[nearest]
        places = nearest[np.arange(len(queue)), waits.argmin(axis=1)]
    if has_ties:  # all are equally near, however many
        places = among(bounds[tie[places]], bounds[tie[places] + 1])
    chosen = np.empty_like(places)
    chosen[queue] = order.take(places)
    return chosen
