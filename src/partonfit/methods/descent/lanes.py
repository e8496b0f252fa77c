"""The replicas that one core or one GPU is training. When one stops, its lane goes to the next."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from partonfit.methods.descent import rounds
from partonfit.methods.descent.expansion import Expander
from partonfit.methods.descent.rounds import Program, ReplicaInputs, State
from partonfit.methods.descent.stopping import Schedule
from partonfit.support import accelerator


@functools.lru_cache(maxsize=8)
def _advance(program: Program) -> Any:
    def advance(expander: Expander, schedule: Schedule, inputs: Any, state: State) -> State:
        one = functools.partial(rounds.advance, program, expander, schedule)
        return (jax.vmap(one) if program.lanes > 1 else one)(inputs, state)

    return jax.jit(advance, compiler_options=accelerator.one_core(fused=program.fused))


class Lanes(ABC):
    """Every core has its own. Their number must not depend on the replicas that a CPU is given,
    since another compiled program would round differently."""

    size: int
    inputs: ReplicaInputs
    state: State

    @abstractmethod
    def put(self, lane: int, inputs: ReplicaInputs, state: State) -> None:
        """Start a replica."""

    @abstractmethod
    def by_lane(self, array: Any) -> np.ndarray:
        """Return a part of the state as [lane, ...]."""

    def compile(self, program: Program, *shared: Any) -> Callable[..., State]:
        """Return (*shared, inputs, state) -> the state after one round."""
        advance = _advance(replace(program, lanes=self.size))
        return advance.lower(*shared, self.inputs, self.state).compile()


class OneLane(Lanes):
    """One replica at a time, which never waits for another and fits in a core's cache."""

    size = 1

    def __init__(self, inputs: ReplicaInputs, state: State) -> None:
        self.put(0, inputs, state)

    def put(self, lane: int, inputs: ReplicaInputs, state: State) -> None:
        self.inputs, self.state = jax.device_put((inputs, state))

    def by_lane(self, array: Any) -> np.ndarray:
        return np.asarray(array)[None]


class ManyLanes(Lanes):
    """Replicas that advance in step, and so share each reading of the tables."""

    def __init__(self, inputs: ReplicaInputs, state: State, size: int) -> None:
        """Start a replica in the first lane."""
        idle = state._replace(position=state.position._replace(done=jax.device_put(np.True_)))
        self.size = size
        self.inputs, self.state = _repeated((inputs, idle), size)
        self.put(0, inputs, state)

    def put(self, lane: int, inputs: ReplicaInputs, state: State) -> None:
        self.inputs, self.state = _updated((self.inputs, self.state), (inputs, state), lane)

    def by_lane(self, array: Any) -> np.ndarray:
        return np.asarray(array)


@functools.partial(jax.jit, static_argnums=1)
def _repeated(tree: Any, size: int) -> Any:
    return jax.tree.map(lambda leaf: jax.lax.broadcast(leaf, [size]), tree)


@functools.partial(jax.jit, donate_argnums=0)
def _updated(batch: Any, new: Any, lane: int) -> Any:
    return jax.tree.map(lambda a, b: jax.lax.dynamic_update_index_in_dim(a, b, lane, 0), batch, new)
