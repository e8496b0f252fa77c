"""Remake the arrays that ship in `partonfit/qcd/arrays`. It needs the extra `tabulate`.

Run it after a change to the Mellin contour, to the nodes in `qcd/dis/sampling.py`, or to the
scripts that it calls. `lux.npz` is slower to make, and has its own script, `tabulate_lux.py`.
"""

import argparse
import os
from pathlib import Path

import numpy as np

from partonfit.qcd.tabulated import FOLDER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=FOLDER, help="where to write")
    folder = parser.parse_args().folder

    # The libraries would spend minutes in numba's compiler, and take seconds without it.
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    from tabulate_dis import coefficients
    from tabulate_dis_n3lo import coefficients_n3lo
    from tabulate_qed import splitting_qed
    from tabulate_splitting import splitting, splitting_n3lo

    folder.mkdir(parents=True, exist_ok=True)
    for make in (splitting, splitting_n3lo, splitting_qed, coefficients, coefficients_n3lo):
        np.savez_compressed(folder / f"{make.__name__}.npz", **make())


if __name__ == "__main__":
    main()
