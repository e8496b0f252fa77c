"""The ways to draw one quantity of several sets side by side. The first is the reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from partonfit.pdfs import statistics
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style
from partonfit.report.figure import Axis, Curve, Mark, Panel, Rule, Shade, axis_for, limits
from partonfit.report.labels import shortened

REPLICAS_DRAWN = 30
FEW_REPLICAS = 50
"""The spread of fewer replicas is itself uncertain by more than a tenth."""

Drawn = tuple[list[Mark], Axis]
"""A panel's marks, and its y axis."""


def set_label(name: str, rule: ErrorRule, members: int) -> str:
    """Return a set's entry in a legend, which warns of an error from few replicas."""
    count = members - 1 - rule.extra
    few = rule.kind == "replicas" and 0 < count < FEW_REPLICAS
    return shortened(name) + f" (error from only {count} replica{'s' * (count > 1)})" * few


@dataclass(frozen=True, eq=False)
class Curves:
    """One quantity for every member of one set."""

    name: str
    rule: ErrorRule
    x: np.ndarray
    values: np.ndarray
    """[member, x]"""

    @property
    def label(self) -> str:
        return set_label(self.name, self.rule, len(self.values))

    @cached_property
    def central(self) -> np.ndarray:
        return self.rule.central(self.values)

    @cached_property
    def error(self) -> np.ndarray:
        return self.rule.error(self.values)

    @cached_property
    def noise(self) -> tuple[np.ndarray, np.ndarray]:
        """The sampling variances of the mean and of the variance."""
        return statistics.sampling_variances(self.values, self.rule)


def band(x: np.ndarray, values: np.ndarray, rule: ErrorRule, label: str, look: style.Look) -> Curve:
    """Return the centre and one-sigma band of values[member, x]."""
    central, (down, up) = rule.central(values), rule.asymmetric(values)
    return Curve(
        x, central, label, look, (central - down, central + up) if len(values) > 1 else None
    )


