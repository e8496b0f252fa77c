"""From a card's `theory` block to its source of tables."""

from pathlib import Path

from partonfit.cards import FolderTheory, GridTheory, MixedTheory
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics, to_nnpdf_card
from partonfit.theory.sources.base import TheorySource
from partonfit.theory.sources.folders.folder import find_theory
from partonfit.theory.sources.folders.source import FolderSource
from partonfit.theory.sources.grids.tables import GridSource


def open_theory(
    block: TheorySettings | FolderTheory | GridTheory | MixedTheory, kfactors: Path | None = None
) -> TheorySource:
    """Find the theory that a card names, with its `drell_yan.kfactors`. No table is read yet."""
    if isinstance(block, FolderTheory):
        return FolderSource(find_theory(block.id, block.path))
    _require_thresholds(block)
    if isinstance(block, GridTheory):
        return GridSource(block.grids, block.settings, block.cfactors)

    from partonfit.theory.sources.builtin.source import BuiltInSource  # It is slow to import.

    if not isinstance(block, MixedTheory):
        return BuiltInSource(block, None, kfactors)
    if (rest := block.rest) is None:
        return BuiltInSource(block.settings, None, kfactors)
    if rest.grids:
        grids = GridSource(rest.grids, block.settings, rest.cfactors, only_source=False)
        return BuiltInSource(block.settings, grids, kfactors)
    folder = FolderSource(find_theory(rest.id, rest.path))
    _require_agreement(block.settings, folder)
    return BuiltInSource(folder.settings, folder, kfactors)


def _require_thresholds(settings: TheorySettings) -> None:
    """Refuse to move the threshold of a quark that never becomes active."""
    for nf, key in enumerate(("kc", "kb", "kt"), start=4):
        if nf > settings.max_nf and getattr(settings, key) != 1:
            raise PartonfitError(
                f"theory.{key} cannot act, as theory.max_nf = {settings.max_nf} leaves out that "
                f"quark's threshold. Raise max_nf to {nf}, or leave {key} at 1."
            )


def _require_agreement(settings: TheorySettings, folder: TheorySource) -> None:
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
