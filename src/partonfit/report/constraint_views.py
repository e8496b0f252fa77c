"""The positivity and integrability observables of a fit."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from partonfit import data
from partonfit.data import Measurement
from partonfit.pdfs.plot import band
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style
from partonfit.report.page import Block, Plot, Section, Table
from partonfit.runs.result import Run


def constraint_blocks(run: Run) -> list[Block]:
    if not run.constraints:
        return []
    values = {
        m: run.arrays["constraints"][:, span]
        for m, span in zip(run.constraints, data.slices(run.constraints).values(), strict=True)
    }
    integrable = {constraint.dataset for constraint in run.card.integrability}
    positive = {m: own for m, own in values.items() if m.name not in integrable}
    blocks: list[Block] = []
    if positive:
        header = ("observable", "points", "lowest in member 0", "lowest in any", "members below 0")
        rows = [
            (m.name, m.ndata, own[0].min(), own.min(), int((own < 0).any(axis=1).sum()))
            for m, own in positive.items()
        ]
        caption = "Positivity observables: the one-sigma band, and the lowest of all members."
        blocks += [
            Plot("positivity", caption, partial(_figure, positive, run.ensemble.rule)),
            Table("positivity", "Observables that must not be negative.", header, rows),
        ]
    if small := [(m.name, abs(own).max()) for m, own in values.items() if m.name in integrable]:
        caption = "Observables that must vanish at small x."
        blocks.append(Table("integrability", caption, ("observable", "largest size"), small))
    return [Section("Positivity and integrability", blocks)]


def _figure(observables: dict[Measurement, np.ndarray], rule: ErrorRule) -> Figure:
    figure, axes = style.panels(len(observables), size=(2.1, 1.3))
    for ax, (m, values) in zip(axes, observables.items(), strict=True):
        x = m.kinematics.get("x", m.index)
        order = np.argsort(x)
        centre = band(ax, x[order], values[:, order], rule, **style.line_style(0))
        (lowest,) = ax.plot(x[order], values.min(axis=0)[order], ms=2.5, **style.point_style(1))
        ax.axhline(0, color=style.GREY, linewidth=0.6)
        style.scale_to(ax, "x", x)
        ax.set_xlabel("x" if "x" in m.kinematics else "point")
        ax.set_ylabel(style.shortened(m.name.removeprefix("NNPDF_POS_"), 20))
    style.legend(figure, [(centre, "central value"), (lowest, "lowest member")])
    return figure
