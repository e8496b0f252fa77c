"""A scan of hyperparameters, from a card to a folder."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import optuna

from partonfit.cards import Card, dump_card, load_card
from partonfit.cards.studies import HyperoptSettings
from partonfit.errors import PartonfitError, warn
from partonfit.methods.base import Store
from partonfit.methods.settings import ReplicaSettings
from partonfit.models.bases import BASES
from partonfit.models.build import parton_model
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import MAX_WEIGHTS, NeuralSettings, weight_count
from partonfit.runs.distributed.executors import LOCAL, Executor
from partonfit.runs.fitter import build_model
from partonfit.runs.folder import check_free
from partonfit.runs.inputs import frozen_likelihood, input_hashes
from partonfit.runs.layout import REPORT_FILE
from partonfit.runs.problem import Problem, load_problem
from partonfit.studies.cards import fitted_part, plain_card, require_datasets, whole_card
from partonfit.studies.folder import BEST_FILE, study_folder
from partonfit.studies.folds import Folds, Partition, automatic_folds, score_trial
from partonfit.studies.space import propose
from partonfit.studies.trials import Trial, chi2_limit, judged, ranked
from partonfit.support import progress
from partonfit.support.cache import Arrays, digest
from partonfit.support.machine import serial_blas
from partonfit.support.notebook import report_html

DEFAULT = "default"
"""The name of the trial that is the card itself."""
MAX_TRIAL_REPLICAS = 10_000


@dataclass(frozen=True, eq=False)
class Scan:
    """A finished scan."""

    folder: Path
    card: Card
    folds: list[list[str]]
    trials: list[Trial]
    """The card itself, its candidates, then those sampled."""
    held_out: list[Trial]
    """The card and the winner, fitted to all the scan's data and scored on the held-out data."""
    summary: dict[str, Any]

    @property
    def ranking(self) -> list[Trial]:
        """The trials, best first."""
        return ranked(self.trials)

    @property
    def best(self) -> Card:
        """The winner's card, which `fit` runs."""
        return self.ranking[0].card

    def __repr__(self) -> str:
        return f"<Scan {self.folder}: {len(self.trials)} trials, best {self.ranking[0].name}>"

    def _repr_html_(self) -> str:
        return report_html(self, self.folder / REPORT_FILE)


def _check_size(card: Card, settings: HyperoptSettings) -> None:
    """Refuse a scan whose largest trial would exceed a limit."""
    folds = settings.folds if isinstance(settings.folds, int) else len(settings.folds)
    if folds * settings.replicas > MAX_TRIAL_REPLICAS:
        raise PartonfitError(
            f"hyperopt.folds times hyperopt.replicas may be at most {MAX_TRIAL_REPLICAS:,}."
        )
    if isinstance(model := card.model, NeuralSettings):
        space = settings.space
        depth = max(space.layers or [len(model.hidden)])
        width = max(space.width or model.hidden or [1])
        if (count := weight_count([width] * depth, len(BASES[model.basis]))) > MAX_WEIGHTS:
            raise PartonfitError(
                f"hyperopt.space allows networks of {count:,} weights, and the limit is "
                f"{MAX_WEIGHTS:,}. Lower its layers or its width."
            )


def _partition(problem: Problem, fitted: list[str], scored: list[str]) -> Partition:
    part = problem.likelihood.select(scored)
    return Partition(tuple(fitted), replace(part, data=part.data.experimental))


def _partitions(problem: Problem, settings: HyperoptSettings) -> tuple[Partition, ...]:
    likelihood = problem.likelihood
    names, count = likelihood.data.names, len(likelihood.tables)
    if not isinstance(settings.folds, int):
        folds = [(list(fold.datasets), fold.overfit) for fold in settings.folds]
        require_datasets([name for out, _ in folds for name in out], problem, "hyperopt.folds")
    elif settings.folds <= count:
        dealt = automatic_folds(likelihood.data.measurements, settings.folds)
        folds = [([names[i] for i in fold], False) for fold in dealt]
    else:
        raise PartonfitError(
            f"hyperopt.folds: {settings.folds} folds need as many datasets, and the card fits "
            f"{count}. Ask for fewer folds, or add data."
        )
    partitions = tuple(
        _partition(problem, [name for name in names if both or name not in out], out)
        for out, both in folds
    )
    if not all(partition.fitted for partition in partitions):
        raise PartonfitError("hyperopt.folds: a fold holds every dataset. Leave some to fit.")
    return partitions


def _trainable(problem: Problem, card: Card) -> tuple[Any, ReplicaSettings]:
    """Return a trial's network, as the problem's theory needs it, and its method."""
    if card.model.kind == "neural" and isinstance(card.method, ReplicaSettings):
        model = parton_model(card.model, problem.likelihood.theory, problem.likelihood.nodes)
        assert isinstance(model, NeuralModel)
        return model.settings, card.method
    raise PartonfitError(
        "hyperopt scans a network and its training, so it needs model.kind neural and method.kind "
        f"replicas, not {card.model.kind} and {card.method.kind}."
    )


