"""Replicas of a fixed form: least squares on all points, from the minimum of the real data."""

from collections.abc import Sequence

import numpy as np

from partonfit import progress
from partonfit.cache import Arrays
from partonfit.data import Sampler, SamplingSettings
from partonfit.inference.leastsquares import MAX_ITERATIONS, best_fit, minimise
from partonfit.inference.outcome import Outcome, Store, Supply
from partonfit.inference.replicas import replica_name
from partonfit.inference.selection import Verdict, record, refuse_if_hopeless, vetoes
from partonfit.inference.settings import ReplicaSettings
from partonfit.inference.squares import LANES, Squares
from partonfit.machine import serial_blas
from partonfit.models.base import Parameters, stack
from partonfit.pdfs import statistics
from partonfit.pdfs.uncertainty import ErrorRule


def solve_numbers(
    squares: Squares, sampler: Sampler, seed: int, numbers: Sequence[int], store: Store
) -> list[Arrays]:
    """Return the numbered replicas, from the store where it has them."""
    best, _ = best_fit(squares, LANES, seed, store)
    done = {k: arrays for k in numbers if (arrays := store.get(replica_name(k)))}
    data = {k: sampler.draw(seed, k) for k in numbers if k not in done}
    with serial_blas(), progress.task("Fitting replicas", len(data)) as advance:
        for k, minimum in minimise(squares, ((k, best, data[k]) for k in data)):
            arrays = {name: np.asarray(value) for name, value in minimum._asdict().items()}
            store[replica_name(k)] = done[k] = arrays | {"data": data[k]}
            advance(1)
    return [done[k] for k in numbers]


def _judge(squares: Squares, replicas: Arrays) -> list[Verdict]:
    values, ndata = squares.values(replicas["theta"]), squares.likelihood.ndata
    chi2, penalty = squares.losses(values)
    xf = squares.model.tabulate(statistics.ARC_X)(Parameters(replicas["theta"]))
    failures = np.select(
        [~np.isfinite(replicas["loss"]), replicas["iterations"] >= MAX_ITERATIONS],
        ["diverged", "no convergence"],
        "",
    )
    sides = np.column_stack([(replicas["loss"] - penalty) / ndata, np.full(len(chi2), np.nan)])
    rows = zip(failures.tolist(), chi2 / ndata, sides, statistics.arc_lengths(xf), strict=True)
    return [Verdict(*row) for row in rows]


def fit_fixed_replicas(
    squares: Squares,
    settings: ReplicaSettings,
    sampling: SamplingSettings,
    seed: int,
    store: Store,
    supply: Supply | None = None,
) -> Outcome:
    """Fit replicas, in their order, until `settings.n` pass the vetoes."""
    likelihood = squares.likelihood
    sampler = likelihood.sampler(sampling)
    best, _ = best_fit(squares, LANES, seed, store)
    fitted: list[Arrays] = []
    verdicts: list[Verdict] = []
    reasons: list[str] = []
    while (short := settings.n - reasons.count("")) > 0:
        numbers = range(len(fitted) + 1, len(fitted) + short + 1)
        if supply:
            supply(numbers)
        fitted += solve_numbers(squares, sampler, seed, numbers, store)
        verdicts += _judge(squares, stack(fitted[-short:]))
        reasons = vetoes(verdicts, settings.vetoes)
        refuse_if_hopeless(reasons, settings.n, "Free fewer parameters, or relax method.vetoes.")

    replicas = stack(fitted)
    steps = np.column_stack([replicas["iterations"]] * 2)
    arrays, summary = record(verdicts, reasons, settings.n, steps)
    members = replicas["theta"][arrays["replica_member"] > 0]
    return squares.outcome(best, members, ErrorRule(), arrays, summary)
