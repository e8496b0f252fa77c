"""The page of what new data change."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from partonfit.pdfs.luminosity import LHC_SQRTS
from partonfit.qcd.flavours import MAIN_PARTONS
from partonfit.report import style
from partonfit.report.change_views import QUANTITIES, change_panel, parts, table
from partonfit.report.curves import RATIO, Curves, grid, over
from partonfit.report.data_views import data_section
from partonfit.report.explorer import explorer_section
from partonfit.report.figure import Axis, Mark, Panel, Plot, Points, Rule, Shade
from partonfit.report.labels import parton, shortened
from partonfit.report.page import Block, FigureFormat, Section, Table, write_page
from partonfit.report.quality_views import Predicted
from partonfit.studies.changes import main_partons
from partonfit.studies.impact import Impact
from partonfit.support.csvfile import Columns

_CAPTIONS = {
    "error_ratio": "the error after, over that before",
    "shift": "the move of the central value, in units of the error before",
}
_WHEN = ("before", "after")
_COLUMNS = "The shift is in units of the error before."


def write_report(impact: Impact, figure_format: FigureFormat | None = None) -> Path:
    """Write `report.html` and `tables/` in the study's folder, and `figures/` if asked for."""
    change = impact.change
    sets = [replace(change.before, name="before"), replace(change.after, name="after")]
    points = impact.data.points(impact.new)
    theories = [
        Predicted(e.name, e.rule, t[:, points]) for e, t in zip(sets, impact.theory, strict=True)
    ]
    caption = f"The largest changes of each PDF at Q = {impact.scales[0]:g} GeV. {_COLUMNS}"
    summary: list[Block] = [
        " ".join(impact.verdict),
        table("largest-changes", caption, impact.largest_changes),
    ]
    if impact.parameters:
        summary.append(table("parameters", f"Fitted parameters. {_COLUMNS}", impact.parameters))
    sections = [
        Section("Summary", summary),
        Section("New data", _new_data(impact, theories)),
        Section("PDFs", _pdfs(impact)),
        Section("Luminosities", _luminosities(impact.luminosities)),
        Section("Predictions", _predictions(impact.predictions)),
        Section("Tension", _tension(impact)),
        explorer_section(sets),
    ]
    title = f"The impact of {shortened(', '.join(impact.new), 80)} on {change.before.name}"
    return write_page(impact.folder, title, sections, figure_format=figure_format)


def _against(
    name: str, before_and_after: Sequence[tuple[np.ndarray, np.ndarray]], unit: np.ndarray, x: str
) -> Panel:
    """Draw the values and errors of both sets, over a `unit`, against the number of the point."""
    places = np.arange(len(unit))
    marks: list[Mark] = [Rule(y=1)]
    for number, (values, errors) in enumerate(before_and_after):
        where, look = places + style.offset(number, 2), style.series(number)
        marks.append(
            Points(where, over(values, unit), _WHEN[number], look, over(errors, abs(unit)))
        )
    along = Axis(x, limits=(-0.5, len(unit) - 0.5), integer=True)
    return Panel(along, Axis("ratio"), marks, shortened(name))


def _new_data(impact: Impact, theories: Sequence[Predicted]) -> list[Block]:
    data, panels = impact.data.select(impact.new), []
    for m in data.measurements:
        own = [t.predictions[:, data.points([m.name])] for t in theories]
        pairs = [(values[0], t.rule.error(values)) for t, values in zip(theories, own, strict=True)]
        panel = _against(m.name, pairs, m.central, "point")
        error = np.repeat(over(m.total_error, abs(m.central)), 2)
        edges = np.repeat(np.arange(m.ndata + 1) - 0.5, 2)[1:-1]
        band = Shade(edges, 1 - error, 1 + error, "the data's error", style.FAINT.but(opacity=0.25))
        panels.append(replace(panel, marks=[band, *panel.marks]))
    caption = "The theory with its PDF error, over the data."
    blocks: list[Block] = [Plot("theory-over-data", caption, panels, (800, 220))]
    for block in data_section(data, theories, impact.specs).blocks:
        if isinstance(block, Table):
            blocks.append(Section("Table", [block]))
        else:  # A fit's page folds its many datasets away, but here they are the subject.
            blocks += block.blocks if isinstance(block, Section) else [block]
    return blocks


def _pdfs(impact: Impact) -> list[Block]:
    blocks: list[Block] = []
    sets = {"before": impact.change.before, "after": impact.change.after}
    for q, at_q in zip(impact.scales, (own for _, own in parts(impact.pdfs, "q")), strict=True):
        title, values = f"Q = {q:g} GeV", {k: main_partons(e, q) for k, e in sets.items()}
        quantities = {
            f"x{parton(flavour)}": [
                Curves(k, sets[k].rule, x, xf[:, i]) for k, (x, xf) in values.items()
            ]
            for i, flavour in enumerate(MAIN_PARTONS)
            if values["before"][1][:, i].any()
        }
        caption = f"{title}: one-sigma bands, over the central value before."
        plots = [Plot(f"pdfs-{q:g}GeV-ratio", caption, grid(RATIO, quantities, title=title))]
        for quantity in QUANTITIES:
            panels = [
                change_panel(own, quantity, f"x{parton(flavour)}", "x", title)
                for flavour, own in parts(at_q, "flavour")
                if own["error_before"].any()
            ]
            plots.append(
                Plot(f"pdfs-{q:g}GeV-{quantity}", f"{title}: {_CAPTIONS[quantity]}.", panels)
            )
        blocks += [Section(title, plots)] if blocks else plots
    return [*blocks, table("pdfs", f"xf before and after. {_COLUMNS}", impact.pdfs)]


def _luminosities(columns: Columns) -> list[Block]:
    title = f"√s = {LHC_SQRTS / 1000:g} TeV"
    plots = [
        Plot(
            f"luminosities-{quantity}",
            f"Parton luminosities at {title}: {_CAPTIONS[quantity]}.",
            [
                change_panel(own, quantity, channel.replace("qbar", parton("qbar")), "mass", title)
                for channel, own in parts(columns, "channel")
            ],
        )
        for quantity in QUANTITIES
    ]
    return [*plots, Section("Table", [table("luminosities", f"In GeV⁻². {_COLUMNS}", columns)])]


def _predictions(columns: Columns) -> list[Block]:
    if not columns:
        return []
    panels = [
        _against(name, [(own[when], own[f"error_{when}"]) for when in _WHEN], own["before"], "bin")
        for name, own in parts(columns, "grid")
    ]
    return [
        Plot(
            "predictions",
            "Further observables with their PDF errors, over those before.",
            panels,
            (440, 200),
        ),
        table("predictions", f"In the units of each grid. {_COLUMNS}", columns),
    ]


def _tension(impact: Impact) -> list[Block]:
    chi2 = impact.chi2
    blocks: list[Block] = [table("chi2", "The t0 χ² of the central member.", chi2)]
    old = (chi2["new"] == 0) & (chi2["dataset"] != "ALL OLD")
    if not old.any():
        return [
            f"The data that {impact.change.before.name} was fitted to are not known here.",
            *blocks,
        ]
    names = [shortened(name) for name in chi2["dataset"][old].tolist()]
    marks: list[Mark] = [
        Rule(x=0),
        Points(chi2["change"][old], np.arange(len(names)), look=style.series(1)),
    ]
    panel = Panel(Axis("χ² after − χ² before"), Axis("", names=names), marks)
    caption = "What the new data cost each old dataset. One whose χ² rises pulls against them."
    return [Plot("tension", caption, [panel], (330, 20 + 15 * len(names))), *blocks]
