"""Progress, warnings and tables on a terminal or in a log. Users' text is never markup."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from partonfit.support.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_INTERVAL = 10.0


@cache
def _bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    )


@contextmanager
def show_progress(description: str, total: float | None) -> Iterator[Advance]:
    """Show a bar on a terminal; in a log, write a line every ten seconds."""
    if not sys.stderr.isatty():
        yield _logger(description, total)
        return
    bars = _bars()
    task = bars.add_task(description, total=total)
    bars.start()
    try:
        yield lambda amount: bars.advance(task, amount)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


def _logger(description: str, total: float | None) -> Advance:
    done, last = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last
        done += amount
        if time.monotonic() - last > _LOG_INTERVAL:
            last = time.monotonic()
            notice(f"{description}: {done:.0f}" + (f" of {total:.0f}" if total else ""))

    return advance


def notice(text: str) -> None:
    """Tell the user something that is no part of the output."""
    print(text, file=sys.stderr, flush=True)


def warning_printer() -> Callable[..., None]:
    """Return a `warnings.showwarning` that prints each text once, wherever it is raised."""
    once = cache(lambda text: notice(f"warning: {text}"))
    return lambda message, *details, **more: once(str(message))


def show_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Print aligned columns: text to the left, numbers to the right."""
    body = [list(row) for row in rows]
    cells = [
        [f"{c:.5g}" if isinstance(c, float) else str(c) for c in row] for row in (header, *body)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = ["<" if isinstance(cell, str) else ">" for cell in (body[0] if body else header)]
    for row in cells:
        print("  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, sides, widths, strict=True)).rstrip())
