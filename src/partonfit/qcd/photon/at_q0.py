"""The photon at Q0, which the quarks and the gluon fix."""

from dataclasses import dataclass

import numpy as np

from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import EVOLUTION, PARTONS
from partonfit.qcd.photon import lux
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID, XGrid, covering
from partonfit.support.cache import Arrays, cached

GRID = XGrid(covering(EXPORT_GRID.nodes[0]).nodes, degree=7)
"""The nodes at which the photon reads the other PDFs. They include those of the usual FK tables."""
PHOTON = EVOLUTION.index("photon")


@dataclass(frozen=True, eq=False)
class Photon:
    """The photon at Q0 that evolves into the LuxQED photon of the same PDFs.

    The structure functions depend a little on the photon itself, so that NNPDF iterates. All is
    linear, and this is the limit of that iteration: xγ = `constant` + `weights` · xf.
    """

    settings: TheorySettings
    growth: np.ndarray
    """[node]: the measured part at Q0, over the same at the scale of the formula."""
    linear: np.ndarray
    """[node, evolution basis, node]"""

    @classmethod
    def of(cls, settings: TheorySettings) -> "Photon":
        """Return the photon of a theory with QED."""
        code = ["qcd/**/*.py", "qcd/arrays/*.npz"]
        return cls(settings, **cached("photon", settings, lambda: _solve(settings), code=code))

    def constant(self, x: np.ndarray) -> np.ndarray:
        """Return [x]: the part of xγ that no PDF changes."""
        return lux.measured_part(self.settings, x) * (GRID.matrix(x) @ self.growth)

    def weights(self, x: np.ndarray) -> np.ndarray:
        """Return [x, evolution basis, node]: the rest of xγ, as weights of xf on `GRID`."""
        return np.tensordot(GRID.matrix(x), self.linear, 1)

    def __call__(self, xf: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return xγ[member, x] from xf[member, evolution basis, node], whose photon is not read."""
        return self.constant(x) + np.tensordot(xf, self.weights(x), ((1, 2), (1, 2)))


def _solve(settings: TheorySettings) -> Arrays:
    evolution = Evolution(settings, GRID)
    evolved = evolution.operator(lux.SCALE)[PARTONS.index("photon")]
    # This, applied to all the PDFs at Q0, must equal the measured part. At x = 1 all is zero.
    balance = (evolved - lux.perturbative_part(evolution))[:-1]
    inverse = np.linalg.inv(balance[:, PHOTON, :-1])
    linear = np.zeros_like(evolved)
    linear[:-1] = -np.tensordot(inverse, balance, 1)
    linear[:, PHOTON] = 0
    measured = lux.measured_part(settings, GRID.nodes[:-1])
    return {"growth": np.pad(inverse @ measured / measured, (0, 1), "edge"), "linear": linear}
