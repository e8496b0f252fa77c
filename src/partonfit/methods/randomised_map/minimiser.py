"""Takes replicas to their minima, in lanes: when one has converged, its lane goes to the next."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.methods.randomised_map.local import Contracted, Lineariser, contract
from partonfit.methods.randomised_map.space import Draw
from partonfit.methods.randomised_map.steps import FIRST_DAMPING, Progress, descend
from partonfit.methods.settings import RandomisedMapSettings
from partonfit.models.base import stack, take
from partonfit.statistics.likelihood import shortfall
from partonfit.support import accelerator
from partonfit.support.workers import on_all_cores

_FIRST_ROUND, _ROUND = 12, 8
"""Steps between two linearisations of the tables."""
_MOST_DAMPING = 1e3
"""No round starts with more, so that failed steps cannot pass for convergence."""
_CPU_LANES = 8
_GPU_LANES = 128, 1024
"""The least and the most."""


class Minimum(NamedTuple):
    """Where one replica ended."""

    theta: np.ndarray
    loss: float
    """Exact, with the prior and the penalties, but without the constant of the data."""
    steps: int
    converged: bool
    gram: np.ndarray
    """A Aᵀ, where A is the Jacobian of the residuals in z."""


class _State(NamedTuple):
    progress: Progress
    loss: Any
    """Exact, at the start of the last round."""
    converged: Any
    done: Any


@dataclass(eq=False)
class Minimiser:
    """A replica's path depends on its `Draw` and its start alone, not on the other lanes."""

    lineariser: Lineariser
    settings: RandomisedMapSettings
    _compiling: threading.Lock = field(default_factory=threading.Lock)
    _compiled: Callable[..., _State] | None = None

    def minimise(
        self, jobs: Iterable[tuple[Any, Draw, np.ndarray]], finished: Callable[..., None]
    ) -> None:
        """Solve each (label, draw, starting θ), and call `finished` with the label and the
        `Minimum`, one call at a time."""
        on_all_cores(self._run_lanes, jobs, finished)

    def _fresh(self, draw: Draw, start: np.ndarray) -> tuple[Draw, _State]:
        shared = self.lineariser
        space = shared.space
        rows = shared.directions.shape[1] + len(space.theory_ranges) + space.own_residuals
        progress = Progress(
            (start - draw.centre) / np.where(draw.scale, draw.scale, 1),
            np.zeros(space.size_of_f + space.own_residuals + len(space.bounded)),
            FIRST_DAMPING,
            0,
            np.zeros(len(shared.steepness)),
            np.inf,
            np.zeros((rows, rows)),
        )
        return jax.tree.map(
            lambda a: np.asarray(
                a, shared.reference.dtype if np.asarray(a).dtype == float else None
            ),
            (draw, _State(progress, np.inf, False, False)),
        )

    def _lane_count(self, state: _State) -> int:
        if accelerator.on_cpu():
            return _CPU_LANES
        shared, z = self.lineariser, state.progress.z
        points = len(shared.theory.nonlinear.order) + len(shared.theory.linear)
        each = 12 * (points * shared.reference.nbytes + 2 * len(state.progress.gram) * z.nbytes)
        room = accelerator.device_memory() - 2 * sum(a.nbytes for a in jax.tree.leaves(shared))
        return int(np.clip(room // each, 1, np.clip(self.settings.n, *_GPU_LANES)))

    def _run_lanes(
        self, next_job: Callable[[], Any], abort: threading.Event
    ) -> Iterator[tuple[Any, Minimum]]:
        """Keep one batch full until the jobs run out."""
        if (job := next_job()) is None:
            return
        draw, state = self._fresh(*job[1:])
        size = self._lane_count(state)
        draws, states = stack([(draw, state._replace(done=np.True_))] * size)
        limits = self.settings.steps, self.settings.tolerance
        lanes: dict[int, Any] = {}
        while not abort.is_set():
            for i in range(size):
                if i not in lanes and (job := job or next_job()):
                    lanes[i], job = job, None
                    fresh = jax.tree.leaves(self._fresh(*lanes[i][1:]))
                    for batch, own in zip(jax.tree.leaves((draws, states)), fresh, strict=True):
                        batch[i] = own
            if not lanes:
                return
            arguments = self.lineariser, draws, states, *limits
            with self._compiling:
                self._compiled = self._compiled or _advance().lower(*arguments).compile()
            states = jax.tree.map(np.array, self._compiled(*arguments))
            for i in [i for i in lanes if states.done[i]]:
                (label, draw, _), (end, loss, converged, _) = lanes.pop(i), take(states, i)
                theta = (draw.centre + draw.scale * end.z).clip(*self.lineariser.space.limits)
                gram = end.gram.astype(float)
                yield label, Minimum(theta, float(loss), int(end.steps), bool(converged), gram)


@functools.cache
def _advance() -> Any:
    return jax.jit(_one_round, compiler_options=accelerator.one_core())


def _one_round(
    shared: Lineariser, draws: Draw, states: _State, most_steps: Array, tolerance: Array
) -> _State:
    """Linearise the tables for every lane, and let those descend that have not converged."""
    space, size = shared.space, len(shared.reference)
    begun = states.progress.steps > 0
    f = jnp.where(begun[:, None], states.progress.y[:, :size], shared.reference)

    def advance(draw: Draw, state: _State, tables: Contracted) -> _State:
        now = state.progress
        begun = now.steps > 0
        now = now._replace(y=jnp.where(begun, now.y, space.outputs(draw)(now.z)))
        local = shared(now.y, tables, draw.target)
        loss = local.residuals @ local.residuals + local.constant + shortfall(local.sides)
        loss = jnp.where(begun, loss + draw.held * now.z @ now.z, jnp.inf)
        converged = (now.gain < tolerance) & (abs(state.loss - loss) < tolerance)
        done = converged | (now.steps >= most_steps) | (begun & ~jnp.isfinite(loss))
        # So far from the anchor, a gradient without its curvature would mislead.
        local = local._replace(rest=local.rest * begun)
        now = now._replace(
            damping=jnp.where(begun, now.damping.clip(max=_MOST_DAMPING), now.damping)
        )
        last = jnp.minimum(now.steps + jnp.where(begun, _ROUND, _FIRST_ROUND), most_steps)
        now = descend(space, draw, local, shared.steepness, now, last * ~done)
        return _State(now, loss, converged, done)

    def lane(arguments: tuple[Draw, _State, Contracted]) -> _State:
        return jax.lax.cond(arguments[1].done, lambda *a: a[1], advance, *arguments)

    arguments = draws, states, jax.vmap(contract, (None, 0))(shared.theory, f)
    # One replica's matrices fill a core's cache, and no lane need wait for another's longer steps.
    return jax.lax.map(lane, arguments) if accelerator.on_cpu() else jax.vmap(lane)(arguments)
