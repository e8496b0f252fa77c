"""Download an LHAPDF set."""

import re
from functools import partial
from pathlib import Path

from partonfit.download import address, fetch_folder, indexed
from partonfit.errors import PartonfitError
from partonfit.pdfs.lhapdf import set_files
from partonfit.pdfs.search import fetched_dir

LHAPDF_SERVER = "https://lhapdfsets.web.cern.ch/lhapdfsets/current"
NNPDF_SERVER = "https://data.nnpdf.science/pdfs"
"""NNPDF's own fits, which its runcards often name for t0."""


def _is_whole(folder: Path) -> None:
    """Check the set's files without parsing members, as some sets have thousands."""
    if missing := [file.name for file in set_files(folder) if not file.is_file()]:
        raise PartonfitError(f"the archive lacks {missing[0]}")


def fetch_set(name: str, *, url: str | None = None, force: bool = False) -> Path:
    """Return the downloaded folder, which the search for the set's name finds.

    `url` is a mirror that serves `<name>.tar.gz`, or lists the set in `pdfdata.json`. A set
    fetched before is kept unless `force`.
    """
    if not re.fullmatch(r"\w[\w.+-]{0,199}", name):
        raise PartonfitError(f"{name!r} is not the name of a set, such as NNPDF40_nnlo_as_01180.")
    folder = fetched_dir() / name
    if force or not any(folder.glob("*.info")):
        sources = [
            partial(address, url or LHAPDF_SERVER, f"{name}.tar.gz"),
            partial(indexed, url or NNPDF_SERVER, "pdfdata.json", name),
        ]
        fetch_folder(sources, folder, _is_whole)
    return folder
