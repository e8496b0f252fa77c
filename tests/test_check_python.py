"""`make` says which platforms and Pythons the dependencies have no builds for."""

import platform
import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts" / "check_python.py"


@pytest.mark.parametrize(
    ("system", "release", "machine", "python", "for_fits", "for_tests"),
    [
        ("Linux", "2.28", "x86_64", "3.11.7", None, None),
        ("Linux", "2.39", "aarch64", "3.14.0", None, "yadism"),
        ("Darwin", "13.6.1", "arm64", "3.12.1", None, "yadism"),
        ("Darwin", "14.0", "arm64", "3.13.2", None, None),
        ("Darwin", "11.7", "arm64", "3.12.1", "macOS 12", "macOS 12"),
        ("Darwin", "15.1", "x86_64", "3.12.1", "arm64", "arm64"),
        ("Linux", "2.39", "x86_64", "3.15.0rc1", "3.11 to 3.14", "3.11 to 3.14"),
        ("Linux", "2.39", "x86_64", "3.9.18", "3.11 to 3.14", "3.11 to 3.14"),
        ("Linux", "2.17", "x86_64", "3.12.1", "glibc", "glibc"),
        ("Linux", "", "x86_64", "3.12.1", "glibc", "glibc"),
        ("Linux", "2.39", "ppc64le", "3.12.1", "ppc64le", "ppc64le"),
        ("Windows", "", "AMD64", "3.12.1", "WSL", "WSL"),
    ],
)
def test_each_obstacle_is_named(monkeypatch, system, release, machine, python, for_fits, for_tests):
    obstacle = runpy.run_path(str(SCRIPT))["obstacle"]
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "python_version", lambda: python)
    monkeypatch.setattr(platform, "mac_ver", lambda: (release, ("", "", ""), machine))
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc" if release else "", release))
    for dev, words in ((False, for_fits), (True, for_tests)):
        message = obstacle(dev)
        assert words in message if words else message is None
