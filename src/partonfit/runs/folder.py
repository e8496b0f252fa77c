"""Working in an output folder: one job at a time, resumable, and never over other work."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from partonfit.cache import Arrays
from partonfit.errors import PartonfitError
from partonfit.files import atomic, load_arrays, save_arrays

INPUTS_FILE = "inputs.json"
_LOCK_FILE = ".lock"


@dataclass(frozen=True)
class Checkpoints:
    """A `Store` on disk, with one file for each piece."""

    folder: Path

    def get(self, name: str) -> Arrays | None:
        return load_arrays(self.folder / f"{name}.npz")

    def __setitem__(self, name: str, arrays: Arrays) -> None:
        save_arrays(self.folder / f"{name}.npz", arrays)


def write_text(path: Path, text: str) -> None:
    """Write a whole file or none."""
    with atomic(path) as staged:
        staged.write_text(text, encoding="utf-8")


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write a whole file or none. NumPy's values become plain ones."""
    text = json.dumps(values, indent=2, ensure_ascii=False, default=lambda value: value.tolist())
    write_text(path, text + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise PartonfitError(f"{path} is damaged: {error}") from error


def check_free(folder: Path) -> None:
    """Refuse a path that holds anything but our own work."""
    if folder.exists() and not folder.is_dir():
        raise PartonfitError(f"{folder} is a file. Name a folder with -o.")
    others = [p for p in folder.glob("*") if not p.name.startswith((_LOCK_FILE, ".partial-"))]
    if others and not (folder / INPUTS_FILE).is_file():
        raise PartonfitError(f"{folder} holds other files than a run's. Name a new folder with -o.")


@contextmanager
def claim(
    folder: Path, inputs: Mapping[str, str], products: tuple[str, ...], *, overwrite: bool
) -> Iterator[Checkpoints]:
    """Lock `folder` for the job whose `inputs` have these hashes, and yield its checkpoints.

    Work from other inputs is refused. With `overwrite`, the old checkpoints and `products` go.
    """
    check_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise PartonfitError(
            f"Another run is using {folder}. Name a new folder with -o."
        ) from error
    try:
        record = folder / INPUTS_FILE
        stale = [*folder.glob(".partial-*"), *folder.glob("*/.partial-*")]
        if overwrite:
            stale += [folder / name for name in (*products, "checkpoints")]
        elif record.is_file() and (old := read_json(record)) != inputs:
            changed = ", ".join(k for k in {**old, **inputs} if old.get(k) != inputs.get(k))
            raise PartonfitError(
                f"{folder} holds a run from other inputs ({changed}). Name a new folder with -o, "
                "or replace that run with --overwrite."
            )
        for path in stale:
            remove(path)
        write_json(record, inputs)
        yield Checkpoints(folder / "checkpoints")
    finally:
        lock.release()


def remove(path: Path) -> None:
    """Remove a file or folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
