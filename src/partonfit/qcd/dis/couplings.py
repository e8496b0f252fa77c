"""Electroweak couplings: with which weight each parton enters a structure function."""

from collections.abc import Iterable

import numpy as np

from partonfit.qcd.dis.observable import Observable
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings

PARTON = dict(zip(PIDS, np.eye(len(PIDS)), strict=True))
"""The unit vector of each parton."""

QUARKS = {
    "total": (1, 2, 3, 4, 5, 6),
    "light": (1, 2, 3),
    **{name: (pid,) for pid, name in enumerate(("down", "up", "strange", "charm", "bottom"), 1)},
}
"""The quarks behind each `Observable.flavour`."""


def conjugate(weights: np.ndarray) -> np.ndarray:
    """Swap quarks and antiquarks in weights[..., parton]."""
    return weights[..., [PIDS.index(pid if abs(pid) > 6 else -pid) for pid in PIDS]]


def singlet(nf: int) -> np.ndarray:
    """Return [parton]: ones for the `nf` lightest quarks and their antiquarks."""
    return np.array([float(abs(pid) <= nf) for pid in PIDS])


def on_nucleus(weights: np.ndarray, proton_fraction: float) -> np.ndarray:
    """Turn weights[point, parton, x] of a mean nucleon's partons into those of the proton's."""
    mirror = [PIDS.index({1: 2, 2: 1, -1: -2, -2: -1}.get(pid, pid)) for pid in PIDS]
    return proton_fraction * weights + (1 - proton_fraction) * weights[:, mirror]


def neutral(
    observable: Observable, quark: int, q2: np.ndarray, settings: TheorySettings
) -> dict[str, np.ndarray]:
    """Return a quark's couplings [point] to the neutral current, by the type of its two vertices.

    VV and AA enter F₂ and F_L; VA and AV enter xF₃.
    """
    (el, vl, al), z = _lepton(observable, q2, settings)
    eq, vq, aq = _quark(quark, settings)
    return {
        "VV": (el * eq) ** 2 + 2 * el * vl * z * eq * vq + (vl**2 + al**2) * (z * vq) ** 2,
        "AA": (vl**2 + al**2) * (z * aq) ** 2,
        "VA": 2 * el * al * z * eq * aq + 2 * vl * al * z**2 * vq * aq,
        "AV": 2 * vl * al * z**2 * vq * aq,
    }


def two_lines(
    observable: Observable, quark: int, nf: int, q2: np.ndarray, settings: TheorySettings
) -> np.ndarray:
    """Return the coupling [point] with one vertex on `quark` and one on a loop of the mean quark.

    Three gluons join the two lines, so the term starts at O(αs³). Its coefficient functions are
    known for vector vertices. The axial ones cancel within each generation.
    """
    (el, vl, al), z = _lepton(observable, q2, settings)
    eq, vq, _ = _quark(quark, settings)
    e, v, _ = np.mean([_quark(other, settings) for other in range(1, nf + 1)], axis=0)
    return el**2 * eq * e + el * vl * z * (eq * v + vq * e) + (vl**2 + al**2) * z**2 * vq * v


Charges = tuple[float, float, float]
"""A fermion's electric charge, and its vector and axial couplings to the Z."""


def _charges(charge: float, isospin: float, settings: TheorySettings) -> Charges:
    return charge, isospin - 2 * charge * settings.sin2tw, isospin


def _quark(quark: int, settings: TheorySettings) -> Charges:
    return _charges(-1 / 3, -0.5, settings) if quark % 2 else _charges(2 / 3, 0.5, settings)


def _lepton(
    observable: Observable, q2: np.ndarray, settings: TheorySettings
) -> tuple[Charges, np.ndarray]:
    """Return the beam's charges, and the Z's propagator [point] over the photon's."""
    charge, isospin = (0, 0.5) if "neutrino" in observable.beam else (-1, -0.5)
    z = q2 / (q2 + settings.mz**2) / (4 * settings.sin2tw * (1 - settings.sin2tw))
    return _charges(charge, isospin, settings), z * (observable.current != "photon")


def born(
    observable: Observable,
    function: str,
    quarks: Iterable[int],
    q2: np.ndarray,
    settings: TheorySettings,
) -> np.ndarray:
    """Return [point, parton]: the weights of xf in massless F₂ or xF₃ at leading order.

    Only `quarks` couple. A charged current belongs to the heavier quark of its vertex.
    """
    antiquark = -1 if function == "xF3" else 1
    weights = np.zeros((len(q2), len(PIDS)))
    for quark in quarks:
        if observable.current != "CC":
            c = neutral(observable, quark, q2, settings)
            strength = c["VA"] + c["AV"] if function == "xF3" else c["VV"] + c["AA"]
            weights += np.outer(strength, PARTON[quark] + antiquark * PARTON[-quark])
            continue
        for partner in range(quark - 1, 0, -2):
            up, down = (partner, quark) if quark % 2 else (quark, partner)
            ckm = settings.ckm[3 * (up // 2 - 1) + down // 2]
            absorbs, anti = (
                (down, up) if observable.beam in ("positron", "neutrino") else (up, down)
            )
            weights += 2 * ckm**2 * (PARTON[absorbs] + antiquark * PARTON[-anti])
    return weights
