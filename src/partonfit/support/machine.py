"""What this process may use."""

import functools
import gc
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

share: ContextVar[int | None] = ContextVar("share", default=None)
"""The cores that the present task was given, if not all."""

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


def cores() -> int:
    """Count the cores of the present task: by default, all within the process's CPU affinity."""
    if given := share.get():
        return given
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def collect_rarely() -> None:
    """Save a tenth of the time of imports and figures. It is for processes that are ours alone."""
    gc.set_threshold(200_000, 20, 20)


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 (SciPy has a BLAS of its own, which must be loaded first)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS and LAPACK to one thread, until the last of any overlapping blocks ends.

    Their rounding depends on the number of threads, and training magnifies the last bit. So all
    that a member depends on is computed under this.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
