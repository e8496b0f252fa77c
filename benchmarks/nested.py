"""Nested sampling against UltraNest, on 15 parameters of dis-chebyshev and its real data.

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
from scipy import special, stats
from ultranest import stepsampler

from partonfit.cards import load_card
from partonfit.methods.base import Fit
from partonfit.methods.bayesian import nested
from partonfit.methods.bayesian.slice_sampler import Cube
from partonfit.methods.least_squares.minimiser import best_fit
from partonfit.methods.least_squares.objective import curvature_at
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.settings import NestedSettings
from partonfit.runs.fitter import build_model
from partonfit.runs.problem import load_problem
from partonfit.support import accelerator

STEPS = 4
FIXED = {"uv_eta": 4.3, "sea_norm": 4.2, "g_delta": -0.05, "cp_eta": 1.0}
"""With these free too, both samplers need far longer chains."""


def ours(squares, live):
    """Replacing a quarter of the points at once leaves 7/8 alive on average, so take 8/7."""
    settings = NestedSettings(runs=1, live=live * 8 // 7, steps=STEPS)
    run = nested.joined(nested.sample(squares, settings, Fit(squares.likelihood.data, 1)))
    result = nested.integrate(run)
    return result.log_z, result.error, run["evaluations"].sum()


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


def referee(squares):
    """Return ln Z by importance sampling from a Student's t around the minimum."""
    best, _ = best_fit(squares, 8, Fit(squares.likelihood.data, 1))
    log_l = jax.jit(jax.vmap(Cube.of(squares).__call__))
    mean = (best - squares.ranges[:, 0]) / squares.widths
    curvature = curvature_at(squares.objective, best, squares.central[0])
    shape = np.linalg.inv(curvature * np.outer(squares.widths, squares.widths))
    for seed in range(3):
        proposal = stats.multivariate_t(mean, shape, df=8, seed=seed)
        u = proposal.rvs((100, 1024))
        log_w = np.array([log_l(batch) for batch in u]) - proposal.logpdf(u)
        u, log_w = (a[((u > 0) & (u < 1)).all(axis=-1)] for a in (u, log_w))
        weights = special.softmax(log_w)
        mean, shape = weights @ u, np.cov(u.T, aweights=weights)
    return special.logsumexp(log_w) - np.log(102_400), np.linalg.norm(weights)


def main(live="200", *overrides):
    card = {"extends": "dis-chebyshev", "model": {"fixed": list(FIXED), "values": FIXED}}
    problem = load_problem(load_card(card, overrides))
    likelihood = problem.with_covariance(problem.t0(), None)
    squares = LeastSquaresProblem.of(build_model(problem.card, likelihood), likelihood)
    results = []
    for name, method in (("partonfit", ours), ("UltraNest", peer)):
        start = time.process_time()
        log_z, error, calls = method(squares, int(live))
        results.append((log_z, error, seconds := time.process_time() - start))
        print(f"{name}: ln Z = {log_z:.2f} ± {error:.2f}", end=" ")
        print(f"from {calls:.3g} calls, in {seconds:.1f} s", flush=True)
    (a, error_a, time_a), (b, error_b, time_b) = results
    print(f"The evidences are {abs(a - b) / np.hypot(error_a, error_b):.1f} standard errors apart.")
    print(f"partonfit is {time_b / time_a:.1f} times as fast.", flush=True)
    print("importance sampling: ln Z = {:.2f} ± {:.2f}".format(*referee(squares)))


if __name__ == "__main__":
    main(*sys.argv[1:])
