"""JAX as every numerical module needs it. Importing this module configures it."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata

from partonfit.support.cache import cache_dir
from partonfit.support.compiled import remove_damaged

T = TypeVar("T")
_MEMORY_VARIABLES = (
    "XLA_PYTHON_CLIENT_PREALLOCATE",
    "XLA_PYTHON_CLIENT_MEM_FRACTION",
    "XLA_CLIENT_MEM_FRACTION",
)
_WORTH_KEEPING_SECONDS = 0.03


def _share_the_device() -> None:
    """Take a GPU's memory as it is needed. JAX's default, 75% at once, leaves none for others."""
    if not any(os.environ.get(name) for name in _MEMORY_VARIABLES):
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def _keep_compiled_programs() -> None:
    """Give JAX a folder in our cache, unless the user has given it one."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        remove_damaged(folder := cache_dir() / "compiled")
        jax.config.update("jax_compilation_cache_dir", str(folder))
        # A fit has dozens of small programs, and reading one is ten times quicker than making it.
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _WORTH_KEEPING_SECONDS)
        # A cache that is read-only or full costs only time.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def on_cpu() -> bool:
    """Tell whether JAX found no accelerator."""
    return jax.default_backend() == "cpu"


def one_core(*, fused: bool = False) -> dict[str, Any]:
    """Return compiler options for a program of which every core runs its own copy.

    One with a `fused_loop` can hand no products to the YNN library.
    """
    if not on_cpu():
        return {}
    options = {
        "xla_cpu_multi_thread_eigen": False,
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
        "xla_cpu_prefer_vector_width": 512,
    }
    return options | ({"xla_cpu_experimental_ynn_fusion_type": ""} if fused else {})


def quickly_compiled() -> dict[str, Any]:
    """Return compiler options that halve the time to compile, and slow the program tenfold."""
    return {"xla_backend_optimization_level": 0} if on_cpu() else {}


def fused_loop(condition: Callable[[T], Any], body: Callable[[T], T], start: T) -> T:
    """Run a while loop as one CPU kernel. That pays if its operations take under a microsecond.

    The body may hold only arithmetic and small products of untransposed matrices.
    """
    loop = jax.make_jaxpr(partial(jax.lax.while_loop, condition, body))(start)
    leaves, structure = jax.tree.flatten(start)

    @jax.jit
    def kernel(constants: list[Any], leaves: list[Any]) -> tuple[list[Any], Any]:
        # XLA aborts the process if such a kernel ignores one of its arguments, as it does the
        # threshold of positivity in a card without any. So it also sums a number from each.
        touched = sum(a.ravel()[0].astype("f4") for a in (*constants, *leaves) if a.size)
        return jax.core.eval_jaxpr(loop.jaxpr, constants, *leaves), touched

    both = set_xla_metadata(
        kernel(loop.consts, leaves), xla_cpu_small_call="true", inlineable="false"
    )
    return jax.tree.unflatten(structure, jax.lax.optimization_barrier(both)[0])


def device_memory() -> int:
    """Return the accelerator's usable memory in bytes."""
    return jax.devices()[0].memory_stats()["bytes_limit"]


jax.config.update("jax_enable_x64", True)
_share_the_device()
_keep_compiled_programs()
if not on_cpu():
    # NVIDIA GPUs would otherwise multiply float32 with a 10-bit mantissa. A CPU never does, and
    # there the setting makes JAX 0.12's products 15 times slower.
    jax.config.update("jax_default_matmul_precision", "highest")
