"""Remake the Drell-Yan weights that ship with the package. It takes about a minute.

Run it after a change to the catalogue, the candles or the integration in `qcd/drell_yan`.
"""

import argparse
from pathlib import Path

import numpy as np

from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.integration import integrate
from partonfit.qcd.drell_yan.store import SHIPPED, pack, shipped_bins
from partonfit.qcd.settings import TheorySettings
from partonfit.support.machine import serial_blas


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=SHIPPED, help="where to write")
    file = parser.parse_args().file

    ew = Electroweak.of(TheorySettings())
    with serial_blas():
        weights = {bin: integrate(bin, ew) for bin in shipped_bins()}
    np.savez_compressed(file, **pack(weights, ew))
    worst = max(weights, key=lambda bin: weights[bin].error)
    print(f"Wrote {len(weights)} bins to {file}, in {file.stat().st_size / 1e6:.1f} MB.")
    print(f"The largest estimated error is {weights[worst].error:.1e}, for {worst}.")


if __name__ == "__main__":
    main()
