"""The three sources of FK tables, behind one face."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from partonfit.cards import FolderTheory, GridTheory
from partonfit.data import Conditions, Measurement
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, to_nnpdf_card
from partonfit.theory.fktable import FKTable
from partonfit.theory.folder import find_theory

Tables = Callable[[Sequence[Measurement]], tuple[Sequence[FKTable], list[Path]]]
"""Measurements -> their tables, and the files that those are made from."""


@dataclass(frozen=True, eq=False)
class Theory:
    """A card's theory, opened."""

    label: str
    """Says where the tables come from."""
    source: TheorySettings | Mapping[str, Any]
    """Our settings, or a folder's card in NNPDF's keys."""
    tables: Tables

    @cached_property
    def card(self) -> Mapping[str, Any]:
        return (
            to_nnpdf_card(self.source) if isinstance(self.source, TheorySettings) else self.source
        )

    @cached_property
    def settings(self) -> TheorySettings:
        return (
            self.source if isinstance(self.source, TheorySettings) else from_nnpdf_card(self.source)
        )

    @property
    def conditions(self) -> Conditions:
        return Conditions.from_card(self.card)


def open_theory(block: TheorySettings | FolderTheory | GridTheory) -> Theory:
    """Find the theory that a card names. No table is read yet."""
    if isinstance(block, FolderTheory):
        return _folder(block)
    if isinstance(block, GridTheory):
        return _grids(block)
    return _built_in(block)


def _folder(block: FolderTheory) -> Theory:
    folder = find_theory(block.id, block.path)
    return Theory(
        f"theory folder {folder.path}",
        folder.card,
        lambda ms: (folder.tables(ms), [file for m in ms for file in folder.files(m)]),
    )


def _grids(block: GridTheory) -> Theory:
    from partonfit.theory.grids import SUFFIX, find_grids, grid_name
    from partonfit.theory.grids_cache import grid_folder

    def tables(ms: Sequence[Measurement]) -> tuple[Sequence[FKTable], list[Path]]:
        folder = grid_folder(block.grids, block.settings, ms, block.cfactors)
        grids, files = find_grids(block.grids), [file for m in ms for file in folder.files(m)]
        return folder.tables(ms), [
            grids[grid_name(f)] if f.name.endswith(SUFFIX) else f for f in files
        ]

    return Theory(f"theory of the grids in {block.grids}", block.settings, tables)


def _built_in(settings: TheorySettings) -> Theory:
    from partonfit.theory import builtin

    label = f"built-in DIS theory ({settings.order}, {settings.scheme})"
    return Theory(label, settings, lambda ms: (builtin.tables(ms, settings), []))
