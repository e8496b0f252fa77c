"""The arrays that ship with the package. `scripts/tabulate.py` makes them, from no input."""

import functools
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "arrays"


@functools.cache
def tabulated(file: str, name: str) -> np.ndarray:
    """Return the read-only array `name` of `file`, which is `splitting` or `coefficients`."""
    with np.load(FOLDER / f"{file}.npz") as arrays:
        array = arrays[name]
    array.flags.writeable = False
    return array
