"""Trains replicas in lanes: when one stops, its lane goes to the next."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from partonfit.methods.base import generator
from partonfit.methods.descent import rounds
from partonfit.methods.descent.expansion import RANK, Expander, linear_first
from partonfit.methods.descent.quadratic_chi2 import Layout, Reducer
from partonfit.methods.descent.rounds import Program, ReplicaInputs, State
from partonfit.methods.descent.sensitivity import exact_ratios
from partonfit.methods.descent.splits import Split
from partonfit.methods.descent.stopping import Schedule
from partonfit.methods.settings import ReplicaSettings
from partonfit.methods.solver import Replica, Task
from partonfit.models.base import Model, Parameters
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.predictor import Coordinates
from partonfit.support import accelerator
from partonfit.support.machine import cores, serial_blas

_CPU_LANES = 8
_CPU_CACHE = 16 * 2**20
"""Larger tables come from main memory at each anchor, a cost that twice the lanes share."""
_MOST_GPU_LANES = 512
_CURVE_SPACING = 100


@dataclass(frozen=True, eq=False)
class Job:
    """One replica to train. Its fit's seed and its number give its starting point."""

    task: Task
    data: np.ndarray
    """[side, point]"""
    split: Split
    mask: np.ndarray
    shift: np.ndarray | float = 0.0
    """[point]: what theory parameters add to the predictions of the trainer's tables."""


@dataclass
class _Lane:
    job: Job
    records: list[tuple[float, ...]] = field(default_factory=list)
    """Epoch, both χ² and the error, after each round."""


class _Compiled(NamedTuple):
    fill: Callable[..., tuple[ReplicaInputs, State]]
    put: Callable[..., tuple[ReplicaInputs, State]]
    advance: Callable[..., State]


@functools.lru_cache(maxsize=8)
def _compile(program: Program) -> _Compiled:
    def fill(expander: Expander, inputs: ReplicaInputs, lanes: int) -> tuple[ReplicaInputs, State]:
        state = rounds.initial_state(program, expander, inputs)
        state = state._replace(position=state.position._replace(done=jnp.ones((), bool)))
        return jax.tree.map(lambda a: jnp.broadcast_to(a, (lanes, *a.shape)), (inputs, state))

    def put(
        batch: Any, expander: Expander, inputs: ReplicaInputs, lane: Array
    ) -> tuple[ReplicaInputs, State]:
        new = inputs, rounds.initial_state(program, expander, inputs)
        return jax.tree.map(
            lambda a, b: jax.lax.dynamic_update_index_in_dim(a, b, lane, 0), batch, new
        )

    def advance(
        expander: Expander, schedule: Schedule, inputs: ReplicaInputs, state: State
    ) -> State:
        one = functools.partial(rounds.advance, program, expander, schedule)
        if program.optimizer == "genetic" and accelerator.on_cpu():
            # Its mutants fill a core, so no lane need wait for another's longer round.
            return jax.lax.map(lambda lane: one(*lane), (inputs, state))
        return jax.vmap(one)(inputs, state)

    return _Compiled(
        jax.jit(fill, static_argnums=2),
        jax.jit(put, donate_argnums=0),
        jax.jit(advance, compiler_options=accelerator.one_core()),
    )


