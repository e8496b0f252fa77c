"""What a Drell-Yan experiment measures, as a card describes it. Masses and momenta are in GeV."""

import itertools
import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from partonfit.qcd.dis.observable import TARGETS
from partonfit.qcd.drell_yan.bins import EVERYWHERE, Bin, Cuts, Interval, both_signs
from partonfit.qcd.drell_yan.cross_section import Beam, Boson, CrossSection
from partonfit.qcd.drell_yan.electroweak import Current
from partonfit.support.schema import Settings

MAX_BINS = 2000
_LIGHTEST_W = 10.0
"""Where the mass of a W starts, unless the card says otherwise."""
_RESONANCES = {"Z": 91.19, "W": 80.38}
_LIGHTEST = 1.0

Energy = Annotated[float, Field(gt=_LIGHTEST, le=1e6)]
Edges = float | Annotated[tuple[float, ...], Field(min_length=2, max_length=MAX_BINS + 1)]
Window = tuple[NonNegativeFloat, PositiveFloat]
Windows = PositiveFloat | Window | Annotated[tuple[Window, ...], Field(min_length=1, max_length=4)]
Variable = Literal["mass", "y", "abs_y", "eta", "abs_eta"]
Hadron = (
    Literal["proton", "antiproton", "neutron", "deuteron", "iron", "lead"]
    | tuple[NonNegativeFloat, PositiveFloat]
)


def _require_ascending(name: str, values: tuple[float, ...]) -> None:
    if any(low >= high for low, high in itertools.pairwise(values)):
        raise ValueError(f"{name} must ascend, but is {list(values)}")


def _ranges(windows: Windows) -> list[Interval]:
    if not isinstance(windows, tuple):
        return [(0.0, windows)]
    return list(windows) if isinstance(windows[0], tuple) else [windows]  # type: ignore[arg-type,list-item]


class LeptonCuts(Settings):
    """The fiducial region of a Drell-Yan measurement."""

    mass: tuple[Annotated[float, Field(ge=_LIGHTEST)], PositiveFloat] | None = None
    """The range of the pair's mass. Without it or bins in mass, a W counts from 10 GeV up."""
    pt: NonNegativeFloat | tuple[NonNegativeFloat, NonNegativeFloat] = 0.0
    """The least pT of each charged lepton, or for a Z that of the harder and the softer one."""
    abs_eta: Windows | None = None
    """The largest |η| of each charged lepton, or its range, or a list of ranges."""
    other_abs_eta: Windows | None = None
    """For a Z: the same for one of the leptons, while `abs_eta` holds for the other."""
    eta: tuple[float, float] | None = None
    """The range of η of each charged lepton, for a detector on one side."""
    missing_pt: NonNegativeFloat = 0.0
    """For a W: the least pT of the neutrino."""
    mt: NonNegativeFloat = 0.0
    """For a W: the least transverse mass."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for name in ("mass", "eta"):
            _require_ascending(name, getattr(self, name) or ())
        for name in ("abs_eta", "other_abs_eta"):
            if windows := getattr(self, name):
                _require_ascending(name, sum(_ranges(windows), ()))
        if self.eta and self.abs_eta:
            raise ValueError("give eta or abs_eta, not both")
        if self.other_abs_eta and not self.abs_eta:
            raise ValueError("other_abs_eta needs abs_eta, for the first lepton")
        return self

    def of(self, current: Current) -> Cuts:
        """Return the cuts on each of a boson's two leptons."""
        eta = both_signs(*_ranges(self.abs_eta)) if self.abs_eta else (self.eta or EVERYWHERE,)
        if current == "W":
            if isinstance(self.pt, tuple) or self.other_abs_eta:
                raise ValueError("a W has one charged lepton: give one pt, and no other_abs_eta")
            return Cuts((self.pt, self.missing_pt), (eta, (EVERYWHERE,)), self.mt)
        if self.missing_pt or self.mt:
            raise ValueError("a Z has no neutrino: remove the cuts missing_pt and mt")
        other = both_signs(*_ranges(self.other_abs_eta)) if self.other_abs_eta else eta
        return Cuts(self.pt if isinstance(self.pt, tuple) else (self.pt, self.pt), (eta, other))


