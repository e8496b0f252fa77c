"""What both Bayesian methods report. The likelihood is exp(-loss/2), without a normalisation."""

from typing import Any

import numpy as np

from partonfit.errors import warn
from partonfit.methods.least_squares.method import Members
from partonfit.methods.least_squares.problem import LeastSquaresProblem
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.support.cache import Arrays

SAMPLES = 4000
"""Posterior samples to keep, unless there are more members."""
_NEAR, _SHARE = 0.25, 0.005
"""The posterior touches an edge if this share of it is within so many standard deviations."""


def posterior_members(
    problem: LeastSquaresProblem,
    best: np.ndarray,
    samples: np.ndarray,
    n: int,
    mean_loss: float,
    arrays: Arrays,
    summary: dict[str, Any],
) -> Members:
    """The first `n` of the equally weighted samples[sample, parameter] become the members."""
    gaps = abs(samples[:, :, None] - problem.ranges) / samples.std(axis=0)[:, None]
    touching = np.array(problem.names)[((gaps < _NEAR).mean(axis=0) > _SHARE).any(axis=1)].tolist()
    if touching:
        warn(
            f"The posterior touches the edge of the prior of {', '.join(touching)}, so the band "
            "and the evidence depend on that edge. Widen model.priors, or fix the parameter."
        )
    lowest = float(np.add(*problem.losses(problem.values(best[None])))[0])
    summary = summary | {
        "mean_chi2": mean_loss,
        "bayesian_complexity": mean_loss - lowest,
        "prior_edges": touching,
    }
    arrays = arrays | {"posterior_samples": samples}
    return Members(best, samples[:n], ErrorRule(), arrays, summary)
