"""Tables made by libraries that would spend minutes in numba's compiler, and seconds without it."""

from collections.abc import Callable

from partonfit.cache import Arrays
from partonfit.helpers import helpers


def uncompiled(tabulate: Callable[[], Arrays]) -> Arrays:
    """Call a module-level function in a child process whose numba is switched off."""
    with helpers(1, NUMBA_DISABLE_JIT="1") as submit:
        return submit(tabulate).result()
