"""The theory of a card that points straight at grids: each table is built once, and cached."""

import contextlib
import functools
from collections.abc import Sequence
from pathlib import Path

from partonfit.cache import cache_dir, cached, digest
from partonfit.data import Measurement, Recipe
from partonfit.data.names import package_folder
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.theory.build import build_table, find_cfactors, write_card, write_tables
from partonfit.theory.folder import TheoryFolder, find_theory
from partonfit.theory.grids import SUFFIX, find_grids
from partonfit.theory.grids_checks import check_grids, summarise

_CODE = ("qcd/*.py", "theory/grids.py", "theory/grids_evolve.py", "theory/build.py")


def grid_folder(
    grids: Path,
    settings: TheorySettings,
    measurements: Sequence[Measurement],
    cfactors: Path | None = None,
    *,
    same_masses: bool = False,
) -> TheoryFolder:
    """Return a folder with the tables of these datasets, after checking their grids."""
    available = find_grids(grids)
    cfactors = find_cfactors(grids, cfactors)
    _require_files(measurements, available, grids, cfactors)
    paths = {name: available[name] for m in measurements for name in _recipe(m).tables}
    contents = {name: digest(path) for name, path in paths.items()}
    summaries = {
        name: cached(
            "grid-summaries",
            contents[name],
            functools.partial(summarise, path),
            code=["theory/grids*.py"],
        )
        for name, path in paths.items()
    }
    for measurement in measurements:
        check_grids(measurement, _recipe(measurement), summaries, settings, same_masses=same_masses)

    package = Path(__file__).parent.parent
    theory = digest(settings, [sorted(package.glob(pattern)) for pattern in _CODE])
    store = cache_dir().absolute() / "grid-tables" / theory[:32]
    tables = {name: store / (content[:32] + SUFFIX) for name, content in contents.items()}
    if unbuilt := {table: paths[name] for name, table in tables.items() if not table.is_file()}:
        write_tables({t: functools.partial(build_table, p, settings) for t, p in unbuilt.items()})

    # A folder of links gives the tables their names, so that it reads like any other.
    folder = store / digest(contents, cfactors and str(cfactors.resolve()))[:32]
    for name, table in tables.items():
        _link(folder / "fastkernel" / (name + SUFFIX), Path("..", "..", table.name))
    if cfactors:
        _link(folder / "cfactor", cfactors.resolve())
    write_card(folder, settings)
    return find_theory(None, folder)


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        path.symlink_to(target)


def _recipe(measurement: Measurement) -> Recipe:
    if measurement.recipe is None:
        raise PartonfitError(f"The metadata of {measurement.name} name no grids. Remove it.")
    return measurement.recipe


def _require_files(
    measurements: Sequence[Measurement],
    available: dict[str, Path],
    grids: Path,
    cfactors: Path | None,
) -> None:
    """Refuse, in one message and before any work, all the datasets for which files are missing."""
    folders = [folder for folder in (cfactors, package_folder() / "cfactors") if folder]
    lines = []
    for measurement in measurements:
        names = _recipe(measurement).tables
        factors = [f"CF_{label}_{name}.dat" for name in names for label in measurement.cfac]
        missing = [name + SUFFIX for name in names if name not in available]
        missing += [file for file in factors if not any((f / file).is_file() for f in folders)]
        if missing:
            lines.append(f"  {measurement.name}: {', '.join(missing)}\n")
    if lines:
        raise PartonfitError(
            f"These grids and C-factors are missing:\n{''.join(lines)}Remove those datasets, put "
            f"the grids in {grids}, or name the folder of C-factors in theory.cfactors."
        )
