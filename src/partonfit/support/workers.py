"""Threads that share one queue of jobs, one thread for each core."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from partonfit.support import accelerator
from partonfit.support.machine import cores, serial_blas

Worker = Callable[[Callable[[], Any], threading.Event], Iterator[tuple[Any, ...]]]
"""(a function that returns the next job or None, an event that says to give up) -> results."""


def share_jobs(worker: Worker, jobs: Iterable[Any], finished: Callable[..., None]) -> None:
    """Call `finished(*result)` for every result, one call at a time. A GPU has one worker."""
    queue, lock, abort = iter(jobs), threading.Lock(), threading.Event()

    def take() -> Any:
        with lock:
            return next(queue, None)

    def work() -> None:
        try:
            for result in worker(take, abort):
                with lock:
                    finished(*result)
        except BaseException:
            abort.set()
            raise

    workers = cores() if accelerator.on_cpu() else 1
    with serial_blas(), ThreadPoolExecutor(workers) as pool:
        try:
            for future in [pool.submit(work) for _ in range(workers)]:
                future.result()
        finally:
            abort.set()
