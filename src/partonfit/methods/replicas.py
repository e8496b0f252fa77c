"""The Monte Carlo method: solve replicas, in their order, until enough pass the vetoes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from partonfit.methods.base import Fit, FitResult, Method, with_mean
from partonfit.methods.postfit import Postfit, ReplicaStatus, record, refuse_if_hopeless, vetoes
from partonfit.methods.solver import Replica, ReplicaSolver, Task, replica_name
from partonfit.models.base import stack
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.support import progress


@dataclass
class _Progress:
    """Replicas 1, 2, ... of one fit, as far as they are solved."""

    replicas: list[Replica] = field(default_factory=list)
    statuses: list[ReplicaStatus] = field(default_factory=list)
    vetoes: list[str] = field(default_factory=list)


class MonteCarlo(Method):
    """The one loop over replicas. Replica k depends on its fit's data and seed, and on k alone."""

    def __init__(self, solver: ReplicaSolver) -> None:
        self.solver, self.postfit = solver, Postfit(solver)
        self.batch = -(-solver.batch // solver.settings.n)

    def solve(self, tasks: Sequence[Task]) -> list[Replica]:
        """Return the replicas of any fits. Those that are not stored are solved together."""
        like = self.solver.model.draw(np.random.default_rng(0))
        stored = ((task, task.fit.store.get(replica_name(task.number))) for task in tasks)
        done = {task: Replica.from_arrays(arrays, like) for task, arrays in stored if arrays}
        clock = time.perf_counter()

        def keep(task: Task, replica: Replica) -> None:
            nonlocal clock
            start, clock = clock, time.perf_counter()
            done[task] = replace(replica, seconds=clock - start)
            task.fit.store[replica_name(task.number)] = done[task].to_arrays()
            advance(1)

        if missing := [task for task in tasks if task not in done]:
            with progress.task("Fitting replicas", len(missing)) as advance:
                self.solver.solve(missing, keep)
        return [done[task] for task in tasks]

    def statuses(
        self, fit: Fit, numbers: Sequence[int], replicas: Sequence[Replica]
    ) -> list[ReplicaStatus]:
        """Judge each of the numbered replicas alone."""
        return self.postfit(fit, replicas)

    def pdfs(
        self, numbers: Sequence[int], replicas: Sequence[Replica]
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return x -> xf[replica, 14, x] for the numbered replicas."""
        parameters = stack([replica.parameters for replica in replicas])
        return lambda x: self.solver.model.tabulate(x)(parameters)

    def run(self, fits: Sequence[Fit]) -> list[FitResult]:
        settings, states = self.solver.settings, {fit: _Progress() for fit in fits}
        while wanted := {
            fit: range(len(state.replicas) + 1, len(state.replicas) + short + 1)
            for fit, state in states.items()
            if (short := settings.n - state.vetoes.count("")) > 0
        }:
            for fit, numbers in wanted.items():
                if fit.supply:
                    self.solver.begin(fit)
                    fit.supply(numbers)
            solved = iter(self.solve([Task(fit, k) for fit in wanted for k in wanted[fit]]))
            for fit, numbers in wanted.items():
                state, new = states[fit], [next(solved) for _ in numbers]
                state.replicas += new
                state.statuses += self.statuses(fit, numbers, new)
                state.vetoes = vetoes(state.statuses, settings.vetoes)
                refuse_if_hopeless(state.vetoes, settings.n, self.solver.remedy)
        return [self._result(fit, state) for fit, state in states.items()]

    def _result(self, fit: Fit, state: _Progress) -> FitResult:
        solver, replicas = self.solver, state.replicas
        arrays, summary = record(replicas, state.statuses, state.vetoes, solver.settings.n)
        numbers = (np.flatnonzero(arrays["replica_member"]) + 1).tolist()
        members = [replicas[number - 1] for number in numbers]
        xf_at = self.pdfs(numbers, members)
        own_arrays, own_summary = solver.findings(fit, replicas, members)
        return FitResult(
            lambda x: with_mean(xf_at(x)),
            ErrorRule(),
            solver.likelihood.parameters.named(with_mean(np.array([m.theory for m in members]))),
            arrays | own_arrays,
            summary | own_summary,
            sum(replica.seconds for replica in replicas),
        )
