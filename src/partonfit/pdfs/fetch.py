"""Download an LHAPDF set."""

import re
from functools import partial
from pathlib import Path

from partonfit.errors import PartonfitError
from partonfit.pdfs.lhapdf import set_files
from partonfit.pdfs.search import fetched_dir
from partonfit.support.download import address, fetch_folder, indexed, only_folder

LHAPDF_SERVER = "https://lhapdfsets.web.cern.ch/lhapdfsets/current"
NNPDF_SERVER = "https://data.nnpdf.science"
"""NNPDF's own fits and sets, which its runcards often name for t0."""
_NNPDF_INDEXES = {"fits": "fitdata.json", "pdfs": "pdfdata.json"}
"""Each folder of that server, and the index in it."""


def _is_whole(folder: Path) -> None:
    """Check the set's files without parsing members, as some sets have thousands."""
    if missing := [file.name for file in set_files(folder) if not file.is_file()]:
        raise PartonfitError(f"the archive lacks {missing[0]}")


def _set_folder(name: str, unpacked: Path) -> Path:
    """Pick the set from an archive that holds either it alone, or a whole NNPDF fit."""
    top = only_folder(unpacked)
    # Early fits lie within `results`, and the earliest have their set in `nnfit`.
    for fit in (top, top / name):
        for stage in ("postfit", "nnfit"):
            if (fit / stage / name).is_dir():
                return fit / stage / name
        if (fit / "nnfit").is_dir():
            raise PartonfitError("this fit has not been through postfit, so it has no set")
    return top


def fetch_set(name: str, *, url: str | None = None, force: bool = False) -> Path:
    """Return the downloaded folder, which the search for the set's name finds.

    `url` is a mirror that serves `<name>.tar.gz`, or has NNPDF's index of fits or of sets. Of a
    fit only the set is kept. A set fetched before stays unless `force`.
    """
    if not re.fullmatch(r"\w[\w.+-]{0,199}", name):
        raise PartonfitError(f"{name!r} is not the name of a set, such as NNPDF40_nnlo_as_01180.")
    folder = fetched_dir() / name
    if force or not any(folder.glob("*.info")):
        sources = [partial(address, url or LHAPDF_SERVER, f"{name}.tar.gz")]
        for part, index in _NNPDF_INDEXES.items():
            # A mirror may stand for the whole server, or for one of its folders.
            bases = [url, address(url, part)] if url else [address(NNPDF_SERVER, part)]
            sources += [partial(indexed, base, index, name) for base in bases]
        fetch_folder(sources, folder, _is_whole, partial(_set_folder, name))
    return folder
