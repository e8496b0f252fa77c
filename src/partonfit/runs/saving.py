"""From the result of a method to the files of a run folder."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from partonfit.cards import CARD_FILE, dump_card
from partonfit.methods.base import FitResult, parameter_arrays
from partonfit.pdfs.export import export
from partonfit.pdfs.writing import write_set
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs import layout
from partonfit.runs.archive import pack_measurements
from partonfit.runs.folder import RunFolder
from partonfit.runs.parameter_summary import parameter_summary
from partonfit.runs.problem import Problem
from partonfit.runs.result import FORMAT, Run, load_run
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.reweighting import fitted_tolerance
from partonfit.support.files import save_arrays, write_json, write_text
from partonfit.support.machine import serial_blas

_PACKAGES = ("partonfit", "jax", "numpy", "scipy", "nnpdf-data", "pineappl")


def versions() -> dict[str, str]:
    """Return the versions of the packages that results depend on."""
    return {package: version(package) for package in _PACKAGES}


def save_run(
    folder: Path,
    store: RunFolder,
    problem: Problem,
    likelihood: Likelihood,
    result: FitResult,
    hashes: dict[str, str],
) -> Run:
    """Write everything but the report. The summary comes last, and marks the rest as whole."""
    card, name, data = problem.card, folder.resolve().name, likelihood.data
    with serial_blas():
        everywhere = result.xf_at(np.append(likelihood.x, EXPORT_GRID.nodes))
    xf, exported = np.split(everywhere, [len(likelihood.x)], axis=-1)
    predictions = likelihood.predict(xf, result.parameters)
    arrays = {
        "x": EXPORT_GRID.nodes,
        "xf": exported,
        "predictions": predictions,
        "constraints": likelihood.constraint_values(xf, result.parameters),
        "t0": data.t0,
        "theory_root": data.theory_root,
        **result.arrays,
        **parameter_arrays(result.parameters),
    }
    present = {key: value for key, value in arrays.items() if value is not None}
    summary = {
        "format": FORMAT,
        "description": card.description,
        "model": card.model.kind,
        "method": card.method.kind,
        "theory": problem.label,
        "orders": problem.orders,
        "t0": card.t0 or "iterated",
        "theory_errors": card.theory_errors and card.theory_errors.points,
        "theory_covariance": problem.theory_errors and problem.theory_errors.label,
        "ndata": data.ndata,
        "members": len(xf) - 1,
        "chi2_per_point": float(data.experimental.chi2(predictions[0])) / data.ndata,
        "t0_chi2_per_point": float(data.chi2(predictions[0])) / data.ndata,
        "replica_epochs": 0,
        **result.summary,
        **parameter_summary(result, likelihood),
        "seconds": dict.fromkeys(("total", "training"), result.seconds),
        "versions": versions(),
        "hashes": hashes,
    }
    ensemble = export(
        exported,
        likelihood.theory,
        result.rule,
        name=name,
        description=card.description,
        parameters=result.parameters,
        authors=card.authors,
        set_index=card.set_index,
        tolerance=fitted_tolerance(summary, present) if "hessian" in result.rule.kind else None,
    )
    with store.written.replacing(*layout.RESULTS) as staged:
        write_text(staged / CARD_FILE, dump_card(card))
        save_arrays(staged / layout.ARRAYS_FILE, present)
        save_arrays(staged / layout.DATA_FILE, pack_measurements(data.measurements))
        save_arrays(staged / layout.CONSTRAINTS_FILE, pack_measurements(problem.constrained))
        write_set(ensemble, staged / layout.SETS / name)
        write_json(staged / layout.SUMMARY_FILE, summary)
        store.commit()
    run = load_run(folder)
    vars(run).update(ensemble=ensemble, card=card)
    return run
