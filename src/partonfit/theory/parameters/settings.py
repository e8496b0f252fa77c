"""The entries of a card's `parameters`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, PositiveFloat, Tag, model_validator

from partonfit.support.schema import Settings

MAX_PARAMETERS = 200
_GAUSSIAN_REACH = 5
"""Without a range, a Gaussian prior ends this many standard deviations from its mean."""
_REFERENCE = r"^.+:\w+$"


class PriorSettings(Settings):
    """What every kind of parameter takes."""

    range: tuple[float, float] | None = None
    """`[low, high]`. Without `sigma`, the prior is flat between them."""
    sigma: PositiveFloat | None = None
    """The width of a Gaussian prior. Without a `range`, it is cut off at five times that."""
    mean: float | None = None
    """The centre of the Gaussian prior. Without it, the parameter's default value."""

    @model_validator(mode="after")
    def _is_a_prior(self) -> Self:
        if self.range is None and self.sigma is None:
            raise ValueError("give a range for a flat prior, or a sigma for a Gaussian one")
        if self.mean is not None and self.sigma is None:
            raise ValueError("a mean needs the sigma of its Gaussian prior")
        if self.range and not self.range[0] < self.range[1]:
            raise ValueError("give the range as [low, high], with high above low")
        if self.range and self.mean is not None and not self.range[0] <= self.mean <= self.range[1]:
            raise ValueError("the mean lies outside the range")
        return self

    def ends(self, default: float) -> tuple[float, float]:
        """Return the range. One that comes from a Gaussian reaches the default too."""
        mean = default if self.mean is None else self.mean
        reach = _GAUSSIAN_REACH * (self.sigma or 0)
        return self.range or (min(mean - reach, default), max(mean + reach, default))


class TheorySettingParameter(PriorSettings):
    """`alphas`, `mc` or `mb`. Its default is the value in `theory`."""

    kind: Literal["setting"] = "setting"
    """A setting of the theory, at which the tables are interpolated."""


class ResponseSettings(PriorSettings):
    """A parameter that acts on the predictions."""

    default: float = 0.0
    """The value at which the card's tables hold. Searches start from it."""


class KFactorSettings(ResponseSettings):
    """Factors on the predictions, from files `CF_<label>_<grid or dataset>.dat`."""

    kind: Literal["k_factors"] = "k_factors"
    """Factors that depend on the parameter."""
    folder: Path
    """The folder of the files. A dataset without files is unaffected."""
    at: dict[float, str] = Field(default_factory=dict, max_length=8)
    """The label of the factors at each of some values. A polynomial joins them, and is 1 at
    `default`."""
    linear: str | None = None
    """The label of the factors K₁ in 1 + c (K₁ − 1), where c is the parameter less `default`."""
    quadratic: str | None = None
    """The label of the factors K₂ in a further term c² (K₂ − 1)."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.at) == bool(self.linear or self.quadratic):
            raise ValueError("give either `at`, or `linear` and `quadratic`")
        if self.default in self.at:
            raise ValueError("the factors are 1 at `default`, so leave that value out of `at`")
        if self.at and "default" not in self.model_fields_set:
            raise ValueError("`at` needs `default`, the value at which the card's tables hold")
        return self


class HigherTwistSettings(PriorSettings):
    """O (1 + h(x)/Q²) for inclusive neutral-current DIS. Each value of h, in GeV², is a parameter
    `<name>_<target>_<number of the node, from 0>`, with this prior and the default 0."""

    kind: Literal["higher_twist"] = "higher_twist"
    """Higher twist."""
    nodes: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0, 0.1, 0.3, 0.5, 0.7), min_length=1, max_length=50
    )
    """The values of x between which h is linear. Beyond them it is constant."""
    targets: tuple[Literal["proton", "deuteron"], ...] = Field(("proton", "deuteron"), min_length=1)
    """The targets, each with its own h."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if any(low >= high for low, high in pairwise(self.nodes)):
            raise ValueError("the nodes must increase")
        if len(set(self.targets)) < len(self.targets):
            raise ValueError("name each target once")
        return self


class FunctionSettings(ResponseSettings):
    """A JAX function of your own. Parameters that name the same function share it."""

    kind: Literal["function"] = "function"
    """Your own function."""
    function: str = Field(pattern=_REFERENCE)
    """`file.py:name` or `module:name` of `f(predictions, kinematics, parameters)`, which returns
    one dataset's new predictions."""
    datasets: tuple[str, ...] = Field(("*",), min_length=1)
    """The datasets that it acts on. `*` stands for any text."""


class CustomParameterSettings(ResponseSettings):
    """A kind of parameter of your own."""

    kind: str = Field("file.py:Class", pattern=_REFERENCE)
    """`file.py:Class` or `module:Class` of a `partonfit.TheoryParameter`."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the class."""


def _kind(entry: Any) -> str:
    kind = entry.get("kind", "setting") if isinstance(entry, dict) else getattr(entry, "kind", "")
    return "file.py:Class" if ":" in str(kind) else str(kind or "setting")


ParameterSettings = Annotated[
    Annotated[TheorySettingParameter, Tag("setting")]
    | Annotated[KFactorSettings, Tag("k_factors")]
    | Annotated[HigherTwistSettings, Tag("higher_twist")]
    | Annotated[FunctionSettings, Tag("function")]
    | Annotated[CustomParameterSettings, Tag("file.py:Class")],
    Discriminator(_kind),
]
