"""Fitted theory parameters: their values, and how they follow each other and the PDFs."""

import numpy as np

from partonfit.report import style
from partonfit.report.figure import Axis, Cells, Curve, Panel, Plot, Rule, distribution
from partonfit.report.labels import parton, shortened
from partonfit.report.page import Block, Section, Table
from partonfit.report.parameter_views import matrix_plot
from partonfit.runs.result import Run

_X = np.geomspace(1e-4, 0.7, 80)
_FLAVOURS = ("g", "u", "d", "ubar", "s")
_MOST_DRAWN = 6
"""Beyond this many parameters, the tables alone show the correlations with the PDFs."""


def theory_parameter_sections(run: Run) -> list[Section]:
    """Show the run's theory parameters, if it has any."""
    if not (found := run.summary["parameters"]):
        return []
    names, ensemble = list(found), run.ensemble
    with_pdfs = [
        (name, flavour, float(x), value)
        for name, own in found.items()
        for flavour, by_x in own["pdf_correlations"].items()
        for x, value in by_x.items()
    ]
    strongest = (
        max((row for row in with_pdfs if row[0] == name), key=lambda row: abs(row[3]))
        for name in names
    )
    header = ("parameter", "value ± error", "prior", "most correlated PDF at Q0", "correlation")
    rows = [
        (name, run.quoted(name), _prior(found[name]), f"{flavour} at x = {x:g}", value)
        for name, flavour, x, value in strongest
    ]
    blocks: list[Block] = [
        "These were fitted with the PDFs. Each member has its own values, so the bands include "
        "their errors.",
        Table("theory-parameters", "The theory parameters.", header, rows),
    ]
    if len(names) > 1:
        matrix = np.array([list(own["correlations"].values()) for own in found.values()])
        caption = "Correlations of the theory parameters."
        cells = [(name, *row) for name, row in zip(names, matrix.tolist(), strict=True)]
        table = Table("theory-parameter-correlations", caption, ("parameter", *names), cells)
        plot = matrix_plot(table.name, caption, Cells(matrix, "correlation"), names)
        blocks += [plot, Section("Table of correlations", [table])]
    xf = np.stack([ensemble.xf(_X, ensemble.q_min, flavour) for flavour in _FLAVOURS], axis=1)
    for name in names[:_MOST_DRAWN]:
        members = run.parameters[name]
        panels = _panels(name, members, ensemble.correlation(xf, members), ensemble.q_min)
        caption = f"The members' {name}, and its correlation with the PDFs at Q0."
        blocks.append(Plot(f"parameter-{name}", caption, panels, size=(420, 230)))
    caption, columns = "Correlations with the PDFs at Q0.", ("parameter", "PDF", "x", "correlation")
    blocks.append(
        Section(caption[:-1], [Table("parameters-and-pdfs", caption, columns, with_pdfs)])
    )
    return [Section("Theory parameters", blocks)]


def _prior(parameter: dict) -> str:
    prior, ends = parameter["prior"], "from {:g} to {:g}".format(*parameter["range"])
    return f"flat, {ends}" if prior == "flat" else f"{prior['mean']:g} ± {prior['sigma']:g}, {ends}"


def _panels(name: str, members: np.ndarray, correlations: np.ndarray, q0: float) -> list[Panel]:
    curves = [
        Curve(_X, correlation, parton(flavour), style.series(number))
        for number, (flavour, correlation) in enumerate(zip(_FLAVOURS, correlations, strict=True))
    ]
    y = Axis(f"correlation with {shortened(name, 24)}", limits=(-1, 1))
    return [
        distribution(shortened(name), members[1:]),
        Panel(Axis("x", log=True), y, [Rule(y=0), *curves], f"Q = {q0:g} GeV"),
    ]
