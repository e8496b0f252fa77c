"""The Hessian method, with a fixed tolerance or MSHT20's dynamic one (arXiv:2012.04684).

Members lie where the exact χ² reaches its limit along each eigenvector, not where the quadratic
approximation does.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtri

from partonfit.errors import PartonfitError, warn
from partonfit.methods.base import Fit
from partonfit.methods.least_squares.method import Members
from partonfit.methods.least_squares.minimiser import best_fit
from partonfit.methods.least_squares.objective import curvature_at
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.settings import HessianSettings
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.statistics.reduced import Values

_FLAT = 4.0
"""Below this eigenvalue, one standard deviation exceeds half of the parameters' ranges."""
_BENT = 4.0
"""A direction is also flat if, both ways, χ² rises this much faster than its curvature says."""
_PRECISION = 1e-3
_MAX_ROUNDS = 60
_PENALTY = "constraints"

Usage = Callable[[Values], np.ndarray]
"""Values of some members -> [member, limit]: the share of each allowed rise of χ² used up."""


def _fixed_limit(
    problem: LeastSquaresProblem, minimum: Values, tolerance: float
) -> tuple[Usage, list[str]]:
    lowest = np.add(*problem.losses(minimum))
    return lambda v: (np.add(*problem.losses(v)) - lowest)[:, None] / tolerance**2, ["tolerance"]


def _dataset_limits(problem: LeastSquaresProblem, minimum: Values) -> tuple[Usage, list[str]]:
    data = problem.likelihood.data

    def chi2(values: Values) -> np.ndarray:
        by_dataset = data.chi2_by_dataset(problem.predictions(values))
        return np.column_stack([*by_dataset, problem.losses(values)[1]])

    lowest, sizes = chi2(minimum), np.array([m.ndata for m in data.measurements])
    rises = lowest[0, :-1] * (chdtri(sizes, 1 - 0.68) / chdtri(sizes, 0.5) - 1)
    # Without a floor, one point that happens to lie on the fit would forbid every step.
    allowed = np.append(rises, rises.max()).clip(min=1)
    return lambda v: (chi2(v) - lowest) / allowed, [*data.names, _PENALTY]


