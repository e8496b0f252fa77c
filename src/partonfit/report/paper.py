"""Draw figures into files, with matplotlib. Layouts are fixed, as solving for one is slow."""

import io
import warnings
from collections.abc import Generator, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from partonfit.report import style
from partonfit.report.figure import (
    Axis,
    Cells,
    Curve,
    Mark,
    Panel,
    Plot,
    Points,
    Polygon,
    Rule,
    Shade,
)
from partonfit.report.labels import mathtext
from partonfit.support.machine import cores
from partonfit.support.subprocesses import helpers

_INCH, _POINT = 96, 0.75  # Pixels in an inch, and points in a pixel.
_PAGE_WIDTH = 1150
_LEFT, _RIGHT, _TOP, _BOTTOM, _STRIP, _LETTER, _LINE = 68, 14, 24, 44, 62, 6.9, 18
_PANELS_PER_HELPER = 30
"""About as many as are drawn while a process starts."""
_OUTSIDE = "outside the frame"
_MARKERS = dict(zip(style.MARKERS, "osd^P*1", strict=True))
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "lines.scale_dashes": False,
    "lines.solid_capstyle": "butt",
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "legend.borderaxespad": 0.1,
    "xtick.major.pad": 5.5,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "partonfit",
    "pdf.fonttype": 42,
}

Files = dict[str, bytes]
Legend = dict[str, Artist]


