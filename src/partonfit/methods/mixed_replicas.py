"""The Monte Carlo method with several networks or trainings, which the replicas take in turn."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from partonfit.methods.base import Fit, FitResult
from partonfit.methods.postfit import Postfit, ReplicaStatus
from partonfit.methods.replicas import MonteCarlo
from partonfit.methods.solver import Replica, ReplicaSolver, Task


class MixedMonteCarlo(MonteCarlo):
    """Replica k is that of solver k modulo their number. The vetoes judge all replicas together.

    The first solver's calibration serves all. `records` describe each solver for the summary.
    """

    def __init__(self, solvers: Sequence[ReplicaSolver], records: Sequence[dict[str, Any]]) -> None:
        super().__init__(solvers[0])
        self._solvers, self._records = solvers, records

    def _groups(self, numbers: Sequence[int]) -> Iterator[tuple[ReplicaSolver, list[int]]]:
        """Yield each solver that is needed, with its positions in `numbers`.

        It is a copy, so that only one at a time holds its reduced tables.
        """
        turns = np.array(numbers) % len(self._solvers)
        for turn in np.unique(turns):
            solver = replace(self._solvers[turn], calibration=self.solver.calibration)
            yield solver, np.flatnonzero(turns == turn).tolist()

    def solve(self, tasks: Sequence[Task]) -> list[Replica]:
        done: dict[int, Replica] = {}
        for solver, own in self._groups([task.number for task in tasks]):
            done |= zip(own, MonteCarlo(solver).solve([tasks[i] for i in own]), strict=True)
        return [done[i] for i in range(len(tasks))]

    def statuses(
        self, fit: Fit, numbers: Sequence[int], replicas: Sequence[Replica]
    ) -> list[ReplicaStatus]:
        done: dict[int, ReplicaStatus] = {}
        for solver, own in self._groups(numbers):
            done |= zip(own, Postfit(solver)(fit, [replicas[i] for i in own]), strict=True)
        return [done[i] for i in range(len(numbers))]

    def pdfs(
        self, numbers: Sequence[int], replicas: Sequence[Replica]
    ) -> Callable[[np.ndarray], np.ndarray]:
        groups = [
            (own, MonteCarlo(solver).pdfs([numbers[i] for i in own], [replicas[i] for i in own]))
            for solver, own in self._groups(numbers)
        ]
        order = np.argsort(np.concatenate([own for own, _ in groups]))
        return lambda x: np.concatenate([xf_at(x) for _, xf_at in groups])[order]

    def run(self, fits: Sequence[Fit]) -> list[FitResult]:
        results = super().run(fits)
        for result in results:
            member = result.arrays["replica_member"]
            turns = np.arange(1, len(member) + 1) % len(self._solvers)
            result.arrays["replica_trial"] = turns
            result.summary["hyperparameters"] = [
                record | {"members": int(np.count_nonzero(member[turns == turn]))}
                for turn, record in enumerate(self._records)
            ]
        return results
