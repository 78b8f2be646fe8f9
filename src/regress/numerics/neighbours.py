"""Kernel-weighted sums of products of scores that lie near each other on a sphere."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy
from tqdm import tqdm

from regress.numerics import Floats

_LEAF = 128
_NEIGHBOURS = 1024  # at a time, to stay in cache


def nearby_products(
    scores: Floats,
    latitudes: Floats,
    longitudes: Floats,
    cutoff: float,
    taper: Callable[[Floats], Floats] | None,
) -> Floats:
    """Σᵢⱼ sᵢsⱼ' over pairs within the cutoff, times any `taper` of their angle's share of it.

    Angles are in radians. The work grows with the number of such pairs, and the memory does not.
    """
    across = np.cos(latitudes)
    points = np.column_stack(
        [across * np.cos(longitudes), across * np.sin(longitudes), np.sin(latitudes)]
    )
    # Chords order pairs as arcs do. The margin keeps a pair at the cutoff itself inside.
    limit = (2 * np.sin(min(cutoff, np.pi) / 2) + 1e-14) ** 2
    tree = scipy.spatial.cKDTree(points, _LEAF, balanced_tree=False)
    points, scores, starts = (
        points[tree.indices],
        scores[tree.indices],
        np.array([*_leaves(tree.tree)]),
    )
    lows, highs = np.minimum.reduceat(points, starts).T, np.maximum.reduceat(points, starts).T
    lows, highs, sizes = lows.copy(), highs.copy(), np.diff(starts, append=len(points))
    total = np.zeros((scores.shape[1],) * 2)
    for i in tqdm(range(len(starts)), "Neighbours", delay=3, leave=False):
        gaps = np.maximum(lows[:, i:] - highs[:, i, None], lows[:, i, None] - highs[:, i:]).clip(0)
        near = i + np.flatnonzero(np.einsum("ij,ij->j", gaps, gaps) <= limit)
        ends = np.cumsum(sizes[near])
        others = np.arange(ends[-1]) + np.repeat(starts[near] + sizes[near] - ends, sizes[near])
        own = slice(starts[i], starts[i] + sizes[i])
        for start in range(0, len(others), _NEIGHBOURS):
            chosen = others[start : start + _NEIGHBOURS]
            squares = scipy.spatial.distance.cdist(points[own], points[chosen], "sqeuclidean")
            if taper:
                weights = taper(2 * np.arcsin(np.minimum(np.sqrt(squares) / 2, 1)) / cutoff)
            else:
                weights = np.less_equal(squares, limit, out=squares)
            theirs = scores[chosen]
            theirs[chosen < own.stop] /= 2  # pairs in one leaf are met from both ends
            total += scores[own].T @ (weights @ theirs)
    return total + total.T


def _leaves(node: Any) -> Iterator[int]:
    """Where each leaf starts, in the tree's order."""
    pending = [node]
    while pending:
        node = pending.pop()
        if node.lesser is None:
            yield node.start_idx
        else:
            pending += [node.greater, node.lesser]
