"""Negative powers of many small symmetric matrices, whose natural size is 1."""

import math

import numpy as np

from regress.numerics import EPS, Floats


def power(stack: Floats, exponent: float) -> tuple[Floats, Floats]:
    """It takes 0 to 0, and gives the eigenvectors of those zeros too, among columns of zeros."""
    powers = np.empty((4, *stack.shape))
    np.subtract(np.eye(stack.shape[-1]), stack, powers[0])
    for j in range(3):
        np.matmul(powers[j], powers[0], powers[j + 1])
    size = np.einsum("gij,gij->g", powers[3], powers[3]).max(initial=EPS**2) ** 0.5
    if size < 0.1:  # as it is unless one cluster has much of the leverage
        return _binomial(powers, exponent, math.ceil(math.log(EPS, size))), stack[..., :0]
    values, vectors = np.linalg.eigh(stack)
    null = (values < 1e-10 * np.maximum(values[..., -1:], 1))[..., None, :]
    powers = np.where(null, np.inf, values[..., None, :]) ** exponent
    return (vectors * powers) @ vectors.swapaxes(-1, -2), vectors * null


def _binomial(powers: Floats, exponent: float, steps: int) -> Floats:
    """The series of (I - H)^exponent from H to H⁴, as in Paterson and Stockmeyer (1973)."""
    orders, flat = np.arange(1, 4 * steps + 1), powers.reshape(4, -1)
    coefficients = np.cumprod((orders - 1 - exponent) / orders).reshape(steps, 4)
    total = (coefficients[-1] @ flat).reshape(powers[0].shape)
    for own in coefficients[-2::-1]:
        total = powers[3] @ total
        total += (own @ flat).reshape(total.shape)
    total += np.eye(total.shape[-1])
    return total
