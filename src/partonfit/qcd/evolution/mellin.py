"""One Mellin contour that serves every operator, and the way back from it to x space.

An operator with moments E(N) acts on xf as Im Σₖ W[x_out, x_in, k] E(Nₖ), where W depends on
the x grid alone. `split` lays a complex axis out so that this is a real matrix product.
"""

import functools

import numpy as np

from partonfit.qcd.xgrid import XGrid

_OFFSET, _SCALE, _ANGLE, _STEP, _SIZE = 1.4, 0.8, 0.9, 0.09, 112

_U = _STEP * (np.arange(_SIZE) + 0.5)
NODES = _OFFSET + _SCALE * (1 + np.sin(1j * _U - _ANGLE))
"""The upper half of a hyperbola that opens to the left, around every singularity."""

_MEASURE = _STEP / np.pi * 1j * _SCALE * np.cos(1j * _U - _ANGLE)
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)


def split(moments: np.ndarray) -> np.ndarray:
    """Return [..., 2k] from complex [..., k], to be contracted with `inversion`."""
    return np.concatenate([moments.real, moments.imag], axis=-1)


def inversion(grid: XGrid, x: np.ndarray) -> np.ndarray:
    """Return the read-only W[x, node, 2k] that turns `split` moments into operators."""
    return _inversion(grid, tuple(x.tolist()))


@functools.lru_cache(maxsize=4)
def _inversion(grid: XGrid, x: tuple[float, ...]) -> np.ndarray:
    s = NODES - grid.power  # Conjugate to ln x for what is interpolated, as N is for f.
    widths = np.diff(grid.logs)
    measure = widths[:, None, None] * _MEASURE
    moments = _unit_moments(widths[:, None] * s, grid.degree)
    whole = measure * (grid.polynomials.swapaxes(1, 2) @ moments)  # [interval, stencil node, k]
    # A node far above x gets all its intervals, so sum those once, from the lowest on.
    lowest = np.searchsorted(grid.stencils[:, -1], np.arange(len(grid)))
    above_lowest = grid.logs[:-1, None] - grid.logs[lowest[grid.stencils]]
    by_node = np.zeros((len(grid), _SIZE), dtype=complex)
    np.add.at(by_node, grid.stencils, whole * np.exp(above_lowest[..., None] * s))
    reweighting = grid.reweighting(np.array(x))
    identity = grid.matrix(x)
    result = np.zeros((len(x), len(grid), 2 * _SIZE))
    for row, (first, tau) in enumerate(zip(*grid.locate(x), strict=True)):
        total = np.zeros((len(grid), _SIZE), dtype=complex)
        if x[row] < 1:
            nearest = _nearest(grid.polynomials[first], tau, widths[first] * s)
            total[grid.stencils[first]] = measure[first] * nearest
            distances = grid.logs[:-1] - grid.logs[first] - tau * widths[first]
            near, far = slice(first + 1, first + 1 + 2 * grid.degree), lowest > first
            above = whole[near] * np.exp(distances[near, None, None] * s)
            np.add.at(total, grid.stencils[near], above)
            total[far] = by_node[far] * np.exp(distances[lowest[far], None] * s)
        total *= reweighting[row, :, None]
        # The last node stands for the rest of the contour, which makes E = 1 exact.
        total[:, -1] += 1j * (identity[row] - total.imag.sum(axis=1))
        result[row] = np.concatenate([total.imag, total.real], axis=1)
    result.flags.writeable = False
    return result


def _nearest(polynomials: np.ndarray, tau: float, z: np.ndarray) -> np.ndarray:
    """Return [stencil node, k]: the transform, in σ = τ − `tau`, of the interval that holds x.

    A convolution sees nothing below x, so any smooth continuation serves there, and makes the
    contour integral converge. A polynomial times exp(σ) avoids the huge, cancelling poles at
    z = 0 that the polynomial alone would have.
    """
    powers = np.arange(len(polynomials))
    factorials = np.cumprod(np.maximum(powers, 1))
    lag = np.abs(powers[:, None] - powers)
    shift = np.triu(factorials / factorials[:, None] * tau**lag / factorials[lag])
    damping = np.tril((-1.0) ** lag / factorials[lag])
    above = (1 - tau) ** (powers[:, None] + 1) * _unit_moments((1 - tau) * z, powers[-1])
    below = -factorials[:, None] / (-z - 1) ** (powers[:, None] + 1)
    return (shift @ polynomials).T @ (above + damping.T @ below)


def _unit_moments(z: np.ndarray, degree: int) -> np.ndarray:
    """Return [..., m, k] for z[..., k]: the integral of τᵐ exp(zτ) from 0 to 1."""
    closed = [np.expm1(z) / z]
    for m in range(1, degree + 1):
        closed.append((np.exp(z) - m * closed[-1]) / z)
    # That recurrence cancels badly at small z, where quadrature is exact to rounding.
    z = z[..., None, :]
    tau = (_ROOTS + 1) / 2
    summed = (_WEIGHTS / 2 * tau ** np.arange(degree + 1)[:, None]) @ np.exp(tau[:, None] * z)
    return np.where(np.abs(z) < 5, summed, np.stack(closed, axis=-2))
