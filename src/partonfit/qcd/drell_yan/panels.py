"""Integrals, between any limits, of a function that is known only at fixed nodes."""

from dataclasses import dataclass

import numpy as np

from partonfit.qcd.quadrature import gauss


@dataclass(frozen=True, eq=False)
class Panels:
    """Intervals on each of which a function is the polynomial through `order` Gauss nodes.

    An integral from the first edge to a limit is a polynomial in that limit. So a sum of many
    such integrals needs only the sums of the limits' powers, panel by panel.
    """

    edges: np.ndarray
    order: int

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def nodes(self) -> np.ndarray:
        return gauss(self.edges, self.order)[0]

    @property
    def weights(self) -> np.ndarray:
        """[node]: the weights of the integral over all panels."""
        return gauss(self.edges, self.order)[1]

    def powers(self, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each limit's panel, and [..., power] of its position there, from 0 to 1."""
        position = np.interp(limits, self.edges, np.arange(len(self.edges)))
        panel = np.minimum(position.astype(np.int32), len(self) - 1)
        powers = np.vander((position - panel).ravel(), self.order + 1, increasing=True)
        return panel, powers.reshape(*panel.shape, -1)

    def integrals(self, sums: np.ndarray) -> np.ndarray:
        """Return the weights [node, ...] of a sum of integrals, from sums[panel, power, ...]."""
        flat = sums.reshape(len(self), self.order + 1, -1)
        nodes, weights = gauss([0, 1], self.order)
        basis = np.linalg.inv(np.vander(nodes, increasing=True)).T
        # An integral holds a part of its limit's panel, and the whole of each panel before it.
        result = basis / np.arange(1, self.order + 1) @ flat[:, 1:]
        result[:-1] += np.cumsum(flat[:0:-1, :1], axis=0)[::-1] * weights[:, None]
        return (result * np.diff(self.edges)[:, None, None]).reshape(-1, *sums.shape[2:])
