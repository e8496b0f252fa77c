"""The report of a closure test."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from partonfit.cards import dump_card
from partonfit.pdfs.export import export
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import EVOLUTION
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.report import style
from partonfit.report.curves import band, one_sigma, over, set_label
from partonfit.report.explorer import explorer_section
from partonfit.report.figure import Axis, Curve, Mark, Panel, Plot, Points, histogram
from partonfit.report.labels import parton
from partonfit.report.page import Block, FigureFormat, Listing, Section, Table, write_page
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
_X = EXPORT_GRID.nodes[_SHOWN_X]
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


def _panel(study: Closure, y: Axis, marks: list[Mark]) -> Panel:
    x = Axis("x", log=True, limits=(_X[0], _X[-1]))
    return Panel(x, y, marks, f"Q = {study.theory.q0:g} GeV")


def _bands(study: Closure) -> list[Panel]:
    panels = []
    for flavour in FLAVOURS:
        true, fits = _curves(study, flavour)
        label = set_label("the first fit, ±1σ", study.rule, len(fits[0]))
        marks: list[Mark] = [
            band(_X, fits[0], study.rule, label, style.series(0)),
            Curve(_X, true, "truth", style.series(1).but(colour="#000000")),
        ]
        panels.append(_panel(study, Axis(f"x{parton(flavour)}"), marks))
    return panels


def _curves(study: Closure, flavour: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the truth [x] and the fits [fit, member, x], with their bands as they are judged."""
    row = EVOLUTION.index(flavour)
    fits = [fit["xf"][:, row, _SHOWN_X] for fit in study.fits[:_FITS_DRAWN]]
    return study.truth.xf[row, _SHOWN_X], scaled(fits, study.rule, study.summary["band_scale"])


def _distances(study: Closure) -> list[Panel]:
    panels = []
    for flavour in FLAVOURS:
        true, fits = _curves(study, flavour)
        pulls = over(fits[:, 0] - true, np.array([study.rule.error(fit) for fit in fits]))
        marks = [
            Curve(_X, pulls, "each fit", style.FAINT),
            *one_sigma(),
            Curve(_X, pulls.mean(axis=0), "their mean", style.series(0)),
        ]
        panels.append(
            _panel(study, Axis(f"({parton(flavour)} − truth) / σ", limits=(-4, 4)), marks)
        )
    return panels


def _explorer(study: Closure) -> Section:
    parameters = {name: [value] for name, value in study.truth.parameters.items()}
    truth = export(
        study.truth.xf[None], study.theory, ErrorRule("none"), name="truth", parameters=parameters
    )
    section = explorer_section([truth, replace(study.ensemble(1), name="the first fit")])
    about = "The truth at Q0 and the first fit, with its unscaled errors, in the fit's evolution."
    return replace(section, blocks=[about, *section.blocks])


def _pulls(name: str, space: Estimators) -> Panel:
    z = np.linspace(_PULL_EDGES[0], _PULL_EDGES[-1], 101)
    marks: list[Mark] = [
        histogram(*np.histogram(space.pulls.clip(-4, 4), _PULL_EDGES, density=True), "pulls"),
        Curve(z, np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi), "unit Gaussian"),
    ]
    return Panel(Axis("pull"), Axis("density"), marks, _SPACES.get(name, name))


def _coverage(name: str, space: Estimators) -> Panel:
    ends, (share, error) = np.array([0, 1]), space.coverage
    marks: list[Mark] = [
        Curve(ends, ends, "faithful"),
        Points(NOMINAL, share, "measured", style.series(0), error),
    ]
    axes = Axis("nominal", limits=(0, 1)), Axis("coverage", limits=(0, 1))
    return Panel(*axes, marks, _SPACES.get(name, name))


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


def write_report(study: Closure, figure_format: FigureFormat | None = None) -> Path:
    """Write `report.html`, with its tables, in the study's folder."""
    summary, analysis = study.summary, study.analysis
    at = f"at Q = {study.theory.q0:g} GeV"
    bands: list[Block] = [Plot("bands", f"One fit against the truth, {at}.", _bands(study))]
    errors: list[Block] = []
    if spaces := {name: space for name, space in analysis.spaces.items() if space.components}:
        bands.append(
            Plot(
                "distances",
                f"Central values minus the truth, over each fit's own error, {at}.",
                _distances(study),
            )
        )
        errors = [
            Plot(
                "pulls",
                "Distances from the truth along the principal components, over their errors. The "
                "outer bins hold all beyond them.",
                [_pulls(*item) for item in spaces.items()],
            ),
            Plot(
                "coverage",
                "The share of those pulls within an interval, against its Gaussian probability.",
                [_coverage(*item) for item in spaces.items()],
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
            _explorer(study),
            Section("Pulls and coverage", errors),
            Section("Datasets and flavours", details),
            Section("Card", [Section("Every setting", [Listing(dump_card(study.card))])]),
        ],
        description=(
            f"Level {summary['level']}, with {summary['truth']} as the truth. Fits: "
            f"{summary['fits']}, each of {summary['members']} members, with the model "
            f"{summary['model']} and the method {summary['method']}.{scale}"
        ),
        figure_format=figure_format,
    )
