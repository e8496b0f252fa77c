"""LHAPDF's log-bicubic interpolation and its continuation beyond the grid (arXiv:1412.7420)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np


def stencil(nodes: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices[point, 4] and weights[point, 4] of cubic interpolation in the logarithm.

    The slope at a node is the mean of the secants beside it. A repeated node ends one subgrid and
    starts the next, to which it belongs. The third result gives the weights of linear
    interpolation.
    """
    below = np.clip(np.searchsorted(nodes, at, side="right") - 1, 0, len(nodes) - 2)
    indices = np.clip(below[:, None] + np.arange(-1, 3), 0, len(nodes) - 1)
    logs = np.log(nodes)[indices]
    before, width, after = np.diff(logs).T
    t = (np.log(at) - logs[:, 1]) / width
    zero = np.zeros_like(t)
    linear = np.stack([zero, 1 - t, t, zero], axis=1)

    # The cubic leaves the straight line by how much each end's slope differs from the secant.
    secant = np.array([0.0, -1.0, 1.0, 0.0])
    weights = linear.copy()
    for gap, pattern, shape in (
        (before, np.array([-1.0, 1.0, 0.0, 0.0]), t * (1 - t) ** 2),
        (after, np.array([0.0, 0.0, -1.0, 1.0]), t**2 * (t - 1)),
    ):
        inner = gap > 0
        neighbour = np.outer(width[inner] / gap[inner], pattern)
        weights[inner] += shape[inner, None] * (neighbour - secant) / 2
    return indices, weights, linear


@dataclass(frozen=True, eq=False)
class Grid:
    """Every member's xf on shared nodes. One sparse product interpolates them all."""

    x: np.ndarray
    """[x]: ascending nodes."""
    q: np.ndarray
    """[q]: ascending nodes in GeV; a threshold appears twice."""
    pids: tuple[int, ...]
    values: np.ndarray
    """[x, q, member, flavour]."""

    @property
    def subgrids(self) -> list[slice]:
        """The ranges of `q` between thresholds."""
        starts = np.flatnonzero(np.diff(self.q) == 0) + 1
        return [slice(*ends) for ends in pairwise([0, *starts, len(self.q)])]

    def evaluate(self, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        """Return [point, member, flavour], continued to small x and to any Q."""
        values = self._any_x(x, np.clip(q, self.q[0], self.q[-1]))
        if (low := q < self.q[0]).any():
            near = self._any_x(x[low], np.full(low.sum(), self.q[0] * np.sqrt(1.01)))
            edge = values[low]
            sizeable = abs(edge) >= 1e-5
            slope = (near - edge) / np.where(sizeable, edge, 1) / 0.01
            anomalous = np.where(sizeable, np.maximum(slope, -2.5), 1)
            ratio = (q[low, None, None] / self.q[0]) ** 2
            values[low] = edge * ratio ** (anomalous * ratio + 1 - ratio)
        if (high := q > self.q[-1]).any():
            edge = self._above(np.maximum(x[high], self.x[0]), q[high])
            inner = self._above(np.full(high.sum(), self.x[1]), q[high])
            small = x[high] < self.x[0]
            edge[small] = _continued(x[high][small], self.x[:2], edge[small], inner[small])
            values[high] = edge
        return values

    def _above(self, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        nodes = self.q[:-3:-1]
        return _continued(q, nodes, *(self._inside(x, np.full(len(x), node)) for node in nodes))

    def _any_x(self, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        values = self._inside(np.maximum(x, self.x[0]), q)
        if (small := x < self.x[0]).any():
            inner = self._inside(np.full(small.sum(), self.x[1]), q[small])
            values[small] = _continued(x[small], self.x[:2], values[small], inner)
        return values

    def _inside(self, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        from scipy.sparse import csr_array

        x_index, x_weight, x_linear = stencil(self.x, x)
        q_index, q_weight, _ = stencil(self.q, q)
        # In a subgrid of two Q nodes, LHAPDF is linear in ln x too.
        q_nodes = self.q[q_index]
        pair = (q_nodes[:, 0] == q_nodes[:, 1]) & (q_nodes[:, 2] == q_nodes[:, 3])
        x_weight[pair] = x_linear[pair]
        columns = x_index[:, :, None] * len(self.q) + q_index[:, None, :]
        weights = x_weight[:, :, None] * q_weight[:, None, :]
        nodes = len(self.x) * len(self.q)
        matrix = csr_array(
            (weights.ravel(), columns.ravel(), 16 * np.arange(len(x) + 1)), shape=(len(x), nodes)
        )
        matrix.eliminate_zeros()
        return (matrix @ self.values.reshape(nodes, -1)).reshape(len(x), *self.values.shape[2:])


def _continued(
    at: np.ndarray, nodes: np.ndarray, edge: np.ndarray, inner: np.ndarray
) -> np.ndarray:
    """Continue from two nodes: as a power where both values exceed 10⁻³, else as a logarithm."""
    t = (np.log(at / nodes[0]) / np.log(nodes[1] / nodes[0]))[:, None, None]
    positive = (edge > 1e-3) & (inner > 1e-3)
    power = edge * np.divide(inner, edge, out=np.ones_like(edge), where=positive) ** t
    return np.where(positive, power, edge + t * (inner - edge))


@dataclass(frozen=True, eq=False)
class Coupling:
    """Each member's strong coupling."""

    mz: np.ndarray
    """[member]: αs at the set's `MZ`; NaN if the set does not state it."""
    q: np.ndarray
    """[q]: ascending nodes in GeV, a threshold twice; empty if the set has no table."""
    values: np.ndarray
    """[member, q]."""

    def evaluate(self, q: np.ndarray) -> np.ndarray:
        """Return [member, point]: a power law below the table, and constant above it."""
        indices, weights, _ = stencil(self.q, np.clip(q, self.q[0], self.q[-1]))
        inside = (self.values[:, indices] * weights).sum(axis=-1)
        second = np.searchsorted(self.q, self.q[0], side="right")
        t = np.log(np.minimum(q / self.q[0], 1)) / np.log(self.q[second] / self.q[0])
        return inside * (self.values[:, [second]] / self.values[:, [0]]) ** t
