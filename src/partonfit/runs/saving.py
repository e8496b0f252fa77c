"""From the outcome of a method to the files of a run folder."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from partonfit.cards import CARD_FILE, dump_card
from partonfit.data.covariances import pivoted_root
from partonfit.files import save_arrays, write_json, write_text
from partonfit.inference.likelihood import Likelihood, distinct_nodes, predict, read_from
from partonfit.inference.outcome import Outcome
from partonfit.machine import serial_blas
from partonfit.pdfs.export import export
from partonfit.pdfs.writing import write_set
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs import layout
from partonfit.runs.alphas import alphas_summary
from partonfit.runs.archive import pack_measurements
from partonfit.runs.folder import Claim
from partonfit.runs.problem import Problem
from partonfit.runs.result import FORMAT, Run, load_run

_PACKAGES = ("partonfit", "jax", "numpy", "scipy", "nnpdf-data", "eko", "yadism", "pineappl")


def versions() -> dict[str, str]:
    """Return the versions of the packages that results depend on."""
    return {package: version(package) for package in _PACKAGES}


def save_run(
    folder: Path,
    store: Claim,
    problem: Problem,
    likelihood: Likelihood,
    outcome: Outcome,
    hashes: dict[str, str],
) -> Run:
    """Write everything but the report. The summary comes last, and marks the rest as whole."""
    card, name = problem.card, folder.resolve().name
    x = distinct_nodes(likelihood.all_tables, EXPORT_GRID.nodes)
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
        "format": FORMAT,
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
    present = {key: value for key, value in arrays.items() if value is not None} | outcome.arrays
    if card.alphas_range:
        summary["alphas"] = alphas_summary(present, outcome.rule, card.alphas_range, settings)
    with store.written.replacing(*layout.RESULTS) as staged:
        write_text(staged / CARD_FILE, dump_card(card))
        save_arrays(staged / layout.ARRAYS_FILE, present)
        save_arrays(staged / layout.DATA_FILE, pack_measurements(likelihood.measurements))
        save_arrays(staged / layout.CONSTRAINTS_FILE, pack_measurements(problem.constrained))
        write_set(ensemble, staged / layout.SETS / name)
        write_json(staged / layout.SUMMARY_FILE, summary)
        store.settle()
    run = load_run(folder)
    vars(run).update(ensemble=ensemble, card=card)
    return run
