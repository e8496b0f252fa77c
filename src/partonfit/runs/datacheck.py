"""Explain what is wrong with a dataset, before a fit depends on it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from partonfit.cards import CARD_FILE, Card, CardSource, load_card, presets
from partonfit.cards.layers import overrides_layer
from partonfit.data import Conditions, DatasetSpec, Measurement, blocks, load_measurement
from partonfit.data.commondata import datasets_in
from partonfit.data.covariances import source_labels
from partonfit.data.cuts import after_cuts, check_cuts
from partonfit.data.foreign import refuse_foreign
from partonfit.data.measurement import UNCORRELATED, WITHIN_DATASET
from partonfit.data.settings import CutSettings
from partonfit.data.tables.files import open_file, reading
from partonfit.data.tables.hepdata_record import ARCHIVES, Record, is_hepdata
from partonfit.data.tables.measurement import interpret
from partonfit.errors import PartonfitError, PartonfitWarning, warn
from partonfit.pdfs.rough import rough_protons
from partonfit.runs.theories import open_theory
from partonfit.theory.custom import with_tables
from partonfit.theory.fktable import FKTable

_OFF_SCALE = 3
_HEAD = 1_000_000


@dataclass(frozen=True)
class DataCheck:
    """The verdict on one dataset."""

    name: str
    summary: str
    """How it was read: its points, variables and uncertainties."""
    problems: tuple[str, ...]
    """What would stop a fit."""
    notes: tuple[str, ...]
    """What is allowed, but often a mistake."""
    columns: tuple[tuple[str, str], ...] = ()
    """Each column of a table with how it was read, or each table of a record with its content."""


def _summary(m: Measurement) -> str:
    alone, within = (np.isin(m.correlation, kinds) for kinds in (UNCORRELATED, WITHIN_DATASET))
    return (
        f"{m.ndata} of {m.size} points pass the cuts; "
        f"process: {m.process}; "
        f"variables: {', '.join(m.kinematics) or 'none'}; "
        f"systematics: {alone.sum()} uncorrelated, {within.sum()} correlated, "
        f"{(~alone & ~within).sum()} shared, {m.multiplicative.sum()} multiplicative in all"
    )


def _notes(m: Measurement, others: Sequence[Measurement]) -> Iterator[str]:
    if np.median(m.total_error - np.abs(m.central)) > 0:
        yield "Most uncertainties exceed their values. Are they in percent?"
    points = np.column_stack([m.central, m.stat, *m.kinematics.values()])
    if repeats := len(points) - len(np.unique(points, axis=0)):
        yield f"{repeats} of its points repeat others exactly, and so count twice."
    if idle := m.source_names[~m.systematics.any(axis=0)].tolist():
        yield f"These uncertainties are zero at every kept point: {', '.join(idle[:10])}."
    uses = Counter(label for each in others for label in set(source_labels(each)))
    lonely = [label for label in source_labels(m) if "\n" not in label and uses[label] == 1]
    if lonely and len(others) > 1:
        yield f"No other dataset of the card shares: {', '.join(lonely[:10])}."


def _is_table(path: Path) -> bool:
    """Tell a table or a HEPData record from a card, a run and a commondata folder."""
    if path.is_dir():
        others = ("metadata.yaml", CARD_FILE, "filter.yml")
        return str(path) not in presets() and not any((path / name).exists() for name in others)
    if path.name.lower().endswith((".csv", ".tsv", ".txt", ".dat", *ARCHIVES)):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_hepdata(file.read(_HEAD).decode("utf-8-sig", "replace"))


def _columns(spec: DatasetSpec) -> tuple[tuple[str, str], ...]:
    """Say how a table is read or, if none of a record's is chosen, what there is to choose."""
    if not (spec.is_table and spec.path):
        return ()
    with suppress(PartonfitError), warnings.catch_warnings(action="ignore"):
        return tuple(interpret(spec).columns)
    with suppress(PartonfitError), reading(spec.path):
        if spec.table is None and isinstance(record := open_file(spec.path), Record):
            return tuple(record.contents())
    return ()


def _own_files(source: CardSource, overrides: Sequence[str]) -> list[DatasetSpec]:
    """List the datasets of a table, whose keys the overrides set, or of a commondata folder."""
    path = Path(source) if isinstance(source, str | Path) else Path("card.yaml")
    if _is_table(path):
        name = re.sub(r"[^\w.+-]", "_", path.stem)[:200] or "table"
        try:
            return [DatasetSpec(**{"dataset": name, "path": path} | overrides_layer(overrides))]
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise PartonfitError(f"Cannot set {key or 'those keys'}: {first['msg']}.") from None
    refuse_foreign(path)
    if not (path / "metadata.yaml").is_file():
        return []
    if overrides:
        raise PartonfitError(f"{source} is not a card, so it has no keys to set.")
    return datasets_in(path)


def _tried(m: Measurement, card: Card | None, *, projected: bool) -> tuple[Measurement, list[str]]:
    """Do with a dataset what a fit would. Return it as the fit sees it, and the fit's warnings."""
    if not m.ndata:
        raise PartonfitError("The cuts leave no point.")
    if not projected:  # The errors are known already, and the theory may take long.
        blocks([m])
    with warnings.catch_warnings(record=True, action="always", category=PartonfitWarning) as caught:
        if card:
            theory = open_theory(card.theory, card.drell_yan.kfactors)
            (m,), (table,) = with_tables(card.data, [m], theory)
            flag_off_scale(m, table)
    if projected:
        blocks([m])
    return m, [str(each.message) for each in caught or () if each.category is PartonfitWarning]


def check_data(source: CardSource, overrides: Sequence[str] = ()) -> list[DataCheck]:
    """Check a table, a commondata folder, or every dataset of a card with its theory."""
    specs: Sequence[DatasetSpec] = _own_files(source, overrides)
    card, cuts, conditions = None, CutSettings(), Conditions()
    if not specs:
        card = load_card(source, overrides)
        specs, cuts = card.data, card.cuts
        conditions = open_theory(card.theory, card.drell_yan.kfactors).conditions

    read, warned, problems = {}, {}, {}
    for spec in specs:
        try:
            read[spec] = after_cuts(load_measurement(spec), spec, cuts, conditions)
            read[spec], warned[spec] = _tried(read[spec], card, projected=bool(spec.projection))
        except PartonfitError as error:
            problems[spec] = (str(error),)
    if not problems:
        check_cuts(cuts, specs, list(read.values()))
    for spec, notes in warned.items():
        notes += _notes(read[spec], list(read.values()) if card else []) if spec.path else []
    return [
        DataCheck(
            name=spec.dataset + (f" ({', '.join(spec.variants)})" if spec.variants else ""),
            summary=_summary(read[spec]) if spec in read else "",
            problems=problems.get(spec, ()),
            notes=tuple(warned.get(spec, ())),
            columns=_columns(spec),
        )
        for spec in specs
    ]


def flag_off_scale(measurement: Measurement, table: FKTable) -> None:
    """Warn if even a rough PDF is far from the data, as happens when a table's units are wrong."""
    if (
        table.operation == "ASY"
        or "ASY" in measurement.process_type
        or not measurement.central.any()
    ):
        return
    ratio = np.median(table.predict(lambda x: rough_protons(x, 1))) / np.median(measurement.central)
    if not 1 / _OFF_SCALE < ratio < _OFF_SCALE:
        warn(
            f"The predictions for {measurement.name} are about {ratio:.2g} times its data. "
            "Check the units and the bin normalisation of its grids or tables."
        )
