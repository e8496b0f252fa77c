"""Update rules with Keras's constants, as n3fit runs them. Each gives a step for a unit rate."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.base import Tree

_EPSILON = 1e-7


class Rule(NamedTuple):
    init: Callable[[np.ndarray], Tree]
    """Parameters -> the moments before the first step."""
    update: Callable[[Array, Tree], tuple[Array, Tree]]
    """(gradient, moments) -> (step, moments)"""


class _NadamState(NamedTuple):
    step: Array
    product: Array
    first: Array
    second: Array


def _nadam(beta1: float = 0.9, beta2: float = 0.999) -> Rule:
    """Nadam with a rising momentum, which Optax's lacks."""

    def init(theta: np.ndarray) -> Tree:
        step, product = np.array([0, 1], theta.dtype)
        return _NadamState(step, product, *np.zeros((2, *theta.shape), theta.dtype))

    def update(g: Array, state: _NadamState) -> tuple[Array, _NadamState]:
        t = state.step + 1
        now, following = (beta1 * (1 - 0.96 ** (t + ahead) / 2) for ahead in (0, 1))
        product = state.product * now
        first = beta1 * state.first + (1 - beta1) * g
        second = beta2 * state.second + (1 - beta2) * g**2
        mean = following / (1 - product * following) * first + (1 - now) / (1 - product) * g
        spread = jnp.sqrt(second * (1 / (1 - beta2**t)))
        return mean / (spread + _EPSILON), _NadamState(t, product, first, second)

    return Rule(init, update)


def _adam(beta1: float = 0.9, beta2: float = 0.999) -> Rule:
    """Adam with ε added before the bias correction. Optax adds it after, which lengthens the first
    steps many times over when gradients are clipped to about ε."""

    def init(theta: np.ndarray) -> Tree:
        return np.zeros((), theta.dtype), np.zeros_like(theta), np.zeros_like(theta)

    def update(g: Array, state: Tree) -> tuple[Array, Tree]:
        t = state[0] + 1
        first = beta1 * state[1] + (1 - beta1) * g
        second = beta2 * state[2] + (1 - beta2) * g**2
        correction = jnp.sqrt(1 - beta2**t) / (1 - beta1**t)
        return correction * first / (jnp.sqrt(second) + _EPSILON), (t, first, second)

    return Rule(init, update)


def _rmsprop(decay: float = 0.9) -> Rule:
    def update(g: Array, square: Array) -> tuple[Array, Array]:
        square = decay * square + (1 - decay) * g**2
        return g / jnp.sqrt(square + _EPSILON), square

    return Rule(np.zeros_like, update)


def _adadelta(decay: float = 0.95) -> Rule:
    def update(g: Array, state: Tree) -> tuple[Array, Tree]:
        gradients = decay * state[0] + (1 - decay) * g**2
        step = g * jnp.sqrt((state[1] + _EPSILON) / (gradients + _EPSILON))
        return step, (gradients, decay * state[1] + (1 - decay) * step**2)

    return Rule(lambda theta: (np.zeros_like(theta),) * 2, update)


OPTIMIZERS = {"nadam": _nadam(), "adam": _adam(), "rmsprop": _rmsprop(), "adadelta": _adadelta()}


def clip_each(gradients: Tree, limit: Array) -> Tree:
    """Scale down, separately, every leaf whose norm exceeds `limit`."""
    return jax.tree.map(lambda g: g * jnp.minimum(1, limit / jnp.sqrt((g**2).sum())), gradients)
