"""FK tables of many datasets as one compiled function of a model's output."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import partonfit.support.accelerator  # noqa: F401
from partonfit.qcd.xgrid import XGrid, lambert_grid
from partonfit.theory.fktable import OPERATIONS, FKTable, Kernel

MAX_NODES = 128
_SAME_NODE = 1e-9
_BUCKET_WIDTH = 4


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The vector f = xf[channel, x].ravel() on which all tables act."""

    span: np.ndarray
    """[14, channel], from the model."""
    x: np.ndarray

    @classmethod
    def covering(cls, nodes: np.ndarray, span: np.ndarray) -> "Coordinates":
        """Take the tables' own nodes or, if those exceed `MAX_NODES`, a fine grid instead."""
        x = np.unique(nodes)
        x = x[np.diff(np.log(x), prepend=-np.inf) > _SAME_NODE]
        if len(x) > MAX_NODES:
            x = lambert_grid(MAX_NODES, x[0] * (1 - _SAME_NODE), 15).nodes
        return cls(span, x)

    @property
    def size(self) -> int:
        return self.span.shape[1] * len(self.x)

    def at(self, x: np.ndarray) -> np.ndarray:
        """Return the matrix [x, node] that gives xf at `x`."""
        same = abs(np.log(x[:, None] / self.x)) <= _SAME_NODE
        return same.astype(float) if same.any(axis=1).all() else XGrid(self.x, 6).matrix(x)

    def linear(self, kernel: Kernel) -> np.ndarray:
        """Return a DIS kernel as [bin, f]."""
        weights = self.span[kernel.flavours].T @ kernel.weights @ self.at(kernel.x)
        return weights.reshape(len(weights), self.size)

    def quadratic(self, terms: Sequence[Kernel], dtype: type) -> Iterator[tuple[int, np.ndarray]]:
        """For each bin of a sum of kernels, yield the first node and the Hessian from there on."""
        at = [self.at(kernel.x) for kernel in terms]

        @functools.cache
        def embedding(term: int, start: int) -> np.ndarray:
            return np.kron(self.span[terms[term].flavours], at[term][:, start:]).astype(dtype)

        for row in range(max(len(kernel.weights) for kernel in terms)):
            bins = [kernel.weights[row % len(kernel.weights)] for kernel in terms]
            used = [
                a[w.any(axis=(0, 2, 3)) | w.any(axis=(0, 1, 2))]
                for a, w in zip(at, bins, strict=True)
            ]
            first = int(np.concatenate(used).any(axis=0).argmax())
            start = first - first % _BUCKET_WIDTH
            half: Any = 0
            for term, weights in enumerate(bins):
                into = embedding(term, start)
                half += into.T @ weights.reshape(len(into), -1).astype(dtype) @ into
            yield start, half + half.T


def _summed(table: FKTable) -> tuple[str, list[Sequence[Kernel]]]:
    """Return the operation and its arguments, each a sum of kernels."""
    if table.operation == "COM" and len({kernel.hadronic for kernel in table.operands}) == 1:
        return "RATIO", [table.operands[:10], table.operands[10:]]
    return table.operation, [[kernel] for kernel in table.operands]


def is_linear(table: FKTable) -> bool:
    """Tell whether a table's predictions are linear in the PDFs."""
    return table.operation in ("NULL", "ADD", "SMT") and not any(k.hadronic for k in table.operands)


def design_matrix(tables: Sequence[FKTable], coordinates: Coordinates) -> np.ndarray:
    """Return [point, f] for the linear tables, with rows of zeros for the others."""
    rows = [
        sum(map(coordinates.linear, table.operands), np.zeros((table.ndata, coordinates.size)))
        if is_linear(table)
        else np.zeros((table.ndata, coordinates.size))
        for table in tables
    ]
    return np.concatenate([np.zeros((0, coordinates.size)), *rows])


