"""The three sources of FK tables, behind one face."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from partonfit.cards import FolderTheory, GridTheory, MixedTheory
from partonfit.data import Conditions, Measurement
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import ORDERS, TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics, to_nnpdf_card
from partonfit.theory.fktable import FKTable
from partonfit.theory.folder import TheoryFolder, find_theory
from partonfit.theory.grids_tables import grid_tables
from partonfit.theory.varied_folders import ShiftedTable, Variation, find_variation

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
    changed: Callable[[TheorySettings], "Theory"]
    """Other settings -> the same source there."""
    stored: Callable[[Sequence[Measurement]], list[Path]] = lambda ms: []
    """Measurements -> those of their files that differ with the settings."""

    def varied(self, **changes: float) -> "Theory":
        """Return the theory at another `alphas`, `xir` or `xif`."""
        return self.changed(self.settings.model_copy(update=changes))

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

    def require_fittable(self) -> None:
        """Refuse a theory that serves predictions from a given set, but not a fit."""
        if missing := missing_physics(self.card):
            raise PartonfitError(
                f"The {self.label} needs {', '.join(missing)}, which our evolution lacks, so a fit "
                "could not be exported. `predict` and `chi2` work; to fit, use another theory."
            )
        if (settings := self.settings).initial_nf > 4:
            raise PartonfitError(
                f"At q0 = {settings.q0:g} GeV the theory has {settings.initial_nf} flavours, but "
                "no model has a bottom quark, so it would start from zero. Set theory.q0 below "
                f"the bottom threshold, {settings.thresholds[1]:g} GeV, and theory.nf0 to null."
            )

    @property
    def conditions(self) -> Conditions:
        return Conditions.from_card(self.card)


def open_theory(block: TheorySettings | FolderTheory | GridTheory | MixedTheory) -> Theory:
    """Find the theory that a card names. No table is read yet."""
    if isinstance(block, FolderTheory):
        return _folder(find_theory(block.id, block.path))
    _require_thresholds(block)
    if isinstance(block, GridTheory):
        return _grids(block.grids, block.cfactors, block.settings)
    if not isinstance(block, MixedTheory):
        return _built_in(block)
    if (rest := block.rest) is None:
        return _built_in(block.settings)
    if rest.grids:
        return _mixed(_grids(rest.grids, rest.cfactors, block.settings, only_source=False))
    folder = _folder(find_theory(rest.id, rest.path))
    _require_agreement(block.settings, folder)
    return _mixed(folder)


def _require_thresholds(settings: TheorySettings) -> None:
    """Refuse to move the threshold of a quark that never becomes active."""
    for nf, key in enumerate(("kc", "kb", "kt"), start=4):
        if nf > settings.max_nf and getattr(settings, key) != 1:
            raise PartonfitError(
                f"theory.{key} cannot act, as theory.max_nf = {settings.max_nf} leaves out that "
                f"quark's threshold. Raise max_nf to {nf}, or leave {key} at 1."
            )


def _folder(folder: TheoryFolder) -> Theory:
    def files(ms: Sequence[Measurement]) -> list[Path]:
        folder.check(ms)
        return [file for m in ms for file in folder.files(m)]

    def changed(settings: TheorySettings) -> Theory:
        if settings.alphas != from_nnpdf_card(folder.card).alphas:
            raise PartonfitError(
                f"fit_alphas: the tables in {folder.path} hold at one αs only. Use the built-in "
                "theory or grids, or set fit_alphas to false."
            )
        variation = find_variation(folder, settings)
        return _borrowed(folder, variation) if variation.origin else _folder(variation.folder)

    label = f"{ORDERS[folder.card['PTO']]} theory folder {folder.path}"
    return Theory(label, folder.card, lambda ms: (folder.tables(ms), files(ms)), changed, files)


def _borrowed(folder: TheoryFolder, variation: Variation) -> Theory:
    """Return a folder's theory, moved by the scale variation of another theory."""
    assert variation.origin is not None
    central, *others = parts = [_folder(f) for f in (folder, variation.folder, variation.origin)]

    def files(ms: Sequence[Measurement]) -> list[Path]:
        return [file for theory in others for file in theory.stored(ms)]

    def tables(ms: Sequence[Measurement]) -> tuple[Sequence[FKTable], list[Path]]:
        return list(map(ShiftedTable.of, *(theory.tables(ms)[0] for theory in parts))), files(ms)

    scales = {key: variation.folder.card.get(key) for key in ("XIF", "XIR", "ModSV")}
    return Theory(central.label, {**folder.card, **scales}, tables, central.changed, files)


def _grids(
    path: Path, cfactors: Path | None, settings: TheorySettings, *, only_source: bool = True
) -> Theory:
    tables = partial(grid_tables, path, settings, cfactors=cfactors, only_source=only_source)
    changed = partial(_grids, path, cfactors, only_source=only_source)
    return Theory(f"{settings.order} theory of the grids in {path}", settings, tables, changed)


def _built_in(settings: TheorySettings) -> Theory:
    from partonfit.theory import builtin

    label = f"built-in DIS theory ({settings.order}, {settings.scheme})"
    return Theory(label, settings, lambda ms: (builtin.tables(ms, settings), []), _built_in)


def _mixed(rest: Theory) -> Theory:
    """Return the built-in theory, at the settings of `rest`, which has the other datasets."""
    from partonfit.theory.builtin import has_observable

    dis = _built_in(rest.settings)

    def others(ms: Sequence[Measurement]) -> list[Measurement]:
        return [m for m in ms if not has_observable(m)]

    def tables(ms: Sequence[Measurement]) -> tuple[Sequence[FKTable], list[Path]]:
        theirs, files = rest.tables(others(ms)) if others(ms) else ((), [])
        sides = iter(theirs), iter(dis.tables([m for m in ms if has_observable(m)])[0])
        return [next(sides[has_observable(m)]) for m in ms], files

    return Theory(
        f"{dis.label} with the {rest.label}",
        dis.source,
        tables,
        lambda settings: _mixed(rest.changed(settings)),
        lambda ms: rest.stored(others(ms)),
    )


def _require_agreement(settings: TheorySettings, folder: Theory) -> None:
    """Refuse a folder that was computed for other physics than the built-in theory would be."""
    ours, theirs = (
        from_nnpdf_card(to_nnpdf_card(each)).model_dump() for each in (settings, folder.settings)
    )
    faults = [
        f"{key} is {value} in the card and {theirs[key]} in the folder"
        for key, value in ours.items()
        if value != theirs[key]
    ]
    faults += [f"only the folder has {name}" for name in missing_physics(folder.card, dis=True)]
    if faults:
        raise PartonfitError(
            f"theory.rest: the built-in theory and the {folder.label} disagree: "
            f"{'; '.join(faults)}. Give `theory` the folder's settings, or use grids for the rest."
        )
