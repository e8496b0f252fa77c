"""Random numbers for every epoch. JAX's own generator would cost more than a small network."""

from typing import Any

import jax.numpy as jnp
from jax import Array


def scrambled(bits: Array) -> Array:
    """MurmurHash3's last step: a bijection of 32 bits in which each moves all."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * jnp.uint32(factor)
    return bits ^ (bits >> 16)


def hashed_uniform(counter: Array, seed: Array, stream: Array, dtype: Any) -> Array:
    """Return a number in [0, 1) for each counter. All arguments have 32 bits."""
    return (scrambled(scrambled(counter + seed) ^ stream) >> 8).astype(dtype) * 2.0**-24
