"""The ways to draw one quantity of several sets side by side. The first is the reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from partonfit.pdfs import statistics
from partonfit.pdfs.plot import band
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style

REPLICAS_DRAWN = 30
Entries = list[tuple[Artist, str]]


@dataclass(frozen=True, eq=False)
class Curves:
    """One quantity for every member of one set."""

    name: str
    rule: ErrorRule
    x: np.ndarray
    values: np.ndarray
    """[member, x]"""

    @property
    def central(self) -> np.ndarray:
        return self.rule.central(self.values)

    @property
    def error(self) -> np.ndarray:
        return self.rule.error(self.values)

    @property
    def noise(self) -> tuple[np.ndarray, np.ndarray]:
        """The sampling variances of the mean and of the variance."""
        return statistics.sampling_variances(self.values, self.rule)


def _over(numerator: np.ndarray, denominator: np.ndarray | float) -> np.ndarray:
    return numerator / np.where(denominator == 0, np.nan, denominator)


def bands(ax: Axes, sets: Sequence[Curves], unit: np.ndarray | float = 1.0) -> Entries:
    entries: Entries = []
    for series, c in enumerate(sets):
        line = band(ax, c.x, _over(c.values, unit), c.rule, **style.line_style(series))
        entries.append((line, c.name))
    return entries


def _lines(ax: Axes, sets: Sequence[Curves], values: Sequence[np.ndarray]) -> Entries:
    """Draw `values` for the last of the sets, each in that set's style."""
    first = len(sets) - len(values)
    return [
        (ax.plot(sets[series].x, y, **style.line_style(series))[0], sets[series].name)
        for series, y in enumerate(values, first)
    ]


def _chance(ax: Axes, x: np.ndarray, centre: float, widths: Sequence[np.ndarray]) -> Entries:
    """Shade, for each set after the first, what finite samples of one distribution would give."""
    ax.axhline(centre, color=style.GREY, linewidth=0.6)
    shades = [
        ax.fill_between(
            x,
            centre - width,
            centre + width,
            facecolor=(style.GREY, 0.15),
            edgecolor=style.line_style(series)["color"],
            linewidth=0.4,
        )
        for series, width in enumerate(widths, 1)
        if (width > 0).any()
    ]
    return [(shade, "finite replica samples alone, 1σ") for shade in shades[:1]]


def absolute(ax: Axes, sets: Sequence[Curves]) -> Entries:
    entries = bands(ax, sets)
    only = sets[0]
    if len(sets) == 1 and only.rule.kind == "replicas" and len(only.values) > 1:
        drawn = only.values[1 : 1 + REPLICAS_DRAWN]
        lines = style.strands(ax, only.x, drawn, color=style.GREY, lw=0.3, alpha=0.7, zorder=0)
        entries.append((lines, f"{len(drawn)} replicas"))
    ax.set_ylim(style.limits([c.central + sign * c.error for c in sets for sign in (-1, 1)]))
    return entries


def ratio(ax: Axes, sets: Sequence[Curves]) -> Entries:
    unit = sets[0].central
    entries = bands(ax, sets, unit)
    reach = np.max([_over(abs(c.central - unit) + c.error, abs(unit)) for c in sets], axis=0)
    half = np.clip(3 * np.median(np.nan_to_num(reach, nan=0)), 0.01, 1.5)
    ax.set_ylim(1 - half, 1 + half)
    return entries


def relative_error(ax: Axes, sets: Sequence[Curves]) -> Entries:
    style.logarithmic(ax, "y")
    ax.set_ylim(0.1, 300)
    return _lines(ax, sets, [100 * _over(c.error, abs(c.central)) for c in sets])


def _yardstick(sets: Sequence[Curves]) -> np.ndarray:
    return next((c.error for c in sets if c.error.any()), sets[0].error)


def shift(ax: Axes, sets: Sequence[Curves]) -> Entries:
    first, *others = sets
    unit = _yardstick(sets)
    widths = [_over(np.sqrt(first.noise[0] + c.noise[0]), unit) for c in others]
    shifts = [_over(c.central - first.central, unit) for c in others]
    ax.set_ylim(style.limits([*shifts, np.repeat([-1, 1], len(first.x))], 0.97))
    return _lines(ax, sets, shifts) + _chance(ax, first.x, 0, widths)


def error_ratio(ax: Axes, sets: Sequence[Curves]) -> Entries:
    first, *others = sets
    relative = [_over(c.noise[1], c.error**4) for c in sets]
    widths = [np.sqrt(relative[0] + own) / 2 for own in relative[1:]]
    ratios = [_over(c.error, first.error) for c in others]
    ax.set_ylim(0, max(2, style.limits(ratios, 0.8)[1]))
    return _lines(ax, sets, ratios) + _chance(ax, first.x, 1, widths)


def distance(ax: Axes, sets: Sequence[Curves], which: int) -> Entries:
    first, *others = sets
    values = [
        statistics.distances(first.values, first.rule, c.values, c.rule)[which] for c in others
    ]
    ax.set_ylim(0, max(4, style.limits(values, 0.95)[1]))
    ax.axhline(1, color=style.GREY, linewidth=0.6)
    return _lines(ax, sets, values)


@dataclass(frozen=True)
class View:
    name: str
    draw: Callable[[Axes, Sequence[Curves]], Entries]
    label: str
    """Of the y axis, with {} for the quantity."""
    caption: str
    relative: bool = True
    """Whether it is measured from the first set."""


ABSOLUTE = View("bands", absolute, "{}", "central values with one-sigma bands", relative=False)
RATIO = View("ratio", ratio, "ratio of {}", "bands over the reference's central value")
RELATIVE = View(
    "error", relative_error, "error of {} (%)", "relative one-sigma errors", relative=False
)
SHIFT = View(
    "shift",
    shift,
    "shift of {} / σ",
    "central values minus the reference's, over the error of the first set that has one",
)
ERROR_RATIO = View("error-ratio", error_ratio, "error ratio of {}", "errors over the reference's")
DISTANCES = (
    View(
        "distance",
        partial(distance, which=0),
        "distance of {}",
        "distances of the central values from the reference's, in units of the sampling error; "
        "samples of one distribution lie about 1 apart",
    ),
    View(
        "variance-distance",
        partial(distance, which=1),
        "distance of σ²({})",
        "distances of the variances from the reference's, likewise",
    ),
)


def grid(view: View, quantities: dict[str, list[Curves]], xlabel: str = "x") -> Figure:
    """Draw one panel for each named quantity."""
    figure, axes = style.panels(len(quantities))
    entries: dict[str, Artist] = {}
    for ax, (name, sets) in zip(axes, quantities.items(), strict=True):
        ends = sets[0].x[[0, -1]]
        style.scale_to(ax, "x", ends)
        ax.set(xlim=ends, xlabel=xlabel, ylabel=view.label.format(name))
        entries |= {label: artist for artist, label in view.draw(ax, sets)}
    title = f"reference: {sets[0].name}" if view.relative and len(sets) > 1 else ""
    style.legend(figure, zip(entries.values(), entries, strict=True), title)
    return figure
