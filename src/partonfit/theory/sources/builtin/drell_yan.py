"""The built-in Drell-Yan theory of the datasets in `nnpdf-data`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from partonfit.data import Measurement
from partonfit.errors import PartonfitError
from partonfit.qcd.drell_yan.catalogue import POINT_TABLES, collider_tables, point_table
from partonfit.qcd.drell_yan.cross_section import CrossSection
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.assembly import is_total
from partonfit.theory.cfactors import bin_factors, cfactor_files, find_cfactors
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.base import TheorySource
from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset
from partonfit.theory.threads import on_all_cores

NNLO = "QCD"
"""The label of the C-factors that take NLO to NNLO."""


def _is_catalogued(measurement: Measurement) -> bool:
    names = measurement.recipe.tables if measurement.recipe else ()
    return bool(names) and set(names) <= {*POINT_TABLES, *collider_tables()}


def cross_sections(measurement: Measurement) -> dict[str, CrossSection]:
    """Return the tables of a dataset's recipe, if they are ours.

    One of `POINT_TABLES` has the dataset's kept points, and any other has all its bins.
    """
    if not (measurement.recipe and _is_catalogued(measurement)):
        return {}
    return {
        name: collider_tables().get(name) or point_table(name, measurement.kinematics)
        for name in measurement.recipe.tables
    }


class DrellYanSource(TheorySource):
    """`kfactors` is a folder of C-factors. Those for NNLO are applied wherever it has them."""

    def __init__(self, settings: TheorySettings, kfactors: Path | None = None) -> None:
        if kfactors and settings.pto < 2:
            raise PartonfitError(
                f"drell_yan.kfactors make Drell-Yan NNLO, but the theory is {settings.order}. "
                "Set them to null."
            )
        try:
            self._kfactors = kfactors and find_cfactors(kfactors, kfactors)
        except PartonfitError as error:
            raise PartonfitError(f"drell_yan.kfactors: {error}") from error
        self.definition = settings
        self.label = f"built-in Drell-Yan ({'NLO' if settings.pto else 'LO'})"

    def at(self, settings: TheorySettings) -> "DrellYanSource":
        return DrellYanSource(settings, self._kfactors)

    def has_tables(self, measurement: Measurement) -> bool:
        return _is_catalogued(measurement)

    def _labels(self, m: Measurement) -> tuple[str, ...]:
        """List the C-factors that a dataset gets."""
        assert m.recipe is not None
        offered = self._kfactors and any(
            cfactor_files(self._kfactors, name, [NNLO])[0].is_file() for name in m.recipe.tables
        )
        return tuple(dict.fromkeys([*m.cfac, NNLO] if offered else m.cfac))

    def _cfactors(self, m: Measurement, name: str) -> list[Path]:
        files = cfactor_files(self._kfactors, name, self._labels(m))
        if missing := [file.name for file in files if not file.is_file()]:
            remedy = (
                f"Put it in {self._kfactors}"
                if self._kfactors
                else "Name its folder in drell_yan.kfactors"
            )
            raise PartonfitError(
                f"{m.name} lacks the C-factor {missing[0]}. {remedy}, or do without that factor."
            )
        return files

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        recipes = ((m, m.recipe.tables) for m in measurements if m.recipe)
        return [file for m, names in recipes for name in names for file in self._cfactors(m, name)]

    def drell_yan(self, measurement: Measurement) -> DrellYanDataset:
        m, recipe, operands = measurement, measurement.recipe, []
        assert recipe is not None
        tables = cross_sections(m)
        for number, names in enumerate(recipe.operands):
            pieces, start = [], 0
            for name in names:
                whole = tables[name]
                bins = m.size if name in POINT_TABLES else len(whole.bins)
                start += recipe.shifts.get(name, 0)
                rows = m.index[(m.index >= start) & (m.index < start + bins)] - start
                if total := is_total(recipe, number, np.ones(bins, bool)):
                    rows = np.array([0])
                factors = bin_factors(self._cfactors(m, name), bins, rows)[:, rows].prod(axis=0)
                factors *= recipe.conversion * recipe.normalisations.get(name, 1.0)
                if len(rows):
                    kept = np.arange(m.ndata) if name in POINT_TABLES else rows
                    pieces.append(whole.select(kept, factors))
                start += bins
            if not total and start != m.size:
                raise PartonfitError(
                    f"{m.name} has {m.size} points, but the built-in Drell-Yan has {start} bins "
                    f"for {', '.join(names)}. Give the dataset an observable of its own."
                )
            operands.append(tuple(pieces))
        return DrellYanDataset(tuple(operands), recipe.operation, NNLO in self._labels(m))

    def pto(self, measurement: Measurement) -> int:
        return self.drell_yan(measurement).pto(self.settings)

    def tables(self, measurements: Sequence[Measurement]) -> list[FKTable]:
        jobs = [partial(self.drell_yan(m).table, self.settings) for m in measurements]
        return on_all_cores("Computing Drell-Yan tables", jobs)