def _walk(
    used: Callable[[np.ndarray, np.ndarray], np.ndarray], first: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find each ray's step at which `used(rays, steps)` first reaches 1, or else its edge.

    Return the steps, and the limit that binds at each, or -1 for the edge.
    """
    steps, limits = np.minimum(first, edges), np.zeros(len(first), int)
    inner, outer = np.zeros((2, len(first))), np.full((2, len(first)), np.inf)  # (step, level)
    rays = np.arange(len(first))
    for _ in range(_MAX_ROUNDS):
        shares = np.nan_to_num(used(rays, steps[rays]), nan=np.inf)
        level = np.sqrt(shares.max(axis=1).clip(1e-12, 1e12))
        blocked = (level < 1) & (steps[rays] >= edges[rays])
        limits[rays] = np.where(blocked, -1, shares.argmax(axis=1))
        for end, side in ((inner, level < 1), (outer, level >= 1)):
            end[:, rays[side]] = steps[rays[side]], level[side]
        if not len(rays := rays[~blocked & (abs(level - 1) > _PRECISION)]):
            break
        (a, below), (b, above) = inner[:, rays], outer[:, rays]
        between = a + (b - a) * ((1 - below) / (above - below)).clip(0.1, 0.9)
        further = np.minimum(a * (1 / below).clip(1, 2), edges[rays])
        steps[rays] = np.where(np.isfinite(b), between, further)
    return steps, limits


def _spelled(vector: np.ndarray, names: list[str]) -> str:
    """Name the parameters that make up nine tenths of a unit vector, or its largest five."""
    order = np.argsort(-abs(vector))
    count = min(int(np.searchsorted(np.cumsum(vector[order] ** 2), 0.9)) + 1, 5)
    return " ".join(f"{vector[i]:+.2f} {names[i]}" for i in order[:count])


def _eigenvectors(problem: LeastSquaresProblem, best: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return values[k] and vectors[k, parameter], in units of the ranges."""
    moving = ~problem.at_edge(best)
    if not moving.all():
        held = ", ".join(np.array(problem.names)[~moving])
        message = f"The minimum lies at the end of the range of {held}"
        if not moving.any():
            raise PartonfitError(f"{message}. Widen model.priors.")
        warn(f"{message}, so no member varies that. Widen model.priors, or add it to model.fixed.")
    half = np.asarray(curvature_at(problem.objective, best, problem.central[0]))
    scaled = (half + half.T) / 2 * np.outer(problem.widths, problem.widths)
    values, columns = np.linalg.eigh(scaled[np.ix_(moving, moving)])
    vectors = columns.T @ np.eye(len(best))[moving]
    largest = vectors[np.arange(len(vectors)), abs(vectors).argmax(axis=1)]
    return values, vectors * np.sign(largest)[:, None]


def fit_hessian(problem: LeastSquaresProblem, settings: HessianSettings, fit: Fit) -> Members:
    """Return the minimum, then the plus and the minus member of each eigenvector."""
    best, losses = best_fit(problem, settings.starts, fit)
    values, vectors = _eigenvectors(problem, best)
    sigmas = vectors * problem.widths / np.sqrt(np.maximum(values, _FLAT))[:, None]
    rays = np.stack([sigmas, -sigmas], axis=1).reshape(-1, len(best))
    minimum = problem.values(best[None])
    if settings.tolerance == "dynamic":
        first, (usage, labels) = 1.0, _dataset_limits(problem, minimum)
    else:
        first, (usage, labels) = (
            settings.tolerance,
            _fixed_limit(problem, minimum, settings.tolerance),
        )
    with np.errstate(all="ignore"):
        room = np.where(rays > 0, problem.ranges[:, 1] - best, best - problem.ranges[:, 0])
        room = np.where(rays == 0, np.inf, room / abs(rays))
        steps, binding = _walk(
            lambda which, t: usage(problem.values(best + t[:, None] * rays[which])),
            np.full(len(rays), first),
            room.min(axis=1),
        )
    members = best + steps[:, None] * rays
    chi2, penalty = np.subtract(problem.losses(problem.values(members)), problem.losses(minimum))
    ends = [f"range of {problem.names[i]}" for i in room.argmin(axis=1)]
    limits = np.where(binding < 0, ends, np.array(labels)[binding])
    limits = np.where((limits == "tolerance") & (penalty > chi2), _PENALTY, limits).reshape(-1, 2)

    reasons = np.select(
        [
            values < -_FLAT,
            values < _FLAT,
            (chi2 > _BENT * steps**2).reshape(-1, 2).all(axis=1),
            (binding < 0).reshape(-1, 2).any(axis=1),
        ],
        ["negative", "flat", "held only by higher orders", "cut short by a range"],
        "",
    )
    flat = [
        f"eigenvector {k + 1} ({_spelled(vectors[k], problem.names)}) is {reason}"
        for k, reason in enumerate(reasons)
        if reason
    ]
    if flat:
        warn(
            f"The band may be too narrow, as the data leave directions free: {'; '.join(flat)}. "
            "Add a parameter of each to model.fixed, or add data."
        )
    arrays = {
        "eigenvalues": values,
        "eigenvectors": vectors,
        "tolerances": np.sqrt(np.maximum(chi2 + penalty, 0)).reshape(-1, 2),
        "steps": steps.reshape(-1, 2),
        "limits": limits,
        "flat": reasons != "",
        "start_chi2": losses,
    }
    summary = {
        "tolerance": settings.tolerance,
        "flat_directions": flat,
        "members_stopped_by_constraints": int((limits == _PENALTY).sum()),
    }
    return Members(best, members, ErrorRule("hessian"), arrays, summary)
