"""Hashes of what a model computes, which agree between machines that round differently."""

from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any

import jax
import numpy as np
from jax.extend import core
from numpy.typing import ArrayLike

from partonfit.support.cache import digest

_RESOLUTION = 2.0**32
"""An array of n numbers is rounded to a relative n / _RESOLUTION. The chance that a difference in
the last bits moves any of them to another step is then about 10⁻⁶, whatever n is."""
_FLOOR = 1e-4
"""Numbers below this share of an array's largest are rounded in absolute steps, because they may
be what a cancellation left."""


def rounded_digest(*arrays: ArrayLike) -> str:
    """Hash arrays without their last digits."""
    return digest([_rounded(np.asarray(array)) for array in arrays])


def _rounded(array: np.ndarray) -> object:
    if array.dtype.kind == "c":
        return _rounded(np.stack([array.real, array.imag]))
    if array.dtype.kind != "f" or not array.size:
        return array
    values = array.astype(float)
    largest = abs(values).max(where=np.isfinite(values), initial=0) or 1.0
    steps = np.round(np.arcsinh(values / largest / _FLOOR) * _RESOLUTION / array.size)
    # NaN and zero each have several bit patterns.
    return np.where(np.isnan(steps), 0.5, steps + 0.0), round(np.log(largest) * _RESOLUTION)


def program_digest(function: Callable[..., Any], *arguments: Any) -> str:
    """Hash the operations and constants that JAX records when it traces `function`.

    Names, comments and files leave no trace, but any number that the function uses does, whether
    it came from the source, an imported module or a table on disk.
    """
    parts = list(_described(jax.make_jaxpr(function)(*arguments)))
    if "pure_callback" in parts:  # JAX cannot look into a callback, so its results stand for it.
        parts.append(rounded_digest(*jax.tree.leaves(function(*arguments))))
    return digest(parts)


def _described(part: object) -> Iterator[str]:
    """Describe a traced program, or an option of one of its operations."""
    match part:
        case core.ClosedJaxpr():
            yield rounded_digest(*map(_as_array, part.consts))
            yield from _operations(part.jaxpr)
        case core.Jaxpr():
            yield from _operations(part)
        case tuple() | list():
            yield f"{len(part)} items"
            for item in part:
                yield from _described(item)
        case str() | int() | float() | np.number() | np.dtype() | Enum():
            yield str(part)


def _operations(program: core.Jaxpr) -> Iterator[str]:
    numbers = {variable: i for i, variable in enumerate([*program.constvars, *program.invars])}

    def operand(value: Any) -> str:
        if isinstance(value, core.Literal):
            return rounded_digest(value.val)
        return f"variable {numbers[value]}"

    for operation in program.eqns:
        yield operation.primitive.name
        yield from map(operand, operation.invars)
        for key, option in sorted(operation.params.items()):
            if key != "name":
                yield from _described(option)
        for variable in operation.outvars:
            numbers.setdefault(variable, len(numbers))
    yield from map(operand, program.outvars)


def _as_array(constant: Any) -> ArrayLike:
    is_key = isinstance(constant, jax.Array) and jax.dtypes.issubdtype(
        constant.dtype, jax.dtypes.prng_key
    )
    return jax.random.key_data(constant) if is_key else constant
