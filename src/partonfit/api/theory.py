"""Building and inspecting theory folders."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from partonfit.cards import CardSource, FolderTheory, GridTheory, MixedTheory, load_card
from partonfit.cards.text import read_mapping
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import missing_physics, to_nnpdf_card
from partonfit.theory.sources.folders.folder import find_theory, folder_card, theory_card

TheorySource = int | TheorySettings | CardSource


def _card_of(theory: TheorySource) -> Mapping[str, Any]:
    """Return a card in NNPDF's keys, from its ID, its file, a folder or one of our cards."""
    if isinstance(theory, TheorySettings):
        return to_nnpdf_card(theory)
    if isinstance(theory, int | str) and str(theory).replace("_", "").isdecimal():
        return theory_card(int(theory))
    if isinstance(theory, str | Path):
        if (Path(theory) / "fastkernel").is_dir():
            return find_theory(None, Path(theory)).card
        if Path(theory).is_file() and "PTO" in (values := read_mapping(Path(theory))):
            return values
    elif isinstance(theory, Mapping) and "PTO" in theory:
        return theory
    block = load_card(theory).theory  # type: ignore[arg-type]
    if isinstance(block, FolderTheory):
        return folder_card(block.id, block.path)
    return to_nnpdf_card(block.settings if isinstance(block, GridTheory | MixedTheory) else block)


def build_theory(
    grids: str | Path | None,
    theory: TheorySource,
    out: str | Path,
    *,
    cfactors: str | Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a theory folder from PineAPPL grids or, with no `grids`, from the built-in DIS theory.

    `theory` is an NNPDF theory's ID or card, or a card of ours.
    """
    from partonfit.theory.sources.builtin.writing import build_builtin
    from partonfit.theory.sources.folders.build import build_folder

    if grids is None:
        if cfactors:
            raise PartonfitError("A folder of C-factors goes with grids. Name the grids too.")
        return build_builtin(_card_of(theory), Path(out), overwrite=overwrite)
    factors = Path(cfactors) if cfactors else None
    return build_folder(
        Path(grids), _card_of(theory), Path(out), cfactors=factors, overwrite=overwrite
    )


@dataclass(frozen=True)
class TheoryInfo:
    card: Mapping[str, Any]
    """The settings, in NNPDF's keys."""
    folder: Path | None
    """Where its tables are, if they are on this machine."""
    missing: list[str]
    """What our evolution lacks for a fit with it."""


def show_theory(theory: TheorySource) -> TheoryInfo:
    """Describe a theory, given by its ID, its folder or a card."""
    card, folder = _card_of(theory), None
    if isinstance(theory, str | Path) and (Path(theory) / "fastkernel").is_dir():
        folder = Path(theory)
    elif str(theory).replace("_", "").isdecimal():
        with suppress(PartonfitError):
            found = find_theory(int(str(theory)))
            card, folder = found.card, found.path
    return TheoryInfo(card, folder, missing_physics(card))
