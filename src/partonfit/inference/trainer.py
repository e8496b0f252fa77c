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

from partonfit import accelerator
from partonfit.inference import descent
from partonfit.inference.descent import Given, Program, State
from partonfit.inference.expansion import RANK, Expander, linear_first
from partonfit.inference.forms import Layout, Reducer
from partonfit.inference.likelihood import Likelihood
from partonfit.inference.predictor import Coordinates
from partonfit.inference.sensitivity import sharp_datasets
from partonfit.inference.settings import ReplicaSettings
from partonfit.inference.splits import generator, split_for
from partonfit.inference.stopping import Schedule
from partonfit.machine import cores, serial_blas
from partonfit.models.base import Model, Parameters

_CPU_LANES = 8
_CPU_CACHE = 16 * 2**20
"""Larger tables come from main memory at each anchor, a cost that twice the lanes share."""
_MOST_GPU_LANES = 512
_CURVE_SPACING = 100


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that one replica's training depends on."""

    number: int
    start: Parameters
    data: np.ndarray
    """[side, point]"""
    mask: np.ndarray
    reducer: Reducer
    dropout_seed: int
    alphas: float | None = None
    """Its own αs, if that is fitted."""
    shift: np.ndarray | float = 0.0
    """[point]: what that αs adds to the predictions of the trainer's tables."""


@dataclass(frozen=True, eq=False)
class Trained:
    """One replica at its best epoch, or at its last if none was acceptable."""

    job: Job
    parameters: Parameters
    best_epoch: int
    """0 if no epoch was acceptable."""
    epochs: int
    curve: np.ndarray
    """[record, (epoch, training χ²/N, validation χ²/N)], from the full tables."""
    worst_error: float
    """Largest error of χ² at the end of a round, over the last half of training."""


@dataclass
class _Lane:
    job: Job
    records: list[tuple[float, ...]] = field(default_factory=list)
    """Epoch, both χ² and the error, after each round."""


class _Compiled(NamedTuple):
    fill: Callable[..., tuple[Given, State]]
    put: Callable[..., tuple[Given, State]]
    advance: Callable[..., State]


@functools.lru_cache(maxsize=8)
def _compile(program: Program) -> _Compiled:
    def fill(expander: Expander, given: Given, lanes: int) -> tuple[Given, State]:
        state = descent.initial_state(program, expander, given)
        state = state._replace(position=state.position._replace(done=jnp.ones((), bool)))
        return jax.tree.map(lambda a: jnp.broadcast_to(a, (lanes, *a.shape)), (given, state))

    def put(batch: Any, expander: Expander, given: Given, lane: Array) -> tuple[Given, State]:
        new = given, descent.initial_state(program, expander, given)
        return jax.tree.map(
            lambda a, b: jax.lax.dynamic_update_index_in_dim(a, b, lane, 0), batch, new
        )

    def advance(expander: Expander, schedule: Schedule, given: Given, state: State) -> State:
        one = functools.partial(descent.advance, program, expander, schedule)
        if program.optimizer == "genetic" and accelerator.on_cpu():
            # Its mutants fill a core, so no lane need wait for another's longer round.
            return jax.lax.map(lambda lane: one(*lane), (given, state))
        return jax.vmap(one)(given, state)

    return _Compiled(
        jax.jit(fill, static_argnums=2),
        jax.jit(put, donate_argnums=0),
        jax.jit(advance, compiler_options=accelerator.one_core()),
    )


