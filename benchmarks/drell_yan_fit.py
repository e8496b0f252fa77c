"""Fit `dis-dy` with the built-in Drell-Yan, and again with NNPDF's grids in its place.

    PARTONFIT_REFERENCE=... python benchmarks/drell_yan_fit.py FOLDER

The second fit has another seed, and the theory covariance of the first.
"""

import os
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import partonfit
from partonfit.qcd.quadrature import gauss
from partonfit.runs.problem import Problem

REFERENCE = Path(os.environ["PARTONFIT_REFERENCE"])
Q0 = 1.65
X = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5])
FLAVOURS = ("g", "u", "d", "ubar", "dbar", "s")


def describe(run):
    pdf = run.ensemble
    x, weights = gauss(np.geomspace(1e-6, 1, 25), 8)
    print(f"{run.folder.name}: χ²/N = {run.summary['chi2_per_point']:.3f}")
    for name, values in {
        "xg(0.3, Q0)": pdf.xf(0.3, Q0, "g"),
        "d/u(0.5, 2 GeV)": pdf.xf(0.5, 2.0, "d") / pdf.xf(0.5, 2.0, "u"),
        "charm momentum at Q0, %": 100 * (pdf.xf(x, Q0, "c") + pdf.xf(x, Q0, "cbar")) @ weights,
    }.items():
        print(f"  {name} = {pdf.central(values):.3f} ± {pdf.error(values):.3f}", flush=True)


def compare(*runs):
    one, two = (np.hstack([run.ensemble.xf(X, Q0, f)[1:] for f in FLAVOURS]) for run in runs)
    difference = one.mean(axis=0) - two.mean(axis=0)
    distance = np.mean(difference**2 / (one.var(axis=0) / len(one) + two.var(axis=0) / len(two)))
    shifts = abs(difference) / one.std(axis=0)
    print(f"d² = {distance:.2f}; the largest shift is {shifts.max():.2f} σ")
    print(f"The median ratio of errors is {np.median(one.std(axis=0) / two.std(axis=0)):.2f}")


def main(folder):
    ours = partonfit.fit("dis-dy", folder / "built-in")
    describe(ours)
    warnings.filterwarnings("ignore", "The grids of .* stop at NLO")
    overrides = {"theory.rest.grids": str(REFERENCE / "grids"), "seed": 2}
    with mock.patch.object(Problem, "theory_root", return_value=ours.arrays["theory_root"]):
        theirs = partonfit.fit("dis-dy", folder / "grids", overrides=overrides)
    describe(theirs)
    compare(ours, theirs)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
