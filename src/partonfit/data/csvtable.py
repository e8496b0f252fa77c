"""Read a dataset from a CSV table. docs/data.md describes the columns."""

import csv
from collections import Counter
from pathlib import Path

import numpy as np

from partonfit.data.csvcolumns import Column, column, is_note
from partonfit.data.csvrows import NUMBER, Sheet, read_sheet
from partonfit.data.measurement import MAX_POINTS, Measurement, unphysical_point
from partonfit.errors import PartonfitError

MAX_BYTES = 50_000_000
_MAX_NUMBER = 1e70  # Its variance stays finite, even as a percentage of another.
_AS_PYTHON = str.maketrans("−,dD", "-.ee")


def _numbers(sheet: Sheet, columns: dict[str, Column]) -> np.ndarray:
    """Return [point, column]. A file uses decimal points or decimal commas throughout."""
    header, values = sheet.header, []
    marks: dict[str, str] = {}
    for line, cells in sheet.rows:
        if any(cells[len(header) :]):
            raise PartonfitError(
                f"line {line} has more cells than the header. With decimal commas, divide the "
                "cells by semicolons."
            )
        for heading, cell in zip(header, cells + [""] * len(header), strict=False):
            if is_note(heading) or not (heading or cell):
                continue
            where = f"line {line}, column {heading!r}: {cell[:50]!r}"
            if not heading:
                raise PartonfitError(f"{where} stands under no heading.")
            text = cell.removesuffix("%").rstrip() if columns[heading].percent else cell
            if not NUMBER.fullmatch(text):
                raise PartonfitError(f"{where} is not a number such as 0 or -1500.2e-3.")
            marks |= {mark: where for mark in ".," if mark in text}
            if len(marks) > 1 or ("," in marks and sheet.separator == ","):
                raise PartonfitError(
                    f"{marks[',']} has a comma that may be decimal or mark thousands. Use decimal "
                    "points throughout, or decimal commas with semicolons between cells."
                )
            values.append(float(text.translate(_AS_PYTHON)))
            if abs(values[-1]) > _MAX_NUMBER:
                raise PartonfitError(f"{where} exceeds the limit of {_MAX_NUMBER:g}.")
    return np.reshape(values, (len(sheet.rows), -1))


def _table(path: Path) -> tuple[dict[Column, np.ndarray], list[int]]:
    """Return the numbers [point] of each column, and the line of each point."""
    if path.stat().st_size > MAX_BYTES:
        raise PartonfitError(f"it exceeds the limit of {MAX_BYTES // 10**6} MB.")
    sheet = read_sheet(path.read_text("utf-8-sig"))
    headings = [heading for heading in sheet.header if heading and not is_note(heading)]
    columns = list(map(column, headings))
    counts = Counter(f"{c.role} {c.name}".lower().strip() for c in columns)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise PartonfitError(f"the column {twice[0]!r} appears twice.")
    if not 0 < (size := len(sheet.rows)) <= MAX_POINTS:
        raise PartonfitError(f"it has {size} rows of data, and must have 1 to {MAX_POINTS}.")
    numbers = _numbers(sheet, dict(zip(headings, columns, strict=True)))
    return dict(zip(columns, numbers.T, strict=True)), [line for line, _ in sheet.rows]


def _measurement(name: str, path: Path, projected: bool) -> Measurement:
    table, lines = _table(path)
    size = len(lines)
    measured = next((values for c, values in table.items() if c.role == "value"), None)
    if measured is None and (
        not projected or any(c.multiplicative and not c.percent for c in table)
    ):
        raise PartonfitError(
            "it has no column `value`. Only a projection may lack one, and must then give its "
            "multiplicative uncertainties in percent."
        )
    central = np.ones(size) if measured is None else measured
    errors = {
        c: values * central / 100 if c.percent else values
        for c, values in table.items()
        if c.role not in ("kin", "value")
    }
    stat = np.zeros(size)
    for c in [c for c in errors if c.role == "stat"]:
        if (negative := table[c] < 0).any():
            point = negative.argmax()
            raise PartonfitError(f"stat is negative at point {point}, on line {lines[point]}.")
        if not (projected and c.percent):  # Otherwise it must scale with the new values.
            stat = np.abs(errors.pop(c))
    kinds = {"stat": "UNCORR", "uncorr": "UNCORR", "corr": "CORR"}
    kinematics = {c.name: values for c, values in table.items() if c.role == "kin"}
    if found := unphysical_point(kinematics):
        raise PartonfitError(f"line {lines[found[0]]} has {found[1]}.")
    is_dis = {"x", "Q2"} <= set(kinematics)
    return Measurement(
        name=name,
        central=central,
        stat=stat,
        systematics=np.reshape(list(errors.values()), (len(errors), size)).T,
        source_names=np.array([c.name or c.role for c in errors], str),
        multiplicative=np.array([c.multiplicative for c in errors], bool),
        correlation=np.array([kinds.get(c.role, c.name) for c in errors], str),
        kinematics=kinematics,
        index=np.arange(size),
        size=size,
        experiment=name.partition("_")[0],
        process_type="DIS_NC" if is_dis else "OTHER",
    )


def read_csv(name: str, path: Path, *, projected: bool = False) -> Measurement:
    """Return a table's points. A `projected` one, whose values a PDF supplies, may have none."""
    try:
        return _measurement(name, path, projected)
    except UnicodeDecodeError as error:
        raise PartonfitError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (PartonfitError, csv.Error, OSError) as error:
        raise PartonfitError(f"Cannot read {path}: {error}") from error
