"""Dense layers on h[unit, x], written so that XLA compiles their gradients well for a CPU.

XLA has a quick kernel for a product of small matrices, unless one of them is transposed. The plain
gradient of a layer has two such products, so here the transposes are made beforehand.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import optimization_barrier

from partonfit.models.hashing import hashed_uniform

MOST_UNITS, MOST_NODES = 32, 128
"""The largest layer that this kernel takes."""


def first_layer(weights: Array, biases: Array, inputs: np.ndarray) -> Array:
    """Return [unit, x] from the few rows of inputs[input, x], as a sum of outer products."""
    pairs = zip([*weights.T, biases], [*inputs, np.ones_like(inputs[0])], strict=True)
    return sum(column[:, None] @ row[None] for column, row in pairs)  # type: ignore[return-value]


def dropout(h: Array, share: float, key: Array) -> Array:
    """Drop that share of the entries of h[unit, x], and keep their mean."""
    counter = jnp.arange(h.size, dtype="u4").reshape(h.shape)
    seed, stream = jax.random.key_data(key)[:2]
    return jnp.where(hashed_uniform(counter, seed, stream, h.dtype) < share, 0, h / (1 - share))


@jax.custom_jvp
def dense_layer(weights: Array, biases: Array, h: Array) -> Array:
    """Return [unit, x] from the layer before."""
    return weights @ h + biases[:, None]


@dense_layer.defjvp
def _dense_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    (weights, _, h), (of_weights, of_biases, of_h) = primals, tangents
    with_ones = optimization_barrier(jnp.concatenate([h, jnp.ones_like(h[:1])]).T)
    direct = jnp.einsum("oi,xi->ox", jnp.column_stack([of_weights, of_biases]), with_ones)
    passed = jnp.einsum("io,ix->ox", optimization_barrier(weights.T), of_h)
    return dense_layer(*primals), direct + passed
