"""The gradients of many weighted sums of a dense network's outputs, at the cost of few.

Each x passes through the network alone. So the outputs' derivatives in every neuron are found once,
and a further weighted sum costs one matrix product for each layer.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

Layer = tuple[Array, Array, Callable[[Array], Array]]
"""Weights [output, input], biases and the activation."""


def dense_pullback(
    layers: Sequence[Layer], inputs: Array | np.ndarray
) -> tuple[Array, Callable[[Array], dict[str, list[Array]]]]:
    """Return the outputs [output, x] for inputs[input, x], and the map from
    weights[column, output, x] to each layer's gradients [column, ...]."""
    h, entering, slopes = inputs, [], []
    for weights, biases, activation in layers:
        entering.append(jnp.vstack([h, jnp.ones_like(h[:1])]))
        total = weights @ h + biases[:, None]
        h, slope = jax.jvp(activation, (total,), (jnp.ones_like(total),))
        slopes.append(slope)

    def pull(on_outputs: Array) -> dict[str, list[Array]]:
        columns, on_last = len(on_outputs), on_outputs * slopes[-1]
        gradients = [on_last @ entering[-1].T]
        reach = jnp.eye(len(h), dtype=h.dtype)[..., None]  # [output, neuron, x]
        for depth in reversed(range(len(layers) - 1)):
            reach = layers[depth + 1][0].T @ reach * slopes[depth]
            if depth:
                on_neurons = sum(on_last[:, c, None] * reach[c] for c in range(len(h)))
                gradients.append(on_neurons @ entering[depth].T)
            else:  # With so few inputs, the whole Jacobian is the smaller array.
                jacobian = reach.mT[..., None] * entering[0].T[:, None]
                gradients.append(
                    jnp.tensordot(on_last, jacobian, 2).reshape(columns, *jacobian.shape[2:])
                )
        return {
            "weights": [gradient[..., :-1] for gradient in reversed(gradients)],
            "biases": [gradient[..., -1] for gradient in reversed(gradients)],
        }

    return jnp.asarray(h), pull
