"""From a card to a run folder."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from partonfit.cards import CARD_FILE, Card, dump_card
from partonfit.errors import PartonfitError
from partonfit.files import write_json, write_text
from partonfit.machine import serial_blas
from partonfit.models.base import Model
from partonfit.runs.executors import LOCAL, Executor
from partonfit.runs.folder import REPORT_FILE, SUMMARY_FILE, Claim, check_free, claim
from partonfit.runs.inputs import frozen_likelihood, input_hashes
from partonfit.runs.methods import build_model, check_model, solve
from partonfit.runs.problem import Problem, load_problem
from partonfit.runs.replicas import Bench, Source, from_workers, missing
from partonfit.runs.result import Run, load_run
from partonfit.runs.saving import PRODUCTS, SAVED, save_run


@dataclass(frozen=True, eq=False)
class Prepared:
    """A card that has passed every check, with all that it names loaded."""

    problem: Problem
    model: Model
    hashes: dict[str, str]
    began: float


@serial_blas()
def prepare(card: Card, folder: Path) -> Prepared:
    """Check and load a card, the quickest checks first. Nothing is written to the folder."""
    began = time.perf_counter()
    check_free(folder)
    check_model(card)
    problem = load_problem(card)
    return Prepared(problem, build_model(problem), input_hashes(problem), began)


def run_fit(
    card: Card,
    folder: Path,
    report: Callable[[Run], object],
    *,
    overwrite: bool,
    executor: Executor = LOCAL,
) -> Run:
    """Fit, or finish what an earlier call began. A finished fit of this card stays as it is."""
    fit = prepare(card, folder)
    source = partial(from_workers, executor) if executor.remote else None
    with claim(folder, fit.hashes, PRODUCTS, overwrite=overwrite) as store:
        return conclude(fit, folder, store, report, source)


def conclude(
    fit: Prepared,
    folder: Path,
    store: Claim,
    report: Callable[[Run], object],
    source: Source | None,
) -> Run:
    """Do what the claimed folder still lacks. Replicas come from `source`, if there is one."""
    run = None if store.replacing else _saved(folder, fit.problem.card)
    if run and (folder / REPORT_FILE).is_file():
        return run
    run = run or _fit(fit, folder, store, source)
    report(run)
    seconds = run.summary["seconds"]
    seconds["total"] = max(time.perf_counter() - fit.began, seconds["training"])
    write_json(folder / SUMMARY_FILE, run.summary)
    return run


def _fit(fit: Prepared, folder: Path, store: Claim, source: Source | None) -> Run:
    card = fit.problem.card
    if not (store.replacing or (folder / SUMMARY_FILE).is_file()):
        write_text(folder / CARD_FILE, dump_card(card))
    with serial_blas():
        bench = Bench(card, fit.model, frozen_likelihood(fit.problem, store))

        def supply(numbers: Sequence[int]) -> None:
            if source and (wanted := missing(numbers, store)):
                source(bench, store, wanted)

        outcome = solve(card, fit.model, bench.likelihood, store, supply)
    return save_run(folder, store, fit.problem, bench.likelihood, outcome, fit.hashes)


def _saved(folder: Path, card: Card) -> Run | None:
    """Return the folder's run, if it lacks nothing but its report. Its inputs are the card's."""
    if not (folder / SUMMARY_FILE).is_file():
        return None
    run = load_run(folder)
    had, wanted = (getattr(c.method, "n", 0) for c in (run.card, card))
    if wanted < had:
        raise PartonfitError(
            f"{folder} holds {had} members, more than the {wanted} asked for. Name a new folder "
            "with -o, or replace that run with --overwrite."
        )
    whole = all((folder / name).exists() for name in SAVED)
    same = wanted == had and card.description == run.card.description
    return run if whole and same else None
