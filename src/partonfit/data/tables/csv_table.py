"""Read a table in our own CSV layout. docs/data.md describes the columns."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partonfit.data.measurement import MAX_POINTS, unphysical_point
from partonfit.data.roles import Role
from partonfit.data.tables.csv_headings import SIDE, Column, column, is_note
from partonfit.data.tables.csv_rows import Sheet, read_sheet
from partonfit.data.tables.numbers import Numbers
from partonfit.data.tables.table import KFACTOR, Table, Uncertainty, variable, variables_of
from partonfit.errors import PartonfitError, warn


def _numbers(sheet: Sheet, columns: dict[str, Column]) -> np.ndarray:
    """Return [point, column]."""
    header, values = sheet.header, []
    numbers = Numbers(commas=sheet.separator != ",")
    for line, cells in sheet.rows:
        if any(cells[len(header) :]):
            raise PartonfitError(
                f"line {line} has more cells than the header. With decimal commas, divide the "
                "cells by semicolons."
            )
        for heading, cell in zip(header, cells + [""] * len(header), strict=False):
            if is_note(heading) or not (heading or cell):
                continue
            place = f"line {line}, column {heading!r}"
            if not heading:
                raise PartonfitError(f"{place}: {cell[:50]!r} stands under no heading.")
            values.append(numbers.read(cell, place, percent=columns[heading].percent))
    return np.reshape(values, (len(sheet.rows), -1))


def _uncertainties(columns: dict[Column, np.ndarray], *, paired: bool) -> Iterator[Uncertainty]:
    """Yield the sources. Only if they are `paired` do `NAME +` and `NAME -` make one systematic."""
    sides: dict[Column, dict[bool, Column]] = defaultdict(dict)
    for c in columns:
        if side := SIDE.search(f" {c.name}"):
            source = replace(c, name=f" {c.name}"[: side.start()].strip())
            sides[source][(side[1] or side[2]).lower() in ("+", "up", "plus")] = c
    pairs = {pair[True]: (source, pair[False]) for source, pair in sides.items() if len(pair) == 2}
    if not paired and (unpaired := [c for c in pairs if c.role != "stat"]):
        first = unpaired[0]
        warn(
            f"The columns {first.role} {first.name} and {pairs[first][1].name} count as two "
            "sources. If they are the two sides of one, give the dataset `asymmetric: average`."
        )
        pairs = {c: pair for c, pair in pairs.items() if c.role == "stat"}
    downward = {down for _, down in pairs.values()}
    for c in (c for c in columns if c not in downward):
        source, down = pairs.get(c, (c, None))
        if source.role == "stat" and source.name:
            raise PartonfitError(f"the column stat {source.name} lacks its other side.")
        yield Uncertainty(
            f"{source.role} {source.name}".strip(),
            columns[c],
            columns[down] if down else -columns[c],
            c.percent,
            Role(c.role, multiplicative=None if c.role == "stat" else c.multiplicative),
            source.name or source.role,
        )


def read_csv_table(text: str, *, projected: bool, paired: bool) -> Table:
    """Return a table. A `projected` one, whose values a PDF supplies, may have none."""
    sheet = read_sheet(text)
    headings = [heading for heading in sheet.header if heading and not is_note(heading)]
    columns = list(map(column, headings))
    counts = Counter(f"{c.role} {c.name}".lower().strip() for c in columns)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise PartonfitError(f"the column {twice[0]!r} appears twice.")
    if not 0 < (size := len(sheet.rows)) <= MAX_POINTS:
        raise PartonfitError(f"it has {size} rows of data, and must have 1 to {MAX_POINTS}.")
    numbers = _numbers(sheet, dict(zip(headings, columns, strict=True)))
    table = dict(zip(columns, numbers.T, strict=True))

    central = table.pop(Column("value"), None)
    if central is None:
        if not projected or any(c.multiplicative and not c.percent for c in table):
            raise PartonfitError(
                "it has no column `value`. Only a projection may lack one, and must then give its "
                "multiplicative uncertainties in percent."
            )
        central = np.ones(size)
    for c in (c for c in table if c.role == "stat" and not c.name and (table[c] < 0).any()):
        point = (table[c] < 0).argmax()
        raise PartonfitError(f"stat is negative at point {point}, on line {sheet.rows[point][0]}.")
    # The names are the user's own, so they stay as they are written.
    named = variables_of([(c.name, table[c]) for c in table if c.role == "kin"])
    variables = [replace(v, name=v.label) for v in named]
    if found := unphysical_point({v.name: v.middle for v in variables}):
        raise PartonfitError(f"line {sheet.rows[found[0]][0]} has {found[1]}.")
    variables += [
        replace(variable(c.name, table[c]), name=KFACTOR) for c in table if c.role == "kfactor"
    ]
    errors = {
        c: values * central / 100 if c.percent else values
        for c, values in table.items()
        if c.role not in ("kin", "kfactor")
    }
    return Table(
        "value",
        central,
        tuple(variables),
        tuple(_uncertainties(errors, paired=paired)),
        unread=dict.fromkeys(filter(is_note, sheet.header), "a note"),
    )
