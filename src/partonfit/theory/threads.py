"""Work on many tables at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from partonfit.support import progress
from partonfit.support.machine import cores, serial_blas

T = TypeVar("T")

_MAX_THREADS = 8
"""Each thread holds a whole table, of up to some hundred megabytes."""


def on_all_cores(description: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
    """Return each job's result. The first failure ends the work."""
    pool = ThreadPoolExecutor(min(cores(), _MAX_THREADS))
    try:
        with serial_blas(), progress.task(description, len(jobs)) as advance:
            futures = [pool.submit(job) for job in jobs]
            for future in as_completed(futures):
                future.result()
                advance(1)
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
