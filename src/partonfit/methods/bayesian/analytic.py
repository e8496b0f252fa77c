"""The posterior and the evidence when predictions are linear in the parameters."""

import numpy as np
from scipy.linalg import solve_triangular

from partonfit.errors import PartonfitError
from partonfit.methods.base import Fit, generator
from partonfit.methods.bayesian.samples import SAMPLES, posterior_members
from partonfit.methods.least_squares.method import Members
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.methods.settings import AnalyticSettings

_DRAWS = 200_000
_LEAST_INSIDE = 0.05
"""Share of the Gaussian that the priors must hold. Of the draws, it leaves enough members."""


def fit_analytic(problem: LeastSquaresProblem, settings: AnalyticSettings, fit: Fit) -> Members:
    """Sample the Gaussian of covariance (GᵀC⁻¹G)⁻¹, cut to the priors."""
    size, widths = len(problem.names), problem.widths
    whitened = problem.values(problem.start + np.vstack([0 * widths, np.diag(widths)])).whitened
    design = (whitened[1:] - whitened[0]).T
    # The last rows keep a direction that no data see finite, and far wider than the priors.
    q, r = np.linalg.qr(np.vstack([design, 1e-8 * np.eye(size)]))
    root = widths[:, None] * solve_triangular(r, np.eye(size))
    best = problem.start + root @ ((problem.central[0] - whitened[0]) @ q[: len(design)])

    normals = generator(fit.seed, 0, "analytic").standard_normal((_DRAWS, size))
    draws = best + normals @ root.T
    within = (draws >= problem.ranges[:, 0]) & (draws <= problem.ranges[:, 1])
    inside = within.all(axis=1)
    if (share := inside.mean()) < _LEAST_INSIDE:
        raise PartonfitError(
            f"The priors hold only {share:.1%} of the likelihood, and least of "
            f"{problem.names[within.mean(axis=0).argmin()]}. Widen model.priors, free fewer "
            "parameters, or use the method nested."
        )
    lowest = float(problem.losses(problem.values(best[None]))[0][0])
    occam = size * np.log(2 * np.pi) / 2 - np.log(abs(np.diag(r))).sum()
    summary = {
        "log_evidence": float(-lowest / 2 + occam + np.log(share)),
        "log_evidence_error": float(np.sqrt((1 - share) / (share * _DRAWS))),
    }
    mean = lowest + float((normals[inside] ** 2).sum(axis=1).mean())
    samples = draws[inside][: max(SAMPLES, settings.n)]
    arrays = {"covariance": root @ root.T}
    return posterior_members(problem, best, samples, settings.n, mean, arrays, summary)
