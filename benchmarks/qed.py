"""Fits with QED, and NNPDF's runcards for QED and for NNPDF4.1.

    python benchmarks/qed.py cost OUT [MEMBERS]
    PARTONFIT_REFERENCE=... python benchmarks/qed.py qed_runcard OUT [MEMBERS]
    PARTONFIT_REFERENCE=... python benchmarks/qed.py nnpdf41_runcard OUT [MEMBERS]

`cost` times the preset `dis` with and without QED, each from an empty cache. The others fit a
runcard with the built-in theory, and list what had to be substituted.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from runcards import substituted

import partonfit
from partonfit.models.sumrules import NODES, WEIGHTS


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def describe(run):
    print(run)
    for q in (run.ensemble.q_min, 100.0):
        momenta = 100 * run.ensemble.evolution_basis(NODES, q)[1:, :3] @ WEIGHTS
        shares = zip(("photon", "quarks", "gluon"), momenta.mean(0), momenta.std(0), strict=True)
        listed = ", ".join(f"{name} {mean:.4f} ± {error:.4f}" for name, mean, error in shares)
        worst = np.abs(momenta.sum(axis=1) - 100).max()
        print(f"momentum in % at {q:g} GeV: {listed}; the sum is 100 to {worst:.4f}")


def cost(out, members):
    for qed in ("false", "true"):
        command = [sys.executable, "-m", "partonfit", "fit", "dis", "-n", str(members)]
        command += ["--set", f"theory.qed={qed}", "-o", out / f"qed-{qed}"]
        with tempfile.TemporaryDirectory() as cache:
            wall, cpu = time.perf_counter(), cpu_seconds()
            environment = os.environ | {"PARTONFIT_CACHE": cache}
            subprocess.run(command, env=environment, check=True, capture_output=True)
        print(f"qed: {qed}, {time.perf_counter() - wall:.0f} s, {cpu_seconds() - cpu:.0f} CPU s")
        describe(partonfit.load_run(out / f"qed-{qed}"))


def qed_runcard(out, members):
    describe(partonfit.fit(substituted("qed.yml", {}), out, n=members))


def nnpdf41_runcard(out, members):
    card = substituted("nnpdf41.yml", {"t0": "NNPDF40_nnlo_as_01180", "theory_errors.pdf": None})
    space = {"layers": [2], "width": [15, 30], "activation": None, "epochs": [8000, 17000]}
    small = {"hyperopt": {"trials": 3, "folds": 2, "replicas": 2, "space": space}}
    scan = partonfit.hyperopt("dis", out / "scan", overrides=small)
    ours = {"hyperparameters": {"scan": str(scan.folder), "skip": 0, "trials": 2}}
    print(f"{small}\n{ours}")
    run = partonfit.fit(card, out / "fit", n=members, overrides=ours)
    describe(run)
    print(run.summary["hyperparameters"], run.summary["vetoes"])


if __name__ == "__main__":
    job, folder, *count = sys.argv[1:]
    {"cost": cost, "qed_runcard": qed_runcard, "nnpdf41_runcard": nnpdf41_runcard}[job](
        Path(folder), int(count[0]) if count else 100 if job == "cost" else 4
    )
