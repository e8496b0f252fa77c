"""One Mellin contour that serves every operator, and the way back from it to x space.

An operator with moments E(N) acts on xf as Im Σₖ W[x_out, x_in, k] E(Nₖ), where W depends on
the x grid alone. `split` lays a complex axis out so that this is a real matrix product.
"""

import functools
import math

import numpy as np

from partonfit.qcd.xgrid import XGrid

_OFFSET, _SCALE, _ANGLE, _STEP, _SIZE = 1.4, 0.8, 0.9, 0.09, 112

_U = _STEP * (np.arange(_SIZE) + 0.5)
NODES = _OFFSET + _SCALE * (1 + np.sin(1j * _U - _ANGLE))
"""The upper half of a hyperbola that opens to the left, around every singularity."""

_MEASURE = _STEP / np.pi * 1j * _SCALE * np.cos(1j * _U - _ANGLE)


def split(moments: np.ndarray) -> np.ndarray:
    """Return [..., 2k] from complex [..., k], to be contracted with `inversion`."""
    return np.concatenate([moments.real, moments.imag], axis=-1)


def inversion(grid: XGrid, x: np.ndarray) -> np.ndarray:
    """Return the read-only W[x, node, 2k] that turns `split` moments into operators."""
    return _inversion(grid, tuple(x.tolist()))


@functools.lru_cache(maxsize=4)
def _inversion(grid: XGrid, x: tuple[float, ...]) -> np.ndarray:
    s = NODES - 1  # Conjugate to ln x for xf, as N is for f.
    widths = np.diff(grid.logs)
    z = widths[:, None] * s
    whole, open_below = (
        widths[:, None, None] * np.einsum("imj,imk->ijk", grid.polynomials, moments) * _MEASURE
        for moments in (_unit_moments(z, grid.degree), _open_moments(z, grid.degree))
    )
    identity = grid.matrix(x)
    result = np.zeros((len(x), len(grid), 2 * _SIZE))
    for row, (first, tau) in enumerate(zip(*grid.locate(x), strict=True)):
        origin = grid.logs[first] + tau * widths[first]
        total = np.zeros((len(grid), _SIZE), dtype=complex)
        if x[row] < 1:
            # A convolution sees nothing below x, so the interval that holds x may extend to 0.
            total[grid.stencils[first]] = open_below[first] * np.exp(z[first] * (1 - tau))
            terms = (
                whole[first + 1 :] * np.exp((grid.logs[first + 1 : -1, None] - origin) * s)[:, None]
            )
            np.add.at(total, grid.stencils[first + 1 :], terms)
        # The last node stands for the rest of the contour, which makes E = 1 exact.
        total[:, -1] += 1j * (identity[row] - total.imag.sum(axis=1))
        result[row] = np.concatenate([total.imag, total.real], axis=1)
    result.flags.writeable = False
    return result


def _open_moments(z: np.ndarray, degree: int) -> np.ndarray:
    """Return [interval, m, k]: the integral of τᵐ exp(z(τ − 1)) from −∞ to 1."""
    moments = [1 / z]
    for m in range(1, degree + 1):
        moments.append((1 - m * moments[-1]) / z)
    return np.stack(moments, axis=1)


def _unit_moments(z: np.ndarray, degree: int) -> np.ndarray:
    """Return [interval, m, k]: the integral of τᵐ exp(zτ) from 0 to 1."""
    lower = np.stack([math.factorial(m) / (-z) ** (m + 1) for m in range(degree + 1)], axis=1)
    closed = np.exp(z)[:, None] * _open_moments(z, degree) + lower
    # The closed form cancels badly at small z, where quadrature is exact to rounding.
    nodes, weights = np.polynomial.legendre.leggauss(16)
    tau = (nodes + 1) / 2
    powers = weights / 2 * tau ** np.arange(degree + 1)[:, None]
    summed = powers @ np.exp(tau[:, None] * z[:, None])
    return np.where(np.abs(z)[:, None] < 5, summed, closed)
