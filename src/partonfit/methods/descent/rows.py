"""Matrices [row, f] without their zeros at small x, so that an epoch stays in a core's cache.

An observable at some x depends only on the PDFs above it.
"""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array


class Rows(eqx.Module):
    """Rows that vanish on the nodes before the `first`."""

    matrix: Array
    """[row, (channel, node from the first on)]"""
    nodes: int = eqx.field(static=True)
    first: int = eqx.field(static=True)

    @classmethod
    def of(cls, matrix: Any, nodes: int, first: int) -> "Rows":
        rows, channels = len(matrix), matrix.shape[1] // nodes
        kept = matrix.reshape(rows, channels, nodes)[..., first:]
        return cls(kept.reshape(rows, channels * (nodes - first)), nodes, first)

    def __call__(self, f: Array) -> Array:
        """Return the product [row] with f."""
        return self.matrix @ f.reshape(-1, self.nodes)[:, self.first :].ravel()

    def back(self, weights: Array) -> Array:
        """Return the sum [f] of the rows, with weights[row]."""
        kept = (weights @ self.matrix).reshape(-1, self.nodes - self.first)
        return jnp.pad(kept, ((0, 0), (self.first, 0))).ravel()


def short_rows(matrix: np.ndarray, nodes: int) -> tuple[int, np.ndarray]:
    """Return the node before which most entries can be left out, and the rows that vanish there."""
    used = matrix.reshape(len(matrix), matrix.shape[1] // nodes, nodes).any(axis=1)
    starts, candidates = used.argmax(axis=1), np.arange(nodes)
    first = int((candidates * (starts[:, None] >= candidates).sum(axis=0)).argmax())
    return first, starts >= first
