"""The one file that a command writes where the user says, as with `-o`."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from partonfit.errors import PartonfitError
from partonfit.support.files import atomic, naming_full_disk

_STANDARD_OUTPUTS = (1, 2)


def write_output(
    path: Path, content: bytes, replaceable: Callable[[Path], bool], kind: str
) -> None:
    """Write a new file, or over an empty or `replaceable` one, which the words `kind` describe.

    Links, pipes and devices are written through. A plain file appears whole or not at all.
    """
    if (stream := _standard_output(path)) is not None:
        sys.stdout.flush()
        with open(stream, "wb", closefd=False) as file:
            file.write(content)
        return
    if path.is_dir():
        raise PartonfitError(f"{path} is a folder. Name a file.")
    if path.is_file() and path.stat().st_size and not replaceable(path):
        raise PartonfitError(f"{path} exists, and is not {kind}. Name a new file, or remove it.")
    if path.exists() and not os.access(path, os.W_OK):
        raise PartonfitError(f"{path} is not writable. Name a new file.")
    if path.is_symlink() or (path.exists() and (not path.is_file() or path.stat().st_nlink > 1)):
        with naming_full_disk(path):
            path.write_bytes(content)
        return
    with atomic(path) as staged:
        staged.write_bytes(content)
        if path.exists():
            shutil.copymode(path, staged)


def _standard_output(path: Path) -> int | None:
    """Return the open stream that a path such as /dev/stdout names, even if it goes to a file."""
    for stream in _STANDARD_OUTPUTS:
        try:
            if path.is_symlink() and os.path.samestat(path.stat(), os.fstat(stream)):
                return stream
        except OSError:
            continue
    return None
