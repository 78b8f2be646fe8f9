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
    the identity if q > 1. With `few` clusters it is quicker to visit every pair.
    """
    total, variance, pooled, held = np.zeros(()), np.zeros(()), None, []
    for own, links in pieces:
        total, variance = total + np.einsum("mgss->m", own), variance + _spread(own)
        if few:
            held.append(links)
            continue
        is_large = np.einsum("mgsa,mgsa->mg", links, links).max(axis=0) > _LARGE
        for part in (links[:, ~is_large], *np.moveaxis(links[:, is_large, None], 1, 0)):
            flat = part.reshape(*part.shape[:2], np.prod(part.shape[2:]))
            square = (transposed(flat) @ flat).reshape(len(part), *part.shape[2:] * 2)
            if part.shape[1] > 1:
                variance += _across(square, square, signs)
                variance -= _spread((part * signs) @ transposed(part))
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
    """The sum of tr(P²) + tr(P)² in each set."""
    if blocks.shape[-1] == 1:
        return 2 * (transposed(blocks[..., 0]) @ blocks[..., 0])[:, 0, 0]
    return np.einsum("mgst,mgts->m", blocks, blocks) + (blocks.trace(0, 2, 3) ** 2).sum(axis=1)


def _across(first: Floats, second: Floats, signs: Floats) -> Floats:
    """`_spread` over pairs from two sets of clusters, given each set's Σ t ⊗ t."""
    signed = first * (signs[:, None, None] * signs)
    return np.einsum("msatb,msatb->m", signed, second + second.swapaxes(1, 3))


def _pairwise(links: Floats, signs: Floats) -> Floats:
    """`_spread` over pairs of distinct clusters. A run meets earlier ones once, for both orders."""
    sets, clusters, q, width = links.shape
    flat, variance = links.reshape(sets, clusters * q, width), np.zeros(sets)
    right, step = transposed(flat * signs).copy(), 2**17 // (sets * clusters * q * q) + 1
    for start in range(0, clusters, step):
        end = min(start + step, clusters)
        blocks = flat[:, start * q : end * q] @ right[..., : end * q]
        blocks = blocks.reshape(sets, end - start, q, end, q).swapaxes(2, 3)
        blocks[:, np.arange(end - start), np.arange(start, end)] = 0
        blocks[:, :, :start] *= 2**0.5
        variance += _spread(blocks.reshape(sets, -1, q, q))
    return variance
