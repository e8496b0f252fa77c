"""Closure tests of a fitted αs on the DIS data, without their reports.

python benchmarks/alphas_closure.py OUT [TEST ...]

A test with positivity has the same noise as its twin without, so their difference is the shift.
The truth of `hessian` is the preset's fit to the real data, and that of `crude` its start.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np

from partonfit import fit, load_card
from partonfit.studies.closure import run_closure

NETWORK = "dis", {"closure.truth": "NNPDF40_nnlo_as_01180", "closure.fits": 40, "method.n": 10}
HESSIAN = "dis-chebyshev", {"closure.truth": {}, "closure.fits": 100, "method.starts": 1}
TESTS = {
    f"{kind}-{alphas}" + "-positive" * positive: (
        preset,
        keys
        | {"fit_alphas": True, "closure.theory.alphas": alphas, "seed": seed}
        | ({} if positive else {"positivity": []}),
    )
    for kind, (preset, keys) in {"network": NETWORK, "hessian": HESSIAN, "crude": HESSIAN}.items()
    for seed, alphas in enumerate((0.116, 0.12), 1)
    for positive in (False, True)
}


def card_of(name, out):
    preset, keys = TESTS[name]
    if name.startswith("hessian"):
        arrays = fit(preset, Path(out, "truth")).arrays
        values = zip(arrays["parameter_names"].tolist(), arrays["best_parameters"], strict=True)
        keys = keys | {"model.values": dict(values)}
    return load_card(preset, keys)


def main(out, *names):
    warnings.filterwarnings("ignore", ".* does not match the")  # The truth's αs is not the set's.
    print("| test | mean αs | error of one fit | scatter over error | within 1σ | CPU |")
    for name in names or TESTS:
        card, start = card_of(name, out), time.process_time()
        study = run_closure(card, Path(out, name), repr, overwrite=False)
        found = study.summary["alphas"]
        values, errors = np.array(
            [(each["alphas"][0], study.rule.error(each["alphas"])) for each in study.fits]
        ).T
        shifts = values - found["truth"]
        print(
            f"| {name} | {found['mean']:.5f} ± {found['mean_error']:.5f} | {found['error']:.5f} "
            f"| {np.sqrt((shifts**2).mean()) / found['error']:.2f} "
            f"| {(abs(shifts) < errors).sum()} of {len(values)} "
            f"| {time.process_time() - start:.0f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
