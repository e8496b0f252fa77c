"""What a fit of a fixed form adds: its parameters, and its eigenvectors or its posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style
from partonfit.report.figure import (
    Axis,
    Cells,
    Curve,
    Panel,
    Plot,
    Points,
    Polygon,
    histogram,
    limits,
)
from partonfit.report.labels import shortened
from partonfit.report.page import Block, Section, Table, cell
from partonfit.support.cache import Arrays

_CORNER_PARAMETERS = 7
_FINDINGS = {
    "log_evidence": "ln Z, the evidence",
    "log_evidence_error": "error of ln Z",
    "bayesian_complexity": "Bayesian complexity",
    "mean_chi2": "posterior mean of χ²",
    "free_parameters": "free parameters",
    "minimum_chi2": "t0 χ² at the minimum",
    "penalty": "penalty at the minimum",
    "active_constraints": "constraints active at the minimum",
    "tolerance": "tolerance",
    "flat_directions": "flat directions",
    "parameters_at_edge": "parameters at an end of their range",
    "prior_edges": "posteriors that touch a prior's edge",
    "diagnostics": "convergence",
}


def parameter_blocks(arrays: Arrays, summary: Mapping[str, Any], rule: ErrorRule) -> list[Block]:
    """Show a run's parameters, if its model has named ones."""
    if "parameter_names" not in arrays:
        return []
    names, values = arrays["parameter_names"].tolist(), arrays["parameters"]
    if (samples := arrays.get("posterior_samples")) is not None:
        values, rule = np.vstack([samples.mean(axis=0), samples]), ErrorRule("replicas")
    findings = [
        (label, _joined(summary[key])) for key, label in _FINDINGS.items() if key in summary
    ]
    blocks: list[Block] = [
        Table("method", "What the method found.", ("quantity", "value"), findings)
    ]
    if "eigenvalues" in arrays:
        blocks += _hessian_blocks(arrays, names)
    correlation = rule.correlation(values)
    if samples is not None:
        blocks += _posterior_blocks(arrays, names, correlation)

    header = ("parameter", "at the minimum", "central", "error", "lower limit", "upper limit")
    columns = arrays["best_parameters"], rule.central(values), rule.error(values)
    rows = list(zip(names, *columns, *arrays["parameter_ranges"].T, strict=True))
    caption = "Correlations of the parameters."
    details: list[Block] = [
        Table("parameters", "The free parameters.", header, rows),
        matrix_plot("parameter-correlations", caption, Cells(correlation, "correlation"), names),
    ]
    return [*blocks, Section("Parameters", details)]


