"""Checks that grids belong to the data and the theory that they are used with."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from partonfit.cache import Arrays
from partonfit.data import Measurement, Recipe
from partonfit.errors import PartonfitError, warn
from partonfit.qcd.settings import ORDERS, TheorySettings
from partonfit.theory.grids import read_grid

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
        "labels": np.array(labels),
        "pto": np.array(grid.pto),
        "masses": np.array([grid.dis_card.get(mass, np.nan) for mass in ("mc", "mb")]),
    }


def check_grids(
    measurement: Measurement,
    recipe: Recipe,
    summaries: Mapping[str, Arrays],
    settings: TheorySettings,
    *,
    same_masses: bool = False,
) -> None:
    """Refuse too many bins, and warn of bins out of order, a lower order and other masses."""
    for names in recipe.operands:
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
    grids = [summaries[name] for name in recipe.tables]
    lowest = min(int(grid["pto"]) for grid in grids)
    constraint = not measurement.central.any()
    if lowest < settings.pto and not constraint and "QCD" not in measurement.cfac:
        warn(
            f"The grids of {measurement.name} stop at {ORDERS[lowest]}, but the theory is "
            f"{settings.order}. Give it `cfac: [QCD]`, or use grids of that order."
        )
    for mc, mb in {tuple(grid["masses"].tolist()) for grid in grids}:
        if abs(mc - settings.mc) + abs(mb - settings.mb) > 1e-6:
            message = (
                f"The grids of {measurement.name} were computed with mc = {mc:g} and mb = {mb:g}, "
                f"but the theory has {settings.mc:g} and {settings.mb:g}."
            )
            if same_masses:
                raise PartonfitError(f"{message} Set theory.mc and theory.mb to the grids'.")
            warn(message)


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
