"""A theory folder as a source. Its scale variations are other folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from partonfit.data import Measurement
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import FITTABLE, ORDERS, TheorySettings
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.base import TheorySource
from partonfit.theory.sources.folders.folder import TheoryFolder
from partonfit.theory.sources.folders.varied import ShiftedTable, find_variation


class FolderSource(TheorySource):
    def __init__(self, folder: TheoryFolder) -> None:
        self.definition, self._folder = folder.card, folder
        self.label = f"{ORDERS[folder.card['PTO']]} theory folder {folder.path}"

    def tables(self, measurements: Sequence[Measurement]) -> Sequence[FKTable]:
        return self._folder.tables(measurements)

    def has_tables(self, measurement: Measurement) -> bool:
        return all(file.is_file() for file in self._folder.files(replace(measurement, cfac=())))

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        self._folder.check(measurements)
        return [file for m in measurements for file in self._folder.files(m)]

    def at(self, settings: TheorySettings) -> TheorySource:
        for key in FITTABLE:
            if getattr(settings, key) != getattr(self.settings, key):
                raise PartonfitError(
                    f"The tables in {self._folder.path} hold at one {key} only, so it cannot be "
                    "fitted. Use the built-in theory or grids, or take it out of parameters or "
                    "fit_alphas."
                )
        variation = find_variation(self._folder, settings)
        varied = FolderSource(variation.folder)
        return (
            _Borrowed(self, varied, FolderSource(variation.origin)) if variation.origin else varied
        )


class _Borrowed(TheorySource):
    """A folder's theory, moved as another theory moves from its `origin` to its `varied` scales."""

    def __init__(self, central: TheorySource, varied: TheorySource, origin: TheorySource) -> None:
        self._parts, self.label = (central, varied, origin), central.label
        self.definition = {
            **central.card,
            **{k: varied.card.get(k) for k in ("XIF", "XIR", "ModSV")},
        }

    def tables(self, measurements: Sequence[Measurement]) -> Sequence[FKTable]:
        return list(map(ShiftedTable.of, *(part.tables(measurements) for part in self._parts)))

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        return [file for part in self._parts for file in part.files(measurements)]

    def at(self, settings: TheorySettings) -> TheorySource:
        return self._parts[0].at(settings)
