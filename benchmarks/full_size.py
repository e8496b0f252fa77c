"""The time and memory of the `global` preset, without the official tables.

    PARTONFIT_REFERENCE=... python benchmarks/full_size.py FOLDER [--set KEY=VALUE ...]

Theory 40000000 must be the folder that `partonfit theory build` makes of the reference grids. The
DIS tables that it lacks come from the built-in theory. Each hadronic table that it lacks is made up
of bins of a real table of the same process, which have the true nodes, flavours and density. Every
bin is tilted in x, and scaled to predict its measured value. The data are replaced by the truth's
predictions with one draw of noise. The fit starts from an empty cache, and ends with the report.
FOLDER keeps the made-up theory for the next call.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import usage

import partonfit
from partonfit.data import SamplingSettings, load_data, load_measurement
from partonfit.runs.theories import open_theory
from partonfit.theory.assembly import assemble, trimmed
from partonfit.theory.sources.builtin import dis
from partonfit.theory.sources.builtin.writing import build_builtin
from partonfit.theory.sources.folders.build import write_table
from partonfit.theory.sources.folders.fkfiles import read_pineappl
from partonfit.theory.sources.folders.folder import find_theory

TRUTH = Path(os.environ["PARTONFIT_REFERENCE"]).resolve() / "lhapdf/NNPDF40_nnlo_as_01180"
DONORS = {
    "JET": "CMS_2JET_7TEV_M12-Y",
    "DIJET": "CMS_2JET_7TEV_M12-Y",
    "PHT": "CMS_2JET_7TEV_M12-Y",
    "DY": "ATLAS_Z0_8TEV_LOWMASS_M-Y",
    "HQP": "ATLAS_TTBAR_8TEV_TOT_X-SEC",
    "SINGLETOP": "CMS_SINGLETOP_8TEV_TCHANNEL-XSEC",
}
"""For the first word of each process type, the dataset that lends its bins."""


def bin_counts(m):
    """Share a dataset's uncut points among its tables. A ratio's denominator has one bin."""
    names, *denominators = m.recipe.operands
    counts, start = {name: 1 for (name,) in denominators}, 0
    run_ends = m.index[np.diff(m.index, append=np.inf) > 1] + 1
    for i, name in enumerate(names):
        start += m.recipe.shifts.get(name, 0)
        shifted = [k for k in range(i + 1, len(names)) if names[k] in m.recipe.shifts]
        end = run_ends[run_ends > start][0] if shifted else m.size
        counts[name] = (end - start) // (min(shifted, default=len(names)) - i)
        start += counts[name]
    return counts


def made_up(donor, bins, rng):
    kernel = trimmed(donor, np.arange(len(donor.weights)))
    rows = np.linspace(0, len(kernel.weights) - 1, bins).round().astype(int)
    tilt = kernel.x ** rng.normal(0, 0.2, (bins, 1))
    weights = kernel.weights[rows] * tilt[:, None, :, None, None] * tilt[:, None, None, None, :]
    return replace(kernel, weights=weights)


def make_theory(out):
    card, real, rng = partonfit.load_card("global"), find_theory(40000000), np.random.default_rng(0)
    theory, truth = open_theory(card.theory), partonfit.load_set(TRUTH, central_only=True)
    shutil.copytree(
        real.path, out, copy_function=lambda a, b: Path(b).symlink_to(Path(a).resolve())
    )
    tables = out / "fastkernel"
    for m in load_data(card.data, card.cuts, theory.conditions):
        lacking = [n for n in m.recipe.tables if not (tables / f"{n}.pineappl.lz4").exists()]
        if lacking and dis.has_observable(m):
            with tempfile.TemporaryDirectory() as scratch:
                built = build_builtin(real.card, Path(scratch) / "theory", datasets=[m.name])
                shutil.copytree(built / "fastkernel", tables, dirs_exist_ok=True)
        elif lacking:
            lender = next(s for s in card.data if s.dataset == DONORS[m.process_type.split("_")[0]])
            donor = read_pineappl(real.files(load_measurement(lender))[0])[0]
            counts = bin_counts(m)
            kernels = {
                name: made_up(donor, counts[name], rng)
                if name in lacking
                else read_pineappl(tables / f"{name}.pineappl.lz4")[0]
                for name in m.recipe.tables
            }
            table, scale = assemble(m, m.recipe, kernels.get), np.ones(m.size)
            scale[m.index] = m.central / truth.predict(table.predict, theory.settings)[0]
            start = 0
            for name in m.recipe.operands[0]:
                start += m.recipe.shifts.get(name, 0)
                kernels[name].weights[:] *= scale[start : start + counts[name], *[None] * 4]
                start += counts[name]
            for name in lacking:
                write_table(kernels[name], real.q0, tables / f"{name}.pineappl.lz4")
                for label in m.cfac:
                    file = out / "cfactor" / f"CF_{label}_{name}.dat"
                    file.unlink(missing_ok=True)
                    file.write_text("1\n" * counts[name])


def fit_closure_data(theory, out, *overrides):
    """Do as `partonfit fit global`, on other values of the data."""
    from partonfit.report.run import write_report
    from partonfit.runs import fitting

    began = time.perf_counter()
    card = partonfit.load_card("global", [f"theory.path={theory}", *overrides])
    fit = fitting.prepare(card, Path(out))
    true = fit.problem.predict(partonfit.load_set(TRUTH, central_only=True))[0]
    exact = fit.problem.likelihood.with_data(true)
    noisy = exact.with_data(exact.data.sampler(SamplingSettings()).draw(0, 0))
    fit = replace(fit, problem=replace(fit.problem, likelihood=noisy))
    print(f"Loaded after {time.perf_counter() - began:.0f} s", file=sys.stderr)
    with fitting.claim(Path(out), fit.hashes, overwrite=False) as store:
        fitting.conclude(fit, Path(out), store, write_report, None)


if sys.argv[1:2] == ["--fit"]:
    fit_closure_data(*sys.argv[2:])
else:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    theory = options.folder.resolve() / "theory_40000000"
    if not theory.exists():
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            make_theory(Path(scratch) / "theory")
            (Path(scratch) / "theory").rename(theory)
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        run, cache = Path(scratch) / "run", Path(scratch) / "cache"
        used = usage("--fit", theory, run, *options.set, program=[__file__], cache=cache)
        summary = json.loads((run / "summary.json").read_text())
    print(
        f"{summary['members']} members on {summary['ndata']} points: {used.seconds:.0f} s, "
        f"{used.cpu_seconds:.0f} s of CPU, {used.gigabytes:.2f} GB, "
        f"χ²/N = {summary['chi2_per_point']:.3f}, vetoes: {summary['vetoes']}"
    )
