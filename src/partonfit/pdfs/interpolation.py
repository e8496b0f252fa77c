"""LHAPDF's interpolation, and its continuation beyond the grid (arXiv:1412.7420)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from partonfit.pdfs.info import Extrapolator, Interpolator
from partonfit.qcd.flavours import PIDS

Numbers = Sequence[int] | np.ndarray

_FLOORS = (-np.inf, 0.0, 1e-10)  # By the value of `ForcePositive`.
_BLOCK = 2**17  # Values interpolated at a time, few enough to stay in the processor's cache.


def crowded_nodes(low: float, high: float, scale: float, density: float) -> np.ndarray:
    """Return the Q nodes of one subgrid, about `density` for each unit of ln ln(Q/`scale`).

    They crowd at the ends, where LHAPDF's one-sided slopes cost an order of accuracy.
    """
    start, stop = np.log(np.log(np.array([low, high]) / scale))
    u = np.linspace(0, 1, 6 + math.ceil(density * (stop - start)))
    crowded = u - 0.8 * np.sin(np.pi * u) * np.cos(np.pi * u) / np.pi
    nodes = scale * np.exp(np.exp(start + (stop - start) * crowded))
    nodes[[0, -1]] = low, high
    return nodes


def sided(q: np.ndarray) -> np.ndarray:
    """Return the nodes with the first of each repeated pair moved just below its threshold."""
    return np.where(np.diff(q, append=np.inf) == 0, q * (1 - 1e-12), q)


def stencil(
    nodes: np.ndarray, at: np.ndarray, power: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices[point, 4] and weights[point, 4] of cubic interpolation.

    It is in the logarithm of the variable, or else in the given `power` of it. The slope at a node
    is the mean of the secants beside it. A repeated node ends one subgrid and starts the next, to
    which it belongs. The third result gives the weights of linear interpolation.
    """
    below = np.clip(np.searchsorted(nodes, at, side="right") - 1, 0, len(nodes) - 2)
    indices = np.clip(below[:, None] + np.arange(-1, 3), 0, len(nodes) - 1)
    places, place = (nodes**power, at**power) if power else (np.log(nodes), np.log(at))
    before, width, after = np.diff(places[indices]).T
    t = (place - places[below]) / width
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
    """[x, q, member, flavour]; with `mixing`, of the members that are mixed."""
    interpolator: Interpolator = "logcubic"
    extrapolator: Extrapolator = "continuation"
    force_positive: int = 0
    mixing: np.ndarray | None = None
    """[member, stored member]: it spares the memory of many members made from a few."""
    own: Mapping[int, "Grid"] = field(default_factory=dict)
    """The members that have other nodes or rules. `values` holds them on the shared nodes."""

    def __len__(self) -> int:
        return self.values.shape[2] if self.mixing is None else len(self.mixing)

    @property
    def subgrids(self) -> list[slice]:
        """The ranges of `q` between thresholds."""
        starts = np.flatnonzero(np.diff(self.q) == 0) + 1
        return [slice(*ends) for ends in pairwise([0, *starts, len(self.q)])]

    @property
    def floored(self) -> np.ndarray:
        """The `values`, raised to the floor that `force_positive` sets."""
        floor = _FLOORS[self.force_positive]
        return np.maximum(self.values, floor) if self.force_positive else self.values

    def same_layout(self, other: "Grid") -> bool:
        """Tell whether another grid has these nodes, flavours and rules."""
        names = ("x", "q", "pids", "interpolator", "extrapolator", "force_positive")
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in names)

    def on_nodes_of(self, other: "Grid") -> np.ndarray:
        """Return [x, q, member, flavour] on the nodes of another grid, for its flavours."""
        x, q = np.meshgrid(other.x, sided(other.q), indexing="ij")
        rotation = np.equal.outer(other.pids, PIDS).astype(float)
        return self.rotated(rotation, x.ravel(), q.ravel()).reshape(*x.shape, len(self), -1)

    def take(self, numbers: Numbers) -> "Grid":
        """Return these members, which may repeat."""
        own = {new: self.own[old] for new, old in enumerate(numbers) if old in self.own}
        if own and len(numbers) == 1:
            return own[0]
        if self.mixing is not None:
            return replace(self, mixing=self.mixing[numbers], own=own)._stored_if_smaller()
        if len(numbers) > len(self):
            return replace(self, mixing=np.eye(len(self))[numbers], own=own)
        return replace(self, values=self.values.take(numbers, axis=2), own=own)

    def combine(self, weights: np.ndarray) -> "Grid":
        """Return the members that are `weights[new, old]` times these, on the shared nodes.

        The floor applies to the old members, and not again to their sums.
        """
        mixing = weights if self.mixing is None else weights @ self.mixing
        mixed = replace(self, values=self.floored, force_positive=0, mixing=mixing, own={})
        return mixed._stored_if_smaller()

    def _stored_if_smaller(self) -> "Grid":
        if self.mixing is None or len(self) > self.values.shape[2]:
            return self
        return replace(self, values=self.mixing @ self.values, mixing=None)

    def rotated(self, rotation: np.ndarray, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        """Return xf[point, member, row] for rotation[row, 14], which acts on the partons."""
        weights = np.equal.outer(self.pids, PIDS) @ rotation.T
        result = np.empty((len(x), len(self), len(rotation)))
        step = max(_BLOCK // (len(self) * len(self.pids)), 256)
        for start in range(0, len(x), step):
            block = slice(start, start + step)
            values = self._evaluate(np.minimum(x[block], self.x[-1]), q[block])
            values = values.reshape(-1, len(weights))
            if self.force_positive:
                values = np.maximum(values, _FLOORS[self.force_positive])
            np.matmul(values, weights, out=result[block].reshape(len(values), -1))
        result[x > self.x[-1]] = 0
        for number, grid in self.own.items():
            result[:, [number]] = grid.rotated(rotation, x, q)
        return result

    def _evaluate(self, x: np.ndarray, q: np.ndarray) -> np.ndarray:
        """Return [point, member, flavour], continued to small x and to any Q."""
        inside = np.clip(q, self.q[0], self.q[-1])
        if self.extrapolator == "nearest":
            return self._inside(np.maximum(x, self.x[0]), inside)
        values = self._any_x(x, inside)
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

        logarithmic = self.interpolator.startswith("log")
        x_index, x_weight, x_linear = stencil(self.x, x, 0 if logarithmic else 1)
        q_index, q_weight, q_linear = stencil(self.q, q, 0 if logarithmic else 2)
        if not self.interpolator.endswith("cubic"):
            x_weight, q_weight = x_linear, q_linear
        # In a subgrid of two Q nodes, LHAPDF is linear in ln x too.
        q_nodes = self.q[q_index]
        pair = logarithmic & (q_nodes[:, 0] == q_nodes[:, 1]) & (q_nodes[:, 2] == q_nodes[:, 3])
        x_weight[pair] = x_linear[pair]
        columns = x_index[:, :, None] * len(self.q) + q_index[:, None, :]
        weights = x_weight[:, :, None] * q_weight[:, None, :]
        nodes = len(self.x) * len(self.q)
        matrix = csr_array(
            (weights.ravel(), columns.ravel(), 16 * np.arange(len(x) + 1)), shape=(len(x), nodes)
        )
        matrix.eliminate_zeros()
        values = (matrix @ self.values.reshape(nodes, -1)).reshape(len(x), *self.values.shape[2:])
        return values if self.mixing is None else self.mixing @ values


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
    own: Mapping[int, "Coupling"] = field(default_factory=dict)
    """The members that have other nodes. `values` holds them on the shared nodes."""

    def take(self, numbers: Numbers) -> "Coupling":
        """Return these members, which may repeat."""
        own = {new: self.own[old] for new, old in enumerate(numbers) if old in self.own}
        return Coupling(self.mz[numbers], self.q, self.values[numbers], own)

    def combine(self, weights: np.ndarray) -> "Coupling":
        """Return the couplings that are `weights[new, old]` times these, on the shared nodes."""
        # A member that does not state its αs(M_Z) must not spoil the sums that leave it out.
        mz = np.where(weights == 0, 0, weights * self.mz).sum(axis=1)
        return Coupling(mz, self.q, weights @ self.values)

    def evaluate(self, q: np.ndarray) -> np.ndarray:
        """Return [member, point]: a power law below the table, and constant above it."""
        indices, weights, _ = stencil(self.q, np.clip(q, self.q[0], self.q[-1]))
        inside = (self.values[:, indices] * weights).sum(axis=-1)
        second = np.searchsorted(self.q, self.q[0], side="right")
        t = np.log(np.minimum(q / self.q[0], 1)) / np.log(self.q[second] / self.q[0])
        result = inside * (self.values[:, [second]] / self.values[:, [0]]) ** t
        for number, coupling in self.own.items():
            result[number] = coupling.evaluate(q)[0]
        return result
