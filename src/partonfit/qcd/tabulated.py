"""The arrays that ship with the package. `scripts/tabulate.py` makes them, from no input."""

import functools
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "arrays"


@functools.cache
def tabulated(file: str, name: str) -> np.ndarray:
    """Return the read-only array `name` of `file`."""
    with np.load(FOLDER / f"{file}.npz") as arrays:
        array = arrays[name]
    array.flags.writeable = False
    return array


@functools.cache
def names(file: str) -> frozenset[str]:
    """List the arrays of a file."""
    with np.load(FOLDER / f"{file}.npz") as arrays:
        return frozenset(arrays.files)
