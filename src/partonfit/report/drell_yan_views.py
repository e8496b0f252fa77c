"""The standard candles of one ensemble or several, and the order of a fit's datasets."""

from collections.abc import Mapping, Sequence

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import Ensemble
from partonfit.qcd.drell_yan.candles import SQRTS, Z_WINDOW
from partonfit.report import style
from partonfit.report.curves import set_label
from partonfit.report.figure import Axis, Mark, Panel, Plot, Points, Rule
from partonfit.report.page import Block, Section, Table
from partonfit.theory.candles import Candle, candles

_ENERGY = f"√s = {SQRTS / 1000:g} TeV"


def candle_section(ensembles: Sequence[Ensemble]) -> Section:
    found: dict[Ensemble, dict[str, Candle]] = {}
    notes: list[Block] = []
    for ensemble in ensembles:
        try:
            own = candles(ensemble)
        except PartonfitError as error:
            notes.append(f"There are none for {ensemble.name}. {error}")
            continue
        if np.isfinite(list(own.values())).all():
            found[ensemble] = own
        else:
            notes.append(f"They need {ensemble.name} outside its range, {ensemble.facts['range']}.")
    return Section("Standard candles", [_plot(found), _table(found), *notes] if found else notes)


def _table(found: Mapping[Ensemble, Mapping[str, Candle]]) -> Table:
    caption = (
        f"Total cross sections at {_ENERGY} in pb, for one flavour of lepton, and their ratios. "
        f"The Z has {Z_WINDOW[0]:g} < M < {Z_WINDOW[1]:g} GeV. They are at NLO, or at LO for a "
        "set of that order. The scale error is the seven-point envelope."
    )
    names = next(iter(found.values()))
    rows = [(name, e.name, *own[name]) for name in names for e, own in found.items()]
    header = ("candle", "set", "value", "PDF error", "scale down", "scale up")
    return Table("standard-candles", caption, header, rows)


def _plot(found: Mapping[Ensemble, Mapping[str, Candle]]) -> Plot:
    first, reference = next(iter(found.items()))
    unit = np.array([candle.value for candle in reference.values()])
    marks: list[Mark] = [Rule(y=1)]
    for number, (e, own) in enumerate(found.items()):
        values, errors, _, _ = np.transpose(list(own.values()))
        look = style.series(number).but(nudge=60 * style.offset(number, len(found)))
        label = set_label(e.name, e.rule, len(e))
        places = np.arange(len(own))
        marks.append(Points(places, values / unit, label, look, errors / unit, {"value": values}))
    y = Axis("ratio to the first set" if len(found) > 1 else "ratio to member 0")
    panel = Panel(Axis("candle", names=list(reference)), y, marks, _ENERGY)
    caption = f"W and Z production at the LHC, over that of {first.name}, with PDF errors."
    return Plot("standard-candles", caption, [panel], size=(420, 200))


def order_blocks(orders: Mapping[str, str]) -> list[Block]:
    """List each dataset's order, from a summary that records them."""
    if not orders:
        return []
    caption = "The order in QCD of each dataset's cross section, with its K-factors."
    table = Table("orders", caption, ("dataset", "order"), list(orders.items()))
    counts = {order: list(orders.values()).count(order) for order in orders.values()}
    title = ", ".join(f"{count} at {order}" for order, count in counts.items())
    return [Section(f"Order of each dataset: {title}", [table])]
