"""Tables as CSV files in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from partonfit.support.output import write_output

_LONGEST_HEADER = 2**16

Columns = dict[str, Any]
"""A plain table: an array for each heading. `pandas.DataFrame` takes it as it is."""


def rows_of(table: Columns) -> list[tuple[Any, ...]]:
    """Return the rows of a table, as Python's own numbers and texts."""
    return list(zip(*(column.tolist() for column in table.values()), strict=True))


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], *, kind: Sequence[str] = ()
) -> None:
    """Write numbers in full. Text that a spreadsheet would run as a formula gets a leading '.

    Only an earlier table of the same kind is replaced. That is one with the same header or, where
    the header varies, with the columns `kind`.
    """
    content = _encoded(map(_inert, row) for row in (header, *rows))

    def is_earlier_table(path: Path) -> bool:
        with path.open("rb") as file:
            first = file.readline(_LONGEST_HEADER)
        columns = {name.encode() for name in kind}
        alike = columns <= {*first.rstrip().split(b",")} if kind else content.startswith(first)
        return alike and _is_as_written(path.read_bytes())

    write_output(path, content, is_earlier_table, "an earlier table of this kind from partonfit")


def _encoded(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text).writerows(rows)
    return text.getvalue().encode("utf-8", "replace")


def _is_as_written(content: bytes) -> bool:
    """Tell a table of ours from a user's with its header, by the line ends, cells and digits."""
    try:
        header, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
        # The first column may hold names. In every other, we write each digit of a number.
        again = [[name, *map(_number, cells)] for name, *cells in rows]
    except (ValueError, csv.Error):
        return False
    return all(len(row) == len(header) for row in rows) and _encoded([header, *again]) == content


def _number(cell: str) -> float:
    return int(cell) if cell.lstrip("-").isdecimal() else float(cell)


def _inert(cell: object) -> object:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell
