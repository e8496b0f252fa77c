"""A page of figures and tables: one HTML file that opens offline, and its parts as files."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import jinja2
import numpy as np
from markupsafe import Markup, escape

from partonfit.report.figure import Plot
from partonfit.report.payload import pack
from partonfit.report.style import Look
from partonfit.runs.layout import FIGURES, REPORT_FILE, TABLES
from partonfit.runs.written import Written
from partonfit.support.csvfile import write_csv
from partonfit.support.progress import task

FigureFormat = Literal["svg", "pdf", "png"]

_ROWS_SHOWN = 400
_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("labels.js", "panel.js", "figure.js", "explorer.js", "page.js")
_NUMBER = r"[-−+]?\d+(?:\.\d+)?"
_UNBROKEN = re.compile(
    rf"{_NUMBER}(?:e[-+]\d+)?(?: ± {_NUMBER}(?:e[-+]\d+)?| [GT]eV)|{_NUMBER}e-\d+"
)


class Link(str):
    """A table's cell that leads to the figure named `plot`."""

    plot: str

    def __new__(cls, text: str, plot: str) -> "Link":
        link = super().__new__(cls, text)
        link.plot = plot
        return link


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its file in `tables/`."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    """A table of more than a few hundred rows is offered for download only."""

    @property
    def alignments(self) -> list[str]:
        """Numbers go to the right, unless their column also holds text."""
        columns = zip(*self.rows, strict=True)
        return ["text" if any(isinstance(c, str) for c in cells) else "number" for cells in columns]


@dataclass(frozen=True, eq=False)
class ExploredSet:
    label: str
    look: Look
    values: np.ndarray
    """[quantity, scale, row, x]. The rows are the central value and the error, then the downward
    and upward errors if those differ."""


@dataclass(frozen=True, eq=False)
class Explorer:
    """A figure whose quantity and scale the reader chooses."""

    x: Sequence[float]
    scales: Sequence[float]
    """In GeV."""
    quantities: Sequence[str]
    limits: Sequence[tuple[float, float] | None]
    """For each quantity, if its axis should not follow the values."""
    sets: Sequence[ExploredSet]
    name: str = "explorer"


@dataclass(frozen=True)
class Listing:
    """Text whose lines and spaces are kept."""

    text: str


@dataclass(frozen=True)
class Section:
    """Blocks under a title; a string is a paragraph. A section within another starts folded."""

    title: str
    blocks: Sequence["Block"]


Block = Plot | Explorer | Table | Listing | Section | str
Part = Plot | Explorer | Table


def write_page(
    folder: Path,
    title: str,
    sections: Sequence[Section],
    *,
    description: str = "",
    figure_format: FigureFormat | None = None,
) -> Path:
    """Write `report.html` and `tables/` in `folder`, and return the page's path.

    With a `figure_format`, `figures/` gets every figure in that format and in SVG.
    """
    parts = list(parts_of(sections))
    tables = [part for part in parts if isinstance(part, Table)]
    figures = [part for part in parts if not isinstance(part, Table)]
    stems = _stems(tables) | _stems(figures)
    with Written(folder).replacing() as staged:
        urls = {}
        for table in tables:
            path = staged / TABLES / f"{stems[id(table)]}.csv"
            write_csv(path, table.header, table.rows)
            urls[id(table)] = f"data:text/csv;base64,{base64.b64encode(path.read_bytes()).decode()}"
        if figure_format:
            plots = [figure for figure in figures if isinstance(figure, Plot)]
            _write_figures(staged / FIGURES, plots, stems, figure_format)
        page = _template(stems, urls, figures).render(
            title=title,
            description=description,
            sections=[section for section in sections if section.blocks],
        )
        (staged / REPORT_FILE).write_text(page, encoding="utf-8", errors="replace")
    return folder / REPORT_FILE


def _write_figures(
    folder: Path, plots: Sequence[Plot], stems: dict[int, str], figure_format: FigureFormat
) -> None:
    from partonfit.report.paper import render_all

    folder.mkdir()
    rendered = render_all(plots, figure_format)
    with closing(rendered), task("Drawing the figures", len(plots)) as advance:
        for plot, files in zip(plots, rendered, strict=True):
            for suffix, content in files.items():
                (folder / f"{stems[id(plot)]}.{suffix}").write_bytes(content)
            advance(1)


def _template(
    stems: dict[int, str], urls: dict[int, str], figures: Sequence[Plot | Explorer]
) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "stem": lambda part: stems[id(part)],
        "url": lambda table: urls[id(table)],
        "cell": cell,
        "unbroken": _unbroken,
    }
    scripts = [_d3(), *(_ASSETS / name for name in _SCRIPTS)]
    shared = {
        "anchors": {figure.name: stems[id(figure)] for figure in figures},
        "figures": Markup(pack({stems[id(figure)]: figure for figure in figures})),
        "scripts": [Markup(path.read_text("utf-8")) for path in scripts],
        "rows_shown": _ROWS_SHOWN,
    }
    return environment.get_template("page.html", globals=shared)


def _d3() -> Path:
    """Locate the library D3 in `mpld3`, whose import would bring matplotlib."""
    spec = find_spec("mpld3")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "js/d3.v5.min.js"


def _unbroken(text: str) -> Markup:
    """Keep a number on one line with its error, exponent or unit."""
    return Markup(_UNBROKEN.sub(r'<span class="unbroken">\g<0></span>', str(escape(text))))


def cell(value: Any) -> str:
    """Format a table's entry for reading; its CSV file has every digit."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return f"{value:.3f}" if value == 0 or 0.01 <= abs(float(value)) < 1e5 else f"{value:.2e}"
    return "" if value is None else str(value)


def parts_of(blocks: Sequence[Block]) -> Iterator[Part]:
    """Yield the figures and tables, also those within sections."""
    for block in blocks:
        if isinstance(block, Section):
            yield from parts_of(block.blocks)
        elif isinstance(block, Part):
            yield block


def _stems(parts: Sequence[Part]) -> dict[int, str]:
    """Name files, by the part's id: harmlessly, and distinctly even where case does not count."""
    stems, taken = {}, set()
    for position, part in enumerate(parts):
        stem = re.sub(r"[^\w-]+", "_", part.name, flags=re.ASCII)[:100]
        stems[id(part)] = stem = f"{stem}.{position}" if stem.lower() in taken else stem
        taken.add(stem.lower())
    return stems
