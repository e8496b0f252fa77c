"""The report of a closure test."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from partonfit.cards import dump_card
from partonfit.pdfs.plot import band, symbol
from partonfit.qcd.flavours import EVOLUTION
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.report import style
from partonfit.report.page import Block, Listing, Plot, Section, Table, write_page
from partonfit.studies.closure import Closure
from partonfit.studies.closure_analysis import FLAVOURS, scaled
from partonfit.studies.estimators import NOMINAL, TOO_LARGE, TOO_SMALL, UNDECIDED, Estimators

_SPACES = {"fitted": "fitted data", "held_out": "held-out data", "pdf": "PDFs", "alphas": "αs"}
_LABELS = {
    "bias_variance_ratio": "√(bias/variance)",
    "normalised_bias": "normalised bias",
    "xi_1sigma": "ξ₁σ",
    "xi_1sigma_pointwise": "ξ₁σ, point by point",
    "bias": "bias",
    "variance": "variance",
    "phi": "φ",
    "chi2_per_point": "χ²/N",
    "truth_chi2_per_point": "χ²/N of the truth",
    "delta_chi2": "Δχ²",
}
_BY_DATASET = (
    "bias_variance_ratio",
    "normalised_bias",
    "xi_1sigma",
    "phi",
    "chi2_per_point",
    "delta_chi2",
)
_FITS_DRAWN = 30
_SHOWN_X = (EXPORT_GRID.nodes > 1e-4) & (EXPORT_GRID.nodes < 0.8)
_PULL_EDGES = np.linspace(-4.2, 4.2, 22)


def statements(study: Closure) -> list[str]:
    """Say in words whether the errors are faithful."""
    analysis, lines = study.analysis, []
    if not analysis.judged:
        return [
            f"Level {study.summary['level']} tests whether the fit finds the truth, and not its "
            "errors, which are tested at level 2."
        ]
    for name, space in analysis.spaces.items():
        ratio, bias, xi = (space.values[key] for key in list(_LABELS)[:3])
        finding = f"are {space.verdict}"
        if space.verdict == UNDECIDED:
            finding = "cannot be judged from so few fits or members"
        lines.append(
            f"For the {_SPACES.get(name, name)}, the errors {finding}: √(bias/variance) = {ratio}, "
            f"normalised bias = {bias}, ξ₁σ = {xi}."
        )
    parts = analysis.datasets | analysis.flavours
    for verdict in (TOO_SMALL, TOO_LARGE):
        if names := [name for name, part in parts.items() if part.verdict == verdict]:
            lines.append(f"Taken singly, the errors are {verdict} for {', '.join(names)}.")
    if names := analysis.inconsistent:
        lines.append(
            f"Inconsistent with their stated errors: {', '.join(names)}. The truth's own χ²/N is "
            "far from 1 there."
        )
    lines.append(
        f"Faithful errors give {analysis.ideal_ratio:.3f} for both ratios, and ξ₁σ near 0.68."
    )
    return lines


def _bands(study: Closure) -> Figure:
    figure, axes = style.panels(len(FLAVOURS))
    x, rule = EXPORT_GRID.nodes[_SHOWN_X], study.rule
    for ax, flavour in zip(axes, FLAVOURS, strict=True):
        true, fits = _curves(study, flavour)
        fit = band(ax, x, fits[0], rule, **style.line_style(0))
        (truth,) = ax.plot(x, true, color="black", linestyle="--")
        style.logarithmic(ax, "x")
        ax.set(xlim=x[[0, -1]], xlabel="x", ylabel=f"x{symbol(flavour)}")
    style.legend(figure, [(fit, "the first fit, ±1σ"), (truth, "truth")])
    return figure


def _curves(study: Closure, flavour: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the truth [x] and the fits [fit, member, x], with their bands as they are judged."""
    row = EVOLUTION.index(flavour)
    fits = [fit["xf"][:, row, _SHOWN_X] for fit in study.fits[:_FITS_DRAWN]]
    return study.truth.xf[row, _SHOWN_X], scaled(fits, study.rule, study.summary["band_scale"])


def _distances(study: Closure) -> Figure:
    figure, axes = style.panels(len(FLAVOURS))
    x, rule = EXPORT_GRID.nodes[_SHOWN_X], study.rule
    for ax, flavour in zip(axes, FLAVOURS, strict=True):
        true, fits = _curves(study, flavour)
        errors = np.array([rule.error(fit) for fit in fits])
        pulls = (fits[:, 0] - true) / np.where(errors > 0, errors, np.nan)
        shade = ax.axhspan(-1, 1, facecolor=(style.COLOURS[0], 0.18))
        each = style.strands(ax, x, pulls, color=style.GREY, linewidth=0.4)
        (mean,) = ax.plot(x, pulls.mean(axis=0), **style.line_style(1))
        style.logarithmic(ax, "x")
        label = f"({symbol(flavour)} − truth) / σ"
        ax.set(xlim=x[[0, -1]], ylim=(-4, 4), xlabel="x", ylabel=label)
    style.legend(figure, [(each, "each fit"), (mean, "their mean"), (shade, "±1σ")])
    return figure


