"""Nested sampling: independent runs on all cores, merged into one posterior and one evidence."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import logsumexp

from partonfit.errors import warn
from partonfit.methods.base import Fit, generator
from partonfit.methods.bayesian import slice_sampler
from partonfit.methods.bayesian.samples import SAMPLES, posterior_members
from partonfit.methods.least_squares.method import Members
from partonfit.methods.least_squares.minimiser import best_fit, minimise
from partonfit.methods.least_squares.problem import LANES, LeastSquaresProblem
from partonfit.methods.settings import NestedSettings
from partonfit.support import progress
from partonfit.support.cache import Arrays
from partonfit.support.machine import cores, serial_blas

_LEFT_OVER = 0.01
"""A run ends when its live points hold this share of the evidence found."""
_PIECE = 32
"""Iterations between checkpoints."""
_SIMULATIONS = 200
"""Draws of the prior volumes, whose scatter is the error of the evidence."""
_CURVE = 400
"""Points of the curve in the report."""
_ALARM = 4.0
"""Standard errors at which a check fails."""
_STICKY = 0.6
"""The largest correlation of a chain's end with its start, in any parameter, that passes."""
_AIM = 0.5
"""The correlation in the slowest parameter that chains of automatic length aim at."""
_STEPS = (4, 50)
"""The least and the most steps of such chains, for each parameter."""
_MEMORY = 512
"""The number of recent chains from which that correlation is measured."""
_MIXING = (*slice_sampler.Mixing._fields, "steps")
_MISSED = 10.0
"""A mode counts as missed if the minimiser finds a loss that is lower by this."""


class Integral(NamedTuple):
    """Dead points, in ascending likelihood, with their weights."""

    u: np.ndarray
    log_l: np.ndarray
    log_x: np.ndarray
    weights: np.ndarray
    log_z: float
    error: float


def integrate(points: Arrays) -> Integral:
    """Weigh the points of any number of runs, from their likelihoods at birth and at death."""
    order = np.argsort(points["log_l"], kind="stable")
    log_l = points["log_l"][order]
    live = np.maximum(np.searchsorted(np.sort(points["birth"]), log_l) - np.arange(len(log_l)), 1)

    def terms(shrinkage: np.ndarray) -> np.ndarray:
        return log_l + shrinkage - shrinkage.cumsum() + np.log(-np.expm1(-shrinkage))

    rng = np.random.default_rng(0)
    simulated = [logsumexp(terms(rng.exponential(1 / live))) for _ in range(_SIMULATIONS)]
    log_z = float(logsumexp(expected := terms(1 / live)))
    log_x, weights = -(1 / live).cumsum(), np.exp(expected - log_z)
    return Integral(points["u"][order], log_l, log_x, weights, log_z, float(np.std(simulated)))


