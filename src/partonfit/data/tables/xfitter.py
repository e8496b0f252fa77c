"""xFitter's data and correlation files: Fortran namelists, followed by rows of numbers."""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from partonfit.data.measurement import MAX_POINTS, names_a_type
from partonfit.data.roles import Role
from partonfit.data.tables.numbers import Numbers
from partonfit.data.tables.table import Table, Uncertainty, variables_of
from partonfit.errors import PartonfitError, warn

_START = re.compile(r"\s*&(\w+)")
_END = re.compile(r"(^|\s)(&end|/)\s*(!.*)?$", re.I)
_TYPES = ("bin", "sigma", "error", "flag", "dummy")
_ROLES = {
    "stat": Role("stat"),
    "stat const": Role("stat", multiplicative=False),
    "uncor": Role("uncorr", multiplicative=True),
    "uncor const": Role("uncorr", multiplicative=False),
    "ignore": Role("skip"),
    "total": Role("skip"),
}
_KNOWN_OPTIONS = {"A", "M", "N", "C", "E", "D"}
"""Additive or multiplicative, and ways to find the same χ². Others, such as offsets, are not."""


def has_namelist(text: str, group: str) -> bool:
    return bool(re.search(rf"(?mi)^[ \t]*&{group}\b", text))


def _split(text: str, group: str) -> tuple[Mapping[str, Any], list[tuple[int, str]]]:
    """Return one namelist, and the numbered lines of numbers."""
    import f90nml

    namelist, rows, inside = [], [], ""
    for number, line in enumerate(text.split("\n"), start=1):
        if not inside and (start := _START.match(line)):
            inside = start[1].lower()
        if inside == group.lower():
            namelist.append(line)
        if inside:
            inside = "" if _END.search(line) else inside
        elif namelist and line.strip() and not line.lstrip().startswith(("*", "!", "#")):
            rows.append((number, line))
    if inside or not rows:
        raise PartonfitError("it has no rows of numbers after an &End.")
    source = "\n".join(namelist)
    if re.search(r"\b\d{5,}\s*\*|\([\s\d:,]*\d{5,}[\s\d:,]*\)\s*=", source):
        raise PartonfitError("its namelist has a list of 10000 entries or more.")
    try:
        with warnings.catch_warnings(action="error"):
            parser = f90nml.Parser()
            parser.global_start_index = 1
            entries = parser.reads(source)[group]
        return dict(entries.items()), rows
    except Exception as error:  # f90nml raises anything from AssertionError to StopIteration.
        raise PartonfitError(f"its namelist &{group} is not valid Fortran. {error}") from error


def _listed(namelist: Mapping[str, Any], key: str, kind: type, count: int | None = None) -> list:
    """Return the first `count` entries of a key. xFitter, too, ignores any more."""
    value = namelist.get(key.lower())
    entries = (value if isinstance(value, list) else [value])[:count]
    if len(entries) < (count or 1) or not all(type(entry) is kind for entry in entries):
        what = {str: "names in quotes", int: "whole number", bool: "values true or false"}[kind]
        raise PartonfitError(f"its namelist needs {count or 'some'} {what} as {key}.")
    return entries


def _numbers(rows: Sequence[tuple[int, str]], count: int, width: int, key: str) -> np.ndarray:
    """Return [row, column]."""
    if len(rows) != count:
        raise PartonfitError(f"it has {len(rows)} rows of numbers, but {key} is {count}.")
    numbers, table = Numbers(), []
    for number, line in rows:
        cells = line.partition("!")[0].replace(",", " ").split()
        if len(cells) != width:
            raise PartonfitError(f"line {number} has {len(cells)} numbers, but needs {width}.")
        table.append([numbers.read(cell, f"line {number}") for cell in cells])
    return np.array(table)


def _role(label: str, additive: bool) -> tuple[str, Role | None]:
    """Return the name of a source, and its role. In xFitter, all datasets share it by name."""
    if label.lower() in _ROLES:
        return label, _ROLES[label.lower()]
    name, *options = label.split(":")
    if names_a_type(name) or not _KNOWN_OPTIONS.issuperset(options):
        return name, None
    return name, Role("shared", multiplicative=not additive and "A" not in options)


