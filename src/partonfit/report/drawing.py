"""From figures to the bytes of their files, on several cores."""

import io
import re
import warnings
from collections.abc import Callable, Generator, Sequence
from typing import Literal

import matplotlib.style
from matplotlib.figure import Figure

from partonfit.report.style import STYLE
from partonfit.support.machine import cores
from partonfit.support.subprocesses import helpers

FigureFormat = Literal["svg", "pdf", "png"]
Draw = Callable[[], Figure]
"""It may be sent to another process, so it should hold no more than it draws."""
Files = dict[str, bytes]

_FIGURES_PER_HELPER = 12
"""About as many as are drawn while a process starts."""
# Coordinates finer than a hundredth of a point are a quarter of an SVG file. Text is kept.
_SURPLUS_DIGITS = re.compile(r"(<text(?s:.*?)</text>)|\d(?<=\.\d\d\d)\d*")


def rendered(draw: Draw, also: FigureFormat) -> Files:
    """Return the figure's file in SVG, and in the format `also`."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser supplies the glyphs.
        figure, svg, other = draw(), io.StringIO(), io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
        if also != "svg":
            figure.savefig(other, format=also)
    return {also: other.getvalue(), "svg": _SURPLUS_DIGITS.sub(r"\1", svg.getvalue()).encode()}


def render_all(draws: Sequence[Draw], also: FigureFormat) -> Generator[Files, None, None]:
    """Yield `rendered` of each. Helpers work from the last figure back, to meet this process."""
    count = min(cores(), len(draws) // _FIGURES_PER_HELPER) - 1
    if count < 1:
        yield from (rendered(draw, also) for draw in draws)
        return
    with helpers(count) as submit:
        jobs = [submit(rendered, draw, also) for draw in reversed(draws)]
        for draw, job in zip(draws, reversed(jobs), strict=True):
            yield rendered(draw, also) if job.cancel() else job.result()
