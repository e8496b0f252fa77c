"""The `closure` and `hyperopt` blocks of a card."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from partonfit.data.names import lookup
from partonfit.models.settings import Activation, Width
from partonfit.support.schema import Settings
from partonfit.theory.custom import Dataset

T = TypeVar("T")


def _ascending(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("give a range as [low, high]")
    return ends


Range = Annotated[tuple[T, T], AfterValidator(_ascending)]
Choices = Annotated[tuple[T, ...], Field(min_length=1)]
Name = Annotated[str, AfterValidator(lambda name: (lookup(name) or (name,))[0])]


class ModelTruth(Settings):
    """A model at given parameters, as the truth."""

    parameters: dict[str, float] = Field(default_factory=dict)
    """Values of the model's free parameters, by name. Those left out keep their starting value."""
    model: dict[str, Any] = Field(default_factory=dict)
    """Keys of `model` that differ for the truth."""


class ClosureSettings(Settings):
    """Fits to pseudodata from a known truth, which `partonfit closure` runs."""

    truth: str | ModelTruth | None = None
    """A PDF set or one member of it, or `{parameters: ...}` for the card's model."""
    level: Literal[0, 1, 2] = 2
    """0 fits the truth's predictions, 1 adds the experiments' noise, and 2 each replica's too."""
    fits: int | None = Field(None, ge=1, le=2000)
    """Number of fits, each to its own noise. By default 25, or 1 at level 0."""
    seed: int | None = Field(None, ge=0, lt=2**32)
    """The seed of the experiments' noise. By default, the card's."""
    theory: dict[str, Any] = Field(default_factory=dict)
    """Keys of `theory` that differ for the truth, such as `alphas` or `id`."""
    parameters: dict[str, float] = Field(default_factory=dict)
    """The true values of the card's `parameters`. One that is left out has its default."""
    held_out: tuple[Dataset, ...] = ()
    """Datasets that are predicted but not fitted. One that is in `data` leaves the fit."""
    inconsistent: dict[Name, PositiveFloat] = Field(default_factory=dict)
    """For some datasets, the true noise as a multiple of the errors that they state."""
    band_scale: PositiveFloat = 1.0
    """Judge the errors multiplied by this factor. Changing it repeats no fit."""


class OptimizerSpace(Settings):
    """One update rule, with ranges that are sampled evenly in the logarithm. Without a range, the
    card's own value stays."""

    name: Literal["nadam", "adam", "rmsprop", "adadelta"]
    """The update rule."""
    learning_rate: Range[PositiveFloat] | None = None
    """Range of the step size."""
    clipnorm: Range[PositiveFloat] | None = None
    """Range of the largest norm of a gradient."""


class Space(Settings):
    """What a scan varies. Where a key is null, the card's own value stays."""

    layers: Choices[Annotated[int, Field(ge=1, le=20)]] | None = (1, 2, 3)
    """Numbers of hidden layers."""
    width: Range[Width] | None = (8, 36)
    """Range of each hidden layer's width."""
    activation: Choices[Activation] | None = ("tanh", "sigmoid")
    """Activations of the hidden layers."""
    initializer: Choices[Literal["glorot_normal", "glorot_uniform", "random_uniform"]] | None = None
    """Distributions of the initial weights."""
    dropout: Choices[Annotated[float, Field(ge=0, lt=1)]] | None = None
    """Values of the dropout."""
    optimizer: Choices[OptimizerSpace] | None = tuple(
        OptimizerSpace(name=name, learning_rate=(5e-4, 7e-3), clipnorm=(1e-6, 1e-4))
        for name in ("nadam", "adam")
    )
    """Update rules, each with its own ranges."""
    epochs: Range[Annotated[int, Field(ge=1, le=1_000_000)]] | None = (5000, 20000)
    """Range of the largest number of steps."""
    patience: Range[Annotated[float, Field(gt=0, le=1)]] | None = (0.04, 0.25)
    """Range of the patience."""
    positivity_initial: Range[PositiveFloat] | None = None
    """Range of the first positivity multiplier, sampled evenly in the logarithm."""
    positivity_multiplier: Range[PositiveFloat] | None = None
    """Range of its growth factor."""


class Fold(Settings):
    """Datasets that one ensemble of each trial is scored on. A bare list stands for them."""

    datasets: Choices[Name]
    """Names from the card's `data`."""
    overfit: bool = False
    """Fit them as well, in place of leaving them out."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        return {"datasets": value} if isinstance(value, list | tuple) else value


class HyperoptSettings(Settings):
    """A scan of the network and its training, which `partonfit hyperopt` runs."""

    trials: int = Field(50, ge=0, le=10_000)
    """Number of settings to sample. The card itself and the `candidates` are scored as well."""
    folds: Annotated[int, Field(ge=2, le=100)] | Choices[Fold] = 4
    """The folds, or how many to choose automatically."""
    replicas: int = Field(16, ge=2, le=1000)
    """Replicas trained for each fold of each trial."""
    space: Space = Space()
    """What is varied."""
    candidates: dict[str, dict[Literal["model", "method"], dict[str, Any]]] = Field(
        default_factory=dict, max_length=1000
    )
    """Named settings to score, each with the keys of `model` and `method` that it changes."""
    loss: Literal["logp", "chi2p", "chi2", "phi2"] = "logp"
    """The score of one fold."""
    fold_statistic: Literal["average", "best_worst", "std"] = "average"
    """Combine the folds by their mean, their largest score or their standard deviation."""
    keep: float = Field(0.85, gt=0, le=1)
    """Share of each fold's replicas that is scored: those of the lowest validation χ²."""
    threshold: PositiveFloat = 50.0
    """A trial fails if a fold scores above this."""
    chi2_limit: PositiveFloat | Literal["auto"] | None = "auto"
    """Add 100 times the excess, over this, of the χ² per point of the N fitted data. `auto` is
    what the card's own setting reaches, plus √(2/N)."""
    parallel: int = Field(4, ge=1, le=1000)
    """Trials that may run at once. Each is proposed from those at least this many before it, so
    that the scan is the same for any number of workers."""
    held_out: tuple[Dataset, ...] = ()
    """Datasets that the scan never sees, on which the winner and the card are compared. One that
    is in `data` leaves the scan."""
