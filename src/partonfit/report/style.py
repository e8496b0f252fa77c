"""How marks look, on screen and on paper. Lengths are in CSS pixels, of which an inch has 96."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

Marker = Literal["circle", "square", "diamond", "triangle", "cross", "star", "wye"]

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette for colour-blind readers, without its faint yellow."""

_DASHES = (
    (),
    (7, 3),
    (1.5, 2.5),
    (8, 3, 1.5, 3),
    (3.5, 3.5),
    (8, 2.5, 1.5, 2.5, 1.5, 2.5),
    (15, 3),
)
MARKERS: tuple[Marker, ...] = get_args(Marker)


@dataclass(frozen=True)
class Look:
    colour: str
    dashes: tuple[float, ...] = ()
    """The lengths of strokes and gaps, in turn."""
    width: float = 1.7
    marker: Marker = "circle"
    size: float = 5.0
    hollow: bool = False
    opacity: float = 0.18
    """Of bands and other filled areas."""
    nudge: float = 0.0
    """How far points move to the right, so that those at one x do not hide each other."""

    def but(self, **changes: Any) -> "Look":
        return replace(self, **changes)


def series(number: int) -> Look:
    """Return a look whose dashes and marker are its own too, so that it is told apart in grey."""
    cycle, place = divmod(number, len(COLOURS))
    marker = MARKERS[(place + cycle) % len(MARKERS)]
    return Look(COLOURS[place], _DASHES[place], marker=marker, hollow=bool(cycle % 2))


BLACK = Look("#000000", width=1.1)
GREY = Look("#777777", width=0.8)
FAINT = Look("#999999", width=0.45)
"""For the many curves of single replicas."""
ONE_SIGMA = Look("#444444", (4, 3), width=0.8)
SOLID = series(0).but(opacity=0.55)
"""For histograms."""


def offset(number: int, count: int) -> float:
    """Spread the points of `count` series about a whole number, so that none hides another."""
    return 0.7 * (number - (count - 1) / 2) / count
