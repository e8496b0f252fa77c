"""One nested-sampling run in the unit cube: blackjax's algorithm, with our own slice chains.

blackjax's chains wait for each other at every step, which wastes most of a batch on a CPU. Here
each chain goes on to its next step at once, so nearly every evaluation counts.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from blackjax.ns import adaptive, base
from jax import Array

from partonfit.methods.least_squares.objective import Objective
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.support import accelerator

_BRACKET = 6.0
"""Length of a slice's first bracket, in standard deviations of the live points."""
_BASES = 8
_SHORTEST = 1e-12
_HOPELESS = -1e30


class Cube(NamedTuple):
    """The log-likelihood as a function of the priors' quantiles."""

    objective: Objective
    target: Any
    constant: Any
    ranges: Any

    @classmethod
    def of(cls, problem: LeastSquaresProblem) -> "Cube":
        target, constant = problem.central
        arrays = jax.device_put((target.astype("f4"), constant, problem.ranges))
        return cls(problem.objective.in_single_precision(), *arrays)

    def __call__(self, u: Array) -> Array:
        low, high = self.ranges.T
        log_l = -(self.objective.loss(low + (high - low) * u, self.target) + self.constant) / 2
        return jnp.where(log_l > _HOPELESS, log_l, _HOPELESS)


class Mixing(NamedTuple):
    """How well one iteration's chains did."""

    evaluations: Array
    correlation: Array
    """[parameter]: between their starts and their ends."""
    insertion: Array
    """The new points' mean rank among the survivors, in standard errors from the middle."""


class _Chains(NamedTuple):
    """Each array starts with the chain. The bracket is measured along the present direction."""

    u: Array
    log_l: Array
    step: Array
    bracket: Array
    fresh: Array
    rounds: Array


def _slide(
    cube: Cube, key: Array, u: Array, log_l: Array, floor: Array, directions: Array, steps: Array
) -> _Chains:
    """Take `steps` slice steps from each u[chain, parameter], within the contour `floor`."""
    size = len(u)
    offsets = jnp.arange(size) % _BASES * u.shape[1]

    def attempt(now: _Chains) -> _Chains:
        placement, pick = jax.random.uniform(jax.random.fold_in(key, now.rounds), (2, size))
        direction = directions[(offsets + now.step) % len(directions)]
        walls = -now.u / direction, (1 - now.u) / direction
        low = jnp.maximum(-_BRACKET * placement, jnp.minimum(*walls).max(axis=1))
        high = jnp.minimum(_BRACKET * (1 - placement), jnp.maximum(*walls).min(axis=1))
        low, high = jnp.where(now.fresh, jnp.stack([low, high]), now.bracket.T)
        t = low + (high - low) * pick
        trial = now.u + t[:, None] * direction
        log_l = jax.vmap(cube.__call__)(trial)
        busy = now.step < steps
        moved = busy & (log_l > floor)
        ended = moved | (busy & ~(high - low > _SHORTEST))
        return _Chains(
            jnp.where(moved[:, None], trial, now.u),
            jnp.where(moved, log_l, now.log_l),
            now.step + ended,
            jnp.column_stack([jnp.where(t < 0, t, low), jnp.where(t < 0, high, t)]),
            ended,
            now.rounds + 1,
        )

    zeros = jnp.zeros(size, int)
    start = _Chains(u, log_l, zeros, jnp.zeros((size, 2)), zeros == 0, jnp.zeros((), int))
    return jax.lax.while_loop(lambda now: (now.step < steps).any(), attempt, start)


def _replace(
    cube: Cube, steps: Array, count: int, key: Array, state: Any, floor: Array
) -> tuple[Any, Mixing]:
    """Draw `count` points above `floor`, each by a chain from another survivor."""
    live = state.particles
    size, dimension = live.position.shape
    choice, turn, walk = jax.random.split(key, 3)
    survivor = live.loglikelihood > floor
    order = jnp.argsort(jax.random.uniform(choice, (size,)) - survivor)
    starts = order[jnp.arange(count) % jnp.maximum(survivor.sum(), 1)]
    # A chain whose own start shaped its directions would not keep the points uniform.
    others = live.position[order[count:]]
    root = jnp.linalg.cholesky(jnp.atleast_2d(jnp.cov(others.T)))
    bases = jnp.linalg.qr(jax.random.normal(turn, (_BASES, dimension, dimension)))[0]
    directions = bases.mT.reshape(-1, dimension) @ root.T
    u = live.position[starts]
    end = _slide(cube, walk, u, live.loglikelihood[starts], floor, directions, steps)

    before, after = ((v - v.mean(axis=0)) / v.std(axis=0) for v in (u, end.u))
    correlation = (before * after).mean(axis=0)
    above = (jnp.sign(end.log_l[:, None] - live.loglikelihood) * survivor).sum()
    insertion = above / jnp.sqrt(count * (size - count) * (size + 1) / 3)
    new = base.StateWithLogLikelihood(end.u, jnp.zeros(count), end.log_l, jnp.full(count, floor))
    return new, Mixing(end.rounds * count, correlation, insertion)


@jax.jit
def begin(cube: Cube, u: Array) -> adaptive.AdaptiveNSState:
    """Return the state of the live points u[point, parameter], drawn from the prior."""

    def particle(point: Array) -> base.StateWithLogLikelihood:
        return base.init_state_strategy(point, lambda _: jnp.zeros(()), cube)

    return adaptive.init(u, jax.vmap(particle), -jnp.inf)


@functools.cache
def iteration() -> Callable[..., tuple[adaptive.AdaptiveNSState, base.NSInfo]]:
    """Return (cube, steps, key, state) -> the state with its worst quarter replaced, and those."""

    def iterate(cube: Cube, steps: Array, key: Array, state: Any) -> Any:
        count = len(state.particles.position) // 4
        delete = functools.partial(base.delete_fn, num_delete=count)
        replace = functools.partial(_replace, cube, steps, count)
        return adaptive.build_kernel(delete, replace, lambda *_: {})(key, state)

    return jax.jit(iterate, compiler_options=accelerator.one_core())
