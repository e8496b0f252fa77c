"""What both Bayesian methods report. The likelihood is exp(-loss/2), without a normalisation."""

from typing import Any

import numpy as np

from partonfit.cache import Arrays
from partonfit.errors import warn
from partonfit.inference.outcome import Outcome
from partonfit.inference.squares import Squares
from partonfit.pdfs.uncertainty import ErrorRule

SAMPLES = 4000
"""Posterior samples to keep, unless there are more members."""
_NEAR, _SHARE = 0.25, 0.005
"""The posterior touches an edge if this share of it is within so many standard deviations."""


def posterior_outcome(
    squares: Squares,
    best: np.ndarray,
    samples: np.ndarray,
    n: int,
    mean_loss: float,
    arrays: Arrays,
    summary: dict[str, Any],
) -> Outcome:
    """The first `n` of the equally weighted samples[sample, parameter] become the members."""
    gaps = abs(samples[:, :, None] - squares.ranges) / samples.std(axis=0)[:, None]
    touching = np.array(squares.names)[((gaps < _NEAR).mean(axis=0) > _SHARE).any(axis=1)].tolist()
    if touching:
        warn(
            f"The posterior touches the edge of the prior of {', '.join(touching)}, so the band "
            "and the evidence depend on that edge. Widen model.priors, or fix the parameter."
        )
    lowest = float(np.add(*squares.losses(squares.values(best[None])))[0])
    summary = summary | {
        "mean_chi2": mean_loss,
        "bayesian_complexity": mean_loss - lowest,
        "prior_edges": touching,
    }
    arrays = arrays | {"posterior_samples": samples}
    return squares.outcome(best, samples[:n], ErrorRule(), arrays, summary)
