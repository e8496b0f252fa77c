"""FK tables of many datasets as one compiled function of a model's output."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import DTypeLike

import partonfit.accelerator  # noqa: F401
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
    def covering(cls, tables: Iterable[FKTable], span: np.ndarray) -> "Coordinates":
        """Take the tables' own nodes or, if those exceed `MAX_NODES`, a fine grid instead."""
        x = np.unique(np.concatenate([k.x for table in tables for k in table.operands]))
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

    def quadratic(self, kernel: Kernel, dtype: DTypeLike) -> Iterable[tuple[int, np.ndarray]]:
        """Yield each bin's first node and its Hessian in the xf[channel, x] from that node on."""
        at, span = self.at(kernel.x), self.span[kernel.flavours]
        embeddings = {}
        for weights in kernel.weights:
            used = weights.any(axis=(0, 2, 3)) | weights.any(axis=(0, 1, 2))
            first = int(at[used].any(axis=0).argmax())
            start = first - first % _BUCKET_WIDTH
            if start not in embeddings:
                embeddings[start] = np.kron(span, at[:, start:]).astype(dtype)
            embedding = embeddings[start]
            half = embedding.T @ weights.reshape(len(embedding), -1).astype(dtype) @ embedding
            yield start, half + half.T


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


def linear_points(tables: Sequence[FKTable]) -> np.ndarray:
    """Return the mask [point] of the predictions that are linear in the PDFs."""
    return np.repeat([is_linear(t) for t in tables], [t.ndata for t in tables]).astype(bool)


class Predictor(eqx.Module):
    """f -> predictions, with their exact Jacobian at no further contraction.

    Hadronic bins are grouped by the first x node that they use, so each group is a dense array
    with few zeros.
    """

    linear: Array
    """[operand, f]"""
    hessians: dict[int, Array]
    """First node -> [operand, f, f]."""
    operands: dict[str, Array]
    """Operation -> [argument, point]: rows among the linear operands, then the hadronic ones."""
    order: Array
    nodes: int = eqx.field(static=True)

    @classmethod
    def of(
        cls, tables: Sequence[FKTable], coordinates: Coordinates, dtype: DTypeLike = np.float64
    ) -> "Predictor":
        rows: dict[int, list[np.ndarray]] = defaultdict(list)  # The linear rows are under -1.

        def store(kernel: Kernel, ndata: int) -> np.ndarray:
            if kernel.hadronic:
                bins = coordinates.quadratic(kernel, dtype)
            else:
                bins = ((-1, row) for row in coordinates.linear(kernel))
            places = []
            for start, row in bins:
                places.append((start, len(rows[start])))
                rows[start].append(row)
            return np.broadcast_to(places, (ndata, 2))

        places, points = defaultdict(list), defaultdict(list)
        ends = np.cumsum([table.ndata for table in tables], dtype=int)
        for table, end in zip(tables, ends, strict=True):
            places[table.operation].append([store(k, table.ndata) for k in table.operands])
            points[table.operation].extend(range(end - table.ndata, end))
        offsets = np.cumsum([0] + [len(rows.get(s, ())) for s in range(-1, len(coordinates.x))])
        merged = {name: np.concatenate(places[name], axis=1) for name in sorted(places)}
        return cls(
            linear=jnp.asarray(np.reshape(rows.pop(-1, []), (-1, coordinates.size)), dtype),
            hessians={start: jnp.asarray(np.stack(rows.pop(start))) for start in sorted(rows)},
            operands={
                k: jnp.asarray(offsets[p[..., 0] + 1] + p[..., 1]) for k, p in merged.items()
            },
            order=jnp.asarray(np.argsort([i for name in merged for i in points[name]])),
            nodes=len(coordinates.x),
        )

    def __call__(self, f: Array) -> Array:
        """Return the predictions [point]."""
        return self._combine(self._operands(f)[0])

    def linearise(self, f: Array) -> tuple[Array, Array]:
        """Return the predictions [point] and their Jacobian [point, f]."""
        values, gradients = self._operands(f)
        predictions, derivative = jax.linearize(self._combine, values)
        return predictions, jax.vmap(derivative, in_axes=1, out_axes=1)(gradients)

    def _operands(self, f: Array) -> tuple[Array, Array]:
        values, gradients = [self.linear @ f], [self.linear]
        xf = f.reshape(-1, self.nodes)
        for start, hessian in sorted(self.hessians.items()):
            part = xf[:, start:].ravel()
            gradient = hessian @ part
            values.append(gradient @ part / 2)
            gradient = gradient.reshape(len(hessian), len(xf), -1)
            gradients.append(jnp.pad(gradient, ((0, 0), (0, 0), (start, 0))).reshape(-1, len(f)))
        return jnp.concatenate(values), jnp.concatenate(gradients)

    def _combine(self, values: Array) -> Array:
        parts = [OPERATIONS[name](*values[rows]) for name, rows in sorted(self.operands.items())]
        return jnp.concatenate(parts)[self.order] if parts else values
