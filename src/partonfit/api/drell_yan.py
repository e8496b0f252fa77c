"""W, Z and Drell-Yan cross sections from the built-in theory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from partonfit.api.grid import GridPrediction, correlations, report_range
from partonfit.api.sources import Overrides, PdfSource, open_set
from partonfit.cards import CardSource, load_card
from partonfit.cards.validation import block_mistakes, refusal
from partonfit.data import load_measurement
from partonfit.errors import PartonfitError, warn
from partonfit.qcd.drell_yan.cross_section import CrossSection
from partonfit.qcd.drell_yan.export import write_pineappl
from partonfit.qcd.drell_yan.grid import DrellYanGrid
from partonfit.qcd.drell_yan.observable import DrellYan
from partonfit.qcd.settings import ORDERS
from partonfit.runs.theories import open_theory
from partonfit.support import progress
from partonfit.support.files import atomic
from partonfit.theory.candles import Candle, candles
from partonfit.theory.sources.builtin.drell_yan import cross_sections
from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset
from partonfit.theory.sources.grids.grid import SUFFIX
from partonfit.theory.sources.grids.predict import SEVEN_POINTS, envelope


def predict_drell_yan(
    observable: Mapping[str, Any], pdf: PdfSource, *, order: str = "NLO", q: float | None = None
) -> GridPrediction:
    """Predict a cross section in pb with every member of a set, at LO or NLO.

    `observable` has the keys of a card's `observable: {kind: drell_yan}`. Correlations are with
    the PDFs at `q` GeV, by default 100.
    """
    try:
        checked = DrellYan.model_validate(observable)
    except ValidationError as error:
        raise refusal("the observable", block_mistakes(error, observable, DrellYan)) from None
    if order.upper() not in ORDERS[:2]:
        raise PartonfitError(f"The built-in Drell-Yan has the orders LO and NLO, not {order}.")
    ensemble, pto = open_set(pdf), ORDERS.index(order.upper())
    q = ensemble.high_q if q is None else q
    ensemble.require_inside(1, q)
    dataset = DrellYanDataset.of(checked)
    members = dataset.with_set(SEVEN_POINTS[:1], ensemble, pto)[0]
    scale_error = envelope(dataset.with_set(SEVEN_POINTS, ensemble.member(0), pto)[:, 0])
    report_range("the observable", ensemble, members[0], scale_error)
    if not checked.asymmetry and (negative := (members[0] < 0).sum()):
        warn(
            f"{negative} of {members.shape[1]} bins are negative. A fixed order fails where the "
            "cuts on pT are close to half the pair's mass."
        )
    edges = {
        f"{name}_{side}": column
        for name, both in checked.edges().items()
        for side, column in zip(("min", "max"), both, strict=True)
    }
    quantity = {"NULL": "cross section in pb", "ASY": "asymmetry", "RATIO": "ratio"}
    return GridPrediction(
        f"{checked.boson} {quantity[checked.operation]} at {checked.sqrts:g} GeV, at {ORDERS[pto]}",
        edges,
        members,
        ensemble.error(members),
        scale_error,
        q,
        correlations(members, ensemble, q),
        from_fk_table=False,
    )


def standard_candles(pdf: PdfSource) -> dict[str, Candle]:
    """Return `W+`, `W-`, `Z`, `W+/W-` and `W/Z` at 13.6 TeV, with their PDF and scale errors."""
    return candles(open_set(pdf))


def write_drell_yan_grids(
    card: CardSource, out: str | Path, *, overrides: Overrides = ()
) -> list[Path]:
    """Write a card's Drell-Yan cross sections, before cuts and C-factors, into a new folder."""
    checked, folder = load_card(card, overrides), Path(out)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise PartonfitError(f"{folder} exists, and is not an empty folder. Name a new one.")
    settings = open_theory(checked.theory).settings
    tables: dict[str, CrossSection] = {}
    for spec in checked.data:
        if isinstance(spec.observable, DrellYan):
            operands = spec.observable.operands()
            ends = ("-1", "-2") if len(operands) > 1 else ("",)
            tables |= zip((spec.dataset + end for end in ends), operands, strict=True)
        elif not spec.has_theory:
            tables |= cross_sections(load_measurement(spec))
    for entry in checked.positivity:
        tables |= cross_sections(load_measurement(entry.spec))
    if not tables:
        raise PartonfitError("The card has no Drell-Yan data. The preset dis-dy has.")
    with atomic(folder.resolve()) as staged, progress.task("Writing grids", len(tables)) as advance:
        staged.mkdir()
        for name, table in tables.items():
            write_pineappl(DrellYanGrid.compute(table, settings), staged / (name + SUFFIX))
            advance(1)
    return [folder / (name + SUFFIX) for name in tables]
