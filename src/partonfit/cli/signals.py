"""Ctrl-C, and the SIGTERM of a batch system."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_GRACE_SECONDS = 2.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SHOW_CURSOR = b"\r\x1b[K\x1b[?25h"
_dying = threading.Lock()


def _die(number: int) -> None:
    _dying.acquire()
    line = b"Interrupted. The same command resumes a fit or a study.\n"
    try:
        os.write(2, _SHOW_CURSOR * os.isatty(2) + line)
    finally:
        os.kill(os.getpid(), number)


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """On a signal, clear up for a moment, say so, and die of that signal.

    No thread is waited for any longer, since every file appears whole or not at all.
    """
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)
        threading.Timer(_GRACE_SECONDS, _die, [number]).start()
        raise SystemExit

    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        if received:
            _die(received[0])
        for number, handler in previous.items():
            signal.signal(number, handler)
