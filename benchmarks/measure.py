"""Run a `partonfit` command in a process of its own, for its time and peak memory."""

import os
import subprocess
import sys
import time


def measure(*arguments, cache=None, program=("-m", "partonfit"), **variables):
    """Return the seconds and the peak gigabytes. `cache` replaces the cache folder."""
    environment = os.environ | variables | ({"PARTONFIT_CACHE": str(cache)} if cache else {})
    command = [sys.executable, *program, *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    unit = 1e9 if sys.platform == "darwin" else 1e6
    return time.perf_counter() - start, usage.ru_maxrss / unit
