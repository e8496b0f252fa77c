"""LeProHQ's O(αs²) term of heavy pairs from a gluon, with two faults of its tables mended."""

import functools
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from LeProHQ import cg0, cg1

CF = 4 / 3

SPOILT_BELOW_ETA, SPOILT_ABOVE_XI = 0.4, 600
"""In this corner of the tables some entries are up to a thousand times their neighbours."""

HANDOVER = np.log([1500, 2500])
"""Between these values of ln ξ, LeProHQ passes linearly from its tables to the massless limit."""


def mended_cg1(kind: str, vertices: str, xi: float, eta: float) -> float:
    """Return what `LeProHQ.cg1` should, for ξ = Q²/m² and η = s/4m² − 1."""
    value = cg1(kind, vertices, xi, eta, path=_mended_tables().name)
    if vertices == "AA":
        # The tables lack the finite renormalisation of the axial current, 1 − 4 CF αs/4π at each
        # vertex. Only with it do the axial and the vector term agree when the mass vanishes.
        share = np.interp(np.log(xi), HANDOVER, [1, 0])
        value -= share * 8 * CF * cg0(kind, vertices, xi, eta) / (4 * np.pi) ** 2
    return value


@functools.cache
def _mended_tables() -> tempfile.TemporaryDirectory:
    """Return a copy of the tables, with the spoilt corner continued from lower ξ.

    Near threshold, the ratio to the O(αs) term is quadratic in ln ξ.
    """
    folder = tempfile.TemporaryDirectory()
    Path(folder.name, "cg1").mkdir()
    for kind, vertices in (("F2", "VV"), ("F2", "AA"), ("FL", "VV"), ("FL", "AA")):
        name = f"cg1/cg1-{kind}_{vertices}-bulk.dat"
        table = np.loadtxt(str(files("LeProHQ") / "data" / name))
        log_eta, log_xi, values = table[1:, 0], table[0, 1:], table[1:, 1:]
        first = np.searchsorted(log_xi, np.log(SPOILT_ABOVE_XI))
        sound = slice(first - 3, first)
        for row in np.flatnonzero(log_eta < np.log(SPOILT_BELOW_ETA)):
            eta = np.exp(log_eta[row])
            born = np.array([cg0(kind, vertices, xi, eta) for xi in np.exp(log_xi)])
            ratio = np.polyfit(log_xi[sound], (values[row] / born)[sound], 2)
            values[row, first:] = (born * np.polyval(ratio, log_xi))[first:]
        np.savetxt(Path(folder.name, name), table)
    return folder
