"""The prior of a fit by randomised maximum a posteriori: its width, and what the data add to it."""

import numpy as np

from partonfit.qcd.flavours import EVOLUTION
from partonfit.report import style
from partonfit.report.curves import band
from partonfit.report.figure import Axis, Curve, Mark, Panel, Plot, Points, Rule
from partonfit.report.labels import parton
from partonfit.report.page import Block, Section, Table
from partonfit.runs.result import Run

_FLAVOURS = ("Sigma", "g", "V", "V3", "V8", "T3", "T8", "T15")
_X_RANGE = 1e-5, 0.9
_PILOT_AXES = {"log_evidence": "ln Z", "effective_parameters": "effective parameters"}


def prior_blocks(run: Run) -> list[Block]:
    """Show the prior, if the run's method has one."""
    if "pilot_widths" not in run.arrays:
        return []
    summary, scanned = run.summary, len(run.arrays["pilot_widths"]) > 1
    rows = [
        ("width of the prior", summary["prior_width"]),
        ("chosen by", "the evidence" if scanned else "the card"),
        ("ln Z, in Laplace's approximation", summary["log_evidence"]),
        ("effective number of parameters", summary["effective_parameters"]),
        ("free parameters", summary["free_parameters"]),
    ]
    blocks: list[Block] = [Table("prior", "From pilot fits.", ("quantity", "value"), rows)]
    if scanned:
        caption = (
            "Pilot fits to the data without noise, at several widths of the prior. The replicas "
            "use the width at which the evidence Z peaks."
        )
        blocks.append(Plot("prior-width", caption, [_scan(run, key) for key in _PILOT_AXES]))
    caption = (
        "The PDFs at Q0, before and after the data. The prior's band holds 68% of the points that "
        "replicas are pulled back to, with the sum rules imposed."
    )
    blocks.append(Plot("prior-bands", caption, [_bands(run, flavour) for flavour in _FLAVOURS]))
    return [Section("Prior", blocks)]


def _scan(run: Run, key: str) -> Panel:
    widths, values = run.arrays["pilot_widths"], run.arrays[f"pilot_{key}"]
    values = np.where(np.isfinite(run.arrays["pilot_log_evidence"]), values, np.nan)
    marks: list[Mark] = [
        Points(widths.repeat(values.shape[1]), values.ravel(), "pilot fits", style.series(0)),
        Curve(widths, np.median(values, axis=1), "their median", style.series(0)),
        Rule(x=run.summary["prior_width"], label="width used"),
    ]
    return Panel(Axis("width of the prior", log=True), Axis(_PILOT_AXES[key]), marks)


def _bands(run: Run, flavour: str) -> Panel:
    x, row = run.arrays["x"], EVOLUTION.index(flavour)
    shown = (x >= _X_RANGE[0]) & (x <= _X_RANGE[1])
    low, median, high = run.arrays["prior_quantiles"][:, row, shown]
    marks: list[Mark] = [
        Curve(x[shown], median, "prior", style.series(1), (low, high)),
        band(
            x[shown],
            run.arrays["xf"][:, row, shown],
            run.ensemble.rule,
            "posterior",
            style.series(0),
        ),
    ]
    return Panel(Axis("x", True, _X_RANGE), Axis(f"x{parton(flavour)}"), marks)
