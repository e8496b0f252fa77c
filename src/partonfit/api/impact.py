"""From a measurement to what it changes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from partonfit.api.grid import predict_grid
from partonfit.api.pdf import Reweighted, against_card, open_with_tolerance
from partonfit.api.sources import Overrides, PdfSource, default_folder, run_of
from partonfit.cards import CardSource
from partonfit.cards.additions import Addition, load_addition
from partonfit.errors import PartonfitError, warn
from partonfit.pdfs import conversions, profiling
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.writing import write_set
from partonfit.runs.datacheck import flag_off_scale
from partonfit.runs.distributed.executors import Executor, Scheduler, connect
from partonfit.runs.folder import check_free, claim
from partonfit.runs.layout import REPORT, SETS, SUMMARY_FILE
from partonfit.runs.result import Run
from partonfit.statistics.reweighting import replica_weights
from partonfit.studies.changes import Change
from partonfit.studies.impact import Impact
from partonfit.support.cache import digest
from partonfit.support.files import json_text
from partonfit.theory.sources.grids.grid import grid_name, read_grid

if TYPE_CHECKING:
    from partonfit.report.page import FigureFormat

ImpactMethod = Literal["refit", "profile", "reweight"]
_Report = Callable[[Impact], object]

_ENOUGH_REPLICAS = 200
"""Reweighting is chosen if it leaves this many effective replicas, or half of them."""


def impact(
    base: PdfSource,
    card: CardSource,
    out: str | Path | None = None,
    *,
    method: ImpactMethod | None = None,
    predict: Sequence[str | Path] = (),
    n: int | None = None,
    tolerance: float | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
    scheduler: Scheduler = None,
    figures: "FigureFormat | None" = None,
) -> Impact:
    """Find what the new data of `card` change in `base`, and write the new set and a page to `out`.

    The new data are those that the card adds or, without `add`, all that `base` has not fitted. By
    default a run is refitted, a Hessian set is profiled, and replicas are reweighted if enough of
    them remain. `predict` names PineAPPL grids to compare too, and `n` refits only so many of a
    run's replicas. `tolerance` is the T for which a set's one-sigma error is Δχ² = T², if the set
    does not record it.
    """
    from partonfit.report.impact import write_report

    run, folder = run_of(base), Path(out or default_folder(card, "-impact"))
    if method not in (None, *get_args(ImpactMethod)):
        raise PartonfitError(f"The method is one of {', '.join(get_args(ImpactMethod))}.")
    refits = method == "refit" or (method is None and run is not None)
    if refits and run is None:
        raise PartonfitError("Only a run can be refitted. Name its folder, or another method.")
    if refits and tolerance is not None:
        raise PartonfitError("A refit keeps the run's tolerance. Leave out --tolerance.")
    if (scheduler, n) != (None, None) and not refits:
        raise PartonfitError("-n and --scheduler are for a refit. Leave them out.")
    check_free(folder)
    paths = [Path(grid) for grid in ([predict] if isinstance(predict, str | Path) else predict)]
    if len(grids := {grid_name(path): path for path in paths}) < len(paths):
        raise PartonfitError("Two of the grids to predict have one name. Rename one.")
    for path in paths:
        read_grid(path)
    addition = load_addition(card, overrides, run.card if run else None)
    report = partial(write_report, figure_format=figures)

    prior = None if refits else open_with_tolerance(base, tolerance)
    inputs = [*(prior.sources if prior else ()), *([run.folder] if run else ())]
    if any(source.resolve().is_relative_to(folder.resolve()) for source in inputs):
        raise PartonfitError(f"{folder} holds the base itself. Name a new folder with -o.")
    if prior:
        return _update(prior, run, addition, method, folder, grids, report, overwrite)
    assert run is not None
    with connect(scheduler) as executor:
        return _refit(run, addition, n, executor, folder, grids, report, overwrite)


def _convolved(grids: dict[str, Path], change: Change) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    return {
        name: (predict_grid(path, change.before).members, predict_grid(path, change.after).members)
        for name, path in grids.items()
    }


def _refit(
    run: Run,
    addition: Addition,
    n: int | None,
    executor: Executor,
    folder: Path,
    grids: dict[str, Path],
    report: _Report,
    overwrite: bool,
) -> Impact:
    from partonfit.runs.distributed.replicas import from_workers, require_replicas
    from partonfit.studies.impact_refit import Refit, joint_card

    card = joint_card(run, addition, n)
    if executor.remote:
        require_replicas(card, "--scheduler")
    refit = Refit.of(run, card, folder)
    source = partial(from_workers, executor) if executor.remote else None
    with claim(folder, refit.prepared.hashes, overwrite=overwrite) as store:
        new, change = refit.run(folder, store, source)
        predict = refit.prepared.problem.predict
        findings = {"paired_replicas": len(change.after) - 1} if change.paired else {}
        result = Impact(
            folder,
            "refit",
            change,
            refit.likelihood.data,
            addition.datasets,
            (predict(change.before), predict(change.after)),
            _convolved(grids, change),
            findings,
        )
        store.written.discard(*REPORT)
        report(result)
        new.summary["seconds"]["total"] = time.perf_counter() - refit.prepared.began
        store.written.write_text(SUMMARY_FILE, json_text(new.summary | {"impact": result.summary}))
    return result


def _updated(
    prior: Ensemble, residuals: np.ndarray, tolerance: float, method: ImpactMethod | None
) -> tuple[str, Ensemble, dict[str, Any]]:
    """Return the method that suits, the new set, and what the method found."""
    findings: dict[str, Any] = {"tolerance": tolerance}
    if method == "reweight" or (method is None and prior.rule.kind == "replicas"):
        count = conversions.replica_count(prior)
        chi2 = (residuals[1 : count + 1] ** 2).sum(axis=1)
        weighted = Reweighted(prior, residuals.shape[1], chi2, replica_weights(chi2, tolerance))
        findings["effective_replicas"] = left = weighted.effective_replicas
        enough = left >= min(count / 2, _ENOUGH_REPLICAS)
        if not enough:
            instead = "the result is noisy" if method else "the set is profiled instead"
            warn(f"Reweighting leaves {left:.1f} effective replicas of {count}, so {instead}.")
        if enough or method:
            return "reweight", weighted.unweighted(count), findings
    found = profiling.profile(prior, residuals, tolerance)
    return "profile", found.ensemble, findings | {"old_chi2_increase": found.old_chi2_increase}


def _update(
    prior: Ensemble,
    run: Run | None,
    addition: Addition,
    method: ImpactMethod | None,
    folder: Path,
    grids: dict[str, Path],
    report: _Report,
    overwrite: bool,
) -> Impact:
    from partonfit.studies.folder import study_folder

    began, card, name = time.perf_counter(), addition.alone, folder.resolve().name
    prior, tolerance, problem = against_card(prior, card, run)
    for pair in zip(problem.likelihood.data.measurements, problem.likelihood.tables, strict=True):
        flag_off_scale(*pair)
    data, before = problem.as_fitted(prior), problem.predict(prior)
    chosen, after, findings = _updated(prior, data.residuals(before), tolerance, method)
    change = Change(prior, replace(after, name=name))
    theory = before, problem.predict(after)
    result = Impact(
        folder, chosen, change, data, card.data, theory, _convolved(grids, change), findings
    )
    hashes = problem.hashes() | {"base": digest(prior.name, len(prior), tolerance, chosen)}
    with study_folder(folder, card, hashes, began, overwrite=overwrite) as work:
        work.clear()
        with work.store.written.replacing() as staged:
            write_set(after, staged / SETS / name, authors=card.authors, set_index=card.set_index)
        report(result)
        work.finish({"study": "impact", "impact": result.summary})
    return result
