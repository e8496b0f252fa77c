"""Leave out the points that others determine, as the last bin of a normalised distribution.

The remaining points hold all the information, and their χ² does not depend on which are left out,
provided that the theory obeys the same constraint.
"""

import numpy as np

from partonfit.data.covariances import covariance
from partonfit.data.measurement import Measurement
from partonfit.data.settings import DatasetSpec
from partonfit.errors import warn

_REDUNDANT = 1e-9
"""A point is redundant if those before it leave less than this share of its variance."""
_FIXED_INTEGRAL = 0.01
"""A distribution looks normalised if the variance of its integral is less than this share of what
independent bins would give."""


def _independent(matrix: np.ndarray) -> np.ndarray:
    """Return [point]: whether it has an error of its own, given the points before it."""
    left, keep = matrix.copy(), np.ones(len(matrix), bool)
    for i, variance in enumerate(np.diag(matrix)):
        if left[i, i] > _REDUNDANT * variance:
            left[i:, i:] -= np.outer(left[i:, i], left[i, i:] / left[i, i])
        else:  # A point without any error is a mistake, which the covariance will report.
            keep[i] = variance == 0
    return keep


def _has_fixed_integral(m: Measurement, matrix: np.ndarray) -> bool:
    volumes = np.prod([np.ones(m.ndata), *(np.diff(e)[:, 0] for e in m.bins.values())], axis=0)
    candidates = [w for w in (np.ones(m.ndata), volumes) if np.isfinite(w).all()]
    return any(w @ matrix @ w < _FIXED_INTEGRAL * w**2 @ np.diag(matrix) for w in candidates)


def without_redundant(m: Measurement, spec: DatasetSpec) -> Measurement:
    """Return the points, after cuts, that the dataset's normalisation or matrices leave free."""
    last = np.arange(m.ndata) == m.size - 1  # It marks no point if a cut has removed one.
    if spec.normalised:
        m = m.select(~last)
    if not (spec.covariance or spec.correlation) or not m.ndata:
        return m
    matrix = covariance([m])
    keep = _independent(matrix)
    if keep.all() and not spec.normalised and _has_fixed_integral(m, matrix):
        keep = ~last
    if not keep.all():
        warn(
            f"The covariance of {m.name} is singular, so the redundant points "
            f"{', '.join(map(str, m.index[~keep][:10]))} (from 0) are left out."
            + " If it is a normalised distribution, give it `normalised: true`."
            * (not spec.normalised)
        )
    return m.select(keep)
