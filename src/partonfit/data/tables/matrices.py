"""Covariance and correlation matrices, put in the order of a table's points."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from partonfit.data.tables.csv_rows import split_cells
from partonfit.data.tables.numbers import NUMBER, Numbers
from partonfit.data.tables.table import Table
from partonfit.errors import PartonfitError

MAX_SIDE = 3000

_Bin = tuple[object, ...]


def read_square(text: str) -> np.ndarray:
    """Return a square or a triangle of numbers, which may have names above and to its left."""
    lines = [(n, line) for n, line in enumerate(text.split("\n"), start=1) if line.strip(" \t,;")]
    lines = [(n, line) for n, line in lines if not line.lstrip().startswith("#")]
    if not 0 < len(lines) <= 2 * MAX_SIDE:
        raise PartonfitError(f"it has {len(lines)} rows, and must have 1 to {MAX_SIDE}.")
    longest = max((line for _, line in lines[len(lines) // 2 :]), key=len).strip()
    separator = next((mark for mark in ";\t," if mark in longest), " ")
    numbers, rows = Numbers(commas=separator != ","), list[list[float]]()
    table = [(number, split_cells(line, separator)) for number, line in lines]
    named = not any(NUMBER.fullmatch(cells[0]) for _, cells in table)
    for number, cells in ((number, cells[named:]) for number, cells in table):
        if rows or any(map(NUMBER.fullmatch, cells[1:] or cells)):  # Else it is a heading.
            row = [numbers.read(cell, f"line {number}") if cell else np.nan for cell in cells]
            rows += [row] if np.isfinite(row).any() else []
    matrix = np.full((len(rows), max(map(len, rows), default=0)), np.nan)
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    matrix = matrix[:, np.isfinite(matrix).any(axis=0)]
    # pandas and spreadsheets number the rows and the columns.
    if len(matrix) > 2 and _counts(matrix[0, 1:]) and not _counts(matrix[1, 1:]):
        matrix = matrix[1:]
    if matrix.shape[1] == len(matrix) + 1 and _counts(matrix[:, 0]):
        matrix = matrix[:, 1:]
    return matrix


def _counts(numbers: np.ndarray) -> bool:
    numbers = numbers[np.isfinite(numbers)]
    return len(numbers) > 0 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _rounded(values: np.ndarray) -> list[object]:
    return [float(f"{value:.6g}") for value in values]


def _sides(entries: Table) -> Iterator[tuple[list[_Bin], list[_Bin]]]:
    """Yield the bins of each entry's two points, for each way to divide the columns in two."""
    variables = entries.variables[: entries.axes]
    axes = [
        [_rounded(v.low), _rounded(v.high)] if v.is_binned else [_rounded(v.low)] for v in variables
    ] or [[list(names)] for names in entries.row_names]
    half = len(axes) // 2
    if not half or len(axes) % 2:
        raise PartonfitError(
            f"it has {len(axes)} columns of bins, but a matrix needs those of two points."
        )
    for first, second in ((axes[:half], axes[half:]), (axes[0::2], axes[1::2])):
        rows, columns = (
            zip(*(c for axis in side for c in axis), strict=True) for side in (first, second)
        )
        yield list(rows), list(columns)


def _bins_of_points(bins: Sequence[_Bin], points: Table) -> list[_Bin] | None:
    """Return the matrix's bin for each point: by its edges, its middle, its number or its name."""
    known, size = dict.fromkeys(bins), len(points.values)
    if len({len(each) for each in known}) > 1:
        return None
    own = [_rounded(a) for v in points.variables for a in (v.low, v.high, v.middle)]
    own += map(list, points.row_names)
    alike = [[c for c in own if {*c} <= {*values}] for values in zip(*known, strict=True)]
    for choice in islice(product(*alike), 1000):
        found = list(zip(*choice, strict=True))
        if len({*found}) == size and known.keys() >= {*found}:
            return found
    if len(known) != size:
        return None
    if isinstance(bins[0][0], str):
        return list(known)
    ordered = sorted(known)
    is_numbered = size > 0 and (np.diff(np.array(ordered, float), axis=0) == 1).all()
    return ordered if is_numbered and min(np.array(ordered[0], float)) < 2 else None


def arranged(columns: Sequence[Table], points: Table, *, sparse: bool = False) -> np.ndarray:
    """Return [point, point] from a column for each point, or from one that lists the entries.

    An entry that is not given is NaN, or zero in a `sparse` list that has neither it nor its twin.
    """
    size = len(points.values)
    if len(columns) > 1:
        if len(columns) != len(columns[0].values):
            raise PartonfitError(f"it has {len(columns)} columns of values. Name one as `column`.")
        return np.column_stack([each.values for each in columns])
    (entries,) = columns
    for rows, others in _sides(entries):
        if bins := _bins_of_points(rows + others, points):
            position = {each: i for i, each in enumerate(bins)}
            matrix = np.full((size, size), np.nan)
            for row, other, value in zip(rows, others, entries.values, strict=True):
                if row in position and other in position:
                    if np.isfinite(matrix[position[row], position[other]]):
                        raise PartonfitError(f"it has two entries for the bins {row} and {other}.")
                    matrix[position[row], position[other]] = value
            return np.where(sparse & np.isnan(matrix) & np.isnan(matrix.T), 0, matrix)
    raise PartonfitError(
        f"its {len({*rows})} bins, such as {rows[0] if rows else 'none'}, are not those of the "
        f"{size} points of {points.label!r}. Name the matrix of these data."
    )


def completed(matrix: np.ndarray, size: int, *, correlation: bool) -> np.ndarray:
    """Mirror a triangle, and turn a correlation in percent into a fraction."""
    if matrix.shape != (size, size):
        raise PartonfitError(
            f"it has {matrix.shape[0]} rows and {matrix.shape[1]} columns, for {size} points."
        )
    if not np.nan_to_num(np.triu(matrix, 1)).any() or not np.nan_to_num(np.tril(matrix, -1)).any():
        matrix = np.where(
            np.nan_to_num(matrix) == 0, np.where(np.isnan(matrix.T), matrix, matrix.T), matrix
        )
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    diagonal = np.diag(matrix)
    unit = next((u for u in (1, 100) if np.allclose(diagonal, u, rtol=0.01)), None)
    if correlation and not unit:
        raise PartonfitError(
            "its diagonal is neither 1 nor 100, so it is no correlation matrix. If it is a "
            "covariance, give it as `covariance`."
        )
    return matrix / np.sqrt(np.outer(diagonal, diagonal)) if correlation else matrix
