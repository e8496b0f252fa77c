"""Figures of the plain tables in which a study compares two sets."""

from collections.abc import Iterator

import numpy as np

from partonfit.report import style
from partonfit.report.figure import Axis, Curve, Mark, Panel, Rule, limits
from partonfit.report.page import Table
from partonfit.support.csvfile import Columns, rows_of

QUANTITIES = {
    "error_ratio": ("error ratio of {}", 1.0, 0.1),
    "shift": ("shift of {} / σ", 0.0, 1.0),
}
"""For each column: its label, its value if nothing changes, and the least reach of its axis."""


def table(name: str, caption: str, columns: Columns) -> Table:
    return Table(name, caption, list(columns), rows_of(columns))


def parts(columns: Columns, key: str) -> Iterator[tuple[str, Columns]]:
    """Yield each value of one column, with the rows that have it."""
    for value in dict.fromkeys(columns[key].tolist()):
        yield value, {name: column[columns[key] == value] for name, column in columns.items()}


def change_panel(columns: Columns, quantity: str, name: str, x: str, title: str) -> Panel:
    """Draw the shift or the error ratio against the column `x`, with any sampling error."""
    label, neutral, reach = QUANTITIES[quantity]
    values, noise = columns[quantity], columns.get(f"{quantity}_noise")
    band = None if noise is None else (values - noise, values + noise)
    legend = "after" + ", with the sampling error that pairing leaves" * (noise is not None)
    marks: list[Mark] = [Rule(y=neutral), Curve(columns[x], values, legend, style.series(1), band)]
    span = limits([values, np.array([neutral - reach, neutral + reach])])
    along = Axis("invariant mass (GeV)" if x == "mass" else x, log=True)
    return Panel(along, Axis(label.format(name), limits=span), marks, title)
