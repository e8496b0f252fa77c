"""The built-in Drell-Yan against NNPDF's grids, and against a finer integration.

PARTONFIT_REFERENCE=... python benchmarks/drell_yan_accuracy.py grids|integration
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from partonfit.cards import load_card
from partonfit.data import covariance, load_data
from partonfit.data.measurement import UNCORRELATED
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.integration import RESOLUTIONS, integrate
from partonfit.runs.theories import open_theory
from partonfit.theory.fktable import OPERATIONS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import drell_yan_reference

REFERENCE = Path(os.environ["PARTONFIT_REFERENCE"])
PDF = load_set(REFERENCE / "lhapdf/NNPDF40_nnlo_as_01180", central_only=True)


def grids():
    print("table: normalisation; worst % at LO, NLO, scale logarithm; worst NLO bin, its noise")
    for name in drell_yan_reference.table_names(REFERENCE):
        found = drell_yan_reference.compare(REFERENCE, name, PDF)
        sizes = 100 * abs(found.differences)
        worst = sizes[1].argmax()
        noise = "" if found.noise is None else f"{100 * found.noise[worst]:.2f}"
        print(f"{name}: {found.normalisation:.4f}; {sizes.max(axis=1).round(2)}; {worst}, {noise}")


def integration():
    """Compare the weights that fits use with those at the second finest resolution."""
    card = load_card("dis-dy")
    theory = open_theory(card.theory)
    ew, finer = Electroweak.of(theory.settings), {}

    def both(table):
        usual = DrellYanGrid.compute(table, theory.settings)
        for bin in table.bins:
            finer[bin] = finer.get(bin) or integrate(bin, ew, RESOLUTIONS[-2])
        fine = DrellYanGrid(table, [finer[bin] for bin in table.bins], usual.ckm)
        return [grid.convolve(PDF.xf, PDF.alphas)[0, 0] for grid in (usual, fine)]

    print("dataset: worst change in %, and as a share of the uncorrelated error")
    for m in load_data(card.data, card.cuts, theory.conditions):
        if dataset := theory.drell_yan(m):
            operands = (np.hstack([both(table) for table in own]) for own in dataset.operands)
            usual, fine = OPERATIONS[dataset.operation](*operands)
            alone = m.systematics[:, np.isin(m.correlation, UNCORRELATED)]
            error = np.sqrt(m.stat**2 + (alone**2).sum(axis=1))
            error = error if error.all() else 1 / np.sqrt(np.diag(np.linalg.inv(covariance([m]))))
            change = abs(usual - fine)
            print(f"{m.name}: {100 * max(change / abs(fine)):.3f}, {max(change / error):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["grids", "integration"])
    globals()[parser.parse_args().what]()