def render_all(plots: Sequence[Plot], also: str) -> Generator[Files, None, None]:
    """Yield `rendered` of each. Helpers work from the last figure back, to meet this process."""
    count = min(cores(), sum(len(plot.panels) for plot in plots) // _PANELS_PER_HELPER) - 1
    if count < 1:
        yield from (rendered(plot, also) for plot in plots)
        return
    with helpers(count) as submit:
        jobs = [submit(rendered, plot, also) for plot in reversed(plots)]
        for plot, job in zip(plots, reversed(jobs), strict=True):
            yield rendered(plot, also) if job.cancel() else job.result()


def rendered(plot: Plot, also: str = "svg") -> Files:
    """Return the figure's file in SVG, and in the format `also`."""
    files = {}
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = draw(plot)
        for suffix in {"svg", also}:
            content, undated = io.BytesIO(), {"Date": None} if suffix == "svg" else None
            figure.savefig(content, format=suffix, metadata=undated)
            files[suffix] = content.getvalue()
    return files


def draw(plot: Plot) -> Figure:
    """Return the figure, with its legend above the panels."""
    panels = [panel for panel in plot.panels if panel]
    width, height = plot.size
    left = _LEFT + max(_longest(panel.y.names) for panel in panels)
    turned = max(_longest(panel.x.names) * _crowded(panel.x, width) for panel in panels)
    strip = _STRIP * any(panel.below for panel in panels)
    scale = 70 * any(isinstance(mark, Cells) for panel in panels for mark in panel.marks)
    cell = left + width + _RIGHT + scale, _TOP + height + strip + _BOTTOM + turned
    columns = plot.columns or min(len(panels), max(int(_PAGE_WIDTH // cell[0]), 1))
    rows = -(-len(plot.panels) // columns)

    marks = [m for p in panels for m in (*p.marks, *(p.below.marks if p.below else ()))]
    labels = {getattr(mark, "label", "") for mark in marks} | {_OUTSIDE}
    whole = max(columns * cell[0], 70 + _longest([*labels, plot.note]))
    across = max(int(whole // (70 + _longest(labels))), 1)
    legend_rows = -(-len(labels - {""}) // across) + bool(plot.note)
    size = np.array([whole, rows * cell[1] + _LINE * legend_rows + 6])

    figure, legend = Figure(tuple(size / _INCH)), dict[str, Artist]()

    def frame(x: float, y: float, tall: float) -> Axes:
        ax = figure.add_axes(tuple(np.array([x, y, width, tall]) / np.tile(size, 2)))
        # Placed labels spare matplotlib from measuring every tick twice.
        ax.xaxis.set_label_coords(0.5, -(24 + turned) / tall)
        ax.yaxis.set_label_coords((20 - left) / width, 0.5)
        return ax

    for position, panel in enumerate(plot.panels):
        if panel:
            row, column = divmod(position, columns)
            x, y = column * cell[0] + left, (rows - 1 - row) * cell[1] + _BOTTOM + turned
            lower = frame(x, y, strip) if panel.below else None
            legend |= _panel(panel, frame(x, y + strip, height), lower, width)
    if legend or plot.note:
        names, title = [mathtext(label) for label in legend], mathtext(plot.note)
        figure.legend(legend.values(), names, loc="upper center", ncols=across, title=title)
    # Viewers of SVG misplace a bar that is text, so formulas become outlines.
    for text in figure.findobj(Text):
        if r"$\mathdefault" in text.get_text():
            text.set_path_effects([patheffects.Normal()])
    return figure


def _longest(labels: Any) -> float:
    return _LETTER * max(map(len, labels), default=0)


def _crowded(axis: Axis, width: float) -> bool:
    return _longest(axis.names) * len(axis.names) > width


def _panel(panel: Panel, ax: Axes, lower: Axes | None, width: float) -> Legend:
    ax.set_title(mathtext(panel.title))
    legend = _frame(ax, panel.x, panel.y, panel.marks)
    if lower and panel.below:
        legend |= _frame(lower, panel.x, panel.below.y, panel.below.marks)
        lower.set_xlim(ax.get_xlim())
        lower.locator_params("y", nbins=3)
        ax.set(xlabel="", xticklabels=[])
    if _crowded(panel.x, width):
        ax.tick_params("x", labelrotation=90)
    return legend


def _frame(ax: Axes, x: Axis, y: Axis, marks: Sequence[Mark]) -> Legend:
    ax.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
    legend = {}
    for mark in marks:
        artist = _mark(ax, mark)
        if label := getattr(mark, "label", ""):
            legend[label] = artist
    _axis(ax, "x", x)
    _axis(ax, "y", y)
    room = ax.bbox.height * _INCH / ax.figure.dpi
    shrunk = room / max(0.9 * _longest([y.label]), room)
    ax.yaxis.label.set_fontsize(_STYLE["font.size"] * max(shrunk, 0.6))
    for mark in marks:
        if isinstance(mark, Curve | Points) and (arrowhead := _arrowheads(ax, mark)):
            legend[_OUTSIDE] = arrowhead
    return legend


def _axis(ax: Axes, which: str, axis: Axis) -> None:
    drawn = ax.xaxis if which == "x" else ax.yaxis
    drawn.set_label_text(mathtext(axis.label))
    ends = axis.limits or (ax.get_xlim() if which == "x" else ax.get_ylim())
    if axis.names:
        drawn.set_ticks(range(len(axis.names)), map(mathtext, axis.names))
        last = len(axis.names) - 0.5
        ends = (-0.5, last) if which == "x" else (last, -0.5)
    elif axis.log:
        steps = (1,) if ends[1] > 100 * ends[0] else (1, 3) if ends[1] > 20 * ends[0] else (1, 2, 5)
        drawn.set_major_locator(ticker.LogLocator(subs=steps, numticks=6))
        drawn.set_minor_locator(ticker.NullLocator())
        drawn.set_major_formatter(_power)
    else:
        drawn.set_major_locator(ticker.MaxNLocator(5, steps=(1, 2, 5, 10), integer=axis.integer))
    ax.set(**{f"{which}lim": ends})


def _power(value: float, _: object) -> str:
    if 0.01 <= value < 1e4:
        return f"{value:g}"
    digit, power = f"{value:.0e}".split("e")
    return f"{digit}×10{str(int(power)).translate(_SUPERSCRIPTS)}".removeprefix("1×")


def _stroke(look: style.Look, width: float | None = None) -> dict[str, Any]:
    dashes = (0, [_POINT * length for length in look.dashes]) if look.dashes else "-"
    return {"linestyle": dashes, "linewidth": _POINT * (width or look.width)}


def _fill(look: style.Look) -> dict[str, Any]:
    return {"facecolor": (look.colour, look.opacity), "edgecolor": look.colour} | _stroke(look, 0.6)


def _broken(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Join the lines y[line, point] into one with gaps, which is far cheaper than many."""
    pairs = np.array(np.broadcast_arrays(x, np.atleast_2d(y)), dtype=float)
    return np.pad(pairs, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan).reshape(2, -1)


def _mark(ax: Axes, mark: Mark) -> Artist:
    match mark:
        case Curve(x, y, _, look, band):
            if band:
                ax.fill_between(x, *band, **_fill(look))
            return ax.plot(*_broken(x, y), color=look.colour, **_stroke(look))[0]
        case Points():
            return _points(ax, mark)
        case Shade(x, lower, upper, _, look):
            return ax.fill_between(x, lower, upper, **_fill(look))
        case Polygon(x, y, _, look):
            return ax.fill(x, y, **_fill(look))[0]
        case Rule(x, y, _, look):
            across = ax.axhline if x is None else ax.axvline
            return across(x or y or 0, color=look.colour, zorder=1, **_stroke(look))
        case Cells(values, quantity):
            image = ax.imshow(
                values, "RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none"
            )
            step = 12 / _INCH * ax.figure.dpi / ax.bbox.width
            ax.figure.colorbar(image, ax.inset_axes((1 + step, 0, step, 1)), label=quantity)
            return image


def _points(ax: Axes, points: Points) -> Artist:
    x, y, look = points.x, points.y, points.look
    lines = []
    if points.error is not None:
        ends = y[:, None] + np.outer(points.error, [-1, 1])
        lines = ax.plot(*_broken(x[:, None], ends), color=look.colour, lw=_POINT * look.width / 1.7)
    face = "none" if look.hollow else look.colour
    shape: dict[str, Any] = {
        "marker": _MARKERS[look.marker],
        "ms": _POINT * look.size,
        "mew": 0.6,
        "mfc": face,
    }
    lines += ax.plot(x, y, color=look.colour, linestyle="none", **shape)
    nudge = ScaledTranslation(look.nudge / _INCH, 0, ax.figure.dpi_scale_trans)
    ax.set_xmargin(
        max(ax.get_xmargin(), 0.03 + 1.4 * look.nudge / _INCH * ax.figure.dpi / ax.bbox.width)
    )
    for line in lines:
        line.set_transform(ax.transData + nudge)
    return lines[-1 if look.size else 0]


def _arrowheads(ax: Axes, mark: Curve | Points) -> Artist | None:
    """Point to the values above and below the frame. Along a curve, a few heads are enough."""
    lines = np.vstack([mark.y, *(getattr(mark, "band", None) or ())])
    x, y = (np.ravel(values) for values in np.broadcast_arrays(mark.x, lines))
    place = ax.transLimits.transform(ax.transScale.transform(np.c_[x, y]))
    drawn = None
    for edge, beyond in ((0, place[:, 1] < -1e-6), (1, place[:, 1] > 1 + 1e-6)):
        across = place[beyond & (abs(place[:, 0] - 0.5) <= 0.5), 0]
        if isinstance(mark, Curve):
            across = across[np.unique(np.round(9 * across), return_index=True)[1]]
        if len(across):
            head = Path([(-0.8, 1.2 - 2.4 * edge), (0, 0), (0.8, 1.2 - 2.4 * edge)])
            look: dict[str, Any] = {
                "marker": head,
                "ms": 10,
                "mfc": "none",
                "color": mark.look.colour,
            }
            heights = np.full(len(across), edge)
            (drawn,) = ax.plot(across, heights, ls="none", transform=ax.transAxes, **look)
    return drawn
