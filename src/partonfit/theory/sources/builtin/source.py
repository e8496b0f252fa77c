"""The built-in theory as a source, alone or beside another for the datasets that it lacks."""

from collections.abc import Sequence
from pathlib import Path

from partonfit.data import Measurement
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.fktable import FKTable
from partonfit.theory.sources.base import TheorySource
from partonfit.theory.sources.builtin import dis


class BuiltInSource(TheorySource):
    def __init__(self, settings: TheorySettings, rest: TheorySource | None = None) -> None:
        self.definition, self._rest = settings, rest
        self.label = f"built-in DIS theory ({settings.order}, {settings.scheme})"
        if rest:
            self.label += f" with the {rest.label}"

    def _others(self, measurements: Sequence[Measurement]) -> list[Measurement]:
        return [m for m in measurements if self._rest and not dis.has_observable(m)]

    def tables(self, measurements: Sequence[Measurement]) -> list[FKTable]:
        others = self._others(measurements)
        own = [m for m in measurements if m not in others]
        theirs = self._rest.tables(others) if self._rest and others else ()
        found = dict(zip([*others, *own], [*theirs, *dis.tables(own, self.settings)], strict=True))
        return [found[m] for m in measurements]

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        others = self._others(measurements)
        return self._rest.files(others) if self._rest and others else []

    def at(self, settings: TheorySettings) -> "BuiltInSource":
        return BuiltInSource(settings, self._rest and self._rest.at(settings))
