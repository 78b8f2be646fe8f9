"""Negative powers of many small symmetric matrices, whose natural size is 1."""

import math

import numpy as np

from regress.numerics import EPS, Floats


def power(stack: Floats, exponent: float) -> tuple[Floats, Floats]:
    """It takes 0 to 0, and gives the eigenvectors of those zeros too, among columns of zeros."""
    gap = np.eye(stack.shape[-1]) - stack
    size = np.einsum("gij,gij->g", gap, gap).max(initial=EPS) ** 0.5
    if size < 0.6:  # as it is unless one cluster has much of the leverage
        return _binomial(gap, exponent, math.log(EPS / 4, size)), stack[..., :0]
    values, vectors = np.linalg.eigh(stack)
    null = (values < 1e-10 * np.maximum(values[..., -1:], 1))[..., None, :]
    powers = np.where(null, np.inf, values[..., None, :]) ** exponent
    return (vectors * powers) @ vectors.swapaxes(-1, -2), vectors * null


def _binomial(gap: Floats, exponent: float, terms: float) -> Floats:
    """The series of (I - gap)^exponent, four terms to a product (Paterson and Stockmeyer 1973)."""
    orders = np.arange(1, 4 * math.ceil(terms / 4) + 1)
    coefficients = np.cumprod((orders - 1 - exponent) / orders).reshape(-1, 4)
    powers = np.empty((4, *gap.shape))
    powers[0] = gap
    for j in range(3):
        np.matmul(powers[j], gap, powers[j + 1])
    flat = powers.reshape(4, -1)
    total = (coefficients[-1] @ flat).reshape(gap.shape)
    for own in coefficients[-2::-1]:
        total = powers[3] @ total
        total += (own @ flat).reshape(gap.shape)
    total += np.eye(gap.shape[-1])
    return total
