"""NNPDF's theory folders: where they lie, their cards, and the FK tables of datasets."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from partonfit.data import Measurement, Recipe
from partonfit.data.names import old_names, package_folder, parse_yaml
from partonfit.errors import PartonfitError
from partonfit.support.cache import Arrays, cached
from partonfit.theory.assembly import assemble
from partonfit.theory.cfactors import cfactor_files
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.sources.folders.fkfiles import read_compound, read_legacy, read_pineappl
from partonfit.theory.threads import on_all_cores

CARD_FILE = "theory.yaml"
"""A whole theory card, in NNPDF's keys. In a folder, it stands in for the card of the ID."""
_BESIDE_PYTHON = "RELATIVE_TO_PYTHON"
_READERS = ("theory/sources/folders/*.py", "theory/cfactors.py", "theory/assembly.py")


def fetched_theories() -> Path:
    """Return the folder into which theories are downloaded."""
    return Path(platformdirs.user_data_dir("partonfit")) / "theories"


def nnpdf_folders(key: str, default: str) -> list[Path]:
    """List where an NNPDF installation would keep what a `key` of its profile locates."""
    prefixes = filter(None, (sys.prefix, os.environ.get("CONDA_PREFIX")))
    shares = [Path(prefix) / "share" / "NNPDF" for prefix in prefixes]
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "NNPDF"
    named = os.environ.get("NNPDF_PROFILE_PATH")
    paths = [Path(named)] if named else [config / "nnprofile.yaml", config / "nnprofile.yml"]
    path = next(filter(Path.is_file, paths), None)
    profile = (parse_yaml(path.read_bytes(), path) if path else None) or {}
    if not isinstance(profile, dict):
        raise PartonfitError(f"{path} is not an NNPDF profile: it must hold `key: value` lines.")

    def folder(key: str, default: str) -> Path:
        return Path(os.path.expanduser(str(profile.get(key) or default)))  # noqa: PTH111 (it can raise)

    if (share := folder("nnpdf_share", _BESIDE_PYTHON)) != Path(_BESIDE_PYTHON):
        shares = [share]
    return [share / folder(key, default) for share in shares]


def search_path() -> list[Path]:
    """List the folders in which `theory_<id>` is sought, in order."""
    named = os.environ.get("PARTONFIT_THEORY_PATH", "").split(os.pathsep)
    theirs = nnpdf_folders("theories_path", "theories")
    return [*(Path(folder) for folder in named if folder), *theirs, fetched_theories()]


def _read_card(path: Path) -> dict[str, Any]:
    card = parse_yaml(path.read_bytes(), path)
    if not isinstance(card, dict) or not {"PTO", "FNS", "IC", "Q0"} <= set(card):
        raise PartonfitError(f"{path} is not a theory card: it needs PTO, FNS, IC and Q0.")
    if not isinstance(card["PTO"], int) or card["PTO"] not in range(4):
        raise PartonfitError(f"{path} has PTO: {card['PTO']}. Use 0 for LO, up to 3 for N3LO.")
    return card


def theory_card(theory_id: int) -> dict[str, Any]:
    """Return the card that `nnpdf-data` holds for an ID."""
    path = package_folder() / "theory_cards" / f"{theory_id}.yaml"
    if not path.is_file():
        raise PartonfitError(f"NNPDF has no theory {theory_id}. Its baseline is 40000000.")
    return _read_card(path)