class Trainer:
    """Gradient descent with NNPDF's schedule, for any number of replicas of one model."""

    def __init__(self, model: Model, likelihood: Likelihood, settings: ReplicaSettings) -> None:
        self.model, self._same_split = model, settings.same_split
        self._dtype = np.float64 if settings.double_precision else np.float32
        coordinates = Coordinates.covering(likelihood.all_tables, model.span)
        # Dropout moves the PDF too far, from one epoch to the next, for any local expansion.
        exact = settings.exact or model.stochastic
        self.layout = Layout(
            likelihood, coordinates, [] if exact else sharp_datasets(likelihood, coordinates)
        )
        self.reducer = Reducer(
            self.layout, split_for(settings, likelihood.measurements, likelihood.blocks)
        )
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
        self._advance: Callable[..., State] | None = None

    def job(self, seed: int, number: int, data: np.ndarray, reducer: Reducer | None = None) -> Job:
        """Draw the start and the mask of replica `number`. Another `reducer` fits other points."""
        reducer = reducer or self.reducer
        start = self.model.draw(generator(seed, number, "start"))
        dropout_seed = int(generator(seed, number, "dropout").integers(2**31))
        mask = reducer.split.mask(seed, 1 if self._same_split else number)
        return Job(
            number, start, np.broadcast_to(data, (2, len(mask))), mask, reducer, dropout_seed
        )

    def train(self, jobs: Iterable[Job], finished: Callable[[Trained], None]) -> None:
        """Train every job, on all cores. `finished` is called for each, one call at a time."""
        queue, lock, abort = iter(jobs), threading.Lock(), threading.Event()

        def take() -> Job | None:
            with lock:
                return next(queue, None)

        def work() -> None:
            try:
                for result in self._run_lanes(take, abort):
                    with lock:
                        finished(result)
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

    def train_all(self, jobs: Iterable[Job]) -> list[Trained]:
        """Return the trained replicas in the order of their numbers."""
        done: list[Trained] = []
        self.train(jobs, done.append)
        return sorted(done, key=lambda replica: replica.job.number)

    def _given(self, job: Job) -> Given:
        held = self._expander.hold(job.reducer(job.data - job.shift, job.mask))
        start = jax.tree.map(lambda leaf: np.asarray(leaf, self._dtype), job.start)
        return Given(start, held, jnp.asarray(job.dropout_seed))

    def _lane_count(self, given: Given) -> int:
        shared = sum(leaf.nbytes for leaf in jax.tree.leaves(self._expander))
        if accelerator.on_cpu():
            return _CPU_LANES * (2 if shared > _CPU_CACHE else 1)
        held = sum(leaf.nbytes for leaf in jax.tree.leaves(given))
        jacobian = self.layout.design[self.layout.points].nbytes
        room = (accelerator.device_memory() - 2 * shared) // (4 * (held + 2 * jacobian))
        return int(np.clip(room, 1, _MOST_GPU_LANES))

    def _run_lanes(
        self, take: Callable[[], Job | None], abort: threading.Event
    ) -> Iterator[Trained]:
        """Keep one batch full until the jobs run out."""
        if (job := take()) is None:
            return
        given = self._given(job)
        size = self._lane_count(given)
        shared = self._expander, self._schedule
        with self._compiling:
            batch = self._compiled.fill(self._expander, given, size)
            batch = self._compiled.put(batch, self._expander, given, 0)
            self._advance = self._advance or self._compiled.advance.lower(*shared, *batch).compile()  # type: ignore[attr-defined]
        lanes = {0: _Lane(job)}
        while not abort.is_set():
            for i in range(size):
                if i not in lanes and (job := take()):
                    batch = self._compiled.put(batch, self._expander, self._given(job), i)
                    lanes[i] = _Lane(job)
            if not lanes:
                return
            state = self._advance(*shared, *batch)
            batch = batch[0], state
            position = state.position
            records = np.column_stack([position.epoch, state.local.chi2, state.error])
            done = np.asarray(position.done)
            for i, lane in list(lanes.items()):
                lane.records.append(tuple(records[i]))
                if done[i]:
                    yield self._result(lanes.pop(i), position, i)

    def _result(self, lane: _Lane, position: descent.Position, i: int) -> Trained:
        job, best_epoch = lane.job, int(np.asarray(position.best.epoch)[i])
        theta = np.asarray(position.best.theta if best_epoch else position.theta)[i]
        trained = ravel_pytree(job.start.trained)[1](theta.astype(np.float64))
        fixed = jax.tree.map(lambda leaf: leaf.astype(self._dtype).astype(float), job.start.fixed)
        records = np.array(lane.records)
        epochs = records[-1, 0]
        curve = records[np.unique(records[:, 0] // _CURVE_SPACING, return_index=True)[1], :3]
        counts = job.reducer.split.counts(job.mask)
        curve[:, 1:] /= np.where(counts > 0, counts, np.nan)
        worst = records[records[:, 0] >= epochs / 2, 3].max()
        parameters = Parameters(jax.tree.map(np.asarray, trained), fixed)
        return Trained(job, parameters, best_epoch, int(epochs), curve, float(worst))
