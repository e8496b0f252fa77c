"""Download one of NNPDF's theory folders."""

from functools import partial
from pathlib import Path

from partonfit.errors import PartonfitError, warn
from partonfit.support.download import fetch_folder, indexed
from partonfit.theory.sources.folders.folder import fetched_theories, find_theory, theory_card

SERVERS = (
    "https://nnpdf.nikhef.nl/nnpdf/theories",
    "https://nnpdf.web.cern.ch/nnpdf/tables",
    "https://nnpdf.web.cern.ch/nnpdf/tables_box",
)


def _has_tables(folder: Path) -> None:
    if not any(folder.glob("fastkernel/*")):
        raise PartonfitError("the archive holds no FK tables")


def fetch_theory(theory_id: int, *, url: str | None = None, force: bool = False) -> Path:
    """Return the downloaded folder, which the search for `theory_<id>` finds.

    `url` is a mirror that serves `theorydata.json`. A theory fetched before is kept unless `force`.
    """
    theory_card(theory_id)
    folder = fetched_theories() / f"theory_{theory_id}"
    if force or not (folder / "fastkernel").is_dir():
        servers = [url] if url else SERVERS
        sources = [partial(indexed, server, "theorydata.json", folder.name) for server in servers]
        fetch_folder(sources, folder, _has_tables)
    if (first := find_theory(theory_id).path) != folder:
        warn(
            f"{first} comes first on the search path. To use the download, set theory.path "
            f"to {folder}."
        )
    return folder
