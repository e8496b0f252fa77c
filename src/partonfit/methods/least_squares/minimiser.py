"""Levenberg-Marquardt with exact Jacobians, for many starts or data vectors at once.

Each step solves the linearised problem exactly, with its one-sided penalties and its ranges. It
is then corrected for the curvature that a trial of it shows, which follows bent valleys.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.linalg import cholesky, solve_triangular

from partonfit.errors import PartonfitError, warn
from partonfit.methods.base import Fit, generator
from partonfit.methods.least_squares.objective import loss, slopes_at
from partonfit.methods.least_squares.problem import LANES, LeastSquaresProblem
from partonfit.models.base import take
from partonfit.models.fixed import scattered
from partonfit.support import progress
from partonfit.support.machine import serial_blas

MAX_ITERATIONS = 2000
_WINDOW, _STALLED = 20, 0.01
"""A minimisation ends when its last _WINDOW iterations lower the loss by less than _STALLED."""
_PATIENCE = 20
"""A start is given up if, at its present pace, it would need more than so many windows to reach the
loss of a start that has finished."""
_SOLVED = 1e-7
"""It also ends when a hardly damped step promises less than this."""
_WALL = 1e7
"""Slope of the penalty that stands for the end of a range, per width."""
Target = tuple[np.ndarray, float]


class Minimum(NamedTuple):
    """Where one minimisation ended."""

    theta: np.ndarray
    loss: float
    """χ² plus the penalty; infinite if the start was not finite."""
    iterations: int


class _Linearised:
    """The loss near one point, for steps in units of the ranges."""

    def __init__(self, evaluated: Any, target: np.ndarray, widths: np.ndarray) -> None:
        slopes, values = evaluated
        self.jacobian, self.normals = (slope * widths for slope in slopes)
        self.residuals, self.constraints = values[0] - target, values[1]
        self.gram = self.jacobian.T @ self.jacobian
        finite = np.isfinite(self.gram).all() and np.isfinite(self.normals).all()
        self.loss = _loss(self.residuals, self.constraints) if finite else np.inf

    def after(self, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.residuals + self.jacobian @ step, self.constraints + self.normals @ step

    def solver(self, damping: float, z: np.ndarray) -> Callable[..., np.ndarray]:
        """Return (residuals, constraints) -> the best damped step from `z` in the unit cube."""
        unit = np.eye(len(z))
        root = cholesky(self.gram + (damping + 1e-14 * self.gram.trace()) * unit, lower=True)
        inverse = solve_triangular(root, unit, lower=True)
        normals = np.vstack([self.normals, _WALL * unit, -_WALL * unit]) @ inverse.T

        def solve(residuals: np.ndarray, constraints: np.ndarray) -> np.ndarray:
            free = -inverse @ (residuals @ self.jacobian)
            slack = np.concatenate([constraints, _WALL * z, _WALL * (1 - z)])
            step = inverse.T @ _nearest(free, normals, slack)
            return (z + step).clip(0, 1) - z

        return solve


def _nearest(free: np.ndarray, normals: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Minimise |y - free|² + |min(slack + normals y, 0)|² through its dual problem."""
    y, considered = free, np.zeros(len(slack), bool)
    while (violated := (slack + normals @ y < 0) & ~considered).any():
        from scipy.optimize import nnls  # It is slow to import, and networks never need it.

        considered |= violated
        rows = normals[considered]
        dual = np.vstack([rows.T, np.eye(len(rows))])
        norms = np.linalg.norm(dual, axis=0)
        wanted = -np.concatenate([free, slack[considered]])
        y = free + (nnls(dual / norms, wanted, maxiter=100 * len(rows))[0] / norms) @ rows
    return y


def _loss(residuals: np.ndarray, constraints: np.ndarray) -> float:
    return float(np.nan_to_num(loss(residuals, constraints), nan=np.inf, posinf=np.inf))


