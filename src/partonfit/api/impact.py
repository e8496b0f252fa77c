"""From a measurement to what it changes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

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
from partonfit.report.impact import write_report
from partonfit.report.page import FigureFormat
from partonfit.runs.datacheck import flag_off_scale
from partonfit.runs.distributed.executors import Executor, Scheduler, connect
from partonfit.runs.distributed.replicas import from_workers, require_replicas
from partonfit.runs.folder import check_free, claim
from partonfit.runs.layout import REPORT, SUMMARY_FILE
from partonfit.runs.problem import Problem
from partonfit.runs.result import Run
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.reweighting import replica_weights
from partonfit.studies.changes import Change
from partonfit.studies.folder import study_folder
from partonfit.studies.impact import Impact
from partonfit.studies.impact_refit import Refit, joint_card
from partonfit.support.cache import digest
from partonfit.support.files import json_text
from partonfit.theory.sources.grids.grid import grid_name, read_grid

ImpactMethod = Literal["refit", "profile", "reweight"]

_ENOUGH_REPLICAS, _NEARLY_ALL = (20, 200), 0.9
"""Reweighting is chosen if it leaves half of the replicas, within these limits, or nearly all."""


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
    figures: FigureFormat | None = None,
) -> Impact:
    """Find what the new data of `card` change in `base`, and write the new set and a page to `out`.

    The new data are those that the card adds or, without `add`, all that `base` has not fitted. By
    default a run is refitted, a Hessian set is profiled, and replicas are reweighted if enough of
    them remain. `predict` names PineAPPL grids to compare too, and `n` refits only so many of a
    run's replicas. `tolerance` is the T for which a set's one-sigma error is Δχ² = T², if the set
    does not record it.
    """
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
    output = _Output(folder, grids, partial(write_report, figure_format=figures), overwrite)

    prior = None if refits else open_with_tolerance(base, tolerance)
    inputs = [*(prior.sources if prior else ()), *([run.folder] if run else ())]
    if any(source.resolve().is_relative_to(folder.resolve()) for source in inputs):
        raise PartonfitError(f"{folder} holds the base itself. Name a new folder with -o.")
    if prior:
        return _update(prior, run, addition, method, output)
    assert run is not None
    refit = Refit.of(run, joint_card(run, addition, n), folder)
    if method is None and (weak := refit.below_resolution()):
        warn(
            "The new data change the PDFs by less than the noise of retraining, so the run is "
            "profiled instead. `--method refit` retrains it anyway."
        )
        problem, data = refit.prepared.problem, refit.likelihood.data
        change, findings = Change(run.ensemble, weak.ensemble), {"tolerance": 1.0}
        result = output.impact("profile", change, problem, data, addition, findings)
        return output.write_set(result, problem, refit.prepared.began)
    with connect(scheduler) as executor:
        return _refit(refit, addition, executor, output)


@dataclass(frozen=True)
class _Output:
    """What to make of the new set, and where."""

    folder: Path
    grids: dict[str, Path]
    report: Callable[[Impact], object]
    overwrite: bool

    def impact(
        self,
        method: str,
        change: Change,
        problem: Problem,
        data: CombinedData,
        addition: Addition,
        findings: dict[str, Any],
    ) -> Impact:
        before, after = change.before, change.after
        theory = problem.predict(before), problem.predict(after)
        grids = {
            name: (predict_grid(path, before).members, predict_grid(path, after).members)
            for name, path in self.grids.items()
        }
        return Impact(self.folder, method, change, data, addition.datasets, theory, grids, findings)

    def write_set(self, result: Impact, problem: Problem, began: float) -> Impact:
        """Write the folder of a set that no fit made."""
        card, prior = problem.card, result.change.before
        base = digest(prior.name, len(prior), result.method, result.findings["tolerance"])
        hashes = problem.hashes() | {"base": base}
        with study_folder(self.folder, card, hashes, began, overwrite=self.overwrite) as work:
            work.clear()
            with work.store.written.replacing() as staged:
                place = staged / result.set_folder.relative_to(self.folder)
                write_set(
                    result.change.after, place, authors=card.authors, set_index=card.set_index
                )
            self.report(result)
            work.finish({"study": "impact", "impact": result.summary})
        return result


def _refit(refit: Refit, addition: Addition, executor: Executor, output: _Output) -> Impact:
    problem = refit.prepared.problem
    if executor.remote:
        require_replicas(problem.card, "--scheduler")
    source = partial(from_workers, executor) if executor.remote else None
    with claim(output.folder, refit.prepared.hashes, overwrite=output.overwrite) as store:
        new, change = refit.run(output.folder, store, source)
        findings = {"paired_replicas": len(change.after) - 1} if change.paired else {}
        result = output.impact("refit", change, problem, refit.likelihood.data, addition, findings)
        store.written.discard(*REPORT)
        output.report(result)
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
        enough = left > min(np.clip(count / 2, *_ENOUGH_REPLICAS), _NEARLY_ALL * count)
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
    output: _Output,
) -> Impact:
    began = time.perf_counter()
    prior, tolerance, problem = against_card(prior, addition.alone, run)
    for pair in zip(problem.likelihood.data.measurements, problem.likelihood.tables, strict=True):
        flag_off_scale(*pair)
    data = problem.as_fitted(prior)
    chosen, after, findings = _updated(
        prior, data.residuals(problem.predict(prior)), tolerance, method
    )
    result = output.impact(chosen, Change(prior, after), problem, data, addition, findings)
    return output.write_set(result, problem, began)
