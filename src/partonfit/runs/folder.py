"""Working in an output folder: one job at a time, resumable, and never over other work."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from partonfit.cache import Arrays, digest
from partonfit.errors import ClusterError, PartonfitError
from partonfit.files import load_arrays, read_json, remove, save_arrays, write_json, write_text

INPUTS_FILE = "inputs.json"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
CHECKPOINTS = "checkpoints"
_FAILURE_FILE = "failed.txt"
_LOCK_FILE = ".lock"
_NEXT = ".next-"


@dataclass
class Checkpoints:
    """A `Store` on disk, with one file for each piece."""

    folder: Path

    def get(self, name: str) -> Arrays | None:
        return load_arrays(self.folder / f"{name}.npz")

    def __setitem__(self, name: str, arrays: Arrays) -> None:
        save_arrays(self.folder / f"{name}.npz", arrays)

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.npz"))


@dataclass
class Claim(Checkpoints):
    """A job's checkpoints. While it replaces another job, they lie apart and that one is intact."""

    inputs: Mapping[str, str]
    products: tuple[str, ...]

    @property
    def replacing(self) -> bool:
        return self.folder.name != CHECKPOINTS

    def settle(self) -> None:
        """Remove the job that this one replaces, if any. Call it before writing a product.

        After an interruption at any step, the same job finds its checkpoints and no other does.
        """
        if self.replacing:
            root = self.folder.parent
            for name in (SUMMARY_FILE, *self.products, CHECKPOINTS, _FAILURE_FILE):
                remove(root / name)
            write_json(root / INPUTS_FILE, self.inputs)
            if self.folder.exists():
                self.folder.rename(root / CHECKPOINTS)
            self.folder = root / CHECKPOINTS


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """Name the inputs whose hashes differ."""
    return ", ".join(key for key in {**old, **new} if old.get(key) != new.get(key))


def check_free(folder: Path) -> None:
    """Refuse a path that cannot be written, or that holds anything but our own work."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise PartonfitError(f"{nearest} is a file. Name a folder with -o.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise PartonfitError(f"{nearest} is not writable. Name another folder with -o.")
    others = [p for p in folder.glob("*") if not p.name.startswith((_LOCK_FILE, ".partial-"))]
    if others and not (folder / INPUTS_FILE).is_file():
        raise PartonfitError(f"{folder} holds other files than a run's. Name a new folder with -o.")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise PartonfitError(
            f"Another run is using {folder}. Name a new folder with -o."
        ) from error
    try:
        yield
    finally:
        lock.release()


@contextmanager
def claim(
    folder: Path, inputs: Mapping[str, str], products: tuple[str, ...], *, overwrite: bool
) -> Iterator[Claim]:
    """Lock `folder` for the job whose `inputs` have these hashes, and yield its checkpoints.

    Work from other inputs is refused, unless it ended in a fault of its card. With `overwrite` it
    is replaced, as is a finished job, but its checkpoints and `products` stay until `settle`.
    """
    check_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        store = Claim(_workplace(folder, inputs, overwrite), inputs, products)
        for pattern in (".partial-*", "*/.partial-*", f"{_NEXT}*"):
            for path in {*folder.glob(pattern)} - {store.folder}:
                remove(path)
        if not store.replacing:
            remove(folder / _FAILURE_FILE)
        if not (folder / INPUTS_FILE).is_file():
            write_json(folder / INPUTS_FILE, inputs)
        try:
            yield store
        except PartonfitError as error:
            spared = store.replacing or (folder / SUMMARY_FILE).exists()
            if not (spared or isinstance(error, ClusterError)):
                write_text(folder / _FAILURE_FILE, f"{error}\n")
            raise


def _workplace(folder: Path, inputs: Mapping[str, str], overwrite: bool) -> Path:
    """Return the folder for a job's checkpoints."""
    record, apart = folder / INPUTS_FILE, folder / f"{_NEXT}{digest(inputs)[:16]}"
    if record.is_file() and (changed := differences(read_json(record), inputs)):
        if overwrite or (folder / _FAILURE_FILE).is_file():
            return apart
        raise PartonfitError(
            f"{folder} holds a run from other inputs ({changed}). Name a new folder with -o, "
            "or replace that run with --overwrite."
        )
    finished = all((folder / name).is_file() for name in (SUMMARY_FILE, REPORT_FILE))
    return apart if (overwrite if finished else apart.is_dir()) else folder / CHECKPOINTS