def _descend(
    problem: LeastSquaresProblem, start: np.ndarray, data: Target, rivals: Sequence[float]
) -> Generator[Any, Any, Minimum]:
    """Yield, in turn, a point whose slopes are needed and one whose values are."""
    target, constant = data
    low, widths = problem.ranges[:, 0], problem.widths
    z = (start - low) / widths
    here = _Linearised((yield start), target, widths)
    damping, history = 1e-4 * here.gram.trace() / len(z), [here.loss]
    while len(history) <= MAX_ITERATIONS and here.loss < np.inf:
        solve = here.solver(damping, z)
        step = solve(here.residuals, here.constraints)
        expected = here.after(step)
        promised = here.loss - _loss(*expected)
        whitened, constraints, *_ = yield low + widths * (z + step)
        if (plain := _loss(whitened - target, constraints)) < np.inf:
            corrected = solve(
                here.residuals + whitened - target - expected[0],
                here.constraints + constraints - expected[1],
            )
            if here.loss - plain < promised / 2 and np.linalg.norm(
                corrected - step
            ) < np.linalg.norm(step):
                step = corrected
        there = _Linearised((yield low + widths * (z + step)), target, widths)
        gain = here.loss - there.loss
        if gain > 0:
            z, here = z + step, there
        history.append(here.loss)
        lag = (here.loss + constant - min(rivals, default=np.inf)) / _PATIENCE
        stalled = len(history) > _WINDOW and history[-_WINDOW] - here.loss < max(_STALLED, lag)
        if stalled or (promised < _SOLVED and damping < 1):
            break
        damping *= 0.2 if gain > 0.7 * promised else 0.7 if gain > 0.25 * promised else 3
    return Minimum(low + widths * z, here.loss + constant, len(history) - 1)


def minimise(
    problem: LeastSquaresProblem,
    tasks: Iterable[tuple[int, np.ndarray, Target]],
    rivals: Sequence[float] = (),
) -> Iterator[tuple[int, Minimum]]:
    """Solve each (number, start, projected data), and yield the minima as they are reached.

    `rivals`, which may grow meanwhile, are the losses that other starts reached on the same data.
    """
    queue = iter(tasks)
    lanes: dict[int, tuple[int, Generator[Any, Any, Minimum]]] = {}
    thetas = np.tile(problem.start, (LANES, 1))
    while True:
        finished = []
        with np.errstate(all="ignore"):  # A step that is not finite is refused.
            for i in range(LANES):
                if i not in lanes and (task := next(queue, None)):
                    lanes[i] = task[0], _descend(problem, task[1], task[2], rivals)
                    thetas[i] = next(lanes[i][1])
            if not lanes:
                return
            slopes = jax.device_get(slopes_at(problem.objective, thetas))
            for i, (number, descent) in list(lanes.items()):
                try:
                    thetas[i] = descent.send(take(slopes, i))
                except StopIteration as end:
                    finished.append((number, end.value))
                    del lanes[i]
            values = problem.values(thetas)
            for i, (_, descent) in lanes.items():
                thetas[i] = descent.send(take(values, i))
        yield from finished


def best_fit(problem: LeastSquaresProblem, starts: int, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest minimum of the likelihood's data, and the loss that each start reached."""
    if (found := fit.store.get("minima")) is None:
        near = (generator(fit.seed, k, "start") for k in range(1, starts))
        points = [problem.start, *(scattered(problem.start, problem.ranges, rng) for rng in near)]
        tasks = [(k, point, problem.central) for k, point in enumerate(points)]
        minima: dict[int, Minimum] = {}
        losses: list[float] = []
        with serial_blas(), progress.task("Minimising", starts) as advance:
            for k, minimum in minimise(problem, tasks, losses):
                minima[k] = minimum
                losses.append(minimum.loss)
                advance(1)
        columns = zip(*(minima[k] for k in range(starts)), strict=True)
        fit.store["minima"] = found = dict(
            zip(Minimum._fields, map(np.array, columns), strict=True)
        )
    best = found["loss"].argmin()
    if found["loss"][best] == np.inf:
        raise PartonfitError("χ² or its slope is not finite at any start. Change model.values.")
    if found["iterations"][best] >= MAX_ITERATIONS:
        warn(f"χ² was still falling after {MAX_ITERATIONS} iterations. Free fewer parameters.")
    return found["theta"][best], found["loss"]