def _pulls(spaces: dict[str, Estimators]) -> Figure:
    figure, axes = style.panels(len(spaces), size=(2.6, 2.0))
    z = np.linspace(_PULL_EDGES[0], _PULL_EDGES[-1], 101)
    for ax, (name, space) in zip(axes, spaces.items(), strict=True):
        density = np.histogram(space.pulls.clip(-4, 4), _PULL_EDGES, density=True)[0]
        steps = ax.stairs(density, _PULL_EDGES, fill=True, color=(style.COLOURS[0], 0.5))
        (curve,) = ax.plot(z, np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), color="black")
        ax.set(title=_SPACES.get(name, name), xlabel="pull", ylabel="density")
    style.legend(figure, [(steps, "pulls"), (curve, "unit Gaussian")])
    return figure


def _coverage(spaces: dict[str, Estimators]) -> Figure:
    figure, axes = style.panels(len(spaces), size=(2.6, 2.0))
    for ax, (name, space) in zip(axes, spaces.items(), strict=True):
        (line,) = ax.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        points = style.error_bars(ax, NOMINAL, *space.coverage, **style.point_style(0))
        ax.set(
            title=_SPACES.get(name, name),
            xlim=(0, 1),
            ylim=(0, 1),
            xlabel="nominal",
            ylabel="coverage",
        )
    style.legend(figure, [(points, "measured"), (line, "faithful")])
    return figure


def _table(name: str, caption: str, parts: dict[str, Estimators], keys: tuple[str, ...]) -> Table:
    rows = [
        [label, part.points, part.verdict, *(str(part.values[key]) for key in keys)]
        for label, part in parts.items()
    ]
    return Table(name, caption, ["", "points", "errors", *(_LABELS[key] for key in keys)], rows)


def _estimators(spaces: dict[str, Estimators]) -> Table:
    rows: list[list[object]] = [
        ["points", *(space.points for space in spaces.values())],
        ["principal components", *(space.components for space in spaces.values())],
    ]
    for key, label in _LABELS.items():
        rows.append([label, *(str(space.values.get(key, "")) for space in spaces.values())])
    caption = (
        "Estimators, with errors from a bootstrap over fits and replicas. Bias and variance are "
        "per point, in units of the data's covariance, or of the PDFs' own mean variance."
    )
    return Table("estimators", caption, ["", *(_SPACES.get(name, name) for name in spaces)], rows)


def write_report(study: Closure) -> Path:
    """Write `report.html`, with its figures and tables, in the study's folder."""
    summary, analysis = study.summary, study.analysis
    at = f"at Q = {study.theory.q0:g} GeV"
    bands: list[Block] = [
        Plot("bands", f"One fit against the truth, {at}.", partial(_bands, study))
    ]
    errors: list[Block] = []
    if spaces := {name: space for name, space in analysis.spaces.items() if space.components}:
        bands.append(
            Plot(
                "distances",
                f"Central values minus the truth, over each fit's own error, {at}.",
                partial(_distances, study),
            )
        )
        errors = [
            Plot(
                "pulls",
                "Distances from the truth along the principal components, over their errors. The "
                "outer bins hold all beyond them.",
                partial(_pulls, spaces),
            ),
            Plot(
                "coverage",
                "The share of those pulls within an interval, against its Gaussian probability.",
                partial(_coverage, spaces),
            ),
        ]
    fits = [[k, *row] for k, row in enumerate(analysis.chi2.tolist(), 1)]
    details: list[Block] = [
        _table("datasets", "Each dataset alone; Δχ² is per point.", analysis.datasets, _BY_DATASET),
        _table("flavours", "Each PDF alone.", analysis.flavours, tuple(_LABELS)[:4]),
        Section(
            "Each fit",
            [Table("fits", "χ²/N on the fitted pseudodata.", ["fit", "member 0", "truth"], fits)],
        ),
    ]
    scale = (
        "" if summary["band_scale"] == 1 else f" Errors are scaled by {summary['band_scale']:g}."
    )
    return write_page(
        study.folder,
        f"Closure test {study.folder.resolve().name}",
        [
            Section("Verdict", [*statements(study), _estimators(analysis.spaces)]),
            Section("Bands and the truth", bands),
            Section("Pulls and coverage", errors),
            Section("Datasets and flavours", details),
            Section("Card", [Section("Every setting", [Listing(dump_card(study.card))])]),
        ],
        description=(
            f"Level {summary['level']}, with {summary['truth']} as the truth. Fits: "
            f"{summary['fits']}, each of {summary['members']} members, with the model "
            f"{summary['model']} and the method {summary['method']}.{scale}"
        ),
    )
