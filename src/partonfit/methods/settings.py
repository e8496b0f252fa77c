"""The `method` block of a card, and the constraints' multipliers."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from partonfit.data import SamplingSettings
from partonfit.support.schema import Settings

MAX_LIVE = 100_000
NNPDF_FRACTION = 0.75


class Optimizer(Settings):
    """The minimiser of networks. The defaults are NNPDF4.0's."""

    name: Literal["nadam", "adam", "rmsprop", "adadelta", "genetic"] = "nadam"
    """A rule of gradient descent, or the genetic algorithm."""
    learning_rate: PositiveFloat = 2.621e-3
    """Step size."""
    clipnorm: PositiveFloat | None = 6.073e-6
    """Largest norm of the gradient of each weight matrix or bias vector."""


class Genetic(Settings):
    """The genetic algorithm. The defaults are NNPDF3.1's."""

    mutants: int = Field(80, ge=1, le=1000)
    """Number of mutants in each generation."""
    probability: float = Field(0.05, gt=0, le=1)
    """Chance that a node mutates."""
    step: PositiveFloat = 15.0
    """Largest change of a weight."""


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
    """Its Lagrange multiplier: the final value for networks, and constant for fixed forms."""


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
    """The minimiser of networks. Fixed forms use least squares."""
    genetic: Genetic = Genetic()
    """Settings of the optimizer `genetic`, whose generations count as epochs."""
    epochs: int = Field(17000, ge=1, le=1_000_000)
    """Largest number of steps."""
    patience: float = Field(0.1, gt=0, le=1)
    """Stop after this share of `epochs` without a better validation loss."""
    stopping_delta: NonNegativeFloat = 0.0
    """Smallest fall of the validation loss that counts as better."""
    threshold_chi2: PositiveFloat = 3.5
    """Validation χ² per point that a replica must get below."""
    split: Literal["auto", "mirror", "diagonal", "points"] = "auto"
    """What a network trains and validates on. `mirror` trains on all of a replica's pseudodata,
    and validates on the data with the opposite noise. `diagonal` divides the covariance's
    eigenmodes, and `points` each dataset's points. `auto` is `mirror` if `sampling` has `noise`
    and is `faithful` and no `fraction` is given, and otherwise `diagonal`."""
    fraction: float | None = Field(None, gt=0, le=1)
    """Share that `diagonal` and `points` use for training: 0.75 if absent. With `points`, a
    dataset's own `frac` comes first."""
    same_split: bool = False
    """Give every replica the split of replica 1."""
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

    def resolved(self, sampling: SamplingSettings) -> Self:
        """Return the settings with the split and the fraction that training will use."""
        split = self.split
        if split == "auto":
            divided = self.fraction is not None or self.same_split
            split = "mirror" if sampling.faithful and sampling.noise and not divided else "diagonal"
        fraction = 1.0 if split == "mirror" else self.fraction or NNPDF_FRACTION
        return self.model_copy(update={"split": split, "fraction": fraction})


class RandomisedMapSettings(Settings):
    """Replicas that converge, on all points, under a Gaussian prior on the model's parameters."""

    kind: Literal["randomised_map"] = "randomised_map"
    """Randomised maximum a posteriori."""
    n: int = Field(100, ge=1, le=9999)
    """Number of members."""
    width: Annotated[float, Field(ge=1e-4, le=1e4)] | Literal["evidence"] = "evidence"
    """The prior's width, or `evidence` for the one that the data favour. At 1, a network's weights
    scatter like their starting values, and a fixed form's parameters like their ranges."""
    tolerance: float = Field(1.0, ge=1e-3, le=100)
    """A replica has converged when eight steps change its loss by less than this."""
    steps: int = Field(400, ge=30, le=100_000)
    """A replica that has not converged after so many steps is replaced."""
    vetoes: Vetoes = Vetoes()
    """Selection of the members."""
    double_precision: bool = False
    """Minimise a network in float64, as a fixed form always is."""


MonteCarloSettings = ReplicaSettings | RandomisedMapSettings
"""The methods that fit replicas to pseudodata."""


class HessianSettings(Settings):
    """The minimum of χ², and a pair of members along each eigenvector of its Hessian."""

    kind: Literal["hessian"] = "hessian"
    """The Hessian method."""
    tolerance: PositiveFloat | Literal["dynamic"] = 1.0
    """T, for members at Δχ² = T², or `dynamic` for members where a dataset first objects."""
    starts: int = Field(8, ge=1, le=1000)
    """Number of minimisations. The first starts at the model's values, the others near them."""


class NestedSettings(Settings):
    """Nested sampling of the posterior, which also gives the evidence."""

    kind: Literal["nested"] = "nested"
    """Nested sampling."""
    n: int = Field(100, ge=1, le=9999)
    """Number of members."""
    runs: int = Field(2, ge=1, le=64)
    """Number of independent runs. They share the cores, check each other and are merged."""
    live: int = Field(512, ge=16, le=MAX_LIVE)
    """Live points of each run. At least eight for each parameter."""
    steps: Annotated[int, Field(ge=2, le=1000)] | Literal["auto"] = "auto"
    """Slice steps towards each new point, for each parameter. `auto` takes as many, from 4 to 50,
    as the chains need to forget where they started."""

    @model_validator(mode="after")
    def _within_memory(self) -> Self:
        if self.runs * self.live > MAX_LIVE:
            raise ValueError(f"runs times live may be at most {MAX_LIVE:,}")
        return self


class AnalyticSettings(Settings):
    """The Gaussian posterior and the evidence of a linear problem."""

    kind: Literal["analytic"] = "analytic"
    """The analytic posterior."""
    n: int = Field(100, ge=1, le=9999)
    """Number of members."""


MethodSettings = Annotated[
    ReplicaSettings | RandomisedMapSettings | HessianSettings | NestedSettings | AnalyticSettings,
    Field(discriminator="kind"),
]
