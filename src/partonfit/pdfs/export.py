"""From xf at Q0 to an Ensemble at every scale."""

from collections.abc import Mapping
from itertools import compress, pairwise

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import MASS_KEYS, THRESHOLD_KEYS, Ensemble
from partonfit.pdfs.interpolation import Coupling, Grid, crowded_nodes, sided
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd import coupling
from partonfit.qcd.evolution import Evolution, mellin
from partonfit.qcd.evolution.dglap import present
from partonfit.qcd.flavours import EVOLUTION, PIDS
from partonfit.qcd.settings import FITTABLE, TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.support.progress import task

Q_MAX = 1e5
_CHUNK = 128  # Members evolved at a time.


def q_nodes(settings: TheorySettings) -> tuple[np.ndarray, np.ndarray]:
    """Return the Q nodes from Q0 to `Q_MAX`, each threshold twice, and their flavour numbers."""
    inner = [scale for scale in settings.thresholds if settings.q0 < scale < Q_MAX]
    ends = pairwise([settings.q0, *inner, Q_MAX])
    parts = [crowded_nodes(low, high, min(0.25, low / 2), 22) for low, high in ends]
    flavours = coupling.active_flavours(settings, np.array([part[1] for part in parts]))
    return np.concatenate(parts), np.repeat(flavours, [len(part) for part in parts])


def prepare_export() -> None:
    """Do the part of `export` that no input changes. A fit has a core free for it as it starts."""
    mellin.inversion(EXPORT_GRID, EXPORT_GRID.nodes)


def export(
    xf: np.ndarray,
    settings: TheorySettings,
    rule: ErrorRule,
    *,
    name: str,
    description: str = "",
    parameters: Mapping[str, ArrayLike] | None = None,
    authors: str | None = None,
    set_index: int | None = None,
    tolerance: float | None = None,
) -> Ensemble:
    """Evolve xf[member, 14, x], given at Q0 in the evolution basis on `EXPORT_GRID`.

    Member 0 comes first; for replicas it is replaced by the mean of the others. The members record
    their fitted `parameters[name][member]`, and evolve with those that are settings.
    The `tolerance` T of a Hessian fit says that one sigma is Δχ² = T², which reweighting needs.
    """
    if xf.shape[1:] != (len(EVOLUTION), len(EXPORT_GRID)) or not np.isfinite(xf).all():
        raise PartonfitError(
            f"Give finite xf[member, 14, {len(EXPORT_GRID)}] on EXPORT_GRID to export {name}; "
            f"got the shape {xf.shape}."
        )
    fitted = {key: np.array(members, float) for key, members in (parameters or {}).items()}
    theories = [
        settings.model_copy(
            update={key: float(fitted[key][i]) for key in FITTABLE if key in fitted}
        )
        for i in range(len(xf))
    ]
    settings = theories[0]
    q, nf = q_nodes(settings)
    pids = tuple(compress(PIDS, present(settings, int(nf.max()))))
    rows = [PIDS.index(pid) for pid in pids]
    # Like NNPDF, quote the card's own αs if its reference scale stands for the Z mass.
    mz = settings.qref if abs(settings.qref - settings.mz) < 1 else settings.mz

    values = np.empty((len(EXPORT_GRID), len(q), len(xf), len(pids)))
    moved: dict[int, Grid] = {}
    couplings: dict[int, Coupling] = {}
    grid = Grid(EXPORT_GRID.nodes, q, pids, values, own=moved)
    running = Coupling(np.empty(len(xf)), q, np.empty((len(xf), len(q))), couplings)
    with task("Evolving", len(xf)) as advance:
        for own in dict.fromkeys(theories):
            members = np.flatnonzero([each == own for each in theories])
            scales, flavours = q_nodes(own)
            evolution, table = Evolution(own, EXPORT_GRID), coupling.alphas(own, scales, flavours)
            running.mz[members] = coupling.alphas(own, mz)
            for chunk in np.split(members, range(_CHUNK, len(members), _CHUNK)):
                evolved = evolution.evolve(xf[chunk], scales, flavours)[:, :, rows]
                evolved = evolved.transpose(3, 1, 0, 2)
                if np.array_equal(scales, q):
                    values[:, :, chunk], running.values[chunk] = evolved, table
                else:  # A quark's threshold has moved, and the nodes with it.
                    for i, number in enumerate(chunk.tolist()):
                        moved[number] = Grid(grid.x, scales, pids, evolved[:, :, [i]])
                        couplings[number] = Coupling(running.mz[[number]], scales, table[None])
                        values[:, :, number] = moved[number].on_nodes_of(grid)[:, :, 0]
                        running.values[number] = couplings[number].evaluate(sided(q))[0]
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
    ensemble = Ensemble(name, grid, running, rule, info, parameters=fitted)
    ensemble.recentre()
    return ensemble