class Predictor(eqx.Module):
    """f -> predictions, with their exact Jacobian at no further contraction.

    Hadronic bins are grouped by the first x node that they use, so each group is a dense array
    with few zeros.
    """

    linear: Array
    """[operand, f]"""
    hessians: dict[int, Array]
    """First node -> [f, operand, f]. In this order, they stream fastest from memory."""
    operands: dict[str, Array]
    """Operation -> [argument, point]: rows among the linear operands, then the hadronic ones."""
    order: Array
    nodes: int = eqx.field(static=True)

    @classmethod
    def of(
        cls, tables: Sequence[FKTable], coordinates: Coordinates, dtype: type = np.float64
    ) -> "Predictor":
        rows: dict[int, list[np.ndarray]] = defaultdict(list)  # The linear rows are under -1.

        def store(terms: Sequence[Kernel], ndata: int) -> np.ndarray:
            if terms[0].hadronic:
                bins = coordinates.quadratic(terms, dtype)
            else:
                bins = (
                    (-1, row) for row in functools.reduce(np.add, map(coordinates.linear, terms))
                )
            places = []
            for start, row in bins:
                places.append((start, len(rows[start])))
                rows[start].append(row)
            return np.broadcast_to(places, (ndata, 2))

        places = defaultdict(list)
        points: dict[str, list[int]] = defaultdict(list)
        ends = np.cumsum([table.ndata for table in tables], dtype=int)
        for table, end in zip(tables, ends, strict=True):
            operation, arguments = _summed(table)
            places[operation].append([store(terms, table.ndata) for terms in arguments])
            points[operation].extend(range(end - table.ndata, end))
        offsets = np.cumsum([0] + [len(rows.get(s, ())) for s in range(-1, len(coordinates.x))])
        merged = {name: np.concatenate(places[name], axis=1) for name in sorted(places)}
        linear, hessians, operands, order = jax.device_put(
            (
                np.reshape(rows.pop(-1, []), (-1, coordinates.size)).astype(dtype),
                {start: np.stack(rows.pop(start), axis=1) for start in sorted(rows)},
                {name: offsets[p[..., 0] + 1] + p[..., 1] for name, p in merged.items()},
                np.argsort([i for name in merged for i in points[name]]),
            )
        )
        return cls(linear, hessians, operands, order, nodes=len(coordinates.x))

    @property
    def first_node(self) -> int:
        """No prediction depends on the nodes before this one."""
        return 0 if len(self.linear) else min(self.hessians, default=self.nodes - 1)

    def __call__(self, f: Array) -> Array:
        """Return the predictions [point]."""
        quadratic = [_half_form(hessian, part) for hessian, part in self._parts(f)]
        return self.combine(jnp.concatenate([self.linear @ f, *quadratic]))

    def products(self, f: Array) -> list[Array]:
        """Return H f of each group. This reads all the tables, so several f had better share it."""
        return [jnp.tensordot(part, hessian, 1) for hessian, part in self._parts(f)]

    def linearise(self, f: Array, products: list[Array] | None = None) -> tuple[Array, Array]:
        """Return the predictions [point] and their Jacobian [point, f]."""
        values, gradients = self.linearise_operands(f, products)
        parts = [gradients[:0]]
        for name, rows in sorted(self.operands.items()):
            slopes = jax.grad(lambda at, name=name: OPERATIONS[name](*at).sum())(values[rows])
            terms = (s[:, None] * gradients[r] for s, r in zip(slopes, rows, strict=True))
            parts.append(functools.reduce(jnp.add, terms))
        return self.combine(values), jnp.concatenate(parts)[self.order]

    def linearise_operands(
        self, f: Array, products: list[Array] | None = None
    ) -> tuple[Array, Array]:
        """Return what `combine` makes predictions of, and its Jacobian [operand, f]."""
        values, gradients = self._differentiate(f, products)
        return values, jnp.concatenate([self.linear, gradients])

    def tangent(self, f: Array) -> tuple[Array, Callable[[Array], Array], Callable[[Array], Array]]:
        """Return the predictions, v[f, k] -> J v, and w[k, point] -> w J, without forming J."""
        values, gradients = self._differentiate(f)
        predictions, derivative = jax.linearize(self.combine, values)

        def push(vectors: Array) -> Array:
            rows = jnp.concatenate([self.linear @ vectors, gradients @ vectors])
            return jax.vmap(derivative, in_axes=1, out_axes=1)(rows)

        def pull(weights: Array) -> Array:
            (rows,) = jax.vmap(jax.linear_transpose(derivative, values))(weights)
            linear, hadronic = jnp.split(rows, [len(self.linear)], axis=1)
            return linear @ self.linear + hadronic @ gradients

        return predictions, push, pull

    def _differentiate(self, f: Array, products: list[Array] | None = None) -> tuple[Array, Array]:
        """Return all operands, and the gradients [operand, f] of the hadronic ones."""
        groups = map(self._padded, products or self.products(f))
        gradients = jnp.concatenate([self.linear[:0], *groups])
        return jnp.concatenate([self.linear @ f, gradients @ f / 2]), gradients

    def _parts(self, f: Array) -> list[tuple[Array, Array]]:
        """Pair each group's Hessians with the entries of f that they act on."""
        xf = f.reshape(-1, self.nodes)
        return [(h, xf[:, start:].ravel()) for start, h in sorted(self.hessians.items())]

    def _padded(self, rows: Array) -> Array:
        """Extend [row, a group's entries] with zeros to [row, f]."""
        xf = rows.reshape(len(rows), self.linear.shape[1] // self.nodes, -1)
        return jnp.pad(xf, ((0, 0), (0, 0), (self.nodes - xf.shape[2], 0))).reshape(len(rows), -1)

    def combine(self, values: Array, *, by_products: bool = False) -> Array:
        """Return the predictions [point] from the values of the operands.

        `by_products` picks entries with matrices of ones, so that the gradient needs no scatter.
        """

        def pick(vector: Array, places: Array) -> Array:
            if not by_products:
                return vector[places]
            ones = jax.nn.one_hot(places.ravel(), len(vector), dtype=vector.dtype)
            return (ones @ vector).reshape(places.shape)

        parts = [OPERATIONS[k](*pick(values, rows)) for k, rows in sorted(self.operands.items())]
        return pick(jnp.concatenate(parts), self.order) if parts else values


@jax.custom_jvp
def _half_form(hessian: Array, f: Array) -> Array:
    """Return ½ fᵀHf for constant, symmetric H[f, row, f]. Its derivative reuses the product H f."""
    return jnp.tensordot(f, hessian, 1) @ f / 2


@_half_form.defjvp
def _half_form_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    hessian, f = primals
    gradient = jnp.tensordot(f, hessian, 1)
    return gradient @ f / 2, gradient @ tangents[1]
