"""Sum rules, effective exponents and arc lengths, of one ensemble or several."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from partonfit.pdfs import statistics
from partonfit.pdfs.ensemble import Ensemble, shared_x
from partonfit.report import style
from partonfit.report.curves import Curves, View, bands, grid, set_label
from partonfit.report.figure import (
    Axis,
    Panel,
    Plot,
    Points,
)
from partonfit.report.labels import parton
from partonfit.report.page import Block, Section, Table
from partonfit.report.pdf_views import BASES, scales

_SMALL_X = np.geomspace(1e-6, 1e-2, 33)
_LARGE_X = np.linspace(0.5, 0.95, 31)


def property_blocks(ensembles: Sequence[Ensemble]) -> list[Block]:
    q0 = scales(ensembles)[0]
    blocks: list[Block] = [
        _sum_rules(ensembles),
        Section("Effective exponents", _exponents(ensembles, q0)),
    ]
    if whole := [e for e in ensembles if e.covers(statistics.ARC_X, q0).all()]:
        blocks.append(Section("Arc lengths", _arc_lengths(whole, q0)))
    if short := [e.name for e in ensembles if e not in whole]:
        blocks.append(f"Arc lengths need x down to 10⁻⁶, so there are none for {', '.join(short)}.")
    return blocks


def _sum_rules(ensembles: Sequence[Ensemble]) -> Table:
    low = max(statistics.SUM_RULE_X_MIN, *(e.x_min for e in ensembles))
    rows = [
        (name, e.name, f"{q:g}", statistics.SUM_RULES[name], e.central(values), e.error(values))
        for q in scales(ensembles)
        for e in ensembles
        for name, values in statistics.sum_rules(partial(e.evolution_basis, q=q), low).items()
    ]
    header = ("sum rule", "set", "Q (GeV)", "expected", "value", "error")
    return Table("sum-rules", f"The proton's sum rules, integrated over x > {low:g}.", header, rows)


def _exponents(ensembles: Sequence[Ensemble], q0: float) -> list[Block]:
    blocks: list[Block] = []
    rows = []
    ends = (("α", "small", _SMALL_X, "x to the −α"), ("β", "large", _LARGE_X, "(1 − x) to the β"))
    for which, (letter, end, wanted, power) in enumerate(ends):
        if not all(e.covers(wanted[-2], q0) for e in ensembles):
            continue
        x = shared_x(ensembles, wanted, q0)
        quantities: dict[str, list[Curves]] = {}
        for flavour in BASES["evolution"]:
            for e in ensembles:
                exponent = statistics.effective_exponents(x, e.xf(x, q0, flavour))[which]
                curves = Curves(e.name, e.rule, x, exponent)
                quantities.setdefault(parton(flavour), []).append(curves)
                rows += [
                    (letter, flavour, e.name, x[i], curves.central[i], curves.error[i])
                    for i in (0, -1)
                ]
        view = View(f"{end}-x", bands, f"{letter} of {{}}", "", relative=False)
        blocks.append(
            Plot(
                f"exponents-{end}-x",
                f"Effective {end}-x exponents at Q = {q0:g} GeV: |f| equals {power}.",
                grid(view, quantities, title=f"Q = {q0:g} GeV"),
            )
        )
    header = ("exponent", "flavour", "set", "x", "value", "error")
    return [*blocks, Table("exponents", "The exponents at the ends of each range.", header, rows)]


def _arc_lengths(ensembles: Sequence[Ensemble], q0: float) -> list[Block]:
    lengths = [statistics.arc_lengths(e.evolution_basis(statistics.ARC_X, q0)) for e in ensembles]
    sets = [
        (e.name, e.central(own), e.error(own)) for e, own in zip(ensembles, lengths, strict=True)
    ]
    rows = [
        (flavour, name, central[position], error[position])
        for position, flavour in enumerate(statistics.ARC_FLAVOURS)
        for name, central, error in sets
    ]

    places = np.arange(len(statistics.ARC_FLAVOURS))
    marks = [
        Points(
            places,
            e.central(own),
            set_label(e.name, e.rule, len(e)),
            style.series(number).but(nudge=60 * style.offset(number, len(sets))),
            e.error(own),
        )
        for number, (e, own) in enumerate(zip(ensembles, lengths, strict=True))
    ]
    x = Axis("flavour", names=[parton(flavour) for flavour in statistics.ARC_FLAVOURS])
    panel = Panel(x, Axis("arc length"), marks, f"Q = {q0:g} GeV")
    caption = f"Arc lengths of x·xf at Q = {q0:g} GeV. A wiggly PDF has a long one."
    return [
        Plot("arc-lengths", caption, [panel], size=(520, 230)),
        Table("arc-lengths", "Arc lengths.", ("flavour", "set", "value", "error"), rows),
    ]
