"""A page of figures and tables: one HTML file that opens offline, and each part as a file."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from partonfit.report.drawing import Draw, FigureFormat, render_all
from partonfit.runs.layout import FIGURES, REPORT_FILE, TABLES
from partonfit.runs.written import Written
from partonfit.support.csvfile import write_csv
from partonfit.support.progress import task

_ROWS_SHOWN = 400


@dataclass(frozen=True)
class Plot:
    name: str
    """The stem of its file in `figures/`."""
    caption: str
    draw: Draw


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


@dataclass(frozen=True)
class Listing:
    """Text whose lines and spaces are kept."""

    text: str


@dataclass(frozen=True)
class Section:
    """Blocks under a title; a string is a paragraph. A section within another starts folded."""

    title: str
    blocks: Sequence["Block"]


Block = Plot | Table | Listing | Section | str


def write_page(
    folder: Path,
    title: str,
    sections: Sequence[Section],
    *,
    description: str = "",
    figure_format: FigureFormat = "svg",
) -> Path:
    """Write `report.html`, `figures/` and `tables/` in `folder`, and return the page's path."""
    with Written(folder).replacing() as staged:
        files = _write_parts(staged, list(_parts(sections)), figure_format)
        page = _page(title, description, sections, files)
        (staged / REPORT_FILE).write_text(page, encoding="utf-8", errors="replace")
    return folder / REPORT_FILE


def _write_parts(
    folder: Path, parts: Sequence[Plot | Table], figure_format: FigureFormat
) -> dict[int, dict[str, str]]:
    """Write each part's files. Return their names and contents for the page, by the part's id."""
    files: dict[int, dict[str, str]] = {}
    figures = render_all([part.draw for part in parts if isinstance(part, Plot)], figure_format)
    with closing(figures), task("Drawing the report", len(parts)) as advance:
        for part, path in zip(parts, _paths(folder, parts), strict=True):
            if isinstance(part, Plot):
                path.parent.mkdir(parents=True, exist_ok=True)
                for suffix, content in next(figures).items():
                    path.with_suffix(f".{suffix}").write_bytes(content)
            else:
                write_csv(path, part.header, part.rows)
            kind = "image/svg+xml" if isinstance(part, Plot) else "text/csv"
            encoded = base64.b64encode(path.read_bytes()).decode()
            files[id(part)] = {"name": path.name, "url": f"data:{kind};base64,{encoded}"}
            advance(1)
    return files


def _page(
    title: str, description: str, sections: Sequence[Section], files: dict[int, dict[str, str]]
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("partonfit.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "file": lambda part: files[id(part)],
        "cell": cell,
    }
    return environment.get_template("page.html").render(
        title=title,
        description=description,
        sections=[section for section in sections if section.blocks],
        rows_shown=_ROWS_SHOWN,
    )


def cell(value: Any) -> str:
    """Format a table's entry for reading; its CSV file has every digit."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return ""
        return f"{value:.3f}" if value == 0 or 0.01 <= abs(float(value)) < 1e5 else f"{value:.2e}"
    return "" if value is None else str(value)


def _parts(blocks: Sequence[Block]) -> Iterator[Plot | Table]:
    for block in blocks:
        if isinstance(block, Section):
            yield from _parts(block.blocks)
        elif isinstance(block, Plot | Table):
            yield block


def _paths(folder: Path, parts: Sequence[Plot | Table]) -> list[Path]:
    """Give files names that are harmless, and distinct even where case does not count."""
    names: dict[str, str] = {}
    for position, part in enumerate(parts):
        pattern = FIGURES + "/{}.svg" if isinstance(part, Plot) else TABLES + "/{}.csv"
        stem = re.sub(r"[^\w-]+", "_", part.name, flags=re.ASCII)[:100]
        name = pattern.format(stem)
        if name.lower() in names:
            name = pattern.format(f"{stem}.{position}")
        names[name.lower()] = name
    return [folder / name for name in names.values()]
