"""What a DIS experiment measures, as a combination of F₂, F_L and xF₃."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.support.schema import Settings

TARGETS = {
    "proton": (1.0, 1.0),
    "neutron": (0.0, 1.0),
    "deuteron": (1.0, 2.0),
    "iron": (23.403, 49.618),  # NuTeV's steel.
    "lead": (82.0, 208.0),
}
STRUCTURE_FUNCTIONS = ("F2", "FL", "xF3")

_GEV_TO_CM2 = 3.893793e10
"""One GeV⁻² in units of 10⁻³⁸ cm²."""


class Observable(Settings):
    """An inclusive or heavy-flavour DIS observable, per nucleon, for an unpolarised beam."""

    kind: Literal["F2", "FL", "xF3", "reduced", "neutrino", "dimuon"] = "F2"
    """A structure function, or a cross section as HERA, CHORUS or NuTeV normalise theirs."""
    current: Literal["NC", "CC", "photon"] = "NC"
    """The exchanged bosons: photon and Z, W, or the photon alone."""
    beam: Literal["electron", "positron", "averaged", "neutrino", "antineutrino"] = "electron"
    """The lepton. Muons count as electrons; `averaged` is the mean of both charges."""
    target: (
        Literal["proton", "neutron", "deuteron", "iron", "lead"]
        | tuple[NonNegativeFloat, PositiveFloat]
    ) = "proton"
    """A name or [Z, A]. Nuclei are free protons and neutrons."""
    flavour: Literal["total", "light", "down", "up", "strange", "charm", "bottom"] = "total"
    """The quarks that couple to the boson."""
    tmc: bool = True
    """Apply target-mass corrections, if the theory has them."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.proton_fraction > 1:
            raise ValueError(f"target is [Z, A] with Z ≤ A, not {list(self.target)}")
        if self.current == "CC" and self.beam == "averaged":
            raise ValueError("current CC needs one beam, not averaged")
        if self.current == "CC" and self.flavour in ("down", "up", "strange"):
            raise ValueError("current CC needs the flavour total, light, charm or bottom")
        if self.current == "photon" and "neutrino" in self.beam:
            raise ValueError("neutrinos do not couple to the photon: set current to NC or CC")
        if self.kind in ("neutrino", "dimuon") and self.current != "CC":
            raise ValueError(f"kind {self.kind} needs current CC")
        return self

    @property
    def proton_fraction(self) -> float:
        """Z/A."""
        z, a = TARGETS[self.target] if isinstance(self.target, str) else self.target
        return z / a

    @property
    def needs_y(self) -> bool:
        """Whether the value depends on the inelasticity."""
        return self.kind not in STRUCTURE_FUNCTIONS


@dataclass(frozen=True, eq=False)
class Points:
    """Kinematics, each [point], with Q² in GeV². Structure functions ignore y."""

    x: np.ndarray
    q2: np.ndarray
    y: np.ndarray

    def __post_init__(self) -> None:
        x, q2, y = self.x, self.q2, self.y
        good = (x > 0) & (x < 1) & (q2 > 0) & np.isfinite(q2) & (y >= 0) & (y <= 1)
        if not good.all():
            i = good.argmin()
            raise PartonfitError(
                f"DIS needs 0 < x < 1, Q² > 0 and 0 ≤ y ≤ 1, but a point has x = {x[i]:g}, "
                f"Q² = {q2[i]:g} and y = {y[i]:g}. Correct it or cut it."
            )

    def select(self, keep: np.ndarray) -> "Points":
        """Return the points that a mask or a list of positions keeps."""
        return Points(self.x[keep], self.q2[keep], self.y[keep])


def mixture(observable: Observable, points: Points, settings: TheorySettings) -> np.ndarray:
    """Return [structure function, point]: the factors of F₂, F_L and xF₃ in the observable."""
    x, q2, y = points.x, points.q2, points.y
    if not observable.needs_y:
        return np.outer(np.equal(STRUCTURE_FUNCTIONS, observable.kind), np.ones_like(x))
    sign = {"electron": 1, "neutrino": 1, "averaged": 0}.get(observable.beam, -1)
    factors = np.array([1 + (1 - y) ** 2, -(y**2), sign * (1 - (1 - y) ** 2)])
    if observable.kind == "reduced":
        return factors / (4 if observable.current == "CC" else factors[0])
    factors[0] -= 2 * (settings.mp * x * y) ** 2 / q2
    total = _GEV_TO_CM2 * settings.gf**2 * settings.mp / (2 * np.pi)
    return (50 if observable.kind == "dimuon" else total) * factors / (1 + q2 / settings.mw**2) ** 2
