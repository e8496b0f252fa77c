"""What a file says of a measurement, in any format, before the card has its say."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from partonfit.data.roles import Role

KFACTOR = "kfactor"
"""The name that makes a variable a factor on the theory."""

USUAL_NAMES = {name.lower(): name for name in ("x", "Q2", "y", "sqrts", "eta", "pT", "m", KFACTOR)}
USUAL_NAMES |= {"xbj": "x", "xb": "x"}
_UNITS = re.compile(r"\s*\[([^\[\]]*)\]$")
_IN_GEV = {"tev": 1e3, "mev": 1e-3}
_LOWER_TO_UPPER = {"low": "high", "min": "max", "lo": "hi", "lower": "upper"}


@dataclass(frozen=True, eq=False)
class Variable:
    """A kinematic variable. A bin that is one value has it as both edges."""

    label: str
    """Its heading in the file."""
    name: str
    """What cuts and the theory call it."""
    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def is_binned(self) -> bool:
        return bool((self.low != self.high).any())

    def take(self, rows: np.ndarray) -> "Variable":
        return replace(self, middle=self.middle[rows], low=self.low[rows], high=self.high[rows])


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """One source, as the absolute shifts [point] of its two variations."""

    label: str
    up: np.ndarray
    down: np.ndarray
    """It is -`up` for a symmetric uncertainty."""
    percent: bool = False
    """Whether the file gives it in percent of the value."""
    role: Role | None = None
    """None where the file does not say how it is correlated."""
    name: str = ""
    """The name of the source, if that is not its label."""

    @property
    def is_asymmetric(self) -> bool:
        return bool((self.up != -self.down).any())


@dataclass(frozen=True, eq=False)
class Table:
    """One column of values, with its variables and uncertainties."""

    label: str
    """The heading of the values."""
    values: np.ndarray
    """[point]: NaN where the file has none."""
    variables: tuple[Variable, ...] = ()
    uncertainties: tuple[Uncertainty, ...] = ()
    unread: Mapping[str, str] = field(default_factory=dict)
    """Why each other column is of no use."""
    flagged: np.ndarray | None = None
    """[point]: whether the file itself cuts it."""
    row_names: tuple[tuple[str, ...], ...] = ()
    """The columns of bins that are text."""
    axes: int | None = None
    """How many of the variables are columns; by default all. The others are qualifiers."""


def variable(
    label: str,
    middle: np.ndarray | None,
    low: np.ndarray | None = None,
    high: np.ndarray | None = None,
) -> Variable:
    """Name a variable after its heading. Those of a usual name, such as Q2, are put in GeV."""
    bare = _UNITS.sub("", label)
    key = re.sub(r"\\(math|text)?rm|\*\*|[\s$\\{}_^()-]", "", bare.lower().replace("²", "2"))
    name = USUAL_NAMES.get(key) or re.sub(r"[\W_]+", "_", bare).strip("_") or "variable"
    if low is None or high is None:
        low = high = np.asarray(middle)
    if middle is None:  # An open bin stands at its finite edge.
        middle = np.where(np.isinf(low), high, np.where(np.isinf(high), low, (low + high) / 2))
    units = _UNITS.search(label)
    factor = _IN_GEV.get(units[1][:3].lower(), 1) if units and key in USUAL_NAMES else 1
    return Variable(label, name, *(factor ** (1 + (key == "q2")) * a for a in (middle, low, high)))


def variables_of(
    columns: Sequence[tuple[str, np.ndarray]], *, numbered: bool = False
) -> list[Variable]:
    """Make one variable of a pair of edges, such as `pT low` and `pT high`, and of each other.

    A column `pT` beside them is the bin's middle. With `numbered`, `pT1` and `pT2` are edges too.
    """
    ends = _LOWER_TO_UPPER | ({"1": "2"} if numbered else {})
    left = {re.sub(r"[\s_]", "", label.lower()): (label, values) for label, values in columns}
    found = []
    for key, (label, low) in list(left.items()):
        for lower, upper in ends.items():
            stem = key.removesuffix(lower)
            if stem == key or stem + upper not in left or key == "x1":
                continue
            del left[key]
            _, high = left.pop(stem + upper)
            stem_label, middle = left.pop(stem, (label[: -len(lower)].rstrip(" _"), None))
            found.append((key, variable(stem_label, middle, low, high)))
    found += [(key, variable(*column)) for key, column in left.items()]
    order = [re.sub(r"[\s_]", "", label.lower()) for label, _ in columns]
    return [each for _, each in sorted(found, key=lambda pair: order.index(pair[0]))]


def stacked(tables: Sequence[Table]) -> Table:
    """Join tables, one below the other. An uncertainty is zero in those that lack its label."""
    if len(tables) == 1:
        return tables[0]

    def joined(parts: Sequence[object], *names: str) -> dict[str, Any]:
        return {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}

    # A table may have several K-factors, which only their labels tell apart.
    by_name = [{(v.name, v.label * (v.name == KFACTOR)): v for v in t.variables} for t in tables]
    common = [name for name in by_name[0] if all(name in each for each in by_name)]
    variables = [
        replace(by_name[0][n], **joined([each[n] for each in by_name], "middle", "low", "high"))
        for n in common
    ]
    by_label = [{u.label: u for u in table.uncertainties} for table in tables]
    none = [Uncertainty("", *np.zeros((2, len(table.values)))) for table in tables]
    uncertainties = [
        replace(
            u,
            **joined([e.get(label, z) for e, z in zip(by_label, none, strict=True)], "up", "down"),
        )
        for label, u in {label: u for each in by_label for label, u in each.items()}.items()
    ]
    unread = {
        v.label: "not in every table" for e in by_name for key, v in e.items() if key not in common
    }
    return Table(
        " and ".join(dict.fromkeys(table.label for table in tables)),
        np.concatenate([table.values for table in tables]),
        tuple(variables),
        tuple(uncertainties),
        unread=unread | {label: why for table in tables for label, why in table.unread.items()},
    )
