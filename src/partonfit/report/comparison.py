"""One page over several fits and sets. The first is the reference."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from partonfit.cards import Card
from partonfit.data import DatasetSpec
from partonfit.pdfs.conversions import DATA_X
from partonfit.pdfs.ensemble import Ensemble, shared_x
from partonfit.pdfs.statistics import rms_distances
from partonfit.qcd.flavours import MAIN_PARTONS, PARTONS
from partonfit.report.constraint_views import constraint_blocks
from partonfit.report.data_views import data_section
from partonfit.report.drell_yan_views import candle_section
from partonfit.report.explorer import explorer_section
from partonfit.report.figure import Plot
from partonfit.report.page import Block, FigureFormat, Section, Table, write_page
from partonfit.report.pdf_views import luminosity_section, pdf_section, scales
from partonfit.report.property_views import property_blocks
from partonfit.report.quality_views import (
    Predicted,
    dataset_scores,
    quality_section,
    score_table,
    scores,
    worst_datasets,
)
from partonfit.report.run import flattened, method_blocks
from partonfit.runs.result import Run
from partonfit.statistics.combined_data import CombinedData

_OWN_FIT = "{model}, {method}: χ²/N = {chi2_per_point:.3f} on its {ndata} points"
_LISTS = ("data", "positivity", "integrability")


@dataclass(frozen=True, eq=False)
class Compared:
    """A set, with its card and its run if it has them."""

    ensemble: Ensemble
    card: Card | None = None
    run: Run | None = None


@dataclass(frozen=True, eq=False)
class CommonData:
    """The data that all the sets are held against."""

    origin: str
    """Says where the data and the predictions come from."""
    likelihood: CombinedData
    theories: Sequence[Predicted]
    specs: Sequence[DatasetSpec] = ()


def write_comparison(
    folder: Path,
    compared: Sequence[Compared],
    data: CommonData | None,
    figure_format: FigureFormat | None = None,
) -> Path:
    """Write `report.html` and `tables/` in `folder`, and `figures/` if asked for."""
    ensembles = [entry.ensemble for entry in compared]
    summary: list[Block] = [_sets(compared)]
    sections = [pdf_section(ensembles), luminosity_section(ensembles), candle_section(ensembles)]
    if data:
        total = scores(data.likelihood, data.theories, lambda m: "all")
        by_dataset = dataset_scores(data.likelihood, data.theories)
        summary += [score_table("data", data.origin, total), worst_datasets(by_dataset)]
        sections.insert(0, quality_section(data.likelihood, data.theories, by_dataset))
        sections.append(data_section(data.likelihood, data.theories, data.specs))
    else:
        summary.append("Name a card with --card to hold these sets against its data.")
    summary += [*_distances(ensembles), *card_differences(compared)]
    own = [
        Section(e.name, _prefixed(e.name, [*method_blocks(run), *constraint_blocks(run)]))
        for e, run in ((entry.ensemble, entry.run) for entry in compared)
        if run
    ]
    sections += [Section("Properties", property_blocks(ensembles)), Section("Each fit", own)]
    title = " against ".join(
        filter(None, [ensembles[0].name, ", ".join(e.name for e in ensembles[1:])])
    )
    sections = [Section("Summary", summary), explorer_section(ensembles), *sections]
    return write_page(folder, title, sections, figure_format=figure_format)


def _sets(compared: Sequence[Compared]) -> Table:
    columns = [
        entry.ensemble.facts | {"fit": _OWN_FIT.format_map(entry.run.summary) if entry.run else ""}
        for entry in compared
    ]
    header, *rows = ((key, *(column[key] for column in columns)) for key in columns[0])
    return Table("sets", "The first set is the reference. All errors shown are 1σ.", header, rows)


def _distances(ensembles: Sequence[Ensemble]) -> list[Block]:
    first, *others = ensembles
    q, flavours = scales(ensembles)[0], [PARTONS.index(name) for name in MAIN_PARTONS]
    x = shared_x(ensembles, DATA_X, q)
    reference = first.xf(x, q)[:, flavours]
    rows = [
        (e.name, *rms_distances(reference, first.rule, e.xf(x, q)[:, flavours], e.rule))
        for e in others
        if first.rule.sampled(len(first)) or e.rule.sampled(len(e))
    ]
    caption = (
        f"Root-mean-square distances from the reference at Q = {q:g} GeV, over the partons and "
        f"{x[0]:.2g} ≤ x ≤ {x[-1]:.2g}. Two samples of one distribution lie about 1 apart."
    )
    return (
        [Table("distances", caption, ("set", "central values", "variances"), rows)] if rows else []
    )


def card_differences(compared: Sequence[Compared]) -> list[Block]:
    """List the keys in which the cards differ. A dataset counts as one key."""
    cards = {entry.ensemble.name: _keys(entry.card) for entry in compared if entry.card}
    if len(cards) < 2:
        return []
    keys = dict.fromkeys(key for card in cards.values() for key in card)
    rows = [(key, *(card.get(key, "") for card in cards.values())) for key in keys]
    if not (rows := [row for row in rows if len(set(row[1:])) > 1]):
        return ["The cards are the same."]
    caption = "Where the cards differ. A blank means that the card has no such key."
    table = Table("card-differences", caption, ("key", *cards), rows)
    return [table if len(rows) <= 12 else Section(f"{len(rows)} differences of the cards", [table])]


def _keys(card: Card) -> dict[str, str]:
    values: dict[str, Any] = card.model_dump(mode="json", exclude={"description"})
    flat = flattened({key: value for key, value in values.items() if key not in _LISTS})
    for name in _LISTS:
        for entry in getattr(card, name):
            options = entry.model_dump(mode="json", exclude={"dataset"}, exclude_defaults=True)
            flat[f"{name}: {entry.dataset}"] = options or "included"
    return {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in flat.items()
    }


def _prefixed(name: str, blocks: Sequence[Block]) -> list[Block]:
    """Start the blocks' file names with their fit's."""
    result: list[Block] = []
    for block in blocks:
        if isinstance(block, Section):
            block = replace(block, blocks=_prefixed(name, block.blocks))
        elif isinstance(block, Plot | Table):
            block = replace(block, name=f"{name}-{block.name}")
        result.append(block)
    return result
