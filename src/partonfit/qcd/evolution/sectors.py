"""How the solutions of the singlet, plus, minus and valence sectors act on the partons."""

import numpy as np

from partonfit.qcd.flavours import PIDS

PID = np.array(PIDS)
CONJUGATE = -PID[:, None] == PID
"""[parton, parton]: whether they are a quark and its antiquark."""
GLUON = (PID == 21).astype(float)


def apply(sectors: np.ndarray, nf: int, start: np.ndarray) -> np.ndarray:
    """Apply [a, sector, k, 2, 2] to [k, parton, live]. The photon and inactive quarks stay."""
    parts = (projectors(nf) @ start[:, None]).reshape(len(start), -1, start[0].size)
    evolved = (factors(sectors).swapaxes(0, 1) @ parts).swapaxes(0, 1).reshape(-1, *start.shape)
    return evolved + start * spectators(nf)[:, None]


def projectors(nf: int) -> np.ndarray:
    """Return [term, parton, parton]: the maps that `factors` multiply."""
    active = np.abs(PID) <= nf
    singlet, valence = active.astype(float), active * np.sign(PID)
    light = np.diag(singlet)
    mixing = couplings([singlet, GLUON])
    total_valence = couplings([valence])[0, 0]
    plus = (light + light @ CONJUGATE) / 2 - mixing[0, 0]
    minus = (light - light @ CONJUGATE) / 2 - total_valence
    return np.array([*mixing.reshape(4, 14, 14), plus, minus, total_valence])


def factors(sectors: np.ndarray) -> np.ndarray:
    """Return [a, k, term] from [a, sector, k, 2, 2]."""
    singlet = sectors[:, 0].reshape(len(sectors), -1, 4)
    return np.concatenate([singlet, sectors[:, 1:, :, 0, 0].swapaxes(1, 2)], axis=2)


def spectators(nf: int) -> np.ndarray:
    """Return [parton]: ones for those that QCD does not evolve."""
    return 1 - (np.abs(PID) <= nf) - GLUON


def couplings(combinations: list[np.ndarray]) -> np.ndarray:
    """Return [i, j, parton, parton]: the maps that add combination j to combination i alone."""
    rows = np.array(combinations, dtype=float)
    return np.einsum("ip,jq->ijpq", rows / (rows**2).sum(axis=1, keepdims=True), rows)
