"""Where the pieces of a long job run: in this process, or on a Dask cluster.

A cluster's scheduler imports this module, so it stays light.
"""

import os
import pickle
import threading
import uuid
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, as_completed
from contextlib import contextmanager
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from partonfit.errors import ClusterError, PartonfitError, warn
from partonfit.support import machine

if TYPE_CHECKING:
    from distributed import Client

Scheduler: TypeAlias = "str | Client | None"
T = TypeVar("T")

CONNECT_SECONDS = 10
_MUST_MATCH = ("partonfit", "jax", "jaxlib", "numpy", "scipy")


class Executor:
    """Runs tasks here, one after another, each on all cores."""

    remote = False

    def map(
        self, work: Callable[..., T], shared: object, tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, T]]:
        """Yield each task's position and `work(shared, *task)`, as the results arrive."""
        return enumerate(work(shared, *task) for task in tasks)

    def batches(self, items: Sequence[T], least: int, most: int) -> list[Sequence[T]]:
        """Divide items evenly into batches of at most `most`, or down to `least` to fill slots."""
        count = max(-(-len(items) // most), min(self._slots(), -(-len(items) // least)))
        return [
            items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)
        ]

    def cancel(self) -> None:
        """Give up the tasks that other threads wait for, where that is possible."""

    def _slots(self) -> int:
        return 1


LOCAL = Executor()


class Cluster(Executor):
    """Runs each task on one thread of a Dask worker, which needs nothing from any disk."""

    remote = True

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._pool = client.get_executor(pure=False)
        self._sent: dict[int, tuple[object, Any]] = {}
        self._sending = threading.Lock()
        self._cancelled = False

    def map(
        self, work: Callable[..., T], shared: object, tasks: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, T]]:
        if not tasks:
            return
        with _reporting():
            with self._sending:
                if self._cancelled:
                    raise CancelledError
                parcel = self._send(shared)
                futures: dict[Future[T], int] = {
                    self._pool.submit(_run, parcel, pickle.dumps((work, task))): i
                    for i, task in enumerate(tasks)
                }
            for future in as_completed(futures):
                yield futures.pop(future), future.result()

    def cancel(self) -> None:
        with self._sending:
            self._cancelled = True
            if self._client.status == "running":
                self._pool.shutdown(wait=False)

    def _slots(self) -> int:
        with _reporting():  # A cluster that has no workers yet may grow to any size.
            return sum(self._client.nthreads().values()) or 2**31

    def _send(self, shared: object) -> Any:
        """Send a value once. As a task's result, it outlives any worker that holds it."""
        if id(shared) not in self._sent:
            with warnings.catch_warnings(action="ignore"):  # Dask warns of its size.
                parcel = self._client.submit(_Parcel, *_packed(shared), key=uuid.uuid4().hex)
            self._sent[id(shared)] = shared, parcel
        return self._sent[id(shared)][1]


def _versions() -> dict[str, str]:
    return {package: version(package) for package in _MUST_MATCH}


def _packed(value: object) -> tuple[bytes, dict[str, str]]:
    import cloudpickle  # It sends a user's model by value.

    return zlib.compress(cloudpickle.dumps(value), 1), _versions()


class _Parcel:
    """What tasks share. A worker opens it once, and passes it on unopened."""

    def __init__(self, content: bytes, versions: dict[str, str]) -> None:
        self._packed = content, versions
        self._opening = threading.Lock()
        self._value = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, self._packed

    def open(self) -> Any:
        content, wanted = self._packed
        with self._opening:
            if self._value is None:
                if wrong := [
                    f"{k} {v}, not {wanted[k]}" for k, v in _versions().items() if v != wanted[k]
                ]:
                    raise ClusterError(
                        f"A worker has {'; '.join(wrong)}. Install the same versions there."
                    )
                self._value = pickle.loads(zlib.decompress(content))
            return self._value


def _run(parcel: _Parcel, call: bytes) -> Any:
    from distributed import get_worker

    # XLA sizes its thread pool when it starts, by default for the whole node.
    os.environ.setdefault("PJRT_NPROC", str(get_worker().state.nthreads))
    shared, given = parcel.open(), machine.share.set(1)
    try:
        work, task = pickle.loads(call)
        with machine.serial_blas():
            return work(shared, *task)
    finally:
        machine.share.reset(given)


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except PartonfitError:
        raise
    except Exception as error:
        raise ClusterError(
            f"The cluster failed ({type(error).__name__}: {str(error).strip()}). Check that its "
            "scheduler and workers run, with partonfit installed and enough memory. The same "
            "command then resumes."
        ) from error


@contextmanager
def connect(scheduler: Scheduler) -> Iterator[Executor]:
    """Yield the executor of a scheduler's address or a client; without either, the local one."""
    if scheduler is None:
        yield LOCAL
        return
    with _client(scheduler) as client:
        cluster = Cluster(client)
        if not client.nthreads():
            warn("The scheduler has no workers yet. The job waits for them.")
        try:
            yield cluster
        finally:
            cluster.cancel()


@contextmanager
def _client(scheduler: "str | Client") -> Iterator["Client"]:
    try:
        from distributed import Client
    except ImportError as error:
        raise PartonfitError(
            "A scheduler needs Dask. Install partonfit with its extra `cluster`."
        ) from error
    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not (isinstance(scheduler, str) and scheduler.strip()):
        raise PartonfitError("Give the scheduler as an address, such as tcp://HOST:8786.")
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give the address that it "
            "prints, such as tcp://HOST:8786."
        ) from error
    try:
        yield client
    finally:
        client.close()
