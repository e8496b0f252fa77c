"""The cost and the accuracy of `partonfit impact` and `partonfit sensitivity`.

    PARTONFIT_REFERENCE=... python benchmarks/impact.py FOLDER STEP...

The steps are `dijets`, `idle`, `leave-out` and `scans` for the preset `dis`, and `chebyshev`. They
share the fits in FOLDER. Each command runs in a process of its own.
"""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
from measure import measure

import partonfit

FOLDER, *STEPS = sys.argv[1:]
FOLDER, REFERENCE = Path(FOLDER), Path(os.environ["PARTONFIT_REFERENCE"]).resolve()
DIJETS = {
    "dataset": "CMS_2JET_7TEV_M12-Y",
    "grid": f"{REFERENCE}/grids/CMS_2JET_7TEV.pineappl.lz4",
    "kfactors": f"{REFERENCE}/theories/theory_40000000/cfactor/CF_QCD_CMS_2JET_7TEV.dat",
}
GROUPS = ("NMC*", "SLAC*", "BCDMS*_P_*", "BCDMS*_D_*", "CHORUS*", "NUTEV*", "HERA_CC*")
GROUPS += ("HERA_NC_318GEV_E?-*", "HERA_NC_2*,HERA_NC_300*", "HERA*EAVG*")
SCANS = ("--scan", "g,0.01,100", "--scan", "u,0.3,100")


def timed(name, *arguments):
    """Run a command into FOLDER/name, unless that was done. Return its wall and CPU seconds."""
    if not (record := FOLDER / f"{name}.seconds").exists():
        before = sum(os.times()[2:4])
        wall, _ = measure(*arguments, "-o", FOLDER / name, "--overwrite")
        record.write_text(json.dumps([wall, sum(os.times()[2:4]) - before]))
    seconds = np.array(json.loads(record.read_text()))
    print(f"{name}: {seconds[0]:.1f} s, {seconds[1]:.1f} CPU s", flush=True)
    return seconds


def card(name, **keys):
    (path := FOLDER / f"{name}.yaml").write_text(json.dumps({"add": [DIJETS | keys]}))
    return path


def table(name, stem):
    with (FOLDER / name / "tables" / f"{stem}.csv").open(encoding="utf-8") as file:
        columns = {key: np.array(cells) for key, *cells in zip(*csv.reader(file), strict=True)}
    texts = ("flavour", "dataset", "scan")
    return {key: cells if key in texts else cells.astype(float) for key, cells in columns.items()}


def sizes(what, pdfs, values):
    """Summarise over the gluon and the light quarks, where data constrain them."""
    for q in np.unique(pdfs["q"]):
        rows = (
            (pdfs["q"] == q) & (pdfs["x"] >= 1e-3) & (pdfs["x"] <= 0.5) & (pdfs["flavour"] != "c")
        )
        rms, largest = np.sqrt(np.mean(values[rows] ** 2)), abs(values[rows]).max()
        print(f"  {what} at {q:g} GeV: {rms:.4f} rms, {largest:.4f} at most")


def slopes(name):
    found = table(name, "slopes")
    for scan in dict.fromkeys(found["scan"]):
        rows = (found["scan"] == scan) & (found["dataset"] != "TOTAL")
        l2, slope = found["l2"][rows], found["slope"][rows]
        noise = np.hypot(*(found.get(f"{k}_noise", 0 * rows)[rows] for k in ("l2", "slope")))
        rms = [np.sqrt(np.mean(values**2)) for values in (l2, slope - l2, noise)]
        print("  {}: L2 {:.2f} rms; slope - L2 {:.2f}; noise {:.2f};".format(scan, *rms), end=" ")
        print(f"correlation {np.corrcoef(l2, slope)[0, 1]:.3f}")


def relative(seconds, whole):
    print("  {:.2f} whole fits by the clock, {:.2f} by CPU time".format(*(seconds / whole)))


def chebyshev():
    whole, run = timed("chebyshev", "fit", "dis-chebyshev"), FOLDER / "chebyshev"
    cases = {"projected": {"projection": str(run.resolve())}, "tenth": {"weight": 0.1}, "real": {}}
    for case, keys in cases.items():
        for method in ("refit", "profile"):
            timed(f"{case}-{method}", "impact", run, card(case, **keys), "--method", method)
        refit, profile = (table(f"{case}-{method}", "pdfs") for method in ("refit", "profile"))
        apart = (profile["after"] - refit["after"]) / refit["error_after"]
        sizes("the refit's shift", refit, refit["shift"])
        sizes("the refit's error ratio - 1", refit, refit["error_ratio"] - 1)
        sizes("centres' difference / error", refit, apart)
        sizes(
            "errors' difference / error", refit, profile["error_after"] / refit["error_after"] - 1
        )
    timed("chebyshev-scans", "sensitivity", run, *SCANS, "--scan", "g_eta")
    slopes("chebyshev-scans")
    relative(
        timed("chebyshev-leave-out", "sensitivity", run, *(f"--leave-out={g}" for g in GROUPS)),
        whole,
    )


def network(step):
    whole, run = timed("dis", "fit", "dis"), FOLDER / "dis"
    if step == "dijets":
        relative(timed(step, "impact", run, card(step)), whole)
    elif step == "idle":
        for name, options in (("idle-default", ()), ("idle", ("--method", "refit"))):
            timed(name, "impact", run, card(step, weight=1e-9), *options)
            pdfs = table(name, "pdfs")
            sizes("error ratio - 1", pdfs, pdfs["error_ratio"] - 1)
            sizes("shift", pdfs, pdfs["shift"])
    elif step == "leave-out":
        relative(timed(step, "sensitivity", run, *(f"--leave-out={g}" for g in GROUPS)), whole)
    else:
        relative(timed(step, "sensitivity", run, *SCANS), whole)
        slopes(step)


FOLDER.mkdir(parents=True, exist_ok=True)
# Fill the cache, so that no time includes the tables.
partonfit.chi2(card("dijets"), REFERENCE / "lhapdf/NNPDF40_nnlo_as_01180")
for step in STEPS:
    chebyshev() if step == "chebyshev" else network(step)
