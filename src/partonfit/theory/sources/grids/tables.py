"""The tables of a card that points straight at grids: each grid is evolved once, and cached."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from partonfit.data import Measurement, Recipe
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.support.cache import Arrays, cached
from partonfit.theory.assembly import assemble, trimmed
from partonfit.theory.cfactors import cfactor_files, find_cfactors
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.sources.base import TheorySource
from partonfit.theory.sources.grids.checks import check_grids, summarise
from partonfit.theory.sources.grids.evolve import evolve_grid
from partonfit.theory.sources.grids.grid import SUFFIX, find_grids, read_grid
from partonfit.theory.threads import on_all_cores

_CODE = (
    "qcd/**/*.py",
    "qcd/arrays/*.npz",
    "theory/sources/grids/grid.py",
    "theory/sources/grids/evolve.py",
    "theory/assembly.py",
)


def summary_of(path: Path) -> Arrays:
    """Return the facts of a grid that the checks need."""
    return cached(
        "grid-summaries", path, lambda: summarise(path), code=["theory/sources/grids/*.py"]
    )


def kernel_of(path: Path, settings: TheorySettings) -> Kernel:
    """Return a grid's uncut weights at Q0."""
    settings = settings.model_copy(update={"n3lo_massive": 0})  # Its variants share one table.

    def evolve() -> Arrays:
        kernel = evolve_grid(read_grid(path), settings)
        return vars(trimmed(kernel, np.arange(len(kernel.weights))))

    return Kernel(**cached("grid-tables", (path, settings), evolve, code=_CODE))


class GridSource(TheorySource):
    """A folder of grids. `only_source` says that no built-in theory shares the settings."""

    def __init__(
        self,
        grids: Path,
        settings: TheorySettings,
        cfactors: Path | None = None,
        *,
        only_source: bool = True,
    ) -> None:
        self.definition, self.label = settings, f"{settings.order} theory of the grids in {grids}"
        self._grids, self._cfactors, self._only_source = grids, cfactors, only_source

    def at(self, settings: TheorySettings) -> "GridSource":
        return GridSource(self._grids, settings, self._cfactors, only_source=self._only_source)

    @cached_property
    def _found(self) -> tuple[dict[str, Path], Path | None]:
        return find_grids(self._grids), find_cfactors(self._grids, self._cfactors)

    def _files(self, m: Measurement, name: str) -> list[Path]:
        """Return one grid, followed by its C-factors."""
        paths, cfactors = self._found
        grid = paths.get(name, self._grids / (name + SUFFIX))
        return [grid, *cfactor_files(cfactors, name, m.cfac)]

    def has_tables(self, measurement: Measurement) -> bool:
        return set(_recipe(measurement).tables) <= self._found[0].keys()

    def pto(self, measurement: Measurement) -> int:
        grids = (summary_of(self._found[0][name]) for name in _recipe(measurement).tables)
        pto = min((int(grid["pto"]) for grid in grids if grid["filled"].any()), default=0)
        return min(pto + ("QCD" in measurement.cfac), self.settings.pto)

    def files(self, measurements: Sequence[Measurement]) -> list[Path]:
        needed = {
            m: [f for n in _recipe(m).tables for f in self._files(m, n)] for m in measurements
        }
        missing = {m.name: [f.name for f in own if not f.is_file()] for m, own in needed.items()}
        if lines := [f"  {name}: {', '.join(own)}\n" for name, own in missing.items() if own]:
            raise PartonfitError(
                f"These grids and C-factors are missing:\n{''.join(lines)}Remove those datasets, "
                f"put the grids in {self._grids}, or name the folder of C-factors in "
                "theory.cfactors."
            )
        return [file for own in needed.values() for file in own]

    def tables(self, measurements: Sequence[Measurement]) -> list[FKTable]:
        self.files(measurements)
        paths, settings = self._found[0], self.settings
        for m in measurements:
            summaries = {name: summary_of(paths[name]) for name in _recipe(m).tables}
            check_grids(m, _recipe(m), summaries, settings, only_source=self._only_source)

        def table(m: Measurement) -> FKTable:
            return assemble(
                m,
                _recipe(m),
                lambda name: kernel_of(paths[name], settings),
                lambda name: self._files(m, name)[1:],
            )

        return on_all_cores("Evolving grids", [partial(table, m) for m in measurements])


def _recipe(measurement: Measurement) -> Recipe:
    if measurement.recipe is None:
        raise PartonfitError(f"The metadata of {measurement.name} name no grids. Remove it.")
    return measurement.recipe
