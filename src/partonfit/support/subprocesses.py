"""Python processes that call functions for this one.

Unlike a pool of `multiprocessing`, they neither fork JAX's threads nor import the user's script.
They see no Ctrl-C, and end with this process, however that ends.
"""

import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any

from partonfit.support.machine import collect_rarely


@contextmanager
def helpers(count: int, **variables: str) -> Iterator[Callable[..., Future[Any]]]:
    """Yield `submit(function, *arguments)` for so many processes, with these `variables` set."""
    import cloudpickle

    idle: SimpleQueue[Connection] = SimpleQueue()

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        line = idle.get()
        try:
            line.send_bytes(cloudpickle.dumps(partial(function, *arguments)))
            result = line.recv()
        finally:
            idle.put(line)
        if isinstance(result, Exception):
            raise result
        return result

    command, environment = [sys.executable, "-P", "-m", __name__], os.environ | variables
    with ExitStack() as lines, ExitStack() as stack:
        pool = ThreadPoolExecutor(count)
        stack.callback(pool.shutdown, cancel_futures=True)
        for _ in range(count):
            ours, theirs = Pipe()
            idle.put(lines.enter_context(ours))
            with theirs:
                child = subprocess.Popen(
                    command, stdin=theirs.fileno(), env=environment, process_group=0
                )
            stack.enter_context(child)
            stack.callback(child.kill)
        yield lambda *task: pool.submit(call, *task)


def _answer(request: bytes) -> Any:
    try:
        return pickle.loads(request)()
    except Exception as error:
        error.add_note(traceback.format_exc())
        return error


if __name__ == "__main__":
    collect_rarely()
    with suppress(EOFError, OSError), Connection(0) as parent:
        while True:
            parent.send(_answer(parent.recv_bytes()))
