"""A dataset's physical axes: what it measures, against which variable, and in which bins."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.data import Measurement, names
from partonfit.data.commondata import explained, own_metadata
from partonfit.errors import PartonfitError
from partonfit.report import kinematics
from partonfit.report.data_labels import measured_quantity, variable_label
from partonfit.report.figure import Axis, axis_for
from partonfit.report.labels import formula, shortened

_MOST_PANELS = 48
_RANGES = 8
"""The panels of a variable that has more distinct values than that."""
_ABSCISSAE = (*kinematics.MOMENTA, "m_jj", *kinematics.RAPIDITIES)
"""In hadron collisions, the first of these that varies runs along the x axis."""


@dataclass(frozen=True, eq=False)
class Variable:
    symbol: str
    unit: str
    values: np.ndarray

    @property
    def label(self) -> str:
        return f"{self.symbol} ({self.unit})" if self.unit else self.symbol

    def bin(self, points: np.ndarray) -> str:
        """Say which values these points have."""
        low, high = (f"{float(f'{v:.4g}'):g}" for v in np.sort(self.values[points])[[0, -1]])
        span = f"{self.symbol} = {low}" if low == high else f"{low} ≤ {self.symbol} ≤ {high}"
        return f"{span} {self.unit}".strip()


@dataclass(frozen=True, eq=False)
class DataAxes:
    quantity: str
    """What is measured, with its units."""
    abscissa: Variable
    axis: Axis
    panels: list[tuple[str, np.ndarray]]
    """Each panel's title, and the positions of its points."""
    others: list[Variable]
    """The other variables that vary."""


def data_axes(measurement: Measurement, path: Path | None = None) -> DataAxes:
    """Lay out a dataset, by its metadata in the package, or in the user's own folder `path`."""
    metadata = _metadata(measurement.name, path)
    plotting = metadata.get("plotting") or {}
    variables = _variables(measurement, (metadata.get("kinematics") or {}).get("variables") or {})
    varying = {name: v for name, v in variables.items() if len(np.unique(v.values)) > 1}
    if "Q2" in variables and "x" in variables:
        along = "Q2" if plotting.get("plot_x") == "Q2" else "x"
        wanted = [along, "x", "Q2"]
    else:
        wanted = [*(name for name in _ABSCISSAE if name in varying), plotting.get("plot_x", "")]
    order = [*(name for name in wanted if name in varying), *varying]

    if order:
        abscissa = varying.pop(order[0])
    else:  # A total cross section, or a table that has no kinematics.
        abscissa = _energy(measurement) or Variable("point", "", measurement.index.astype(float))
    binned = next((varying[name] for name in order if name in varying), None)
    if "$x_2$" in (extra := _extra_labels(measurement, plotting)):
        abscissa, varying = Variable("x₂", "", extra["$x_2$"].astype(float)), variables
        binned = None

    panels = _bins(binned) if binned else _bosons(measurement, extra, abscissa)
    span = 8 if abscissa.unit or abscissa.symbol == "x" else 100
    axis = axis_for(abscissa.label, abscissa.values, span)
    if abscissa.symbol == "point":
        axis = Axis("point", integer=True, limits=(-1, measurement.size))
    quantity = measured_quantity(measurement, metadata, packaged=path is None)
    return DataAxes(quantity, abscissa, axis, panels, list(varying.values()))


def _metadata(name: str, path: Path | None) -> Mapping[str, Any]:
    """Return the observable's metadata. A CSV file has none, and a user's folder may have moved."""
    if path is None:
        found = names.lookup(name)
        return (
            names.observable(found[0], names.metadata(found[0].rpartition("_")[0])) if found else {}
        )
    with suppress(PartonfitError), explained(path):
        block = names.observable(name, own_metadata(path))
        described = block["kinematics"].get("variables") or {}
        plotting = dict(block.get("plotting") or {})
        plotting = {key: str(plotting[key]) for key in ("plot_x", "y_label") if plotting.get(key)}
        variables = {key: dict(about) for key, about in described.items()}
        observable = dict(block.get("observable") or {})
        return {
            "plotting": plotting,
            "kinematics": {"variables": variables},
            "observable": observable,
        }
    return {}


def _variables(measurement: Measurement, described: Mapping[str, Any]) -> dict[str, Variable]:
    variables = {}
    for name, values in measurement.kinematics.items():
        symbol, unit = variable_label(name, described.get(name) or {})
        squared = name in kinematics.SQUARED_MASSES and values.min() >= 0
        variables[name] = Variable(
            shortened(symbol, 30), unit, np.sqrt(values) if squared else values
        )
    return variables


def _energy(measurement: Measurement) -> Variable | None:
    sqrt_s = np.broadcast_to(kinematics.collision_energy(measurement), measurement.ndata)
    return Variable("√s", "TeV", sqrt_s / 1000) if np.isfinite(sqrt_s).all() else None


def _extra_labels(measurement: Measurement, plotting: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the metadata's labels of single points, after the cuts."""
    labels = (plotting.get("extra_labels") or {}).items()
    return {k: np.array(v)[measurement.index] for k, v in labels if len(v) == measurement.size}


def _bosons(
    measurement: Measurement, extra: Mapping[str, np.ndarray], abscissa: Variable
) -> list[tuple[str, np.ndarray]]:
    """Split a dataset that lists the same bins twice, for W⁺ and W⁻, as no variable tells them."""
    points = np.arange(measurement.ndata)
    if "_WPWM_" not in measurement.name or len(np.unique(abscissa.values)) == len(points):
        return [("", points)]
    second = measurement.index >= measurement.size // 2
    charges = "+−" if not str(next(iter(extra.values()), [""])[0]).endswith("-$") else "−+"
    halves = zip(charges, (points[~second], points[second]), strict=True)
    return [(formula(f"W^{charge}"), half) for charge, half in halves if len(half)]


def _bins(variable: Variable) -> list[tuple[str, np.ndarray]]:
    """Give each value its panel, or each range of values if there are too many."""
    distinct, place = np.unique(variable.values, return_inverse=True)
    if len(distinct) > min(_MOST_PANELS, max(len(place) / 1.5, _RANGES)):
        place = place * _RANGES // len(distinct)
    bins = [np.flatnonzero(place == number) for number in np.unique(place)]
    return [(variable.bin(points), points) for points in bins]