def over(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    """Divide, with NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def _bands(sets: Sequence[Curves], unit: np.ndarray | float = 1.0) -> list[Mark]:
    return [
        band(c.x, over(c.values, unit), c.rule, c.label, style.series(number))
        for number, c in enumerate(sets)
    ]


def _lines(sets: Sequence[Curves], values: Sequence[np.ndarray]) -> list[Mark]:
    """Draw `values` for the last of the sets, each in that set's look."""
    return [
        Curve(sets[number].x, y, sets[number].label, style.series(number))
        for number, y in enumerate(values, len(sets) - len(values))
    ]


def _chance(x: np.ndarray, centre: float, widths: Sequence[np.ndarray]) -> list[Mark]:
    """Shade, for each set after the first, what finite samples of one distribution would give."""
    label, look = "finite replica samples alone, 1σ", style.FAINT.but(opacity=0.15)
    shades = [Shade(x, centre - w, centre + w, label, look) for w in widths if (w > 0).any()]
    return [*shades, Rule(y=centre)]


def bands(sets: Sequence[Curves], label: str) -> Drawn:
    return _bands(sets), Axis(label)


def absolute(sets: Sequence[Curves], label: str) -> Drawn:
    marks, only = _bands(sets), sets[0]
    if len(sets) == 1 and only.rule.kind == "replicas" and len(only.values) > 1:
        drawn = only.values[1 : len(only.values) - only.rule.extra][:REPLICAS_DRAWN]
        marks.insert(0, Curve(only.x, drawn, f"{len(drawn)} replicas", style.FAINT))
    edges = [c.central + sign * c.error for c in sets for sign in (-1, 1)]
    return marks, Axis(label, limits=limits(edges))


def logarithmic(sets: Sequence[Curves], label: str) -> Drawn:
    return _bands(sets), Axis(label, log=any((c.central > 0).any() for c in sets))


def ratio(sets: Sequence[Curves], label: str) -> Drawn:
    unit = sets[0].central
    reach = np.max([over(abs(c.central - unit) + c.error, abs(unit)) for c in sets], axis=0)
    half = float(np.clip(3 * np.median(np.nan_to_num(reach, nan=0)), 0.01, 1.5))
    return _bands(sets, unit), Axis(label, limits=(1 - half, 1 + half))


def relative_error(sets: Sequence[Curves], label: str) -> Drawn:
    errors = [100 * over(np.where(c.error > 0, c.error, np.nan), abs(c.central)) for c in sets]
    return _lines(sets, errors), Axis(label, log=True, limits=(0.1, 300))


def difference(sets: Sequence[Curves], label: str) -> Drawn:
    first, *others = sets
    units = [np.hypot(first.error, c.error) for c in others]
    pairs = list(zip(others, units, strict=True))
    widths = [over(np.sqrt(first.noise[0] + c.noise[0]), unit) for c, unit in pairs]
    pulls = [over(c.central - first.central, unit) for c, unit in pairs]
    half = max(2, *map(abs, limits(pulls, 0.97)))
    marks = [*_chance(first.x, 0, widths), *one_sigma(), *_lines(sets, pulls)]
    return marks, Axis(label, limits=(-half, half))


def one_sigma() -> list[Mark]:
    """Return the lines at ±1."""
    return [Rule(y=y, label="±1σ", look=style.ONE_SIGMA) for y in (-1, 1)]


def error_ratio(sets: Sequence[Curves], label: str) -> Drawn:
    first, *others = sets
    relative = [over(c.noise[1], c.error**4) for c in sets]
    widths = [np.sqrt(relative[0] + own) / 2 for own in relative[1:]]
    ratios = [over(c.error, first.error) for c in others]
    marks = _chance(first.x, 1, widths) + _lines(sets, ratios)
    return marks, Axis(label, limits=(0, max(2, limits(ratios, 0.8)[1])))


def distance(sets: Sequence[Curves], label: str, which: int) -> Drawn:
    first, *others = sets
    values = [
        statistics.distances(first.values, first.rule, c.values, c.rule)[which] for c in others
    ]
    axis = Axis(label, limits=(0, max(4, limits(values, 0.95)[1])))
    return [Rule(y=1), *_lines(sets, values)], axis


@dataclass(frozen=True)
class View:
    name: str
    draw: Callable[[Sequence[Curves], str], Drawn]
    label: str
    """Of the y axis, with {} for the quantity."""
    caption: str
    relative: bool = True
    """Whether it is measured from the first set."""

    def note(self, names: Sequence[str]) -> str:
        """Return the head of the legend, for sets of these names."""
        return f"reference: {shortened(names[0])}" if self.relative and len(names) > 1 else ""


ABSOLUTE = View("bands", absolute, "{}", "central values with one-sigma bands", relative=False)
RATIO = View("ratio", ratio, "ratio of {}", "bands over the reference's central value")
RELATIVE = View(
    "error", relative_error, "error of {} (%)", "relative one-sigma errors", relative=False
)
DIFFERENCE = View(
    "shift",
    difference,
    "difference of {} / σ of both",
    "central values minus the reference's, over both sets' errors in quadrature",
)
ERROR_RATIO = View("error-ratio", error_ratio, "error ratio of {}", "errors over the reference's")
DISTANCES = (
    View(
        "distance",
        partial(distance, which=0),
        "distance of {}",
        "distances of the central values from the reference's, in units of the sampling error; "
        "samples of one distribution lie about 1 apart, and a distance is not a number of σ",
    ),
    View(
        "variance-distance",
        partial(distance, which=1),
        "distance of σ²({})",
        "distances of the variances from the reference's, likewise",
    ),
)


def grid(
    view: View, quantities: Mapping[str, Sequence[Curves]], xlabel: str = "x", title: str = ""
) -> list[Panel]:
    """Return one panel for each named quantity."""
    panels = []
    for name, sets in quantities.items():
        ends = sets[0].x[[0, -1]]
        marks, y = view.draw(sets, view.label.format(name))
        x = Axis(xlabel, axis_for(xlabel, ends).log, (float(ends[0]), float(ends[1])))
        panels.append(Panel(x, y, marks, title))
    return panels
