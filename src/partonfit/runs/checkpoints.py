"""The finished pieces of a job, on disk."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from partonfit.support.cache import Arrays
from partonfit.support.files import load_arrays, naming_full_disk, save_arrays

_JOURNAL = ".names"
"""Each piece's name, which tells it from a file that the user keeps among them."""
_BEFORE_JOURNALS = re.compile(
    r"t0|minima|alphas_centre|(replica|alphas)_\d{5}|nested_\d+_\d{4}|fit_\d{4}|.+_[0-9a-f]{20}"
)


@dataclass
class Checkpoints:
    """A `Store` on disk, with one file for each piece."""

    folder: Path

    def get(self, name: str) -> Arrays | None:
        return load_arrays(self._path(name))

    def __setitem__(self, name: str, arrays: Arrays) -> None:
        with naming_full_disk(self._path(name)):
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / _JOURNAL).open("a", encoding="utf-8") as journal:
                journal.write(f"\n{name}")
        save_arrays(self._path(name), arrays)

    def names(self) -> list[str]:
        journal = self.folder / _JOURNAL
        noted = set(journal.read_text("utf-8", "replace").split("\n") if journal.is_file() else ())
        stems = (path.stem for path in self.folder.glob("*.npz"))
        return sorted(stem for stem in stems if stem in noted or _BEFORE_JOURNALS.fullmatch(stem))

    def clear(self) -> None:
        """Delete the pieces, and their folder unless it holds anything else."""
        for path in (*map(self._path, self.names()), self.folder / _JOURNAL):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.npz"
