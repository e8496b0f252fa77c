"""Replicas of a fixed form: least squares on all points, from the minimum of the real data."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from partonfit.methods.base import Fit, with_mean
from partonfit.methods.least_squares.minimiser import MAX_ITERATIONS, best_fit, minimise
from partonfit.methods.least_squares.problem import LANES, LeastSquaresProblem
from partonfit.methods.solver import Replica, ReplicaSolver, Task
from partonfit.models.base import Parameters
from partonfit.support.cache import Arrays
from partonfit.support.machine import serial_blas


class LeastSquaresSolver(ReplicaSolver):
    remedy = "Free fewer parameters, or relax method.vetoes."

    @cached_property
    def _problem(self) -> LeastSquaresProblem:
        return LeastSquaresProblem.of(self.model, self.likelihood)

    def begin(self, fit: Fit) -> None:
        best_fit(self._problem.with_data(fit.data), LANES, fit)

    @serial_blas()
    def solve(self, tasks: Sequence[Task], finished: Callable[[Task, Replica], None]) -> None:
        for fit, own in groupby(tasks, lambda task: task.fit):
            for number, replica in self._replicas(fit, [task.number for task in own]):
                finished(Task(fit, number), replica)

    def _replicas(self, fit: Fit, numbers: list[int]) -> Iterator[tuple[int, Replica]]:
        problem, sampler = self._problem.with_data(fit.data), fit.data.sampler(self.sampling)
        best, _ = best_fit(problem, LANES, fit)
        data = {k: sampler.draw(fit.seed, k) for k in numbers}

        def target(k: int) -> tuple[np.ndarray, float]:
            return problem.project(data[k], self.prior_means(Task(fit, k)))

        for k, (theta, loss, steps) in minimise(problem, ((k, best, target(k)) for k in numbers)):
            failure = "diverged" if loss == np.inf else "no convergence" * (steps >= MAX_ITERATIONS)
            form, theory = problem.split(theta)
            yield k, Replica(Parameters(form), theory, data[k], steps, steps, failure)

    def findings(
        self, fit: Fit, replicas: Sequence[Replica], members: Sequence[Replica]
    ) -> tuple[Arrays, dict[str, Any]]:
        problem = self._problem.with_data(fit.data)
        thetas = np.array([np.append(m.parameters.trained, m.theory) for m in members])
        return problem.findings(best_fit(problem, LANES, fit)[0], with_mean(thetas))
