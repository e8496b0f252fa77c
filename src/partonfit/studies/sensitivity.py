"""Which data pull on what: L2 sensitivities, Lagrange scans, and fits without groups of data."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.pdfs.conversions import DATA_X
from partonfit.qcd.flavours import MAIN_PARTONS
from partonfit.runs.folder import check_free
from partonfit.runs.result import Run
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Likelihood
from partonfit.studies.changes import in_units_of, joined, labelled, largest_changes, main_partons
from partonfit.studies.folder import study_folder
from partonfit.studies.lagrange import LagrangeScan, lagrange_scan, parameter_members
from partonfit.studies.leave_out import LeftOut, groups_of, leave_out_fits
from partonfit.studies.refits import Compartment, reopen
from partonfit.studies.scanned import parse_scanned
from partonfit.support.cache import digest
from partonfit.support.csvfile import Columns
from partonfit.support.machine import serial_blas

TOTAL = "TOTAL"
_SCAN_REPLICAS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """The result of `partonfit.sensitivity`. Its tables are mappings from headings to arrays.

    A table that was not asked for is empty.
    """

    folder: Path
    base: str
    """The run's name."""
    q: float
    l2: Columns
    """The change of each dataset's χ² when a PDF rises by its error, by flavour and x."""
    scans: Columns
    """Each dataset's χ² at each step of each scan."""
    slopes: Columns
    """For each scan and dataset, the change of χ² for one sigma, and the L2 sensitivity."""
    left_out: Columns
    """For each group, its χ² with and without it in the fit, and the largest changes of a PDF."""
    left_out_pdfs: Columns
    """xf of the whole fit (`before`) and without each group (`after`), by flavour and x."""

    def __repr__(self) -> str:
        return f"<Sensitivity {self.folder} of {self.base}>"

    @cached_property
    def strongest_pulls(self) -> Columns:
        """Each dataset's largest L2 sensitivity where data constrain the PDFs, strongest first."""
        t = self.l2
        size = np.nan_to_num(abs(t["l2"])) * (t["x"] >= DATA_X[0]) * (t["x"] <= DATA_X[-1])
        names = [name for name in dict.fromkeys(t["dataset"]) if name != TOTAL]
        rows = [np.where(t["dataset"] == name, size, -1).argmax() for name in names]
        return {key: column[sorted(rows, key=lambda i: -size[i])] for key, column in t.items()}


def _chi2(data: CombinedData, predictions: np.ndarray) -> np.ndarray:
    """Return [dataset and then the total, ...]."""
    return np.vstack([data.chi2_by_dataset(predictions), data.chi2(predictions)])


def l2_sensitivities(run: Run, values: np.ndarray) -> Columns:
    """Return `l2` [dataset and then the total, ...] for a quantity's values[member, ...].

    It is the covariance of χ² with the quantity, over the quantity's error (arXiv:2306.03918). Only
    the part of χ² that is linear in the predictions enters: the rest averages to zero, and in a
    finite set of replicas would be mere noise. `l2_noise` is the sampling error that remains.
    """
    rule, data = run.ensemble.rule, run.likelihood(t0=True)
    central, steps = run.predictions[0], rule.deviations(run.predictions)
    slopes = (_chi2(data, central + steps) - _chi2(data, central - steps)) / 2
    sigmas = in_units_of(rule.deviations(values), rule.error(values))
    l2 = np.tensordot(slopes, sigmas, 1)
    if rule.kind != "replicas":
        return {"l2": l2}
    variance = np.tensordot(slopes**2, sigmas**2, 1) - l2**2 / len(sigmas)
    return {"l2": l2, "l2_noise": np.sqrt(np.maximum(variance, 0))}


