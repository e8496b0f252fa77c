"""Run a `partonfit` command in a process of its own, for its time and peak memory."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def usage(*arguments, cache=None, program=("-m", "partonfit"), python=sys.executable, **variables):
    """`cache` replaces the cache folder, and `variables` join the environment."""
    environment = os.environ | variables | ({"PARTONFIT_CACHE": str(cache)} if cache else {})
    command = [str(python), *program, *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    unit = 1e9 if sys.platform == "darwin" else 1e6
    return Usage(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / unit)


def measure(*arguments, **options):
    """Return the seconds and the peak gigabytes."""
    used = usage(*arguments, **options)
    return used.seconds, used.gigabytes
