"""The list of the files that we wrote in a folder. No other file is ever replaced or deleted.

The list holds each file's hash, so it also shows when one was damaged or edited. Since those two
look alike, such a file is set aside instead of being deleted.
"""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from partonfit.errors import PartonfitError, warn
from partonfit.runs.layout import SET_ASIDE, SUMMARY_FILE, WRITTEN_FILE
from partonfit.runs.unlisted import UNSURE, infer_files
from partonfit.support.files import file_hash, read_json, scratch_beside, write_json

_KEY = "files that partonfit wrote"


@dataclass(frozen=True)
class Written:
    """Our files in `folder`. A name stands for that file, or for all of ours in that subfolder."""

    folder: Path

    def listed(self) -> dict[str, str] | None:
        """Return the hash of each file by its relative path, or None without a readable list."""
        try:
            hashes = read_json(self.folder / WRITTEN_FILE).get(_KEY)
        except (OSError, PartonfitError):
            return None
        if not isinstance(hashes, dict):
            return None
        return {name: value for name, value in hashes.items() if _stays_inside(name)}

    def hashes(self) -> dict[str, str]:
        """Return the list, or what the contents of a folder without one show."""
        listed = self.listed()
        return infer_files(self.folder) if listed is None else listed

    def files(self, *names: str) -> list[Path]:
        """Return the files under these names that are certainly ours."""
        return [self.folder / name for name in _under(self.hashes(), names)]

    def intact(self, *names: str) -> bool:
        """Tell whether all our files under these names are still as we wrote them."""
        hashes = self.hashes()
        return all(file_hash(self.folder / name) == hashes[name] for name in _under(hashes, names))

    def discard(self, *names: str) -> None:
        """Remove our files under these names."""
        with self.replacing(*names):
            pass

    def write_text(self, name: str, text: str) -> None:
        """Write one file."""
        with self.replacing() as staged:
            (staged / name).write_text(text, encoding="utf-8")

    @contextmanager
    def replacing(self, *names: str) -> Iterator[Path]:
        """Yield an empty folder. If the block succeeds, the files that it wrote there move in.

        Our earlier files under `names` go. At every moment, the list has all of ours that exist.
        The summary goes first and comes last, so that it marks the others as whole.
        """
        with scratch_beside(self.folder / WRITTEN_FILE, naming=self.folder) as staged:
            yield staged
            files = (path for path in staged.rglob("*") if path.is_file())
            new = {path.relative_to(staged).as_posix(): file_hash(path) for path in sorted(files)}
            hashes = self.hashes()
            for name in new.keys() - hashes.keys():
                self._check_vacant(name, new[name])
            leaving = {*_under(hashes, names), *(new.keys() & hashes.keys())}
            for name in sorted(leaving, key=lambda name: name != SUMMARY_FILE):
                self._retire(name, (hashes.pop(name), new.get(name)))
            write_json(self.folder / WRITTEN_FILE, {_KEY: hashes | new})
            for name in sorted(new, key=lambda name: name == SUMMARY_FILE):
                _move(staged / name, self.folder / name)

    def _check_vacant(self, name: str, new_hash: str | None) -> None:
        path = self.folder / name
        if os.path.lexists(path) and file_hash(path) != new_hash:
            raise PartonfitError(
                f"{path} is in the way, and partonfit did not write it. Move it, and run the same "
                "command again."
            )

    def _retire(self, name: str, harmless: tuple[str | None, ...]) -> None:
        """Delete a file if its hash is one of the `harmless`, and otherwise set it aside."""
        path = self.folder / name
        if (found := file_hash(path)) is not None and found in harmless:
            path.unlink()
        elif os.path.lexists(path):
            places = (self.folder / SET_ASIDE / str(k) / name for k in itertools.count(1))
            _move(path, place := next(p for p in places if not os.path.lexists(p)))
            warn(f"{path} was not as partonfit wrote it. It is kept as {place}.")
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # A folder that still holds anything stays.
                (self.folder / parent).rmdir()


def _under(hashes: dict[str, str], names: tuple[str, ...]) -> list[str]:
    sure = (name for name, value in hashes.items() if value != UNSURE)
    return [name for name in sure if name.partition("/")[0] in names]


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)  # A subfolder may be a link to another disk.
