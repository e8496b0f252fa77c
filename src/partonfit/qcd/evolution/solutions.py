"""Solutions of dE/d ln a = γ(a)/β(a)·E at a fixed flavour number, for 2×2 matrices.

`gamma` is [order, ..., 2, 2] and `beta` has as many terms. Each solver returns [a, ..., 2, 2].
"""

from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval

_UNIT = np.eye(2)
_STEP = 0.04
"""Longest step of the exact solution in ln a."""


def truncated(
    gamma: np.ndarray, beta: np.ndarray, a0: float | np.ndarray, a: np.ndarray
) -> np.ndarray:
    """Return U(a) (a/a0)^R₀ U(a0)⁻¹, expanded in a and a0 to the order of `gamma`."""
    r: list[np.ndarray] = []  # The series of γ/β.
    for k, term in enumerate(gamma):
        r.append((term - sum(beta[j] * r[k - j] for j in range(1, k + 1))) / beta[0])
    modes = _modes(r[0])
    u: list[Any] = [np.broadcast_to(_UNIT, r[0].shape)]
    inverse = u[:]
    for k in range(1, len(gamma)):
        source = sum(r[j] @ u[k - j] for j in range(1, k + 1))
        u.append(sum(p @ source @ q / (k + rq - rp) for rp, p in modes for rq, q in modes))
        inverse.append(-sum(u[j] @ inverse[k - j] for j in range(1, k + 1)))
    a = a.reshape(-1, *[1] * r[0].ndim)
    parts = [
        (a / a0) ** value
        * sum(
            a**i * a0**j * (u[i] @ projector @ inverse[j])
            for i in range(len(u))
            for j in range(len(u) - i)
        )
        for value, projector in modes
    ]
    return parts[0] + parts[1]


def exact(gamma: np.ndarray, beta: np.ndarray, a0: float, a: np.ndarray) -> np.ndarray:
    """Integrate by fourth-order Magnus steps on a ladder from `a0`, and one more to each `a`."""

    def rate(log: np.ndarray) -> np.ndarray:
        coupling = a0 * np.exp(log)
        powers = coupling[:, None] ** np.arange(len(gamma)) / polyval(coupling, beta)[:, None]
        return np.tensordot(powers, gamma, 1)

    def step(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        early, late = (rate(start + (end - start) * (0.5 + side / 12**0.5)) for side in (-1, 1))
        h = (end - start).reshape(-1, *[1] * (gamma.ndim - 1))
        return _exp(h / 2 * (early + late) + h**2 * 3**0.5 / 12 * (late @ early - early @ late))

    logs = np.log(a / a0)
    rungs = np.trunc(logs / _STEP).astype(int)
    ladder = {0: np.broadcast_to(_UNIT, gamma.shape[1:])}
    for sign, count in ((1, rungs.max(initial=0)), (-1, -rungs.min(initial=0))):
        ends = sign * _STEP * np.arange(count + 1)
        for i, factor in enumerate(step(ends[:-1], ends[1:])):
            ladder[sign * (i + 1)] = factor @ ladder[sign * i]
    return step(rungs * _STEP, logs) @ np.array([ladder[rung] for rung in rungs])


def rescaling(gamma: np.ndarray, beta: np.ndarray, a: np.ndarray, xi: float) -> np.ndarray:
    """Return the evolution from xi·Q back to Q, as a series in `a` at xi·Q."""
    log, size = 2 * np.log(xi), len(gamma)
    taylor = np.zeros_like(gamma)  # The terms of one power of the logarithm.
    taylor[0] = _UNIT
    terms = taylor.copy()
    for n in range(1, size):
        # −d/d ln Q² acts on the coupling through β, and on the PDFs through γ.
        slope = np.zeros_like(gamma)
        for k, j in zip(*np.tril_indices(size, -1), strict=True):
            slope[k] += j * beta[k - j - 1] * taylor[j] + taylor[j] @ gamma[k - j - 1]
        taylor = log / n * slope
        terms += taylor
    return np.tensordot(a[:, None] ** np.arange(size), terms, 1)


def _halves(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of the eigenvalues and half their difference, each [..., 1, 1]."""
    (a, b), (c, d) = np.moveaxis(matrix, (-2, -1), (0, 1))[..., None, None]
    return (a + d) / 2, np.sqrt((a - d) ** 2 / 4 + b * c)


def _modes(matrix: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return both eigenvalues, each with its projector."""
    mean, gap = _halves(matrix)
    return [(mean + g, (matrix - (mean - g) * _UNIT) / (2 * g)) for g in (gap, -gap)]


def _exp(matrix: np.ndarray) -> np.ndarray:
    mean, gap = _halves(matrix)
    traceless = matrix - mean * _UNIT
    return np.exp(mean) * (np.cosh(gap) * _UNIT + np.sinc(1j * gap / np.pi) * traceless)
