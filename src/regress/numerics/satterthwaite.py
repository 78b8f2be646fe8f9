"""The degrees of freedom of a cluster-robust covariance: Pustejovsky and Tipton (2018), eq. 13.

For q contrasts, cluster g's score is p_g'ε, and all that matters is the q × q matrices
P_gh = p_g'p_h. Between two clusters these have low rank: P_gh = t_g' diag(signs) t_h.
"""

from collections.abc import Iterable

import numpy as np

from regress.numerics import Floats
from regress.numerics.stacks import transposed

_LARGE = 100  # a squared length of t at which taking away a cluster's own term would lose digits


def matched_freedom(pieces: Iterable[tuple[Floats, Floats]], signs: Floats, few: bool) -> Floats:
    """For each set of contrasts, the freedom of the Wishart matrix with the same total variance.

    A piece has P_gg as (set, cluster, q, q) and t as (set, cluster, q, p). The P_gg must sum to
    the identity if q > 1. With `few` clusters, under pq, it is quicker to visit every pair.
    """
    total, variance, pooled, held = np.zeros(()), np.zeros(()), None, []
    for own, links in pieces:
        total = total + np.einsum("mgss->m", own)
        variance = variance + _spread(own).sum(axis=1)
        if few:
            held.append(links)
            continue
        is_large = np.einsum("mgsa,mgsa->mg", links, links).max(axis=0) > _LARGE
        for part in (links[:, ~is_large], *np.moveaxis(links[:, is_large, None], 1, 0)):
            flat = part.reshape(*part.shape[:2], np.prod(part.shape[2:]))
            square = (transposed(flat) @ flat).reshape(len(part), *part.shape[2:] * 2)
            if part.shape[1] > 1:
                variance += _across(square, square, signs)
                variance -= _spread((part * signs) @ transposed(part)).sum(axis=1)
            if pooled is not None:
                variance += 2 * _across(square, pooled, signs)
                square += pooled
            pooled = square
    if few:
        variance += _pairwise(np.concatenate(held, axis=1), signs)
    q = own.shape[-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        return (q + 1) / q * total**2 / variance


def _spread(blocks: Floats) -> Floats:
    """tr(P²) + tr(P)²."""
    return np.einsum("...st,...ts->...", blocks, blocks) + np.einsum("...ss->...", blocks) ** 2


def _across(first: Floats, second: Floats, signs: Floats) -> Floats:
    """The sum of `_spread` over pairs from two sets of clusters, given each set's Σ t ⊗ t."""
    signed = first * (signs[:, None, None] * signs)
    return np.einsum("msatb,msatb->m", signed, second + second.swapaxes(1, 3))


def _pairwise(links: Floats, signs: Floats) -> Floats:
    sets, clusters, q, width = links.shape
    right, variance = transposed(links.reshape(sets, -1, width)), np.zeros(sets)
    for g in range(1, clusters):
        blocks = (links[:, g] * signs) @ right[:, :, : g * q]
        variance += 2 * _spread(blocks.reshape(sets, q, g, q).swapaxes(1, 2)).sum(axis=1)
    return variance