def _trials(
    named: dict[str, Card], settings: HyperoptSettings, start: Callable[[str, Card], Future[Trial]]
) -> Iterator[Trial]:
    """Yield every trial, in order.

    The sampler lives in memory and is asked and told in one fixed order. A resumed scan replays
    that order from stored scores, and so continues as it would have.
    """
    card = named[DEFAULT]
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=card.seed))
    given = [start(*pair) for pair in named.items()]
    running: deque[tuple[optuna.Trial, Future[Trial]]] = deque()
    for number in range(1, settings.trials + settings.parallel):
        if number <= settings.trials:
            asked = study.ask()
            overrides = propose(asked, settings.space, card.model)  # type: ignore[arg-type]
            running.append((asked, start(f"trial {number}", load_card(card, overrides))))
        if number >= settings.parallel:
            while given:
                yield given.pop(0).result()
            asked, future = running.popleft()
            study.tell(asked, future.result().cost)
            yield future.result()
    yield from (future.result() for future in given)


@serial_blas()
def run_scan(
    card: Card,
    folder: Path,
    report: Callable[[Scan], object],
    *,
    workers: int,
    overwrite: bool,
    executor: Executor = LOCAL,
) -> Scan:
    """Scan, or finish what an earlier call began. Scores once stored are never computed again."""
    settings, began = card.hyperopt, time.perf_counter()
    assert settings is not None
    check_free(folder)
    _check_size(card, settings)
    if workers > settings.parallel:
        warn(f"At most {settings.parallel} trials run at once. Raise hyperopt.parallel for more.")
    whole = load_problem(whole_card(card, settings.held_out))
    problem = fitted_part(whole, settings.held_out)
    named = {DEFAULT: plain_card(card)}
    _trainable(problem, card)
    for name, changes in settings.candidates.items():
        named[f"candidate {name}"] = load_card(
            named[DEFAULT], {str(k): v for k, v in changes.items()}
        )
    for each in named.values():
        _trainable(problem, each)
    partitions = _partitions(problem, settings)
    names = [partition.scored.data.names for partition in partitions]
    shared = names, [p.fitted for p in partitions], settings.replicas, settings.keep
    hashes = input_hashes(whole, build_model(card, problem.likelihood)) | {"folds": digest(shared)}

    with study_folder(folder, card, hashes, began, overwrite=overwrite) as work:
        likelihood = frozen_likelihood(problem, work.store)
        folds = Folds(
            likelihood, partitions, card.sampling, card.seed, settings.replicas, settings.keep
        )
        pool = ThreadPoolExecutor(settings.parallel if executor.remote else workers)

        def scored(each: Card, on: Folds = folds, label: str = "trial") -> Arrays:
            return _scores(executor, work.store, label, on, *_trainable(problem, each))

        default = pool.submit(scored, named[DEFAULT])

        def evaluate(name: str, each: Card) -> Trial:
            arrays = default.result() if name == DEFAULT else scored(each)
            limit = chi2_limit(settings, folds, default.result())
            return judged(name, each, arrays, settings, limit)

        try:
            trials = []
            with progress.task("Scoring trials", len(named) + settings.trials) as advance:
                for trial in _trials(named, settings, lambda *task: pool.submit(evaluate, *task)):
                    trials.append(trial)
                    advance(1)
            winner, finals = ranked(trials)[0], []
            if winner.failure:
                raise PartonfitError(
                    f"All {len(trials)} trials failed, the best because {winner.failure}. Allow "
                    "more epochs in hyperopt.space, or relax that threshold."
                )
            if settings.held_out:
                unseen = _unseen(whole, folds)
                finals = [
                    judged(t.name, t.card, scored(t.card, unseen, "held-out"), settings)
                    for t in (trials[0], winner)
                ]
        finally:
            executor.cancel()
            pool.shutdown(cancel_futures=True)
        summary = _summary(settings, names, trials, finals)
        scan = Scan(folder, card, names, trials, finals, summary)
        work.clear()
        work.write(BEST_FILE, dump_card(scan.best))
        report(scan)
        work.finish(summary)
    return scan


def _scores(
    executor: Executor, store: Store, label: str, folds: Folds, network: Any, method: Any
) -> Arrays:
    name = f"{label}_{digest(network, method.model_dump_json(exclude={'n'}))[:20]}"
    if (arrays := store.get(name)) is None:
        ((_, arrays),) = executor.map(score_trial, folds, [(network, method)])
        store[name] = arrays
    return arrays


def _unseen(whole: Problem, folds: Folds) -> Folds:
    """Return one fold that fits all the scan's data, with as many replicas as a whole trial."""
    fitted = folds.likelihood.data.names
    partition = _partition(whole, fitted, whole.likelihood.data.names[len(fitted) :])
    return replace(folds, partitions=(partition,), replicas=folds.replicas * len(folds.partitions))


def _summary(
    settings: HyperoptSettings, folds: list[list[str]], trials: list[Trial], finals: list[Trial]
) -> dict[str, Any]:
    ranking = ranked(trials)

    def entry(trial: Trial) -> dict[str, Any]:
        scores = {name: float(values.mean()) for name, values in trial.scores.items()}
        loss = {"loss": trial.loss.value, "loss_error": trial.loss.error}
        return {"name": trial.name, **loss, "failure": trial.failure, **scores, **trial.settings}

    return {
        "study": "hyperopt",
        "loss": settings.loss,
        "folds": folds,
        "best": entry(ranking[0]),
        "default": entry(trials[0]),
        "held_out": dict(zip(("default", "best"), map(entry, finals), strict=False)),
        "replica_epochs": sum(trial.epochs for trial in trials),
        "trials": [entry(trial) | {"rank": ranking.index(trial) + 1} for trial in trials],
    }