class Binning(Settings):
    """Bins by their edges. One number asks for the differential cross section at that value.

    With several variables there is a bin for each combination, and the mass changes slowest.
    """

    mass: Edges | None = None
    """The pair's mass."""
    y: Edges | None = None
    """The pair's rapidity in the centre-of-mass frame, positive along the first beam."""
    abs_y: Edges | None = None
    """Its absolute value: a bin holds both signs."""
    eta: Edges | None = None
    """The pseudorapidity of the charged lepton, or for a Z of the negative one."""
    abs_eta: Edges | None = None
    """Its absolute value: a bin holds both signs."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for name, least in (("mass", _LIGHTEST), ("abs_y", 0), ("abs_eta", 0)):
            if any(low < least for low, _ in self.intervals.get(name, [])):
                raise ValueError(f"{name} must not be below {least:g}")
        for name, edges in self:
            _require_ascending(name, edges if isinstance(edges, tuple) else ())
            if {name, f"abs_{name}"} <= set(self.intervals):
                raise ValueError(f"give {name} or abs_{name}, not both")
        return self

    @property
    def intervals(self) -> dict[str, list[Interval]]:
        """The intervals of each variable that is binned."""
        return {
            name: list(itertools.pairwise(edges if isinstance(edges, tuple) else (edges, edges)))
            for name, edges in self
            if edges is not None
        }


class Denominator(Settings):
    """The keys in which the denominator of a ratio differs from its numerator."""

    boson: Boson | None = None
    """Its boson."""
    sqrts: Energy | None = None
    """Its energy."""
    beams: tuple[Hadron, Hadron] | None = None
    """Its beams."""
    cuts: LeptonCuts | None = None
    """All its cuts."""
    bins: Binning | tuple[Binning, ...] | None = None
    """Its bins: as many, or one. `{}` is the whole fiducial region."""


class DrellYan(Settings):
    """A Drell-Yan cross section in pb per nucleon pair, or a ratio of two, at NLO in QCD."""

    kind: Literal["drell_yan"] = "drell_yan"
    """Selects this observable."""
    boson: Boson
    """`Z` includes the photon, and `W` sums both charges. Each decays to one flavour of lepton."""
    sqrts: Energy
    """The centre-of-mass energy of two nucleons."""
    beams: tuple[Hadron, Hadron] = ("proton", "proton")
    """Each is a name or [Z, A]. Nuclei are free protons and neutrons."""
    cuts: LeptonCuts = LeptonCuts()
    """The fiducial region."""
    bins: Binning | tuple[Binning, ...] = Binning()
    """The bins, or a list of such blocks, in the order of the data. By default, one for all."""
    per_width: bool | tuple[Variable, ...] = True
    """Divide each bin by its widths: in all binned variables, in none, or in those listed."""
    scale: Annotated[float, Field(ge=_LIGHTEST)] | Literal["centre"] | None = None
    """The central scale, or `centre` for the middle of each bin's masses. By default it is the
    boson's mass if the bin holds that, and else the middle of the bin's first octave."""
    asymmetry: bool = False
    """For the boson `W`: predict (W⁺ − W⁻)/(W⁺ + W⁻)."""
    divided_by: Denominator | None = None
    """Predict a ratio to the cross section that differs in these keys."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.asymmetry and (self.boson != "W" or self.divided_by):
            raise ValueError("asymmetry needs the boson W, and no divided_by")
        binned = {name for block in self._blocks for name in block.intervals}
        if isinstance(self.per_width, tuple) and (unknown := set(self.per_width) - binned):
            raise ValueError(f"per_width names {min(unknown)}, which has no bins")
        first, *others = self.operands()
        if self.divided_by and first == others[0]:
            raise ValueError("divided_by must differ from the numerator in some key")
        if others and len(others[0].bins) not in (1, len(first.bins)):
            raise ValueError(f"divided_by has {len(others[0].bins)} bins, not {len(first.bins)}")
        return self

    @property
    def operation(self) -> str:
        """How `operands` combine, by the name that FK tables use."""
        return "ASY" if self.asymmetry else "RATIO" if self.divided_by else "NULL"

    def operands(self) -> list[CrossSection]:
        """List the one or two cross sections that make up the observable."""
        changes: list[dict] = [{}]
        if self.asymmetry:
            changes = [{"boson": "W+"}, {"boson": "W-"}]
        elif self.divided_by:
            changes.append({key: value for key, value in self.divided_by if value is not None})
        return [self.model_copy(update=change)._cross_section() for change in changes]

    @property
    def _blocks(self) -> tuple[Binning, ...]:
        return self.bins if isinstance(self.bins, tuple) else (self.bins,)

    def ranges(self) -> list[dict[str, Interval]]:
        """List each bin's interval in each of its variables."""
        blocks = [block.intervals for block in self._blocks]
        if not 0 < (count := sum(math.prod(map(len, b.values())) for b in blocks)) <= MAX_BINS:
            raise ValueError(f"there are {count} bins, but there must be 1 to {MAX_BINS}")
        return [
            dict(zip(block, intervals, strict=True))
            for block in blocks
            for intervals in itertools.product(*block.values())
        ]

    def edges(self) -> dict[str, np.ndarray]:
        """Return [lower and upper, bin] for each variable; NaN where a bin does not limit it."""
        ranges = self.ranges()
        return {
            name: np.array([each.get(name, (np.nan, np.nan)) for each in ranges]).T
            for name in dict.fromkeys(name for each in ranges for name in each)
        }

    def _cross_section(self) -> CrossSection:
        ranges = self.ranges()
        first, second = map(_beam, self.beams)
        factors = tuple(1 / self._width(each) for each in ranges)
        return CrossSection(self.boson, tuple(map(self._bin, ranges)), factors, (first, second))

    def _width(self, ranges: dict[str, Interval]) -> float:
        per = self.per_width if isinstance(self.per_width, tuple) else [*ranges] * self.per_width
        return math.prod(high - low or 1 for name, (low, high) in ranges.items() if name in per)

    def _bin(self, ranges: dict[str, Interval]) -> Bin:
        current: Current = "Z" if self.boson == "Z" else "W"
        y, eta = (
            both_signs(ranges[f"abs_{name}"])
            if f"abs_{name}" in ranges
            else (ranges.get(name, EVERYWHERE),)
            for name in ("y", "eta")
        )
        mass = self._mass(ranges.get("mass"))
        scale = self._scale(mass, _RESONANCES[current])
        return Bin(current, self.sqrts, scale, mass, y, eta, self.cuts.of(current))

    def _mass(self, binned: Interval | None) -> Interval:
        if not (binned and self.cuts.mass):
            if self.boson == "Z" and not (binned or self.cuts.mass):
                raise ValueError("the boson Z needs a range of mass, in cuts or in bins")
            return binned or self.cuts.mass or (_LIGHTEST_W, self.sqrts)
        low, high = max(binned[0], self.cuts.mass[0]), min(binned[1], self.cuts.mass[1])
        if low > high or (low == high and binned[0] < binned[1]):
            raise ValueError(f"the bin of mass {list(binned)} lies outside the cut on mass")
        return low, high

    def _scale(self, mass: Interval, resonance: float) -> float:
        low, high = mass
        if self.scale == "centre":
            return (low + high) / 2
        return self.scale or (
            resonance if low < resonance < high else (low + min(high, 2 * low)) / 2
        )


def _beam(hadron: Hadron) -> Beam:
    if hadron == "antiproton":
        return Beam(anti=True)
    protons, nucleons = TARGETS[hadron] if isinstance(hadron, str) else hadron
    if protons > nucleons:
        raise ValueError(f"a nucleus is [Z, A] with Z ≤ A, not {list(hadron)}")
    return Beam(protons / nucleons)
