"""Predictive mean matching: each gap takes the value of an observed row with a like prediction."""

import numpy as np
import scipy

from regress.numerics import Floats, Ints

_TIE = 1e-10  # predictions have at most unit variance, so a smaller difference is rounding


def match(offered: Floats, wanted: Floats, donors: int, rng: np.random.Generator) -> Ints:
    """For each column of `wanted`, one of the `donors` nearest columns of `offered`, at random."""
    order = offered[0].argsort()
    line, donors = offered[0, order], min(donors, len(order))
    is_new = np.concatenate([[True], np.diff(line) > _TIE])
    has_ties = not is_new.all()
    if has_ties:
        starts, tie = np.flatnonzero(is_new), np.cumsum(is_new) - 1
        order = np.sort(tie * len(order) + order) % len(order)  # the same on every machine
    choice = rng.integers(donors, size=wanted.shape[1])
    if len(offered) == 1:
        # The nearest are a run of the sorted line, which moves on at each of these midpoints.
        places = np.searchsorted((line[:-donors] + line[donors:]) / 2, wanted[0]) + choice
    else:
        listed = np.arange(len(order))
        if has_ties:  # a tree cannot split them, so each search would read them all
            listed = listed[listed - starts[tie] < donors]
        tree = scipy.spatial.cKDTree(offered[:, order[listed]].T, balanced_tree=False)
        nearest = tree.query(wanted.T, range(1, donors + 1))[1]
        places = listed[nearest[np.arange(len(choice)), choice]]
    if has_ties:
        places = _among(starts[tie[places]], np.append(starts[1:], len(order))[tie[places]], rng)
    return order[places]


def _among(starts: Ints, stops: Ints, rng: np.random.Generator) -> Ints:
    """A place in each run of tied donors.

    Equal chances would treat the run's distribution as known, and understate the uncertainty.
    These are the Bayesian bootstrap's (Rubin 1981).
    """
    edges = np.concatenate([[0], rng.standard_exponential(stops.max()).cumsum()])
    return np.searchsorted(edges, rng.uniform(edges[starts], edges[stops]), "right") - 1
