"""Replicas by number, apart from their selection: the work of a worker or of an array's job."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from partonfit.cards import Card
from partonfit.errors import PartonfitError
from partonfit.methods.base import Store
from partonfit.methods.settings import MonteCarloSettings
from partonfit.methods.solver import replica_name
from partonfit.runs.distributed.executors import Executor
from partonfit.runs.fitter import Fitter
from partonfit.support import progress
from partonfit.support.cache import Arrays

_BATCH = 8, 32
"""Replicas in a worker's task: enough to fill its lanes, and little to lose with the worker."""


Source = Callable[[Fitter, Store, Sequence[int]], None]
"""Puts the numbered replicas, which it lacks, into the store."""


def require_replicas(card: Card, option: str) -> None:
    """Refuse an option that divides replicas, for a method that has none."""
    if not isinstance(card.method, MonteCarloSettings):
        raise PartonfitError(
            f"{option} divides the replicas of a fit, and the method {card.method.kind} has none. "
            "Run it without that option."
        )


def missing(numbers: Sequence[int], store: Store) -> list[int]:
    """List the replicas that the store lacks."""
    return [k for k in numbers if store.get(replica_name(k)) is None]


def from_workers(executor: Executor, fitter: Fitter, store: Store, numbers: Sequence[int]) -> None:
    """Have replicas fitted, and store each batch as it arrives."""
    known = {"minima": minima} if (minima := store.get("minima")) else {}
    tasks = [(batch, known) for batch in executor.batches(numbers, *_BATCH)]
    clock = time.perf_counter()
    with progress.task("Fitting replicas on the cluster", len(numbers)) as advance:
        for _, replicas in executor.map(_fit_batch, fitter, tasks):
            start, clock = clock, time.perf_counter()
            for name, arrays in replicas.items():
                store[name] = arrays | {"seconds": np.array((clock - start) / len(replicas))}
            advance(len(replicas))


def _fit_batch(
    fitter: Fitter, numbers: Sequence[int], store: dict[str, Arrays]
) -> dict[str, Arrays]:
    fitter.solve(numbers, store)
    return {name: store[name] for name in map(replica_name, numbers)}
