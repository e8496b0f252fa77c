"""Bring a set to a theory's Q0 when the set does not reach it."""

import numpy as np

from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import TO_EVOLUTION
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID, lambert_grid

_CORRECTIONS = 2
_COARSE = lambert_grid(50, EXPORT_GRID.nodes[0], 5)


def evolved_to_q0(xf: np.ndarray, q: float, nf: int, theory: TheorySettings) -> np.ndarray:
    """Return the PDFs at Q0 that the theory evolves into `xf`, which has `nf` flavours at `q`.

    Both are [member, 14, x] in the evolution basis, on `EXPORT_GRID`. Evolving back undoes
    evolving forth only up to higher orders, which reach a per cent near 1 GeV. So what is missed
    is evolved back in turn. The exact inverse of the matching at a threshold diverges as x nears
    1, so that correction is smoothed, and fades out there.
    """
    unvaried = theory.model_copy(update={"xif": 1.0})
    forth = Evolution(unvaried, EXPORT_GRID)
    back = Evolution(unvaried.model_copy(update={"q0": q, "nf0": nf}), EXPORT_GRID)

    def to_q0(values: np.ndarray) -> np.ndarray:
        return TO_EVOLUTION @ back.evolve(values, [theory.q0], theory.initial_nf)[:, 0]

    x = EXPORT_GRID.nodes
    damping = _COARSE.matrix(x) @ EXPORT_GRID.matrix(_COARSE.nodes) * (1 - x) ** 2
    start = to_q0(xf)
    for _ in range(_CORRECTIONS):
        missed = xf - TO_EVOLUTION @ forth.evolve(start, [q], nf)[:, 0]
        start += to_q0(missed @ damping.T)
    return start
