"""Open PineAPPL's files, and explain those that it cannot read."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from partonfit.errors import PartonfitError

_LFS_POINTER = b"version https://git-lfs"
_STDERR = 2
_one_at_a_time = threading.Lock()


@contextmanager
def _stderr_unless_failed() -> Iterator[None]:
    """Hold back what the process writes to stderr, and drop it if the block raises.

    Rust writes to the file descriptor itself, so replacing `sys.stderr` would not do.
    """
    with _one_at_a_time, tempfile.TemporaryFile() as held:
        sys.stderr.flush()
        with os.fdopen(os.dup(_STDERR), "wb") as stderr:
            os.dup2(held.fileno(), _STDERR)
            try:
                yield
            finally:
                os.dup2(stderr.fileno(), _STDERR)
            held.seek(0)
            stderr.write(held.read())


def open_pineappl(path: Path, read: Callable[[Path], Any], kind: str, remedy: str) -> Any:
    """Return `read(path)`. PineAPPL reports a bad file by a Rust panic, which becomes our error."""
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise PartonfitError(
                f"{path} is a Git LFS pointer, not the {kind} itself. Run `git lfs pull` in its "
                "repository."
            )
    try:
        with _stderr_unless_failed():
            return read(path)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise PartonfitError(
            f"{path} is not a readable {kind}: it is cut short, damaged or another kind of file. "
            f"{remedy}"
        ) from error
