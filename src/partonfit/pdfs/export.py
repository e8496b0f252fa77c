"""From xf at Q0 to an Ensemble at every scale."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import MASS_KEYS, THRESHOLD_KEYS, Ensemble
from partonfit.pdfs.interpolation import Coupling, Grid, crowded_nodes
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.progress import task
from partonfit.qcd import coupling
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import EVOLUTION, PIDS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID

Q_MAX = 1e5
_CHUNK = 128  # Members evolved at a time.


def q_nodes(settings: TheorySettings) -> tuple[np.ndarray, np.ndarray]:
    """Return the Q nodes from Q0 to `Q_MAX`, each threshold twice, and their flavour numbers."""
    inner = [scale for scale in settings.thresholds if settings.q0 < scale < Q_MAX]
    ends = pairwise([settings.q0, *inner, Q_MAX])
    parts = [crowded_nodes(low, high, min(0.25, low / 2), 22) for low, high in ends]
    flavours = coupling.active_flavours(settings, np.array([part[1] for part in parts]))
    return np.concatenate(parts), np.repeat(flavours, [len(part) for part in parts])


def export(
    xf: np.ndarray,
    settings: TheorySettings,
    rule: ErrorRule,
    *,
    name: str,
    description: str = "",
    alphas: ArrayLike | None = None,
    authors: str | None = None,
    set_index: int | None = None,
    tolerance: float | None = None,
) -> Ensemble:
    """Evolve xf[member, 14, x], given at Q0 in the evolution basis on `EXPORT_GRID`.

    Member 0 comes first; for replicas it is replaced by the mean of the others. `alphas[member]`
    gives each member its own coupling at `settings.qref`. The `tolerance` T of a Hessian fit says
    that one sigma is Δχ² = T², which reweighting needs.
    """
    if xf.shape[1:] != (len(EVOLUTION), len(EXPORT_GRID)) or not np.isfinite(xf).all():
        raise PartonfitError(
            f"Give finite xf[member, 14, {len(EXPORT_GRID)}] on EXPORT_GRID to export {name}; "
            f"got the shape {xf.shape}."
        )
    q, nf = q_nodes(settings)
    quarks = settings.quarks(int(nf.max()))
    pids = tuple(pid for pid in PIDS if abs(pid) <= quarks or pid == 21)
    rows = [PIDS.index(pid) for pid in pids]
    # Like NNPDF, quote the card's own αs if its reference scale stands for the Z mass.
    mz = settings.qref if abs(settings.qref - settings.mz) < 1 else settings.mz
    couplings = np.broadcast_to(settings.alphas if alphas is None else alphas, len(xf))

    values = np.empty((len(EXPORT_GRID), len(q), len(xf), len(pids)))
    running = Coupling(np.empty(len(xf)), q, np.empty((len(xf), len(q))))
    with task("Evolving", len(xf)) as advance:
        for value in np.unique(couplings):
            own = settings.model_copy(update={"alphas": float(value)})
            members = np.flatnonzero(couplings == value)
            running.mz[members] = coupling.alphas(own, mz)
            running.values[members] = coupling.alphas(own, q, nf)
            evolution = Evolution(own, EXPORT_GRID)
            for chunk in np.split(members, range(_CHUNK, len(members), _CHUNK)):
                evolved = evolution.evolve(xf[chunk], q, nf)[:, :, rows]
                values[:, :, chunk] = evolved.transpose(3, 1, 0, 2)
                advance(len(chunk))

    info = {
        "SetDesc": description,
        "DataVersion": 1,
        "Particle": 2212,
        "OrderQCD": settings.pto,
        "FlavorScheme": "variable",
        "NumFlavors": settings.max_nf,
        "MZ": mz,
        **dict.fromkeys(("MUp", "MDown", "MStrange"), 0),
        **dict(zip(MASS_KEYS, settings.masses, strict=True)),
        **dict(zip(THRESHOLD_KEYS, settings.thresholds, strict=False)),
        "AlphaS_OrderQCD": settings.pto,
    }
    given = {"Authors": authors, "SetIndex": set_index, "Tolerance": tolerance}
    info |= {key: value for key, value in given.items() if value}
    ensemble = Ensemble(name, Grid(EXPORT_GRID.nodes, q, pids, values), running, rule, info)
    ensemble.recentre()
    return ensemble
