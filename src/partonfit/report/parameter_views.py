"""What a fit of a fixed form adds: its parameters, and its eigenvectors or its posterior."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import style
from partonfit.report.page import Block, Plot, Section, Table, cell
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
    draw = partial(matrix_figure, correlation, names, names, "parameter", "correlation")
    details: list[Block] = [
        Table("parameters", "The free parameters.", header, rows),
        Plot("parameter-correlations", "Correlations of the parameters.", draw),
    ]
    return [*blocks, Section("Parameters", details)]


def _joined(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = [f"{key}: {cell(item)}" for key, item in value.items()]
    return ("; ".join(map(cell, value)) or "none") if isinstance(value, list) else value


def matrix_figure(
    values: np.ndarray, rows: list[str], columns: list[str], xlabel: str, quantity: str
) -> Figure:
    """Draw values[parameter, column] between −1 and 1."""
    step, margin = float(np.clip(4 / len(rows), 0.13, 0.4)), 1.5
    width, height = step * len(columns), step * len(rows)
    figure = Figure((width + margin + 1.1, height + margin + 0.2))
    inches = np.tile(figure.get_size_inches(), 2)
    ax = figure.add_axes(tuple(np.array([margin, margin, width, height]) / inches))
    scale = figure.add_axes(tuple(np.array([margin + width + 0.15, margin, 0.15, height]) / inches))
    image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="none")
    figure.colorbar(image, scale, label=quantity)
    ax.set_xticks(range(len(columns)), [style.shortened(c, 16) for c in columns], rotation=90)
    ax.set_yticks(range(len(rows)), [style.shortened(row, 16) for row in rows])
    ax.tick_params(length=0, labelsize=7)
    ax.set(xlabel=xlabel, ylabel="parameter")
    return figure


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

    def spectrum() -> Figure:
        figure, (left, right) = style.panels(2, size=(4.4, 2.4))
        left.plot(numbers, abs(eigenvalues), **style.point_style(2))
        style.logarithmic(left, "y")
        left.set_ylabel("|eigenvalue|")
        entries = [
            (right.bar(numbers, sign * side, color=colour)[0], label)
            for side, sign, colour, label in zip(
                tolerances.T, (1, -1), style.COLOURS, ("plus member", "minus member"), strict=False
            )
        ]
        right.set_ylabel("tolerance ±√Δχ²")
        for ax in (left, right):
            ax.set_xlabel("eigenvector")
            ax.locator_params("x", integer=True, nbins=10)
        style.legend(figure, entries)
        return figure

    draw = partial(
        matrix_figure, vectors.T, names, list(map(str, numbers)), "eigenvector", "component"
    )
    caption = "Eigenvalues of half the Hessian, with parameters in units of their ranges"
    details: list[Block] = [
        Table(
            "eigenvectors",
            "Each eigenvector, its tolerances and what sets them.",
            header,
            list(zip(*columns, strict=True)),
        ),
        Plot("eigenvectors", "The eigenvectors' components.", draw),
    ]
    return [
        Plot("tolerances", f"{caption}, and tolerances.", spectrum),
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
            partial(_corner, samples[:, shown], [names[i] for i in shown]),
        )
    ]
    if "nested_curve" in arrays:
        caption = (
            "Nested sampling runs from right to left. It has converged if the weight dies out."
        )
        blocks.append(Plot("nested-sampling", caption, partial(_progress, arrays["nested_curve"])))
    return blocks


def _corner(samples: np.ndarray, names: list[str]) -> Figure:
    count = len(names)
    figure, axes = style.panels(count**2, count, size=(1.2, 1.2), gap=(0.08, 0.08), left=0.95)
    ranges = [style.limits([column], 0.998) for column in samples.T]
    labels = [style.shortened(name, 18) for name in names]
    for (row, column), ax in zip(np.ndindex(count, count), axes, strict=True):
        if column > row:
            ax.remove()
            continue
        if column == row:
            ax.stairs(*np.histogram(samples[:, row], 30, ranges[row]), color=style.COLOURS[0])
        else:
            _contours(ax, samples[:, [column, row]], [ranges[column], ranges[row]])
        ax.set_xlim(ranges[column])
        ax.tick_params(labelsize=7)
        if row == count - 1:
            ax.set(xlabel=labels[column], xticks=_inner_ticks(*ranges[column]))
        else:
            ax.set_xticks([])
        if column == 0:
            ax.set_ylabel(labels[row] if row else "samples")
            ax.set_yticks(_inner_ticks(*ax.get_ylim()))
        else:
            ax.set_yticks([])
    return figure


def _inner_ticks(low: float, high: float) -> np.ndarray:
    """Return round values that keep clear of the neighbouring panels' ticks."""
    ticks = np.asarray(MaxNLocator(4).tick_values(low, high))
    return ticks[abs(ticks - (low + high) / 2) < 0.36 * (high - low)]


def _contours(ax: Axes, pairs: np.ndarray, ranges: list[tuple[float, float]]) -> None:
    """Shade the densest regions that hold 68% and 95% of pairs[sample, 2]."""
    from scipy.stats import gaussian_kde

    x, y = np.meshgrid(*(np.linspace(*ends, 40) for ends in ranges))
    # A kernel with the samples' own covariance keeps a narrow ridge narrow.
    density = gaussian_kde(pairs[:1500].T)
    levels = np.quantile(density(pairs[-500:].T), [0.05, 0.32])
    heights = density([x.ravel(), y.ravel()]).reshape(x.shape)
    ax.contourf(x, y, heights, [*levels, np.inf], colors=["#A6D4F0", style.COLOURS[0]])
    ax.set_ylim(ranges[1])


def _progress(curve: np.ndarray) -> Figure:
    volume, likelihood, weight = curve.T
    figure, (left, right) = style.panels(2, size=(4.4, 2.2))
    left.plot(volume, likelihood.max() - likelihood + 1, **style.line_style(0))
    style.logarithmic(left, "y")
    left.set(xlabel="ln X, the prior volume left", ylabel="1 + ln L(best) − ln L")
    right.plot(volume, weight, **style.line_style(0))
    right.set(xlabel="ln X, the prior volume left", ylabel="posterior weight per unit ln X")
    return figure
