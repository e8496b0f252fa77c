"""A setting of the theory, such as αs, with tables that are polynomials in it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from partonfit.theory.assembly import stacked
from partonfit.theory.fktable import FKTable
from partonfit.theory.parameters.base import Prior, TheoryParameter


class InterpolatedSetting(TheoryParameter):
    """The tables are computed at Chebyshev's nodes: five for a range of ±10%, more if wider."""

    def __init__(self, name: str, prior: Prior) -> None:
        super().__init__(name, prior)
        count = 3 + math.ceil(10 * math.log(prior.high / prior.low))
        share = (1 + chebyshev.chebpts1(count)) / 2
        self.nodes = (prior.low + (prior.high - prior.low) * share).round(10)
        self.variations = [{name: node} for node in self.nodes.tolist()]

    def weights(self, values: Mapping[str, Any]) -> Any:
        return lagrange_weights(self.nodes, values[self.name])


def lagrange_weights(nodes: np.ndarray, value: Any) -> Any:
    """Return [..., node]: the weights of the polynomial through the nodes, at value[...]."""
    others = np.array([np.delete(nodes, k) for k in range(len(nodes))])
    factors = (value[..., None, None] - others) / (nodes[:, None] - others)
    return value.__array_namespace__().prod(factors, axis=-1)


def weighted_table(tables: Sequence[FKTable], weights: np.ndarray) -> FKTable:
    """Return the table whose operands are weighted sums of those of `tables`."""
    if len(tables) == 1:
        return tables[0]
    operands = []
    for kernels in zip(*(table.operands for table in tables), strict=True):
        joined = stacked(kernels, "an interpolation")
        by_table = joined.weights.reshape(len(kernels), -1, *joined.weights.shape[1:])
        operands.append(replace(joined, weights=np.tensordot(weights, by_table, 1)))
    return replace(tables[0], operands=tuple(operands))