def _joined(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = [f"{key}: {cell(item)}" for key, item in value.items()]
    return ("; ".join(map(cell, value)) or "none") if isinstance(value, list) else value


def matrix_plot(
    name: str, caption: str, cells: Cells, parameters: list[str], columns: Axis | None = None
) -> Plot:
    """Draw cells[parameter, column]. By default, the columns are the parameters too."""
    rows = Axis("parameter", names=[shortened(parameter, 16) for parameter in parameters])
    columns = columns or rows
    step = float(np.clip(380 / len(parameters), 13, 38))
    size = max(step * len(columns.names), 80), max(step * len(parameters), 80)
    return Plot(name, caption, [Panel(columns, rows, [cells])], size)


def _hessian_blocks(arrays: Arrays, names: list[str]) -> list[Block]:
    eigenvalues, vectors, tolerances = (
        arrays[key] for key in ("eigenvalues", "eigenvectors", "tolerances")
    )
    numbers = np.arange(1, len(eigenvalues) + 1)
    leading = [
        ", ".join(f"{names[i]} ({vector[i] ** 2:.0%})" for i in np.argsort(-abs(vector))[:2])
        for vector in vectors
    ]
    header = ("eigenvector", "eigenvalue", "mostly", "T+", "T−", "limit +", "limit −", "flat")
    flat = np.where(arrays["flat"], "yes", "")
    columns = numbers, eigenvalues, leading, *tolerances.T, *arrays["limits"].T, flat

    along, edges = Axis("eigenvector", integer=True), np.arange(len(numbers) + 1) + 0.5
    sizes = Points(numbers, abs(eigenvalues), look=style.series(2))
    bars = [
        histogram(sign * tolerances[:, side], edges, label, style.series(side).but(opacity=0.5))
        for side, (sign, label) in enumerate(
            ((1, "plus member, above"), (-1, "minus member, below"))
        )
    ]
    spectrum = [
        Panel(along, Axis("|eigenvalue|", log=True), [sizes]),
        Panel(along, Axis("tolerance ±√Δχ²"), bars),
    ]
    caption = "Eigenvalues of half the Hessian, with parameters in units of their ranges"
    details: list[Block] = [
        Table(
            "eigenvectors",
            "Each eigenvector, its tolerances and what sets them.",
            header,
            list(zip(*columns, strict=True)),
        ),
        matrix_plot(
            "eigenvectors",
            "The eigenvectors' components.",
            Cells(vectors.T, "component"),
            names,
            Axis("eigenvector", names=list(map(str, numbers))),
        ),
    ]
    return [
        Plot("tolerances", f"{caption}, and tolerances.", spectrum, size=(420, 230)),
        Section("Eigenvectors", details),
    ]


def _posterior_blocks(arrays: Arrays, names: list[str], correlation: np.ndarray) -> list[Block]:
    strongest = abs(correlation - np.eye(len(names))).max(axis=1)
    shown = np.sort(np.argsort(-strongest)[:_CORNER_PARAMETERS])
    which = "the" if len(shown) == len(names) else f"the {len(shown)} most correlated"
    samples = arrays["posterior_samples"]
    blocks: list[Block] = [
        Plot(
            "corner",
            f"The posterior of {which} parameters. The contours hold 68% and 95% of it.",
            _corner(samples[:, shown], [names[i] for i in shown]),
            size=(110, 110),
            columns=len(shown),
        )
    ]
    if "nested_curve" in arrays:
        caption = (
            "Nested sampling runs from right to left. It has converged if the weight dies out."
        )
        panels = _progress(arrays["nested_curve"])
        blocks.append(Plot("nested-sampling", caption, panels, size=(420, 210)))
    return blocks


def _corner(samples: np.ndarray, names: list[str]) -> list[Panel | None]:
    axes = [
        Axis(shortened(name, 18), limits=limits([column], 0.998))
        for name, column in zip(names, samples.T, strict=True)
    ]

    def panel(row: int, column: int) -> Panel | None:
        if column == row:
            steps = histogram(*np.histogram(samples[:, row], 30, axes[row].limits))
            return Panel(axes[row], Axis("samples", integer=True), [steps])
        if column < row:
            return Panel(axes[column], axes[row], contours(samples[:, [column, row]]))
        return None

    return [panel(*place) for place in np.ndindex(len(names), len(names))]


def contours(pairs: np.ndarray) -> list[Polygon]:
    """Return the densest regions that hold 95% and 68% of pairs[sample, 2]."""
    from contourpy import contour_generator
    from scipy.ndimage import gaussian_filter

    # Smoothing along the samples' own principal axes keeps a narrow ridge narrow.
    centre = pairs.mean(axis=0)
    _, widths, directions = np.linalg.svd(pairs - centre, full_matrices=False)
    if widths[1] <= 1e-12 * widths[0]:
        return []
    basis = widths[:, None] * directions / np.sqrt(len(pairs))
    edges, step = np.linspace(-6, 6, 81, retstep=True)
    first, second = np.linalg.solve(basis.T, (pairs - centre).T)
    counts = np.histogram2d(first, second, [edges, edges])[0]
    density = gaussian_filter(counts, len(pairs) ** (-1 / 6) / step)
    order = np.argsort(-density, axis=None)
    held = np.cumsum(counts.flat[order]) / counts.sum()
    middles = edges[0] + step * (np.arange(len(density) + 2) - 0.5)
    tracer = contour_generator(middles, middles, np.pad(density, 1).T)
    polygons = []
    for share, opacity in ((0.95, 0.25), (0.68, 0.75)):
        level, look = (
            density.flat[order[np.searchsorted(held, share)]],
            style.SOLID.but(opacity=opacity),
        )
        for line in tracer.lines(level):
            x, y = (centre + np.asarray(line) @ basis).T
            polygons.append(Polygon(x, y, f"{share:.0%}", look))
    return polygons


def _progress(curve: np.ndarray) -> list[Panel]:
    volume, likelihood, weight = curve.T
    x, look = Axis("ln X, the prior volume left"), style.series(0)
    below_best = Curve(volume, likelihood.max() - likelihood + 1, look=look)
    return [
        Panel(x, Axis("1 + ln L(best) − ln L", log=True), [below_best]),
        Panel(x, Axis("posterior weight per unit ln X"), [Curve(volume, weight, look=look)]),
    ]
