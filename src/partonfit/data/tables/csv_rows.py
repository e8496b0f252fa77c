"""Find the header and the rows of a CSV table, without losing any row."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from partonfit.data.tables.csv_headings import COLUMNS, is_heading, is_note
from partonfit.data.tables.numbers import NUMBER
from partonfit.errors import PartonfitError

# The space tells a comment from a spreadsheet's #N/A, and from a note such as #1.
_COMMENT = re.compile(r"\s*#+(\s|$)|#[A-Za-z][a-z][^,;\t]*$")
_KEY_WORD = re.compile("value|stat", re.I)

Row = tuple[int, list[str]]
"""A line number and the cells there."""


@dataclass(frozen=True)
class Sheet:
    """A table's cells, as text."""

    separator: str
    header: list[str]
    rows: list[Row]
    """The filled rows below the header."""


def read_sheet(text: str) -> Sheet:
    """Divide a table's text into cells."""
    lines = text.split("\n")
    start, separator, header = _header(lines)
    for number, line in enumerate(lines, start=1):
        if _COMMENT.match(line):
            if number > start and is_note(header[0]) and _count_numbers(line, separator) > 1:
                raise PartonfitError(
                    f"line {number} may be a comment, or a row whose note starts with #. Delete "
                    "the line, or put the note in double quotes."
                )
            lines[number - 1] = ""
        elif number < start and _count_numbers(line, separator) >= _count_columns(header):
            raise PartonfitError(f"line {number} is a row, but the header is on line {start}.")
    return Sheet(separator, header, list(_rows(lines, start, separator)))


def split_cells(line: str, separator: str) -> list[str]:
    reader = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _count_numbers(line: str, separator: str) -> int:
    return sum(bool(NUMBER.fullmatch(cell.strip(' "%'))) for cell in line.split(separator))


def _count_columns(header: list[str]) -> int:
    return sum(bool(heading) and not is_note(heading) for heading in header)


def _as_header(line: str) -> tuple[str, list[str]] | None:
    """Return the separator and the headings, if a line has a column `value` or `stat`."""
    for separator in ",;\t ":
        cells = split_cells(line, separator)
        if separator == " " and not all(map(is_heading, cells)):
            continue  # It is a sentence.
        if len(cells) > 1 and any(_KEY_WORD.match(cell) and is_heading(cell) for cell in cells):
            return separator, cells
    return None


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """Return the header's line number, separator and headings.

    NumPy writes the header as a comment, so a comment serves if no other line does.
    """
    comments = []
    for number, line in enumerate(lines, start=1):
        if _KEY_WORD.search(line) and (found := _as_header(line.lstrip(" #"))):
            if not line.lstrip().startswith("#"):
                return number, *found
            comments.append((number, *found))
    if not comments:
        raise PartonfitError(
            "no line is a header such as x,Q2,value,stat, divided by commas, semicolons or tabs. "
            f"{COLUMNS}"
        )
    readable = [each for each in comments if all(map(is_heading, filter(None, each[2])))]
    first, *others = readable or comments[-1:]
    for number, _, headings in others:
        if headings != first[2]:
            raise PartonfitError(
                f"lines {first[0]} and {number} could both be the header. Remove the # before the "
                "right one."
            )
    return first


def _rows(lines: list[str], start: int, separator: str) -> Iterator[Row]:
    """Yield the filled rows below line `start`."""
    below = (line.strip(" ") + "\n" for line in lines[start:])
    reader = csv.reader(below, delimiter=separator, skipinitialspace=True)
    first = start + 1
    try:
        for cells in reader:
            filled = [cell.strip() for cell in cells]
            # A quoted note may span lines, but a stray quote would swallow the rows after it.
            spanned = (line for cell in filled if "\n" in cell for line in cell.split("\n"))
            if any(_count_numbers(line, separator) > 1 for line in spanned):
                raise csv.Error("it runs into the next rows")
            if any(filled):
                yield first, filled
            first = start + reader.line_num + 1
    except csv.Error as error:
        raise PartonfitError(
            f"line {first} has a cell that does not end ({error}). Close or remove its quote."
        ) from error
