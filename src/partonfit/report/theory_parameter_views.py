"""Fitted theory parameters: their values, and how they follow each other and the PDFs."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from partonfit.report import style
from partonfit.report.page import Block, Plot, Section, Table
from partonfit.report.parameter_views import matrix_figure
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
        (name, parton, float(x), value)
        for name, own in found.items()
        for parton, by_x in own["pdf_correlations"].items()
        for x, value in by_x.items()
    ]
    strongest = (
        max((row for row in with_pdfs if row[0] == name), key=lambda row: abs(row[3]))
        for name in names
    )
    header = ("parameter", "value ± error", "prior", "most correlated PDF at Q0", "correlation")
    rows = [
        (name, run.quoted(name), _prior(found[name]), f"{parton} at x = {x:g}", value)
        for name, parton, x, value in strongest
    ]
    blocks: list[Block] = [
        "These were fitted with the PDFs. Each member has its own values, so the bands include "
        "their errors.",
        Table("theory-parameters", "The theory parameters.", header, rows),
    ]
    if len(names) > 1:
        matrix = np.array([list(own["correlations"].values()) for own in found.values()])
        caption = "Correlations of the theory parameters."
        draw = partial(matrix_figure, matrix, names, names, "parameter", "correlation")
        cells = [(name, *row) for name, row in zip(names, matrix.tolist(), strict=True)]
        table = Table("theory-parameter-correlations", caption, ("parameter", *names), cells)
        blocks += [Plot(table.name, caption, draw), Section("Table of correlations", [table])]
    xf = np.stack([ensemble.xf(_X, ensemble.q_min, flavour) for flavour in _FLAVOURS], axis=1)
    for name in names[:_MOST_DRAWN]:
        members = run.parameters[name]
        draw = partial(_figure, name, members, ensemble.correlation(xf, members))
        caption = f"The members' {name}, and its correlation with the PDFs at Q0."
        blocks.append(Plot(f"parameter-{name}", caption, draw))
    caption, columns = "Correlations with the PDFs at Q0.", ("parameter", "PDF", "x", "correlation")
    blocks.append(
        Section(caption[:-1], [Table("parameters-and-pdfs", caption, columns, with_pdfs)])
    )
    return [Section("Theory parameters", blocks)]


def _prior(parameter: dict) -> str:
    prior, ends = parameter["prior"], "from {:g} to {:g}".format(*parameter["range"])
    return f"flat, {ends}" if prior == "flat" else f"{prior['mean']:g} ± {prior['sigma']:g}, {ends}"


def _figure(name: str, members: np.ndarray, correlations: np.ndarray) -> Figure:
    figure, (left, right) = style.panels(2, size=(4.4, 2.4))
    left.stairs(*np.histogram(members[1:], bins="sqrt"), fill=True, color=style.COLOURS[0])
    left.set(xlabel=style.shortened(name), ylabel="members")
    left.locator_params(nbins=4)
    left.locator_params("y", integer=True)
    entries = [
        (right.plot(_X, correlation, **style.line_style(series))[0], flavour)
        for series, (flavour, correlation) in enumerate(zip(_FLAVOURS, correlations, strict=True))
    ]
    right.axhline(0, color=style.GREY, linewidth=0.8)
    style.logarithmic(right, "x")
    right.set(xlabel="x", ylabel="correlation", ylim=(-1, 1))
    style.legend(figure, entries)
    return figure
