"""A fitted αs: its value, and how the gluon follows it."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from partonfit.report import style
from partonfit.report.page import Block, Plot, Section, Table
from partonfit.report.pdf_views import scales
from partonfit.runs.result import Run

_X = np.geomspace(1e-4, 0.7, 80)


def alphas_sections(run: Run) -> list[Section]:
    """Show the run's αs, if it was fitted."""
    if (found := run.summary.get("alphas")) is None:
        return []
    rows = [(float(x), value) for x, value in found["gluon_correlation"].items()]
    ensemble, alphas = run.ensemble, run.arrays["alphas"]
    correlations = {
        q: ensemble.correlation(ensemble.xf(_X, q, "g"), alphas) for q in scales([ensemble])
    }
    blocks: list[Block] = [
        f"αs({found['scale']:g} GeV) = {found['value']:.5f} ± {found['error']:.5f}, fitted with "
        "the PDFs. Each member is evolved with its own value, so the bands include this error.",
        Plot(
            "alphas",
            "The members' αs, and its correlation with the gluon.",
            partial(_figure, alphas, correlations),
        ),
        Table(
            "alphas-gluon", "Correlation of αs with the gluon at Q0.", ("x", "correlation"), rows
        ),
    ]
    return [Section("Strong coupling", blocks)]


def _figure(alphas: np.ndarray, correlations: dict[float, np.ndarray]) -> Figure:
    figure, (left, right) = style.panels(2, size=(4.4, 2.4))
    left.stairs(*np.histogram(alphas[1:], bins="sqrt"), fill=True, color=style.COLOURS[0])
    left.set(xlabel="αs", ylabel="members")
    left.locator_params(nbins=4)
    left.locator_params("y", integer=True)
    entries = []
    for series, (q, correlation) in enumerate(correlations.items()):
        entries.append((right.plot(_X, correlation, **style.line_style(series))[0], f"{q:g} GeV"))
    right.axhline(0, color=style.GREY, linewidth=0.8)
    style.logarithmic(right, "x")
    right.set(xlabel="x", ylabel="correlation of αs with the gluon", ylim=(-1, 1))
    style.legend(figure, entries)
    return figure
