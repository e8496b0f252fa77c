"""The acceptance of a bin: angular moments of the leptons that pass, by mass, rapidity and recoil.

Given the recoil qT/M and the decay angles, the cuts on transverse momenta set a least mass, and
those on pseudorapidities leave an interval of the pair's rapidity. Both are integrated exactly.
A cut starts to act at a root of a quadratic in sin θ, so θ is integrated between these roots.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from partonfit.qcd.drell_yan.bins import Bin, Box
from partonfit.qcd.drell_yan.panels import Panels
from partonfit.qcd.quadrature import gauss

_FIXED_SINES = 1 / np.cosh([0, 0.6, 1.2, 2, 3, 4.5, np.inf])
"""Values of sin θ that always divide the integral, so that no piece spans much rapidity."""
_PAIRS_AT_ONCE = 400


@dataclass(frozen=True)
class MassVariable:
    """A variable in which a resonance is smooth. It falls with the mass, as cuts act from below."""

    peak: float
    width: float

    def of(self, mass: np.ndarray | float) -> np.ndarray:
        return np.arcsinh(np.log(self.peak / mass) * 2 * self.peak / self.width)

    def mass(self, value: np.ndarray) -> np.ndarray:
        return self.peak * np.exp(-np.sinh(value) * self.width / (2 * self.peak))

    def jacobian(self, value: np.ndarray) -> np.ndarray:
        """Return the size of the derivative of ln M²."""
        return np.cosh(value) * self.width / self.peak


@dataclass(frozen=True, eq=False)
class _Pairs:
    """Lepton pairs whose polar angle is still open. Momenta are in units of M/2."""

    recoil: np.ndarray
    """[pair]: qT/M."""
    cosine: np.ndarray
    """[pair]: cos φ, where φ = 0 is the direction of qT."""

    def take(self, index: np.ndarray) -> "_Pairs":
        return _Pairs(self.recoil[index], self.cosine[index])

    @property
    def _quadratic(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """a, b and c in pT² = a sin²θ ± 2b sin θ + c, for the first and the second lepton."""
        along = self.recoil * self.cosine
        return 1 + along**2, along * np.sqrt(1 + self.recoil**2), self.recoil**2

    def momenta(self, sine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each lepton's pT."""
        a, b, c = self._quadratic
        even, odd = a * sine**2 + c, 2 * b * sine
        return np.sqrt(np.abs(even + odd)), np.sqrt(np.abs(even - odd))

    def least_mass(self, bin: Bin, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the mass above which the cuts on transverse momenta pass, and the bin starts."""
        cuts = bin.cuts.pt
        if bin.current == "Z":
            first, second = np.minimum(first, second), np.maximum(first, second)
            cuts = min(cuts), max(cuts)
        least = 2 * np.maximum(cuts[0] / first, cuts[1] / second)
        if bin.cuts.mt:
            mt_over_mass = np.sqrt(np.abs((first + second) ** 2 / 4 - self.recoil**2))
            least = np.maximum(least, bin.cuts.mt / np.maximum(mt_over_mass, 1e-12))
        return np.maximum(least, bin.mass[0] / 2)

    def crossings(self, bin: Bin, box: Box, masses: np.ndarray) -> np.ndarray:
        """Return [pair, crossing]: the ascending θ ≤ π/2 between which the integrand is smooth.

        That includes each θ at which `least_mass` is one of `masses`.
        """
        a, b, c = (values[:, None] for values in self._quadratic)
        sines = [np.tile(_FIXED_SINES, (len(a), 1))]
        # A lepton whose η − y is one of the gaps has pT² = inverse · cos²θ.
        inverse = np.sinh(_rapidity_gaps(box)) ** -2
        sines += _root_sizes(a + inverse, b, c - inverse)
        for pt in sorted(set(bin.cuts.pt) - {0}):
            sines += _root_sizes(a, b, c - (2 * pt / masses) ** 2)
        if 0 < min(bin.cuts.pt) < max(bin.cuts.pt):
            one, two = np.square(bin.cuts.pt)  # Here one lepton's cut takes over from the other's.
            sines += _root_sizes(a, b * (one + two) / (one - two), c)
        if bin.cuts.mt:
            # A fixed transverse mass is an ellipse in the plane of the lepton's pT.
            least, cos2 = (bin.cuts.mt / masses) ** 2, self.cosine[:, None] ** 2
            sines.append((cos2 * (1 + c) / (least + c) + (1 - cos2) / least) ** -0.5)
        return np.arcsin(np.sort(np.minimum(np.hstack(sines), 1), axis=1))


def _root_sizes(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> list[np.ndarray]:
    """Return the absolute values of the roots of a s² + 2b s + c, or 0 where there are none."""
    discriminant = b**2 - a * c
    root, factor = np.sqrt(np.abs(discriminant)), (discriminant > 0) / a
    return [np.abs(b - root) * factor, np.abs(b + root) * factor]


def _rapidity_gaps(box: Box) -> list[float]:
    """List the values of |η − y| at which another edge starts to limit the pair's rapidity."""
    gaps = {abs(eta - y) for eta in (*box.first, *box.second) for y in box.y}
    gaps |= {abs(first - second) / 2 for first in box.first for second in box.second}
    return sorted(gap for gap in gaps if 1e-9 < gap < 20)


def _allowed(
    box: Box, cosine: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the limits that the leptons set on the pair's rapidity, given cos θ and their pT."""
    one, two = np.arcsinh(cosine / first), np.arcsinh(cosine / second)
    low = np.maximum(box.first[0] - one, box.second[0] + two)
    return low, np.minimum(box.first[1] - one, box.second[1] + two)


@dataclass(frozen=True, eq=False)
class Acceptance:
    """The integral over the leptons' angles, for the boxes of a bin that share a rapidity range."""

    bin: Bin
    boxes: list[Box]
    variable: MassVariable
    masses: Panels
    """In `variable`."""
    rapidities: Panels
    azimuths: int
    """The number of nodes in each quadrant."""
    angles: int
    """The number of nodes in θ between two crossings."""

    def moments(self, recoils: np.ndarray) -> np.ndarray:
        """Return [mass, rapidity, moment, recoil], with the weights of both integrals.

        A bin that is blind to the leptons' charges has only the even moments.
        """
        chunks = min(len(recoils), 1 + 2 * self.azimuths * len(recoils) // _PAIRS_AT_ONCE)
        sums = np.concatenate([self._sums(part) for part in np.array_split(recoils, chunks)])
        by_rapidity = self.rapidities.integrals(sums.transpose(2, 3, 1, 4, 5, 0))
        return self.masses.integrals(np.moveaxis(by_rapidity, 0, 2))

    def _sums(self, recoils: np.ndarray) -> np.ndarray:
        """Return [recoil, mass panel, rapidity panel, rapidity's power, mass's power, moment]."""
        azimuth, weights = gauss([0, np.pi / 2, np.pi], self.azimuths)
        pairs = _Pairs(np.repeat(recoils, len(azimuth)), np.tile(np.cos(azimuth), len(recoils)))
        size = self.rapidities.order + 1
        shape = (len(recoils), len(self.masses), len(self.rapidities), size)
        total = np.zeros((math.prod(shape), self.masses.order + 1, 6 - 2 * self.bin.charge_blind))
        for pair, least, ends, moments in self._decays(pairs):
            recoil, turn = np.divmod(pair, len(azimuth))
            mass_panel, mass_powers = self.masses.powers(self.variable.of(least))
            panel, powers = self.rapidities.powers(ends)
            powers *= weights[turn, None, None] / np.pi * [[-1], [1]]
            first = ((recoil * shape[1] + mass_panel)[:, None] * shape[2] + panel) * size
            rows = (first[..., None] + np.arange(size)).ravel()
            starts = np.arange(0, len(rows) + 1, 2 * size)
            summing = sparse.csc_array((powers.ravel(), rows, starts), (len(total), len(pair)))
            values = np.einsum("dp,dm->dpm", mass_powers, moments).reshape(len(pair), -1)
            total += (summing @ values).reshape(total.shape)
        return total.reshape(*shape, *total.shape[1:])

    def _decays(self, pairs: _Pairs) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield, for each node in θ: its pair, least mass, two ends in rapidity, and moments."""
        bin, masses = self.bin, self.variable.mass(self.masses.edges)
        nodes, weights = gauss([0, 1], self.angles)
        hemispheres = [1] if bin.charge_blind else [1, -1]
        for box in self.boxes:
            crossings = pairs.crossings(bin, box, masses)
            pair, piece = np.nonzero(np.diff(crossings) > 1e-12)
            start, end = crossings[pair, piece], crossings[pair, piece + 1]
            pieces, middle = pairs.take(pair), (start + end) / 2
            momenta = pieces.momenta(np.sin(middle))
            passed = pieces.least_mass(bin, *momenta) < masses[0]
            for side in hemispheres:
                low, high = _allowed(box, side * np.cos(middle), *momenta)
                keep = np.flatnonzero(passed & (low < box.y[1]) & (high > box.y[0]))
                if not len(keep):
                    continue
                kept, length = pieces.take(keep), (end - start)[keep]
                theta = start[keep] + length * nodes[:, None]
                sine, nz = np.sin(theta), side * np.cos(theta)
                nx, pt = sine * kept.cosine, kept.momenta(sine)
                low, high = _allowed(box, nz, *pt)
                weight = 3 / 4 / len(hemispheres) * weights[:, None] * length * sine * (low < high)
                x, z = weight * nx, weight * nz
                moments = [weight, x * nx, x * nz, z * nz] + ([] if bin.charge_blind else [x, z])
                yield (
                    np.tile(pair[keep], self.angles),
                    kept.least_mass(bin, *pt).ravel(),
                    np.stack([low, high], -1).reshape(-1, 2),
                    np.stack(moments, -1).reshape(-1, len(moments)),
                )
