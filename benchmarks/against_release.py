"""Whole commands beside those of another checkout, in alternating runs.

    PARTONFIT_REFERENCE=... python benchmarks/against_release.py CHECKOUT [CASE ...]

`cold` is `fit dis` from an empty cache. `small` is `fit dis -n 10`, with the cache that `cold`
leaves. `global` is the reference global card from an empty cache, and `map` is that card with
`randomised_map` on our side. Both need the folder that `partonfit theory build` makes of the
reference grids. Each side keeps bytecode, as an installed package does.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from measure import usage

GLOBAL = Path(os.environ["PARTONFIT_REFERENCE"]).resolve() / "cards/global.yaml"
CASES = {"cold": ["dis"], "small": ["dis", "-n", 10], "global": [GLOBAL], "map": [GLOBAL]}
MAP = ["--set", "method={kind: randomised_map}"]

parser = argparse.ArgumentParser()
parser.add_argument("checkout", type=Path)
parser.add_argument("cases", nargs="*", default=["cold", "small", "global"], metavar="CASE")
parser.add_argument("--python", default=sys.executable, help="The other checkout's interpreter.")
parser.add_argument("--repeats", type=int, default=2)
options = parser.parse_args()
SIDES = {
    "old": (options.checkout, options.python),
    "new": (Path(__file__).parents[1], sys.executable),
}


def fit(side, arguments, cache, scratch):
    """Return the usage and χ²/N of one fit."""
    checkout, python = SIDES[side]
    out = Path(tempfile.mkdtemp(dir=scratch))
    variables = {"PYTHONPATH": str(checkout.resolve() / "src"), "PYTHONDONTWRITEBYTECODE": ""}
    used = usage("fit", *arguments, "-o", out, cache=cache, python=python, **variables)
    return *used, json.loads((out / "summary.json").read_text())["chi2_per_point"]


with tempfile.TemporaryDirectory() as scratch:
    warm = {}
    print("| case | side | seconds | each run | CPU seconds | GB | χ²/N | ratio |")
    for case in options.cases:
        runs = {side: [] for side in SIDES}
        for side in [*SIDES] * options.repeats:
            cache = tempfile.mkdtemp(dir=scratch)
            if case == "small" and side not in warm:
                fit(side, CASES[case], warm.setdefault(side, cache), scratch)
            arguments = CASES[case] + MAP * (case == "map" and side == "new")
            runs[side].append(
                fit(side, arguments, warm[side] if case == "small" else cache, scratch)
            )
            if case == "cold":
                warm[side] = cache
        medians = {side: [*map(statistics.median, zip(*runs[side], strict=True))] for side in SIDES}
        for side, (seconds, cpu, memory, chi2) in medians.items():
            each = ", ".join(f"{run[0]:.1f}" for run in runs[side])
            print(
                f"| {case} | {side} | {seconds:.1f} | {each} | {cpu:.0f} | {memory:.1f} "
                f"| {chi2:.3f} | {medians['old'][0] / seconds:.2f} |",
                flush=True,
            )
