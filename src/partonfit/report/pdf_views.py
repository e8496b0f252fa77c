"""The PDFs of one ensemble, or of several side by side. The first is the reference."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from partonfit.errors import PartonfitError
from partonfit.pdfs import statistics
from partonfit.pdfs.ensemble import Ensemble, shared_x
from partonfit.pdfs.plot import PLOT_X, band, symbol
from partonfit.qcd.flavours import MAIN_PARTONS
from partonfit.report import style
from partonfit.report.curves import (
    ABSOLUTE,
    DISTANCES,
    ERROR_RATIO,
    RATIO,
    RELATIVE,
    SHIFT,
    Curves,
    View,
    grid,
)
from partonfit.report.page import Block, Plot, Section

BASES = {
    "flavour": MAIN_PARTONS,
    "evolution": ("Sigma", "g", "V", "V3", "V8", "T3", "T8", "T15"),
}
_SQRT_S = 13_600.0


def scales(ensembles: Sequence[Ensemble]) -> tuple[float, ...]:
    """Return the lowest Q that every set reaches, and 100 GeV or the nearest that they all do."""
    low, high = max(e.q_min for e in ensembles), min(e.q_max for e in ensembles)
    if low > high:
        ranges = "; ".join(f"{e.name} covers {e.facts['range']}" for e in ensembles)
        raise PartonfitError(f"The sets share no scale: {ranges}. Compare other sets.")
    return tuple(dict.fromkeys((low, min(max(low, 100.0), high))))


def _views(ensembles: Sequence[Ensemble]) -> list[View]:
    errors = [len(ensemble) > 1 for ensemble in ensembles]
    several = len(ensembles) > 1
    sampled = any(e.rule.sampled(len(e)) for e in ensembles)
    wanted = [
        (ABSOLUTE, True),
        (RATIO, several or errors[0]),
        (RELATIVE, any(errors)),
        (SHIFT, several and any(errors)),
        (ERROR_RATIO, errors[0] and any(errors[1:])),
        *((view, several and sampled) for view in DISTANCES),
    ]
    return [view for view, shown in wanted if shown]


def pdf_section(ensembles: Sequence[Ensemble]) -> Section:
    """Show both bases at both scales. All but the first figure start folded."""
    blocks: list[Block] = []
    for q in scales(ensembles):
        x = shared_x(ensembles, PLOT_X, q)
        for basis, flavours in BASES.items():
            quantities = {
                f"x{symbol(flavour)}": [
                    Curves(e.name, e.rule, x, e.xf(x, q, flavour)) for e in ensembles
                ]
                for flavour in flavours
            }
            quantities = {k: v for k, v in quantities.items() if any(c.values.any() for c in v)}
            title = f"{basis.capitalize()} basis at Q = {q:g} GeV"
            plots = [
                Plot(
                    f"pdfs-{basis}-{q:g}GeV-{view.name}",
                    f"{title}: {view.caption}.",
                    partial(grid, view, quantities),
                )
                for view in _views(ensembles)
            ]
            if not blocks:
                blocks.append(plots.pop(0))
            if plots:
                blocks.append(Section(title, plots))
    return Section("PDFs", blocks)


def overview(ensemble: Ensemble) -> Plot:
    """Show the proton at a glance: every parton in one panel, at both scales."""
    rule, by_scale = ensemble.rule, {}
    x = shared_x([ensemble], PLOT_X, ensemble.q_min)
    for q in scales([ensemble]):
        xf = partial(ensemble.xf, x, q)
        by_scale[q] = {
            "g / 10": xf("g") / 10,
            "u valence": xf("u") - xf("ubar"),
            "d valence": xf("d") - xf("dbar"),
            **{symbol(flavour): xf(flavour) for flavour in ("ubar", "dbar", "s", "c")},
        }

    def draw() -> Figure:
        figure, axes = style.panels(len(by_scale), size=(4.2, 2.9))
        for ax, (q, curves) in zip(axes, by_scale.items(), strict=True):
            for series, (label, values) in enumerate(curves.items()):
                band(ax, x, values, rule, label=label, **style.line_style(series))
            style.logarithmic(ax, "x")
            ax.set(xlim=(1e-3, 1), ylim=(0, 1), xlabel="x", ylabel=f"xf at Q = {q:g} GeV")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="upper center", ncols=7)
        return figure

    return Plot("overview", "The parton distributions, with one-sigma bands.", draw)


def luminosity_section(ensembles: Sequence[Ensemble]) -> Section:
    """Show the masses at which every set covers the smallest x, if all describe the proton."""
    masses = np.geomspace(10, 5000, 40)
    for e in ensembles:
        masses = masses[e.covers((masses / _SQRT_S) ** 2, masses)]
    if len(masses) < 2 or any(e.other_particle for e in ensembles):
        return Section("Luminosities", [])
    values = [statistics.luminosities(e.xf, masses, _SQRT_S) for e in ensembles]
    names = {"qqbar": f"q{symbol('qbar')}"}
    quantities = {
        names.get(channel, channel): [
            Curves(e.name, e.rule, masses, own[:, position])
            for e, own in zip(ensembles, values, strict=True)
        ]
        for position, channel in enumerate(statistics.CHANNELS)
    }
    plots = [
        Plot(
            f"luminosities-{view.name}",
            f"Parton luminosities in proton collisions at {_SQRT_S / 1000:g} TeV: {view.caption}.",
            partial(grid, view, quantities, "invariant mass (GeV)"),
        )
        for view in _views(ensembles)
        if view in (RATIO, RELATIVE)
    ]
    return Section("Luminosities", plots)
