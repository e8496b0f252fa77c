"""Uncertainty bands on matplotlib axes."""

import base64
import io
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import PARTONS, PIDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

    from partonfit.pdfs.ensemble import Ensemble

PLOT_X = np.concatenate([np.geomspace(1e-5, 0.1, 45, endpoint=False), np.geomspace(0.1, 0.9, 35)])

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def symbol(flavour: str | int) -> str:
    """Return a flavour as a figure prints it, such as ū for `ubar` or T₃ for `T3`."""
    name = flavour if isinstance(flavour, str) else PARTONS[PIDS.index(flavour)]
    if name.endswith("bar"):
        return rf"$\mathdefault{{\bar{{{name[0]}}}}}$"
    return {"Sigma": "Σ", "photon": "γ"}.get(name, name.translate(_SUBSCRIPTS))


def plain(text: str) -> str:
    """Return a user's text as one line that matplotlib draws as it stands, never as a formula."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+", " ", text).replace("$", r"\$")


def band(ax: "Axes", x: np.ndarray, values: np.ndarray, rule: ErrorRule, **style: Any) -> "Line2D":
    """Draw the centre and one-sigma band of values[member, x]. `style` goes to `Axes.plot`."""
    central = rule.central(values)
    (line,) = ax.plot(x, central, **style)
    if len(values) > 1:
        down, up = rule.asymmetric(values)
        ax.fill_between(
            x,
            central - down,
            central + up,
            facecolor=(line.get_color(), 0.18),
            edgecolor=line.get_color(),
            linestyle=line.get_linestyle(),
            linewidth=0.5,
        )
    return line


def thumbnail(ensemble: "Ensemble") -> str:
    """Return an HTML image of four partons at the set's lowest scale."""
    from matplotlib.figure import Figure

    shown = ensemble.member(0) if ensemble.rule.kind == "none" else ensemble
    figure, svg = Figure((10, 2.3), layout="constrained"), io.BytesIO()
    for flavour, ax in zip(("g", "u", "d", "s"), figure.subplots(1, 4), strict=True):
        shown.plot(flavour, ensemble.q_min, ax).minorticks_off()
    figure.savefig(svg, format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return f'<img alt="The gluon and the light quarks" style="max-width: 100%" src="{source}">'
