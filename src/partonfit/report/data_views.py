"""Data against the predictions of one ensemble, or of several."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from partonfit import data
from partonfit.data import Measurement
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style
from partonfit.report.kinematics import coverage
from partonfit.report.page import Block, Plot, Section, Table
from partonfit.statistics.combined_data import CombinedData


@dataclass(frozen=True, eq=False)
class Predicted:
    """One set's predictions for all the data."""

    name: str
    rule: ErrorRule
    predictions: np.ndarray
    """[member, point]"""


@dataclass(frozen=True)
class Score:
    """How well one set describes a group of datasets."""

    group: str
    name: str
    ndata: int
    chi2: float
    """Per point, of member 0, with the experimental covariance."""
    t0_chi2: float
    phi: float


def _groups(
    measurements: Sequence[Measurement], key: Callable[[Measurement], str]
) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for position, measurement in enumerate(measurements):
        groups[key(measurement) or "other"].append(position)
    return groups


def scores(
    likelihood: CombinedData, theories: Sequence[Predicted], key: Callable[[Measurement], str]
) -> list[Score]:
    """Score each group of the datasets that share a `key`, with the correlations inside it."""
    result = []
    for group, datasets in _groups(likelihood.measurements, key).items():
        names = [likelihood.names[i] for i in datasets]
        fitted, points = likelihood.select(names), likelihood.points(names)
        experimental = fitted.experimental
        for theory in theories:
            values, n = theory.predictions[:, points], len(points)
            spread = theory.rule.deviations(values)
            # Over N replicas, ⟨χ²⟩ − χ²[mean] has the divisor N, where the variance has N − 1.
            share = 1 - 1 / max(len(spread), 1) if theory.rule.kind == "replicas" else 1
            phi = np.sqrt(share * (experimental.whiten(spread.T) ** 2).sum() / n)
            t0_chi2 = np.nan if fitted.t0 is None else float(fitted.chi2(values[0])) / n
            chi2 = float(experimental.chi2(values[0])) / n
            result.append(Score(group, theory.name, n, chi2, t0_chi2, float(phi)))
    return result


def score_table(kind: str, caption: str, rows: Sequence[Score]) -> Table:
    header = (kind, "set", "points", "χ²/N", "t0 χ²/N", "φ")
    cells = [(s.group, s.name, s.ndata, s.chi2, s.t0_chi2, s.phi) for s in rows]
    if len({s.name for s in rows}) == 1:
        return Table(
            f"chi2-by-{kind}", caption, header[:1] + header[2:], [c[:1] + c[2:] for c in cells]
        )
    return Table(f"chi2-by-{kind}", caption, header, cells)


def _score_figure(kind: str, rows: Sequence[Score]) -> Figure:
    groups = list(dict.fromkeys(s.group for s in rows))
    names = list(dict.fromkeys(s.name for s in rows))
    labels = [style.shortened(group) for group in groups]
    figure, axes = style.panels(
        2,
        size=(3.3, 0.4 + (0.14 + 0.05 * len(names)) * len(groups)),
        left=0.8 + 0.075 * max(map(len, labels)),
        gap=(0.3, 0),
    )
    places = np.arange(len(groups))
    for ax, field, label in zip(axes, ("chi2", "phi"), ("χ²/N", "φ"), strict=True):
        entries = []
        for series, name in enumerate(names):
            values = [getattr(s, field) for s in rows if s.name == name]
            y = places + style.offset(series, len(names))
            entries.append(
                (ax.plot(values, y, clip_on=False, **style.point_style(series))[0], name)
            )
        ax.hlines(places, 0, 1, transform=ax.get_yaxis_transform(), color="#e4e4e4", zorder=0)
        ax.set(xlabel=label, ylim=(len(groups) - 0.4, -0.6), yticks=[])
        ax.set_xlim(left=0)
    axes[0].axvline(1, color=style.GREY, linewidth=0.8, zorder=1)
    axes[0].set_yticks(places, labels, fontsize=8)
    axes[0].set_ylabel(kind)
    style.legend(figure, entries)
    return figure


def quality_section(likelihood: CombinedData, theories: Sequence[Predicted]) -> Section:
    """Show χ² and φ by process and by dataset, and where the data lie."""
    blocks: list[Block] = [
        "χ² is that of member 0, with the experimental covariance unless it says t0. Each row "
        "keeps the correlations inside it, so the rows need not add up to the total. φ is the "
        "PDF error of the predictions in units of the data's error."
    ]
    keys: dict[str, Callable[[Measurement], str]] = {
        "process": lambda m: m.process,
        "dataset": lambda m: m.name,
    }
    for kind, key in keys.items():
        rows, caption = scores(likelihood, theories, key), f"χ² and φ by {kind}."
        table = score_table(kind, caption, rows)
        blocks.append(Plot(table.name, caption, partial(_score_figure, kind, rows)))
        blocks.append(Section(f"Table by {kind}", [table]))
    return Section("Fit quality", blocks + _coverage(likelihood.measurements))


