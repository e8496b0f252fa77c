"""Coefficient functions as matrices on an x grid, by fixed quadrature.

A convolution is linear in the sampled function, so one tensor of weights serves every function,
point and scale.
"""

import functools

import numpy as np
from scipy.special import expit, logit

from partonfit.qcd.dis.sampling import T, samples
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.xgrid import XGrid


def interpolation(nodes: np.ndarray, points: np.ndarray, degree: int) -> np.ndarray:
    """Return [point, node]: the weights of piecewise-polynomial interpolation."""
    grid = XGrid(np.exp(nodes - nodes[-1]), min(degree, len(nodes) - 1))
    return grid.matrix(np.exp(np.clip(points, nodes[0], nodes[-1]) - nodes[-1]))


@functools.cache
def _quadrature(grid: XGrid) -> np.ndarray:
    """Return W[x_out, x_in, t], such that ∫ dt g(t) xf(x_out/u(t)) = Σ W xf(x_in) g(t)."""
    weights = np.zeros((len(grid), len(grid), len(T)))
    for row, x in enumerate(grid.nodes[:-1]):
        kinks = logit(x / grid.nodes[row + 1 :])
        edges = np.union1d(kinks, T[kinks[-1] < T])
        t, measure = gauss(edges, 4)
        basis = grid.matrix(x / expit(t)) * measure[:, None]
        weights[row] = basis.T @ interpolation(T, t, 7)
    return weights


@functools.cache
def matrices(family: str, name: str, order: int, grid: XGrid) -> np.ndarray | None:
    """Return [parameter, x_out, x_in], which convolves xf with a function, or None if it is zero.

    The order counts powers of αs/4π. The function's parameter takes the values in `PARAMETERS`.
    """
    regular, singular, local = samples(family, name)[order]
    if not (regular.any() or singular.any() or local.any()):
        return None
    weights = _quadrature(grid)
    diagonal = local @ interpolation(T, logit(grid.nodes), 7).T - singular @ weights.sum(axis=1).T
    diagonal[:, -1] = 0
    integral = np.tensordot(regular + singular, weights, (1, 2))
    return integral + diagonal[:, None, :] * np.eye(len(grid))


def convolve(table: np.ndarray, outputs: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """Return [point, x_in] from `matrices`, outputs[point, x_out] and weights of its nodes."""
    rows = np.zeros_like(outputs)
    for node in np.flatnonzero(parameters.any(axis=0)):
        near = np.flatnonzero(parameters[:, node])
        rows[near] += parameters[near, node, None] * (outputs[near] @ table[node])
    return rows
