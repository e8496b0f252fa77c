"""Nested sampling against UltraNest, on the 20 parameters of dis-chebyshev and its real data.

python benchmarks/nested.py [LIVE] [key=value ...]

Both get the same compiled likelihood, the same priors, as many live points and as many slice
steps, and one core. UltraNest calls it one point at a time. Times are CPU times, and ours
includes compilation.
"""

import logging
import os
import sys
import time

os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import numpy as np
import ultranest
from ultranest import stepsampler

from partonfit import accelerator
from partonfit.cards import load_card
from partonfit.inference import nested
from partonfit.inference.settings import NestedSettings
from partonfit.inference.slices import Cube
from partonfit.inference.squares import Squares
from partonfit.runs.methods import build_model
from partonfit.runs.problem import load_problem

STEPS = 2


def ours(squares, live):
    """Replacing a quarter of the points at once leaves 7/8 alive on average, so take 8/7."""
    settings = NestedSettings(runs=1, live=live * 8 // 7, steps=STEPS)
    (run,) = nested.sample(squares, settings, 1, {})
    result = nested.integrate(run)
    return result.log_z, result.error, run["mixing"][:, 0].sum()


def peer(squares, live):
    cube = Cube.of(squares)
    call = jax.jit(cube.__call__, compiler_options=accelerator.one_core())
    np.random.seed(1)
    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    sampler = ultranest.ReactiveNestedSampler(squares.names, lambda u: float(call(u)))
    sampler.stepsampler = stepsampler.SliceSampler(
        STEPS * len(squares.names), stepsampler.generate_mixture_random_direction
    )
    result = sampler.run(
        min_num_live_points=live,
        frac_remain=0.01,
        max_num_improvement_loops=0,
        dlogz=np.inf,
        show_status=False,
        viz_callback=False,
    )
    return result["logz"], result["logzerr_single"], result["ncall"]


def main(live="128", *overrides):
    problem = load_problem(load_card("dis-chebyshev", overrides))
    squares = Squares.of(build_model(problem), problem.with_t0(problem.t0()))
    results = []
    for name, method in (("partonfit", ours), ("UltraNest", peer)):
        start = time.process_time()
        log_z, error, calls = method(squares, int(live))
        results.append((log_z, error, seconds := time.process_time() - start))
        print(
            f"{name}: ln Z = {log_z:.2f} ± {error:.2f}, {calls:.3g} calls, {seconds:.1f} s",
            flush=True,
        )
    (a, error_a, time_a), (b, error_b, time_b) = results
    print(f"The evidences are {abs(a - b) / np.hypot(error_a, error_b):.1f} standard errors apart.")
    print(f"partonfit is {time_b / time_a:.1f} times as fast.")


if __name__ == "__main__":
    main(*sys.argv[1:])
