"""Replicas by number, apart from their selection: the work of a worker or of an array's job."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partonfit import progress
from partonfit.cache import Arrays
from partonfit.cards import Card
from partonfit.errors import PartonfitError
from partonfit.inference.fixed_replicas import solve_numbers
from partonfit.inference.likelihood import Likelihood
from partonfit.inference.outcome import Store
from partonfit.inference.replicas import ReplicaFit, Workshop, replica_name, train_numbers
from partonfit.inference.settings import ReplicaSettings
from partonfit.inference.squares import Squares
from partonfit.models.base import Model
from partonfit.models.fixed import FixedForm
from partonfit.runs.executors import Executor

_BATCH = 8, 32
"""Replicas in a worker's task: enough to fill its lanes, and little to lose with the worker."""


@dataclass(frozen=True, eq=False)
class Bench:
    """All that any replica of a fit is made from."""

    card: Card
    model: Model
    likelihood: Likelihood

    def fit(self, numbers: Sequence[int], store: Store) -> None:
        """Put the numbered replicas into the store, unless they are there."""
        card, likelihood = self.card, self.likelihood
        if isinstance(tool := self._tool, Squares):
            solve_numbers(tool, likelihood.sampler(card.sampling), card.seed, numbers, store)
        else:
            fit = ReplicaFit(likelihood, card.sampling, card.seed, store)
            train_numbers(tool, [(fit, k) for k in numbers])

    @cached_property
    def _tool(self) -> Squares | Workshop:
        if isinstance(self.model, FixedForm):
            return Squares.of(self.model, self.likelihood)
        assert isinstance(self.card.method, ReplicaSettings)
        return Workshop(self.model, self.likelihood, self.card.method.resolved(self.card.sampling))


Source = Callable[[Bench, Store, Sequence[int]], None]
"""Puts the numbered replicas, which it lacks, into the store."""


def require_replicas(card: Card, option: str) -> None:
    """Refuse an option that divides replicas, for a method that has none."""
    if not isinstance(card.method, ReplicaSettings):
        raise PartonfitError(
            f"{option} divides the replicas of a fit, and the method {card.method.kind} has none. "
            "Run it without that option."
        )


def missing(numbers: Sequence[int], store: Store) -> list[int]:
    """List the replicas that the store lacks."""
    return [k for k in numbers if store.get(replica_name(k)) is None]


def from_workers(executor: Executor, bench: Bench, store: Store, numbers: Sequence[int]) -> None:
    """Have replicas fitted, and store each batch as it arrives."""
    known = {"minima": minima} if (minima := store.get("minima")) else {}
    tasks = [(batch, known) for batch in executor.batches(numbers, *_BATCH)]
    clock = time.perf_counter()
    with progress.task("Fitting replicas on the cluster", len(numbers)) as advance:
        for _, replicas in executor.map(_fit_batch, bench, tasks):
            start, clock = clock, time.perf_counter()
            for name, arrays in replicas.items():
                store[name] = arrays | {"seconds": np.array((clock - start) / len(replicas))}
            advance(len(replicas))


def _fit_batch(bench: Bench, numbers: Sequence[int], store: dict[str, Arrays]) -> dict[str, Arrays]:
    bench.fit(numbers, store)
    return {name: store[name] for name in map(replica_name, numbers)}
