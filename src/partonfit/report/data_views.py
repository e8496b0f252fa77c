"""Data against the predictions of one ensemble, or of several, on physical axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonfit import data
from partonfit.data import DatasetSpec, Measurement
from partonfit.report import style
from partonfit.report.curves import over
from partonfit.report.data_axes import data_axes
from partonfit.report.figure import Axis, Mark, Panel, Plot, Points, Rule, Strip, axis_for
from partonfit.report.labels import shortened
from partonfit.report.page import Section, Table
from partonfit.report.quality_views import Predicted, dataset_plot, groups
from partonfit.statistics.combined_data import CombinedData

_MEASURED = style.BLACK.but(hollow=True, width=1.5)
_LEAST_UNCORRELATED = 0.1
"""The share of the error below which shifts would put any theory on the data."""
_UNCORRELATED = style.Look("#cccccc", width=8, size=0)


@dataclass(frozen=True, eq=False)
class _Theory:
    """One set's theory, as [point] arrays."""

    label: str
    central: np.ndarray
    error: np.ndarray
    shifted: np.ndarray

    def __getitem__(self, span: slice | np.ndarray) -> "_Theory":
        return _Theory(self.label, self.central[span], self.error[span], self.shifted[span])


def data_section(
    likelihood: CombinedData, theories: Sequence[Predicted], specs: Sequence[DatasetSpec] = ()
) -> Section:
    """Show every dataset against theory. The card's `specs` lead to the user's own metadata."""
    measurements = data.unweighted(likelihood.measurements)
    shifted = data.shifted_theory(measurements, np.array([t.predictions[0] for t in theories]))
    sets = [
        _Theory(t.label, t.predictions[0], t.rule.error(t.predictions), moved)
        for t, moved in zip(theories, shifted, strict=True)
    ]
    paths = {spec.dataset: spec.path for spec in specs}
    variables = list(dict.fromkeys(name for m in measurements for name in m.kinematics))
    plots, rows = [], []
    for m, span in zip(measurements, data.slices(measurements).values(), strict=True):
        own, alone = [theory[span] for theory in sets], np.sqrt(data.low_rank([m])[0])
        plots.append(_dataset(m, paths.get(m.name), alone, own))
        where = [
            _short(m.kinematics[v]) if v in m.kinematics else [None] * m.ndata for v in variables
        ]
        measured = m.index.tolist(), m.central.tolist(), _short(m.total_error), _short(alone)
        for t, p in zip(theories, own, strict=True):
            columns = *measured, p.central.tolist(), _short(p.error), _short(p.shifted), *where
            rows += [(m.name, t.name, *row) for row in zip(*columns, strict=True)]
    header = [
        *("dataset", "set", "index", "data", "data_error", "uncorrelated_error"),
        *("prediction", "pdf_error", "shifted_prediction"),
    ]
    header += [f"kinematics_{name}" if name in header else name for name in variables]
    caption = "Every point, with its shifted prediction and its kinematics."
    return Section(
        "Data and theory",
        [
            "Each panel shows the data with their total error σ, and member 0 with its PDF error "
            "just beside them. The pull below is (theory − data)/σ. A shifted pull has the "
            "correlated systematics at their best-fit values, and should scatter like the "
            "uncorrelated error. Datasets that have hardly any such error are not shifted.",
            *(
                Section(process, [plots[i] for i in datasets])
                for process, datasets in groups(measurements, lambda m: m.process).items()
            ),
            Table("data-and-theory", caption, header, rows),
        ],
    )


def _short(values: np.ndarray) -> list[float]:
    """Keep seven digits, as this table is most of a comparison's size."""
    return [float(f"{value:.7g}") for value in values.tolist()]


def _dataset(m: Measurement, path: Path | None, alone: np.ndarray, sets: list[_Theory]) -> Plot:
    axes, total = data_axes(m, path), m.total_error
    shifted = bool(np.median(alone - _LEAST_UNCORRELATED * total) > 0)
    size = (205, 130) if len(axes.panels) > 2 else (440, 200) if m.ndata > 2 else (205, 200)
    panels = []
    for title, points in axes.panels:
        x, measured, error = axes.abscissa.values[points], m.central[points], total[points]
        own, room = [theory[points] for theory in sets], size[0] / len(points)
        looks = _looks(len(sets), room)
        details = {variable.label: variable.values[points] for variable in axes.others}
        marks = [
            Points(x, measured, "data", _MEASURED.but(size=looks[0].size), error, details),
            *(
                Points(x, t.central, t.label, look, t.error)
                for t, look in zip(own, looks, strict=True)
            ),
        ]
        pulls: list[Mark] = [Rule(y=0)]
        if shifted:
            shade = _UNCORRELATED.but(width=round(min(max(1.2 * room, 2.5), 12)))
            pulls.insert(
                0, Points(x, 0 * x, "uncorrelated error", shade, over(alone[points], error))
            )
        if shifted and len(own) == 1:
            before = style.series(1).but(size=looks[0].size - 1, hollow=True)
            pulls.append(
                Points(x, over(own[0].central - measured, error), "before the shift", before)
            )
        for t, look in zip(own, looks, strict=True):
            pull = over((t.shifted if shifted else t.central) - measured, error)
            centred = look.but(nudge=look.nudge - (looks[0].nudge + looks[-1].nudge) / 2)
            pulls.append(Points(x, pull, t.label, centred, over(t.error, error)))
        below = Strip(Axis("shifted pull" if shifted else "pull", limits=(-3.5, 3.5)), pulls)
        panels.append(Panel(axes.axis, axis_for(axes.quantity, measured), marks, title, below))
    caption = f"{m.name}, {m.ndata} point{'s' * (m.ndata > 1)}. {m.description}"
    return Plot(dataset_plot(m.name), caption, panels, size, shortened(m.name))


def _looks(count: int, room: float) -> list[style.Look]:
    """Return the looks of sets that stand in a row right of each data point, in `room` pixels."""
    size = round(min(max(room / 2.5, 3), 5))
    step = min(max(round(1.4 * room / (count + 1)) / 2, 1), 4)
    return [style.series(k).but(size=size, nudge=step * (k + 1)) for k in range(count)]
