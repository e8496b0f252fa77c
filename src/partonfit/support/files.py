"""Files and folders that appear whole or not at all."""

import errno
import hashlib
import json
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from partonfit.errors import PartonfitError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
SCRATCH = re.compile(r"\.partial-[a-z0-9_]{8}")
"""The name of a scratch folder, which a killed process leaves behind."""
_ADVICE = "Make room, and run the same command again."


@contextmanager
def scratch_beside(path: Path, *, naming: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder beside `path`. If the disk fills up, the error names `naming`."""
    scratch = path.parent / f".partial-{secrets.token_hex(4)}"
    try:
        with naming_full_disk(naming or path):
            scratch.mkdir(parents=True)
            yield scratch
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        # A file that was written within the scratch folder is named by its final place.
        raise OSError(error.errno, str(error.strerror).replace(f"{scratch.name}/", "")) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which replaces `path` if the block succeeds."""
    with scratch_beside(path) as scratch:
        staged = scratch / path.name
        yield staged
        if staged.is_dir() and path.is_dir():
            path.rename(scratch / ".replaced")
        staged.replace(path)


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """Say which disk is full, which the system's own message does not."""
    try:
        yield
    except OSError as error:
        if error.errno is None or error.errno not in NO_ROOM or _ADVICE in str(error):
            raise
        message = f"{os.strerror(error.errno)}, so {path} was not written. {_ADVICE}"
        raise OSError(error.errno, message) from error


def file_hash(path: Path) -> str | None:
    """Return the SHA-256 of a file's bytes, or None if there is no such file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    """Write an `.npz` file, whole or not at all."""
    with atomic(path) as staged:
        np.savez(staged, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """Read an `.npz` file. Return None if it is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return dict(_read_array(archive, entry) for entry in archive.infolist())
    except Exception:  # NumPy and zipfile report damage through a dozen types of exception.
        return None


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> tuple[str, np.ndarray]:
    """Unlike `np.load`, read to the end of the entry, where its checksum is verified."""
    with archive.open(entry) as file:
        array = np.lib.format.read_array(file)
        # We write no comments. One appears when damage to the index swallows the next entry.
        if file.read(1) or entry.comment:
            raise zipfile.BadZipFile(entry.filename)
    return entry.filename.removesuffix(".npy"), array


def write_text(path: Path, text: str) -> None:
    """Write a whole file or none."""
    with atomic(path) as staged:
        staged.write_text(text, encoding="utf-8")


def json_text(values: Mapping[str, Any]) -> str:
    """Return the text of a JSON file. NumPy's values become plain ones."""
    return json.dumps(values, indent=2, ensure_ascii=False, default=lambda v: v.tolist()) + "\n"


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write a whole file or none."""
    write_text(path, json_text(values))


def damaged(path: Path, how: str) -> str:
    """Word the error about one of our files that cannot be used."""
    return f"{path} is damaged: {how}. Run the command that wrote it again."


class MissingEntry(PartonfitError, KeyError):
    """A file of ours lacks a key."""

    __str__ = Exception.__str__


class Entries(dict[str, Any]):
    """The entries of one of our files. Asking for one that it lacks names the file."""

    def __init__(self, path: Path, entries: Mapping[str, Any]) -> None:
        super().__init__(entries)
        self.path = path

    def __missing__(self, key: str) -> NoReturn:
        raise MissingEntry(damaged(self.path, f"it lacks {key}"))


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON file of ours, which holds a mapping."""
    try:
        values = json.loads(path.read_bytes(), object_hook=lambda entries: Entries(path, entries))
    except (ValueError, RecursionError) as error:
        raise PartonfitError(damaged(path, str(error))) from error
    if not isinstance(values, dict):
        raise PartonfitError(damaged(path, "it holds no keys"))
    return values
