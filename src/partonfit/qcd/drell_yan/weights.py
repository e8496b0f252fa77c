"""A bin's cross section as weights of the PDFs at its scale, on the usual nodes in x."""

import functools
from dataclasses import dataclass

import numpy as np

from partonfit.qcd.drell_yan.coefficients import CHANNELS, Distributions
from partonfit.qcd.xgrid import XGrid, covering

NODES = covering(1e-9).nodes
"""The nodes of FK tables, continued downwards. A hadron's weights lie on the last few."""
DEGREE = 5


@functools.cache
def last_nodes(count: int) -> XGrid:
    """Return the interpolation on the last `count` of `NODES`."""
    return XGrid(NODES[-count:], DEGREE)


def stencils(grid: XGrid, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes [x, DEGREE + 1] that interpolate xf, and their weights. xf ends at 1."""
    interval, tau = grid.locate(x)
    powers = np.vander(tau, DEGREE + 1, increasing=True)
    values, nodes = (powers[:, None] @ grid.polynomials[interval])[:, 0], grid.stencils[interval]
    return nodes, values * ((x < 1)[:, None] & (nodes < len(grid) - 1))


def shifted(grid: XGrid, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return [x, z, node], which gives xf at x/z."""
    result = np.zeros((x.size * z.size, len(grid)))
    np.put_along_axis(result, *stencils(grid, np.divide.outer(x, z).ravel()), axis=1)
    return result.reshape(x.size, z.size, -1)


@functools.cache
def _splitting(count: int) -> np.ndarray:
    """Return [quark or gluon, node, node]: the splitting functions to a quark, as matrices."""
    grid, rule = last_nodes(count), Distributions(96)
    return np.einsum("pz,xzn->pxn", rule.splitting, shifted(grid, grid.nodes, rule.z))


def collinear(born: np.ndarray) -> np.ndarray:
    """Return [..., channel, x₁, x₂]: what αs/2π ln(M²/μ_F²) multiplies, from born[..., x₁, x₂]."""
    (quark1, gluon1), (quark2, gluon2) = map(_splitting, born.shape[-2:])
    result = np.empty((*born.shape[:-2], CHANNELS, *born.shape[-2:]))
    result[..., 0, :, :] = quark1.T @ born + born @ quark2
    result[..., 1, :, :] = born @ gluon2
    result[..., 2, :, :] = gluon1.T @ born
    return result


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of xf(x₁) xf(x₂), in pb. Those that are odd in parity may be absent."""

    born: np.ndarray
    """[quark type, parity, x₁, x₂], for a quark and an antiquark."""
    correction: np.ndarray
    """[quark type, parity, channel, x₁, x₂]: the factor of αs/2π."""
    error: float
    """The estimated relative error of the integration."""

    def combined(self, born: float, correction: float, logarithm: float = 0) -> np.ndarray:
        """Return [quark type, parity, channel, x₁, x₂]: a sum of the orders, with these factors.

        The last order is the factor of αs/2π ln ξ², where ξ multiplies the factorisation scale.
        """
        result = correction * self.correction.astype(float)
        result[:, :, 0] += born * self.born.astype(float)
        return result - logarithm * collinear(self.born) if logarithm else result
