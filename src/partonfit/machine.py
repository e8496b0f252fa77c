"""What this process may use."""

import os


def cores() -> int:
    """Count the cores within the process's CPU affinity."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
