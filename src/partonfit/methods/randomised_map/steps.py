"""Levenberg-Marquardt steps of one replica on its local likelihood.

A step minimises |v + N d|² + 2 h·d + λ|d|², where N has a row for each residual and for each of the
lowest inequalities. N has far fewer rows than a network has weights, so the step is found from the
forces a on the rows: d = -(h + Nᵀa)/λ, with (N Nᵀ + λ) a = λ v - N h. The same factorised matrix
then corrects the step, a few times, for what the model really does along it. That follows the bent
valleys in which plain steps would have to be tiny.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from partonfit.methods.randomised_map.local import Local, inverse_root
from partonfit.methods.randomised_map.space import Draw, Space
from partonfit.statistics.likelihood import shortfall

FIRST_DAMPING = 1e6
_LEAST_DAMPING = 0.01
_WATCHED = 40
"""Inequalities that a step respects. Others that are violated enter through their gradient."""
_STEEPEST = 200.0
"""Steeper penalties are softened to this, and then shifted until their force is the true one (the
method of multipliers). So the minimum stays where it is, without walls that no step can follow."""
_CORRECTIONS, _ATTEMPTS, _PIVOTS = 5, 4, 20
"""The most corrections of a step, dampings tried for it, and changes of its active inequalities."""
_NEGLIGIBLE = 0.01
"""A round ends early if an undamped step would lower the loss by less than this."""


class Progress(NamedTuple):
    """What a replica carries from one step to the next."""

    z: Any
    y: Any
    damping: Any
    steps: Any
    shifts: Any
    """[side]: what the method of multipliers adds to each inequality."""
    gain: Any
    """How far the steps of this round have lowered the loss."""
    gram: Any
    """N Nᵀ of the residuals, at the last step."""


class _Point(NamedTuple):
    z: Array
    y: Array
    residuals: Array
    sides: Array
    """Shifted and softened."""
    loss: Array
    """Without the constant."""


class _Trial(NamedTuple):
    """A step at one damping, after some corrections."""

    best: _Point
    forces: Array
    active: Array
    imbalance: Array
    """The right-hand side for the next change of the forces."""
    promised: Array
    """The fall of the loss that the linear model expects."""
    missed: Array
    """How much of that the last correction still lacked."""
    sides: Array
    """At the last correction, which may have run into inequalities that were not watched."""
    count: Array
    again: Array


def descend(
    space: Space, draw: Draw, local: Local, steepness: Array, start: Progress, last_step: Array
) -> Progress:
    """Make one round of steps."""
    outputs, pullback = space.outputs(draw), space.pullback(draw)
    softness, dtype = jnp.minimum(1, _STEEPEST / steepness), start.z.dtype
    count, normals = len(local.residuals), softness[:, None] * local.normals
    rows = jnp.vstack([local.slopes, normals, local.rest])

    def point(z: Array, y: Array, shifts: Array) -> _Point:
        change = rows @ (y - local.anchor)
        residuals = local.residuals + change[:count]
        sides = softness * (local.sides + shifts) + change[count:-1]
        loss = residuals @ residuals + 2 * change[-1] + shortfall(sides) + draw.held * z @ z
        return _Point(z, y, residuals, sides, loss)

    def step(carried: tuple[Progress, Array, Array]) -> tuple[Progress, Array, Array]:
        now, tried, _ = carried
        here = point(now.z, now.y, now.shifts)
        lowness = -jnp.minimum(tried, here.sides) / (softness * steepness)
        watched = jax.lax.top_k(lowness, min(_WATCHED, len(lowness)))[1]
        rest = local.rest + jnp.minimum(here.sides, 0).at[watched].set(0) @ normals
        pulled = pullback(now.z, jnp.vstack([local.slopes, normals[watched], rest]))
        matrix, gradient = pulled[:-1], pulled[-1] + draw.held * now.z
        gram = matrix @ matrix.T

        def evaluate(move: Array) -> _Point:
            return point(now.z + move, outputs(now.z + move), now.shifts)

        def attempt(carried: tuple[_Trial, Array, int]) -> tuple[_Trial, Array, int]:
            _, damping, attempts = carried
            trial = _corrected(evaluate, here, watched, matrix, gradient, gram, 1 + damping)
            share = (here.loss - trial.best.loss) / trial.promised
            factor = jnp.select([share > 0.6, share > 0.25, share > 0], [0.45, 1, 2], 3.5)
            factor = jnp.where((share > 0.6) & (trial.count <= 2), 0.2, factor).astype(dtype)
            return trial, jnp.maximum(damping * factor, _LEAST_DAMPING), attempts + 1

        def worthwhile(trial: _Trial, damping: Array) -> Array:
            return ~(abs(trial.promised) * (1 + damping) < _NEGLIGIBLE)

        def failed(carried: tuple[_Trial, Array, int]) -> Array:
            trial, damping, attempts = carried
            lower = trial.best.loss < here.loss
            return ~lower & worthwhile(trial, damping) & (attempts < _ATTEMPTS)

        untried = _untried(here, watched)
        trial, damping, _ = jax.lax.while_loop(failed, attempt, (untried, now.damping, 0))
        best = trial.best
        # The first steps violate everything, and their forces say nothing of the last ones.
        shifts = (1 / softness - softness) * jnp.minimum(best.sides, 0) * (now.damping < 100)
        gain, gram = now.gain + here.loss - best.loss, gram[:count, :count]
        after = Progress(best.z, best.y, damping, now.steps + 1, shifts, gain, gram)
        return after, trial.sides, worthwhile(trial, now.damping)

    first = start._replace(gain=jnp.zeros((), dtype)), jnp.full_like(softness, jnp.inf), True
    return jax.lax.while_loop(lambda c: c[2] & (c[0].steps < last_step), step, first)[0]


def _untried(here: _Point, watched: Array) -> _Trial:
    values, endless = _rows(here, watched), jnp.full_like(here.loss, jnp.inf)
    active, count = here.sides[watched] < 0, jnp.zeros((), int)
    return _Trial(
        here, 0 * values, active, values, endless, endless, here.sides, count, jnp.array(True)
    )


def _rows(point: _Point, watched: Array) -> Array:
    return jnp.append(point.residuals, point.sides[watched])


def _corrected(
    evaluate: Callable[[Array], _Point],
    here: _Point,
    watched: Array,
    matrix: Array,
    gradient: Array,
    gram: Array,
    stiffness: Array,
) -> _Trial:
    """Take the step with λ = `stiffness`, and correct it for as long as that helps."""
    count, values = len(here.residuals), _rows(here, watched)
    # Rounding must not make the matrix indefinite. The corrections undo what this adds.
    gram += jnp.diag(stiffness + 10 * jnp.finfo(gram.dtype).eps * gram.diagonal())
    inverse = inverse_root(gram[:count, :count])
    coupling = inverse @ gram[:count, count:]
    remainder = gram[count:, count:] - coupling.T @ coupling

    def squares(rows: Array) -> Array:
        return rows[:count] @ rows[:count] + shortfall(rows[count:])

    def correct(trial: _Trial) -> _Trial:
        free, pressing = inverse @ trial.imbalance[:count], trial.forces[count:]
        wanted = trial.imbalance[count:] - free @ coupling + remainder @ pressing
        one_sided, active = _one_sided(remainder, wanted, trial.active)
        change = (free - coupling @ (one_sided - pressing)) @ inverse
        forces = jnp.append(trial.forces[:count] + change, one_sided)
        move = -(gradient + forces @ matrix) / stiffness
        new = evaluate(move)
        expected = squares(values) - squares(forces) - move @ (move + 2 * gradient)
        promised = jnp.where(trial.count, trial.promised, expected)
        missed = new.loss - here.loss + promised
        lower = new.loss < trial.best.loss
        return _Trial(
            jax.tree.map(lambda a, b: jnp.where(lower, a, b), new, trial.best),
            forces,
            active,
            stiffness * (_rows(new, watched) - forces),
            promised,
            missed,
            jnp.where(jnp.isfinite(new.loss), new.sides, trial.sides),
            trial.count + 1,
            (missed > 0.1 * promised) & (missed < trial.missed) & (trial.count + 1 < _CORRECTIONS),
        )

    first = _untried(here, watched)._replace(imbalance=stiffness * values - matrix @ gradient)
    return jax.lax.while_loop(lambda trial: trial.again, correct, first)


def _one_sided(matrix: Array, wanted: Array, active: Array) -> tuple[Array, Array]:
    """Minimise ½ aᵀMa - wanted·a over a ≤ 0, from a guess of which entries are not zero."""
    if not len(wanted):
        return wanted, active
    scale, unit = jnp.sqrt(matrix.diagonal()), jnp.eye(len(wanted), dtype=wanted.dtype)

    def pivot(carried: tuple[Array, Array, Any, int]) -> tuple[Array, Array, Any, int]:
        _, active, _, pivots = carried
        held = jnp.where(active & active[:, None], matrix, unit)
        root = jnp.linalg.cholesky(held, symmetrize_input=False)
        forces = cho_solve((root, True), wanted * active)
        slack = jnp.where(active, 0, (wanted - matrix @ forces) / scale)
        pulling = forces * scale
        dropped = active & (pulling < pulling.max())
        added = active | (slack < jnp.minimum(0, slack.min() / 2))
        new = jnp.where(pulling.max() > 0, dropped, added)
        return forces, new, (new != active).any(), pivots + 1

    first = wanted, active, True, 0
    return jax.lax.while_loop(lambda c: c[2] & (c[3] < _PIVOTS), pivot, first)[:2]
