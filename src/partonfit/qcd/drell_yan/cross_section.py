"""A distribution of one boson from two beams, and the partons that each weight multiplies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from partonfit.qcd.drell_yan.bins import Bin
from partonfit.qcd.flavours import PIDS

Boson = Literal["Z", "W+", "W-", "W"]
"""Z includes the photon, and W is the sum of both charges."""

_UP, _DOWN = (2, 4), (1, 3, 5)
_UNIT = dict(zip(PIDS, np.eye(len(PIDS)), strict=True))


@dataclass(frozen=True)
class Beam:
    """A free nucleon, or the mean over those of a nucleus."""

    proton_fraction: float = 1.0
    anti: bool = False

    @property
    def partons(self) -> np.ndarray:
        """[parton, proton's parton]"""
        swapped = {1: 2, 2: 1, -1: -2, -2: -1}
        pids = [-pid if self.anti and abs(pid) <= 6 else pid for pid in PIDS]
        proton = np.array([_UNIT[pid] for pid in pids])
        neutron = np.array([_UNIT[swapped.get(pid, pid)] for pid in pids])
        return self.proton_fraction * proton + (1 - self.proton_fraction) * neutron


@dataclass(frozen=True)
class CrossSection:
    """Bins of one process."""

    boson: Boson
    bins: tuple[Bin, ...]
    factors: tuple[float, ...]
    """[bin]: what takes each bin from pb to the unit of the data, such as one over its width."""
    beams: tuple[Beam, Beam] = (Beam(), Beam())
    quarks: tuple[int, ...] = (*_UP, *_DOWN)
    """The flavours that annihilate, by their particle numbers."""

    def select(self, rows: np.ndarray, times: np.ndarray | float = 1.0) -> "CrossSection":
        """Return some of the bins, each `times` a factor."""
        factors = np.take(self.factors, rows) * times
        return replace(
            self, bins=tuple(self.bins[i] for i in rows), factors=tuple(factors.tolist())
        )

    def luminosities(self, ckm: Sequence[float], *, mirrored: bool) -> np.ndarray:
        """Return [quark type, parity, channel, parton, parton], in terms of a proton's partons.

        The backward half of a `mirrored` bin is its forward half with the beams exchanged.
        """
        bosons = ("W+", "W-") if self.boson == "W" else (self.boson,)
        total = sum(self._channels(boson, ckm) for boson in bosons)
        first, second = (beam.partons for beam in self.beams)
        result = first.T @ total @ second
        return result + second.T @ total @ first if mirrored else result

    def _channels(self, boson: str, ckm: Sequence[float]) -> np.ndarray:
        def annihilation(quark: int, antiquark: int) -> np.ndarray:
            wanted = quark in self.quarks and antiquark in self.quarks
            return wanted * np.outer(_UNIT[quark], _UNIT[-antiquark])

        if boson == "Z":
            pairs = np.array([sum(annihilation(q, q) for q in kind) for kind in (_UP, _DOWN)])
        else:
            mixing = np.reshape(ckm, (3, 3))[:2].ravel() ** 2
            doublets = [(u, d) if boson == "W+" else (d, u) for u in _UP for d in _DOWN]
            pairs = np.tensordot(mixing, [annihilation(*pair) for pair in doublets], 1)[None]
        gluon = _UNIT[21]
        forward, backward = (
            np.stack([p, p.sum(2)[:, :, None] * gluon, gluon[:, None] * p.sum(1)[:, None]], axis=1)
            for p in (pairs, pairs.swapaxes(1, 2))
        )
        # The charged lepton of a W⁺ is the antiparticle.
        odd = backward - forward if boson == "W+" else forward - backward
        return np.stack([forward + backward, odd], axis=1)
