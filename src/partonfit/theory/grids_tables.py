"""The tables of a card that points straight at grids: each grid is evolved once, and cached."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from partonfit.cache import Arrays, cached
from partonfit.data import Measurement, Recipe
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.assembly import assemble, trimmed
from partonfit.theory.cfactors import cfactor_files, find_cfactors
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.grids import SUFFIX, find_grids, read_grid
from partonfit.theory.grids_checks import check_grids, summarise
from partonfit.theory.grids_evolve import evolve_grid
from partonfit.theory.threads import on_all_cores

_CODE = (
    "qcd/*.py",
    "qcd/arrays/splitting.npz",
    "theory/grids.py",
    "theory/grids_evolve.py",
    "theory/assembly.py",
)


def summary_of(path: Path) -> Arrays:
    """Return the facts of a grid that the checks need."""
    return cached("grid-summaries", path, lambda: summarise(path), code=["theory/grids*.py"])


def kernel_of(path: Path, settings: TheorySettings) -> Kernel:
    """Return a grid's uncut weights at Q0."""

    def evolve() -> Arrays:
        kernel = evolve_grid(read_grid(path), settings)
        return vars(trimmed(kernel, np.arange(len(kernel.weights))))

    return Kernel(**cached("grid-tables", (path, settings), evolve, code=_CODE))


def grid_tables(
    grids: Path,
    settings: TheorySettings,
    measurements: Sequence[Measurement],
    cfactors: Path | None = None,
    *,
    only_source: bool = True,
) -> tuple[list[FKTable], list[Path]]:
    """Return the datasets' tables, after checking their grids, and the files behind them.

    `only_source` says that the built-in DIS theory does not share the `settings`.
    """
    paths, cfactors = find_grids(grids), find_cfactors(grids, cfactors)

    def files(m: Measurement, name: str) -> list[Path]:
        return [paths.get(name, grids / (name + SUFFIX)), *cfactor_files(cfactors, name, m.cfac)]

    needed = {m.name: [f for n in _recipe(m).tables for f in files(m, n)] for m in measurements}
    missing = {name: [f.name for f in own if not f.is_file()] for name, own in needed.items()}
    if lines := [f"  {name}: {', '.join(own)}\n" for name, own in missing.items() if own]:
        raise PartonfitError(
            f"These grids and C-factors are missing:\n{''.join(lines)}Remove those datasets, put "
            f"the grids in {grids}, or name the folder of C-factors in theory.cfactors."
        )
    for m in measurements:
        summaries = {name: summary_of(paths[name]) for name in _recipe(m).tables}
        check_grids(m, _recipe(m), summaries, settings, only_source=only_source)

    def table(m: Measurement) -> FKTable:
        return assemble(
            m,
            _recipe(m),
            lambda name: kernel_of(paths[name], settings),
            lambda name: files(m, name)[1:],
        )

    tables = on_all_cores("Evolving grids", [partial(table, m) for m in measurements])
    return tables, [file for own in needed.values() for file in own]


def _recipe(measurement: Measurement) -> Recipe:
    if measurement.recipe is None:
        raise PartonfitError(f"The metadata of {measurement.name} name no grids. Remove it.")
    return measurement.recipe
