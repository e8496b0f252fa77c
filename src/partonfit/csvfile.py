"""Tables as CSV files in which a user's text stays text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from partonfit.files import atomic


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write numbers in full. Text that a spreadsheet would run as a formula gets a leading '."""
    with atomic(path) as staged, staged.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(map(_inert, row) for row in (header, *rows))


def _inert(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
