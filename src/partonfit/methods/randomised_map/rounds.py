"""One round for a batch of replicas: linearise the tables, judge the last round, and descend."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.methods.randomised_map.local import Contracted, Lineariser, contract
from partonfit.methods.randomised_map.space import Draw
from partonfit.methods.randomised_map.steps import Progress, descend
from partonfit.statistics.likelihood import shortfall
from partonfit.support import accelerator

_FIRST_ROUND, _ROUND = 12, 8
"""Steps between two linearisations of the tables."""
_MOST_DAMPING = 1e3
"""No later round starts with more, so that failed steps cannot pass for convergence."""


class State(NamedTuple):
    """One replica between two rounds."""

    progress: Progress
    loss: Any = np.inf
    """Exact, at the start of the last round."""
    expected: Any = np.inf
    """At the end of that round, by its local likelihood, and without the penalties."""
    caution: Any = 0.0
    """The cost of moving, which grows while the local likelihood promises what is not there."""
    converged: Any = False
    done: Any = False


def advance(
    shared: Lineariser, draws: Draw, states: State, most_steps: Array, tolerance: Array
) -> State:
    """Return the states after one more round. Lanes that were done hold nothing of use."""
    begun = states.progress.steps[:, None] > 0
    f = jnp.where(begun, states.progress.y[:, : len(shared.reference)], shared.reference)

    def one(draw: Draw, state: State, tables: Contracted) -> State:
        now, begun = state.progress, state.progress.steps > 0
        now = now._replace(
            y=jnp.where(begun, now.y, shared.space.outputs(draw)(now.z)),
            damping=jnp.where(begun, now.damping.clip(max=_MOST_DAMPING), now.damping),
        )
        local = shared(now.y, tables, draw.target)
        # So far from the anchor, a gradient without its curvature would mislead.
        local = local._replace(rest=local.rest * begun)

        def unpenalised(at: Progress) -> Array:
            return local.squares(at.y) + draw.held * at.z @ at.z

        exact = unpenalised(now)
        loss = jnp.where(begun, exact + shortfall(local.sides), jnp.inf)
        gain = now.gain * (1 + state.caution)
        settled = (gain < tolerance) & (abs(state.loss - loss) < tolerance)
        converged = settled & (now.steps <= most_steps)
        done = converged | (now.steps >= most_steps) | (begun & ~jnp.isfinite(loss))
        misled = exact - state.expected > now.gain + tolerance / 2
        caution = jnp.where(misled, 1 + 3 * state.caution, state.caution / 2)
        last = now.steps + jnp.where(begun, _ROUND, _FIRST_ROUND)
        now = descend(
            shared, draw, local, now, caution, last * ~(done | state.done), tolerance / 100
        )
        return State(now, loss, unpenalised(now), caution, converged, done)

    def lane(arguments: tuple[Draw, State, Contracted]) -> State:
        return jax.lax.cond(arguments[1].done, lambda *a: a[1], one, *arguments)

    arguments = draws, states, jax.vmap(contract, (None, 0))(shared.theory, f)
    # One replica's matrices fill a core's cache, and no lane need wait for another's longer steps.
    return jax.lax.map(lane, arguments) if accelerator.on_cpu() else jax.vmap(one)(*arguments)
