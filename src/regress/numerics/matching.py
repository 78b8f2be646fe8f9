"""Predictive mean matching: each gap takes the value of an observed row with a like prediction."""

import numpy as np
import scipy

from regress.numerics import Floats, Ints

_TIE = 1e-10  # predictions have at most unit variance, so a smaller difference is rounding


def match(offered: Floats, wanted: Floats, donors: int, rng: np.random.Generator) -> Ints:
    """For each column of `wanted`, one of the `donors` nearest columns of `offered`, at random.

    Equal chances would understate the uncertainty where many gaps share a few donors. These are
    the Bayesian bootstrap's (Rubin 1981), drawn once for all the gaps.
    """
    order = offered[0].argsort()
    size, line, donors = len(order), offered[0].take(order), min(donors, len(order))
    chances = rng.standard_exponential(size)
    edges = np.concatenate([[0], chances.cumsum()])

    def among(starts: Ints, stops: Ints) -> Ints:
        low = edges.take(starts)
        points = low + rng.random(len(low)) * (edges.take(stops) - low)
        return np.minimum(np.searchsorted(edges, points, "right"), stops) - 1

    is_new = np.concatenate([[True], np.diff(line) > _TIE])
    if has_ties := not is_new.all():
        bounds, tie = np.append(np.flatnonzero(is_new), size), np.cumsum(is_new) - 1
        order = np.sort(tie * size + order) % size  # the same on every machine
    queue = wanted[0].argsort(kind="stable" if has_ties else None)  # searches are quicker in order
    if len(offered) == 1:
        # The nearest are a run of the sorted line, which moves on at each of these midpoints.
        starts = np.searchsorted((line[:-donors] + line[donors:]) / 2, wanted[0].take(queue))
        places = among(starts, starts + donors)
    else:
        listed = np.arange(size)
        if has_ties:  # a tree cannot split them, so each search would read them all
            listed = listed[listed - bounds[tie] < donors]
        tree = scipy.spatial.cKDTree(offered.T[order[listed]], balanced_tree=False)
        nearest = np.sort(listed[tree.query(wanted.T[queue], range(1, donors + 1))[1]])
        waits = rng.standard_exponential(nearest.shape) / chances[nearest]
        places = nearest[np.arange(len(queue)), waits.argmin(axis=1)]
    if has_ties:  # all are equally near, however many
        places = among(bounds[tie[places]], bounds[tie[places] + 1])
    chosen = np.empty_like(places)
    chosen[queue] = order.take(places)
    return chosen
