"""From a card to a run folder."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from partonfit.cards import CARD_FILE, Card, dump_card
from partonfit.errors import PartonfitError
from partonfit.methods.base import Store
from partonfit.models.base import Model
from partonfit.pdfs.export import prepare_export
from partonfit.runs.distributed.executors import LOCAL, Executor
from partonfit.runs.distributed.replicas import Source, from_workers, missing
from partonfit.runs.fitter import Fitter, build_model, check_model
from partonfit.runs.folder import RunFolder, check_free, check_spares_inputs, claim
from partonfit.runs.inputs import LABELS, frozen_likelihood, input_hashes
from partonfit.runs.layout import REPORT, REPORT_FILE, SAVED, SUMMARY_FILE
from partonfit.runs.problem import Problem, load_problem
from partonfit.runs.result import Run, load_run
from partonfit.runs.saving import save_run
from partonfit.runs.written import Written
from partonfit.support.files import json_text
from partonfit.support.machine import serial_blas


@dataclass(frozen=True, eq=False)
class Prepared:
    """A card that has passed every check, with all that it names loaded."""

    problem: Problem
    model: Model
    hashes: dict[str, str]
    began: float

    def fitter(self, store: Store) -> Fitter:
        """Run the pilot fits that the store lacks: for t0, and for the method."""
        likelihood = frozen_likelihood(self.problem, store)
        return Fitter(self.problem.card, self.model, likelihood).calibrate(store)


@serial_blas()
def prepare(card: Card, folder: Path) -> Prepared:
    """Check and load a card, the quickest checks first. Nothing is written to the folder."""
    began = time.perf_counter()
    check_free(folder)
    check_model(card)
    check_spares_inputs(card, folder)
    problem = load_problem(card)
    model = build_model(card, problem.likelihood)
    return Prepared(problem, model, input_hashes(problem, model), began)


def run_fit(
    card: Card,
    folder: Path,
    report: Callable[[Run], object],
    *,
    overwrite: bool,
    executor: Executor = LOCAL,
) -> Run:
    """Fit, or finish what an earlier call began. Of a finished fit, only damage is mended."""
    fit = prepare(card, folder)
    source = partial(from_workers, executor) if executor.remote else None
    with claim(folder, fit.hashes, overwrite=overwrite) as store:
        return conclude(fit, folder, store, report, source)


def conclude(
    fit: Prepared,
    folder: Path,
    store: RunFolder,
    report: Callable[[Run], object],
    source: Source | None,
) -> Run:
    """Do what the claimed folder still lacks. Replicas come from `source`, if there is one."""
    run = None if store.replacing else _saved(folder, fit.problem.card, store.overwrite)
    if run and (folder / REPORT_FILE).is_file() and store.written.intact(*REPORT):
        return run
    run = run or _fit(fit, folder, store, source)
    report(run)
    seconds = run.summary["seconds"]
    seconds["total"] = max(time.perf_counter() - fit.began, seconds["training"])
    store.written.write_text(SUMMARY_FILE, json_text(run.summary))
    return run


def _fit(fit: Prepared, folder: Path, store: RunFolder, source: Source | None) -> Run:
    card = fit.problem.card
    if not (store.replacing or (folder / SUMMARY_FILE).is_file()):
        store.written.write_text(CARD_FILE, dump_card(card))
    with serial_blas(), ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(prepare_export)
        fitter = fit.fitter(store)

        def supply(numbers: Sequence[int]) -> None:
            if source and (wanted := missing(numbers, store)):
                source(fitter, store, wanted)

        (result,) = fitter.method.run([fitter.fit(store, supply=supply if source else None)])
    return save_run(folder, store, fit.problem, fitter.likelihood, result, fit.hashes)


def _saved(folder: Path, card: Card, overwrite: bool) -> Run | None:
    """Return the folder's run, if all but its report is sound. Its inputs are the card's."""
    try:
        run = load_run(folder)
    except PartonfitError:
        return None
    had = run.summary["members"]
    if (wanted := getattr(card.method, "n", had)) < had and not overwrite:
        raise PartonfitError(
            f"{folder} holds {had} members, more than the {wanted} asked for. Name a new folder "
            "with -o, or replace that run with --overwrite."
        )
    if wanted != had or not _sound(run):
        return None
    same = all(getattr(card, k) == getattr(run.card, k) for k in LABELS)
    return run if same else None


def _sound(run: Run) -> bool:
    """Check a run's files against their hashes or, in a folder without those, by reading them."""
    written = Written(run.folder)
    if written.listed() is not None:
        return written.intact(CARD_FILE, *SAVED)
    try:
        for part in ("card", "ensemble", "predictions", "measurements", "constraints"):
            getattr(run, part)
    except PartonfitError:
        return False
    return True
