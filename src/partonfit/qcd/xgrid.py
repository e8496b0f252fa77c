"""Grids in x, on which xf is a piecewise polynomial in ln x."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError

TOLERANCE = 1e-10
"""Relative distance below which two values of x are the same node."""


class XGrid:
    """Ascending nodes, and Lagrange interpolation through the `degree + 1` nearest.

    What is interpolated is f·x^`power`. The default, xf, is the flatter and so the more accurate.
    """

    def __init__(self, nodes: ArrayLike, degree: int = 4, power: int = 1) -> None:
        self.nodes = np.array(nodes, dtype=float)
        self.nodes.flags.writeable = False
        self.degree = degree
        self.power = power
        ascending = np.all(np.diff(self.nodes, prepend=0) > 0)
        if len(self.nodes) <= degree or not ascending or self.nodes[-1] != 1:
            raise ValueError(f"An x grid needs more than {degree} nodes that ascend to 1.")

    def __len__(self) -> int:
        return len(self.nodes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, XGrid) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"XGrid({len(self)} nodes from {self.nodes[0]:g}, degree {self.degree})"

    def _key(self) -> tuple[bytes, int, int]:
        return self.nodes.tobytes(), self.degree, self.power

    @cached_property
    def logs(self) -> np.ndarray:
        """[node]: ln x."""
        return np.log(self.nodes)

    @cached_property
    def stencils(self) -> np.ndarray:
        """[interval, degree + 1]: the nodes that interpolate each interval."""
        first = np.arange(len(self) - 1) - (self.degree - 1) // 2
        return np.clip(first, 0, len(self) - 1 - self.degree)[:, None] + np.arange(self.degree + 1)

    @cached_property
    def polynomials(self) -> np.ndarray:
        """[interval, power, stencil node]: the basis in τ, which runs from 0 to 1 with ln x."""
        tau = (self.logs[self.stencils] - self.logs[:-1, None]) / np.diff(self.logs)[:, None]
        return np.linalg.inv(tau[..., None] ** np.arange(self.degree + 1))

    def locate(self, x: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the interval of each x, and its τ there."""
        x = np.minimum(x, 1.0)
        if not np.all(x >= self.nodes[0] * (1 - TOLERANCE)):
            raise PartonfitError(f"x = {x.min():g} is below the x grid's end, {self.nodes[0]:g}.")
        logs = np.log(x)
        interval = np.clip(np.searchsorted(self.logs, logs + TOLERANCE) - 1, 0, len(self) - 2)
        offset = logs - self.logs[interval]
        return interval, np.where(offset > TOLERANCE, offset / np.diff(self.logs)[interval], 0)

    def matrix(self, x: ArrayLike) -> np.ndarray:
        """Return [x, node], which takes xf from the nodes to `x`. It is zero above x = 1."""
        x = np.atleast_1d(x)
        interval, tau = self.locate(x)
        powers = tau[:, None] ** np.arange(self.degree + 1)
        values = np.einsum("xm,xmj->xj", powers, self.polynomials[interval])
        result = np.zeros((len(x), len(self)))
        np.put_along_axis(result, self.stencils[interval], values, axis=1)
        on_node = np.abs(x[:, None] / self.nodes - 1) <= TOLERANCE
        between = ~on_node.any(axis=1) & (x < 1)
        return np.where(between[:, None], result * self.reweighting(x), on_node)

    def interpolant(self, xf: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return x -> xf[..., x], from xf[..., node]."""
        return lambda x: xf @ self.matrix(x).T

    def reweighting(self, x: np.ndarray) -> np.ndarray:
        """Return [x, node]: the factors that turn a map of f·x^`power` into a map of xf."""
        return (x[:, None] / self.nodes) ** (1 - self.power)


def lambert_grid(size: int, xmin: float, stretch: float) -> XGrid:
    """Return nodes from `xmin` to 1, equally spaced in y = −ln x + stretch·(1 − x)."""
    y = np.linspace(stretch * (1 - xmin) - np.log(xmin), 0, size)
    log = np.zeros(size)
    for _ in range(30):  # Newton's method, monotone from this side.
        x = np.exp(log)
        log -= (y + log - stretch * (1 - x)) / (1 + stretch * x)
    return XGrid([xmin, *np.exp(log[1:])])


FIT_GRID = lambert_grid(50, 2e-7, 5)
"""The usual nodes of FK tables."""

EXPORT_GRID = lambert_grid(196, 1e-9, 30)
"""The nodes of exported sets."""


def covering(xmin: float) -> XGrid:
    """Return `FIT_GRID`, continued down to `xmin` if that lies below it."""
    if xmin >= FIT_GRID.nodes[0] * (1 - TOLERANCE):
        return FIT_GRID
    steps = int(np.ceil((FIT_GRID.logs[0] - np.log(xmin)) / np.diff(FIT_GRID.logs)[0]))
    return XGrid([*np.geomspace(xmin, FIT_GRID.nodes[0], steps, endpoint=False), *FIT_GRID.nodes])
