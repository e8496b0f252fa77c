"""HEPData's data model: a table has independent variables, and columns of dependent ones."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from partonfit.data.measurement import MAX_POINTS
from partonfit.data.roles import Role
from partonfit.data.tables.numbers import NUMBER, Numbers
from partonfit.data.tables.table import USUAL_NAMES, Table, Uncertainty, Variable, variable
from partonfit.errors import PartonfitError

Document = dict[str, Any]
"""A table as HEPData's YAML lays it out, with every scalar as text."""

_MAX_ENTRIES = 400 * MAX_POINTS
_NO_VALUE = ("", "-", "−", "–")
_PLAIN = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)"
_VALUE_OR_RANGE = re.compile(rf"{_PLAIN}(?:\s*(?:-|–|TO)\s*{_PLAIN})?\s*([GTM]eV(?:\S*2)?)?", re.I)
_INFINITE = re.compile(r"([-+]?)\.?inf(inity)?", re.I)
_STATED = {
    r"stat(istical)?": "stat",
    r"(syst?\W+)?uncor(r|related)?(\W+syst?)?": "uncorr",
    r"(syst?\W+)?cor(r|related)?(\W+syst?)?": "corr",
}
"""The labels that say, in full, how an uncertainty is correlated."""


def _heading(header: Document) -> str:
    name = " ".join(header.get("name", "").split())
    return f"{name} [{header['units']}]" if header.get("units") else name


def _bin(text: str, numbers: Numbers, place: str) -> tuple[float, float] | None:
    """Return the edges of a value or of a range such as `2.0-2.5`, or None for other text."""
    if infinite := _INFINITE.fullmatch(text):
        return (float(f"{infinite[1]}inf"),) * 2
    if text[:1] in ("<", ">") and NUMBER.fullmatch(limit := text.lstrip("<>= ")):
        edge = numbers.read(limit, place)
        return (-np.inf, edge) if text[0] == "<" else (edge, np.inf)
    if NUMBER.fullmatch(text):
        return (numbers.read(text, place),) * 2
    if (found := _VALUE_OR_RANGE.fullmatch(text)) and not found[3]:
        return float(found[1]), float(found[2] or found[1])
    return None


def _independent(entry: Document, numbers: Numbers) -> Variable | tuple[str, ...]:
    """Return a variable, or the names of its bins if they are text."""
    label, rows = _heading(entry["header"]), []
    for number, row in enumerate(entry["values"], start=1):
        texts = [row[key].strip() for key in ("low", "high", "value") if key in row]
        rows.append([_bin(text, numbers, f"row {number} of {label!r}") for text in texts])
        if ("low" in row) != ("high" in row) or not texts:
            raise PartonfitError(f"row {number} of {label!r} needs a value, or both low and high.")
    names = tuple(" ".join(row.values()) for row in entry["values"])
    low, high, middle = np.full((3, len(rows)), np.nan)
    for i, row in enumerate(rows):
        bins = [each for each in row if each]
        if len(bins) < len(row) or (len(bins) == 1 and np.isinf(bins[0]).all()):
            if variable(label, low).name in USUAL_NAMES.values() and any(map(all, rows)):
                raise PartonfitError(f"row {i + 1} of {label!r}, {names[i]!r:.40}, is no number.")
            return names
        low[i], high[i] = bins[0] if len(bins) == 1 else (bins[0][0], bins[1][0])
        middle[i] = bins[2][0] if len(bins) == 3 else np.nan
    between = variable("", None, low, high).middle
    return variable(label, np.where(np.isfinite(middle), middle, between), low, high)


def _qualifier(label: str, text: str, size: int) -> Variable | None:
    """Return what a qualifier fixes for all points, if it is a number or a range."""
    if label.upper().startswith(("ABS(", "|", "$|")):  # An absolute value starts at zero.
        text = re.sub(r"^<\s*", "0-", text)
    if not label or not (found := _VALUE_OR_RANGE.fullmatch(text)):
        return None
    low, high = (np.full(size, float(edge)) for edge in (found[1], found[2] or found[1]))
    return variable(f"{label} [{found[3]}]" if found[3] else label, None, low, high)


