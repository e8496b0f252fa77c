"""Closure tests of fitted theory parameters, without their reports.

python benchmarks/parameter_closure.py OUT [TEST ...] [key=value ...]

The truth's PDFs are NNPDF4.0's at Q0. A `key=value` changes every card, as in
`method.kind=randomised_map` or `closure.fits=10`. The tests `top` and `eft` read the folder
PARTONFIT_REFERENCE.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from partonfit import load_card
from partonfit.methods.base import stored_parameters
from partonfit.studies.closure import run_closure

REFERENCE = Path(os.environ.get("PARTONFIT_REFERENCE", "."))
COMMON = {"closure.truth": "NNPDF40_nnlo_as_01180", "closure.fits": 20, "method.n": 10, "t0": None}
GLOBAL = {
    "extends": REFERENCE / "cards/global.yaml",
    "sampling": {"faithful": True},
    "method": {"split": "auto", "fraction": None},
    "theory": {
        "id": 40000000,
        "grids": REFERENCE / "grids",
        "cfactors": REFERENCE / "theories/theory_40000000",
    },
}
TOP = {"folder": REFERENCE / "cfactors_top_mass", "default": 172.5, "range": [160, 190]}
EFT = {"kind": "k_factors", "folder": REFERENCE / "cfactors_w_y", "range": [-0.2, 0.2]}
TWIST = {"kind": "higher_twist", "nodes": [0.1, 0.3, 0.5], "range": [-5, 5]}
TESTS = {
    "alphas": ({}, {"alphas": {"range": [0.105, 0.128]}}, {"alphas": 0.113}),
    "charm": ({}, {"mc": {"range": [1.0, 1.64]}}, {"mc": 1.25}),
    "twist": (
        {"cuts": {"w2min": 6.5}},
        {"h": TWIST},
        {f"h_proton_{i}": h for i, h in enumerate((-0.4, 0.4, 0.8))}
        | {f"h_deuteron_{i}": h for i, h in enumerate((-0.4, 0.5, 1.0))},
    ),
    "top": (
        GLOBAL,
        {
            "alphas": {"range": [0.11, 0.128]},
            "mt": TOP | {"kind": "k_factors", "at": {170: "TOPM", 175: "TOPP"}},
        },
        {"alphas": 0.122, "mt": 178},
    ),
    "eft": (
        GLOBAL,
        {"W": EFT | {"linear": "W1p0"}, "Y": EFT | {"linear": "Y1p0"}},
        {"W": 0.06, "Y": -0.085},
    ),
}
"""Each test's card, its parameters, and their true values."""


def main(out, *words):
    # The truth is not the set's own, and the reference card is written for n3fit.
    warnings.filterwarnings("ignore", ".* (does not match the|no effect)")
    print("| test | parameter | truth | mean of the fits | error of one fit | within 1σ | CPU |")
    for test in [word for word in words if "=" not in word] or TESTS:
        keys, parameters, truth = TESTS[test]
        card = load_card(keys | {"parameters": parameters}, COMMON | {"closure.parameters": truth})
        card, start = load_card(card, [word for word in words if "=" in word]), time.process_time()
        study = run_closure(card, Path(out, test), repr, overwrite=False)
        for name, found in study.summary["parameters"].items():
            members = [stored_parameters(fit)[name] for fit in study.fits]
            values, errors = np.array([(own[0], study.rule.error(own)) for own in members]).T
            print(
                f"| {test} | {name} | {found['truth']:g} "
                f"| {found['mean']:.5g} ± {found['mean_error'] or 0:.2g} | {found['error']:.2g} "
                f"| {(abs(values - found['truth']) < errors).sum()} of {len(values)} "
                f"| {time.process_time() - start:.0f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
