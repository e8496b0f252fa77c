"""The Born cross section of a quark and an antiquark, in the G_μ scheme with complex masses."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from partonfit.qcd.settings import TheorySettings

Current = Literal["Z", "W"]
"""Z stands for the photon too."""

Z_WIDTH, W_WIDTH = 2.4952, 2.085
_PICOBARN = 3.893793e8
"""One GeV⁻² in pb."""


@dataclass(frozen=True)
class Electroweak:
    """Pole masses and widths in GeV, and the Fermi constant. They fix every coupling."""

    mz: float
    z_width: float
    mw: float
    w_width: float
    gf: float

    @classmethod
    def of(cls, settings: TheorySettings) -> Self:
        """Convert a theory's masses, which are those of a running width, to the pole's."""

        def pole(mass: float, width: float) -> tuple[float, float]:
            factor = mass / math.sqrt(mass * mass + width * width)
            return mass * factor, width * factor

        return cls(*pole(settings.mz, Z_WIDTH), *pole(settings.mw, W_WIDTH), settings.gf)

    def resonance(self, current: Current) -> tuple[float, float]:
        """Return a boson's mass and width."""
        return (self.mz, self.z_width) if current == "Z" else (self.mw, self.w_width)

    @property
    def sin2(self) -> complex:
        """The squared sine of the weak mixing angle."""
        return 1 - self._pole("W") / self._pole("Z")

    @property
    def alpha(self) -> float:
        """The electromagnetic coupling."""
        return math.sqrt(2) * self.gf * abs(self._pole("W") * self.sin2) / math.pi

    def _pole(self, current: Current) -> complex:
        mass, width = self.resonance(current)
        return mass * complex(mass, -width)

    def born(self, current: Current, mass: np.ndarray) -> np.ndarray:
        """Return [mass, quark type, parity] in pb: the factors of 3/8 (1 + cos²θ) and 3/4 cos θ.

        θ lies between the quark and the lepton, as opposed to their antiparticles. The Z has up
        and down types. The W has one type, without its CKM element.
        """
        propagator = (mass**2 / (mass**2 - self._pole(current)))[:, None, None, None]
        # Amplitudes are [mass, quark type, quark's chirality, lepton's chirality], left first.
        if current == "W":
            amplitudes = propagator * np.array([[[1, 0], [0, 0]]]) / (2 * self.sin2)
        else:
            charges = np.array([2 / 3, -1 / 3])[:, None, None]
            quarks = np.array([[0.5, 0], [-0.5, 0]])[:, :, None] - charges * self.sin2
            leptons = np.array([-0.5, 0]) + self.sin2
            amplitudes = propagator * quarks * leptons / (self.sin2 * (1 - self.sin2)) - charges
        parities = np.array([[[1, 1], [1, 1]], [[1, -1], [-1, 1]]])
        squares = np.einsum("mtql,pql->mtp", np.abs(amplitudes) ** 2, parities)
        return squares * (_PICOBARN * np.pi * self.alpha**2 / (9 * mass**2))[:, None, None]
