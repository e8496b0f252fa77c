"""The folder in which JAX keeps compiled programs.

JAX neither writes an entry whole or not at all, nor replaces one that it cannot read. So entries
that were cut short are removed before it looks.
"""

import os
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_CHECKED = "checked"
"""An empty file. Entries that have not changed since its time are known to be whole."""
_CLOCK_MARGIN_SECONDS = 2
_COMPRESSORS = ("zlib", "compression.zstd", "zstandard")
"""JAX uses one of these modules, according to which are installed."""


def remove_damaged(folder: Path) -> None:
    """Remove the entries that do not decompress. Each is read once, unless it changes."""
    stamp, began = folder / _CHECKED, time.time() - _CLOCK_MARGIN_SECONDS
    with suppress(OSError):  # The folder may be read-only, or another process may be ahead.
        since = stamp.stat().st_mtime if stamp.exists() else 0
        for entry in folder.glob("*-cache"):
            if entry.stat().st_ctime >= since and not _decompresses(entry.read_bytes()):
                entry.unlink()
        stamp.touch()
        os.utime(stamp, (began, began))


def _decompresses(content: bytes) -> bool:
    for name in _COMPRESSORS:
        with suppress(Exception):  # Each has an error of its own, or is not installed.
            return bool(import_module(name).decompress(content))
    return False
