"""Gauss-Legendre quadrature."""

import numpy as np
from numpy.typing import ArrayLike


def gauss(edges: ArrayLike, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights of a rule of `order` points on each interval between `edges`."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    ends = np.asarray(edges, dtype=float)
    half = np.diff(ends)[:, None] / 2
    return (ends[:-1, None] + half * (nodes + 1)).ravel(), (half * weights).ravel()