def _coverage(measurements: Sequence[Measurement]) -> list[Block]:
    regions = [np.array(coverage(m)) for m in measurements]
    points = {
        process: np.unique(np.hstack([regions[i] for i in datasets]), axis=1)
        for process, datasets in _groups(measurements, lambda m: m.process).items()
    }
    points = {process: region for process, region in points.items() if region.size}

    def draw() -> Figure:
        figure, (ax,) = style.panels(1, size=(7, 4.3))
        entries = [
            (ax.plot(*region, ms=3, mfc="none", mew=0.6, **style.point_style(series))[0], process)
            for series, (process, region) in enumerate(points.items())
        ]
        style.logarithmic(ax, "x")
        style.logarithmic(ax, "y")
        ax.set(xlabel="x", ylabel="Q² (GeV²)")
        style.legend(figure, entries)
        return figure

    caption = "Kinematic coverage. A hadronic point appears at its two leading-order values of x."
    return [Plot("kinematic-coverage", caption, draw)] if points else []


@dataclass(frozen=True, eq=False)
class _Points:
    """One set's theory, as [point] arrays."""

    name: str
    central: np.ndarray
    error: np.ndarray
    shifted: np.ndarray

    def __getitem__(self, span: slice) -> "_Points":
        return _Points(self.name, self.central[span], self.error[span], self.shifted[span])


def data_section(likelihood: CombinedData, theories: Sequence[Predicted]) -> Section:
    """Show every dataset against theory, before and after the correlated shifts."""
    measurements = likelihood.measurements
    sets = [
        _Points(
            t.name,
            t.predictions[0],
            t.rule.error(t.predictions),
            data.shifted_theory(measurements, t.predictions[0]),
        )
        for t in theories
    ]
    plots, rows = [], []
    for m, span in zip(measurements, data.slices(measurements).values(), strict=True):
        own = [points[span] for points in sets]
        total = m.total_error / np.sqrt(m.weight)
        alone = np.sqrt(data.low_rank([m])[0])
        caption = f"{m.name}, {m.ndata} point{'s' * (m.ndata > 1)}. {m.description}"
        plots.append(Plot(f"data-{m.name}", caption, partial(_dataset, m, total, alone, own)))
        for p in own:
            columns = (m.index, m.central, total, alone, p.central, p.error, p.shifted)
            rows += [(m.name, p.name, *row) for row in zip(*columns, strict=True)]
    header = (
        *("dataset", "set", "index", "data", "data_error", "uncorrelated_error"),
        *("prediction", "pdf_error", "shifted_prediction"),
    )
    return Section(
        "Data and theory",
        [
            "Each left panel shows the data with their total error σ, and member 0 with its PDF "
            "error just beside them. Each right panel shows the theory after the correlated "
            "systematics have taken their best-fit values; it should scatter like the "
            "uncorrelated error.",
            *(
                Section(process, [plots[i] for i in datasets])
                for process, datasets in _groups(measurements, lambda m: m.process).items()
            ),
            Table("data-and-theory", "Every point, with its shifted prediction.", header, rows),
        ],
    )


def _abscissa(m: Measurement) -> tuple[np.ndarray, str]:
    """Return the one variable that tells the points apart, or else their positions."""
    varying = {name: values for name, values in m.kinematics.items() if np.ptp(values) > 0}
    if len(varying) == 1:
        ((name, values),) = varying.items()
        if len(np.unique(values)) == m.ndata:
            return values, style.shortened(name)
    order = f" (bins of {', '.join(varying)})" if varying else ""
    return m.index, style.shortened(f"point{order}")


def _dataset(m: Measurement, total: np.ndarray, alone: np.ndarray, sets: list[_Points]) -> Figure:
    figure, (values, pulls) = style.panels(2, size=(4.7, 1.9))
    x, label = _abscissa(m)
    size = 4 if m.ndata < 60 else 2
    measured = style.error_bars(
        values, x, m.central, total, color="black", marker="_", ms=size + 2, linestyle="none"
    )
    unit = np.where(total > 0, total, np.nan)
    shade = style.strands(
        pulls,
        x[:, None],
        np.outer(alone / unit, [-1, 1]),
        color="#d4d4d4",
        linewidth=np.clip(220 / m.ndata, 1, 7),
        solid_capstyle="butt",
    )
    entries = [(measured, "data"), (shade, "uncorrelated error")]
    if len(sets) == 1:
        raw = (sets[0].central - m.central) / unit
        (before,) = pulls.plot(x, raw, "x", color=style.COLOURS[1], ms=size, mew=0.6)
        entries.append((before, "before the shift"))
    step = np.diff(np.sort(x)).min() if m.ndata > 1 else 1
    for series, p in enumerate(sets):
        look = style.point_style(series) | {"ms": size, "mew": 0}
        beside = x + 0.6 * step * (series + 1) / (len(sets) + 1)
        entries.append((style.error_bars(values, beside, p.central, p.error, **look), p.name))
        at = x + step * style.offset(series, len(sets))
        style.error_bars(pulls, at, (p.shifted - m.central) / unit, p.error / unit, **look)
    pulls.axhline(0, color=style.GREY, linewidth=0.6)
    style.scale_to(values, "y", m.central)
    values.set_ylabel("observable")
    pulls.set_ylabel("(shifted theory − data) / σ")
    for ax in (values, pulls):
        ax.set_xlabel(label)
        if x is not m.index:
            style.scale_to(ax, "x", x)
        elif m.ndata < 6:
            ax.set(xticks=x, xlim=(x[0] - 1, x[-1] + 1))
        else:
            ax.locator_params("x", integer=True)
    style.legend(figure, entries, title=m.name)
    return figure