@dataclass(frozen=True, eq=False)
class TheoryFolder:
    """A folder with `fastkernel/` and perhaps `cfactor/`, and the card it was computed with."""

    id: int | None
    path: Path
    card: Mapping[str, Any]

    @property
    def q0(self) -> float:
        return float(self.card["Q0"])

    @property
    def legacy(self) -> bool:
        """Whether the tables are text files under the datasets' old names."""
        return (self.path / "compound").is_dir()

    def files(self, measurement: Measurement) -> list[Path]:
        """List the tables and C-factors that a dataset needs, whether they exist or not."""
        return [
            path
            for table in self._recipe(measurement).tables
            for path in (self._table_file(table), *self._cfactor_files(table, measurement))
        ]

    def tables(self, measurements: Sequence[Measurement]) -> tuple[FKTable, ...]:
        """Return each dataset's table, on its kept points."""
        self.check(measurements)
        jobs = [partial(self._table, measurement) for measurement in measurements]
        return tuple(on_all_cores("Reading FK tables", jobs))

    def check(self, measurements: Sequence[Measurement]) -> None:
        """Refuse, in one message, all the datasets for which files are missing."""
        missing = {m.name: [f.name for f in self.files(m) if not f.is_file()] for m in measurements}
        lines = [f"  {name}: {', '.join(files)}\n" for name, files in missing.items() if files]
        if lines:
            fetch = f"`partonfit theory fetch {self.id}` downloads the official theory, and "
            raise PartonfitError(
                f"{self.path} lacks these tables and C-factors:\n{''.join(lines)}"
                f"Remove those datasets, or supply the files: {fetch if self.id else ''}"
                "`partonfit theory build` makes tables from grids."
            )

    def _recipe(self, measurement: Measurement) -> Recipe:
        if not self.legacy:
            if measurement.recipe is None:
                raise PartonfitError(f"The metadata of {measurement.name} name no FK tables.")
            return measurement.recipe
        names = old_names(measurement.name, measurement.variant) or [measurement.name]
        for name in names:
            if (compound := self.path / "compound" / f"FK_{name}-COMPOUND.dat").is_file():
                tables, operation = read_compound(compound)
                return Recipe(tuple((table,) for table in tables), operation)
            if self._table_file(name).is_file():
                return Recipe(((name,),))
        return Recipe(((names[0],),))

    def _table_file(self, table: str) -> Path:
        name = f"FK_{table}.dat" if self.legacy else f"{table}.pineappl.lz4"
        return self.path / "fastkernel" / name

    def _cfactor_files(self, table: str, measurement: Measurement) -> list[Path]:
        return cfactor_files(self.path / "cfactor", table, measurement.cfac)

    def _table(self, measurement: Measurement) -> FKTable:
        """Return a dataset's table through the cache, which reads far faster than its files do."""
        recipe = self._recipe(measurement)

        def read() -> Arrays:
            operands = enumerate(self._read(measurement, recipe).operands)
            return {f"{key}{i}": a for i, kernel in operands for key, a in vars(kernel).items()}

        inputs = (self.files(measurement), repr(recipe), measurement.index, self.q0)
        arrays = cached("folder-tables", inputs, read, code=_READERS)
        kernels = (
            Kernel(arrays[f"x{i}"], arrays[f"flavours{i}"], arrays[f"weights{i}"])
            for i in range(len(recipe.operands))
        )
        return FKTable(tuple(kernels), recipe.operation)

    def _read(self, measurement: Measurement, recipe: Recipe) -> FKTable:
        def read(table: str) -> Kernel:
            path = self._table_file(table)
            kernel, q0 = read_legacy(path) if self.legacy else read_pineappl(path)
            if q0 is not None and not np.isclose(q0, self.q0, rtol=1e-5, atol=0):
                raise PartonfitError(
                    f"{path} starts from Q0 = {q0:g} GeV, but the theory's card has Q0 = "
                    f"{self.q0:g} GeV. Name the ID that the folder was computed for."
                )
            return kernel

        return assemble(measurement, recipe, read, lambda t: self._cfactor_files(t, measurement))


def find_theory(theory_id: int | None, path: Path | None = None) -> TheoryFolder:
    """Open the folder `path`, or else the first `theory_<id>` on the search path."""
    if path is None:
        candidates = [folder / f"theory_{theory_id}" for folder in search_path()]
        path = next((folder for folder in candidates if (folder / "fastkernel").is_dir()), None)
    if path is None:
        theory_card(theory_id or 0)
        raise PartonfitError(
            f"Theory {theory_id} is in none of {', '.join(map(str, search_path()))}. Run "
            f"`partonfit theory fetch {theory_id}`, or add its parent to PARTONFIT_THEORY_PATH."
        )
    if not (path / "fastkernel").is_dir():
        raise PartonfitError(f"{path} is not a theory folder: it has no fastkernel/.")
    match = re.fullmatch(r"theory_([0-9]+)", Path(os.path.abspath(path)).name)  # noqa: PTH100 (a link keeps its name)
    named = int(match[1]) if match else None
    theory_id = named if theory_id is None else theory_id
    if (path / CARD_FILE).is_file():
        return TheoryFolder(theory_id, path, _read_card(path / CARD_FILE))
    if theory_id is None:
        raise PartonfitError(f"{path} records no settings, so give the theory's id as well.")
    if named not in (None, theory_id):
        raise PartonfitError(
            f"{path} is named after theory {named}, but would be read with the settings of theory "
            f"{theory_id}. Set theory.id to {named}, or rename the folder."
        )
    return TheoryFolder(theory_id, path, theory_card(theory_id))


def folder_card(theory_id: int | None, path: Path | None = None) -> Mapping[str, Any]:
    """Return the card of a folder. That of an ID is known without its tables."""
    if path is not None:
        return find_theory(theory_id, path).card
    with suppress(PartonfitError):
        return find_theory(theory_id).card
    return theory_card(theory_id or 0)
