"""The region of phase space that one data point covers. Masses and momenta are in GeV."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

from partonfit.qcd.drell_yan.electroweak import Current

Interval = tuple[float, float]
"""Lower and upper edge. If they are equal, the cross section is differential at that value."""

EVERYWHERE: Interval = (-math.inf, math.inf)
_HAIR = 1e-5
"""Half the width of the bin that stands for one value of a variable."""


def widened(interval: Interval) -> Interval:
    """Return an interval, or a very narrow one around a single value."""
    low, high = interval
    return (low - _HAIR, high + _HAIR) if low == high else interval


def both_signs(*intervals: Interval) -> tuple[Interval, ...]:
    """Return the intervals of a variable whose absolute value lies in one of `intervals`."""
    result: list[Interval] = []
    for low, high in intervals:
        result += [(-high, high)] if low == 0 < high else [(-high, -low), (low, high)]
    return tuple(sorted(result))


@dataclass(frozen=True)
class Cuts:
    """Cuts on two leptons: for a W, the charged one and the neutrino; for a Z, in either order."""

    pt: tuple[float, float] = (0.0, 0.0)
    """The least transverse momentum of each."""
    eta: tuple[tuple[Interval, ...], tuple[Interval, ...]] = ((EVERYWHERE,), (EVERYWHERE,))
    """The ranges of pseudorapidity that each may lie in."""
    mt: float = 0.0
    """The least transverse mass of the pair."""


class Box(NamedTuple):
    """A range of the pair's rapidity, and of each lepton's pseudorapidity."""

    y: Interval
    first: Interval
    second: Interval


@dataclass(frozen=True)
class Bin:
    """One cross section, whatever the beams are. The first beam moves to positive rapidity."""

    current: Current
    sqrts: float
    scale: float
    """The renormalisation and factorisation scale."""
    mass: Interval
    y: tuple[Interval, ...] = (EVERYWHERE,)
    """The pair's rapidity in the centre-of-mass frame."""
    eta: tuple[Interval, ...] = (EVERYWHERE,)
    """The first lepton's pseudorapidity. For a Z, that is the negative lepton."""
    cuts: Cuts = Cuts()

    def __str__(self) -> str:
        ranges = {"mass": (self.mass,), "y": self.y, "eta": self.eta}
        return ", ".join(
            f"{name} " + " and ".join(f"{a:g}" if a == b else f"{a:g} to {b:g}" for a, b in parts)
            for name, parts in ranges.items()
            if parts != (EVERYWHERE,)
        )

    @property
    def inclusive(self) -> bool:
        """Whether the leptons may go anywhere."""
        return self.cuts == Cuts() and self.eta == (EVERYWHERE,)

    @property
    def is_point(self) -> bool:
        """Whether it is inclusive, and has one mass and one rapidity."""
        (low, high), *others = self.y
        return self.inclusive and self.mass[0] == self.mass[1] and low == high and not others

    @property
    def charge_blind(self) -> bool:
        """Whether exchanging the leptons changes nothing."""
        return self.inclusive or (self.current == "Z" and self.eta == (EVERYWHERE,))

    @property
    def mirrored(self) -> bool:
        """Whether reversing the beam axis changes nothing, so that half the bin is computed."""
        return all(
            sorted(parts) == sorted((-high, -low) for low, high in parts) and (0, 0) not in parts
            for parts in (self.y, self.eta, *self.cuts.eta)
        )

    @property
    def density(self) -> float:
        """One over the `widened` widths of the variables that have a single value."""
        return (2 * _HAIR) ** -sum(low == high for low, high in (self.mass, self.y[0], self.eta[0]))

    def boxes(self) -> list[Box]:
        """List disjoint boxes that make up the bin, or its forward half if it is `mirrored`."""
        y, eta = (list(map(widened, parts)) for parts in (self.y, self.eta))
        if self.mirrored and self.eta == (EVERYWHERE,):
            y = _overlaps(y, (0, math.inf))
        elif self.mirrored:
            eta = _overlaps(eta, (0, math.inf))
        return [
            Box(rapidity, binned, second)
            for first, second in self._windows()
            for binned in _overlaps(eta, first)
            for rapidity in y
        ]

    def _windows(self) -> list[tuple[Interval, Interval]]:
        """List the disjoint pairs of pseudorapidity ranges that pass the cuts."""
        edges = sorted({edge for parts in self.cuts.eta for part in parts for edge in part})
        first, second = (
            [piece for piece in itertools.pairwise(edges) if _overlaps(list(parts), piece)]
            for parts in self.cuts.eta
        )
        if self.current == "W":
            return list(itertools.product(*self.cuts.eta))
        return sorted({*itertools.product(first, second), *itertools.product(second, first)})


def _overlaps(intervals: list[Interval], other: Interval) -> list[Interval]:
    clipped = [(max(low, other[0]), min(high, other[1])) for low, high in intervals]
    return [(low, high) for low, high in clipped if low < high]
