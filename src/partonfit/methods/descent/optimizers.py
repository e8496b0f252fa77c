"""Update rules with Keras's constants, as n3fit runs them. Each gives a step for a unit rate."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from partonfit.models.base import Tree

_EPSILON = 1e-7


class _NadamState(NamedTuple):
    step: Array
    product: Array
    first: Array
    second: Array


def _nadam(beta1: float = 0.9, beta2: float = 0.999) -> optax.GradientTransformation:
    """Nadam with a rising momentum, which `optax.nadam` lacks."""

    def init(theta: Array) -> _NadamState:
        zero = jnp.zeros((), theta.dtype)
        return _NadamState(zero, zero + 1, jnp.zeros_like(theta), jnp.zeros_like(theta))

    def update(g: Array, state: _NadamState, theta: Tree = None) -> tuple[Array, _NadamState]:
        t = state.step + 1
        now, following = (beta1 * (1 - 0.96 ** (t + ahead) / 2) for ahead in (0, 1))
        product = state.product * now
        first = beta1 * state.first + (1 - beta1) * g
        second = beta2 * state.second + (1 - beta2) * g**2
        mean = following / (1 - product * following) * first + (1 - now) / (1 - product) * g
        spread = jnp.sqrt(second * (1 / (1 - beta2**t)))
        return mean / (spread + _EPSILON), _NadamState(t, product, first, second)

    return optax.GradientTransformation(init, update)  # type: ignore[arg-type]


def _adam(beta1: float = 0.9, beta2: float = 0.999) -> optax.GradientTransformation:
    """Adam with ε added before the bias correction. Optax adds it after, which lengthens the first
    steps many times over when gradients are clipped to about ε."""

    def init(theta: Array) -> tuple[Array, ...]:
        return jnp.zeros((), theta.dtype), jnp.zeros_like(theta), jnp.zeros_like(theta)

    def update(g: Array, state: tuple[Array, ...], theta: Tree = None) -> tuple[Array, Tree]:
        t = state[0] + 1
        first = beta1 * state[1] + (1 - beta1) * g
        second = beta2 * state[2] + (1 - beta2) * g**2
        correction = jnp.sqrt(1 - beta2**t) / (1 - beta1**t)
        return correction * first / (jnp.sqrt(second) + _EPSILON), (t, first, second)

    return optax.GradientTransformation(init, update)  # type: ignore[arg-type]


OPTIMIZERS: dict[str, optax.GradientTransformation] = {
    "nadam": _nadam(),
    "adam": _adam(),
    "rmsprop": optax.scale_by_rms(decay=0.9, eps=_EPSILON),
    "adadelta": optax.scale_by_adadelta(rho=0.95, eps=_EPSILON),
}


def clip_each(gradients: Tree, limit: Array) -> Tree:
    """Scale down, separately, every leaf whose norm exceeds `limit`."""
    return jax.tree.map(lambda g: g * jnp.minimum(1, limit / jnp.sqrt((g**2).sum())), gradients)
