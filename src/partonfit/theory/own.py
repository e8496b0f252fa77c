"""Datasets that bring their own theory, and projections, whose values come from a PDF."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from partonfit.cache import cached
from partonfit.data import DatasetSpec, Measurement, Recipe
from partonfit.errors import PartonfitError
from partonfit.qcd.dis.observable import Observable
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.assembly import assemble
from partonfit.theory.build import Definition, buildable
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.grids import read_grid
from partonfit.theory.grids_evolve import evolve_grid


class Dataset(DatasetSpec):
    """One dataset of a fit. A bare name stands for `{dataset: name}`."""

    observable: Observable | None = None
    """Predict it as this observable of the built-in DIS theory."""
    grid: Path | None = None
    """Predict it from this PineAPPL grid, which has one bin for each point."""
    conversion: PositiveFloat | None = None
    """A factor that takes the `observable` or the `grid` to the data's units."""

    @property
    def has_theory(self) -> bool:
        return self.observable is not None or self.grid is not None

    @model_validator(mode="after")
    def _one_theory(self) -> Self:
        if self.observable and self.grid:
            raise ValueError("give an observable or a grid, not both")
        if self.has_theory and self.cfac:
            raise ValueError("cfac needs a theory folder's tables, not an observable or a grid")
        if not self.has_theory and self.conversion:
            raise ValueError("conversion needs an observable or a grid")
        if not self.has_theory and self.path and self.path.is_file():
            raise ValueError("a CSV table needs an observable or a grid")
        return self

    def classified(self, measurement: Measurement) -> Measurement:
        """Give a CSV table the process of its observable, which decides its cuts."""
        if not (self.observable and self.path and self.path.is_file()):
            return measurement
        current = "CC" if self.observable.current == "CC" else "NC"
        heavy = current == "NC" and self.observable.flavour in ("charm", "bottom")
        kind = f"DIS_{current}" + (f"_{self.observable.flavour.upper()}" if heavy else "")
        needed = ["x", "Q2", "y"][: 2 + self.observable.needs_y]
        if missing := [name for name in needed if name not in measurement.kinematics]:
            raise PartonfitError(f"{self.path} needs the column {missing[0]} for its observable.")
        return replace(measurement, process=f"DIS {current}", process_type=kind)


def _from_observable(observable: Observable, m: Measurement, settings: TheorySettings) -> Kernel:
    from partonfit.theory.builtin import kernel, points_of

    try:
        points = points_of(m, observable)
    except KeyError as error:
        raise PartonfitError(f"its observable needs the variable {error}.") from error
    return kernel(observable, points, settings)


def _from_grid(path: Path, m: Measurement, settings: TheorySettings) -> FKTable:
    if not path.is_file():
        raise PartonfitError(f"there is no grid {path}.")
    arrays = cached(
        "own-grid",
        (path, settings, version("eko")),
        lambda: vars(evolve_grid(read_grid(path), settings)),
        code=["qcd/**/*.py", "theory/grids*.py"],
    )
    if (bins := len(arrays["weights"])) != m.size:
        raise PartonfitError(f"it has {m.size} points, but {path} has {bins} bins.")
    return assemble(m, Recipe(((path.name,),)), lambda name: Kernel(**arrays))


def own_table(spec: Dataset, measurement: Measurement, theory: Definition) -> FKTable:
    """Return the table of a dataset that names an observable or a grid."""
    try:
        settings = buildable(theory, dis=spec.grid is None)
        if spec.grid:
            (kernel,) = _from_grid(spec.grid, measurement, settings).operands
        else:
            assert spec.observable is not None
            kernel = _from_observable(spec.observable, measurement, settings)
    except PartonfitError as error:
        raise PartonfitError(f"{measurement.name}: {error}") from error
    return FKTable((replace(kernel, weights=kernel.weights * (spec.conversion or 1)),))


def _projected(measurement: Measurement, table: FKTable, source: str, q0: float) -> Measurement:
    from partonfit.pdfs.lhapdf import load_set

    pdf = load_set(source, central_only=True)
    values = table.predict(lambda x: pdf.evolution_basis(x, q0))[0]
    if not np.isfinite(values).all():
        raise PartonfitError(f"{source} gives no finite prediction for {measurement.name}.")
    return measurement.with_central(values)


def with_tables(
    specs: Sequence[Dataset],
    measurements: Sequence[Measurement],
    theory: Definition,
    standard: Callable[[Sequence[Measurement]], Sequence[FKTable]],
) -> tuple[tuple[Measurement, ...], tuple[FKTable, ...]]:
    """Return the measurements, with the values of projections filled in, and their tables.

    `theory` is the card's settings, or its folder's card. `standard` gives the tables of the
    datasets that have no theory of their own.
    """
    own = {spec.dataset: spec for spec in specs if spec.has_theory}
    others = [m for m in measurements if m.name not in own]
    found = iter(standard(others) if others else ())
    tables = tuple(
        own_table(own[m.name], m, theory) if m.name in own else next(found) for m in measurements
    )
    sets = {spec.dataset: spec.projection for spec in specs if spec.projection}
    q0 = theory.q0 if isinstance(theory, TheorySettings) else float(theory["Q0"])
    filled = tuple(
        _projected(m, table, sets[m.name], q0) if m.name in sets else m
        for m, table in zip(measurements, tables, strict=True)
    )
    return filled, tables
