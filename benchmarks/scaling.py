"""How a fit's time and memory change with the split and with the number of members.

    python benchmarks/scaling.py CARD [--members 1000] [--out DIR]

A short fit warms the cache first. Rates are useful replica-epochs per second of training.
"""

import argparse
import tempfile
from pathlib import Path

from measure import measure

import partonfit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("card")
parser.add_argument("--members", type=int, default=1000)
parser.add_argument("--out", type=Path, help="keep the run folders here")
options = parser.parse_args()
fits = {
    "warm-up": ["-n", 1],
    "100": ["-n", 100],
    "points": ["-n", 100, "--set", "method.split=points"],
    "many": ["-n", options.members],
}
with tempfile.TemporaryDirectory() as scratch:
    for name, arguments in fits.items():
        out = Path(options.out or scratch, name)
        seconds, memory = measure("fit", options.card, *arguments, "-o", out)
        run = partonfit.load_run(out)
        summary = run.summary
        rate = summary["replica_epochs"] / summary["seconds"]["training"]
        print(
            f"{name}: {seconds:.0f} s, {memory:.2f} GB, {rate:.0f}/s, {run!r}",
            flush=True,
        )
