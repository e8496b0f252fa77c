"""Trains any number of replicas, on every core or on a GPU."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import jax
import numpy as np

from partonfit.methods.base import generator
from partonfit.methods.descent import rounds
from partonfit.methods.descent.expansion import RANK, Expander
from partonfit.methods.descent.lanes import Lanes, ManyLanes, OneLane
from partonfit.methods.descent.quadratic_chi2 import Layout, Reducer
from partonfit.methods.descent.rounds import Program, ReplicaInputs, State
from partonfit.methods.descent.sensitivity import exact_ratios
from partonfit.methods.descent.splits import Split
from partonfit.methods.descent.stopping import Schedule
from partonfit.methods.settings import ReplicaSettings
from partonfit.methods.solver import Replica, Task
from partonfit.models.base import Model, Parameters, Tree
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.predictor import Coordinates
from partonfit.support import accelerator
from partonfit.support.workers import share_jobs

_CPU_LANES = 16
_CPU_CACHE = 16 * 2**20
"""Larger tables come from main memory. If every epoch reads them, lanes share that cost."""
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
    start: Parameters | None = None
    """A point to start from instead."""


@dataclass
class _Lane:
    job: Job
    start: Parameters
    records: list[tuple[float, ...]] = field(default_factory=list)
    """Epoch, both χ² and the error, after each round."""


def _shaped_like(tree: Tree, theta: np.ndarray) -> Tree:
    """Undo `ravel_pytree`, without compiling anything."""
    leaves, structure = jax.tree.flatten(tree)
    parts = np.split(theta, np.cumsum([leaf.size for leaf in leaves[:-1]], dtype=int))
    shaped = [part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True)]
    return jax.tree.unflatten(structure, shaped)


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
        order = np.asarray(self._expander.order)
        self._schedule = Schedule.of(settings, likelihood.constraints, self._dtype, order)
        self._program = Program(
            model, tuple(coordinates.x), settings.optimizer.name, exact, settings.genetic
        )
        self._compiling = threading.Lock()
        self._advance: dict[int, Callable[..., State]] = {}
        """One round, compiled for a number of lanes."""

    def train(self, jobs: Iterable[Job], finished: Callable[[Task, Replica], None]) -> None:
        """Train every job, on all cores. `finished` is called for each, one call at a time."""
        jobs = jobs if accelerator.on_cpu() else list(jobs)
        most = len(jobs) if isinstance(jobs, list) else _MOST_GPU_LANES
        share_jobs(lambda take, abort: self._run_lanes(take, most, abort), jobs, finished)

    def train_all(self, jobs: Iterable[Job]) -> list[Replica]:
        """Return the trained replicas in the order of their numbers."""
        done: dict[int, Replica] = {}
        self.train(jobs, lambda task, replica: done.update({task.number: replica}))
        return [done[number] for number in sorted(done)]

    def start(self, task: Task) -> Parameters:
        return self.model.draw(generator(task.fit.seed, task.number, "start"))

    def _begin(self, job: Job) -> tuple[ReplicaInputs, State]:
        chi2 = self._expander.masked(self._reducer(job.split)(job.data - job.shift, job.mask))
        start = job.start or self.start(job.task)
        start = jax.tree.map(lambda leaf: np.asarray(leaf, self._dtype), start)
        seed = generator(job.task.fit.seed, job.task.number, "dropout").integers(2**31)
        inputs = ReplicaInputs(start, chi2, jax.device_put(seed))
        return inputs, rounds.initial_state(self._program, self._expander, inputs)

    def _lane_count(self, inputs: ReplicaInputs, jobs: int) -> int:
        shared = sum(leaf.nbytes for leaf in jax.tree.leaves(self._expander))
        if accelerator.on_cpu():
            every_epoch = self._program.exact or self.model.stochastic
            return _CPU_LANES if every_epoch and shared > _CPU_CACHE else 1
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
        first = self._begin(job)
        size, shared = self._lane_count(first[0], jobs), (self._expander, self._schedule)
        with self._compiling:
            batch = ManyLanes(*first, size) if size > 1 else OneLane(*first)
            if size not in self._advance:
                self._advance[size] = batch.compile(self._program, *shared)
        lanes = {0: _Lane(job, first[0].start)}
        while not abort.is_set():
            for i in range(size):
                if i not in lanes and (job := take()):
                    inputs, state = self._begin(job)
                    batch.put(i, inputs, state)
                    lanes[i] = _Lane(job, inputs.start)
            if not lanes:
                return
            batch.state = state = self._advance[size](*shared, batch.inputs, batch.state)
            logged = state.position.epoch, state.local.chi2, state.error
            records = np.column_stack([batch.by_lane(array) for array in logged])
            done = batch.by_lane(state.position.done)
            for i, lane in list(lanes.items()):
                lane.records.append(tuple(records[i]))
                if done[i]:
                    yield self._result(lanes.pop(i), batch, i)

    def _result(self, lane: _Lane, batch: Lanes, i: int) -> tuple[Task, Replica]:
        """Return the replica at its best epoch, or at its last if none was acceptable."""
        job, position = lane.job, batch.state.position
        best_epoch = int(batch.by_lane(position.best.epoch)[i])
        theta = batch.by_lane(position.best.theta if best_epoch else position.theta)[i]
        found = Parameters(_shaped_like(lane.start.trained, theta), lane.start.fixed)
        records = np.array(lane.records)
        epochs = int(records[-1, 0])
        curve = records[np.unique(records[:, 0] // _CURVE_SPACING, return_index=True)[1], :3]
        counts = job.split.counts(job.mask)
        curve[:, 1:] /= np.where(counts > 0, counts, np.nan)
        return job.task, Replica(
            jax.tree.map(lambda leaf: leaf.astype(float), found),
            np.zeros(0),
            job.data[0],
            epochs,
            best_epoch,
            mask=job.mask,
            curve=curve,
            worst_error=float(records[records[:, 0] >= epochs / 2, 3].max()),
        )
