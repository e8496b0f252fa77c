"""A closure test, from a card to a folder."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.cards import Card
from partonfit.cards.studies import ClosureSettings
from partonfit.errors import PartonfitError, warn
from partonfit.methods.base import Store, stored_parameters
from partonfit.methods.settings import MonteCarloSettings
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.export import export
from partonfit.pdfs.lhapdf import set_files
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.distributed.executors import LOCAL, Executor
from partonfit.runs.fitter import Fitter, build_model, check_model
from partonfit.runs.folder import check_free
from partonfit.runs.inputs import input_hashes
from partonfit.runs.layout import REPORT_FILE
from partonfit.runs.problem import Problem, load_problem
from partonfit.statistics.likelihood import Likelihood
from partonfit.studies.cards import fitted_part, require_datasets, whole_card
from partonfit.studies.closure_analysis import Analysis, analyse
from partonfit.studies.closure_fits import fit_all
from partonfit.studies.folder import study_folder
from partonfit.studies.pseudodata import Truth, draw, find_truth, ideal
from partonfit.support.cache import Arrays, digest
from partonfit.support.machine import serial_blas
from partonfit.support.notebook import report_html

DEFAULT_FITS = 25
MAX_VALUES = 5e8
"""Of predictions and PDFs, over all members of all fits."""
_T0_APART = 0.03


@dataclass(frozen=True, eq=False)
class Closure:
    """A finished closure test."""

    folder: Path
    card: Card
    theory: TheorySettings
    truth: Truth
    data: np.ndarray
    """[fit, point]: the pseudodata, fitted and then held out."""
    fits: list[Arrays]
    """Of each fit: `predictions[member, point]`, `xf[member, 14, x]` on the export grid, and any
    `parameters[member, parameter]` of a fixed form. Fitted theory parameters are `alphas[member]`
    and `parameter.<name>[member]`."""
    rule: ErrorRule
    analysis: Analysis
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"<Closure {self.folder}: {len(self.fits)} fits, errors {self.summary['verdict']}>"

    def _repr_html_(self) -> str:
        return report_html(self, self.folder / REPORT_FILE)

    def ensemble(self, fit: int = 1) -> Ensemble:
        """Evolve one of the fits, which count from 1."""
        if not 1 <= fit <= len(self.fits):
            raise PartonfitError(f"Choose a fit from 1 to {len(self.fits)}, not {fit}.")
        arrays, name = self.fits[fit - 1], f"closure_fit_{fit}"
        xf = arrays["xf"].astype(float)
        return export(xf, self.theory, self.rule, name=name, parameters=stored_parameters(arrays))


def _at_level(card: Card, level: int) -> Card:
    """Give replicas their own noise at level 2 alone."""
    if not isinstance(card.method, MonteCarloSettings):
        return card
    if level == 2 and not card.sampling.noise:
        raise PartonfitError("Level 2 needs sampling.noise. Switch it on, or ask for level 1.")
    sampling = card.sampling.model_copy(update={"noise": level == 2})
    return card.model_copy(update={"sampling": sampling})


def _at_truth(problem: Problem, truth: Truth, root: np.ndarray | None, store: Store) -> Likelihood:
    """Return the fits' likelihood, on exact data. Without a t0 set, t0 is the truth."""
    true = truth.predictions[: problem.likelihood.ndata]
    if (stored := store.get("t0")) is None:
        store["t0"] = stored = {"t0": problem.t0() if problem.card.t0 else true}
    likelihood = problem.with_covariance(stored["t0"], None if root is None else root[: len(true)])
    if np.mean(abs(stored["t0"] - true) > _T0_APART * abs(true)) > 0.25:
        warn(
            f"The predictions of the t0 set {problem.card.t0} are often more than {_T0_APART:.0%} "
            "from the truth's, so the fits' covariance is not that of the noise, and even a "
            "faithful method may fail. With --set t0=null the truth serves as t0."
        )
    return likelihood.with_data(true)