def _slopes(sigmas: np.ndarray, chi2: np.ndarray) -> np.ndarray:
    """Return the slopes of parabolas through the five middle steps of chi2[dataset, step]."""
    near = slice(len(sigmas) // 2 - 2, len(sigmas) // 2 + 3)
    design = np.vander(sigmas[near] - sigmas[len(sigmas) // 2], 3)
    return np.linalg.lstsq(design, chi2[:, near].T)[0][1]


def _scan_tables(run: Run, scan: LagrangeScan) -> tuple[Columns, Columns]:
    names, error = [*(m.name for m in run.measurements), TOTAL], run.ensemble.error(scan.members)
    data = run.likelihood(t0=True)
    values, predictions = scan.values.mean(axis=0), scan.predictions.mean(axis=0)
    chi2, middle = _chi2(data, predictions), len(values) // 2
    steps = {"value": values, "sigmas": (values - values[middle]) / error}
    points = labelled(
        {key: np.broadcast_to(own, chi2.shape) for key, own in steps.items()}
        | {"chi2": chi2, "change": chi2 - chi2[:, [middle]]},
        scan=[scan.label],
        dataset=names,
        step=np.arange(len(values)) - middle,
    )
    slopes = l2_sensitivities(run, scan.members) | {"slope": _slopes(values / error, chi2)}
    if (n := len(scan.values)) > 1:  # The jackknife leaves out each replica in turn.
        others = [
            _slopes(
                (n * values - v) / (n - 1) / error, _chi2(data, (n * predictions - p) / (n - 1))
            )
            for v, p in zip(scan.values, scan.predictions, strict=True)
        ]
        slopes["slope_noise"] = np.sqrt(n - 1) * np.std(others, axis=0)
    return points, labelled(slopes, scan=[scan.label], dataset=names)


def _left_out_tables(likelihood: Likelihood, fit: LeftOut, q: float) -> tuple[Columns, Columns]:
    pdfs = fit.change.pdfs([q])
    pdfs = {"group": np.full(len(pdfs["x"]), fit.group)} | pdfs
    own, row = likelihood.select(fit.datasets), largest_changes(pdfs, "group")
    fitted, unfitted = (
        own.chi2(own.xf_of(pdf), {k: members[0] for k, members in pdf.parameters.items()})
        for pdf in (fit.change.before, fit.change.after)
    )
    numbers = {
        "group": fit.group,
        "ndata": own.ndata,
        "chi2_fitted": fitted,
        "chi2_left_out": unfitted,
    }
    more = (
        {"replicas": len(fit.change.after) - 1}
        if fit.change.paired
        else {"free_directions": fit.free_directions}
    )
    return {key: np.array([value]) for key, value in (numbers | more).items()} | row, pdfs


@serial_blas()
def run_sensitivity(
    run: Run,
    folder: Path,
    report: Callable[[Sensitivity], object],
    *,
    q: float,
    scans: Sequence[str],
    leave_out: Sequence[str],
    n: int | None,
    overwrite: bool,
) -> Sensitivity:
    """Make the study, or finish it. The folder keeps each trained replica for later calls."""
    began, ensemble = time.perf_counter(), run.ensemble
    check_free(folder)
    if run.folder.resolve().is_relative_to(folder.resolve()):
        raise PartonfitError(f"{folder} holds the run itself. Name a new folder with -o.")
    if len(ensemble) < 3:
        raise PartonfitError(f"{run.folder} has too few members for an error. Fit more of them.")
    if n is not None and not 2 <= n <= run.summary["members"]:
        raise PartonfitError(f"Ask for 2 to the run's {run.summary['members']} replicas, not {n}.")
    if n is not None and ("parameter_names" in run.arrays or not (scans or leave_out)):
        raise PartonfitError("-n sets the replicas in a network's scans and leave-out fits only.")
    ensemble.require_inside(1, q)
    scanned = {
        s.label: s for s in (parse_scanned(t, ensemble, [*parameter_members(run)]) for t in scans)
    }
    groups = groups_of(run.measurements, leave_out)
    x, xf = main_partons(ensemble, q)
    names = [*(m.name for m in run.measurements), TOTAL]
    l2 = labelled(l2_sensitivities(run, xf), dataset=names, flavour=MAIN_PARTONS, x=x)

    fitter = reopen(run) if scanned or groups else None
    hashes = {"run": digest(run.summary["hashes"], run.arrays["xf"])}
    with study_folder(folder, run.card, hashes, began, overwrite=overwrite) as work:
        by_scan, by_group = [], []
        for each in scanned.values():
            assert fitter is not None
            weights = each.table and each.table(fitter.likelihood.theory).operands[0].weights
            store = Compartment(work.store, f"scan_{digest(each.label, weights)[:12]}")
            scan = lagrange_scan(run, fitter, each, n or _SCAN_REPLICAS, store)
            by_scan.append(_scan_tables(run, scan))
        if fitter and groups:
            fits = leave_out_fits(run, fitter, groups, n, work.store)
            by_group = [_left_out_tables(fitter.likelihood, fit, q) for fit in fits]
        tables = (
            joined([pair[k] for pair in pairs]) for pairs in (by_scan, by_group) for k in (0, 1)
        )
        result = Sensitivity(folder, ensemble.name, q, l2, *tables)
        work.clear()
        report(result)
        work.finish(
            {
                "study": "sensitivity",
                "run": str(run.folder),
                "q": q,
                "scans": [*scanned],
                "groups": groups,
            }
        )
    return result
