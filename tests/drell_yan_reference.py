"""Compare the built-in Drell-Yan with NNPDF's grids, each under the inputs it was made with."""

import re
from dataclasses import dataclass, replace
from functools import partial

import drell_yan_oracle as oracle
import numpy as np
from scipy.interpolate import CubicSpline

from partonfit.qcd.drell_yan.bins import Cuts
from partonfit.qcd.drell_yan.catalogue import POINT_TABLES, collider_tables, point_table
from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.store import weights_of
from partonfit.theory.sources.grids.grid import SUFFIX, read_grid
from partonfit.theory.sources.grids.predict import convolve

MADGRAPH = Electroweak(91.1535, 2.4943, 80.352, 2.084, 1.166379e-5)
"""The inputs in the run cards of the grids that have one."""
OLDER = Electroweak(91.1876, 2.4952, 80.398, 2.085, 1.166379e-5)
"""For the others: the masses that their scales suggest."""
_CABIBBO = (0.975, 0.222, 0, 0.222, 0.975, 0, 0, 0, 1)
_FULL_CKM = (0.97419, 0.2257, 0.00359, 0.2256, 0.97334, 0.0415, 0, 0, 1)


@dataclass
class Comparison:
    grid: DrellYanGrid
    ew: Electroweak
    ours: np.ndarray
    """[LO, NLO, and the shifts by the factorisation scale 2 if the grid has them; bin]"""
    theirs: np.ndarray
    noise: np.ndarray | None
    """[bin]: the relative Monte Carlo error that the grid records, if it records its inputs."""

    @property
    def normalisation(self):
        """Ours over theirs at LO, for a grid that does not record its electroweak inputs."""
        return 1 if self.noise is not None else np.median(self.ours[0] / self.theirs[0])

    @property
    def differences(self):
        """[order, bin], as shares of the LO for that and of the NLO for the others."""
        sizes = self.theirs[[0, 1, 1][: len(self.theirs)]]
        return (self.ours / self.normalisation - self.theirs) / sizes


def table_names(reference):
    names = [*collider_tables(), *POINT_TABLES]
    return [name for name in names if (reference / "grids" / (name + SUFFIX)).is_file()]


def _cross_section(name, grid):
    if name in POINT_TABLES:
        mass, y = grid.limits[:, :, 0].T
        sqrts = np.full(grid.bins, 23.5702 if "POS" in name else 38.8)
        return point_table(name, {"M2": mass**2, "y": y, "sqrts": sqrts})
    table = collider_tables()[name]
    if name.startswith("D0ZRAP"):
        # These grids, unlike the measurement, keep only events with a lepton above 25 GeV.
        return replace(table, bins=tuple(replace(b, cuts=Cuts((25.0, 0.0))) for b in table.bins))
    return table


def compare(reference, name, pdf, rows=slice(None)):
    grid = read_grid(reference / "grids" / (name + SUFFIX))
    rows = np.arange(grid.bins)[rows]
    table = _cross_section(name, grid).select(rows)
    ew, ckm, noise = OLDER, _CABIBBO if re.search("36PB|840PB", name) else _FULL_CKM, None
    if "mg5amc_repo" in grid.metadata:
        lines = re.findall(r"^ *\S+e[-+]\d+ +\S+ +(\S+)", grid.metadata["results"], re.MULTILINE)
        ew, ckm, noise = MADGRAPH, np.eye(3).ravel(), np.array(lines, float)[rows] / 100
    ours = DrellYanGrid(table, weights_of(table.bins, ew), ckm)

    def predicted(convolution):
        def at(pto, xif):
            # Only the logarithm varies: the PDFs stay at the central scale.
            arguments = (lambda x, q: pdf.xf(x, q / xif)), pdf.alphas
            return convolution(*arguments, pto=pto, scales=[(1, xif)])[0, 0]

        result = [at(0, 1), at(1, 1)]
        has_logarithms = any(order.log_xif for order in grid.orders)
        return np.array([*result, at(1, 2) - result[1]] if has_logarithms else result)

    return Comparison(
        ours, ew, predicted(ours.convolve), predicted(partial(convolve, grid))[:, rows], noise
    )


def _inside(values, intervals):
    return np.any([(low < values) & (values < high) for low, high in intervals], axis=0)


def independent_born(comparison, row, pdf):
    """Return one bin at LO from the oracle, with the PDFs read on a fine grid."""
    table, ew, ckm = comparison.grid.cross_section, comparison.ew, comparison.grid.ckm
    bin = table.bins[row]
    if bin.is_point:
        mass, protons = bin.mass[0], table.beams[1].proton_fraction
        x1, x2 = mass / bin.sqrts * np.exp([bin.y[0][0], -bin.y[0][0]])
        total = 0
        for quark, _, equal, opposite in oracle.annihilations("Z", mass, ew, ckm):
            partner = {1: 2, 2: 1}.get(quark, quark)
            for sign in (1, -1) if quark in table.quarks else ():
                target = [pdf.xf(x2, mass, -sign * each)[0] for each in (quark, partner)]
                beam = pdf.xf(x1, mass, sign * quark)[0]
                total += (equal + opposite) * beam * np.dot([protons, 1 - protons], target)
        return 2 / mass * total * table.factors[row]

    x = np.append(np.geomspace(1e-7, 0.1, 300, endpoint=False), np.linspace(0.1, 1, 300))
    splines = {
        pid: CubicSpline(np.log(x), pdf.xf(x, bin.scale, pid)[0]) for pid in range(-5, 6) if pid
    }

    def passes(lepton, antilepton):
        first, second = (antilepton, lepton) if table.boson == "W+" else (lepton, antilepton)
        keep = oracle.pt(first) > max(*bin.cuts.pt, bin.cuts.mt / 2)  # Both have the same pT.
        keep &= _inside(oracle.rapidity(first + second), bin.y)
        keep &= _inside(oracle.rapidity(first), bin.eta)
        for each, windows in zip((first, second), bin.cuts.eta, strict=True):
            keep &= _inside(oracle.rapidity(each), windows)
        return keep

    def xf(pid, x):
        return splines[pid](np.log(x))

    arguments = table.boson, bin.sqrts, (bin.mass[0], min(bin.mass[1], 1500))
    parts = (
        oracle.born(*arguments, np.clip(y, -4.5, 4.5), passes, ew, ckm, xf, 2**21) for y in bin.y
    )
    return sum(parts) * table.factors[row]