@serial_blas()
def run_closure(
    card: Card,
    folder: Path,
    report: Callable[[Closure], object],
    *,
    overwrite: bool,
    executor: Executor = LOCAL,
) -> Closure:
    """Run the test, or finish what an earlier call began. Stored fits are not repeated."""
    settings, began = card.closure, time.perf_counter()
    assert settings is not None
    check_free(folder)
    check_model(card)
    if isinstance(settings.truth, str):
        set_files(settings.truth, central_only=True)
    whole = load_problem(whole_card(_at_level(card, settings.level), settings.held_out))
    problem = fitted_part(whole, settings.held_out)
    require_datasets(settings.inconsistent, whole, "closure.inconsistent")
    if settings.inconsistent and not settings.level:
        raise PartonfitError("closure.inconsistent scales the noise, of which level 0 has none.")
    fits = settings.fits or (DEFAULT_FITS if settings.level else 1)
    model, truth = build_model(problem.card, problem.likelihood), find_truth(settings, whole)
    members = getattr(card.method, "n", None)
    if fits * (members or 0) * (len(truth.predictions) + truth.xf.size) > MAX_VALUES:
        raise PartonfitError(
            f"{fits} fits of {members} members exceed a study's limit of {MAX_VALUES:.0e} stored "
            "values. Lower closure.fits or method.n."
        )

    # The pseudodata scatter by the theory's errors too.
    root = whole.theory_root(EXPORT_GRID.interpolant(truth.xf[None]))
    measured = whole.with_covariance(None, root).data
    seed = card.seed if settings.seed is None else settings.seed
    source = ideal(measured, truth.predictions, settings.inconsistent)
    data = draw(source, settings.level, seed, fits)
    shaping = settings.model_dump_json(exclude={"fits", "band_scale", "truth", "held_out"})
    hashes = input_hashes(whole, model) | {
        "closure": digest(shaping, members, len(settings.held_out)),
        "truth": digest(truth.predictions.astype(np.float32)),
    }
    with study_folder(folder, card, hashes, began, overwrite=overwrite) as work:
        likelihood = _at_truth(problem, truth, root, work.store)
        # Pilot fits see the first pseudodata, as those of a real fit see no truth.
        fitter = Fitter(problem.card, model, likelihood.with_data(data[0, : likelihood.ndata]))
        records = fit_all(
            fitter.calibrate(work.store), whole.likelihood, data, work.store, executor
        )

        rule = ErrorRule(records[0]["error_type"].item())
        stated = ideal(measured, truth.predictions, {})
        # Below these levels the data lack the noise that the errors are meant to describe.
        tests_errors = settings.level >= (2 if isinstance(card.method, MonteCarloSettings) else 1)
        analysis = analyse(records, rule, truth, stated, settings, judged=tests_errors)
        summary = _summary(card, settings, truth, records, analysis)
        theory = whole.theory.settings
        study = Closure(folder, card, theory, truth, data, records, rule, analysis, summary)
        work.clear()
        report(study)
        work.finish(summary)
    return study


def _recovered(records: list[Arrays], name: str, truth: float) -> dict[str, float | None]:
    """Compare a theory parameter with its truth. `error` is what one fit states, as an rms."""
    rule = ErrorRule(records[0]["error_type"].item())
    members = [stored_parameters(record)[name] for record in records]
    values, errors = np.array([(own[0], rule.error(own)) for own in members]).T
    return {
        "truth": truth,
        "mean": float(values.mean()),
        "mean_error": float(values.std() / np.sqrt(len(values) - 1)) if len(values) > 1 else None,
        "error": float(np.sqrt((errors**2).mean())),
    }


def _summary(
    card: Card, settings: ClosureSettings, truth: Truth, records: list[Arrays], analysis: Analysis
) -> dict[str, Any]:
    spaces = {name: space.as_dict() for name, space in analysis.spaces.items()}
    fitted = spaces["fitted"]
    recovered = {name: _recovered(records, name, true) for name, true in truth.parameters.items()}
    return {
        "study": "closure",
        "description": card.description,
        "model": card.model.kind,
        "method": card.method.kind,
        "truth": truth.name,
        "level": settings.level,
        "fits": len(records),
        "members": len(records[0]["predictions"]) - 1,
        "band_scale": settings.band_scale,
        "ndata": fitted["points"],
        **{key: value for key, value in fitted.items() if key not in ("points", "components")},
        "parameters": recovered,
        **({"alphas": recovered["alphas"]} if "alphas" in recovered else {}),
        "inconsistent": analysis.inconsistent,
        "spaces": spaces,
        "datasets": {name: part.as_dict() for name, part in analysis.datasets.items()},
        "flavours": {name: part.as_dict() for name, part in analysis.flavours.items()},
        "replica_epochs": sum(int(record["epochs"]) for record in records),
        "replicas_vetoed": sum(int(record["vetoed"]) for record in records),
    }
