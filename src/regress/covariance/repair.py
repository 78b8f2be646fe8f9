"""Covariances that can be negative in some directions, and what stands in there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from regress.covariance.base import Covariance
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.numerics import Floats

ROUNDING = 1e-11  # a share of the stand-in that a variance may fall below zero by


@dataclass(frozen=True, kw_only=True)
class Repairable(Variance):
    meat: Floats  # as it was before any repair
    stand_in: Floats  # the sum of the stand-ins, which is never negative


def repaired(
    covariance: Covariance,
    scores: Scores,
    meat: Floats,
    stand_ins: Sequence[Floats],
    label: str,
    notes: tuple[str, ...] = (),
    **details: Any,
) -> Repairable:
    """The sandwich, with the largest stand-in's variance in place of each negative eigenvalue.

    Whitened, the eigenvectors do not depend on units. A variance of zero would flatter.
    """
    # Absorbed effects leave their constant no variance, and its negative part must not spread.
    own, mended = slice(int(bool(scores.absorber)), None), np.zeros_like(meat)
    mended[own, own], terms = meat[own, own], [term[own, own] for term in stand_ins]
    values, vectors = np.linalg.eigh(meat[own, own])
    negative = values < -ROUNDING * max(term.diagonal().max(initial=0) for term in terms)
    if negative.any():
        largest = np.max([(vectors * (term @ vectors)).sum(axis=0) for term in terms], axis=0)
        mended[own, own] = (vectors * np.where(negative, largest, values)) @ vectors.T
        what = "largest one-way variance" if terms[1:] else "variance without cross-products"
        notes += (
            "The covariance was not positive semi-definite. In each direction where it was "
            f"negative, the {what} stands in.",
        )
    plain = covariance.sandwich(scores, mended, label, notes=notes, **details)
    return Repairable(**vars(plain), meat=meat, stand_in=np.asarray(sum(stand_ins)))
