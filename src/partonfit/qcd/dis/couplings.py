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

    def charges(charge: float, isospin: float) -> tuple[float, float, float]:
        return charge, isospin - 2 * charge * settings.sin2tw, isospin

    el, vl, al = charges(0, 0.5) if "neutrino" in observable.beam else charges(-1, -0.5)
    eq, vq, aq = charges(-1 / 3, -0.5) if quark % 2 else charges(2 / 3, 0.5)
    z = q2 / (q2 + settings.mz**2) / (4 * settings.sin2tw * (1 - settings.sin2tw))
    if observable.current == "photon":
        z = np.zeros_like(q2)
    return {
        "VV": (el * eq) ** 2 + 2 * el * vl * z * eq * vq + (vl**2 + al**2) * (z * vq) ** 2,
        "AA": (vl**2 + al**2) * (z * aq) ** 2,
        "VA": 2 * el * al * z * eq * aq + 2 * vl * al * z**2 * vq * aq,
        "AV": 2 * vl * al * z**2 * vq * aq,
    }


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
