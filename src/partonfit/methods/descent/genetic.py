"""One generation of NNPDF3.1's genetic algorithm.

The trainer runs it in place of a gradient step, so it shares the lanes, the local expansion of
χ² and the cross-validation of gradient descent.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from partonfit.methods.settings import Genetic
from partonfit.models.base import Tree, take
from partonfit.models.hashing import hashed_uniform, scrambled


def mutants(settings: Genetic, parent: Tree, seed: Array, generation: Array) -> Tree:
    """Stack the parent and its mutants. Each node has weights[..., node, input] and a bias.

    Leading axes count separate networks. Generations count from 1.
    """
    size, dtype = settings.mutants + 1, parent["biases"][0].dtype
    seed, drawn = scrambled(seed.astype("u4")), 0
    stream = scrambled(seed + generation.astype("u4"))

    def uniform(*shape: int) -> Array:
        nonlocal drawn
        start, drawn = drawn, drawn + size * math.prod(shape)
        counter = jnp.arange(start, drawn, dtype="u4").reshape(size, *shape)
        return hashed_uniform(counter, seed, stream, dtype)

    power = uniform(*parent["biases"][0].shape[:-1], 1)
    is_mutant = jnp.arange(size).reshape(-1, *[1] * (power.ndim - 1)) > 0
    reach = is_mutant * settings.step * jnp.exp(-power * jnp.log(generation.astype(dtype)))
    weights, biases = [], []
    for w, b in zip(parent["weights"], parent["biases"], strict=True):
        step = jnp.where(uniform(*b.shape) < settings.probability, reach, 0)
        weights.append(w + step[..., None] * (2 * uniform(*w.shape) - 1))
        biases.append(b + step * (2 * uniform(*b.shape) - 1))
    return parent | {"weights": weights, "biases": biases}


def fittest(
    settings: Genetic, parent: Tree, loss: Callable[[Tree], Array], seed: Array, generation: Array
) -> Tree:
    """Return the best mutant if it beats its parent, and otherwise the parent."""
    brood = mutants(settings, parent, seed, generation)
    losses = jax.vmap(loss)(brood)
    return take(brood, jnp.where(jnp.isnan(losses), jnp.inf, losses).argmin())  # type: ignore[arg-type]
