"""The page of which data pull on what."""

from pathlib import Path

import numpy as np

from partonfit.report import style
from partonfit.report.change_views import QUANTITIES, parts, table
from partonfit.report.figure import Axis, Curve, Mark, Panel, Plot, Rule
from partonfit.report.labels import parton, shortened
from partonfit.report.page import Block, FigureFormat, Section, write_page
from partonfit.studies.sensitivity import TOTAL, Sensitivity
from partonfit.support.csvfile import Columns

_NAMED = 6
"""How many datasets have a colour and a name of their own. The others are drawn faintly."""
_SIZE = (250, 180)


def write_report(study: Sensitivity, figure_format: FigureFormat | None = None) -> Path:
    """Write `report.html` and `tables/` in the study's folder, and `figures/` if asked for."""
    sections = [
        Section("L2 sensitivity", _l2(study)),
        Section("Lagrange scans", _scans(study) if study.scans else []),
        Section("Leaving out data", _left_out(study) if study.left_out else []),
    ]
    title = f"The data that pull on {study.base}"
    return write_page(study.folder, title, sections, figure_format=figure_format)


def _curves(columns: Columns, x: str, y: str, named: list[str]) -> list[Mark]:
    """Draw a line for each dataset: the `named` ones in colour, and the total in black."""
    own = dict(parts(columns, "dataset"))
    along, marks = own[TOTAL][x], list[Mark]([Rule(y=0)])
    if others := [rows[y] for name, rows in own.items() if name not in (*named, TOTAL)]:
        marks.append(Curve(along, np.array(others), "other datasets", style.FAINT))
    for number, name in enumerate(named):
        values, noise = own[name][y], own[name].get(f"{y}_noise")
        band = None if noise is None else (values - noise, values + noise)
        marks.append(Curve(along, values, shortened(name), style.series(number), band))
    return [*marks, Curve(along, own[TOTAL][y], "all data", style.BLACK.but(width=2))]


def _l2(study: Sensitivity) -> list[Block]:
    title, plots = f"Q = {study.q:g} GeV", []
    for flavour, own in parts(study.l2, "flavour"):
        if not np.isfinite(own["l2"]).any():
            continue
        size = {n: np.nanmax(abs(rows["l2"])) for n, rows in parts(own, "dataset") if n != TOTAL}
        marks = _curves(own, "x", "l2", sorted(size, key=lambda name: -size[name])[:_NAMED])
        panel = Panel(Axis("x", log=True), Axis(f"Δχ² for x{parton(flavour)} + 1σ"), marks, title)
        plots.append(
            Plot(f"l2-{flavour}", f"Sensitivity to {parton(flavour)}.", [panel], (560, 220))
        )
    return [
        "The L2 sensitivity is the change of a dataset's χ² when a PDF rises by its one-sigma "
        "error, and all else follows as the fit prefers. A dataset with a negative one pulls the "
        "PDF up. Large values of opposite sign show datasets that disagree."
        + " The bands are the sampling error of the replicas."
        * ("l2_noise" in study.l2),
        table(
            "strongest-pulls", f"Each dataset's strongest pull at {title}.", study.strongest_pulls
        ),
        *plots,
        table("l2", f"Every L2 sensitivity at {title}.", study.l2),
    ]


def _scans(study: Sensitivity) -> list[Block]:
    plots = []
    for label, own in parts(study.scans, "scan"):
        size = {n: abs(rows["change"]).max() for n, rows in parts(own, "dataset") if n != TOTAL}
        marks = _curves(own, "value", "change", sorted(size, key=lambda name: -size[name])[:_NAMED])
        panel = Panel(Axis(shortened(label)), Axis("Δχ²"), marks)
        plots.append(
            Plot(f"scan-{label}", f"χ² of the best fit at each {label}.", [panel], (440, 260))
        )
    caption = "The change of χ² for one sigma, from the scan and from the run's members."
    return [
        *plots,
        table("slopes", caption, study.slopes),
        Section("Every step", [table("scans", "χ² at each step.", study.scans)]),
    ]


def _left_out(study: Sensitivity) -> list[Block]:
    title = f"Q = {study.q:g} GeV"
    captions = {
        "error_ratio": "The error without each group, over that with all the data.",
        "shift": "The move of the central value without each group, in units of the error with it.",
    }
    plots = []
    for quantity, (label, neutral, _) in QUANTITIES.items():
        panels = []
        for flavour, own in parts(study.left_out_pdfs, "flavour"):
            marks: list[Mark] = [Rule(y=neutral)]
            marks += [
                Curve(rows["x"], rows[quantity], f"without {shortened(group)}", style.series(i))
                for i, (group, rows) in enumerate(parts(own, "group"))
            ]
            if own["error_before"].any():
                y = Axis(label.format(f"x{parton(flavour)}"), log=quantity == "error_ratio")
                panels.append(Panel(Axis("x", log=True), y, marks, title))
        plots.append(Plot(f"left-out-{quantity}", captions[quantity], panels, _SIZE))
    caption = f"Each group's t0 χ², and the largest changes of a PDF at {title} without it."
    if np.any(study.left_out.get("free_directions", 0)):
        caption += " Where the other data leave directions free, the errors are too small."
    return [
        table("left-out", caption, study.left_out),
        *plots,
        table(
            "left-out-pdfs",
            "xf with all the data (before), and without a group (after).",
            study.left_out_pdfs,
        ),
    ]
