"""Coefficient functions as matrices on an x grid, by fixed quadrature.

A convolution is linear in the sampled function, so one tensor of weights serves every function,
point and scale.
"""

import functools

import numpy as np
from scipy.special import expit, logit

from partonfit.qcd.dis.sampling import LONG_T, samples
from partonfit.qcd.quadrature import gauss
from partonfit.qcd.xgrid import XGrid


def interpolation(nodes: np.ndarray, points: np.ndarray, degree: int) -> np.ndarray:
    """Return [point, node]: the weights of piecewise-polynomial interpolation."""
    grid = XGrid(np.exp(nodes - nodes[-1]), min(degree, len(nodes) - 1))
    return grid.matrix(np.exp(np.clip(points, nodes[0], nodes[-1]) - nodes[-1]))


@functools.cache
def _quadrature(grid: XGrid, count: int) -> np.ndarray:
    """Return W[x_out, x_in, t], such that ∫ dt g(t) xf(x_out/u(t)) = Σ W xf(x_in) g(t)."""
    nodes = LONG_T[:count]
    weights = np.zeros((len(grid), len(grid), count))
    for row, x in enumerate(grid.nodes[:-1]):
        kinks = logit(x / grid.nodes[row + 1 :])
        edges = np.union1d(kinks, nodes[kinks[-1] < nodes])
        t, measure = gauss(edges, 4)
        basis = grid.matrix(x / expit(t)) * measure[:, None]
        weights[row] = basis.T @ interpolation(nodes, t, 7)
    return weights


@functools.cache
def matrices(family: str, name: str, order: int, grid: XGrid) -> np.ndarray | None:
    """Return [parameter, x_out, x_in], which convolves xf with a function, or None if it is zero.

    The order counts powers of αs/4π. The function's parameter takes the values of `parameters`.
    """
    if (table := samples(family, name, order)) is None:
        return None
    regular, singular, local = table
    weights = _quadrature(grid, table.shape[-1])
    at_nodes = interpolation(LONG_T[: table.shape[-1]], logit(grid.nodes), 7)
    diagonal = local @ at_nodes.T - singular @ weights.sum(axis=1).T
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
