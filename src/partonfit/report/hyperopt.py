"""The report of a scan of hyperparameters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.cards import dump_card
from partonfit.report import style
from partonfit.report.figure import (
    Axis,
    Curve,
    Mark,
    Panel,
    Plot,
    Points,
    axis_for,
    limits,
)
from partonfit.report.page import Block, FigureFormat, Listing, Section, Table, write_page
from partonfit.studies.folds import SCORES
from partonfit.studies.hyperopt import Scan
from partonfit.studies.trials import Trial

_LOGARITHMIC = ("learning_rate", "clipnorm", "positivity_initial")
_SIGNIFICANT = 2.0
_CEILING = 0.85
"""The share of the trials within the range of a loss axis."""


def _comparison(best: Trial, default: Trial) -> str:
    gain = default.loss.value - best.loss.value
    if best.failure or default.failure:
        outcome = "loses to" if best.failure else "beats"
    elif abs(gain) > _SIGNIFICANT * np.hypot(best.loss.error, default.loss.error):
        outcome = "beats" if gain > 0 else "loses to"
    else:
        outcome = "is within two errors of"
    best_loss, default_loss = (t.failure or f"a loss of {t.loss}" for t in (best, default))
    return f"{best.name} ({best_loss}) {outcome} the default ({default_loss})"


def statements(scan: Scan) -> list[str]:
    """Say in words what the scan found."""
    best, default = scan.ranking[0], scan.trials[0]
    if best is default:
        return ["No trial beats the default, which is the card's own setting."]
    lines = [f"On the folds, {_comparison(best, default)}."]
    if scan.held_out:
        return [*lines, f"On data that the scan never saw, {_comparison(*scan.held_out[::-1])}."]
    return [*lines, "The best of many trials is flattered by chance. --held-out tests it afresh."]


def _scatter(scan: Scan, axis: Axis, x: np.ndarray, *behind: Mark) -> Panel:
    """Draw each trial's loss at its x. A failed trial's is infinite, and so above the frame."""
    costs = np.array([trial.cost for trial in scan.trials])
    finite = costs[np.isfinite(costs)]
    y = Axis(
        f"loss ({scan.summary['loss']})",
        limits=limits([finite[finite <= np.quantile(finite, _CEILING)], costs[:1]]),
    )
    best = [costs.argmin()]
    marks = [
        *behind,
        Points(x, costs, "trial", style.series(0).but(size=4)),
        Points(x[:1], costs[:1], "default", style.series(1).but(size=8)),
        Points(x[best], costs[best], "best", style.series(2).but(size=8)),
    ]
    return Panel(axis, y, marks)


def _history(scan: Scan) -> Plot:
    x = np.arange(len(scan.trials)) - sum(not trial.sampled for trial in scan.trials) + 1
    record = np.minimum.accumulate([trial.cost for trial in scan.trials])
    steps = Curve(np.repeat(x, 2)[1:], np.repeat(record, 2)[:-1], "best so far")
    panel = _scatter(scan, Axis("trial", integer=True), x, steps)
    caption = "The loss of each trial. Lower is better, and a failed trial is above the frame."
    return Plot("history", caption, [panel], size=(680, 250))


def _varied(trials: Sequence[Trial]) -> dict[str, list[Any]]:
    """Return the values of the settings in which the trials differ."""
    rows = [trial.settings for trial in trials]
    for row in rows:
        names = [row["activation"]] if isinstance(row["activation"], str) else row["activation"]
        row["activation"] = "/".join(dict.fromkeys(names))
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    return {key: values for key, values in columns.items() if len(set(values)) > 1}


def _parameters(scan: Scan, columns: dict[str, list[Any]]) -> list[Panel]:
    if hidden := columns.get("hidden"):
        rest = {key: values for key, values in columns.items() if key != "hidden"}
        layers, nodes = [str(len(widths)) for widths in hidden], [sum(widths) for widths in hidden]
        columns = {"layers": layers, "hidden nodes": nodes, **rest}
    panels = []
    for key, values in columns.items():
        label = key.replace("_", " ")
        if isinstance(values[0], str):
            names, places = np.unique(values, return_inverse=True)
            x, axis = (
                places + np.linspace(-0.3, 0.3, len(places)),
                Axis(label, names=names.tolist()),
            )
        else:
            x = np.array(values, float)
            axis = axis_for(label, x[np.isfinite(x)], 30) if key in _LOGARITHMIC else Axis(label)
        panels.append(_scatter(scan, axis, x))
    return panels


def _scores(name: str, caption: str, rows: list[tuple[str, Trial, int]]) -> Table:
    body = [[label, *(trial.scores[key][fold] for key in SCORES)] for label, trial, fold in rows]
    return Table(name, caption, ["", *SCORES], body)


def write_report(scan: Scan, figure_format: FigureFormat | None = None) -> Path:
    """Write `report.html`, with its tables, in the scan's folder."""
    ranking, varied = scan.ranking, _varied(scan.ranking)
    rows = [
        [rank + 1, t.name, *t.loss, *(t.scores[k].mean() for k in ("held_out_chi2", "fitted_chi2"))]
        + [values[rank] for values in varied.values()]
        + [t.failure]
        for rank, t in enumerate(ranking)
    ]
    header = ["rank", "trial", "loss", "error", "held-out χ²/N", "fitted χ²/N", *varied, "failure"]
    result: list[Block] = [*statements(scan)]
    if scan.held_out:
        caption = "Both settings fitted to all the scan's data, and scored on the held-out data."
        result.append(_scores("held-out", caption, [(t.name, t, 0) for t in scan.held_out]))
    plots = [_history(scan)]
    if varied:
        panels = _parameters(scan, _varied(scan.trials))
        plots.append(Plot("settings", "The loss against each setting that was varied.", panels))
    by_fold = [
        (f"{trial.name}, fold {k + 1}", trial, k)
        for trial in dict.fromkeys((scan.trials[0], ranking[0]))
        for k in range(len(scan.folds))
    ]
    folds = [[k, ", ".join(names)] for k, names in enumerate(scan.folds, 1)]
    caption = "Every trial. The error is from resampling its replicas; χ² is of their mean."
    return write_page(
        scan.folder,
        f"Hyperparameter scan {scan.folder.resolve().name}",
        [
            Section("Result", result),
            Section("The scan", [*plots, Table("trials", caption, header, rows)]),
            Section(
                "Folds",
                [
                    Table("folds", "What each fold is scored on.", ["fold", "datasets"], folds),
                    _scores("fold-scores", "The default and the winner, fold by fold.", by_fold),
                ],
            ),
            Section("Card", [Section("The winner, best.yaml", [Listing(dump_card(scan.best))])]),
        ],
        description=f"{len(scan.trials)} settings, each scored on {len(scan.folds)} folds.",
        figure_format=figure_format,
    )
