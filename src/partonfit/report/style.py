"""The look of every figure. Layouts are fixed in inches, as solving for one doubles the cost."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from partonfit.pdfs.plot import plain

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette for colour-blind readers, without its faint yellow."""

GREY = "#777777"
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^v<>PX*"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.borderaxespad": 0.1,
    "xtick.major.pad": 5.5,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "partonfit",
    "pdf.fonttype": 42,
}


def line_style(series: int) -> dict[str, Any]:
    """Tell series apart by their dashes as well as by colour."""
    return {"color": COLOURS[series % len(COLOURS)], "linestyle": _DASHES[series % len(_DASHES)]}


def point_style(series: int) -> dict[str, Any]:
    """Tell series apart by their markers as well as by colour."""
    marker = _MARKERS[series % len(_MARKERS)]
    return {"color": COLOURS[series % len(COLOURS)], "marker": marker, "linestyle": "none"}


def offset(series: int, count: int) -> float:
    """Spread the points of `count` series about a whole number, so that none hides another."""
    return 0.6 * (series - (count - 1) / 2) / count


def panels(
    count: int,
    columns: int = 4,
    size: tuple[float, float] = (2.1, 1.75),
    left: float = 0.8,
    gap: tuple[float, float] = (0.8, 0.58),
) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` axes of one `size`, and room above them for a legend."""
    columns = min(columns, count)
    rows = -(-count // columns)
    width = left + columns * size[0] + (columns - 1) * gap[0] + 0.2
    height = 0.5 + rows * size[1] + (rows - 1) * gap[1] + 0.5
    figure = Figure((width, height))
    axes = []
    for position in range(count):
        row, column = divmod(position, columns)
        x, y = left + column * (size[0] + gap[0]), 0.5 + (rows - 1 - row) * (size[1] + gap[1])
        ax = figure.add_axes((x / width, y / height, size[0] / width, size[1] / height))
        ax.locator_params(nbins=5)
        # Placed labels spare matplotlib from measuring every tick twice.
        ax.xaxis.set_label_coords(0.5, -0.27 / size[1])
        ax.yaxis.set_label_coords((0.3 - (gap[0] if column else left)) / size[0], 0.5)
        axes.append(ax)
    return figure, axes


def legend(figure: Figure, entries: Iterable[tuple[Artist, str]], title: str = "") -> None:
    """Put the legend above the axes. Its labels and title may be users' text."""
    handles, labels = zip(*entries, strict=True)
    names = [shortened(label) for label in labels]
    width = figure.get_figwidth()
    columns = max(1, int(width / (0.6 + 0.07 * max(map(len, names)))))
    # The margin holds two rows; the figure grows for any more.
    extra, height = (
        0.19 * max(0, -(-len(names) // columns) + bool(title) - 2),
        figure.get_figheight(),
    )
    figure.set_figheight(height + extra)
    for ax in figure.axes:
        ax.set_position(ax.get_position().bounds * np.tile([1, height / (height + extra)], 2))
    figure.legend(handles, names, loc="upper center", ncols=columns, title=shortened(title, 90))


def shortened(text: str, length: int = 52) -> str:
    """Return a user's text for a figure, with its middle left out if it is long."""
    half = length // 2
    return plain(text if len(text) <= length else f"{text[:half]}…{text[-half:]}")


def logarithmic(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with cheap labels at its decades."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(ticker.LogLocator(numticks=6))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(_decade)


def scale_to(ax: Axes, which: str, values: np.ndarray) -> None:
    """Make an axis logarithmic if its values are positive and span two decades."""
    if values.min() > 0 and values.max() > 100 * values.min():
        logarithmic(ax, which)


def _decade(value: float, _: object) -> str:
    power = round(np.log10(value))
    if 0 <= power <= 2 or not np.isclose(value, 10.0**power, atol=0):
        return f"{value:g}"
    return f"10{str(power).translate(_SUPERSCRIPTS)}"


def strands(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> Artist:
    """Draw the curves y[curve, point] as one broken line, which is far cheaper than many."""
    pairs = np.array(np.broadcast_arrays(x, y), dtype=float)
    broken = np.pad(pairs, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    return ax.plot(*broken.reshape(2, -1), **style)[0]


def error_bars(ax: Axes, x: np.ndarray, y: np.ndarray, error: np.ndarray, **style: Any) -> Artist:
    """Draw points with vertical error bars, and return the points."""
    ends = np.stack([y - error, y + error], axis=1)
    strands(ax, x[:, None], ends, color=style["color"], linewidth=0.7)
    return ax.plot(x, y, **style)[0]


def limits(values: Sequence[np.ndarray], share: float = 1.0) -> tuple[float, float]:
    """Return a padded range that holds the central `share` of the finite values."""
    flat = np.concatenate([np.ravel(part) for part in values])
    flat = flat[np.isfinite(flat)]
    low, high = np.quantile(flat, [(1 - share) / 2, (1 + share) / 2]) if flat.size else (0, 1)
    pad = 0.08 * (high - low) or 0.1 * abs(high) or 1
    return low - pad, high + pad
