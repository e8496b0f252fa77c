"""The text of a table, and the numbers in it."""

import re
from pathlib import Path

from partonfit.errors import PartonfitError

MAX_BYTES = 50_000_000
NUMBER = re.compile(r"[-+−]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([ed][-+−]?[0-9]+)?", re.I)
_MAX_NUMBER = 1e70  # Its variance stays finite, even as a percentage of another.
_AS_PYTHON = str.maketrans("−,dD", "-.ee")


def read_text(path: Path) -> str:
    """Return a file's text, with every line ending as in Unix."""
    if path.stat().st_size > MAX_BYTES:
        raise PartonfitError(f"it exceeds the limit of {MAX_BYTES // 10**6} MB.")
    return path.read_text("utf-8-sig")


class Numbers:
    """Reads the numbers of one file, which uses decimal points or decimal commas throughout."""

    def __init__(self, *, commas: bool = False) -> None:
        """Decimal `commas` are possible only where commas do not divide the cells."""
        self._commas = commas
        self._marks: dict[str, str] = {}

    def read(self, cell: str, place: str, *, percent: bool = False) -> float:
        """Return the number in a cell, which may end in % if it is a `percent`."""
        where = f"{place}: {cell[:50]!r}"
        text = cell.removesuffix("%").rstrip() if percent else cell
        if not NUMBER.fullmatch(text):
            raise PartonfitError(f"{where} is not a number such as 0 or -1500.2e-3.")
        self._marks |= {mark: where for mark in ".," if mark in text}
        if "," in self._marks and (len(self._marks) > 1 or not self._commas):
            raise PartonfitError(
                f"{self._marks[',']} has a comma that may be decimal or mark thousands. Use "
                "decimal points throughout, or decimal commas with semicolons between cells."
            )
        if abs(value := float(text.translate(_AS_PYTHON))) > _MAX_NUMBER:
            raise PartonfitError(f"{where} exceeds the limit of {_MAX_NUMBER:g}.")
        return value
