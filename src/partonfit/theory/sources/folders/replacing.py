"""Build a theory folder again without losing a file that we did not write."""

import shutil
from pathlib import Path

from partonfit.errors import PartonfitError
from partonfit.support.cache import digest
from partonfit.support.files import read_json, write_json
from partonfit.theory.sources.folders.folder import CARD_FILE
from partonfit.theory.sources.grids.grid import read_grid

RECORD_FILE = "written.json"
"""The files that the build wrote, with a hash of each."""
SIGNATURE = "partonfit_version"
"""A key in the metadata of every table that we write."""


def _files(folder: Path) -> list[str]:
    """Name the files of the two subfolders, and whatever else lies beside those."""
    inner = [folder / name for name in ("fastkernel", "cfactor")]
    inner = [path for path in inner if path.is_dir() and not path.is_symlink()]
    paths = [path for path in folder.glob("*") if path not in inner]
    paths += (p for each in inner for p in each.rglob("*") if p.is_symlink() or not p.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def _is_signed(table: Path) -> bool:
    try:
        return SIGNATURE in read_grid(table).metadata
    except PartonfitError:
        return False


def _ours(folder: Path) -> set[str]:
    """Name the files that are still as we wrote them."""
    plain = {n for n in _files(folder) if (folder / n).is_file() and not (folder / n).is_symlink()}
    if RECORD_FILE not in plain:  # Only the tables can then tell, and the card goes with them.
        tables = {n for n in plain if n.startswith("fastkernel/") and _is_signed(folder / n)}
        return tables | {CARD_FILE} if tables else tables
    record = read_json(folder / RECORD_FILE)
    if CARD_FILE not in record:
        return set()
    return {RECORD_FILE, *(n for n in plain & record.keys() if record[n] == digest(folder / n))}


def users_cfactors(out: Path, overwrite: bool) -> list[str]:
    """Name the files of `out` that a new build must keep. Refuse if it would lose any other."""
    if out.is_file():
        raise PartonfitError(f"{out} is a file. Name a folder for the theory.")
    if (names := _files(out)) and not overwrite:
        raise PartonfitError(f"{out} exists. Name a new folder, or ask to overwrite it.")
    foreign = sorted(set(names) - _ours(out))
    if lost := [name for name in foreign if not name.startswith("cfactor/")]:
        raise PartonfitError(
            f"{out} holds {lost[0]}, which partonfit did not write as it is now, and which would "
            "be lost. Move it away, or name a new folder."
        )
    return foreign


def keep(names: list[str], out: Path, staged: Path) -> None:
    """Copy the user's files into the new folder, unless it has other content by their names."""
    for name in names:
        old, new = out / name, staged / name
        if new.exists() and not (old.is_file() and digest(old) == digest(new)):
            raise PartonfitError(
                f"{old} was not written by partonfit as it is now, and a different C-factor of "
                "that name would replace it. Move one of them away, or name a new folder."
            )
        new.parent.mkdir(parents=True, exist_ok=True)
        new.unlink(missing_ok=True)
        shutil.copy2(old, new, follow_symlinks=False)


def write_record(folder: Path, kept: list[str]) -> None:
    """Record as ours every file of a new folder but those `kept`."""
    ours = (name for name in _files(folder) if name not in kept)
    write_json(folder / RECORD_FILE, {name: digest(folder / name) for name in ours})
