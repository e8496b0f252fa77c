"""Quick fits from a card to a folder, for tests of what surrounds the fitting."""

import subprocess
import sys
import time
from dataclasses import replace

import numpy as np

from partonfit import load_card, load_run
from partonfit.methods.postfit import Postfit
from partonfit.methods.solver import replica_name
from partonfit.runs.fitting import run_fit
from partonfit.runs.written import Written

MODEL = """
class Powers:
    basis = "EVOL"
    parameters = {"sea": (1.0, 0.1, 5), "large": (3.3, 1, 8), "small": (0.7, 0.2, 2)}

    def xf(self, p, x):
        v, sea = 5 * x ** p["small"] * (1 - x) ** p["large"], p["sea"] * (1 - x) ** 7
        valence = {"v": v, "v3": v, "v8": v, "t3": v / 3, "t8": v + 0.4 * sea, "t15": v + sea}
        return {"sng": v + sea, "g": (1 - x) ** 5} | valence
"""


def inject_veto(patch, numbers=(7, 17)):
    """Have the numbered replicas vetoed, however well they were trained."""
    postfit = Postfit.__call__

    def strict(self, fit, replicas):
        stored = (fit.store.get(replica_name(number)) for number in numbers)
        marked = [arrays["data"] for arrays in stored if arrays]  # Pseudodata tell replicas apart.
        return [
            replace(status, failure="injected")
            if any(np.array_equal(replica.data, data) for data in marked)
            else status
            for replica, status in zip(replicas, postfit(self, fit, replicas), strict=True)
        ]

    patch.setattr(Postfit, "__call__", strict)


def stub_report(run):
    """The real one takes longer than these fits."""
    Written(run.folder).write_text("report.html", "report")


def fit(card, folder, overrides=(), *, overwrite=False, **options):
    return run_fit(load_card(card, overrides), folder, stub_report, overwrite=overwrite, **options)


def assert_same_members(folder, other):
    """Bit for bit at Q0, and byte for byte in the exported set."""
    a, b = load_run(folder), load_run(other)
    assert np.array_equal(a.arrays["xf"], b.arrays["xf"])
    files = (sorted(run.folder.glob("lhapdf/*/*.dat")) for run in (a, b))
    assert all(p.read_bytes() == q.read_bytes() for p, q in zip(*files, strict=True))


def start(*arguments, first="pass", **options):
    """Start a command, whose process runs the statement `first` before anything else."""
    code = f"import os, signal; {first}; from partonfit.cli import main; main()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition, process):
    deadline = time.monotonic() + 600
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)
