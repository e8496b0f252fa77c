"""A run as a finished n3fit fit, which validphys opens."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from partonfit.cards import FolderTheory
from partonfit.errors import PartonfitError, warn
from partonfit.models.settings import NeuralSettings
from partonfit.pdfs import n3fit
from partonfit.pdfs.writing import write_set
from partonfit.qcd.theorycard import from_nnpdf_card
from partonfit.runs.folder import check_free, locked
from partonfit.runs.result import Run
from partonfit.runs.theories import open_theory
from partonfit.runs.written import Written
from partonfit.support import progress
from partonfit.support.files import json_text
from partonfit.theory.sources.folders.folder import theory_card

_RUNCARD = "filter.yml"
_CONTENTS = (_RUNCARD, "md5", "filter", "nnfit", "postfit")
_MUST_AGREE = ("order", "alphas", "q0", "mc", "mb")


def _theory_id(run: Run, given: int | None) -> int:
    """Return NNPDF's number for the run's theory, if it has the run's main settings."""
    block = run.card.theory
    number = block.id if given is None and isinstance(block, FolderTheory) else given
    if number is None:
        raise PartonfitError(
            "validphys knows a theory by NNPDF's number, and this run's card has none. Give "
            "--theory ID; the presets have the settings of 40000000. `partonfit theory build` "
            "writes our own tables as a theory folder."
        )
    ours, theirs = open_theory(block).settings, from_nnpdf_card(theory_card(number))
    if differing := [key for key in _MUST_AGREE if getattr(ours, key) != getattr(theirs, key)]:
        raise PartonfitError(
            f"The run and theory {number} differ in {', '.join(differing)}. Name another theory."
        )
    return number


def _require_describable(run: Run) -> None:
    if run.ensemble.rule.kind != "replicas":
        raise PartonfitError(
            f"A fit folder holds replicas, but {run.folder} has the errors {run.ensemble.rule}. "
            f"validphys reads its set, {run.set_folder}, as any other LHAPDF set."
        )
    if own := [s.dataset for s in run.card.data if s.path or s.has_theory or s.projection]:
        warn(f"validphys cannot load or predict {', '.join(own)}, so its χ² leaves them out.")
    if run.card.theory_errors or run.parameters:
        warn("The runcard has no theory covariance or fitted parameters, so its t0 χ² is another.")


def _runcard(run: Run, name: str, theory: int) -> dict[str, Any]:
    card, fitted = run.card, {m.name for m in run.measurements}
    datasets = [
        {"dataset": s.dataset}
        | s.model_dump(mode="json", include={"variant", "cfac", "weight"}, exclude_defaults=True)
        for s in card.data
        if s.dataset in fitted and not (s.path or s.has_theory or s.projection)
    ]
    if not datasets:
        raise PartonfitError(f"{run.folder} has no dataset of NNPDF's, so validphys can load none.")

    def constraints(entries: Any) -> list[dict[str, Any]]:
        return [{"dataset": e.dataset, "maxlambda": e.maxlambda} for e in entries]

    fitting: dict[str, Any] = {"fitbasis": "EVOL"}
    if isinstance(model := card.model, NeuralSettings):
        exponents = model.model_dump(mode="json")["exponents"]
        fitting = {"fitbasis": model.basis, "basis": [{"fl": k} | v for k, v in exponents.items()]}
    return {
        "description": card.description or name,
        "dataset_inputs": datasets,
        "datacuts": {
            "t0pdfset": Path(card.t0).name if card.t0 else name,
            "q2min": card.cuts.q2min,
            "w2min": card.cuts.w2min,
        },
        "theory": {"theoryid": theory},
        "genrep": card.sampling.noise,
        "fitting": fitting,
        "positivity": {"posdatasets": constraints(card.positivity)},
        "integrability": {"integdatasets": constraints(card.integrability)},
    }


def _logs(run: Run) -> list[dict[str, Any]]:
    """Return what n3fit records of each member. Methods that do not train have no epochs."""
    data, arrays = run.likelihood(t0=True), run.arrays
    chi2 = data.chi2(run.predictions[1:]) / data.ndata
    epochs, own = np.zeros((2, len(chi2)), int), np.column_stack([chi2, chi2])
    if "replica_member" in arrays:
        kept = arrays["replica_member"] > 0
        epochs = np.array([arrays["replica_best_epoch"][kept], arrays["replica_epochs"][kept]])
        own = arrays["replica_chi2"][kept, :2]
        own = np.where(np.isnan(own), own[:, :1], own)
    return [
        n3fit.replica_log(xf)
        | {"best_epoch": int(best), "stop_epoch": int(stop), "chi2": float(value)}
        | {"erf_tr": float(training), "erf_vl": float(validation)}
        | {"version": {"partonfit": run.summary["versions"]["partonfit"]}}
        for xf, best, stop, value, (training, validation) in zip(
            arrays["xf"][1:], *epochs, chi2, own, strict=True
        )
    ]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def write_fit_folder(run: Run, folder: Path, theory: int | None, *, overwrite: bool) -> Path:
    """Write the runcard, the cuts, each replica's files and the set, all named after `folder`."""
    name = folder.resolve().name
    check_free(folder)
    written = Written(folder)
    if {path.partition("/")[0] for path in written.hashes()} - {*_CONTENTS}:
        raise PartonfitError(f"{folder} holds a run or a study. Name a new folder with -o.")
    if written.files(_RUNCARD) and not overwrite:
        raise PartonfitError(f"{folder} holds a fit. Name a new folder, or pass --overwrite.")
    _require_describable(run)
    runcard = yaml.dump(_runcard(run, name, _theory_id(run, theory)), sort_keys=False)
    logs, q0 = _logs(run), run.ensemble.q_min

    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder), written.replacing(*_CONTENTS) as staged:
        _write(staged / _RUNCARD, runcard)
        _write(staged / "md5", hashlib.md5(runcard.encode(), usedforsecurity=False).hexdigest())
        for m in (*run.measurements, *run.constraints):
            mask = "".join(f"{point}\n" for point in m.index)
            _write(staged / "filter" / m.name / f"FKMASK_{m.name}.dat", mask)
        with progress.task("Writing replicas", len(logs)) as advance:
            for number, log in enumerate(logs, start=1):
                replica = staged / "nnfit" / f"replica_{number}"
                _write(replica / f"{name}.json", json_text(log))
                grid = n3fit.exportgrid_text(run.arrays["xf"][number], q0, number)
                _write(replica / f"{name}.exportgrid", grid)
                shutil.copytree(replica, staged / "postfit" / replica.name)
                advance(1)
        _write(staged / "postfit/veto_count.json", json_text({"Total": [True] * len(logs)}))
        _write(staged / "postfit/postfit.log", f"These are the members of the run {run.folder}.\n")
        write_set(run.ensemble, staged / "postfit" / name)
    return folder
