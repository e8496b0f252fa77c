"""The Monte Carlo method: train replicas, in their order, until enough pass the vetoes."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import jax
import numpy as np

from partonfit import progress
from partonfit.cache import Arrays
from partonfit.data import SamplingSettings
from partonfit.inference.alphas import Finder
from partonfit.inference.likelihood import Likelihood
from partonfit.inference.outcome import Outcome, Store, Supply, with_mean
from partonfit.inference.selection import (
    Judge,
    Verdict,
    record,
    refuse_if_hopeless,
    vetoes,
)
from partonfit.inference.settings import ReplicaSettings
from partonfit.inference.trainer import Job, Trained, Trainer
from partonfit.models.base import Model, stack
from partonfit.pdfs.uncertainty import ErrorRule

_REMEDY = (
    "Raise method.epochs if training was cut short. Otherwise check method.optimizer, look for a "
    "dataset that the theory cannot describe (`partonfit chi2`), or relax the threshold."
)


@dataclass(frozen=True, eq=False)
class Workshop:
    """What all fits of one model to one likelihood share, whatever their data's values."""

    model: Model
    likelihood: Likelihood
    settings: ReplicaSettings

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.model, self.likelihood, self.settings)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.model, self.likelihood, self.settings)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.model, self.likelihood, self.settings)


@dataclass(eq=False)
class ReplicaFit:
    """One ensemble in the making. Replica k depends on `seed` and k alone."""

    likelihood: Likelihood
    sampling: SamplingSettings
    seed: int
    store: Store = field(default_factory=dict[str, Arrays])
    supply: Supply | None = None
    trained: dict[int, Trained] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    """Of replicas 1, 2, ..., as are `reasons`."""
    reasons: list[str] = field(default_factory=list)
    seconds: float = 0.0
    _draws: dict[object, Callable[[int, int], np.ndarray]] = field(default_factory=dict)

    def job(self, trainer: Trainer, number: int) -> Job:
        if (split := trainer.reducer.split) not in self._draws:
            self._draws[split] = split.pseudodata(self.likelihood, self.sampling)
        return trainer.job(self.seed, number, self._draws[split](self.seed, number))

    def member_job(self, trainer: Trainer, number: int) -> Job:
        """Return the job at the replica's own αs, if one was found."""
        job = self.job(trainer, number)
        if own := self.store.get(alphas_name(number)):
            return replace(job, alphas=float(own["alphas"]), shift=own["shift"])
        return job

    def members(self, n: int) -> list[Trained]:
        """Return the first `n` replicas that have no veto."""
        return [self.trained[i] for i, reason in enumerate(self.reasons, 1) if not reason][:n]

    def recall(self, trainer: Trainer, number: int) -> bool:
        """Take a replica from the store, if it is there."""
        if (arrays := self.store.get(replica_name(number))) is None:
            return False
        self.trained[number] = _from_arrays(self.job(trainer, number), arrays)
        self.seconds += float(arrays["seconds"])
        return True

    def keep(self, replica: Trained, seconds: float) -> None:
        self.store[replica_name(replica.job.number)] = _to_arrays(replica, seconds)
        self.trained[replica.job.number] = replica
        self.seconds += seconds


def replica_name(number: int) -> str:
    """Name a replica in a store."""
    return f"replica_{number:05d}"


def alphas_name(number: int) -> str:
    """Name the αs that was found for a replica."""
    return f"alphas_{number:05d}"


