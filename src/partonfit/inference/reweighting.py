"""Bayesian reweighting of replicas by data that they were not fitted to."""

import numpy as np

from partonfit.errors import PartonfitError


def replica_weights(chi2: np.ndarray) -> np.ndarray:
    """Return weights[replica] ∝ exp(−χ²/2) that sum to 1. A χ² that is not finite gets 0."""
    usable = np.isfinite(chi2)
    if not usable.any():
        raise PartonfitError("No replica has a finite χ² on the new data. Check the PDF set.")
    weights = np.exp(-(np.where(usable, chi2, np.inf) - chi2[usable].min()) / 2)
    return weights / weights.sum()


def effective_replicas(weights: np.ndarray) -> float:
    """Return the exponential of the weights' entropy: how many equal replicas they are worth."""
    used = weights[weights > 0]
    return float(np.exp(-used @ np.log(used)))


def unweight(weights: np.ndarray, size: int) -> np.ndarray:
    """Return `size` positions, in which each replica appears `size·weight` times, to within 1."""
    return np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) / size)
