"""How the data respond to the small, smooth steps that training takes.

What is found here decides how often a replica must be anchored, not where it converges.
"""

import numpy as np
from scipy.linalg import solve_triangular

from partonfit.data import slices
from partonfit.pdfs.rough import rough_protons
from partonfit.qcd.flavours import EVOLUTION
from partonfit.statistics.likelihood import Likelihood
from partonfit.statistics.predictor import Coordinates, is_linear

_STEP = 0.01
"""The relative size of a typical change of the PDFs between two anchors."""
_NONLINEAR = 0.012
"""A ratio is evaluated exactly if such a step has a second-order term of this many errors."""


def probes(coordinates: Coordinates, count: int) -> np.ndarray:
    """Return [count, f]: a rough proton, then variations of it."""
    protons = np.linalg.pinv(coordinates.span) @ rough_protons(coordinates.x, count)
    return protons.reshape(count, -1)


def smooth_steps(coordinates: Coordinates) -> np.ndarray:
    """Return a square root [f, f] of the covariance of a smooth change of the PDFs."""
    x = coordinates.x
    y = np.log(x) + 6 * x
    distance = abs(y[:, None] - y) / 2.5
    matern = (1 + distance + distance**2 / 3) * np.exp(-distance)
    root = np.linalg.cholesky(matern + 1e-9 * np.eye(len(x)))
    rising = np.isin(EVOLUTION, ("Sigma", "g", "T15")) @ abs(coordinates.span) > 0
    sizes = np.where(rising[:, None], x**-0.05, x**0.3) * (1 - x) ** 2
    return sizes.reshape(-1, 1) * np.kron(np.eye(len(sizes)), root)


def nonlinearity(likelihood: Likelihood, coordinates: Coordinates) -> np.ndarray:
    """Return [dataset]: the largest second-order term of a typical step, in units of the error."""
    noise = np.random.default_rng(0).normal(size=(16, coordinates.size))
    steps = _STEP * noise @ smooth_steps(coordinates).T
    f = probes(coordinates, 1) + np.concatenate([0 * steps[:1], steps, -steps])
    xf = coordinates.span @ f.reshape(len(f), -1, len(coordinates.x))
    with np.errstate(all="ignore"):
        values = np.hstack(
            [t.predict(lambda x: xf @ coordinates.at(x).T) for t in likelihood.tables]
        )
        bend = np.median(
            abs(values[1:].reshape(2, len(steps), -1).mean(axis=0) - values[0]), axis=0
        )
        bend /= np.concatenate([m.total_error for m in likelihood.data.measurements])
    return np.array([bend[span].max() for span in slices(likelihood.data.measurements).values()])


def exact_ratios(likelihood: Likelihood, coordinates: Coordinates) -> list[int]:
    """List the ratios that no linearisation follows.

    Fixed-target Drell-Yan is the usual case: it divides by antiquarks at large x, which one epoch
    can double.
    """
    bends = nonlinearity(likelihood, coordinates)
    divides = [not is_linear(table) and table.operation != "NULL" for table in likelihood.tables]
    return np.flatnonzero(divides & (bends > _NONLINEAR)).tolist()


def stiff_directions(
    likelihood: Likelihood, coordinates: Coordinates, jacobians: list[np.ndarray], rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the smooth steps [f, direction] that change χ² most, each by 1, and their duals.

    `jacobians` are [point, f], at several probes.
    """
    fisher = np.zeros((coordinates.size,) * 2)
    for block in likelihood.data.blocks:
        parts = [jacobian[block.points] for jacobian in jacobians]
        if all(np.array_equal(parts[0], part) for part in parts[1:]):  # Its data are linear.
            parts = parts[:1]
        for part in parts:
            finite = np.where(np.isfinite(part), part, 0)
            rows = solve_triangular(block.cholesky, finite, lower=True, check_finite=False)
            fisher += rows.T @ rows / len(parts)
    root = smooth_steps(coordinates)
    values, vectors = np.linalg.eigh(root.T @ fisher @ root)
    values, vectors = values[-rank:], vectors[:, -rank:]
    seen = values > 1e-12 * values[-1]
    directions = root @ vectors * seen / np.sqrt(np.where(seen, values, 1))
    return directions, fisher @ directions