def _to_arrays(replica: Trained, seconds: float) -> Arrays:
    leaves = jax.tree.leaves_with_path(replica.parameters)
    named = {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
    rest = {
        name: getattr(replica, name) for name in ("best_epoch", "epochs", "curve", "worst_error")
    }
    values = (
        named | rest | {"data": replica.job.data[0], "mask": replica.job.mask, "seconds": seconds}
    )
    values["alphas"] = replica.job.alphas
    return {name: np.asarray(value) for name, value in values.items() if value is not None}


def _from_arrays(job: Job, arrays: Arrays) -> Trained:
    parameters = jax.tree.map_with_path(
        lambda path, _: arrays[jax.tree_util.keystr(path, simple=True, separator=".")], job.start
    )
    if "alphas" in arrays:
        job = replace(job, alphas=float(arrays["alphas"]))
    epochs = int(arrays["best_epoch"]), int(arrays["epochs"])
    return Trained(job, parameters, *epochs, arrays["curve"], float(arrays["worst_error"]))


Wanted = Sequence[tuple[ReplicaFit, int]]


def _train(
    description: str,
    trainer: Trainer,
    wanted: Wanted,
    job_of: Callable[[ReplicaFit, Trainer, int], Job],
    keep: Callable[[ReplicaFit, Trained], None],
) -> None:
    owners: dict[Job, ReplicaFit] = {}

    def jobs() -> Iterator[Job]:
        for fit, number in wanted:
            owners[job := job_of(fit, trainer, number)] = fit
            yield job

    with progress.task(description, len(wanted)) as advance:

        def finished(replica: Trained) -> None:
            keep(owners.pop(replica.job), replica)
            advance(1)

        trainer.train(jobs(), finished)


def train_numbers(shop: Workshop, wanted: Wanted) -> None:
    """Train the numbered replicas of any fits, in shared batches, unless they are stored."""
    missing = [(fit, k) for fit, k in wanted if not fit.recall(shop.trainer, k)]
    clock = time.perf_counter()

    def keep_alphas(fit: ReplicaFit, replica: Trained) -> None:
        fit.store[alphas_name(replica.job.number)] = shop.finder.found(replica)

    def keep(fit: ReplicaFit, replica: Trained) -> None:
        nonlocal clock
        start, clock = clock, time.perf_counter()
        fit.keep(replica, clock - start)

    if shop.likelihood.alphas_slope is not None and (
        unknown := [(fit, k) for fit, k in missing if not fit.store.get(alphas_name(k))]
    ):
        _train("Fitting αs", shop.finder.trainer, unknown, ReplicaFit.job, keep_alphas)
    _train("Training replicas", shop.trainer, missing, ReplicaFit.member_job, keep)


def complete(shop: Workshop, fits: Sequence[ReplicaFit]) -> None:
    """Train and replace replicas until every fit has its `n` members."""
    settings = shop.settings
    while short := {fit: k for fit in fits if (k := settings.n - len(fit.members(settings.n)))}:
        numbers = {f: range(len(f.verdicts) + 1, len(f.verdicts) + k + 1) for f, k in short.items()}
        for fit, wanted in numbers.items():
            if fit.supply:
                fit.supply(wanted)
        train_numbers(shop, [(fit, k) for fit, wanted in numbers.items() for k in wanted])
        for fit, wanted in numbers.items():
            fit.verdicts += shop.judge([fit.trained[k] for k in wanted], fit.likelihood)
            fit.reasons = vetoes(fit.verdicts, settings.vetoes)
            refuse_if_hopeless(fit.reasons, settings.n, _REMEDY)


def outcome_of(fit: ReplicaFit, model: Model, n: int) -> Outcome:
    """Return the members of a complete fit, with the record of every replica trained."""
    members = fit.members(n)
    parameters = stack([member.parameters for member in members])
    replicas = [fit.trained[k] for k in range(1, len(fit.verdicts) + 1)]
    curves = np.full((len(replicas), max(len(r.curve) for r in replicas), 3), np.nan, np.float32)
    for curve, replica in zip(curves, replicas, strict=True):
        curve[: len(replica.curve)] = replica.curve
    epochs = np.array([(replica.best_epoch, replica.epochs) for replica in replicas])
    arrays, summary = record(fit.verdicts, fit.reasons, n, epochs)
    arrays["replica_curves"] = curves
    if fit.likelihood.alphas_slope is not None:
        arrays["alphas"] = with_mean(np.array([member.job.alphas for member in members]))
    summary["seconds"] = fit.seconds
    summary["worst_training_chi2_error"] = max(member.worst_error for member in members)
    return Outcome(lambda x: with_mean(model.tabulate(x)(parameters)), ErrorRule(), arrays, summary)


def fit_replicas(
    model: Model,
    likelihood: Likelihood,
    settings: ReplicaSettings,
    sampling: SamplingSettings,
    seed: int,
    store: Store,
    supply: Supply | None = None,
) -> Outcome:
    """Return `settings.n` members."""
    fit = ReplicaFit(likelihood, sampling, seed, store, supply=supply)
    complete(Workshop(model, likelihood, settings.resolved(sampling)), [fit])
    return outcome_of(fit, model, settings.n)
