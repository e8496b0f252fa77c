"""Replicas of a network, by NNPDF's method: descent that stops early, with growing penalties."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from partonfit.methods.base import Fit
from partonfit.methods.descent.profiling import Linearisation, Profiler, find_centre
from partonfit.methods.descent.splits import Split, split_for
from partonfit.methods.descent.stopping import growth, positivity_terms
from partonfit.methods.descent.trainer import Job, Trainer
from partonfit.methods.solver import Replica, ReplicaSolver, Task
from partonfit.statistics.combined_data import CombinedData
from partonfit.support.cache import Arrays

Finished = Callable[[Task, Replica], None]
_SPLITS: WeakKeyDictionary[CombinedData, dict[Any, Split]] = WeakKeyDictionary()
"""A split factorises the covariance, so the trials of a scan share it."""


class DescentSolver(ReplicaSolver):
    """Its settings must be `resolved`."""

    batch = 400  # Enough that the lanes which idle at the end cost little.
    remedy = (
        "Raise method.epochs if training was cut short. Otherwise check method.optimizer, look for "
        "a dataset that the theory cannot describe (`partonfit chi2`), or relax the threshold."
    )

    def calibrate(self, fit: Fit) -> Arrays:
        if not self.likelihood.parameters:
            return {}
        likelihood = replace(self.likelihood, data=fit.data)
        return vars(find_centre(self.model, likelihood, self.settings, fit.seed))

    def _split(self, datasets: tuple[str, ...] | None) -> Split:
        data, key = self.likelihood.data, (self.settings.split, self.settings.fraction, datasets)
        if key not in (known := _SPLITS.setdefault(data, {})):
            known[key] = split_for(self.settings, data, datasets)
        return known[key]

    @cached_property
    def _profiler(self) -> Profiler:
        linear = Linearisation(**self.calibration)
        return Profiler(self.model, self.likelihood, self.settings, linear)

    @cached_property
    def trainer(self) -> Trainer:
        likelihood = self._profiler.at_centre if self.calibration else self.likelihood
        return Trainer(self.model, likelihood, self.settings)

    def _jobs(self, tasks: Sequence[Task]) -> Iterator[Job]:
        samplers = lru_cache(1)(
            lambda fit: self._split(fit.datasets).sampler(fit.data, self.sampling)
        )
        for task in tasks:
            fit, number = task
            split = self._split(fit.datasets)
            data = split.targets(samplers(fit).draw(fit.seed, number), fit.data.central)
            mask = split.mask(fit.seed, 1 if self.settings.same_split else number)
            yield Job(task, data, split, mask)

    def solve(self, tasks: Sequence[Task], finished: Finished) -> None:
        if self.calibration:
            self._solve_with_parameters(tasks, finished)
        else:
            self.trainer.train(self._jobs(tasks), finished)

    def _solve_with_parameters(self, tasks: Sequence[Task], finished: Finished) -> None:
        """Find each replica's theory parameters. Where that fit's network cannot serve as the
        member, train another with the parameters held."""
        profiler = self._profiler

        def stored(task: Task) -> Arrays | None:
            return task.fit.store.get(f"parameters_{task.number:05d}")

        def first_fit(task: Task, replica: Replica) -> None:
            theory, shift, agrees = profiler.best_parameters(replica, self.prior_means(task))
            if not replica.best_epoch or (agrees and self.settings.split == "mirror"):
                mask = self._split(None).mask(task.fit.seed, task.number)
                finished(task, replace(replica, theory=theory, mask=mask))
            else:
                task.fit.store[f"parameters_{task.number:05d}"] = {"theory": theory, "shift": shift}
                again.append(task)

        again = [task for task in tasks if stored(task)]
        fresh = self._jobs([task for task in tasks if task not in again])
        profiler.trainer.train(
            (profiler.job(job.task, job.data[0], self.prior_means(job.task)) for job in fresh),
            first_fit,
        )
        if found := {task: arrays for task in again if (arrays := stored(task))}:
            self.trainer.train(
                (replace(job, shift=found[job.task]["shift"]) for job in self._jobs(again)),
                lambda task, own: finished(task, replace(own, theory=found[task]["theory"])),
            )

    def own_chi2(self, fit: Fit, replica: Replica, predictions: np.ndarray) -> np.ndarray:
        split = self._split(fit.datasets)
        chi2 = split.chi2(replica.mask, predictions - split.targets(replica.data, fit.data.central))
        counts = split.counts(replica.mask)
        return chi2 / np.where(counts, counts, np.nan)

    def failure(
        self, replica: Replica, own_chi2: np.ndarray, constraints: np.ndarray, small_x: float
    ) -> str:
        settings, owners = self.settings, self.likelihood.constraint_owners
        watched = own_chi2[0] if np.isnan(own_chi2[1]) else own_chi2[1]
        if not np.isfinite(watched):
            return "diverged"
        if not replica.best_epoch and not watched < settings.threshold_chi2:
            return f"validation χ²/N never fell below {settings.threshold_chi2:g}"
        for i, constraint in enumerate(self.likelihood.constraints):
            initial, _ = growth(settings.positivity, constraint.maxlambda, settings.epochs)
            penalty = positivity_terms(initial * constraints[owners == i]).sum()
            if constraint.positive and penalty >= settings.positivity_threshold:
                return f"positivity of {constraint.name}"
        if not replica.best_epoch:
            return "no acceptable epoch"
        return "integrability" if small_x > (settings.vetoes.integrability or np.inf) else ""

    def constraint_parameters(self, theory: np.ndarray) -> np.ndarray:
        return self.calibration.get("centre", theory)

    def findings(
        self, fit: Fit, replicas: Sequence[Replica], members: Sequence[Replica]
    ) -> tuple[Arrays, dict[str, Any]]:
        shape = len(replicas), max(len(replica.curve) for replica in replicas), 3
        curves = np.full(shape, np.nan, np.float32)
        for curve, replica in zip(curves, replicas, strict=True):
            curve[: len(replica.curve)] = replica.curve
        worst = max(member.worst_error for member in members)
        return {"replica_curves": curves}, {"worst_training_chi2_error": worst}
