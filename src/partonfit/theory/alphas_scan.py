"""FK tables as polynomials in αs, through their values at a few nodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from partonfit.theory.assembly import stacked
from partonfit.theory.fktable import FKTable, Kernel


@dataclass(frozen=True)
class Scan:
    """The values of αs at which tables are computed."""

    low: float
    high: float
    start: float
    """The theory's own value, from which searches set out."""

    @property
    def nodes(self) -> np.ndarray:
        """Chebyshev's nodes: five for a range of ±10%, and more for a wider one."""
        count = 3 + math.ceil(10 * math.log(self.high / self.low))
        share = (1 + chebyshev.chebpts1(count)) / 2
        return (self.low + (self.high - self.low) * share).round(10)

    def weights(self, alphas: Any) -> Any:
        """Return [..., node], Lagrange's weights at alphas[...], a NumPy or JAX array."""
        xp, nodes = alphas.__array_namespace__(), self.nodes
        others = np.array([np.delete(nodes, k) for k in range(len(nodes))])
        return xp.prod((alphas[..., None, None] - others) / (nodes[:, None] - others), axis=-1)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScannedTable(FKTable):
    """A table at one αs that also knows the others."""

    scan: Scan
    at_nodes: tuple[FKTable, ...]

    @classmethod
    def of(cls, table: FKTable, scan: Scan, at_nodes: Sequence[FKTable]) -> "ScannedTable":
        return cls(table.operands, table.operation, scan=scan, at_nodes=tuple(at_nodes))

    def moved(self, alphas: float) -> "ScannedTable":
        """Return the table at another αs."""
        weights = self.scan.weights(np.asarray(alphas))
        by_operand = zip(*(table.operands for table in self.at_nodes), strict=True)
        return replace(self, operands=tuple(_combined(k, weights) for k in by_operand))


def _combined(kernels: Sequence[Kernel], weights: np.ndarray) -> Kernel:
    joined = stacked(kernels, "a scan of αs")
    by_node = joined.weights.reshape(len(kernels), -1, *joined.weights.shape[1:])
    return replace(joined, weights=np.tensordot(weights, by_node, 1))


def scan_of(tables: Sequence[FKTable]) -> Scan | None:
    """Return the scan that the tables share, or None if their αs is fixed."""
    return next((table.scan for table in tables if isinstance(table, ScannedTable)), None)


def at_node(table: FKTable, node: int) -> FKTable:
    """Return a table at one node of its scan. One without a scan does not depend on αs."""
    return table.at_nodes[node] if isinstance(table, ScannedTable) else table


def moved(table: FKTable, alphas: float) -> FKTable:
    """Return a table at another αs."""
    return table.moved(alphas) if isinstance(table, ScannedTable) else table
