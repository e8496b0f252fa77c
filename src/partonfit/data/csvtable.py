"""Read a dataset from a CSV table. docs/data.md describes the columns."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonfit.data.measurement import MAX_POINTS, UNCORRELATED, WITHIN_DATASET, Measurement
from partonfit.errors import PartonfitError, suggestion

MAX_BYTES = 50_000_000
_KINEMATICS = {name.lower(): name for name in ("x", "Q2", "y", "sqrts", "eta", "pT", "m")}
_PLAIN = ("value", "stat", *_KINEMATICS.values())
_NAMED = ("uncorr", "corr", "shared", "kin")
_HEADING = re.compile(
    r"(?P<role>[^\W_]+)(?:[\s_:]+(?P<name>[^%]+?))??(?:\s*(?P<percent>%)|\s+(?P<mult>mult))?", re.I
)
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]{1,2})?", re.I)
_COLUMNS = (
    f"A column is one of {', '.join(_PLAIN)}, or {', '.join(_NAMED)} followed by a name. "
    "An uncertainty in percent ends in %. A column headed `note` is skipped."
)

_Row = tuple[int, list[str]]
"""A line number and the cells there."""


@dataclass(frozen=True)
class _Column:
    role: str
    name: str
    percent: bool
    multiplicative: bool


def _rows(path: Path) -> tuple[str, list[_Row]]:
    """Return the separator, and the filled rows from the header on."""
    if path.stat().st_size > MAX_BYTES:
        raise PartonfitError(f"it exceeds the limit of {MAX_BYTES // 10**6} MB.")
    # A comment has a space after its #, unlike a spreadsheet's #N/A.
    lines = re.sub(r"(?m)^#( .*)?$", "", path.read_text("utf-8-sig")).split("\n")
    for start, line in enumerate(lines):
        for separator in ",;\t":
            cells = [cell.strip(' "%').lower() for cell in line.split(separator)]
            if len(cells) > 1 and {"value", "stat"} & set(cells):
                reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
                rows = [(start + reader.line_num, [c.strip() for c in row]) for row in reader]
                return separator, [row for row in rows if any(row[1])]
    raise PartonfitError(
        "no line is a header such as x,Q2,value,stat, divided by commas, semicolons or tabs. "
        f"{_COLUMNS}"
    )


def _is_note(heading: str) -> bool:
    return heading.lower().startswith("note")


def _column(heading: str) -> _Column:
    parts = _HEADING.fullmatch(heading)
    role, name = (parts["role"].lower(), parts["name"] or "") if parts else (heading, "")
    if parts and role in (_NAMED if name else (*_KINEMATICS, "value", "stat", "uncorr", "corr")):
        percent, marked = bool(parts["percent"]), bool(parts["percent"] or parts["mult"])
        if role == "shared" and name.upper() in UNCORRELATED + WITHIN_DATASET:
            raise PartonfitError(f"the column {heading!r} needs a name other than {name}.")
        if not marked or role in ("uncorr", "corr", "shared") or (role == "stat" and percent):
            if role in _KINEMATICS:
                role, name = "kin", _KINEMATICS[role]
            return _Column(role, name, percent, marked)
    raise PartonfitError(
        f"cannot tell what the column {heading!r} is.{suggestion(role, _PLAIN + _NAMED)} {_COLUMNS}"
    )


def _numbers(header: list[str], rows: list[_Row], separator: str) -> np.ndarray:
    """Return [point, named column]. A file uses decimal points or decimal commas throughout."""
    values = []
    marks: dict[str, str] = {}
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise PartonfitError(
                f"line {line} has more cells than the header. With decimal commas, divide the "
                "cells by semicolons."
            )
        for heading, cell in zip(header, cells + [""] * len(header), strict=False):
            if _is_note(heading) or not (heading or cell):
                continue
            text = cell.replace("−", "-")
            text = text.removesuffix("%").rstrip() if heading.endswith("%") else text
            where = f"line {line}, column {heading!r}: {cell!r}"
            if not heading:
                raise PartonfitError(f"{where} stands under no heading.")
            if not _NUMBER.fullmatch(text):
                raise PartonfitError(f"{where} is not a number such as 0 or -1500.2e-3.")
            marks |= {mark: where for mark in ".," if mark in text}
            if len(marks) > 1 or ("," in marks and separator == ","):
                raise PartonfitError(
                    f"{marks[',']} has a comma that may be decimal or mark thousands. Use decimal "
                    "points throughout, or decimal commas with semicolons between cells."
                )
            values.append(float(text.replace(",", ".")))
    return np.reshape(values, (len(rows), -1))


def _table(path: Path) -> tuple[list[_Column], np.ndarray]:
    separator, ((_, header), *rows) = _rows(path)
    columns = [_column(heading) for heading in header if heading and not _is_note(heading)]
    counts = Counter(f"{c.role} {c.name}".lower().strip() for c in columns)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise PartonfitError(f"the column {twice[0]!r} appears twice.")
    if not 0 < len(rows) <= MAX_POINTS:
        raise PartonfitError(f"it has {len(rows)} rows of data, and must have 1 to {MAX_POINTS}.")
    return columns, _numbers(header, rows, separator)


def _measurement(name: str, path: Path, projected: bool) -> Measurement:
    columns, numbers = _table(path)
    table, size = dict(zip(columns, numbers.T, strict=True)), len(numbers)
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
    for column in [c for c in errors if c.role == "stat"]:
        if (table[column] < 0).any():
            raise PartonfitError(
                f"stat is negative at point {(table[column] < 0).argmax()} (from 0)."
            )
        if not (projected and column.percent):  # Otherwise it must scale with the new values.
            stat = np.abs(errors.pop(column))
    kinds = {"stat": "UNCORR", "uncorr": "UNCORR", "corr": "CORR"}
    kinematics = {c.name: values for c, values in table.items() if c.role == "kin"}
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