class Trainer:
    """Gradient descent with NNPDF's schedule, for any number of replicas of one model."""

    def __init__(self, model: Model, likelihood: Likelihood, settings: ReplicaSettings) -> None:
        self.model = model
        self._dtype = np.float64 if settings.double_precision else np.float32
        coordinates = Coordinates.covering(likelihood.nodes, model.span)
        # Dropout moves the PDF too far, from one epoch to the next, for any local expansion.
        exact = settings.exact or model.stochastic
        self.layout = Layout(
            likelihood, coordinates, [] if exact else exact_ratios(likelihood, coordinates)
        )
        self._reducer = functools.cache(functools.partial(Reducer, self.layout))
        # Mutants probe more directions than a gradient does.
        wanted = 2 * RANK if settings.optimizer.name == "genetic" else RANK
        rank = 0 if exact else min(wanted, coordinates.size)
        self._expander = Expander.of(likelihood, self.layout, coordinates, self._dtype, rank)
        self._schedule = Schedule.of(settings, linear_first(likelihood.constraints), self._dtype)
        program = Program(
            model, tuple(coordinates.x), settings.optimizer.name, exact, settings.genetic
        )
        self._compiled = _compile(program)
        self._compiling = threading.Lock()
        self._advance: dict[int, Callable[..., State]] = {}
        """One round, compiled for a number of lanes."""

    def train(self, jobs: Iterable[Job], finished: Callable[[Task, Replica], None]) -> None:
        """Train every job, on all cores. `finished` is called for each, one call at a time."""
        jobs = jobs if accelerator.on_cpu() else list(jobs)
        most = len(jobs) if isinstance(jobs, list) else _MOST_GPU_LANES
        queue, lock, abort = iter(jobs), threading.Lock(), threading.Event()

        def take() -> Job | None:
            with lock:
                return next(queue, None)

        def work() -> None:
            try:
                for result in self._run_lanes(take, most, abort):
                    with lock:
                        finished(*result)
            except BaseException:
                abort.set()
                raise

        workers = cores() if accelerator.on_cpu() else 1
        with serial_blas(), ThreadPoolExecutor(workers) as pool:
            try:
                for future in [pool.submit(work) for _ in range(workers)]:
                    future.result()
            finally:
                abort.set()

    def train_all(self, jobs: Iterable[Job]) -> list[Replica]:
        """Return the trained replicas in the order of their numbers."""
        done: dict[int, Replica] = {}
        self.train(jobs, lambda task, replica: done.update({task.number: replica}))
        return [done[number] for number in sorted(done)]

    def start(self, task: Task) -> Parameters:
        return self.model.draw(generator(task.fit.seed, task.number, "start"))

    def _inputs(self, job: Job) -> ReplicaInputs:
        chi2 = self._expander.masked(self._reducer(job.split)(job.data - job.shift, job.mask))
        start = jax.tree.map(lambda leaf: np.asarray(leaf, self._dtype), self.start(job.task))
        seed = generator(job.task.fit.seed, job.task.number, "dropout").integers(2**31)
        return ReplicaInputs(start, chi2, jnp.asarray(int(seed)))

    def _lane_count(self, inputs: ReplicaInputs, jobs: int) -> int:
        shared = sum(leaf.nbytes for leaf in jax.tree.leaves(self._expander))
        if accelerator.on_cpu():
            return _CPU_LANES * (2 if shared > _CPU_CACHE else 1)
        held = sum(leaf.nbytes for leaf in jax.tree.leaves(inputs))
        jacobian = self.layout.design[self.layout.points].nbytes
        room = (accelerator.device_memory() - 2 * shared) // (4 * (held + 2 * jacobian))
        return int(np.clip(room, 1, min(jobs, _MOST_GPU_LANES)))

    def _run_lanes(
        self, take: Callable[[], Job | None], jobs: int, abort: threading.Event
    ) -> Iterator[tuple[Task, Replica]]:
        """Keep one batch full until the jobs run out."""
        if (job := take()) is None:
            return
        inputs = self._inputs(job)
        size = self._lane_count(inputs, jobs)
        shared = self._expander, self._schedule
        with self._compiling:
            batch = self._compiled.fill(self._expander, inputs, size)
            batch = self._compiled.put(batch, self._expander, inputs, 0)
            if size not in self._advance:
                self._advance[size] = self._compiled.advance.lower(*shared, *batch).compile()  # type: ignore[attr-defined]
        lanes = {0: _Lane(job)}
        while not abort.is_set():
            for i in range(size):
                if i not in lanes and (job := take()):
                    batch = self._compiled.put(batch, self._expander, self._inputs(job), i)
                    lanes[i] = _Lane(job)
            if not lanes:
                return
            state = self._advance[size](*shared, *batch)
            batch = batch[0], state
            position = state.position
            records = np.column_stack([position.epoch, state.local.chi2, state.error])
            done = np.asarray(position.done)
            for i, lane in list(lanes.items()):
                lane.records.append(tuple(records[i]))
                if done[i]:
                    yield self._result(lanes.pop(i), position, i)

    def _result(self, lane: _Lane, position: rounds.Position, i: int) -> tuple[Task, Replica]:
        """Return the replica at its best epoch, or at its last if none was acceptable."""
        job, best_epoch = lane.job, int(np.asarray(position.best.epoch)[i])
        theta = np.asarray(position.best.theta if best_epoch else position.theta)[i]
        start = self.start(job.task)
        trained = ravel_pytree(start.trained)[1](theta.astype(np.float64))
        fixed = jax.tree.map(lambda leaf: leaf.astype(self._dtype).astype(float), start.fixed)
        records = np.array(lane.records)
        epochs = int(records[-1, 0])
        curve = records[np.unique(records[:, 0] // _CURVE_SPACING, return_index=True)[1], :3]
        counts = job.split.counts(job.mask)
        curve[:, 1:] /= np.where(counts > 0, counts, np.nan)
        return job.task, Replica(
            Parameters(jax.tree.map(np.asarray, trained), fixed),
            np.zeros(0),
            job.data[0],
            epochs,
            best_epoch,
            mask=job.mask,
            curve=curve,
            worst_error=float(records[records[:, 0] >= epochs / 2, 3].max()),
        )
