"""A theory covariance from a CSV file. docs/theory-errors.md describes the two layouts."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from partonfit.data import Measurement
from partonfit.data.matrix_root import checked_root
from partonfit.data.names import lookup
from partonfit.errors import PartonfitError, suggestion

MAX_ROWS = 10_000
MAX_BYTES = 3_000_000_000
_TITLE_LINES = 100
_ROUNDING = 1e-4
"""How far the correlations may be off, in a file whose numbers were rounded."""
_LABEL = re.compile(r"(?P<dataset>[\w.+-]+)\s*:\s*(?P<index>[0-9]{1,9})")

_Point = tuple[str, int]
"""A dataset, and a position in it before cuts, from 0."""
_Rows = Iterator[tuple[int, list[str]]]
"""Line numbers, and the cells there."""


def _named(point: _Point) -> str:
    return f"{point[0]}:{point[1]}"


def _point(label: str, line: int, known: Collection[str]) -> _Point:
    if not (parts := _LABEL.fullmatch(label.strip())):
        raise PartonfitError(f"line {line}: {label!r:.60} names no point, as DATASET:0 does.")
    if (name := parts["dataset"]) not in known:
        if not (found := lookup(name)):
            raise PartonfitError(
                f"line {line}: {name} is a dataset neither of the card nor of `partonfit data "
                f"list`.{suggestion(name, known)}"
            )
        name = found[0]
    return name, int(parts["index"])


def _filled(cells: list[str]) -> list[str]:
    """Drop the empty cells that a spreadsheet leaves at the end of a row."""
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _header(file: TextIO) -> tuple[int, list[str], str]:
    """Read past any title, and return the first header line's number, cells and separator."""
    for number, line in enumerate(islice(file, _TITLE_LINES), start=1):
        for separator in ",\t;":
            cells = [
                cell.strip() for cell in _filled(next(csv.reader([line], delimiter=separator)))
            ]
            ours = len(cells) > 1 and _LABEL.fullmatch(cells[1])
            if ours or (len(cells) > 3 and cells[1:3] == ["", ""]):
                return number, cells, separator
    raise PartonfitError(
        "no line is a header such as point,DATASET:0,DATASET:1, nor the first of the three "
        "that validphys writes. docs/theory-errors.md shows both layouts."
    )


def _as_ours(rows: _Rows) -> tuple[int, list[str], _Rows]:
    """Turn the rest of validphys's layout into ours: return the header's line, labels and rows.

    It labels each row and each column by a group, which is not needed, a dataset and an index.
    """
    (line, datasets), (_, indices) = next(rows, (1, [])), next(rows, (1, []))
    labels = [f"{name}:{index}" for name, index in zip(datasets[3:], indices[3:], strict=False)]
    # One more header line may give the names of the three columns of labels.
    body = (row for n, row in enumerate(rows) if n > 0 or len(row[1]) > 3)
    return line, labels, ((number, [":".join(cells[1:3]), *cells[3:]]) for number, cells in body)


def _numbers(cells: list[str], line: int, separator: str) -> np.ndarray:
    try:
        return np.array(cells if separator == "," else [c.replace(",", ".") for c in cells], float)
    except ValueError as error:
        raise PartonfitError(f"line {line}: {error!s:.100}.") from error


def _read(path: Path, known: Collection[str]) -> tuple[list[_Point], np.ndarray]:
    """Return the points of the file, and its matrix[point, point]."""
    if path.stat().st_size > MAX_BYTES:
        raise PartonfitError(f"it exceeds the limit of {MAX_BYTES // 10**9} GB.")
    with path.open(encoding="utf-8-sig", newline="") as file:
        start, header, separator = _header(file)
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        rows: _Rows = ((start + reader.line_num, cells) for cells in reader if _filled(cells))
        line, labels, rows = (start, header[1:], rows) if header[1] else _as_ours(rows)
        if len(labels) > MAX_ROWS:
            raise PartonfitError(f"it has {len(labels)} points; the limit is {MAX_ROWS}.")
        points = [_point(label, line, known) for label in labels]
        if twice := [point for point, count in Counter(points).items() if count > 1]:
            raise PartonfitError(f"it has two columns for {_named(twice[0])}.")
        unread = {point: position for position, point in enumerate(points)}
        matrix = np.empty((len(points), len(points)))
        for line, (label, *cells) in rows:
            if (point := _point(label, line, known)) not in unread:
                fault = "a row already" if point in points else "no column"
                raise PartonfitError(f"line {line}: {_named(point)} has {fault}.")
            if len(cells) != len(points):
                raise PartonfitError(
                    f"line {line} has {len(cells)} numbers, but the header {len(points)} points."
                )
            matrix[unread.pop(point)] = _numbers(cells, line, separator)
    if unread:
        raise PartonfitError(f"{_named(next(iter(unread)))} has a column, but no row.")
    return points, matrix


def _needed(points: Sequence[_Point], measurements: Sequence[Measurement]) -> list[_Point]:
    """List the kept points of the datasets that the file names. It must have all of them."""
    present, sizes = set(points), {m.name: m.size for m in measurements}
    for name, index in points:
        if name in sizes and index >= sizes[name]:
            raise PartonfitError(
                f"there is no point {name}:{index}. That dataset's points are counted before "
                f"cuts, from 0 to {sizes[name] - 1}."
            )
    named = {name for name, _ in points}
    needed = [(m.name, int(i)) for m in measurements if m.name in named for i in m.index]
    if not needed:
        raise PartonfitError("it has no dataset of which the card keeps a point.")
    if absent := [point for point in needed if point not in present]:
        raise PartonfitError(
            f"it lacks {len(absent)} of the points that the cuts keep, such as "
            f"{_named(absent[0])}. Points are counted before cuts, from 0. Add those points, "
            "with zeros if they have no error, or cut them."
        )
    return needed


def file_modes(
    path: Path, measurements: Sequence[Measurement], datasets: Collection[str] = ()
) -> np.ndarray:
    """Return R[point, mode], for the file's covariance R Rᵀ. Datasets that it omits get zeros.

    `datasets` are further names that the file may hold, besides the packaged ones.
    """
    try:
        points, matrix = _read(path, {*datasets, *(m.name for m in measurements)})
        needed = _needed(points, measurements)
        position = {point: number for number, point in enumerate(points)}
        chosen = [position[point] for point in needed]
        own = checked_root(matrix[np.ix_(chosen, chosen)], list(map(_named, needed)), _ROUNDING)
    except UnicodeDecodeError as error:
        raise PartonfitError(f"The theory covariance {path} is not CSV text in UTF-8.") from error
    except (PartonfitError, OSError, csv.Error) as error:
        raise PartonfitError(f"Cannot use the theory covariance {path}: {error}") from error
    named = {name for name, _ in needed}
    covered = np.repeat([m.name in named for m in measurements], [m.ndata for m in measurements])
    root = np.zeros((len(covered), own.shape[1]))
    root[covered] = own
    return root
