"""Recognise the files of other programs, which people offer in place of a table."""

import re
import shlex
from pathlib import Path

from partonfit.errors import PartonfitError

_WRITE = "Write its points as a CSV table with a header such as x,Q2,value,stat."
_FORMATS = {
    rb"\A(\x04\x22\x4d\x18|PineAPPL)": "a PineAPPL grid. Give it as the dataset's `grid`.",
    rb"\A(PK\x03\x04|\xd0\xcf\x11\xe0)": "a workbook or a zip archive. Save a sheet as CSV, and "
    "keep the ending .zip on a HEPData record.",
    rb"\A\x1f\x8b": "compressed with gzip. Unpack it.",
    rb"\Aversion https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`.",
    rb'\A\s*\{[^\0]*"(qualifiers|data_tables)":': "HEPData's JSON. Download its YAML or CSV.",
    rb"(?m)^BEGIN YODA_": "a YODA file. From HEPData, download the YAML or the CSV.",
}
"""A pattern in a file's first bytes -> what the file is, and what to do."""
_HEAD_BYTES = 20_000


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:  # The file's own reader explains this.
        return b""


def unconverted_grid(path: Path) -> str:
    """Say how to convert the file if it is an APPLgrid or a fastNLO table, and else nothing."""
    head, name = _head(path), path.name.lower()
    if head.startswith(b"root\0"):
        what = f"a ROOT file. If it holds data: {_WRITE} If it is an APPLgrid, convert it"
    elif name.endswith(".appl"):
        what = "an APPLgrid grid. Convert it"
    elif name.endswith(".tab.gz") or re.match(rb"\s*1234567890\s", head):
        what = "a fastNLO table. Convert it"
    else:
        return ""
    converted = re.sub(r"(?i)\.(root|appl|tab(\.gz)?)$", "", str(path)) + ".pineappl.lz4"
    command = shlex.join(["pineappl", "import", str(path), converted, "SET"])
    return (
        f"{what} with `{command}`, and give the result as the `grid`. The command comes with "
        "`pip install pineappl-cli`, and checks its work with SET, any installed LHAPDF set."
    )


def refuse_foreign(path: Path) -> None:
    """Say what a file is, if it is in a known format that is not read as data."""
    if not path.is_file():
        return
    head = _head(path)
    known = (explanation for pattern, explanation in _FORMATS.items() if re.search(pattern, head))
    if what := unconverted_grid(path) or next(known, ""):
        raise PartonfitError(f"{path} is {what}")
