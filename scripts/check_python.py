"""Explain why this Python cannot run partonfit, if it cannot. Old versions must parse this file."""

import platform
import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("partonfit needs Python 3.11 or later. This is " + platform.python_version() + ".")
if sys.platform == "darwin" and platform.machine() != "arm64":
    sys.exit("JAX has no build for Intel Python on macOS. On Apple Silicon, use an arm64 Python.")
if sys.platform not in ("linux", "darwin"):
    sys.exit("partonfit runs on Linux and on Apple Silicon. On Windows, use WSL.")
