"""Gradient descent of one replica, a round of epochs at a time.

A round descends on the replica's local expansion and then anchors a new one, which shows how
wrong the old one had become. If that exceeds the tolerance, the round is undone and repeated
with fewer epochs. A round of one epoch is exact.

Short rounds fail when the optimiser blows up, which happens where the denominator of a measured
ratio passes through zero. Such a round is first repeated at a lower learning rate.

A random network often puts a zero in the denominator of a measured ratio, and may cling to that
pole for thousands of epochs. So the first rounds, in which no epoch can become the best, see the
non-linear data linearised about a reference PDF of roughly the right shape.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from partonfit.methods.descent.expansion import Expander, Expansion, MaskedChi2
from partonfit.methods.descent.genetic import fittest
from partonfit.methods.descent.optimizers import OPTIMIZERS, clip_each
from partonfit.methods.descent.stopping import Best, Schedule, choose
from partonfit.methods.settings import Genetic
from partonfit.models.base import Model, Parameters, Tree
from partonfit.support import accelerator

TOLERANCE = 1.5
"""Largest error of the total χ², training plus validation, at the end of a round."""
LONGEST_ROUND = 400
_SHORT_ROUND = 70
"""If a round of at most so many epochs fails, the learning rate is lowered before the length."""
_SLOWEST = 1 / 16
"""The lowest share of the card's learning rate."""
_EARLY_SHARE = 0.02
"""Share of χ² tolerated as error in epochs that are sure to lie in the first half of training."""
_SPARE_ROUNDS, _PACE = 1000, 20
"""After n epochs, a replica may have used _SPARE_ROUNDS + n / _PACE rounds. One that needs more is
anchored at nearly every epoch, which means that it is stuck at a pole."""
_WARM_UP = 200
"""The most epochs in which the non-linear data are linearised about the reference PDF."""


@dataclass(frozen=True)
class Program:
    """What a compiled round depends on, besides the shapes of its arrays."""

    model: Model
    x: tuple[float, ...]
    optimizer: str
    exact: bool
    genetic: Genetic
    lanes: int = 1
    """How many replicas it advances together."""

    @property
    def fused(self) -> bool:
        """Whether the epochs of a round run as one kernel."""
        light = self.lanes == 1 and not self.exact and self.optimizer != "genetic"
        return light and accelerator.on_cpu() and self.model.is_small(np.array(self.x))


class ReplicaInputs(NamedTuple):
    """What stays the same throughout one replica's training."""

    start: Parameters
    chi2: MaskedChi2
    dropout_seed: Array


class Position(NamedTuple):
    """Where the descent stands. `theta` is the trained parameters, flattened."""

    theta: Array
    moments: Tree
    epoch: Array
    best: Best
    done: Array


class State(NamedTuple):
    """What a round changes."""

    position: Position
    local: Expansion
    length: Array
    """Epochs in the next round. A new replica has 0, so that its first round only anchors."""
    rate: Array
    """Its share of the learning rate."""
    error: Array
    """The error of χ² at the end of the last round that was kept."""
    rounds: Array


def initial_state(program: Program, expander: Expander, inputs: ReplicaInputs) -> State:
    """Return the state before the first round. NumPy makes it, so nothing is compiled."""
    theta: Any = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(inputs.start.trained)])
    moments = () if program.optimizer == "genetic" else OPTIMIZERS[program.optimizer].init(theta)
    zero, one, infinity, count, done = jax.device_put(
        [*np.array([0, 1, np.inf], theta.dtype), np.int32(0), np.False_]
    )
    position = Position(theta, moments, count, Best(theta, count, infinity), done)
    return State(position, expander.blank(), count, one, zero, count)


