"""Tables made by libraries that would spend minutes in numba's compiler, and seconds without it."""

import importlib
import io
import os
import subprocess
import sys
from collections.abc import Callable

import numpy as np

from partonfit.cache import Arrays


def uncompiled(tabulate: Callable[[], Arrays]) -> Arrays:
    """Call a module-level function in a child process whose numba is switched off."""
    command = [sys.executable, "-P", "-m", __name__, tabulate.__module__, tabulate.__name__]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    # In its own process group the child sees no Ctrl-C, and is ended by this process.
    child = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, check=True, process_group=0
    )
    return dict(np.load(io.BytesIO(child.stdout)))


if __name__ == "__main__":
    module, function = sys.argv[1:]
    arrays = getattr(importlib.import_module(module), function)()
    np.savez(sys.stdout.buffer, allow_pickle=False, **arrays)
