"""Explain why partonfit's dependencies cannot be installed with this Python, if they cannot.

With the argument `dev`, it also asks for those of the tests. Old Pythons must parse this file.
"""

import platform
import sys

OTHER_PYTHON = " Name another with: make PYTHON=/path/to/python3"


def numbers(version):
    """Return the first two numbers of a version: (13, 4) for "13.4.1"."""
    return tuple(int(part) for part in version.split(".")[:2] if part.isdigit())


def obstacle(dev):
    """Return a sentence on what stands in the way, or None."""
    system, machine, python = platform.system(), platform.machine(), platform.python_version()
    if not (3, 11) <= numbers(python) <= (3, 14):  # PineAPPL has no build for a later one.
        return "partonfit needs Python 3.11 to 3.14. This is " + python + "." + OTHER_PYTHON
    if system == "Darwin":
        macos = numbers(platform.mac_ver()[0])
        if machine != "arm64":
            return "JAX has no build for Intel Python on macOS: it needs arm64." + OTHER_PYTHON
        if macos < (12,):
            return "partonfit needs macOS 12 or later, as SciPy does."
        has_yadism = macos >= (14,)
    elif system == "Linux":
        library, version = platform.libc_ver()
        if machine not in ("x86_64", "aarch64"):
            return "On Linux, JAX needs an x86-64 or 64-bit Arm machine. This is " + machine + "."
        if library != "glibc" or numbers(version) < (2, 27):
            return "On Linux, JAX needs glibc 2.27 or later. Use a newer system, or a container."
        has_yadism = machine == "x86_64"
    else:
        return "partonfit runs on Linux and on Apple Silicon. On Windows, use WSL."
    if dev and not has_yadism:
        return (
            "The tests compare with yadism, which needs Linux on x86-64, or macOS 14 or later. "
            "`make fit` and `pip install .` do not need it, and work here."
        )
    return None


if __name__ == "__main__":
    sys.exit(obstacle(dev="dev" in sys.argv[1:]))
