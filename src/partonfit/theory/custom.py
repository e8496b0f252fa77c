"""Datasets that bring their own theory, and projections, whose values come from a PDF."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Discriminator, PositiveFloat, Tag, field_validator, model_validator

from partonfit.data import DatasetSpec, Measurement, Recipe, load_measurement
from partonfit.errors import PartonfitError
from partonfit.qcd.dis.observable import Observable
from partonfit.qcd.drell_yan.observable import DrellYan
from partonfit.qcd.settings import TheorySettings
from partonfit.support.schema import Settings
from partonfit.theory.assembly import assemble
from partonfit.theory.cfactors import bin_factors
from partonfit.theory.custom_drell_yan import require_bins, with_bins
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.sources.base import TheorySource
from partonfit.theory.sources.folders.build import Definition, buildable
from partonfit.theory.sources.grids.checks import check_edges, check_order, check_parameters
from partonfit.theory.sources.grids.tables import kernel_of, summary_of

if TYPE_CHECKING:
    from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset


def _process_of(observable: Any) -> str:
    """Tell by the default `kind` of its class which observable a block describes."""
    keys = dict(observable) if isinstance(observable, dict | Settings) else {}
    return "drell_yan" if "boson" in keys or keys.get("kind") == "drell_yan" else "F2"


AnyObservable = Annotated[
    Annotated[Observable, Tag("F2")] | Annotated[DrellYan, Tag("drell_yan")],
    Discriminator(_process_of),
]
_OFF_UNITY = 0.05
"""How far from 1 the integral of a normalised distribution may be, with its rounded values."""


class Dataset(DatasetSpec):
    """One dataset of a fit. A bare name stands for `{dataset: name}`."""

    observable: AnyObservable | None = None
    """Predict it as this observable of the built-in theory: DIS, or `kind: drell_yan`."""
    grid: Path | None = None
    """Predict it from this PineAPPL grid, which has one bin for each point."""
    conversion: PositiveFloat | None = None
    """A factor that takes the `observable` or the `grid` to the data's units."""
    kfactors: PositiveFloat | tuple[PositiveFloat, ...] | Path | None = None
    """Factors on the `observable` or the `grid`, such as NNLO over NLO: one number, a list with
    one for each point before cuts, or a C-factor file."""

    @field_validator("kfactors", mode="wrap")
    @classmethod
    def _factors(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError("give a positive number, a list of them, or a file") from None

    @property
    def has_theory(self) -> bool:
        return self.observable is not None or self.grid is not None

    @property
    def has_kfactors(self) -> bool:
        return self.kfactors is not None or super().has_kfactors

    @model_validator(mode="after")
    def _one_theory(self) -> Self:
        if self.observable and self.grid:
            raise ValueError("give an observable or a grid, not both")
        if self.has_theory and self.cfac:
            raise ValueError("with an observable or a grid, give the factors as kfactors, not cfac")
        for key in ("conversion", "kfactors"):
            if not self.has_theory and getattr(self, key) is not None:
                raise ValueError(f"{key} needs an observable or a grid")
            if getattr(self.observable, "asymmetry", False) and getattr(self, key) is not None:
                raise ValueError(f"an asymmetry is a plain fraction, and takes no {key}")
        if not self.has_theory and self.is_table and os.path.exists(self.path or ""):  # noqa: PTH110 (it can raise)
            raise ValueError("a table needs an observable or a grid")
        if self.normalised and self.observable:
            raise ValueError(
                "normalised needs a grid, whose bins give the integral; Drell-Yan has `divided_by`"
            )
        return self

    def classified(self, measurement: Measurement) -> Measurement:
        """Give a table the process of its observable, which decides its cuts."""
        if isinstance(self.observable, DrellYan):
            return with_bins(measurement, self.observable) if self.path else measurement
        if not (self.observable and self.is_table):
            return measurement
        current = "CC" if self.observable.current == "CC" else "NC"
        heavy = current == "NC" and self.observable.flavour in ("charm", "bottom")
        kind = f"DIS_{current}" + (f"_{self.observable.flavour.upper()}" if heavy else "")
        needed = ["x", "Q2", "y"][: 2 + self.observable.needs_y]
        if missing := [name for name in needed if name not in measurement.kinematics]:
            raise PartonfitError(
                f"{self.path} needs the column {missing[0]} for its observable. If it has another "
                f"heading, give `variables: {{HEADING: {missing[0]}}}`."
            )
        return replace(measurement, process=f"DIS {current}", process_type=kind)


def _from_observable(observable: Observable, m: Measurement, settings: TheorySettings) -> Kernel:
    from partonfit.theory.sources.builtin.dis import kernel, points_of

    try:
        points = points_of(m, observable)
    except KeyError as error:
        raise PartonfitError(f"its observable needs the variable {error}.") from error
    return kernel(observable, points, settings)


def _from_grid(path: Path, m: Measurement, theory: Definition, *, corrected: bool) -> Kernel:
    """Return the kept points of a grid. One that is `corrected` by K-factors lacks no order."""
    settings = buildable(theory)
    if not path.is_file():
        raise PartonfitError(f"there is no grid {path}.")
    summary = summary_of(path)
    if (bins := len(summary["limits"])) != m.size:
        raise PartonfitError(f"it has {m.size} points, but {path} has {bins} bins.")
    if isinstance(theory, TheorySettings):  # A folder's card is not a choice of the user's.
        check_parameters(m, path.name, summary, settings, only_source=False)
    check_edges(m, path.name, summary)
    if not corrected:
        check_order(m, int(summary["pto"]), settings, "`kfactors`")
    return assemble(m, Recipe(((path.name,),)), lambda name: kernel_of(path, settings)).operands[0]


def _kfactors(spec: Dataset, m: Measurement) -> np.ndarray:
    """Return [point], for the kept points."""
    if isinstance(spec.kfactors, Path):
        if not spec.kfactors.is_file():
            raise PartonfitError(f"there is no file {spec.kfactors} for its kfactors.")
        return bin_factors([spec.kfactors], m.size, m.index)[0, m.index]
    if not isinstance(spec.kfactors, tuple):
        return np.full(m.ndata, spec.kfactors or 1.0)
    if len(spec.kfactors) != m.size:
        raise PartonfitError(
            f"it has {m.size} points before cuts, but {len(spec.kfactors)} kfactors."
        )
    return np.array(spec.kfactors)[m.index]


def _factors(spec: Dataset, m: Measurement) -> np.ndarray:
    """Return [point]: the card's K-factors, those of the table, and the conversion."""
    return _kfactors(spec, m) * (1 if m.kfactors is None else m.kfactors) * (spec.conversion or 1)


def _is_corrected(spec: Dataset, m: Measurement) -> bool:
    return spec.kfactors is not None or m.kfactors is not None


def own_drell_yan(spec: Dataset, m: Measurement) -> "DrellYanDataset | None":
    """Return the theory of a dataset whose observable is Drell-Yan."""
    if not isinstance(spec.observable, DrellYan):
        return None
    from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset

    require_bins(m, spec.observable)
    factors, corrected = _factors(spec, m), _is_corrected(spec, m)
    if corrected and spec.observable.asymmetry:
        raise PartonfitError(f"{m.name} is an asymmetry, which takes no K-factors. Skip them.")
    return DrellYanDataset.of(spec.observable, m.index, factors, has_kfactors=corrected)


def drell_yan_datasets(
    specs: Sequence[Dataset], measurements: Sequence[Measurement], theory: TheorySource
) -> "dict[str, DrellYanDataset]":
    """Return, by name, the theory of each dataset that the built-in Drell-Yan predicts."""
    own = {spec.dataset: spec for spec in specs if spec.has_theory}
    found = {
        m.name: own_drell_yan(own[m.name], m) if m.name in own else theory.drell_yan(m)
        for m in measurements
    }
    return {name: dataset for name, dataset in found.items() if dataset}


def pto_of(spec: Dataset, measurement: Measurement, theory: TheorySource) -> int:
    """Return the order of a dataset's cross section: 0 is LO. K-factors add one to a grid's."""
    if not spec.has_theory:
        return theory.pto(measurement)
    if dataset := own_drell_yan(spec, measurement):
        return dataset.pto(theory.settings)
    reached = int(summary_of(spec.grid)["pto"]) if spec.grid else theory.settings.pto
    return min(reached + _is_corrected(spec, measurement), theory.settings.pto)


def own_table(spec: Dataset, measurement: Measurement, theory: Definition) -> FKTable:
    """Return the table of a dataset that names an observable or a grid."""
    if spec.normalised:
        return _normalised_table(spec, measurement, theory)
    try:
        if dataset := own_drell_yan(spec, measurement):
            return dataset.table(buildable(theory))
        factors, corrected = _factors(spec, measurement), _is_corrected(spec, measurement)
        if spec.grid:
            kernel = _from_grid(spec.grid, measurement, theory, corrected=corrected)
        else:
            assert isinstance(spec.observable, Observable)
            kernel = _from_observable(spec.observable, measurement, buildable(theory, dis=True))
    except PartonfitError as error:
        raise PartonfitError(f"{measurement.name}: {error}") from error
    factors = factors.reshape(-1, *[1] * (kernel.weights.ndim - 1))
    return FKTable((replace(kernel, weights=kernel.weights * factors),))


def _normalised_table(spec: Dataset, measurement: Measurement, theory: Definition) -> FKTable:
    """Divide a grid by its integral over all bins, the cut ones too, with the K-factors in both."""
    assert spec.grid is not None
    whole = load_measurement(spec)
    plain = spec.model_copy(update={"normalised": False, "conversion": None})
    (kernel,) = own_table(plain, whole, theory).operands
    widths = summary_of(spec.grid)["normalisations"][whole.index]
    _check_integral(spec, whole, widths)
    total = np.tensordot(widths / (spec.conversion or 1), kernel.weights, 1)[None]
    kept = kernel.weights[np.isin(whole.index, measurement.index)]
    return FKTable((replace(kernel, weights=kept), replace(kernel, weights=total)), "RATIO")


def _check_integral(spec: Dataset, whole: Measurement, widths: np.ndarray) -> None:
    integral = widths @ whole.central / (spec.conversion or 1)
    if not spec.projection and abs(integral - 1) > _OFF_UNITY:
        raise PartonfitError(
            f"{whole.name} is `normalised`, but over the bins of {spec.grid} its values integrate "
            f"to {integral:.3g}. Give a `scale` for other units, and a grid that is divided by the "
            "bin widths just if the data are."
        )


def _projected(
    measurement: Measurement, table: FKTable, source: str, settings: TheorySettings
) -> Measurement:
    from partonfit.pdfs.lhapdf import load_set

    pdf = load_set(source, central_only=True)
    values = pdf.predict(table.predict, settings)[0]
    if not np.isfinite(values).all():
        raise PartonfitError(f"{source} gives no finite prediction for {measurement.name}.")
    return measurement.with_central(values)


def with_tables(
    specs: Sequence[Dataset],
    measurements: Sequence[Measurement],
    theory: TheorySource,
) -> tuple[tuple[Measurement, ...], tuple[FKTable, ...]]:
    """Return the measurements, with the values of projections filled in, and their tables."""
    own = {spec.dataset: spec for spec in specs if spec.has_theory}
    others = [m for m in measurements if m.name not in own]
    found = iter(theory.tables(others) if others else ())
    tables = tuple(
        own_table(own[m.name], m, theory.definition) if m.name in own else next(found)
        for m in measurements
    )
    sets = {spec.dataset: spec.projection for spec in specs if spec.projection}
    filled = tuple(
        _projected(m, table, sets[m.name], theory.settings) if m.name in sets else m
        for m, table in zip(measurements, tables, strict=True)
    )
    return filled, tables
