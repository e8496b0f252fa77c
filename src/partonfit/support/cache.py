"""A disk cache of arrays, keyed by the content of their inputs and of the code that made them."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
from pydantic import BaseModel

from partonfit.support.files import load_arrays, save_arrays
from partonfit.support.machine import serial_blas

Arrays = dict[str, np.ndarray]


def cache_dir() -> Path:
    """Return the cache folder, which `PARTONFIT_CACHE` moves."""
    return Path(os.environ.get("PARTONFIT_CACHE") or platformdirs.user_cache_dir("partonfit"))


def digest(*parts: object) -> str:
    """Hash plain values, arrays, settings and containers of them. A path stands for its bytes."""
    return hashlib.sha256(b"".join(_content(part) for part in parts)).hexdigest()


def _content(value: object) -> bytes:
    match value:
        case Path():
            with value.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        case np.ndarray():
            head = repr((value.dtype.str, value.shape)).encode()
            return head + hashlib.sha256(value.tobytes()).digest()
        case BaseModel():
            return value.model_dump_json().encode()
        case Mapping():
            return _content(sorted(value.items()))
        case list() | tuple():
            return digest(*value).encode()
        case str() | int() | float() | np.generic() | None:
            return f"{value!r};".encode()
    raise TypeError(f"Cannot hash a {type(value).__name__} by its content.")


@functools.cache
def _code_digest(pattern: str) -> str:
    files = sorted(Path(__file__).parents[1].glob(pattern))
    assert files, f"No source matches {pattern}, so the cache would miss changes of it."
    return digest(*files)


def cached(
    kind: str, inputs: object, compute: Callable[[], Arrays], *, code: Iterable[str]
) -> Arrays:
    """Return `compute()`, from disk if it has run on the same `inputs` before.

    `code` holds glob patterns, relative to the package, of the sources that the result depends
    on. Processes may share the cache, and a damaged entry is computed again. Neither the bits nor
    the layout of the arrays depend on which process computed them.
    """
    key = digest(inputs, [_code_digest(pattern) for pattern in code])
    path = cache_dir() / kind / f"{key[:32]}.npz"
    if (arrays := load_arrays(path)) is None:
        with serial_blas():
            arrays = {name: np.asarray(value, order="C") for name, value in compute().items()}
        with suppress(OSError):  # A cache that is read-only or full costs only time.
            save_arrays(path, arrays)
    return arrays
