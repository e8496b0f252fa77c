"""From a card to a run folder."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.cache import digest
from partonfit.cards import CARD_FILE, Card, dump_card
from partonfit.data.covariances import pivoted_root
from partonfit.errors import PartonfitError
from partonfit.files import save_arrays
from partonfit.inference.alphas import centred
from partonfit.inference.likelihood import Likelihood, nodes_of, predict, read_from
from partonfit.inference.outcome import Outcome, Store
from partonfit.inference.settings import ReplicaSettings
from partonfit.machine import serial_blas
from partonfit.models.base import Model
from partonfit.models.settings import FormSettings
from partonfit.pdfs.export import export
from partonfit.pdfs.lhapdf import write_set
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs import result
from partonfit.runs.alphas import alphas_summary
from partonfit.runs.archive import pack_measurements
from partonfit.runs.executors import LOCAL, Executor
from partonfit.runs.folder import (
    REPORT_FILE,
    SUMMARY_FILE,
    Claim,
    check_free,
    claim,
    remove,
    write_json,
    write_text,
)
from partonfit.runs.methods import build_model, check_model, model_files, solve
from partonfit.runs.problem import Problem, load_problem
from partonfit.runs.replicas import Bench, Source, from_workers, missing
from partonfit.runs.result import Run, load_run
from partonfit.theory.grids_checks import flag_off_scale

_PACKAGES = ("partonfit", "jax", "numpy", "scipy", "nnpdf-data", "eko", "yadism", "pineappl")
_SAVED = (SUMMARY_FILE, result.ARRAYS_FILE, result.DATA_FILE, result.CONSTRAINTS_FILE, "lhapdf")
PRODUCTS = (*_SAVED, REPORT_FILE, "tables", "figures")


def versions() -> dict[str, str]:
    """Return the versions of the packages that results depend on."""
    return {package: version(package) for package in _PACKAGES}


def input_hashes(problem: Problem) -> dict[str, str]:
    """Hash all that a member depends on. The number of members and the paths are left out."""
    left_out: Any = dict.fromkeys(("description", "data", "theory", "t0"), True)
    left_out |= {"closure": True, "hyperopt": True}
    left_out["method"] = {"n"}
    left_out["model"] = {"pdf"}
    left_out["theory_errors"] = {"pdf"} if problem.card.theory_errors else True
    left_out |= {} if problem.card.fit_alphas else {"fit_alphas": True}
    card = digest(problem.card.model_dump_json(exclude=left_out))
    model = digest(model_files(problem.card))
    return {"card": card, "model": model, "version": version("partonfit"), **problem.hashes()}


def frozen_likelihood(problem: Problem, store: Store) -> Likelihood:
    """Return the likelihood of the fit, with all that the job first found and then keeps."""
    return centred_for(problem, frozen_covariance(problem, store), store)


def centred_for(problem: Problem, likelihood: Likelihood, store: Store) -> Likelihood:
    """Expand a likelihood in αs, if the card fits that beside a network."""
    card = problem.card
    if not card.fit_alphas or isinstance(card.model, FormSettings):
        return likelihood
    assert isinstance(card.method, ReplicaSettings)
    return centred(build_model(problem), likelihood, card.method, card.seed, store)


def frozen_covariance(problem: Problem, store: Store) -> Likelihood:
    """Return the likelihood with the t0 predictions and scale shifts that the job first found."""
    if (arrays := store.get("t0")) is None:
        for pair in zip(problem.likelihood.measurements, problem.likelihood.tables, strict=True):
            flag_off_scale(*pair)
        arrays = {"t0": problem.t0()}
        if problem.variations:
            arrays["scale_shifts"] = problem.scale_shifts()
        store["t0"] = arrays
    if problem.variations:
        problem = problem.with_shifts(arrays["scale_shifts"])
    return problem.with_t0(arrays["t0"])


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
    return _save(folder, store, fit.problem, bench.likelihood, outcome, fit.hashes)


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
    whole = all((folder / name).exists() for name in _SAVED)
    same = wanted == had and card.description == run.card.description
    return run if whole and same else None


def _save(
    folder: Path,
    store: Claim,
    problem: Problem,
    likelihood: Likelihood,
    outcome: Outcome,
    hashes: dict[str, str],
) -> Run:
    """Write everything but the report. The summary comes last, and marks the rest as whole."""
    card, name = problem.card, folder.resolve().name
    x = np.unique(np.concatenate([nodes_of(likelihood.all_tables), EXPORT_GRID.nodes]))
    with serial_blas():
        xf = outcome.xf_at(x)
    xf_at = read_from(x, xf)

    alphas, theory = outcome.arrays.get("alphas"), likelihood.theory_covariance
    errors = np.concatenate([m.total_error for m in likelihood.measurements])
    arrays = {
        "x": EXPORT_GRID.nodes,
        "xf": xf_at(EXPORT_GRID.nodes),
        "predictions": predict(likelihood.tables, xf_at, alphas),
        "constraints": predict([c.table for c in likelihood.constraints], xf_at, alphas),
        "t0": likelihood.t0,
        "theory_root": None if theory is None else pivoted_root(theory, errors),
    }
    settings = problem.theory.settings
    ensemble = export(
        xf_at(EXPORT_GRID.nodes),
        settings,
        outcome.rule,
        name=name,
        description=card.description,
        alphas=alphas,
    )
    first = None if alphas is None else alphas[:1]
    central = predict(likelihood.tables, lambda nodes: xf_at(nodes)[:1], first)[0]
    summary = {
        "format": result.FORMAT,
        "description": card.description,
        "model": card.model.kind,
        "method": card.method.kind,
        "theory": problem.theory.label,
        "t0": card.t0 or "iterated",
        "theory_errors": card.theory_errors and card.theory_errors.points,
        "ndata": likelihood.ndata,
        "members": len(xf) - 1,
        "chi2_per_point": float(Likelihood(likelihood.measurements).chi2(central))
        / likelihood.ndata,
        "t0_chi2_per_point": float(likelihood.chi2(central)) / likelihood.ndata,
        "replica_epochs": 0,
        **outcome.summary,
        "seconds": dict.fromkeys(("total", "training"), outcome.summary["seconds"]),
        "versions": versions(),
        "hashes": hashes,
    }
    store.settle()
    present = {key: value for key, value in arrays.items() if value is not None} | outcome.arrays
    if card.alphas_range:
        summary["alphas"] = alphas_summary(present, outcome.rule, card.alphas_range, settings)
    for stale in (SUMMARY_FILE, REPORT_FILE):
        remove(folder / stale)
    write_text(folder / CARD_FILE, dump_card(card))
    save_arrays(folder / result.ARRAYS_FILE, present)
    save_arrays(folder / result.DATA_FILE, pack_measurements(likelihood.measurements))
    save_arrays(folder / result.CONSTRAINTS_FILE, pack_measurements(problem.constrained))
    remove(folder / "lhapdf")
    write_set(ensemble, folder / "lhapdf" / name)
    write_json(folder / SUMMARY_FILE, summary)
    run = load_run(folder)
    vars(run).update(ensemble=ensemble, card=card)
    return run
