"""Time `theory build` on the reference grids, and the evolution operators against EKO's.

    PARTONFIT_REFERENCE=... python benchmarks/theory_build.py [--scales 2]

EKO compiles for several minutes on its first run, which is not counted. Set NUMBA_CACHE_DIR to
keep that work.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import TO_EVOLUTION
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import to_nnpdf_card
from partonfit.qcd.xgrid import FIT_GRID, XGrid
from partonfit.theory.sources.folders.build import build_folder

SETTINGS = TheorySettings(scheme="fonll")


def eko_operators(nodes, scales, path):
    """Return EKO's [scale, parton, x, parton, x], on one core, at NNPDF's settings."""
    import eko
    from eko.io.runcards import Legacy

    theory = to_nnpdf_card(SETTINGS) | {"HQ": "POLE"}
    operator = {
        "interpolation_xgrid": list(nodes),
        "interpolation_polynomial_degree": FIT_GRID.degree,
        "interpolation_is_log": True,
        "mugrid": scales,
        "ev_op_iterations": 1,
        "ev_op_max_order": 10,
        "n_integration_cores": 1,
    }
    off = ("polarized", "time_like", "debug_skip_singlet", "debug_skip_non_singlet")
    cards = Legacy(theory, operator | dict.fromkeys(off, False))
    eko.solve(cards.new_theory, cards.new_operator, path)
    with eko.EKO.read(path) as result:
        return np.array([slice_.operator for _, slice_ in result.items()])


def timed(function, *args):
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scales", type=int, default=2, help="how many scales EKO computes")
    # Below the bottom threshold each scale costs EKO exactly one operator.
    scales = np.linspace(3, 4.5, parser.parse_args().scales).tolist()
    grids = Path(os.environ["PARTONFIT_REFERENCE"]) / "grids"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["PARTONFIT_CACHE"] = str(scratch / "cache")
        folder, seconds = timed(build_folder, grids, SETTINGS, scratch / "theory")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak /= 1e9 if sys.platform == "darwin" else 1e6
        count = len(list((folder / "fastkernel").iterdir()))
        print(f"{count} grids, empty cache: {seconds:.1f} s, {peak:.2f} GB")

        evolution = Evolution(SETTINGS, XGrid(FIT_GRID.nodes, power=0))
        ours, seconds = timed(lambda: [evolution.operator(q) for q in scales])
        eko_operators(np.geomspace(0.1, 1, 5), scales[:1], scratch / "compile.tar")
        theirs, peer = timed(eko_operators, FIT_GRID.nodes, scales, scratch / "eko.tar")
    print(f"per scale: EKO {peer / len(scales):.1f} s, ours {1e3 * seconds / len(scales):.1f} ms")
    print(f"ratio: {peer / seconds:.0f}")

    # EKO's truncated singlet is faulty at NNLO, so the check is on the valence.
    x, up, valence = FIT_GRID.nodes, 9, 3
    f = x**-0.2 * (1 - x) ** 3
    found = np.einsum("p,qpxi,i->qx", TO_EVOLUTION[valence], np.array(ours)[..., valence, :], x * f)
    wanted = x * np.einsum("p,qpxi,i->qx", TO_EVOLUTION[valence], theirs[..., up, :], f)
    inside = (x > 1e-3) & (x < 0.7)
    difference = np.abs(found[:, inside] / wanted[:, inside] - 1).max()
    print(f"valence, largest relative difference: {difference:.0e}")


if __name__ == "__main__":
    main()
