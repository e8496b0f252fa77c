"""JAX as every numerical module needs it. Importing this module configures it."""

import warnings
from typing import Any

import jax

from partonfit.cache import cache_dir

jax.config.update("jax_enable_x64", True)
# NVIDIA GPUs would otherwise multiply float32 with a 10-bit mantissa.
jax.config.update("jax_default_matmul_precision", "highest")
if jax.config.values["jax_compilation_cache_dir"] is None:
    jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
# A full disk is reported once, by the first file that matters.
warnings.filterwarnings("ignore", "Error writing persistent compilation cache")


def on_cpu() -> bool:
    """Tell whether JAX found no accelerator."""
    return jax.default_backend() == "cpu"


def one_core() -> dict[str, Any]:
    """Return compiler options for a program of which every core runs its own copy."""
    if not on_cpu():
        return {}
    return {"xla_cpu_multi_thread_eigen": False, "xla_cpu_prefer_vector_width": 512}


def device_memory() -> int:
    """Return the accelerator's usable memory in bytes."""
    return jax.devices()[0].memory_stats()["bytes_limit"]
