"""The built-in DIS theory, written as a theory folder."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from partonfit.data import DatasetSpec, Measurement, describe, load_measurement
from partonfit.qcd.coupling import alphas_or_nan
from partonfit.qcd.dis.observable import Points
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.sources.builtin.catalogue import OPERANDS, Operand
from partonfit.theory.sources.builtin.dis import check, kernel, points_of
from partonfit.theory.sources.folders.build import Definition, buildable, write_folder, write_table

Q2_MIN = 1.0
"""In GeV². A table has a bin for every point, but those below this scale are zero."""


def build_builtin(
    theory: Definition, out: Path, *, datasets: Sequence[str] | None = None, overwrite: bool = False
) -> Path:
    """Write the uncut tables of `datasets`, by default all that the built-in theory knows."""
    settings = buildable(theory, dis=True)
    names = list(OPERANDS) if datasets is None else [describe(name).name for name in datasets]
    check(names)
    writers = {}
    for name in names:
        variant = next(iter(describe(name).variants), None)  # They differ only in their data.
        measurement = load_measurement(DatasetSpec(dataset=name, variant=variant))
        for table, operand, points in _tables(measurement, settings):
            writers[table] = functools.partial(_write, operand, points, settings)
    return write_folder(out, writers, theory, overwrite=overwrite)


def _tables(
    measurement: Measurement, settings: TheorySettings
) -> Iterator[tuple[str, Operand, Points]]:
    """Yield the name, observable and points of each table in a dataset's recipe."""
    assert measurement.recipe is not None
    for names, operand in zip(measurement.recipe.operands, OPERANDS[measurement.name], strict=True):
        points = points_of(measurement, operand)
        owner = np.zeros(measurement.ndata, dtype=int)
        if len(names) > 1:  # BCDMS has one table for each beam energy.
            energies = [float(re.findall(r"(\d+)GEV", name)[0]) for name in names]
            beam = points.q2 / (2 * settings.mp * points.x * measurement.kinematics["y"])
            owner = np.maximum.accumulate(np.abs(beam[:, None] - energies).argmin(axis=1))
        for number, name in enumerate(names):
            yield name, operand, points.select(owner == number)


def _write(operand: Operand, points: Points, settings: TheorySettings, path: Path) -> None:
    lowest = min(settings.xir, settings.xif, 1) * np.sqrt(points.q2)
    usable = (points.q2 >= Q2_MIN) & np.isfinite(alphas_or_nan(settings, lowest, 3))
    part = kernel(operand, points.select(usable), settings)
    weights = np.zeros((len(usable), *part.weights.shape[1:]))
    weights[usable] = part.weights
    write_table(replace(part, weights=weights), settings.q0, path)
