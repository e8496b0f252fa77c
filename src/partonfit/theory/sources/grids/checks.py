"""Checks that grids belong to the data and the theory that they are used with."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from partonfit.data import Measurement, Recipe
from partonfit.errors import PartonfitError, warn
from partonfit.qcd.settings import ORDERS, TheorySettings
from partonfit.support.cache import Arrays
from partonfit.theory.assembly import is_total
from partonfit.theory.sources.grids.fixed_keys import require_recorded, require_usual
from partonfit.theory.sources.grids.grid import read_grid

_RAPIDITIES = ("y", "abs_y", "eta", "abs_eta")
_VARIABLES = {"yll": _RAPIDITIES, "etal": _RAPIDITIES, "Mll": ("m_ll", "m_ll2", "m_Z2", "M2")}
"""What the data may call a grid's variable, if not by the same name."""

_CLEAR_STEP = 0.05


def summarise(path: Path) -> Arrays:
    """Return the few facts of a grid that `check_grids` needs."""
    grid = read_grid(path)
    labels = [grid.metadata.get(f"x{i + 1}_label", "") for i in range(grid.limits.shape[1])]
    return {
        "limits": grid.limits,
        "normalisations": grid.normalisations,
        "labels": np.array(labels),
        "pto": np.array(grid.pto),
        "electroweak": np.array(bool(grid.electroweak_orders(1))),
        "filled": grid.filled,
        "dis_card": np.array(json.dumps(grid.dis_card, default=str)),
    }


def check_grids(
    measurement: Measurement,
    recipe: Recipe,
    summaries: Mapping[str, Arrays],
    settings: TheorySettings,
    *,
    only_source: bool,
) -> None:
    """Refuse too many bins and other parameters, and warn of shuffled bins and a lower order."""
    for number, names in enumerate(recipe.operands):
        if is_total(recipe, number, summaries[names[0]]["filled"]):
            continue
        start = 0
        for name in names:
            start += recipe.shifts.get(name, 0)
            _check_bin_order(measurement, name, summaries[name], start)
            start += len(summaries[name]["limits"])
        if start > measurement.size:
            raise PartonfitError(
                f"The grids {', '.join(names)} have {start} bins, but {measurement.name} has "
                f"{measurement.size} points. Use the grids that were made for these data."
            )
    constraint = not measurement.central.any()
    for name in recipe.tables:
        if constraint:
            require_recorded(name, _record(summaries[name]), settings, corrections=False)
        else:
            check_parameters(measurement, name, summaries[name], settings, only_source=only_source)
    if (
        settings.qed
        and "EWK" in measurement.cfac
        and any(g["electroweak"] for g in summaries.values())
    ):
        raise PartonfitError(
            f"With theory.qed, the grids of {measurement.name} bring their own electroweak orders, "
            "which its C-factor EWK would count twice. Remove EWK from its cfac."
        )
    orders = [int(grid["pto"]) for grid in summaries.values() if grid["filled"].any()]
    if constraint or not orders:
        return
    if "QCD" not in measurement.cfac:
        check_order(measurement, min(orders), settings, "`cfac: [QCD]`")
    elif min(orders) >= (pto := _expected_order(measurement, settings)):
        warn(
            f"The grids of {measurement.name} reach the theory's order, {ORDERS[pto]}, so its "
            "C-factor QCD adds a further order or counts one twice. Remove QCD from its cfac."
        )


def _record(summary: Arrays) -> dict[str, Any]:
    return json.loads(summary["dis_card"].item())


def check_parameters(
    measurement: Measurement,
    name: str,
    summary: Arrays,
    settings: TheorySettings,
    *,
    only_source: bool,
) -> None:
    """Refuse the keys of the theory that a grid cannot follow."""
    if record := _record(summary):
        require_recorded(name, record, settings, corrections=only_source)
    else:
        require_usual(name, measurement.process, settings)


def _expected_order(measurement: Measurement, settings: TheorySettings) -> int:
    """Return the theory's order for a dataset. In an N3LO theory, hadronic data stay at NNLO."""
    return settings.pto if measurement.is_dis else min(settings.pto, ORDERS.index("NNLO"))


def check_order(measurement: Measurement, pto: int, settings: TheorySettings, key: str) -> None:
    """Warn if a dataset's grids stop below the theory's order, which the dataset's `key` mends."""
    if pto < (expected := _expected_order(measurement, settings)):
        warn(
            f"The grids of {measurement.name} stop at {ORDERS[pto]}, but the theory is "
            f"{ORDERS[expected]} for such data, so its predictions lack that order. Give it {key}, "
            "or use grids of that order."
        )


def check_edges(measurement: Measurement, name: str, summary: Arrays) -> None:
    """Warn if a table's bins are a grid's in another order, or match none of its variables."""
    limits = summary["limits"][measurement.index]
    centres = limits.mean(axis=2).T
    if limits.shape[1] == 1 and (np.diff(summary["limits"].ravel())[::2] == 1).all():
        return  # The grid only numbers its bins.
    for variable, edges in measurement.bins.items():
        if (edges == edges[0]).all():
            continue
        # Either side may use a variable's square or other units, so only the order is compared.
        ranks = np.unique(edges[:, 0], return_inverse=True)[1]
        sides = (*centres, *limits[..., 0].T)
        if not any((np.unique(s, return_inverse=True)[1] == ranks).all() for s in sides):
            warn(
                f"No variable of the grid {name} runs as {variable} does in {measurement.name}. "
                "Check that its bins are the data's, and that `table` lists them in its order."
            )


def _check_bin_order(measurement: Measurement, name: str, summary: Arrays, start: int) -> None:
    """Compare the direction of each step from bin to bin, as units and conventions differ."""
    rows = measurement.index - start
    inside = (rows >= 0) & (rows < len(summary["limits"]))
    for label, centres in zip(summary["labels"], summary["limits"].mean(axis=2).T, strict=True):
        for variable in measurement.kinematics.keys() & _VARIABLES.get(label, (label,)):
            values = measurement.kinematics[variable][inside]
            steps = np.diff(values)
            clear = np.abs(steps) > _CLEAR_STEP * np.abs(values[1:])
            against = clear & (steps * np.diff(centres[rows[inside]]) < 0)
            if against.any():
                warn(
                    f"After point {measurement.index[inside][against.argmax()]} of "
                    f"{measurement.name}, {variable} moves one way in the data and the other way "
                    f"in the grid {name}. Check that the grid's bins are in the data's order."
                )
                return