def _labels(errors: Sequence[Document]) -> list[str]:
    """Number the labels that a point repeats, as HEPData does in its CSV files."""
    labels = [" ".join(error.get("label", "error").split()) for error in errors]
    counts, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label}_{seen[label]}" if counts[label] > 1 else label)
    return numbered


def _uncertainties(
    rows: Sequence[Document], values: np.ndarray, numbers: Numbers
) -> list[Uncertainty]:
    shifts: dict[str, np.ndarray] = {}
    absolute = set()
    for i in np.flatnonzero(np.isfinite(values)).tolist():
        errors = rows[i].get("errors") or ()
        for label, error in zip(_labels(errors), errors, strict=True):
            if label not in shifts:
                if len(shifts) * len(rows) > _MAX_ENTRIES:
                    raise PartonfitError(f"it has more than {_MAX_ENTRIES:,} uncertainties.")
                shifts[label] = np.zeros((2, len(rows)))
            symmetric = "symerror" in error
            sides = (
                [error["symerror"]]
                if symmetric
                else [error["asymerror"][k] for k in ("plus", "minus")]
            )
            for side, text in enumerate(map(str.strip, sides)):
                if text not in _NO_VALUE:
                    size = numbers.read(text, f"row {i + 1}, error {label!r:.40}", percent=True)
                    shifts[label][side, i] = size * values[i] / 100 if "%" in text else size
                    absolute |= {label} if size and "%" not in text else set()
            if symmetric:
                shifts[label][1, i] = -shifts[label][0, i]
    return [
        Uncertainty(label, up, down, label not in absolute, _stated_role(label))
        for label, (up, down) in shifts.items()
    ]


def _stated_role(label: str) -> Role | None:
    kinds = (kind for words, kind in _STATED.items() if re.fullmatch(words + r"\.?", label, re.I))
    return next(map(Role, kinds), None)


def column_names(document: Document) -> list[list[str]]:
    """Return the heading and then the qualifiers' values of each dependent variable."""
    return [
        [_heading(entry["header"]), *(q["value"] for q in entry.get("qualifiers") or ())]
        for entry in document["dependent_variables"]
    ]


def read_column(document: Document, number: int) -> Table:
    """Return the dependent variable at this position, from 0."""
    numbers = Numbers(commas=bool(document.get("decimal_commas")))
    entry = document["dependent_variables"][number]
    label, rows = _heading(entry["header"]), entry["values"]
    values = np.array(
        [
            np.nan if text in _NO_VALUE else numbers.read(text, f"row {i} of {label!r:.40}")
            for i, text in enumerate((row["value"].strip() for row in rows), start=1)
        ]
    )
    variables, row_names, unread = [], [], {}
    for each in document.get("independent_variables") or ():
        if len(each["values"]) != len(rows):
            raise PartonfitError(
                f"{_heading(each['header'])!r} has {len(each['values'])} rows, but {label!r} has "
                f"{len(rows)}."
            )
        if isinstance(found := _independent(each, numbers), Variable):
            variables.append(found)
        else:
            row_names.append(found)
            unread[_heading(each["header"])] = "it holds text"
    qualifiers = {_heading(q): q["value"].strip() for q in entry.get("qualifiers") or ()}
    for name, text in qualifiers.items():
        fixed = _qualifier(name, text, len(rows))
        if fixed and fixed.name not in {v.name for v in variables}:
            variables.append(fixed)
    return Table(
        label,
        values,
        tuple(variables),
        tuple(_uncertainties(rows, values, numbers)),
        unread,
        row_names=tuple(row_names),
        axes=len(document.get("independent_variables") or ()) - len(row_names),
    )
