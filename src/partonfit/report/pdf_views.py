"""The PDFs of one ensemble, or of several side by side. The first is the reference."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.pdfs import statistics
from partonfit.pdfs.ensemble import Ensemble, shared_x
from partonfit.pdfs.plot import PLOT_X
from partonfit.qcd.flavours import MAIN_PARTONS
from partonfit.report import style
from partonfit.report.curves import (
    ABSOLUTE,
    DIFFERENCE,
    DISTANCES,
    ERROR_RATIO,
    RATIO,
    RELATIVE,
    Curves,
    View,
    band,
    grid,
    logarithmic,
    set_label,
)
from partonfit.report.figure import Axis, Panel, Plot
from partonfit.report.labels import parton
from partonfit.report.page import Block, Section, Table

BASES = {
    "flavour": MAIN_PARTONS,
    "evolution": ("Sigma", "g", "V", "V3", "V8", "T3", "T8", "T15"),
}
_SQRT_S = 13_600.0
_LUMINOSITY = replace(ABSOLUTE, draw=logarithmic, label="{} luminosity (GeV⁻²)")


def shared_scales(ensembles: Sequence[Ensemble]) -> tuple[float, float]:
    """Return the lowest and the highest Q that every set reaches."""
    low, high = max(e.q_min for e in ensembles), min(e.q_max for e in ensembles)
    if low > high:
        ranges = "; ".join(f"{e.name} covers {e.facts['range']}" for e in ensembles)
        raise PartonfitError(f"The sets share no scale: {ranges}. Compare other sets.")
    return low, high


def scales(ensembles: Sequence[Ensemble]) -> tuple[float, ...]:
    """Return the lowest Q that every set reaches, and 100 GeV or the nearest that they all do."""
    low, high = shared_scales(ensembles)
    return tuple(dict.fromkeys((low, min(max(low, 100.0), high))))


def _views(ensembles: Sequence[Ensemble]) -> list[View]:
    errors = [len(ensemble) > 1 for ensemble in ensembles]
    several = len(ensembles) > 1
    sampled = any(e.rule.sampled(len(e)) for e in ensembles)
    wanted = [
        (ABSOLUTE, True),
        (RATIO, several or errors[0]),
        (RELATIVE, any(errors)),
        (DIFFERENCE, several and any(errors)),
        (ERROR_RATIO, errors[0] and any(errors[1:])),
        *((view, several and sampled) for view in DISTANCES),
    ]
    return [view for view, shown in wanted if shown]


def pdf_section(ensembles: Sequence[Ensemble]) -> Section:
    """Show both bases at both scales. All but the first figure start folded."""
    blocks: list[Block] = []
    names = [e.name for e in ensembles]
    for q in scales(ensembles):
        x = shared_x(ensembles, PLOT_X, q)
        for basis, flavours in BASES.items():
            quantities = {
                f"x{parton(flavour)}": [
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
                    grid(view, quantities, title=f"Q = {q:g} GeV"),
                    note=view.note(names),
                )
                for view in _views(ensembles)
                if quantities
            ]
            if plots and not blocks:
                blocks.append(plots.pop(0))
            if plots:
                blocks.append(Section(title, plots))
    return Section("PDFs", blocks)


def overview(ensemble: Ensemble) -> Plot:
    """Show the proton at a glance: every parton in one panel, at both scales."""
    x, panels = shared_x([ensemble], PLOT_X[PLOT_X > 8e-4], ensemble.q_min), []
    for q in scales([ensemble]):
        xf = partial(ensemble.xf, x, q)
        curves = {
            "g / 10": xf("g") / 10,
            "u valence": xf("u") - xf("ubar"),
            "d valence": xf("d") - xf("dbar"),
            **{parton(flavour): xf(flavour) for flavour in ("ubar", "dbar", "s", "c")},
        }
        marks = [
            band(x, values, ensemble.rule, label, style.series(number))
            for number, (label, values) in enumerate(curves.items())
        ]
        axes = Axis("x", log=True, limits=(1e-3, 1)), Axis("xf", limits=(-0.05, 1))
        panels.append(Panel(*axes, marks, f"Q = {q:g} GeV"))
    caption = "The parton distributions, with one-sigma bands."
    note = set_label(ensemble.name, ensemble.rule, len(ensemble))
    return Plot("overview", caption, panels, (440, 290), note)


def luminosity_section(ensembles: Sequence[Ensemble]) -> Section:
    """Show the masses at which every set covers the smallest x, if all describe the proton."""
    masses = np.geomspace(10, 5000, 40)
    for e in ensembles:
        masses = masses[e.covers((masses / _SQRT_S) ** 2, masses)]
    if len(masses) < 2 or any(e.other_particle for e in ensembles):
        return Section("Luminosities", [])
    values = [statistics.luminosities(e.xf, masses, _SQRT_S) for e in ensembles]
    channels = {
        channel: [
            Curves(e.name, e.rule, masses, own[:, position])
            for e, own in zip(ensembles, values, strict=True)
        ]
        for position, channel in enumerate(statistics.CHANNELS)
    }
    quantities = {name.replace("qbar", parton("qbar")): sets for name, sets in channels.items()}
    energy = f"{_SQRT_S / 1000:g} TeV"
    relative = [view for view in _views(ensembles) if view in (RATIO, RELATIVE, DIFFERENCE)]
    plots = [
        Plot(
            f"luminosities-{view.name}",
            f"Parton luminosities in proton collisions at {energy}: {view.caption}.",
            grid(view, quantities, "invariant mass (GeV)", f"√s = {energy}"),
            note=view.note([e.name for e in ensembles]),
        )
        for view in (_LUMINOSITY, *relative)
    ]
    rows = [
        (channel, c.name, *row)
        for channel, sets in channels.items()
        for c in sets
        for row in zip(masses, c.central, c.error, strict=True)
    ]
    header = ("channel", "set", "mass (GeV)", "luminosity (GeV⁻²)", "error")
    table = Table("luminosities", f"Parton luminosities at {energy}.", header, rows)
    return Section("Luminosities", [*plots, Section("Table", [table])])
