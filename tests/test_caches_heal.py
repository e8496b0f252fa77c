"""A cache that is damaged or cannot be written costs time, and nothing else."""

import os
import subprocess
import sys

import numpy as np
import pytest

from partonfit.support.cache import cached

COMPILE = """
import os, partonfit.support.accelerator, jax
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
print(jax.jit(lambda x: 2 * x)(21), os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE"))
"""


def compiled(cache, **variables):
    """Return what a fresh process prints on both streams."""
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("XLA_", "JAX_COMPILATION"))}
    env = plain | {"PARTONFIT_CACHE": str(cache), "JAX_PLATFORMS": "cpu"} | variables
    command = [sys.executable, "-c", COMPILE]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert "compilation cache" not in done.stderr
    return done.stdout.split()


@pytest.fixture
def unwritable(tmp_path):
    """Even root cannot make a folder below a file."""
    (tmp_path / "file").touch()
    return tmp_path / "file/cache"


def test_a_cache_that_cannot_be_written_gives_the_result(unwritable, monkeypatch):
    monkeypatch.setenv("PARTONFIT_CACHE", str(unwritable))
    assert cached("toy", 1, lambda: {"a": np.arange(3)}, code=())["a"].tolist() == [0, 1, 2]


def test_an_entry_heals_after_any_cut_or_changed_byte(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTONFIT_CACHE", str(tmp_path))
    rng = np.random.default_rng(0)
    arrays = {"a": rng.normal(size=2000), "b": np.arange(5)}
    cached("toy", 1, lambda: arrays, code=())
    (entry,) = tmp_path.glob("toy/*")
    whole = entry.read_bytes()
    for at in [*range(0, 200, 3), *range(len(whole) - 200, len(whole))]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            entry.write_bytes(damaged)
            for compute in (lambda: arrays, pytest.fail):
                np.testing.assert_equal(cached("toy", 1, compute, code=()), arrays)


def test_a_compiled_program_that_was_cut_short_heals(tmp_path):
    compiled(tmp_path)
    (entry,) = tmp_path.glob("compiled/*lambda*")
    written = entry.stat()
    compiled(tmp_path)
    assert entry.stat().st_mtime_ns == written.st_mtime_ns
    os.truncate(entry, written.st_size // 2)
    assert compiled(tmp_path)[0] == "42"
    assert entry.stat().st_size > 0.9 * written.st_size


def test_jax_needs_no_cache_and_shares_the_device_unless_told_otherwise(unwritable):
    assert compiled(unwritable) == ["42", "false"]
    assert compiled(unwritable, XLA_PYTHON_CLIENT_PREALLOCATE="true") == ["42", "true"]
    assert compiled(unwritable, XLA_CLIENT_MEM_FRACTION="0.4") == ["42", "None"]
