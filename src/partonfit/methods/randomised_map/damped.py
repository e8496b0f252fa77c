"""One damped step, which respects inequalities and follows bent valleys.

It minimises |v + N d|² + 2 h·d + λ|d|², where N has a row for each residual and for each watched
inequality. N has far fewer rows than a network has weights, so the step is found from the forces a
on the rows: d = -(h + Nᵀa)/λ, with (N Nᵀ + λ) a = λ v - N h. The same factorised matrix then
corrects the step, a few times, for what the model really does along it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve, solve_triangular

from partonfit.statistics.likelihood import shortfall

_CORRECTIONS, _PIVOTS = 5, 20
"""The most corrections of a step, and changes of the active inequalities in each."""


class Point(NamedTuple):
    z: Array
    y: Array
    residuals: Array
    sides: Array
    loss: Array


class Linearised(NamedTuple):
    """The loss near one point."""

    here: Point
    watched: Array
    """The inequalities that have a row."""
    matrix: Array
    """N: the residuals, then the watched inequalities."""
    gram: Array
    """N Nᵀ"""
    gradient: Array
    """h: half the gradient of all other terms."""
    curvature: Array
    """Theirs. λ is this plus the damping."""


class Trial(NamedTuple):
    """A step at one damping, after some corrections."""

    best: Point
    sides: Array
    """At the last correction, which may have run into inequalities that were not watched."""
    expected: Array
    """The forces that the linear model expects at the end of the step."""
    promised: Array
    """The fall of the loss that it expects."""
    missed: Array
    """How much of that the last correction still lacked."""
    forces: Array
    active: Array
    imbalance: Array
    """The right-hand side for the next change of the forces."""
    corrections: Array
    again: Array


def untried(near: Linearised) -> Trial:
    """Return the step that stays where it is."""
    here, zeros = near.here, jnp.zeros_like(near.gram[0])
    endless, active = jnp.full_like(here.loss, jnp.inf), here.sides[near.watched] < 0
    counters = jnp.zeros((), int), jnp.array(True)
    return Trial(here, here.sides, zeros, endless, endless, zeros, active, zeros, *counters)


def damped_step(near: Linearised, evaluate: Callable[[Array], Point], damping: Array) -> Trial:
    """Take the step, and correct it for as long as that helps. `evaluate` takes d."""
    here, watched, matrix, gram, gradient, curvature = near
    count, stiffness = len(here.residuals), curvature + damping
    # Rounding must not make the matrix indefinite. The corrections undo what this adds.
    diagonal = stiffness + jnp.finfo(gram.dtype).eps * gram.diagonal()
    gram += jnp.diag(diagonal)
    inverse = inverse_root(gram[:count, :count])
    coupling = inverse @ gram[:count, count:]
    remainder = gram[count:, count:] - coupling.T @ coupling

    def rows(point: Point) -> Array:
        return jnp.append(point.residuals, point.sides[watched])

    def squares(values: Array) -> Array:
        return values[:count] @ values[:count] + shortfall(values[count:])

    def correct(trial: Trial) -> Trial:
        free, pressing = inverse @ trial.imbalance[:count], trial.forces[count:]
        wanted = trial.imbalance[count:] - free @ coupling + remainder @ pressing
        one_sided, active = _one_sided(remainder, wanted, trial.active)
        change = (free - coupling @ (one_sided - pressing)) @ inverse
        forces = jnp.append(trial.forces[:count] + change, one_sided)
        move = -(gradient + forces @ matrix) / stiffness
        new = evaluate(move)
        reached = squares(forces * diagonal / stiffness)
        promised = squares(rows(here)) - reached - move @ (curvature * move + 2 * gradient)
        promised = jnp.where(trial.corrections, trial.promised, promised)
        missed, corrections = new.loss - here.loss + promised, trial.corrections + 1
        lower = new.loss < trial.best.loss
        return Trial(
            jax.tree.map(lambda a, b: jnp.where(lower, a, b), new, trial.best),
            jnp.where(jnp.isfinite(new.loss), new.sides, trial.sides),
            jnp.where(trial.corrections, trial.expected, forces),
            promised,
            missed,
            forces,
            active,
            stiffness * (rows(new) - forces),
            corrections,
            (missed > 0.1 * promised) & (missed < trial.missed) & (corrections < _CORRECTIONS),
        )

    first = untried(near)._replace(imbalance=stiffness * rows(here) - matrix @ gradient)
    return jax.lax.while_loop(lambda trial: trial.again, correct, first)


def inverse_root(matrix: Array) -> Array:
    """Return L⁻¹ for a positive definite matrix L Lᵀ. Products with it are quicker than solves."""
    root = jnp.linalg.cholesky(matrix, symmetrize_input=False)
    return solve_triangular(root, np.eye(len(root), dtype=root.dtype), lower=True)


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
