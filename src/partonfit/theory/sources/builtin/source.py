"""The built-in theory as a source, alone or beside another for the datasets that it lacks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from partonfit.data import Conditions, Measurement
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.base import TheorySource
from partonfit.theory.sources.builtin import dis
from partonfit.theory.sources.builtin.drell_yan import DrellYanSource
from partonfit.theory.sources.builtin.drell_yan_dataset import DrellYanDataset


class BuiltInSource(TheorySource):
    """DIS is always ours. Drell-Yan is ours unless `rest` has tables for it."""

    def __init__(
        self,
        settings: TheorySettings,
        rest: TheorySource | None = None,
        kfactors: Path | None = None,
    ) -> None:
        self.definition, self._rest, self._kfactors = settings, rest, kfactors
        self._drell_yan = DrellYanSource(settings, kfactors)
        self.label = f"built-in DIS theory ({settings.order}, {settings.scheme})"
        if rest:
            self.label += f" with the {rest.label}"

    def _other(self, m: Measurement) -> TheorySource | None:
        """Return the source of a dataset that is not ours to compute as DIS."""
        if dis.has_observable(m):
            return None
        if self._drell_yan.has_tables(m) and not (self._rest and self._rest.has_tables(m)):
            return self._drell_yan
        return self._rest

    def _divided(
        self, measurements: Sequence[Measurement]
    ) -> dict[TheorySource | None, list[Measurement]]:
        """Group datasets by `_other`. Those that no source knows come first, to be refused."""
        groups: dict[TheorySource | None, list[Measurement]] = {None: []}
        for m in measurements:
            groups.setdefault(self._other(m), []).append(m)
        return groups

    def has_tables(self, measurement: Measurement) -> bool:
        other = self._other(measurement)
        return other.has_tables(measurement) if other else dis.has_observable(measurement)

    def tables(self, measurements: Sequence[Measurement]) -> list[FKTable]:
        self.files(measurements)
        found: dict[Measurement, FKTable] = {}
        for source, own in self._divided(measurements).items():
            tables = source.tables(own) if source else dis.tables(own, self.settings)
            found |= zip(own, tables, strict=True)
        return [found[m] for m in measurements]

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        groups = self._divided(measurements).items()
        return [file for source, own in groups if source for file in source.files(own)]

    def pto(self, measurement: Measurement) -> int:
        other = self._other(measurement)
        return other.pto(measurement) if other else self.settings.pto

    def drell_yan(self, measurement: Measurement) -> DrellYanDataset | None:
        other = self._other(measurement)
        return other.drell_yan(measurement) if other else None

    @property
    def conditions(self) -> Conditions:
        def lacks_nnlo(measurement: Measurement) -> bool:
            dataset = self.drell_yan(measurement)
            return dataset is not None and dataset.lacks_nnlo(self.settings)

        return replace(super().conditions, lacks_nnlo=lacks_nnlo)

    def at(self, settings: TheorySettings) -> "BuiltInSource":
        return BuiltInSource(settings, self._rest and self._rest.at(settings), self._kfactors)
