"""The `method` block of a card, and the constraints' multipliers."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from partonfit.schema import Settings


class Optimizer(Settings):
    """Gradient descent. The defaults are NNPDF4.0's."""

    name: Literal["nadam", "adam", "rmsprop", "adadelta"] = "nadam"
    """The update rule."""
    learning_rate: PositiveFloat = 2.621e-3
    """Step size."""
    clipnorm: PositiveFloat | None = 6.073e-6
    """Largest norm of the gradient of each weight matrix or bias vector."""


class Multiplier(Settings):
    """How the Lagrange multipliers of one kind of constraint grow, every 100 epochs."""

    initial: PositiveFloat | None = None
    """First value. Without it, the one from which `multiplier` reaches `maxlambda`, or 1."""
    multiplier: PositiveFloat | None = None
    """Growth factor. Without it, the one that reaches each set's `maxlambda` at the last epoch."""


class ConstraintSettings(Settings):
    """One positivity or integrability observable."""

    dataset: str
    """Its name in nnpdf-data."""
    maxlambda: PositiveFloat
    """Final value of its Lagrange multiplier."""


class Vetoes(Settings):
    """Which trained replicas become members."""

    sigma: PositiveFloat | None = 4.0
    """Veto a χ² or arc length this many standard deviations above the mean."""
    integrability: PositiveFloat | None = 0.5
    """Veto a larger sum of |xf| over x = 1e-9, 1e-8, 1e-7 for V, V3, V8, T3 or T8."""


class ReplicaSettings(Settings):
    """Monte Carlo replicas. The defaults are NNPDF4.0's."""

    kind: Literal["replicas"] = "replicas"
    """One fit to each of many fluctuated copies of the data."""
    n: int = Field(100, ge=1, le=9999)
    """Number of members."""
    optimizer: Optimizer = Optimizer()
    """The minimiser of networks."""
    epochs: int = Field(17000, ge=1, le=1_000_000)
    """Largest number of steps."""
    patience: float = Field(0.1, gt=0, le=1)
    """Stop after this share of `epochs` without a better validation loss."""
    stopping_delta: NonNegativeFloat = 0.0
    """Smallest fall of the validation loss that counts as better."""
    threshold_chi2: PositiveFloat = 3.5
    """Validation χ² per point that a replica must get below."""
    split: Literal["diagonal", "points"] = "diagonal"
    """Divide the covariance's eigenmodes, or each dataset's points, into training and
    validation."""
    fraction: float = Field(0.75, gt=0, le=1)
    """Share used for training. With `split: points`, a dataset's own `frac` comes first."""
    positivity: Multiplier = Multiplier(initial=184.8)
    """Schedule of the positivity multipliers."""
    positivity_threshold: PositiveFloat = 1e-6
    """Largest positivity penalty, for each set, of an acceptable replica."""
    integrability: Multiplier = Multiplier(initial=10)
    """Schedule of the integrability multipliers."""
    vetoes: Vetoes = Vetoes()
    """Selection of the members."""
    double_precision: bool = False
    """Train in float64."""
    exact: bool = False
    """Evaluate the full FK tables at every epoch, which is far slower."""


MethodSettings = Annotated[ReplicaSettings, Field(discriminator="kind")]
