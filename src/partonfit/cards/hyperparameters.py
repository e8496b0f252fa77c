"""The `hyperparameters` block of a card."""

from typing import Literal

from pydantic import Field

from partonfit.support.schema import Settings

TrialKey = Literal[
    "model.hidden",
    "model.activation",
    "model.initializer",
    "model.dropout",
    "method.optimizer.name",
    "method.optimizer.learning_rate",
    "method.optimizer.clipnorm",
    "method.epochs",
    "method.patience",
    "method.positivity.initial",
    "method.positivity.multiplier",
]
"""The keys of a card to which a scan's trial gives values."""


class HyperparameterSettings(Settings):
    """An ensemble over the best trials of a scan, as in NNPDF4.1. Replica k takes its network and
    its training from trial k modulo `trials`, where 0 is the best."""

    scan: str = Field(min_length=1)
    """The folder of `partonfit hyperopt` or of an n3fit scan, or the name of one in NNPDF's
    `hyperscan` folder."""
    trials: int = Field(10, ge=1, le=1000)
    """Number of the best trials to use."""
    skip: int = Field(0, ge=0)
    """Leave out so many of the scan's first trials, during which its sampler was still learning."""
    keep: tuple[TrialKey, ...] = ()
    """Keys that keep the card's own value, such as `method.epochs`."""