def advance(
    program: Program, expander: Expander, schedule: Schedule, inputs: ReplicaInputs, state: State
) -> State:
    """Run one round."""
    model = program.model
    unravel = ravel_pytree(inputs.start.trained)[1]
    bounds = model.bounds(inputs.start.trained)
    evaluate = model.with_penalties(np.array(program.x), inputs.start.fixed)

    def forwards(trained: Tree, key: Array | None = None) -> tuple[Array, Array]:
        """Return f, and the model's own terms of the loss."""
        f, residuals = evaluate(trained, key)
        return f, model.penalty(trained) + (residuals**2).sum()

    def pdf(theta: Array) -> Array:
        return forwards(unravel(theta))[0]

    before = state.position
    warm_up = 0 if program.exact else jnp.minimum(_WARM_UP, schedule.patience // 8)

    # With dropout, the step and the verdict see different PDFs, and each needs only one side.
    training = inputs.chi2.side(0) if model.stochastic else inputs.chi2
    watched = inputs.chi2.side(jnp.where(inputs.chi2.counts[1] > 0, 1, 0))

    def near(f: Array, sides: MaskedChi2 = training) -> Expansion:
        return expander.expand(f, sides) if program.exact else state.local

    def loss(trained: Tree, epoch: Array) -> Array:
        f, own = forwards(trained)
        chi2, values, _ = expander.evaluate(near(f), f)
        return chi2[0] + schedule.penalty(values, epoch) + own

    def epoch(now: Position) -> Position:
        key = None
        if model.stochastic:
            # XLA would repeat a `fold_in` for every entry of a mask.
            words = jnp.stack([inputs.dropout_seed, now.epoch]).astype("u4")
            key = jax.random.wrap_key_data(words, impl="threefry2x32")
        trained = unravel(now.theta)
        (f, own), backwards = jax.vjp(lambda t: forwards(t, key), trained)
        chi2, values, gradient = expander.evaluate(near(f), f)
        (slopes,) = backwards((gradient(schedule.force(values, now.epoch)), jnp.ones_like(own)))
        if model.stochastic:
            f = pdf(now.theta)
            chi2, values, _ = expander.evaluate(near(f, watched), f)
            chi2 = jnp.tile(chi2, 2)
        eligible = (now.epoch > 0) & ~state.local.at_reference
        best, done = schedule.review(
            now.best, now.theta, now.epoch, eligible, chi2, inputs.chi2.counts, values
        )
        if program.optimizer == "genetic":
            draw = inputs.dropout_seed, now.epoch + 1
            child = fittest(program.genetic, trained, lambda t: loss(t, now.epoch), *draw)
            theta, moments = ravel_pytree(child)[0], now.moments
        else:
            clipped = ravel_pytree(clip_each(slopes, schedule.clipnorm))[0]
            step, moments = OPTIMIZERS[program.optimizer].update(clipped, now.moments)
            theta = now.theta - state.rate * schedule.learning_rate * step
        if bounds is not None:
            theta = theta.clip(*(ravel_pytree(side)[0] for side in bounds))
        return Position(jnp.where(done, now.theta, theta), moments, now.epoch + ~done, best, done)

    end = before.epoch + state.length
    loop = accelerator.fused_loop if program.fused else jax.lax.while_loop
    after = loop(lambda now: ~now.done & (now.epoch < end), epoch, before)
    f = pdf(after.theta)
    local = expander.expand(f, inputs.chi2, after.epoch < warm_up)
    if program.exact:
        return state._replace(position=after, local=local, length=jnp.full_like(end, LONGEST_ROUND))

    comparable = (state.length > 1) & (state.local.at_reference == local.at_reference)
    error = jnp.where(comparable, abs(expander.evaluate(state.local, f)[0] - local.chi2).sum(), 0)
    trusted = error <= TOLERANCE
    if len(expander.nonlinear_constraints.order):  # Being linearised, they may have misled.
        trusted &= schedule.positivity(expander.constraints(pdf(after.best.theta))[0])[1]
    trusted |= after.best.epoch == before.best.epoch
    done = after.done & (trusted | (after.epoch >= schedule.epochs))
    after = after._replace(best=choose(trusted, after.best, before.best), done=done)

    earliest_end = (
        jnp.where(after.best.epoch > 0, after.best.epoch, after.epoch) + schedule.patience
    )
    first_half = 2 * after.epoch < jnp.minimum(earliest_end, schedule.epochs)
    used_tolerance = error / (TOLERANCE + first_half * _EARLY_SHARE * local.chi2.sum())
    used_tolerance = jnp.where(comparable, used_tolerance, 0)
    length, rate = _next_round(state.length, state.rate, used_tolerance)
    kept = (used_tolerance <= 1) & ~before.done
    new = choose(kept, state._replace(position=after, local=local, error=error), state)
    new = new._replace(length=length, rate=rate, rounds=state.rounds + 1)
    done = new.position.done | _hopeless(new, schedule.threshold_chi2 * inputs.chi2.counts.sum())
    return new._replace(position=new.position._replace(done=done))


def _hopeless(state: State, threshold: Array) -> Array:
    """Tell whether a replica is too slow, has no best epoch and has a χ² above `threshold`."""
    too_slow = state.rounds > _SPARE_ROUNDS + state.position.epoch // _PACE
    return too_slow & (state.position.best.epoch == 0) & (state.local.chi2.sum() > threshold)


def _next_round(length: Array, rate: Array, used_tolerance: Array) -> tuple[Array, Array]:
    """Return the next round's length and rate, from the last one's error over its tolerance."""
    failed, easy = ~(used_tolerance <= 1), used_tolerance < 0.4
    slower = failed & (length <= _SHORT_ROUND) & (rate > _SLOWEST)
    faster = easy & (rate < 1)
    length = jnp.where(failed & ~slower, length // 3, length)
    length = jnp.where(easy & ~(faster & (length >= _SHORT_ROUND // 2)), 2 * length + 1, length)
    rate = jnp.where(slower, rate / 4, jnp.where(faster, rate * 2, rate))
    return length.clip(1, LONGEST_ROUND), rate.clip(_SLOWEST, 1)
