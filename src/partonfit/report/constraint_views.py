"""The positivity and integrability observables of a fit."""

import numpy as np

from partonfit import data
from partonfit.data import Measurement
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style
from partonfit.report.curves import band, set_label
from partonfit.report.figure import Axis, Mark, Panel, Plot, Points, Rule, axis_for
from partonfit.report.labels import shortened
from partonfit.report.page import Block, Section, Table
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
        panels = [_panel(m, own, run.ensemble.rule) for m, own in positive.items()]
        blocks += [
            Plot("positivity", caption, panels, size=(205, 125)),
            Table("positivity", "Observables that must not be negative.", header, rows),
        ]
    if small := [(m.name, abs(own).max()) for m, own in values.items() if m.name in integrable]:
        caption = "Observables that must vanish at small x."
        blocks.append(Table("integrability", caption, ("observable", "largest size"), small))
    return [Section("Positivity and integrability", blocks)]


def _panel(m: Measurement, values: np.ndarray, rule: ErrorRule) -> Panel:
    x = m.kinematics.get("x", m.index)
    order = np.argsort(x)
    x, values = x[order], values[:, order]
    marks: list[Mark] = [
        Rule(y=0),
        band(x, values, rule, set_label("central value", rule, len(values)), style.series(0)),
        Points(x, values.min(axis=0), "lowest member", style.series(1).but(size=3)),
    ]
    q2 = np.unique(m.kinematics.get("Q2", []))
    return Panel(
        axis_for("x" if "x" in m.kinematics else "point", x),
        Axis(shortened(m.name.removeprefix("NNPDF_POS_"), 20)),
        marks,
        f"Q² = {q2[0]:g} GeV²" if len(q2) == 1 else "",
    )
