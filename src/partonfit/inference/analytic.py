"""The posterior and the evidence when predictions are linear in the parameters."""

import numpy as np
from scipy.linalg import solve_triangular

from partonfit.errors import PartonfitError
from partonfit.inference.outcome import Outcome
from partonfit.inference.posterior import SAMPLES, posterior_outcome
from partonfit.inference.settings import AnalyticSettings
from partonfit.inference.splits import generator
from partonfit.inference.squares import Squares

_DRAWS = 200_000
_LEAST_INSIDE = 0.05
"""Share of the Gaussian that the priors must hold. Of the draws, it leaves enough members."""


def fit_analytic(squares: Squares, settings: AnalyticSettings, seed: int) -> Outcome:
    """Sample the Gaussian of covariance (GᵀC⁻¹G)⁻¹, cut to the priors."""
    size, widths = len(squares.names), squares.widths
    whitened = squares.values(squares.start + np.vstack([0 * widths, np.diag(widths)])).whitened
    design = (whitened[1:] - whitened[0]).T
    # The last rows keep a direction that no data see finite, and far wider than the priors.
    q, r = np.linalg.qr(np.vstack([design, 1e-8 * np.eye(size)]))
    root = widths[:, None] * solve_triangular(r, np.eye(size))
    best = squares.start + root @ ((squares.central[0] - whitened[0]) @ q[: len(design)])

    normals = generator(seed, 0, "analytic").standard_normal((_DRAWS, size))
    draws = best + normals @ root.T
    within = (draws >= squares.ranges[:, 0]) & (draws <= squares.ranges[:, 1])
    inside = within.all(axis=1)
    if (share := inside.mean()) < _LEAST_INSIDE:
        raise PartonfitError(
            f"The priors hold only {share:.1%} of the likelihood, and least of "
            f"{squares.names[within.mean(axis=0).argmin()]}. Widen model.priors, free fewer "
            "parameters, or use the method nested."
        )
    lowest = float(squares.losses(squares.values(best[None]))[0][0])
    occam = size * np.log(2 * np.pi) / 2 - np.log(abs(np.diag(r))).sum()
    summary = {
        "log_evidence": float(-lowest / 2 + occam + np.log(share)),
        "log_evidence_error": float(np.sqrt((1 - share) / (share * _DRAWS))),
    }
    mean = lowest + float((normals[inside] ** 2).sum(axis=1).mean())
    samples = draws[inside][: max(SAMPLES, settings.n)]
    arrays = {"covariance": root @ root.T}
    return posterior_outcome(squares, best, samples, settings.n, mean, arrays, summary)
