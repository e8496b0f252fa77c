"""Recognise the files of other programs, which people offer in place of a table."""

import re
from pathlib import Path

from partonfit.errors import PartonfitError

_WRITE = "Write its points as a CSV table with a header such as x,Q2,value,stat."
_FORMATS = {
    rb"\Aroot\x00": f"a ROOT file. {_WRITE} Convert an APPLgrid with `pineappl import`.",
    rb"\A\s*1234567890\s": "a fastNLO table. Convert it with `pineappl import`, to use as `grid`.",
    rb"\A(\x04\x22\x4d\x18|PineAPPL)": "a PineAPPL grid. Give it as the dataset's `grid`.",
    rb"\A(PK\x03\x04|\xd0\xcf\x11\xe0)": "a workbook or a zip archive. Save the table as CSV.",
    rb"\A\x1f\x8b": "compressed with gzip. Unpack it.",
    rb"\Aversion https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`.",
    rb'\A\s*\{[^\0]*"(qualifiers|data_tables)":': "HEPData's JSON. Download its YAML or CSV.",
    rb"(?m)^BEGIN YODA_": "a YODA file. From HEPData, download the YAML or the CSV.",
}
"""A pattern in a file's first bytes -> what the file is, and what to do."""
_HEAD_BYTES = 20_000


def refuse_foreign(path: Path) -> None:
    """Say what a file is, if it is in a known format that is not read as data."""
    if not path.is_file():
        return
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:  # The file's own reader explains this.
        return
    for pattern, explanation in _FORMATS.items():
        if re.search(pattern, head):
            raise PartonfitError(f"{path} is {explanation}")
