"""Power series in the coupling, of any length. The first axis counts the powers."""

import numpy as np
from numpy.polynomial import Polynomial


def reciprocal(terms: np.ndarray) -> np.ndarray:
    """Return the terms of the inverse of 1 + Σ terms[k]·a^(k+1), for matrices [k, ..., n, n]."""
    inverse = -terms
    for k in range(len(terms)):
        for j in range(k):
            inverse[k] -= terms[j] @ inverse[k - 1 - j]
    return inverse


def reversion(terms: np.ndarray) -> np.ndarray:
    """Solve b = a Σ terms[k]·a^k for a = b Σ result[k]·b^k. The first term is 1."""
    forward, b = Polynomial([0, *terms]), Polynomial([0, 1])
    backward = b
    for _ in terms[1:]:  # Each step makes one more term right.
        backward = (backward + b - forward(backward)).cutdeg(len(terms))
    return np.pad(backward.coef, (0, len(terms)))[1 : len(terms) + 1]