def joined(parts: list[Arrays], names: Sequence[str] = ("u", "log_l", "birth", *_MIXING)) -> Arrays:
    """Merge pieces of a run, or whole runs."""
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def chain_length(settings: NestedSettings, history: Arrays) -> int:
    """Return the number of steps of the next chains, from the `_MIXING` of all earlier ones.

    The correlation of a chain's end with its start falls about exponentially with its length.
    """
    size, recent = history["correlation"].shape[1], -(-4 * _MEMORY // settings.live)
    if settings.steps != "auto":
        return settings.steps * size
    least, most = size * np.array(_STEPS)
    if len(history["steps"]) < recent:
        return int(least)
    worst = history["correlation"][-recent:].mean(axis=0).max()
    factor = min(np.log(_AIM) / np.log(np.clip(worst, 0.05, 0.95)), 2)
    return int(np.clip(factor * history["steps"][-recent:].mean(), least, most))


def sample(problem: LeastSquaresProblem, settings: NestedSettings, fit: Fit) -> list[Arrays]:
    """Return each run's points: `u` in the unit cube, `log_l` and `birth`; and its `_MIXING`."""
    cube = slice_sampler.Cube.of(problem)
    size, iterate, abort = len(problem.names), slice_sampler.iteration(), threading.Event()
    rngs = [generator(fit.seed, run, "nested") for run in range(settings.runs)]
    states = [
        jax.device_get(slice_sampler.begin(cube, r.random((settings.live, size)))) for r in rngs
    ]
    iterate = iterate.lower(cube, size, np.zeros(2, np.uint32), states[0]).compile()  # type: ignore[attr-defined]

    def finished(state: slice_sampler.adaptive.AdaptiveNSState) -> bool:
        return bool(state.integrator.logZ_live - state.integrator.logZ < np.log(_LEFT_OVER))

    def points(particles: slice_sampler.base.StateWithLogLikelihood, *mixing: Any) -> Arrays:
        u, _, log_l, birth = map(np.asarray, particles)
        return {"u": u, "log_l": log_l, "birth": birth} | {
            name: np.reshape(mixing[i : i + 1], (-1, size) if name == "correlation" else -1)
            for i, name in enumerate(_MIXING)
        }

    def run(number: int) -> Arrays:
        state = states[number]
        pieces: list[Arrays] = []
        history = {name: points(state.particles)[name] for name in _MIXING}
        leaves, shape = jax.tree.flatten(state)
        while not finished(state):
            keys = rngs[number].integers(2**32, size=(_PIECE, 2), dtype=np.uint32)
            name = f"nested_{number:02d}_{len(pieces):04d}"
            if (piece := fit.store.get(name)) is None:
                dead: list[Arrays] = []
                for key in keys:
                    if abort.is_set():
                        raise InterruptedError
                    steps = chain_length(settings, joined([history, *pieces, *dead], _MIXING))
                    state, (lost, mixing) = jax.device_get(iterate(cube, steps, key, state))
                    dead.append(points(lost, *mixing, steps))
                    advance(1)
                    if finished(state):
                        break
                saved = {f"state_{i}": leaf for i, leaf in enumerate(jax.tree.leaves(state))}
                fit.store[name] = piece = joined(dead) | saved
            state = jax.tree.unflatten(shape, [piece[f"state_{i}"] for i in range(len(leaves))])
            pieces.append(piece)
        return joined([*pieces, points(state.particles)])

    with (
        serial_blas(),
        progress.task("Sampling") as advance,
        ThreadPoolExecutor(cores()) as pool,
    ):
        try:
            return list(pool.map(run, range(settings.runs)))
        finally:
            abort.set()


def _diagnose(runs: list[Arrays], whole: Integral) -> dict[str, float]:
    """Return the checks of convergence, and warn of those that fail."""
    mixing = joined(runs, _MIXING)
    insertion, steps = mixing["insertion"], float(mixing["steps"].mean() / whole.u.shape[1])
    parts = [integrate(run) for run in runs]
    apart = max(abs(a.log_z - b.log_z) / np.hypot(a.error, b.error) for a in parts for b in parts)
    insertion_z = insertion.sum() / np.sqrt(len(insertion))
    correlation = max(run["correlation"].mean(axis=0).max() for run in runs)
    faults = {
        f"its runs' evidences are {apart:.1f} standard errors apart": apart > _ALARM,
        f"new points rank {insertion_z:.1f} standard errors off": abs(insertion_z) > _ALARM,
        f"chains keep a correlation of {correlation:.2f} with their starts": correlation > _STICKY,
    }
    if failed := [text for text, fails in faults.items() if fails]:
        warn(
            f"Nested sampling has not converged: {'; '.join(failed)}. Set method.steps well "
            f"above {steps:.0f}, narrow model.priors or free fewer parameters."
        )
    return {
        "dead_points": len(whole.u),
        "likelihood_evaluations": int(mixing["evaluations"].sum()),
        "steps_per_parameter": steps,
        "effective_samples": float(1 / (whole.weights**2).sum()),
        "information": float(whole.weights @ whole.log_l - whole.log_z),
        "runs_apart": float(apart),
        "insertion_z": float(insertion_z),
        "chain_correlation": float(correlation),
    }


def fit_nested(problem: LeastSquaresProblem, settings: NestedSettings, fit: Fit) -> Members:
    """Return `settings.n` members drawn from the posterior, under uniform priors."""
    runs = sample(problem, settings, fit)
    whole = integrate(joined(runs))
    thetas = problem.ranges[:, 0] + problem.widths * whole.u
    ((_, peak),) = minimise(problem, [(0, thetas[-1], problem.central)])
    if (lowest := best_fit(problem, LANES, fit)[1].min()) < peak.loss - _MISSED:
        warn(
            f"Nested sampling settled at χ² = {peak.loss:.1f}, but the minimiser reaches "
            f"{lowest:.1f}, so a mode may be missed. Raise method.live or narrow model.priors."
        )
    rng, count = generator(fit.seed, 0, "posterior"), max(SAMPLES, settings.n)
    total = whole.weights.cumsum()
    chosen = np.searchsorted(total, (np.arange(count) + rng.random()) / count * total[-1])
    marks = np.linspace(0, len(thetas) - 1, min(_CURVE, len(thetas))).astype(int)
    density = -np.gradient(total[marks], whole.log_x[marks])
    arrays = {"nested_curve": np.column_stack([whole.log_x[marks], whole.log_l[marks], density])}
    summary = {
        "log_evidence": whole.log_z + problem.likelihood.parameters.log_prior_factor,
        "log_evidence_error": whole.error,
        "diagnostics": _diagnose(runs, whole),
    }
    samples, mean = thetas[rng.permutation(chosen)], float(-2 * whole.weights @ whole.log_l)
    return posterior_members(problem, peak.theta, samples, settings.n, mean, arrays, summary)
