"""One round of Levenberg-Marquardt steps, for one replica on its local likelihood."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.methods.randomised_map.damped import Linearised, Point, Trial, damped_step, untried
from partonfit.methods.randomised_map.local import Lineariser, Local
from partonfit.methods.randomised_map.space import Draw
from partonfit.statistics.likelihood import shortfall

_FIRST_DAMPING, _LEAST_DAMPING = 1e6, 0.01
_ATTEMPTS = 4
"""The most dampings that one step tries."""
_WATCHED = 40
"""Inequalities that a step respects. Others that are violated enter through their gradient."""
_STEEPEST = 200.0
"""Steeper penalties are softened to this, and then shifted until their force is the true one (the
method of multipliers). So the minimum stays where it is, without walls that no step can follow."""
_SETTLED = 100
"""Steps with more damping are still far from the data, and their forces shift no penalty."""
_MEMORY, _FADING = 12, 0.9
"""How many steps' bends are kept, and the factor on them at each step."""


class Bends(NamedTuple):
    """The curvature that Gauss-Newton leaves out: that of the model itself, times the forces on it.

    A few directions have so much that they would dictate the damping of all. Each step shows one,
    as the change of the same force's pull between its ends. Those become further rows of N.
    """

    rows: Any
    """[step, z]"""
    move: Any
    force: Any
    """[y]"""
    pull: Any
    """[z]: that force, pulled back at the start of the last move."""

    def after(self, pull: Array) -> Array:
        """Return the rows, given the force's `pull` at the end of the move."""
        change = pull - self.pull
        size = jnp.sqrt((change @ change) * (self.move @ self.move))
        newest = jnp.where(size > 0, change / jnp.sqrt(size), 0)
        return jnp.vstack([newest, _FADING * self.rows[:-1]])


class Progress(NamedTuple):
    """What a replica carries from one step to the next."""

    z: Any
    y: Any
    steps: Any
    damping: Any
    shifts: Any
    """[side]: what the method of multipliers adds to each inequality."""
    bends: Bends
    gain: Any
    """How far the steps of this round have lowered the loss."""
    gram: Any
    """N Nᵀ of the residuals, at the last step."""

    @classmethod
    def at(cls, z: np.ndarray, shared: Lineariser) -> "Progress":
        """Return a replica before its first step. The first round fills in its y."""
        space, shifts = shared.space, np.zeros(len(shared.steepness))
        y = np.zeros(space.size_of_f + space.own_residuals + len(space.bounded))
        rows = shared.directions.shape[1] + len(space.theory_ranges) + space.own_residuals
        bends = Bends(np.zeros((_MEMORY, len(z))), 0 * z, y, 0 * z)
        return cls(z, y, 0, _FIRST_DAMPING, shifts, bends, np.inf, np.zeros((rows, rows)))


def descend(
    shared: Lineariser,
    draw: Draw,
    local: Local,
    start: Progress,
    caution: Array,
    last_step: Array,
    negligible: Array,
) -> Progress:
    """Step until `last_step`, with `caution` times the squared distance from `start` as a cost.

    The round ends early if an undamped step would lower the loss by less than `negligible`.
    """
    outputs, pullback = shared.space.outputs(draw), shared.space.pullback(draw)
    softness, dtype = jnp.minimum(1, _STEEPEST / shared.steepness), start.z.dtype
    count, normals = len(local.residuals), softness[:, None] * local.normals
    rows = jnp.vstack([local.slopes, normals, local.rest])

    def point(z: Array, y: Array, shifts: Array) -> Point:
        change, away = rows @ (y - local.anchor), z - start.z
        residuals = local.residuals + change[:count]
        sides = softness * (local.sides + shifts) + change[count:-1]
        loss = residuals @ residuals + 2 * change[-1] + shortfall(sides)
        return Point(z, y, residuals, sides, loss + draw.held * z @ z + caution * away @ away)

    def worthwhile(trial: Trial, damping: Array) -> Array:
        return ~(abs(trial.promised) * (1 + damping) < negligible)

    def step(carried: tuple[Progress, Array, Any]) -> tuple[Progress, Array, Any]:
        now, tried, _ = carried
        here = point(now.z, now.y, now.shifts)
        lowness = -jnp.minimum(tried, here.sides) / (softness * shared.steepness)
        watched = jax.lax.top_k(lowness, min(_WATCHED, len(lowness)))[1]
        rest = local.rest + jnp.minimum(here.sides, 0).at[watched].set(0) @ normals
        weights = jnp.vstack([local.slopes, normals[watched], rest, now.bends.force])
        pulled = pullback(now.z, weights)
        bends = now.bends.after(pulled[-1])
        matrix = jnp.vstack([bends, pulled[:-2]])
        near = Linearised(
            here._replace(residuals=jnp.pad(here.residuals, (len(bends), 0))),
            watched,
            matrix,
            matrix @ matrix.T,
            pulled[-2] + draw.held * now.z + caution * (now.z - start.z),
            1 + caution,
        )

        def evaluate(move: Array) -> Point:
            new = point(now.z + move, outputs(now.z + move), now.shifts)
            return new._replace(residuals=jnp.append(bends @ move, new.residuals))

        def attempt(carried: tuple[Trial, Array, int]) -> tuple[Trial, Array, int]:
            _, damping, attempts = carried
            trial = damped_step(near, evaluate, damping)
            share = (here.loss - trial.best.loss) / trial.promised
            eased = jnp.where(trial.corrections <= 2, 0.2, 0.45)
            factor = jnp.select([share > 0.6, share > 0.25, share > 0], [eased, 1, 2], 3.5)
            return trial, jnp.maximum(damping * factor.astype(dtype), _LEAST_DAMPING), attempts + 1

        def failed(carried: tuple[Trial, Array, int]) -> Array:
            trial, damping, attempts = carried
            lower = trial.best.loss < here.loss
            return ~lower & worthwhile(trial, damping) & (attempts < _ATTEMPTS)

        trial, damping, _ = jax.lax.while_loop(failed, attempt, (untried(near), now.damping, 0))
        best, forces = trial.best, jnp.append(trial.expected[len(bends) :], np.array([1, 0], dtype))
        after = Progress(
            best.z,
            best.y,
            now.steps + 1,
            damping,
            (1 / softness - softness) * jnp.minimum(best.sides, 0) * (now.damping < _SETTLED),
            Bends(bends, best.z - now.z, forces @ weights, forces @ pulled),
            now.gain + here.loss - best.loss,
            near.gram[len(bends) :, len(bends) :][:count, :count],
        )
        return after, trial.sides, worthwhile(trial, now.damping)

    first = start._replace(gain=jnp.zeros((), dtype)), jnp.full_like(softness, jnp.inf), True
    return jax.lax.while_loop(lambda c: c[2] & (c[0].steps < last_step), step, first)[0]
