"""Training throughput beside n3fit's, in useful replica-epochs per second.

    PARTONFIT_NNPDF_PYTHON=... python benchmarks/training.py RUNCARD [--batches 20 30] [--copies 3]

Ours is a whole `partonfit fit` from an empty cache, and its training time includes compilation
and idle lanes. n3fit's is its steady rate between log lines, with start-up left out and every
epoch of every replica counted as useful. `--copies` repeats the hadronic datasets, on our side.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import measure
from ruamel.yaml import YAML

import partonfit
from partonfit.data.measurement import UNCORRELATED, WITHIN_DATASET
from partonfit.runs.fitter import Fitter, build_model
from partonfit.runs.problem import load_problem
from partonfit.statistics.combined_data import CombinedData
from partonfit.theory.sources.folders.folder import find_theory

URL_KEYS = ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs")


def n3fit_rates(runcard, batches, folder):
    """Yield n3fit's replica-epochs per second at each batch size."""
    card = YAML(typ="safe").load(runcard) | {"parallel_models": True}
    theory = find_theory(card["theory"]["theoryid"]).path
    (folder / "theories").mkdir(parents=True)
    (folder / "theories" / theory.name).symlink_to(theory.resolve())
    profile = {"nnpdf_share": str(folder)} | {f"{key}_urls": [] for key in URL_KEYS}
    (folder / "profile.yaml").write_text(json.dumps(profile))
    YAML().dump(card, folder / "peer.yaml")
    programs = Path(os.environ["PARTONFIT_NNPDF_PYTHON"]).parent
    environment = os.environ | {"NNPDF_PROFILE_PATH": str(folder / "profile.yaml")}
    options = {"cwd": folder, "env": environment | {"KERAS_BACKEND": "tensorflow"}, "text": True}
    subprocess.run(
        [programs / "vp-setupfit", "peer.yaml"], check=True, capture_output=True, **options
    )
    for batch in batches:
        command = [programs / "n3fit", "peer.yaml", "1", "-r", str(batch)]
        log, marks = [], []
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        ) as peer:
            for line in peer.stdout:
                log.append(line)
                if found := re.search(r"Epoch (\d+)/\d+: loss: (\S+)", line):
                    marks.append((int(found[1]), time.perf_counter()))
                    print(f"  n3fit, batch of {batch}: {found[0]}", flush=True)
                    if len(marks) > (2 if marks[-1][1] - marks[0][1] > 30 else 3):
                        peer.kill()
        if len(marks) < 2:
            sys.exit("".join(log[-30:]))
        epochs, seconds = np.diff(marks, axis=0).T
        rate = batch * (epochs / seconds).max()
        print(f"n3fit, batch of {batch}: {rate:.0f} replica-epochs/s", flush=True)
        yield rate


def with_copies(likelihood, copies):
    """Repeat the hadronic datasets as independent measurements."""
    data, named = likelihood.data, likelihood.named_tables
    measurements, tables, t0 = list(data.measurements), list(likelihood.tables), [data.t0]
    part = likelihood.select([name for name in data.names if named[name].operands[0].hadronic])
    for copy in range(1, copies):
        for m in part.data.measurements:
            own = np.isin(m.correlation, UNCORRELATED + WITHIN_DATASET)
            sources = np.where(own, m.correlation, np.char.add(m.correlation, f" {copy}"))
            measurements.append(replace(m, name=f"{m.name} {copy}", correlation=sources))
        tables += part.tables
        t0.append(part.data.t0)
    data = CombinedData(tuple(measurements), np.concatenate(t0))
    return replace(likelihood, data=data, tables=tuple(tables))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runcard", type=Path)
    parser.add_argument("--batches", type=int, nargs="*", default=[20, 30])
    parser.add_argument("--copies", type=int, nargs="*", default=[])
    parser.add_argument("--out", type=Path, help="keep the run folder here")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        out = options.out or scratch / "run"
        seconds, memory = measure("fit", options.runcard, "-o", out, cache=scratch / "cache")
        summary = partonfit.load_run(out).summary
        ours = {"partonfit": summary["replica_epochs"] / summary["seconds"]["training"]}
        print(f"partonfit fit: {seconds:.0f} s, {memory:.2f} GB, {json.dumps(summary)}", flush=True)
        for copies in options.copies:
            problem = load_problem(partonfit.load_card(options.runcard))
            likelihood = with_copies(problem.with_covariance(problem.t0(), None), copies)
            fitter = Fitter(problem.card, build_model(problem.card, likelihood), likelihood)
            (result,) = fitter.method.run([fitter.fit({})])
            ours[f"partonfit, {likelihood.ndata} points"] = (
                result.summary["replica_epochs"] / result.seconds
            )
        print("Starting n3fit", flush=True)
        rates = list(n3fit_rates(options.runcard, options.batches, scratch / "peer"))

    for label, rate in ours.items():
        ratio = f", {rate / max(rates):.0f} times n3fit's best" if rates else ""
        print(f"{label}: {rate:.0f} replica-epochs/s{ratio}")


if __name__ == "__main__":
    main()