def _uncertainties(
    namelist: Mapping[str, Any], columns: Sequence[tuple[str, np.ndarray]], values: np.ndarray
) -> Iterator[Uncertainty]:
    percent = _listed(namelist, "Percent", bool, len(columns)) if columns else []
    scales = namelist.get("systscales", [])
    scales = [*(scales if isinstance(scales, list) else [scales]), *[None] * len(columns)]
    if not all(isinstance(scale, int | float | None) for scale in scales):
        raise PartonfitError("its namelist needs numbers as SystScales.")
    shifts = [
        numbers * (1 if scale is None else scale) * (values / 100 if relative else 1)
        for (_, numbers), relative, scale in zip(columns, percent, scales, strict=False)
    ]
    labels = [label for label, _ in columns]
    for i, label in enumerate(labels):
        up, down = shifts[i], -shifts[i]
        if label[-1:] in ("+", "-") and {label[:-1] + "+", label[:-1] + "-"} <= {*labels}:
            if label[-1] == "-":
                continue
            label, down = label[:-1], shifts[labels.index(label[:-1] + "-")]
        name, role = _role(label, namelist.get("forceadditive") is True)
        if labels.count(labels[i]) > 1 and label.lower() not in _ROLES:
            raise PartonfitError(f"the column {labels[i]!r} appears twice.")
        yield Uncertainty(label, up, down, percent[i], role, name)


def read_xfitter(text: str, *, corrected: bool) -> Table:
    """Return the points of a data file. Unless the card has `corrected` them, flag K-factors."""
    namelist, rows = _split(text, "Data")
    (count,), (width,) = (_listed(namelist, key, int, 1) for key in ("NData", "NColumn"))
    if not (0 < count <= MAX_POINTS and width > 0):
        raise PartonfitError(f"NData must be 1 to {MAX_POINTS}, and NColumn positive.")
    types = [kind.strip().lower() for kind in _listed(namelist, "ColumnType", str, width)]
    names = [name.strip() for name in _listed(namelist, "ColumnName", str, width)]
    if not {*types} <= {*_TYPES} or types.count("sigma") != 1:
        raise PartonfitError("ColumnType needs one Sigma, beside any Bin, Error, Flag and Dummy.")
    table = _numbers(rows, count, width, "NData")
    by_type = {
        kind: [(names[i], table[:, i]) for i in range(width) if types[i] == kind] for kind in _TYPES
    }
    if (
        not corrected
        and "kfactor" in str([namelist.get(k) for k in ("termsource", "theorytype")]).lower()
    ):
        warn(
            f"xFitter applies K-factors to {namelist.get('name', 'these data')}, but the theory "
            "here is the card's. Give them as `kfactors`, or name their column in `variables`."
        )
    ((label, values),) = by_type["sigma"]
    return Table(
        label,
        values,
        tuple(variables_of(by_type["bin"], numbered=True)),
        tuple(_uncertainties(namelist, by_type["error"], values)),
        {name: "a dummy column" for name, _ in by_type["dummy"]}
        | {name: "a flag, whose zeros are cut" for name, _ in by_type["flag"]},
        np.rint(by_type["flag"][-1][1]) == 0 if by_type["flag"] else None,
    )


def read_xfitter_matrix(text: str) -> Table:
    """Return a correlation file as one entry in each row, after the bins of its two points."""
    namelist, rows = _split(text, "StatCorr")
    if namelist.get("name1") != namelist.get("name2"):
        raise PartonfitError("it correlates two data files, and a matrix here belongs to one.")
    (count,), (width,) = (_listed(namelist, key, int, 1) for key in ("NCorr", "NIdColumns1"))
    names = _listed(namelist, "IdColumns1", str, width)
    table = _numbers(rows, count, 2 * width + 1, "NCorr")
    sides = (table[:, :width].T, table[:, width:-1].T)
    axes = [v for s in sides for v in variables_of(list(zip(names, s, strict=True)), numbered=True)]
    return Table(str(namelist.get("matrixtype", "")), table[:, -1], tuple(axes))
