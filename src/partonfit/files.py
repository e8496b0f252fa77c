"""Files and folders that appear whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
    try:
        staged = scratch / path.name
        yield staged
        if staged.is_dir() and path.is_dir():
            path.rename(scratch / ".replaced")
        staged.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
