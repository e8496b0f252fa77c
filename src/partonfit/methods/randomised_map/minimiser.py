"""Takes replicas to their minima, in lanes: when one has converged, its lane goes to the next."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from partonfit.methods.randomised_map.local import Lineariser
from partonfit.methods.randomised_map.rounds import State, advance
from partonfit.methods.randomised_map.space import Draw
from partonfit.methods.randomised_map.steps import Progress
from partonfit.methods.settings import RandomisedMapSettings
from partonfit.models.base import stack, take
from partonfit.support import accelerator
from partonfit.support.workers import share_jobs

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


@dataclass(eq=False)
class Minimiser:
    """A replica's path depends on its `Draw` and its start alone, not on the other lanes."""

    lineariser: Lineariser
    settings: RandomisedMapSettings
    _compiling: threading.Lock = field(default_factory=threading.Lock)
    _compiled: Callable[..., State] | None = None

    def minimise(
        self, jobs: Iterable[tuple[Any, Draw, np.ndarray]], finished: Callable[..., None]
    ) -> None:
        """Solve each (label, draw, starting θ), and call `finished` with the label and the
        `Minimum`, one call at a time."""
        share_jobs(self._run_lanes, jobs, finished)

    def _fresh(self, draw: Draw, start: np.ndarray) -> tuple[Draw, State]:
        z = (start - draw.centre) / np.where(draw.scale, draw.scale, 1)
        both = jax.tree.map(np.asarray, (draw, State(Progress.at(z, self.lineariser))))
        dtype = self.lineariser.reference.dtype
        return jax.tree.map(lambda a: a.astype(dtype) if a.dtype == float else a, both)

    def _lane_count(self, state: State) -> int:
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
                label, draw, _ = lanes.pop(i)
                yield label, self._minimum(draw, take(states, i))

    def _minimum(self, draw: Draw, state: State) -> Minimum:
        end = state.progress
        theta = (draw.centre + draw.scale * end.z).clip(*self.lineariser.space.limits)
        numbers = float(state.loss), int(end.steps), bool(state.converged)
        return Minimum(theta, *numbers, end.gram.astype(float))


@functools.cache
def _advance() -> Any:
    """XLA's YNN kernels are no quicker here, and one of them crashes on theory parameters."""
    return jax.jit(advance, compiler_options=accelerator.one_core(fused=True))
