"""How well one set, or several, describe the data."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from partonfit.data import Measurement
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style
from partonfit.report.curves import set_label
from partonfit.report.figure import Axis, Mark, Panel, Plot, Points, Rule
from partonfit.report.kinematics import coverage
from partonfit.report.labels import shortened
from partonfit.report.page import Block, Link, Section, Table
from partonfit.statistics.combined_data import CombinedData

Key = Callable[[Measurement], str]

_WORST_SHOWN = 5
_POOR = 3.0
"""The distance in σ from which a χ² is called poor."""


@dataclass(frozen=True, eq=False)
class Predicted:
    """One set's predictions for all the data."""

    name: str
    rule: ErrorRule
    predictions: np.ndarray
    """[member, point]"""

    @property
    def label(self) -> str:
        return set_label(self.name, self.rule, len(self.predictions))


@dataclass(frozen=True)
class Score:
    """How well one set describes a group of datasets."""

    group: str
    name: str
    ndata: int
    chi2: float
    """Per point, of member 0, with the experimental covariance and no weights."""
    t0_chi2: float
    phi: float

    @property
    def sigmas(self) -> float:
        return sigmas(self.chi2, self.ndata)


def sigmas(chi2_per_point: float, ndata: int) -> float:
    """Return the distance of χ²/N from 1, in units of its standard deviation √(2/N)."""
    return (chi2_per_point - 1) / (2 / ndata) ** 0.5


def dataset_plot(name: str) -> str:
    """Return the name of a dataset's figure."""
    return f"data-{name}"


def groups(measurements: Sequence[Measurement], key: Key) -> dict[str, list[int]]:
    """Return the positions of the datasets that share each `key`."""
    found = defaultdict(list)
    for position, measurement in enumerate(measurements):
        found[key(measurement) or "other"].append(position)
    return found


def scores(likelihood: CombinedData, theories: Sequence[Predicted], key: Key) -> list[Score]:
    """Score each group of the datasets that share a `key`, with the correlations inside it."""
    result = []
    for group, datasets in groups(likelihood.measurements, key).items():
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
    """Tabulate scores. Datasets link to their figures, and a lone set goes unnamed."""
    header = (kind, "set", "points", "χ²/N", "σ from 1", "t0 χ²/N", "φ")
    cells = [
        (
            Link(s.group, dataset_plot(s.group)) if kind == "dataset" else s.group,
            *(s.name, s.ndata, s.chi2, s.sigmas, s.t0_chi2, s.phi),
        )
        for s in rows
    ]
    if len({s.name for s in rows}) == 1:
        return Table(
            f"chi2-by-{kind}", caption, header[:1] + header[2:], [c[:1] + c[2:] for c in cells]
        )
    return Table(f"chi2-by-{kind}", caption, header, cells)


def verdict(chi2_per_point: float, ndata: int, by_dataset: Sequence[Score]) -> str:
    """Answer "is this fit good?" in words, for one set."""
    distance = sigmas(chi2_per_point, ndata)
    if abs(distance) <= _POOR:
        finding = "The data are described within their stated errors"
    elif distance < 0:
        finding = "The data lie closer to the theory than their stated errors would have them"
    else:
        excess = np.sqrt(chi2_per_point) - 1
        finding = (
            f"The data scatter about the theory {excess:.0%} more than their stated errors allow"
        )
    poor = sum(score.sigmas > _POOR for score in by_dataset)
    return (
        f"{finding}: χ²/N = {chi2_per_point:.3f} on {ndata} points, which is "
        f"{abs(distance):.1f}σ {'above' if distance > 0 else 'below'} 1. Datasets more than "
        f"{_POOR:g}σ above 1: {poor or 'none'} of {len(by_dataset)}."
    )


def worst_datasets(by_dataset: Sequence[Score]) -> Table:
    """List the datasets that some set describes worst, with every set's score."""
    ranked = dict.fromkeys(s.group for s in sorted(by_dataset, key=lambda s: -s.sigmas))
    rows = [s for name in list(ranked)[:_WORST_SHOWN] for s in by_dataset if s.group == name]
    caption = "The worst datasets. σ is √(2/N), the spread of χ²/N by chance."
    return replace(score_table("dataset", caption, rows), name="worst-datasets")


def _score_plot(kind: str, rows: Sequence[Score], theories: Sequence[Predicted]) -> Plot:
    names = [shortened(group) for group in dict.fromkeys(s.group for s in rows)]
    places, count = np.arange(len(names)), len(theories)

    def panel(label: str, values: list[float], guide: Rule) -> Panel:
        by_set = np.reshape(values, (-1, count)).T
        marks: list[Mark] = [
            Points(own, places + style.offset(k, count), t.label, style.series(k).but(size=6))
            for k, (t, own) in enumerate(zip(theories, by_set, strict=True))
        ]
        return Panel(Axis(label), Axis(kind, names=names), [guide, *marks])

    panels = [
        panel("χ²/N", [s.chi2 for s in rows], Rule(x=1)),
        panel("φ", [s.phi for s in rows], Rule(x=0)),
    ]
    size = (235, 20 + (12 + 4 * count) * len(names))
    return Plot(f"chi2-by-{kind}", f"χ² and φ by {kind}.", panels, size)


def quality_section(
    likelihood: CombinedData, theories: Sequence[Predicted], by_dataset: Sequence[Score] = ()
) -> Section:
    """Show χ² and φ by process and by dataset, and where the data lie.

    `by_dataset` spares computing the `dataset_scores` again.
    """
    blocks: list[Block] = [
        "χ² is that of member 0, with the experimental covariance and no weights unless it says "
        "t0. Each row keeps the correlations inside it, so the rows need not add up to the total. "
        "φ is the PDF error of the predictions in units of the data's error."
    ]
    for kind, rows in {
        "process": scores(likelihood, theories, lambda m: m.process),
        "dataset": by_dataset or dataset_scores(likelihood, theories),
    }.items():
        plot = _score_plot(kind, rows, theories)
        blocks += [plot, Section(f"Table by {kind}", [score_table(kind, plot.caption, rows)])]
    return Section("Fit quality", blocks + _coverage(likelihood.measurements))


def dataset_scores(likelihood: CombinedData, theories: Sequence[Predicted]) -> list[Score]:
    """Score each dataset alone, for each set in turn."""
    return scores(likelihood, theories, lambda m: m.name)


def _coverage(measurements: Sequence[Measurement]) -> list[Block]:
    regions = [np.array(coverage(m)) for m in measurements]
    marks: list[Mark] = []
    for process, datasets in groups(measurements, lambda m: m.process).items():
        x, q2 = np.unique(np.hstack([regions[i] for i in datasets]), axis=1)
        if len(x):
            look = style.series(len(marks))
            marks.append(
                Points(x, q2, shortened(process), look.but(size=4, hollow=not look.hollow))
            )
    panel = Panel(Axis("x", log=True), Axis("Q² (GeV²)", log=True), marks)
    caption = "Kinematic coverage. A hadronic point appears at its two leading-order values of x."
    return [Plot("kinematic-coverage", caption, [panel], (680, 410))] if marks else []
