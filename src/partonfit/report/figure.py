"""A figure as data. The page draws it in the browser, and `paper` draws it into files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from partonfit.report import style
from partonfit.report.style import Look


@dataclass(frozen=True)
class Axis:
    label: str
    log: bool = False
    limits: tuple[float, float] | None = None
    """By default, the axis holds all the marks. Whatever leaves it gets an arrowhead."""
    names: Sequence[str] = ()
    """Categories, which stand at 0, 1, …: from the left, or from the top."""
    integer: bool = False
    """Whether ticks stand at whole numbers only."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A line through y[point], or several through y[line, point]. NaN leaves a gap."""

    x: np.ndarray
    y: np.ndarray
    label: str = ""
    """Its entry in the legend. Marks with one label are switched on and off together."""
    look: Look = style.BLACK
    band: tuple[np.ndarray, np.ndarray] | None = None
    """The lower and upper edges."""


@dataclass(frozen=True, eq=False)
class Points:
    x: np.ndarray
    y: np.ndarray
    label: str = ""
    look: Look = style.BLACK
    error: np.ndarray | None = None
    """Half the length of each vertical bar."""
    details: Mapping[str, np.ndarray] = field(default_factory=dict)
    """More numbers for each point, to show on hover."""


@dataclass(frozen=True, eq=False)
class Shade:
    """The area between two lines."""

    x: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    label: str = ""
    look: Look = style.GREY


@dataclass(frozen=True, eq=False)
class Polygon:
    x: np.ndarray
    y: np.ndarray
    label: str = ""
    look: Look = style.SOLID


@dataclass(frozen=True, eq=False)
class Rule:
    """A line across the whole panel, at one x or one y."""

    x: float | None = None
    y: float | None = None
    label: str = ""
    look: Look = style.GREY


@dataclass(frozen=True, eq=False)
class Cells:
    """values[row, column] from −1 in blue to 1 in red, for a panel whose axes have names."""

    values: np.ndarray
    quantity: str


Mark = Curve | Points | Shade | Polygon | Rule | Cells


@dataclass(frozen=True)
class Strip:
    """A low frame under a panel, with the same x axis."""

    y: Axis
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    """Later marks cover earlier ones."""
    title: str = ""
    """A panel can be saved alone, so this should give its scale or its bin."""
    below: Strip | None = None


@dataclass(frozen=True)
class Plot:
    name: str
    """The stem of its files, and what a `Link` names."""
    caption: str
    panels: Sequence[Panel | None]
    size: tuple[float, float] = (205, 160)
    """Of each panel's frame, in pixels."""
    note: str = ""
    """Heads the legend, also that of a panel that is saved alone."""
    columns: int | None = None
    """Fixes the grid, in which None leaves a gap. By default, panels flow with the window."""


def axis_for(label: str, values: np.ndarray, span: float = 100) -> Axis:
    """Return an axis that is logarithmic if the values are positive and span this factor."""
    return Axis(label, log=bool(values.min() > 0 and values.max() > span * values.min()))


def histogram(
    heights: np.ndarray, edges: np.ndarray, label: str = "", look: Look = style.SOLID
) -> Shade:
    """Return the filled steps of what `np.histogram` returns."""
    steps = np.repeat(heights, 2)
    return Shade(np.repeat(edges, 2)[1:-1], np.zeros(len(steps)), steps, label, look)


def distribution(label: str, sample: np.ndarray) -> Panel:
    """Return a histogram of one value for each member."""
    counts, edges = np.histogram(sample, bins="sqrt")
    y = Axis("members", limits=(0, 1.1 * counts.max()), integer=True)
    return Panel(Axis(label), y, [histogram(counts, edges)])


def limits(values: Sequence[np.ndarray], share: float = 1.0) -> tuple[float, float]:
    """Return a padded range that holds the central `share` of the finite values."""
    flat = np.concatenate([np.ravel(part) for part in values])
    flat = flat[np.isfinite(flat)]
    low, high = np.quantile(flat, [(1 - share) / 2, (1 + share) / 2]) if flat.size else (0, 1)
    pad = 0.08 * (high - low) or 0.1 * abs(high) or 1
    return float(low - pad), float(high + pad)
