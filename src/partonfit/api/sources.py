"""What the public functions accept as a PDF set, as changes of a card, and as a folder."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from partonfit.cards import CardSource
from partonfit.cards.text import read_mapping
from partonfit.errors import PartonfitError
from partonfit.pdfs import n3fit
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.lhapdf import load_set
from partonfit.pdfs.search import expanded
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.runs.folder import SUMMARY_FILE
from partonfit.runs.result import Run, load_run
from partonfit.theory.sources.folders.folder import theory_card

Overrides = Iterable[str] | Mapping[str, Any]
PdfSource = Ensemble | Run | str | Path
N3FIT_CARD = "filter.yml"


def default_folder(card: CardSource, suffix: str = "") -> Path:
    """Return `fits/<the card's name>`."""
    name = Path(card).stem if isinstance(card, str | Path) else ""
    return Path("fits") / ((name or "fit") + suffix)


def _load_n3fit(folder: Path) -> Ensemble:
    """Evolve the exportgrids of an n3fit fit folder, with the theory that its runcard names."""
    from partonfit.pdfs.export import export
    from partonfit.theory.sources.folders.build import buildable

    runcard = read_mapping(folder / N3FIT_CARD)
    try:
        theory = int(runcard["theory"]["theoryid"])
    except (KeyError, TypeError, ValueError):
        raise PartonfitError(f"{folder / N3FIT_CARD} needs a number as theory.theoryid.") from None
    settings = buildable(theory_card(theory))
    xf, description = n3fit.read_replicas(folder, settings.q0), runcard.get("description") or ""
    return export(
        xf, settings, ErrorRule(), name=folder.resolve().name, description=str(description)
    )


def open_set(pdf: PdfSource, *, central_only: bool = False) -> Ensemble:
    """Load any set, an n3fit folder that has not been through postfit included.

    With `central_only`, members other than 0 may be left unread.
    """
    if isinstance(pdf, Ensemble):
        return pdf
    if isinstance(pdf, Run):
        # A run that has just ended holds a set that was never read from its folder.
        return replace(pdf.ensemble, sources=(pdf.set_folder,))
    path = expanded(pdf)
    if _lacks_postfit(path):
        return _load_n3fit(path)
    if path.name.isdecimal() and _lacks_postfit(path.parent):
        whole = _load_n3fit(path.parent)
        return replace(whole.member(int(path.name)), name=f"{whole.name}/{path.name}")
    return load_set(pdf, central_only=central_only)


def _lacks_postfit(folder: Path) -> bool:
    """Tell whether this is an n3fit fit folder without a finished set."""
    return bool(n3fit.exportgrid_files(folder)) and not any(folder.glob("postfit/*/*.info"))


def run_of(pdf: PdfSource) -> Run | None:
    """Return the run, if `pdf` is one or names its folder."""
    if isinstance(pdf, Ensemble | Run):
        return pdf if isinstance(pdf, Run) else None
    return load_run(expanded(pdf)) if (expanded(pdf) / SUMMARY_FILE).is_file() else None
