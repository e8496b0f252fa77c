"""Update a set by new data, within the directions that its members span (arXiv:1402.6623).

A point b of that space costs the old data T²|b|² in χ², where b counts sigmas along each direction
and T is the set's tolerance. The new data add their own χ², and the sum is minimised.
"""

from dataclasses import dataclass

import numpy as np

from partonfit.errors import PartonfitError, warn
from partonfit.pdfs.conversions import derived, variation_weights, with_tolerance
from partonfit.pdfs.ensemble import Ensemble

_MOST_PINNED = 0.7


@dataclass(frozen=True, eq=False)
class Profile:
    """A set after new data."""

    ensemble: Ensemble
    shifts: np.ndarray
    """[direction]: how far the centre moved along each of the old eigenvectors, in sigmas."""
    errors: np.ndarray
    """[direction]: the new error along each, where the old one was 1."""
    tolerance: float

    @property
    def old_chi2_increase(self) -> float:
        """What the move costs the data that the set was fitted to."""
        return float(self.tolerance**2 * self.shifts @ self.shifts)


def _expansion(ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weights on the members of f(b) = centre + b·slopes + b²·curvatures.

    Only pairs of members show a curvature, and none shows how two directions mix.
    """
    rule, unit = ensemble.rule, np.eye(len(ensemble))
    centre, slopes = rule.central(unit), rule.deviations(unit)
    curvatures = np.zeros_like(slopes)
    if rule.kind == "hessian":
        pairs = unit[1 : 1 + 2 * len(slopes)].reshape(len(slopes), 2, -1)
        curvatures = (pairs.mean(axis=1) - centre) / rule.sigmas**2
    return centre, slopes, curvatures


def _steps(ensemble: Ensemble, directions: int) -> np.ndarray:
    """Return b[member, direction] of the members that give the error."""
    rule, unit = ensemble.rule, np.eye(directions)
    if rule.kind == "replicas":
        return np.sqrt(directions - 1) * unit
    return rule.sigmas * (np.kron(unit, [[1], [-1]]) if rule.kind == "hessian" else unit)


def profile(ensemble: Ensemble, residuals: np.ndarray, tolerance: float) -> Profile:
    """Profile a set, given residuals[member, point] that are independent and of unit variance.

    The new members are of the old kind, and as close to the old ones as the new errors allow.
    The centre moves linearly: a pair's curvature holds only near it, so it only keeps the new
    pairs asymmetric. Replicas are treated as a Gaussian with their mean and covariance.
    """
    centre, slopes, curvatures = _expansion(ensemble)
    if len(slopes) < 1 + (ensemble.rule.kind == "replicas"):
        raise PartonfitError(f"{ensemble.name} has no uncertainty. Give a set with error members.")
    if not np.isfinite(residuals).all():
        raise PartonfitError(f"A member of {ensemble.name} gives predictions that are not finite.")
    start, linear = (weights @ residuals / tolerance for weights in (centre, slopes))
    # Only the directions that the data see change, which spares large sets a full decomposition.
    seen, sizes, combinations = np.linalg.svd(linear, full_matrices=False)
    best = -seen @ (sizes / (1 + sizes**2) * (combinations @ start))
    root = np.eye(len(best)) - seen * (1 - (1 + sizes**2) ** -0.5) @ seen.T
    pinned = (sizes**2 / (1 + sizes**2)).sum()
    if ensemble.rule.kind == "replicas" and pinned > _MOST_PINNED * (len(slopes) - 1):
        warn(
            f"The data fix {pinned:.1f} of the {len(slopes) - 1} directions that the replicas of "
            f"{ensemble.name} span, so the new errors are too small. Use more replicas, or refit."
        )

    steps = np.vstack([0 * best, _steps(ensemble, len(best)) @ root])
    weights = centre + (best + steps) @ slopes + steps**2 @ curvatures
    weights = np.vstack([weights, variation_weights(ensemble, weights[0])])
    new = with_tolerance(ensemble.combine(weights, ensemble.rule), tolerance)
    new = derived(new, f"Profiled by {residuals.shape[1]} points")
    return Profile(new, best, np.linalg.norm(root, axis=0), tolerance)
