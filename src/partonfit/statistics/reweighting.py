"""Bayesian reweighting of replicas by data that they were not fitted to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from partonfit.errors import PartonfitError


def fitted_tolerance(summary: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> float | None:
    """Return a Hessian fit's tolerance T, or None for any other fit.

    A dynamic tolerance differs between members, so it counts as their root mean square.
    """
    if summary.get("tolerance") == "dynamic":
        return float(np.sqrt(np.mean(arrays["tolerances"] ** 2)))
    return summary.get("tolerance")


def replica_weights(chi2: np.ndarray, tolerance: float = 1.0) -> np.ndarray:
    """Return weights[replica] ∝ exp(−χ²/2T²) that sum to 1. A χ² that is not finite gets 0."""
    usable = np.isfinite(chi2)
    if not usable.any():
        raise PartonfitError("No replica has a finite χ² on the new data. Check the PDF set.")
    weights = np.exp(-(np.where(usable, chi2, np.inf) - chi2[usable].min()) / (2 * tolerance**2))
    return weights / weights.sum()


def effective_replicas(weights: np.ndarray) -> float:
    """Return the exponential of the weights' entropy: how many equal replicas they are worth."""
    used = weights[weights > 0]
    return float(np.exp(-used @ np.log(used)))


def unweight(weights: np.ndarray, size: int) -> np.ndarray:
    """Return `size` positions, in which each replica appears `size·weight` times, to within 1."""
    return np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size)
